"""Reads monthly climate-model series, and writes each member's change factors for a scenario's years."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cropyield_cli.artifacts import ingested
from cropyield_cli.datasets import plausible, units
from cropyield_cli.datasets.regions.ids import ID_NAMES, RegionSet
from cropyield_cli.datasets.tables import Cells, fold, open_table
from cropyield_cli.datasets.tables.days import DAY_NAMES, MEMBER_NAMES, VARIABLE_NAMES
from cropyield_cli.datasets.tables.table import RowFilter
from cropyield_cli.datasets.warming_levels import years_by_member
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step
from cropyield_cli.study.files import find_files
from cropyield_cli.study.scenarios import Changes
from cropyield_cli.study.study import required
from cropyield_cli.variables import CORE, RAIN, TEMPERATURES, VARIABLES

USUAL = {
    "member": MEMBER_NAMES,
    **{role: DAY_NAMES[role] for role in ("year", "month", "date")},
    **VARIABLE_NAMES,
    "temperature": ("temperature", "tas", "tmean", "tavg"),
}
UNITS = {it: "ratio" if VARIABLES[it].change == "factor" else VARIABLES[it].unit for it in CORE}
"""Of each variable's change."""
LEAST_BASELINE = 0.9
MOST_YEARS_APART = 5
Array = NDArray[np.float64]
HALF_WINDOW = 10
LARGEST_RATIO = 5.0
"""A model's nearly dry month can grow a hundredfold, which must not multiply an observed month that is not dry."""


def ingest_changes(job: Job, step: Step, regions: RegionSet, draft: Draft) -> pd.DataFrame:
    scenario, setting, findings = job.study.scenarios[step.scenario], f"scenarios.{step.scenario}", Findings()
    settings = required(scenario.changes, f"{setting}.changes")
    baseline = _baseline(settings, job.study.years, setting)
    files, keep = find_files(job.folder, settings.path), RowFilter(settings.keep, f"{setting}.changes.keep")
    where = f"{listing(files, most=2)} ({setting})"
    rows = pd.concat(
        part for path in files for part in _read(path, settings, regions, keep, f"{setting}.changes", findings)
    )
    keep.check()
    findings.count("not chosen by keep", keep.left_out)
    rows = _in_regions(rows, regions, where, findings)
    spellings = {fold(it): it for it in rows["member"].value_counts(ascending=True).index}  # the commonest wins
    rows["member"] = rows["member"].map({it: spellings[fold(it)] for it in rows["member"].unique()})
    years = years_by_member(scenario, sorted(rows["member"].unique()), job.folder, setting, findings)
    members = [
        _factors(own, baseline, years[member], f"{where}, member '{member}'", findings).assign(member=member)
        for member, own in rows.groupby("member")
        if member in years
    ]
    table = pd.concat(members, ignore_index=True)[["member", "region", "year", "month", *UNITS]]
    table["region"] = pd.array([*regions.ids, None], dtype="string")[table["region"].to_numpy()]
    draft.table(ingested.changes(step.scenario), table, UNITS)
    return findings.table()


def _baseline(settings: Changes, observed: tuple[int, int], setting: str) -> tuple[int, int]:
    """The factors act on the observed years, so they must be measured from the climate of those years."""
    baseline = settings.baseline or observed
    if (apart := abs(sum(baseline) - sum(observed)) / 2) > MOST_YEARS_APART:
        raise UserError(
            f"{setting}.changes.baseline: the middle of {list(baseline)} lies {apart:g} years from that of the study's "
            f"{list(observed)}, on whose weather the changes act, so the warming between them would be counted twice "
            "or lost. Remove `baseline`, or centre it on the study's years."
        )
    return baseline


def _read(
    path: Path, settings: Changes, regions: RegionSet, keep: RowFilter, setting: str, findings: Findings
) -> Iterator[pd.DataFrame]:
    expected = [*settings.columns.values(), *(name for names in USUAL.values() for name in names)]
    table = open_table(path, expected, settings, findings)
    usual = USUAL | {"region": (*regions.id_names[:1], *ID_NAMES[:-1], "county", "district")}
    found = table.roles(usual, settings.columns, (), f"{setting}.columns")
    when = ["date"] if "date" in found and "month" not in found else ["year", "month"]
    heat = ["temperature"] if "temperature" in found and not found.keys() & TEMPERATURES else TEMPERATURES
    table.roles(usual, settings.columns, [*when, *heat, RAIN], f"{setting}.columns")
    labels = [found[it] for it in ("member", "region", "year") if it in found]
    for cells in table.chunks([*found.values(), *keep.headings(table)], [*labels, *keep.headings(table)]):
        cells = cells.where(keep.chosen(table, cells))
        dated = ~pd.isna(cells.dates(found["date"]) if "date" in when else cells.years(found["year"]))
        undated = cells.where(~dated).satisfy(found[RAIN], lambda text: text[:1].isdigit())
        cells = cells.where(dated)
        rows = _months(cells, {role: found[role] for role in when})
        rows["member"] = cells.strings(found["member"]) if "member" in found else path.name.partition(".")[0]
        rows["label"] = cells.strings(found["region"]) if "region" in found else ""
        for variable in CORE:
            rows[variable] = _values(cells, variable, found.get(variable) or found["temperature"], rows, settings)
        findings.count("no year or month", undated.sum() + rows["month"].isna().sum(), path.name, warn=True)
        yield rows.dropna(subset="month").astype({"year": int, "month": int})


def _months(cells: Cells, columns: dict[str, str]) -> pd.DataFrame:
    if "date" not in columns:
        return pd.DataFrame({"year": cells.years(columns["year"]), "month": cells.months(columns["month"])})
    months = cells.dates(columns["date"]).astype("datetime64[M]").astype(int)
    return pd.DataFrame({"year": months // 12 + 1970, "month": months % 12 + 1})


def _values(cells: Cells, variable: str, heading: str, rows: pd.DataFrame, settings: Changes) -> Array:
    """Rain stays in its own unit, which a ratio does not need."""
    where, unit = f"{cells.path}, column '{heading}'", units.declared(settings.units, variable, heading)
    values = cells.numbers(heading).copy()
    plausible.blank_codes(variable, values)

    def place(row: int) -> str:
        return f"{rows['member'][row]} in {rows['year'][row]:g}-{rows['month'][row]:02g}"

    if variable == RAIN:
        plausible.check_values(variable, np.minimum(values, 0), unit or "any", where, place)
        return np.maximum(values, 0)
    values = units.conversion(variable, unit, where).apply(values)
    plausible.check_values(variable, values, unit, where, place)
    return values


def _in_regions(rows: pd.DataFrame, regions: RegionSet, where: str, findings: Findings) -> pd.DataFrame:
    """Adds each row's place among the regions: -1 for a lone series that serves them all."""
    if rows.empty:
        raise UserError(f"{where} has no row with a year and a month. Check the file.")
    places = regions.match(rows["label"])
    if rows["label"].nunique() == 1 and places[0] == -1:
        return rows.assign(region=-1)
    if (places < 0).all():
        raise regions.none_match(rows["label"].unique(), where)
    findings.count("not one of the study's regions", np.count_nonzero(places < 0))
    rows = rows.assign(region=places)[places >= 0]
    for member, own in rows.groupby("member")["region"]:
        if len(absent := np.setdiff1d(range(len(regions.ids)), own.unique())):
            raise UserError(
                f"{where}: member '{member}' has no series for {listing(regions.ids[it] for it in absent)}. "
                "Give one for every region, or one series with no region column."
            )
    return rows


def _factors(
    rows: pd.DataFrame, baseline: tuple[int, int], years: tuple[int, int], where: str, findings: Findings
) -> pd.DataFrame:
    """One member's factors for each harvest year: its 21-year mean about that year, against its baseline."""
    if (twice := rows.duplicated(["region", "year", "month"])).any():
        row = rows[twice].iloc[0]
        raise UserError(
            f"{where}: {row['year']}-{row['month']:02} is given more than once. Give one row for each month; "
            "tell runs apart with `changes.columns.member` or `.region`, or choose one with `changes.keep`."
        )
    sites, site = np.unique(rows["region"], return_inverse=True)
    first = min(rows["year"].min(), baseline[0], years[0])
    series = np.full((max(rows["year"].max(), baseline[1], years[1]) - first + 1, len(sites), 12, len(CORE)), np.nan)
    series[rows["year"] - first, site, rows["month"] - 1] = rows[list(CORE)]
    held = f"its values run from {rows['year'].min()} to {rows['year'].max()}"
    past, known = mean_of(series[baseline[0] - first : baseline[1] - first + 1])
    if known.min() < LEAST_BASELINE * (length := baseline[1] - baseline[0] + 1):
        raise UserError(
            f"{where}: {_weakest(known)} has {known.min()} of the {length} years of `baseline`; "
            f"{held}. Add the historical run, or give a shorter `baseline` with the same middle."
        )
    wanted = range(years[0] - first, years[1] - first + 1)
    future, counts = running_mean(series, wanted)
    for row, count in zip(wanted, counts, strict=True):
        if (thin := np.isnan(series[row]) & (count < HALF_WINDOW)).any():
            raise UserError(f"{where}: {_weakest(~thin)} is not known near {first + row}; {held}. Change `years`.")
    member = rows["member"].iloc[0]
    findings.count("baseline values missing", (length - known).sum(), member)
    short = (counts < 2 * HALF_WINDOW + 1).any(axis=(1, 2, 3))
    findings.count("future years averaged over fewer than 21 years", short.sum(), member)
    factors, rain = future - past, CORE.index(RAIN)
    factors[..., rain] = rain_ratio(future[..., rain], past[..., rain])
    findings.count(f"rain ratio held at {LARGEST_RATIO:g}", (factors[..., rain] == LARGEST_RATIO).sum(), member)
    keys = pd.MultiIndex.from_product([sites, np.add(wanted, first), range(1, 13)], names=["region", "year", "month"])
    return pd.DataFrame(factors.swapaxes(0, 1).reshape(-1, len(CORE)), keys, list(CORE)).reset_index()


def _weakest(counts: np.ndarray) -> str:
    _, month, variable = np.unravel_index(counts.argmin(), counts.shape)
    return f"{CORE[variable]} in month {month + 1}"


def mean_of(series: Array) -> tuple[Array, NDArray[np.intp]]:
    """The mean over the years that have a value, and their number."""
    count = np.count_nonzero(~np.isnan(series), axis=0)
    return np.nansum(series, axis=0) / np.where(count, count, np.nan), count


def running_mean(series: Array, rows: range) -> tuple[Array, NDArray[np.intp]]:
    """The 21-year mean centred on each of the rows, over those of its years that exist, and their number."""
    means, counts = zip(
        *(mean_of(series[max(row - HALF_WINDOW, 0) : row + HALF_WINDOW + 1]) for row in rows), strict=True
    )
    return np.stack(means), np.stack(counts)


def rain_ratio(future: Array, baseline: Array) -> Array:
    """1 where the model's baseline has no rain to scale."""
    return np.minimum(np.divide(future, baseline, out=np.ones_like(future), where=baseline > 0), LARGEST_RATIO)
