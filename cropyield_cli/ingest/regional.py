"""Checks the tables that are keyed by region, and writes the crop calendar, the predictors and this year's areas."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cropyield_cli import geometry
from cropyield_cli.artifacts import ingested
from cropyield_cli.datasets import units
from cropyield_cli.datasets.plausible import MISSING_CODES
from cropyield_cli.datasets.regional import MONTH_STARTS, RegionalReader
from cropyield_cli.datasets.regions import RegionSet
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings
from cropyield_cli.store.draft import Draft, read_stamp, read_table
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step
from cropyield_cli.study.files import find_files
from cropyield_cli.study.tables import AreaTable, CalendarTable, PredictorTable, RegionalTable

KINDS: dict[str, type[RegionalTable]] = {"calendar": CalendarTable, "predictor": PredictorTable, "area": AreaTable}
YEAR = 365
NEIGHBOURS = 3
AREA_JUMP = 2.2
"""The change in total area from one year to the next that suggests another unit: an acre is 1/2.47 ha."""


def ingest_regional(job: Job, step: Step, setting: str, regions: RegionSet, yields: Path, draft: Draft) -> pd.DataFrame:
    """Writes the table that the study names under `setting`, and returns the findings."""
    settings = KINDS[step.kind].model_validate(step.settings[setting])
    reader = RegionalReader(find_files(job.folder, settings.path), settings, setting, regions, Findings())
    if isinstance(settings, CalendarTable):
        draft.table(ingested.CALENDAR, _calendar(reader))
    elif isinstance(settings, AreaTable):
        areas, unit = _areas(reader.areas(settings, job.study.years[1]), reader, yields)
        draft.table(ingested.AREA, areas, {"area": unit})
    else:
        draft.table(ingested.predictor(setting.partition(".")[2]), _predictor(reader, job.study.years))
    return reader.findings.table()


def _calendar(reader: RegionalReader) -> pd.DataFrame:
    """A season for every region."""
    regions = reader.regions
    given = _once_each(reader.calendar().dropna(), ["region"], reader).set_index("region").reindex(regions.ids)
    days = given[["start", "end"]].to_numpy(copy=True)
    lengths = (days[:, 1] - days[:, 0]) % YEAR + 1
    absent, unreal = np.isnan(lengths), unreal_seasons(lengths)
    wanting = absent | unreal
    if wanting.mean() > 0.5:
        raise UserError(
            f"{reader.where} has no possible season for {wanting.sum():,} of {len(wanting):,} regions: "
            f"{listing(given.index[wanting], most=4)}. Complete the table, or narrow the study with `regions.keep`."
        )
    places = geometry.positions_km(regions.table["lon"], regions.table["lat"])
    donors = np.flatnonzero(~wanting)[neighbours_to_follow(places[wanting], places[~wanting], days[~wanting])]
    for place, donor in zip(np.flatnonzero(wanting), donors, strict=True):
        days[place] = days[donor]
        fault = "no season in the table" if absent[place] else "a season that cannot be real"
        was = "" if absent[place] else f"{lengths[place]:g} days; "
        item = f"({was}now as {regions.ids[donor]})"
        reader.findings.count(f"{fault}, replaced by a neighbour's", item=item, region=regions.ids[place], warn=True)
    start, end = month_and_day(days.astype(int)).T
    return pd.DataFrame({"region": regions.ids, "start": start, "end": end})


def unreal_seasons(lengths: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Under a week; under a month among seasons four times as long; or all year among those of under ten months."""
    if np.isnan(lengths).all():
        return np.zeros(len(lengths), dtype=bool)
    short = (lengths < 7) | (lengths < min(30, np.nanmax(lengths) / 4))
    return short | ((lengths > YEAR - 14) & (np.nanmedian(lengths) < 300))


def neighbours_to_follow(
    places: NDArray[np.float64], others: NDArray[np.float64], seasons: NDArray[np.float64]
) -> NDArray[np.intp]:
    """For each place, the one of its nearest others whose season is most like theirs.

    A mean would make a season that nobody has out of a winter crop's and a spring crop's.
    """
    near = geometry.nearest(places, others, NEIGHBOURS)
    apart = np.abs(seasons[near][:, :, None] - seasons[near][:, None, :])
    unlikeness = np.minimum(apart, YEAR - apart).sum(axis=(2, 3))
    return near[np.arange(len(near)), unlikeness.argmin(axis=1)]


def month_and_day(days: NDArray[np.int_]) -> NDArray[np.int32]:
    """Days of a year of 365 as MMDD: day 91 is 401."""
    month = np.searchsorted(MONTH_STARTS, days)
    return (100 * month + days - MONTH_STARTS[month - 1]).astype(np.int32)


def _predictor(reader: RegionalReader, years: tuple[int, int]) -> pd.DataFrame:
    rows, regions, findings = reader.predictor(reader.setting.partition(".")[2]), reader.regions, reader.findings
    coded = rows["value"].isin(MISSING_CODES) & (rows["value"].abs() > 10 * rows["value"].abs().median())
    findings.count("no date", rows["date"].isna().sum(), warn=True)
    findings.count("no value", (rows["value"].isna() | coded).sum())
    rows = _once_each(rows[~coded].dropna(), ["region", "date"], reader)
    if not rows["date"].dt.year.between(years[0] - 1, years[1]).any():
        raise UserError(f"{reader.where} has no value in the study's `years`, {list(years)}.")
    bare = regions.table[~regions.table["region"].isin(rows["region"].unique())]
    findings.rows("region without values", bare, warn=True)
    return rows


def _areas(rows: pd.DataFrame, reader: RegionalReader, yields: Path) -> tuple[pd.DataFrame, str]:
    """The areas and their unit, which is that of the areas in `yields`, since the two are mixed."""
    reader.findings.rows("no area or no year", rows.loc[rows.isna().any(axis=1), ["region"]], warn=True)
    rows = rows.dropna().astype({"year": int})
    if rows.empty or (rows["area"] < 0).any():
        raise UserError(f"{reader.where} has no areas, or negative ones. Declare a code for no value as `missing`.")
    of_yields = read_stamp(yields)["units"].get("area")
    unit = of_yields or rows["unit"].iloc[0]
    for own in set(rows["unit"]) - {unit, ""}:
        ratio = units.conversion("area", own, reader.where).scale / units.conversion("area", unit, "yields").scale
        rows.loc[rows["unit"] == own, "area"] *= ratio
    unit_is_stated = (rows["unit"] != "").all() and of_yields
    rows = _once_each(rows.drop(columns="unit"), ["region", "year"], reader)
    if not unit_is_stated:
        _check_same_unit(rows, read_table(yields, ["region", "area"]), reader.where)
    return rows, unit


def _check_same_unit(areas: pd.DataFrame, yields: pd.DataFrame, where: str) -> None:
    now, before = (it.groupby("region")["area"].last().dropna() for it in (areas, yields))
    now, before = (it.sum() for it in now.align(before, join="inner"))
    if before and not 1 / AREA_JUMP < now / before < AREA_JUMP:
        raise UserError(
            f"{where}: the areas add up to {now:,.0f}, where the same regions last had {before:,.0f}. State the unit "
            "of both, as `outlook.area.units` and `yields.units`, as in {area: ha}."
        )


def _once_each(rows: pd.DataFrame, key: list[str], reader: RegionalReader) -> pd.DataFrame:
    """Sorted by key. Copies are dropped, and rows that differ are refused."""
    distinct = rows.drop_duplicates()
    reader.findings.count("exact duplicate", len(rows) - len(distinct))
    if len(clashes := distinct.loc[distinct.duplicated(key), key]):
        raise UserError(
            f"{reader.where}: {' '.join(clashes.astype(str).iloc[0])} has several rows that differ. Remove the wrong "
            f"ones, or choose a crop or season with `{reader.setting}.keep`."
        )
    return distinct.sort_values(key, ignore_index=True)
