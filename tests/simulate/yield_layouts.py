"""Writes simulated yields as their producers publish them.

Each writer takes a table of `region`, `year`, `yield` and `area`. For NASS the regions are five-digit county codes,
and the units bushels an acre and acres; for the others the units are tonnes a hectare and hectares.
"""

import csv
import json
from pathlib import Path

import pandas as pd

from cropyield_cli.datasets.yields.nass import HEADINGS

BULK_COLUMNS = (
    *("source_desc", "sector_desc", "group_desc", "commodity_desc", "class_desc", "prodn_practice_desc"),
    *("util_practice_desc", "statisticcat_desc", "unit_desc", "short_desc", "domain_desc", "domaincat_desc"),
    *("agg_level_desc", "state_ansi", "state_fips_code", "state_alpha", "state_name", "asd_code", "asd_desc"),
    *("county_ansi", "county_code", "county_name", "region_desc", "zip_5", "watershed_code", "watershed_desc"),
    *("congr_district_code", "country_code", "country_name", "location_desc", "year", "freq_desc", "begin_code"),
    *("end_code", "reference_period_desc", "week_ending", "load_time", "Value", "CV (%)"),
)
WEB_COLUMNS = (
    *("Program", "Year", "Period", "Week Ending", "Geo Level", "State", "State ANSI", "Ag District"),
    *("Ag District Code", "County", "County ANSI", "Zip Code", "Region", "watershed_code", "Watershed", "Commodity"),
    *("Data Item", "Domain", "Domain Category", "Value", "CV (%)"),
)
_ALWAYS = {
    "source_desc": "SURVEY",
    "sector_desc": "CROPS",
    "group_desc": "FIELD CROPS",
    "class_desc": "ALL CLASSES",
    "prodn_practice_desc": "ALL PRODUCTION PRACTICES",
    "domain_desc": "TOTAL",
    "domaincat_desc": "NOT SPECIFIED",
    "agg_level_desc": "COUNTY",
    "state_name": "SIMULATED",
    "asd_code": "10",
    "watershed_code": "00000000",
    "country_code": "9000",
    "country_name": "UNITED STATES",
    "freq_desc": "ANNUAL",
    "begin_code": "00",
    "end_code": "00",
    "reference_period_desc": "YEAR",
    "load_time": "2020-01-01 00:00:00",
}


def nass_rows(yields: pd.DataFrame, crop: str = "CORN, GRAIN") -> pd.DataFrame:
    """Under the API's headings: a row for each yield and area. NaN is withheld, and county 998 is combined counties."""
    state, county = yields["region"].str[:2], yields["region"].str[2:]
    place = pd.DataFrame(_ALWAYS, yields.index).assign(
        commodity_desc=crop.partition(",")[0],
        state_ansi=state,
        state_fips_code=state,
        county_code=county,
        county_ansi=county.mask(county == "998", ""),
        county_name=("SIMULATED " + county).mask(county == "998", "OTHER COUNTIES"),
        year=yields["year"],
    )
    statistics = (
        ("yield", "YIELD", "BU / ACRE", "YIELD, MEASURED IN BU / ACRE", "{:,.1f}"),
        ("area", "AREA HARVESTED", "ACRES", "ACRES HARVESTED", "{:,.0f}"),
    )
    parts = [
        place.assign(
            statisticcat_desc=category,
            unit_desc=unit,
            short_desc=f"{crop} - {statistic}",
            Value=yields[column].map(pattern.format).mask(yields[column].isna(), " (D)"),
        )
        for column, category, unit, statistic, pattern in statistics
    ]
    return pd.concat(parts, ignore_index=True).reindex(columns=BULK_COLUMNS, fill_value="")


def write_nass_web(path: Path, yields: pd.DataFrame, crop: str = "CORN, GRAIN") -> None:
    web_names = {heading: others[0] for heading, others in HEADINGS.items() if others}
    web_names |= {"year": "Year", "state_ansi": "State ANSI", "county_ansi": "County ANSI"}
    rows = nass_rows(yields, crop).rename(columns=web_names).reindex(columns=WEB_COLUMNS, fill_value="")
    rows.to_csv(path, index=False, quoting=csv.QUOTE_ALL)


def write_nass_api(path: Path, yields: pd.DataFrame, crop: str = "CORN, GRAIN") -> None:
    path.write_text(json.dumps({"data": nass_rows(yields, crop).to_dict("records")}), encoding="utf-8")


def write_nass_bulk(path: Path, yields: pd.DataFrame, crop: str = "CORN, GRAIN") -> None:
    """Compressed if the name ends in `.gz`."""
    nass_rows(yields, crop).rename(columns=str.upper).to_csv(path, sep="\t", index=False, encoding="latin-1")


def write_ministry_table(path: Path, yields: pd.DataFrame, crop: str = "Maize") -> None:
    """As Ghana's ministry has it: padded names, dashes for gaps, and some rows twice."""
    columns = {
        "DISTRICT": " " + yields["region"],
        "YEAR": yields["year"],
        "CROP": crop,
        "AREA (Ha)": yields["area"],
        "YIELD (Mt/Ha)": yields["yield"],
        "PRODUCTION (Mt)": yields["yield"] * yields["area"],
    }
    rows = pd.DataFrame(columns)
    pd.concat([rows, rows[::4]]).to_csv(path, index=False, na_rep=" - ", float_format="%.3f")


def write_faostat(path: Path, yields: pd.DataFrame, crop: str = "Sorghum") -> None:
    rows = pd.DataFrame({"Domain": "Simulated", "Area": yields["region"], "Item": crop, "Year": yields["year"]})
    harvested = rows.assign(Element="Area harvested", Unit="ha", Value=yields["area"].round())
    per_hectare = rows.assign(Element="Yield", Unit="kg/ha", Value=(yields["yield"] * 1000).round(1))
    pd.concat([harvested, per_hectare]).to_csv(path, index=False, encoding="utf-8-sig")
