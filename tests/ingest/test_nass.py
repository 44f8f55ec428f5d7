import pandas as pd
import pytest

from cropyield_cli.datasets.yields.nass import query
from cropyield_cli.errors import UserError
from cropyield_cli.study.tables import Yields
from tests.records import ingest, panel, reasons, yield_units
from tests.simulate import yield_layouts

TRUTH = pd.DataFrame(
    {"region": ["01001", "01001", "01003", "01998"], "year": [2001, 2002, 2001, 2001], "area": 1234.0}
).assign(**{"yield": [150.5, 99.0, None, 80.0]})
EXPECTED = {("01001", 2001): {"yield": 150.5, "area": 1234}, ("01001", 2002): {"yield": 99, "area": 1234}}


def read(folder, path="nass.csv", **settings):
    return ingest(folder, yields={"dataset": "nass", "path": path} | settings)


@pytest.mark.parametrize(
    ("writer", "name"),
    [
        (yield_layouts.write_nass_web, "nass.csv"),
        (yield_layouts.write_nass_api, "nass.json"),
        (yield_layouts.write_nass_bulk, "qs.crops_20200101.txt.gz"),
    ],
)
def test_every_layout_gives_the_same_panel_under_either_spelling_of_keep(tmp_path, writer, name):
    writer(tmp_path / name, TRUTH)
    output = read(tmp_path, name, keep={"Geo Level": "county", "state_ansi": 1})
    assert panel(output).to_dict("index") == EXPECTED
    assert yield_units(output) == {"yield": "bu/acre", "area": "acre"}
    assert reasons(output)["combined counties"] == 2
    assert reasons(output)["no yield: withheld to avoid disclosing a farm"] == 1


def test_yield_and_area_from_two_files_and_an_empty_reply(tmp_path):
    rows = yield_layouts.nass_rows(TRUTH)
    rows[:4].to_csv(tmp_path / "yield.csv", index=False)
    rows[4:].to_excel(tmp_path / "area.xlsx", index=False)
    (tmp_path / "none.json").write_text('{"data": []}')
    assert panel(read(tmp_path, ["none.json", "yield.csv", "area.xlsx"])).to_dict("index") == EXPECTED


@pytest.fixture
def mixed(tmp_path):
    def rows(value, crop="CORN, GRAIN", **labels):
        return yield_layouts.nass_rows(TRUTH[:1].assign(**{"yield": value}), crop).assign(**labels)

    parts = [
        rows(100),
        rows(101, reference_period_desc="YEAR - AUG FORECAST"),
        rows(102, source_desc="CENSUS"),
        rows(103, domain_desc="AREA OPERATED"),
        rows(104, agg_level_desc="STATE", county_ansi=""),
        rows(105, short_desc="CORN, GRAIN - YIELD, MEASURED IN BU / NET PLANTED ACRE"),
        rows(106, "CORN, GRAIN, IRRIGATED"),
        rows(107, "CORN, GRAIN, NON-IRRIGATED"),
        rows(108, "CORN, SILAGE"),
        rows(109, "WHEAT, WINTER"),
    ]
    pd.concat(parts).to_csv(tmp_path / "nass.csv", index=False)
    return tmp_path


@pytest.mark.parametrize(
    ("settings", "value"),
    [
        ({"crop": "corn"}, 100),
        ({"crop": "Corn, grain", "keep": {"Program": "CENSUS"}}, 102),
        ({"crop": "maize", "practice": "irrigated"}, 106),
        ({"practice": "rainfed"}, 107),
        (
            {
                "keep": {
                    "Data Item": [f"CORN, SILAGE - {it}" for it in ("YIELD, MEASURED IN BU / ACRE", "ACRES HARVESTED")]
                }
            },
            108,
        ),
        ({"crop": "winter wheat"}, 109),
    ],
)
def test_one_series_is_chosen_among_its_look_alikes(mixed, settings, value):
    assert panel(read(mixed, **settings)).to_numpy().tolist() == [[value, 1234]]


@pytest.mark.parametrize("settings", [{}, {"crop": "oats"}])
def test_an_open_choice_lists_the_series(mixed, settings):
    with pytest.raises(UserError, match=r'"CORN, GRAIN", practice: irrigated.*"CORN, SILAGE".*"WHEAT, WINTER"'):
        read(mixed, **settings)


def test_a_saved_error_is_not_taken_for_data(tmp_path):
    (tmp_path / "a.json").write_text('{"error": ["exceeds limit=50000"]}')
    with pytest.raises(UserError, match="exceeds limit"):
        read(tmp_path, "a.json")


def test_the_query_follows_the_settings():
    asked = query(Yields(dataset="nass", path="a", crop="winter wheat", keep={"State": "Kansas", "Program": "census"}))
    assert (asked["commodity_desc"], asked["state_name"], asked["source_desc"]) == ("WHEAT", ["KANSAS"], ["CENSUS"])


def test_a_series_that_ends_while_its_classes_go_on_is_refused(tmp_path):
    parts = [yield_layouts.nass_rows(TRUTH[:1], "WHEAT"), yield_layouts.nass_rows(TRUTH[:2], "WHEAT, WINTER")]
    pd.concat(parts).to_csv(tmp_path / "nass.csv", index=False)
    with pytest.raises(UserError, match=r'WHEAT end in 2001.*`crop: "WHEAT, WINTER"`'):
        read(tmp_path, crop="wheat")
    output = ingest(tmp_path, years=[2000, 2001], yields={"dataset": "nass", "path": "nass.csv", "crop": "wheat"})
    assert len(panel(output)) == 1


def test_keep_asks_the_api_by_its_own_names():
    settings = Yields(dataset="nass", path="a.csv", crop="corn", keep={"Zip Code": "50010"})
    assert query(settings)["zip_5"] == ["50010"]
