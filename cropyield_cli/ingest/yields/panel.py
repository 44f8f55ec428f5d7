"""One row for each region and year, from single values: duplicates, units, gaps, zeros, parts and splits."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from cropyield_cli.datasets import units
from cropyield_cli.datasets.plausible import MISSING_CODES
from cropyield_cli.datasets.units import METRIC
from cropyield_cli.datasets.yields.records import ESTIMATED, NO_VALUE, in_metric
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings
from cropyield_cli.ingest.yields.checks import possible_yields
from cropyield_cli.study.tables import MEASURES

REGION_YEAR = ["region", "year"]
KEY = [*REGION_YEAR, "part"]
AMOUNTS = ["area", "production"]
TOTAL = re.compile(
    r"\b(?:(?:sub|grand ?)?tota(?:le?|ls|al|ux)|sum|overall|insgesamt|gesamt|zusammen|ensemble|toplam|jumlah|razem"
    r"|ogółem|celkem|összesen|итого|всего|всього|усього)\b|合计|总计|小计|合計|総計",
    re.IGNORECASE,
)


def build_panel(
    records: pd.DataFrame, where: str, findings: Findings
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]:
    """The panel, sorted; the regions and years that have no yield, in the same form; and the unit of each measure."""
    records = pd.concat(_in_one_unit(rows) for _, rows in records.groupby("measure"))
    unit = dict(records.drop_duplicates("measure")[["measure", "unit"]].to_numpy())
    records = _once_each(_without_codes(records, unit.get("yield", "")), findings)
    panel = records.pivot(index=KEY, columns="measure", values="value")
    panel = panel.reindex(columns=list(dict.fromkeys([*MEASURES, *panel.columns])))
    panel["implied"], unit["yield"] = _implied_yields(panel, unit, where)
    derived = panel["yield"].isna() & panel["implied"].notna()
    findings.count("yield worked out from production and area", derived.sum())
    panel["yield"] = panel["yield"].fillna(panel["implied"])
    pending = _whole_regions(panel[panel["yield"].isna()].reset_index(), Findings())
    panel = _whole_regions(_observed(panel, records, findings), findings)
    if panel.empty:
        reasons = listing(findings.table()["reason"].unique())
        raise UserError(f"{where} leaves no yield for the study's regions and years. Rows were lost to: {reasons}.")
    return panel.assign(flag=_flags(records, panel)), pending, unit


def _in_one_unit(rows: pd.DataFrame) -> pd.DataFrame:
    measure, valued = rows["measure"].iloc[0], rows["unit"][rows["value"].notna()]
    names = {units.standard_name(measure, it) or it for it in valued.unique()} or {rows["unit"].iloc[0]}
    return rows.assign(unit=max(names)) if len(names) == 1 or measure not in MEASURES else in_metric(rows)


def _without_codes(records: pd.DataFrame, yield_unit: str) -> pd.DataFrame:
    """A code for "no value" counts as one only where it cannot be a value: 9999 kg/ha is a good harvest."""
    negative = records["measure"].isin(MEASURES) & (records["value"] < 0)
    too_high = (records["measure"] == "yield") & (records["value"] > possible_yields(yield_unit)[1])
    coded = (negative | too_high) & records["value"].isin([*MISSING_CODES, 999, 99999])
    if len(wrong := records[negative & ~coded]):
        row = wrong.iloc[0]
        raise UserError(
            f"{row['file']}: {row['measure']} is {row['value']:g} for {row['label']} in {row['year']}, and cannot be "
            "negative. Fix it, or list it under `yields.missing` if it means no value."
        )
    return records.assign(value=records["value"].mask(coded))


def _once_each(records: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """Copies are dropped, and a value goes before a gap. Values that differ are refused."""
    key = [*KEY, "measure"]
    records = records.sort_values("value", kind="stable")
    repeated = records.duplicated(key)
    if not repeated.any():
        return records
    distinct = records.dropna(subset="value").drop_duplicates([*key, "value"])
    if len(clashes := distinct[distinct.duplicated(key, keep=False)]):
        (region, year, part, measure), rows = next(iter(clashes.groupby(key)))
        hint = "" if part else "; if they are a region's districts, name that column as `yields.columns.part`"
        raise UserError(
            f"{listing(rows['file'].unique())}: {f'{region} {part}'.strip()} has more than one {measure} in {year}: "
            f"{listing(f'{it:g}' for it in rows['value'])}. Region-years with such duplicate rows: "
            f"{len(clashes.drop_duplicates(KEY)):,}. Remove the wrong ones, or choose with `yields.keep`{hint}."
        )
    copies = records[repeated & records["value"].notna()].groupby(key).size().groupby(KEY).max()
    findings.rows("exact duplicate", copies.reset_index(name="count"))
    return records[~repeated]


def _implied_yields(panel: pd.DataFrame, unit: dict[str, str], where: str) -> tuple[pd.Series, str]:
    """Production over area, in the unit of the yields that are given if there are any; and that unit."""
    if "yield" not in unit and not {"production", "area"} <= unit.keys():
        raise UserError(
            f"{where} gives {listing(unit)} but no yield. Name its column in `yields.columns`, "
            "or those of both production and area."
        )
    ratio = panel["production"] / panel["area"].where(panel["area"] > 0)
    above, below = unit.get("production", ""), unit.get("area", "")
    own = f"{above}/{below}" if above and below else ""
    wanted = unit.get("yield", _natural_unit(own))
    return ratio * (1 if wanted == own == "" and "yield" not in unit else units.ratio("yield", own, wanted)), wanted


def _natural_unit(quotient: str) -> str:
    """The unit for yields that are worked out: production's per area's, without their multipliers."""
    if not (known := units.parse("yield", quotient)):
        return quotient
    if known.counted:
        return f"{known.counted}/{'acre' if 'acre' in known.name else 'ha'}"
    return known.name if known.name in ("kg/ha", "dt/ha", "lb/acre") else METRIC["yield"]


def _observed(panel: pd.DataFrame, records: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    gaps = records[records["value"].isna()].sort_values("measure", ascending=False)  # the yield's reason comes first
    gaps = gaps[gaps["measure"].isin(MEASURES)].drop_duplicates(KEY).set_index(KEY)["gap"]
    panel = panel.assign(gap=gaps.reindex(panel.index).fillna(NO_VALUE)).reset_index()
    for gap, rows in panel[panel["yield"].isna()].groupby("gap"):
        findings.rows(f"no yield: {gap}", rows)
    harvested, zero = panel["area"] > 0, panel["yield"] == 0
    findings.rows("yield of zero with no harvested area", panel[zero & ~harvested])
    findings.rows("yield of zero, kept for models of levels", panel[zero & harvested])
    panel = panel[panel["yield"].notna() & (harvested | ~zero)]
    findings.rows("area of zero beside a yield, taken as unknown", panel[panel["area"] == 0])
    return panel.assign(area=panel["area"].where(harvested)).drop(columns="gap")


def _flags(records: pd.DataFrame, panel: pd.DataFrame) -> pd.Series:
    """Each region and year's gravest flag. A yield rests on its area and production, so theirs count too."""
    flagged = records[(records["flag"] != "") & records["value"].notna()]
    flagged = flagged.sort_values("flag", key=lambda flags: flags == ESTIMATED).drop_duplicates(REGION_YEAR)
    return panel[REGION_YEAR].merge(flagged, how="left")["flag"].fillna("").astype(str)


def _equals_the_rest(rows: pd.DataFrame, within: list[str], member: str) -> pd.Series:
    """The rows of each member that, in most years, has the area and the yield of several others together."""
    own = pd.DataFrame({"area": rows["area"], "harvest": rows["area"] * rows["yield"]})
    sums = own.groupby([rows[it] for it in [*within, "year"]])
    equal = np.isclose(own, sums.transform("sum") - own, rtol=[0.005, 0.02]).all(axis=1)
    equal = pd.Series(equal & (sums["area"].transform("count") > 2), rows.index)
    return equal & (equal.groupby([rows[it] for it in [*within, member]]).transform("mean") > 0.5)


def _without_totals(parts: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """A total among its own parts is no part. It stands for the region where the parts do not add up to it."""
    names, place = parts["part"].astype(object), [parts[it] for it in REGION_YEAR]
    is_largest = ~(parts["area"] < parts["area"].groupby(place).transform("max"))
    is_total = names.str.contains(TOTAL) | _equals_the_rest(parts, ["region"], "part")
    is_total |= names.str.match(r"(?i)all\b") & is_largest.groupby([parts["region"], names]).transform("all")
    # The parts exceed such a total where some of them are subtotals under names of their own.
    is_grand = names.str.fullmatch(TOTAL) & is_largest & (is_total.groupby(place).transform("sum") == 1)
    is_grand &= ~names.str.match("(?i)sub|小")
    totals = parts[is_total].sort_values("area", na_position="first").drop_duplicates(REGION_YEAR, keep="last")
    summed = parts[~is_total].groupby(REGION_YEAR)["area"].sum(skipna=False)
    summed = summed.reindex(pd.MultiIndex.from_frame(totals[REGION_YEAR])).to_numpy()
    exceeded = is_grand[totals.index] & (summed > 1.01 * totals["area"])
    standing = totals[np.isnan(summed) | (totals["area"] > 1.01 * summed) | exceeded]
    replaced = pd.MultiIndex.from_frame(parts[REGION_YEAR]).isin(pd.MultiIndex.from_frame(standing[REGION_YEAR]))
    named = parts.assign(item=parts["part"])
    findings.rows("a total among its own parts, not added to them", named[is_total].drop(standing.index), warn=True)
    findings.rows("part of a region whose total is used", named[replaced & ~is_total])
    return pd.concat([parts[~is_total & ~replaced], standing.assign(part="")])


def _whole_regions(panel: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """A row for each region and year, sorted."""
    if (several := panel.duplicated(REGION_YEAR, keep=False)).any():
        panel = pd.concat([panel[~several], _combined(_without_totals(panel[several], findings), findings)])
    return panel.drop(columns="part").sort_values(REGION_YEAR, ignore_index=True).rename_axis(columns=None)


def _combined(panel: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """A region's parts are weighted by area. Where one has none, only the region's own row can stand."""
    several = panel.duplicated(REGION_YEAR, keep=False)
    parts = panel[several]
    unweighted = parts["area"].isna().groupby([parts[it] for it in REGION_YEAR]).transform("any").astype(bool)
    lost = unweighted & (parts["part"] != "")
    findings.rows("part of a region, without the areas to combine it", parts[lost], warn=True)
    weighted = parts[~unweighted].set_index(REGION_YEAR).drop(columns="part")
    totals = weighted[AMOUNTS].groupby(REGION_YEAR).sum(min_count=1)
    means = weighted.drop(columns=AMOUNTS)
    weights = means.notna().mul(weighted["area"], axis=0)
    means = (means * weights).groupby(REGION_YEAR).sum() / weights.groupby(REGION_YEAR).sum()
    return pd.concat([panel[~several], parts[unweighted & ~lost], means.join(totals).reset_index()])


def without_total_regions(panel: pd.DataFrame, regions: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """Leaves out a region that is the sum of the study's others, or of its group's, year after year."""
    rows = panel.assign(group=panel["region"].map(regions.set_index("region")["group"]))
    is_total = _equals_the_rest(rows, [], "region") | _equals_the_rest(rows, ["group"], "region")
    years = rows["region"][is_total].value_counts()
    totals = years.index[years >= 3]
    findings.rows("left out, as it is the total of other regions", pd.DataFrame({"region": totals}), warn=True)
    return panel[~panel["region"].isin(totals)]


def follow_splits(panel: pd.DataFrame, splits: Mapping[str, list[str]], findings: Findings) -> pd.DataFrame:
    """Gives a place's yields from before it was split to each of the regions that it became.

    Its area is shared as theirs were in the first year that all report one, or else equally. Where one of them kept
    the name, the split dates from the first yield of another.
    """
    for place, heirs in splits.items():
        later = panel[panel["region"].isin(heirs) & (panel["region"] != place)]
        own = panel["region"] == place
        undivided = own & ~(panel["year"] >= later["year"].min()) if place in heirs else own
        areas = panel[~undivided].pivot(index="year", columns="region", values="area").reindex(columns=heirs).dropna()
        shares = areas.iloc[0] if len(areas) else pd.Series(1.0, heirs)
        before, panel = panel[undivided], panel[~undivided]
        for heir, share in (shares / shares.sum()).items():
            rows = before[~before["year"].isin(panel["year"][panel["region"] == heir])]
            rows = rows.assign(region=heir, **{it: rows[it] * share for it in AMOUNTS})
            findings.rows("the yield of a place that was later split", rows.assign(item=place))
            panel = pd.concat([panel, rows], ignore_index=True)
    return panel.sort_values(REGION_YEAR, ignore_index=True) if splits else panel
