import pandas as pd
import pytest

from cropyield_cli.errors import UserError
from cropyield_cli.simulate.demo import write_demo
from cropyield_cli.study.load import load_study
from tests.running import run_study
from tests.simulate.table_study import write_table_study


def times(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in ("lock", "fingerprints.json"))
    return {path: path.stat().st_mtime_ns for path in files}


@pytest.fixture(scope="module")
def demo(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("demo")
    return folder, cli("demo", folder).stdout


def test_the_intervals_hold_the_truth(demo):
    folder, printed = demo
    rows = [line.split() for line in printed.partition("truth beside the estimates")[2].splitlines()[2:]]
    assert [row[1] for row in rows if row[0] == "m1"] == ["gdd", "edd", "precip", "precip^2", "plus-1c", "plus-2c"]
    for *_, true, _, lower, _, upper, holds in rows:
        assert float(lower.rstrip("%")) <= float(true.rstrip("%")) <= float(upper.rstrip("%")) and holds == "yes"
    assert "simulated" in (folder / "out/study/report/index.html").read_text().lower()


def test_a_second_demo_writes_nothing_and_keeps_an_edited_study(demo, cli):
    folder, printed = demo
    with (folder / "study.yaml").open("a") as study:
        study.write("# my note\n")
    before = times(folder)
    again = cli("demo", folder)
    assert "Nothing to do" in again.stderr and printed.endswith(again.stdout)
    assert times(folder) == before


@pytest.mark.parametrize("name", ["study.yaml", "simulated/yields.csv"])
def test_a_file_of_the_user_is_never_overwritten(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match="the demo did not write it"):
        write_demo(tmp_path)
    assert [path.read_text() for path in times(tmp_path)] == ["mine"]


def test_a_table_study_gives_back_its_truth(tmp_path):
    study = write_table_study(tmp_path)
    truth, output = load_study(study).truth, run_study(study, "project")
    fitted = pd.read_parquet(output / "fit/m1/coefficients.parquet").set_index("term")
    assert ((fitted["estimate"] - pd.Series(truth.coefficients)).abs() < 3 * fitted["sd"]).all()
    assert fitted.loc["edd", "upper"] < 0
    changes = pd.read_parquet(output / "project/summary.parquet").set_index("scenario")
    reach = changes["upper_pct"] - changes["lower_pct"]
    assert ((changes["change_pct"] - pd.Series(truth.change_pct)).abs() < 0.75 * reach).all()
