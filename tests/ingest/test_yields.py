import numpy as np
import pandas as pd
import pytest

from cropyield_cli.errors import UserError
from tests.records import ingest, panel, reasons, yield_units
from tests.simulate import yield_layouts

DISTRICTS = "name,lon,lat\nWa,-2.5,10\nBole,-2.5,9\n"


def read(folder, text, regions=None, models=None, **settings):
    files = {"yields.csv": text} | ({"regions.csv": regions} if regions else {})
    return ingest(folder, files, yields={"path": "yields.csv"} | settings, models=models or {})


def test_county_codes_however_they_were_damaged(tmp_path):
    output = read(tmp_path, "fips,year,yield\n1001.0,2001,1.5\n01001,2002,2.5\n1001,2003,3.5\n1998,2003,9\n")
    assert panel(output)["yield"]["01001"].tolist() == [1.5, 2.5, 3.5]
    assert reasons(output)["no region has this id"] == 1
    assert pd.read_parquet(output / "excluded.parquet", dtype_backend="pyarrow")["year"].dtype == "int32[pyarrow]"
    output = read(tmp_path, "st,co,year,yield\n1,1,2001,4.5\n", columns={"region": ["st", "co"]})
    assert panel(output)["yield"].to_dict() == {("01001", 2001): 4.5}


def test_withheld_values_commas_and_zeros(tmp_path):
    rows = ['2001,"1,234",5', "2002, (D),5", "2003,(NA),5", "2004,0,5", "2005,0,", "2006,-9999,5", "1999,7,5"]
    output = read(tmp_path, "fips,year,yield,area\n" + "".join(f"01001,{row}\n" for row in rows))
    assert panel(output)["yield"]["01001"].to_dict() == {2001: 1234, 2004: 0}
    assert reasons(output) == {
        "no yield: withheld to avoid disclosing a farm": 1,
        "no yield: not available": 1,
        "no yield: no value": 1,
        "yield of zero, kept for models of levels": 1,
        "yield of zero with no harvested area": 1,
        "outside the study's years": 1,
        "region without yields": 3,
        "years without yields": 3,
    }


def test_renamed_and_merged_counties(tmp_path):
    rows = "46113,2001,50,10\n46102,2016,60,10\n51019,2001,100,30\n51515,2001,140,10\n51019,2002,90,\n51515,2002,1,1\n"
    found = panel(read(tmp_path, "fips,year,yield,area\n" + rows))
    assert found["yield"].to_dict() == {
        ("46102", 2001): 50,
        ("46102", 2016): 60,
        ("51019", 2001): 110,
        ("51019", 2002): 90,
    }
    assert found["area"]["51019", 2001] == 40


def test_another_countrys_codes_are_not_taken_for_counties(tmp_path):
    output = read(tmp_path, "id,year,yield\n46113,2001,5\n46102,2001,6\n", "id,lon,lat\n46102,2.0,44.6\n")
    assert panel(output)["yield"].tolist() == [6]


def test_districts_add_up_to_regions_and_a_crosswalk_mends_names(tmp_path):
    text = "region,district,year,production (t),area (ha)\nWA,x,2001,10,10\nWA,y,2001,90,30\nBolle,z,2001,3,2\n"
    output = read(tmp_path, text, DISTRICTS, columns={"part": "district"}, crosswalk={"bolle": "Bole"})
    assert panel(output).to_numpy().tolist() == [[1.5, 2], [2.5, 40]]
    assert yield_units(output) == {"yield": "t/ha", "area": "ha"}


def test_a_gap_is_worked_out_in_the_unit_of_the_other_yields(tmp_path):
    text = "name,year,Yield (kg/ha),Production (t),Area (ha)\nWa,2001,1500,3,2\nWa,2002,-,5,2\nTotal,,,8,4\n"
    assert panel(read(tmp_path, text, DISTRICTS))["yield"].tolist() == [1500, 2500]


def test_years_as_columns(tmp_path):
    output = read(tmp_path, "Maize yields\nDistrict,2001,2002\nWa,1.5,2.5\nBole,-,3.5\n", DISTRICTS)
    assert panel(output)["yield"].to_dict() == {("Bole", 2002): 3.5, ("Wa", 2001): 1.5, ("Wa", 2002): 2.5}


def test_covariates_come_along_and_drop_no_row(tmp_path):
    models = {"m": {"family": "ols", "terms": {"covariates": ["nitrogen"]}}}
    output = read(tmp_path, "name,year,yield,Nitrogen\nWa,2001,1.5,-40\nWa,2002,2.5,\n", DISTRICTS, models)
    np.testing.assert_array_equal(panel(output)["nitrogen"], [-40, np.nan])
    with pytest.raises(UserError, match="no column 'nitrogen'"):
        read(tmp_path, "name,year,yield\nWa,2001,1.5\n", DISTRICTS, models)


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("fips,year,yield\n01001,2001,1\n1001,2001,2\n", {}, "01001 has more than one yield in 2001: 1, 2"),
        ("fips,year,yield\nIowa,2001,1\n", {}, "no row belongs to any.*'Iowa'.*'01001'"),
        ("fips,year,yield\n,2001,1\n01001,2002,2\n", {}, "1 of 2 rows name no region"),
        ("fips,year,yield\n01001,1950,1\n", {}, "from 1950 to 1950"),
        ("fips,year,yield\n01001,2001/02,1\n", {}, "harvest of 2001 or of 2002.*year_label"),
        ("fips,year,yield\n01001,2001 Q1,1\n", {}, "'2001 Q1' is not a year"),
        ("fips,2001\n01001,1\nfips,2002\n01003,2\n", {}, "second header, with '2002' below '2001'"),
        ("fips,year,yield\n01001,2001,-4\n", {}, "cannot be negative"),
        ("fips,year,yield\n01001,2001,(D)\n", {}, "leaves no yield.*withheld"),
        ("fips,year,yield\n01001,2001,9000\n", {"units": {"yield": "t/ha"}}, "no crop has"),
        ("fips,year,output\n01001,2001,1\n", {}, "no column for yield"),
        ("fips,year,area\n01001,2001,1\n", {}, "gives area but no yield"),
        ("fips,year,yld\n01001,2001,1\n", {"columns": {"yield": "yl"}}, "Did you mean 'yld'"),
        ("fips,year,yield\n01001,2001,1\n", {"columns": {"aera": "yield"}}, "Did you mean 'area'"),
        ("fips,year,crop,yield\n01001,2001,Rice,1\n01001,2002,Yam,2\n", {}, "'Rice', 'Yam'"),
        ("fips,year,crop,yield\n01001,2001,Rice,1\n", {"crop": "ryce"}, "Did you mean 'Rice'"),
    ],
)
def test_bad_tables_are_refused_by_cause(tmp_path, text, settings, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text, **settings)


@pytest.mark.parametrize(
    ("series", "reason", "count"),
    [
        ([1.3, 1, 2, 2, 1, 3, 1.7], "small whole numbers, year after year", 5),
        ([1.3, 1.4, 1.4, 1.4, 1.4, 1.4, 1.7], "the same value, year after year", 5),
        ([1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.2], "a straight line, year after year", 6),
    ],
)
def test_series_that_cannot_be_real_are_flagged(tmp_path, series, reason, count):
    text = "fips,year,yield\n" + "".join(f"01001,{2001 + at},{value}\n" for at, value in enumerate(series))
    output = read(tmp_path, text)
    assert len(panel(output)) == 7
    assert {it: n for it, n in reasons(output).items() if "flagged" in it} == {f"flagged, but kept: {reason}": count}
    assert len(panel(read(tmp_path, text, drop_flagged=True))) == 7 - count


@pytest.mark.parametrize(
    ("writer", "dataset"), [(yield_layouts.write_ministry_table, "table"), (yield_layouts.write_faostat, "faostat")]
)
def test_simulated_layouts_come_back(tmp_path, writer, dataset):
    truth = pd.DataFrame(
        {"region": ["Bole", "Wa", "Wa"], "year": [2001, 2001, 2002], "yield": [1.5, 0.75, 2], "area": 8.0}
    )
    writer(tmp_path / "made.csv", truth)
    output = ingest(tmp_path, {"regions.csv": DISTRICTS}, yields={"dataset": dataset, "path": "made.csv"})
    pd.testing.assert_frame_equal(panel(output).reset_index(), truth)
    assert yield_units(output) == {"yield": "t/ha", "area": "ha"}


def test_faostats_bulk_layout_with_years_as_columns(tmp_path):
    text = "Area Code (M49),Area,Item,Element,Unit,Y2001,Y2001F,Y2002\n'288,Ghana,Rice,Yield,100 g/ha,20500,A,\n"
    output = read(tmp_path, text, "id,lon,lat\n288,-1,8\n", dataset="faostat")
    assert panel(output)["yield"].to_dict() == {("288", 2001): 2.05}


def test_bad_input_ends_with_status_2_and_leaves_earlier_results(tmp_path, cli):
    output = read(tmp_path, "fips,year,yield\n01001,2001,1.5\n")
    before = {path: path.read_bytes() for path in output.rglob("*.parquet")}
    (tmp_path / "regions.csv").write_text("fips,lon,lat\n19169,-93.6,42\n")
    result = cli("ingest", tmp_path / "study.yaml", "--output", output.parent, status=2)
    assert "no row belongs" in result.stderr
    assert {path: path.read_bytes() for path in output.rglob("*.parquet")} == before


@pytest.mark.parametrize(("unit", "kept"), [("t/ha", [2, 3]), ("bu/acre", [2, 3]), ("kg/ha", [2, 9999, 3])])
def test_9999_is_missing_only_where_no_crop_yields_it(tmp_path, unit, kept):
    scale = 1000 if unit == "kg/ha" else 1
    text = f"fips,year,yield\n01001,2001,{2 * scale}\n01001,2002,9999\n01001,2003,{3 * scale}\n"
    output = read(tmp_path, text, units={"yield": unit})
    assert panel(output)["yield"].tolist() == [it if it == 9999 else it * scale for it in kept]
    assert reasons(output).get("no yield: no value", 0) == 3 - len(kept)
