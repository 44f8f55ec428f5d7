"""A simulated study with every specification, from the study file to the report."""

import html
import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import yaml

from cropyield_cli.artifacts.scores import terminal_text
from cropyield_cli.report import wording
from cropyield_cli.store.store import Store
from cropyield_cli.study.families.least_squares import OlsModel
from tests.running import run_study
from tests.simulate.table_study import write_table_study

OLS = {"family": "ols", "trend": "linear", "draws": 200}
MODELS = {
    "plain": OLS,
    "group-years": OLS | {"year_effects": "group", "weights": "mean-area", "errors": {"cluster": "year"}},
    "late": OLS | {"years": [2001, 2020]},
    "_own 阈值": OLS | {"terms": {"threshold": 29}},
    "by-climate": OLS | {"terms": {"vary": {"edd": ["climate", "year"]}}},
    "long-run": {
        "family": "long-differences",
        "periods": [[1991, 1993], [2018, 2020]],
        "errors": {"cluster": "region"},
    },
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("robustness")
    path = write_table_study(folder, regions=60, validation={"folds": 3}, scenarios={"plus-2c": {"warming": 2}})
    group = json.loads((folder / "regions.geojson").read_text())["features"][0]["properties"]["group"]
    models = MODELS | {"part": OLS | {"keep": {"group": group.upper()}}}
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"models": models}, sort_keys=False))
    return path


@pytest.fixture(scope="module")
def output(study):
    return run_study(study)


def findings(output):
    page = (output / "report/index.html").read_text(encoding="utf-8")
    return html.unescape(re.sub("</?code>", "", re.search(r'<section id="findings">(.*?)</section>', page, re.S)[1]))


def test_every_specification_projects_the_simulated_truth(study, output):
    truth = yaml.safe_load(study.read_text())["truth"]["change_pct"]["plus-2c"]
    changes = pd.read_parquet(output / "project/summary.parquet").set_index("model")
    assert list(changes.index) == [*MODELS, "part"]
    whole = changes.drop("part")
    assert ((whole["lower_pct"] - 1 < truth) & (truth < whole["upper_pct"] + 1)).all()
    assert (changes["change_pct"] < 0).all()


def test_least_squares_on_the_fitted_rows_gives_the_coefficients(output):
    for model in [*MODELS, "part"]:
        rows = pd.read_parquet(output / f"fit/{model}/panel.parquet")
        expected = pd.read_parquet(output / f"fit/{model}/coefficients.parquet").set_index("term")["estimate"]
        regions, groups = (pd.get_dummies(rows[it]).to_numpy(float) for it in ("region", "group"))
        effects = {
            "group-years": [regions, pd.get_dummies(rows["group"] + rows["year"].astype(str))],
            "long-run": [groups],
        }.get(model, [regions, groups * (rows[["year"]].to_numpy() - 2005)])
        terms, root = rows[expected.index], np.sqrt(rows["weight"].to_numpy())
        design = np.column_stack([terms / terms.std(), *effects]) * root[:, None]
        found = np.linalg.lstsq(design, rows["response"] * root, rcond=1e-10)[0][: len(expected)] / terms.std()
        np.testing.assert_allclose(found, expected, rtol=1e-6, err_msg=model)


def test_a_models_own_sample_and_weights(study, output):
    late, part, weighted = (
        pd.read_parquet(output / f"fit/{it}/panel.parquet") for it in ("late", "part", "group-years")
    )
    assert (late["year"].min(), part["group"].nunique()) == (2001, 1)
    areas = pd.read_csv(study.parent / "yields.csv", dtype={"region": str}).groupby("region")["area"].mean()
    np.testing.assert_allclose(weighted["weight"], areas[weighted["region"]])
    assert (pd.read_parquet(output / "fit/scores.parquet")["used_share"] == 1).all()


def test_the_scores_say_what_is_not_validated_and_compare_on_shared_rows(output):
    scores, shared = (
        pd.read_parquet(output / f"fit/{it}.parquet").set_index("model") for it in ("scores", "shared_scores")
    )
    assert scores["note"].dropna().to_dict() == {"long-run": "not validated on held-out years"}
    assert "long-run: not validated" in terminal_text(Store(output))
    part = pd.read_parquet(output / "fit/part/predictions.parquet")
    assert set(shared["rows"].drop("long-run")) == {(part["year"] >= 2001).sum()}


def test_the_plain_mean_is_that_of_the_training_years(study, output):
    yields = pd.read_csv(study.parent / "yields.csv", dtype={"region": str})
    row = pd.read_parquet(output / "fit/plain/predictions.parquet").iloc[0]
    training = yields[(yields["region"] == row["region"]) & ((yields["year"] - 1991) % 3 != row["fold"])]
    assert row["region_mean"] == pytest.approx(training["yield"].mean())
    assert "(region mean)" in terminal_text(Store(output))


def test_the_regression_table_has_the_models_in_columns(output):
    table = pd.read_csv(output / "report/tables/regressions.csv")
    assert list(table.columns[3:-1]) == [*MODELS, "part"]
    heat = table[table["row"] == "edd"].set_index("statistic")
    fitted = pd.read_parquet(output / "fit/late/coefficients.parquet").set_index("term").loc["edd"]
    assert set(heat["per"]) == {"100 °C day"}
    assert heat["late"].astype(float).to_dict() == pytest.approx((100 * fitted[["estimate", "sd"]]).to_dict())
    about = table.set_index("row")["group-years"]
    assert about[["Effects", "Weights", "Errors"]].tolist() == [
        "region, group × year",
        "mean area",
        "clustered by year",
    ]
    assert int(about["N"]) == len(pd.read_parquet(output / "fit/group-years/panel.parquet"))


def test_the_findings_speak_of_a_model_for_the_whole_study_unless_told_otherwise(study, output, tmp_path):
    assert not re.search(r"\b(late|part|long-run)\b", findings(output))
    assert "group-years is passed over for warming" in findings(output)
    shutil.copytree(output, tmp_path / "out")
    chosen = findings(run_study(study, output=tmp_path / "out", assignments=["headline=long-run"]))
    assert "long-run is not validated" in chosen
    assert "plain" not in chosen


def test_every_table_compiles_and_fits_the_page(output, tmp_path):
    latex = shutil.which("pdflatex") or pytest.skip("pdflatex is not installed")
    tables = "".join(it.read_text(encoding="utf-8") + "\\clearpage\n" for it in output.glob("report/tables/*.tex"))
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + tables + r"\end{document}"
    (tmp_path / "all.tex").write_text(document, encoding="utf-8")
    run = subprocess.run([latex, "-interaction=nonstopmode", "all.tex"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0
    assert not re.search(rb"Overfull|too large", run.stdout)


def test_models_that_differ_get_different_words():
    changes = [
        {},
        {"terms": {"only": ["edd"]}},
        {"terms": {"only": ["vpd"]}},
        {"terms": {"covariates": ["irrigated"]}},
        {"terms": {"predictors": ["ndvi"]}},
        {"terms": {"threshold": 30}},
        {"terms": {"threshold": "search"}},
        {"terms": {"vary": {"edd": "year"}}},
        {"year_effects": True},
        {"year_effects": "group"},
        {"weights": "area"},
        {"weights": "mean-area"},
        {"errors": {"cluster": "year"}},
        {"errors": {"conley": {"km": 500}}},
        {"errors": {"conley": {"km": 200}}},
        {"years": [2000, 2010]},
        {"keep": {"group": "IA"}},
        {"without_weather": True},
        {"draws": 500},
    ]
    assert len({wording.model(OlsModel(family="ols", **it)) for it in changes}) == len(changes)
