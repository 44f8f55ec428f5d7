import re
from html import unescape

import openpyxl
import pandas as pd
import pytest

from cropyield_cli.report.states import state_names
from cropyield_cli.report.wording import amount
from tests.running import run_study
from tests.simulate.table_study import write_table_study

ODD_GROUP = "=1+1"


def test_the_report_opens_with_the_bulletin_and_its_sheets_keep_text_as_text(tmp_path):
    validation = {"rolling": {"from": 2011}, "as_of": ["06-01", "08-01"]}
    study = write_table_study(tmp_path, 6, (2001, 2014), scenarios={}, validation=validation)
    regions = tmp_path / "regions.geojson"
    regions.write_text(re.sub(r'"group": ?"10"', f'"group": "{ODD_GROUP}"', regions.read_text()))
    pd.read_csv(tmp_path / "yields.csv").query("year < 2014").to_csv(tmp_path / "yields.csv", index=False)
    weather = pd.read_parquet(tmp_path / "weather.parquet")
    weather[weather["date"].astype(str) <= "2014-08-10"].to_parquet(tmp_path / "weather.parquet")
    output = run_study(study)

    html = (output / "report/index.html").read_text(encoding="utf-8")
    bulletin = unescape(re.search(r'<main>\s*<section id="outlook">(.*?)</section>', html, re.S)[1])
    past = pd.read_parquet(output / "fit/m1/backtest_totals.parquet").query("as_of == '08-01'")
    error = 100 * past.eval("(predicted / observed - 1) ** 2").mean() ** 0.5
    assert "(to 10 August)" in bulletin
    assert f"from 1 August in 3 held-out years had a root mean squared error of {error:.1f}%" in bulletin
    assert set(re.findall(r"figures/([\w-]+)\.png", bulletin)) == {
        "outlook-map",
        "outlook-through-season",
        "outlook-drivers",
        "track-record",
    }

    book = openpyxl.load_workbook(output / "report/outlook.xlsx")
    assert book.sheetnames == ["Total", "Groups", "Regions", "Track record", "Notes"]
    groups = pd.read_parquet(output / "fit/m1/outlook_groups.parquet")
    assert [(it.value, it.data_type) for it in book["Groups"]["A"][1:]] == [("11", "s"), ("12", "s"), (ODD_GROUP, "s")]
    assert [it.value for it in book["Groups"]["C"][1:]] == pytest.approx(groups["predicted"].tolist())
    assert book["Notes"]["A"][-1].value == "All data are simulated."


@pytest.mark.parametrize(("first", "said"), [(2001, "adjusted by its hindcasts of 2001 to 2013"), (2014, "any bias")])
def test_the_bulletin_says_whether_a_seasonal_forecast_was_adjusted(tmp_path, first, said):
    table = {"dataset": "table", "units": {"temperature": "C", "precip": "mm"}}
    sources = {"observed": table | {"path": "weather.parquet"}, "seasonal": table | {"path": "forecast.parquet"}}
    study = write_table_study(tmp_path, 6, (2001, 2014), scenarios={}, weather=sources, outlook={"weather": "seasonal"})
    pd.read_csv(tmp_path / "yields.csv").query("year < 2014").to_csv(tmp_path / "yields.csv", index=False)
    weather = pd.read_parquet(tmp_path / "weather.parquet")
    dates = pd.to_datetime(weather["date"])
    weather[dates <= "2014-07-31"].to_parquet(tmp_path / "weather.parquet")
    weather[dates.dt.month.between(8, 10) & (dates.dt.year >= first)].to_parquet(tmp_path / "forecast.parquet")
    assert said in (run_study(study) / "report/index.html").read_text(encoding="utf-8")


def test_with_no_harvest_to_forecast_the_findings_lead_with_the_track_record(tmp_path):
    validation = {"rolling": {"from": 2011}, "as_of": ["08-01"]}
    output = run_study(write_table_study(tmp_path, 3, (2001, 2013), scenarios={}, validation=validation))
    past = pd.read_parquet(output / "fit/m1/backtest_totals.parquet")
    error = 100 * past.eval("(predicted / observed - 1) ** 2").mean() ** 0.5
    html = (output / "report/index.html").read_text(encoding="utf-8")
    assert re.search(rf"<b>{error:.1f}%</b>.*The error of forecasts made on 1 August", html)


def test_amounts_are_written_for_a_reader():
    written = [amount(it) for it in (11.1749, 12_345.6, 3_435_122, 45.67e9)]
    assert written == ["11.17", "12,350", "3.44 million", "45.7 billion"]


def test_states_are_named_only_where_they_lie():
    counties = pd.DataFrame({"group": ["IA", "17"], "lat": [42.0, 40], "lon": [-93.6, -91]}, ["19169", "17001"])
    assert state_names(counties) == {"IA": "Iowa", "17": "Illinois"}
    assert state_names(counties.assign(lat=[25.7, 18.7], lon=[-100.3, -99.3])) == {}  # Mexico has such ids too
    assert state_names(counties.assign(group=["west", "east"])) == {}
