"""The step that reads the yields, places them in regions, checks them, and writes them."""

import numpy as np
import pandas as pd

from cropyield_cli.artifacts import ingested
from cropyield_cli.datasets.regions.ids import JOINED, LEFT_OUT, NO_SUCH_REGION, RENAMED, UNKNOWN, RegionSet
from cropyield_cli.datasets.tables import positions
from cropyield_cli.datasets.yields import READERS
from cropyield_cli.datasets.yields.records import YieldRequest
from cropyield_cli.errors import UserError, listing, suggestion
from cropyield_cli.findings import Findings
from cropyield_cli.ingest.yields import checks
from cropyield_cli.ingest.yields.panel import build_panel, follow_splits, without_total_regions
from cropyield_cli.progress import log
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step
from cropyield_cli.study.files import find_files
from cropyield_cli.study.study import required
from cropyield_cli.study.tables import YieldChoice, Yields

ROW = ["label", "part", "year"]
"""Findings count what would have been rows of the panel, not their single values."""
THIN_YEAR = 0.25
"""A year with under this share of the yields of the years around it is warned of."""


def ingest_yields(job: Job, step: Step, regions: RegionSet, draft: Draft) -> pd.DataFrame:
    settings, findings = required(job.study.yields, "yields"), Findings()
    settings = settings.model_copy(update={"year_label": settings.year_label or step.settings.get("crop years")})
    files, covariates = find_files(job.folder, settings.path), job.study.needs().covariates
    first, last = job.study.years
    years, where = (first, min(last, step.settings.get("last harvest", last))), listing(files, most=2)

    records = READERS[settings.dataset](YieldRequest(files, settings, regions, years, covariates, findings))
    records = _in_years(records, years, where, findings)
    splits = _splits(settings, regions)
    records = _in_regions(records, regions, settings, splits, where, findings)
    records = _not_excluded(records, settings, regions, findings)
    panel, pending, units = build_panel(records, where, findings)
    panel = _not_excluded(follow_splits(panel, splits, findings), settings, regions, findings)
    panel = without_total_regions(panel, regions.table, findings)
    accepted = _chosen(panel, settings.accept, regions, "yields.accept")
    panel = checks.checked(panel.assign(accepted=accepted), units["yield"], settings.drop_flagged, where, findings)
    _note_gaps(panel, regions, years, settings, findings)

    columns = list(dict.fromkeys(["region", "year", "yield", "area", *covariates]))
    pending = pending[pending["year"] > pending["region"].map(panel.groupby("region")["year"].max()).astype(float)]
    for artifact, rows in ((ingested.YIELDS, panel), (ingested.PENDING, pending.dropna(subset=columns[3:], how="all"))):
        draft.table(artifact, rows[columns], {it: units.get(it, "") for it in columns[2:]})
    log.info("%s", f"yields: {len(panel):,} rows, for {panel['region'].nunique():,} of {len(regions.ids):,} regions")
    return findings.table()


def _in_years(records: pd.DataFrame, years: tuple[int, int], where: str, findings: Findings) -> pd.DataFrame:
    inside = records["year"].between(*years)
    if not inside.any():
        held = f"{records['year'].min()} to {records['year'].max()}"
        raise UserError(f"{where} has yields from {held}, and none in the study's `years`, {list(years)}.")
    findings.count("outside the study's years", (~records.loc[~inside, ROW].duplicated()).sum())
    return records[inside]


def _places(labels: tuple[str, ...], regions: RegionSet, setting: str) -> np.ndarray:
    """The places of ids that the study gives, each of which the regions' file must have."""
    places = regions.match(labels)
    for label in np.array(labels, dtype=object)[places == UNKNOWN]:
        raise UserError(f"{setting}: no region has the id '{label}'. {suggestion(label, regions.ids)}")
    return places


def _splits(settings: Yields, regions: RegionSet) -> dict[str, list[str]]:
    """The regions that each split place became. One that kept the name has its id as the key."""
    splits = {}
    for label, heirs in settings.crosswalk.items():
        places = _places(heirs, regions, f"yields.crosswalk.{label}")
        if len(heirs) > 1:
            own = regions.match([label])[0]
            splits[regions.ids[own] if own >= 0 else label] = [regions.ids[it] for it in places if it >= 0]
    return splits


def _in_regions(
    records: pd.DataFrame,
    regions: RegionSet,
    settings: Yields,
    splits: dict[str, list[str]],
    where: str,
    findings: Findings,
) -> pd.DataFrame:
    """Adds `region`. A label that is led to another region becomes a part of it; a split place keeps its own."""
    codes, labels = pd.factorize(records["label"])
    own, led = regions.match(labels), _led(labels, settings, regions)
    split = positions(labels, list(splits))
    places = np.where(split >= 0, len(regions.ids) + split, np.where(led == UNKNOWN, own, led))
    if not (places >= 0).any():
        raise regions.none_match(labels, where)
    is_part = (led != UNKNOWN) & (led != own)
    ids = pd.Index([*regions.ids, *splits])[np.maximum(places, 0)]

    rows = records[ROW].assign(code=codes)[records["value"].notna() | (places >= 0)[codes]].drop_duplicates(ROW)
    rows = rows.assign(place=places[rows["code"]], region=ids[rows["code"]])
    if (unnamed := rows["label"] == "").mean() > 1 / 3:
        raise UserError(f"{where}: {unnamed.sum():,} of {len(rows):,} rows name no region. Write it in every row.")
    findings.count("region left out of the study", (rows["place"] == LEFT_OUT).sum())
    findings.rows("no region named", rows.loc[unnamed, ["year"]], warn=True)
    strangers = rows.loc[(rows["place"] == UNKNOWN) & ~unnamed, "label"].to_frame("region")
    advice = "If one is a region under another name, pair them in `yields.crosswalk`."
    findings.rows(NO_SUCH_REGION, strangers, warn=advice)
    recoded = labels[is_part | labels.isin([*RENAMED, *RENAMED.values()])]
    moved = rows[rows["label"].isin(recoded) & (rows["place"] >= 0) & (rows["label"] != rows["region"])]
    findings.rows("matched from another id", moved[["region"]].assign(item=moved["label"]))

    records, codes = records[(places >= 0)[codes]], codes[(places >= 0)[codes]]
    parts = records["part"].mask(is_part[codes], records["label"] + " " + records["part"])
    return records.assign(region=ids[codes], part=parts)


def _led(labels: pd.Index, settings: Yields, regions: RegionSet) -> np.ndarray:
    """The place to which the study's crosswalk leads each label, or else a US county's change if the map lacks it."""
    joined = {old: new for old, new in JOINED.items() if regions.is_us_county(new)}
    known = {old: new for old, new in joined.items() if regions.match([old])[0] == UNKNOWN}
    stated = {old: new[0] for old, new in settings.crosswalk.items() if len(new) == 1}
    by_study, by_census = (
        np.append(regions.match(list(it.values())), UNKNOWN)[positions(labels, list(it))] for it in (stated, known)
    )
    return np.where(by_study == UNKNOWN, by_census, by_study)


def _chosen(rows: pd.DataFrame, choices: tuple[YieldChoice, ...], regions: RegionSet, setting: str) -> np.ndarray:
    """The rows that any of the choices names."""
    named = np.zeros(len(rows), dtype=bool)
    for choice in choices:
        ids = [regions.ids[it] for it in _places(choice.region, regions, setting) if it >= 0]
        there = rows["region"].isin(ids) | (not choice.region)
        named |= (there & (rows["year"].isin(choice.year) | (not choice.year))).to_numpy()
    return named


def _not_excluded(rows: pd.DataFrame, settings: Yields, regions: RegionSet, findings: Findings) -> pd.DataFrame:
    excluded = _chosen(rows, settings.exclude, regions, "yields.exclude")
    if excluded.all():
        raise UserError("yields.exclude names every yield, so none would be left.")
    findings.rows("left out by yields.exclude", rows.loc[excluded, ["region", "year"]].drop_duplicates())
    return rows[~excluded]


def _note_gaps(
    panel: pd.DataFrame, regions: RegionSet, years: tuple[int, int], settings: Yields, findings: Findings
) -> None:
    """Regions and years without yields. The last year alone is no loss: it may be the season under way."""
    bare = ~regions.table["region"].isin(panel["region"].unique())
    findings.rows("region without yields", regions.table[bare])
    counts = panel["year"].value_counts().reindex(range(years[0], years[1] + 1), fill_value=0)
    around = counts.where(counts > 0).rolling(5, center=True, min_periods=1).median()
    counts = counts.drop([year for it in settings.exclude if not it.region for year in it.year], errors="ignore")
    empty = counts.index[counts == 0]
    for span in checks.spans(empty):
        findings.count("years without yields", item=span, warn=span != str(years[1]))
    for year in counts.index[(counts > 0) & (counts < THIN_YEAR * around[counts.index])]:
        item = f"({counts[year]:,}, where the years around it have {around[year]:,.0f})"
        findings.count("year with few yields", item=item, year=year, warn=year != years[1])
