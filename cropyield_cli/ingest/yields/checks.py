"""Yields that were not measured: slips of unit or typing, and figures that were rounded, copied or imputed."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cropyield_cli.datasets import units
from cropyield_cli.datasets.yields.records import ESTIMATED
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings

Rows = NDArray[np.bool_]

POSSIBLE_YIELDS = {"t/ha": (0.005, 400.0), "bu/acre": (0.5, 1000.0)}
"""Bounds that are wide enough for any field crop."""
SEVERAL_TIMES = 3
"""How far most of a year's yields may lie from what is usual. The worst real droughts tried reach about a half."""
MANY_TIMES, REGION_YEARS = 6, 3
"""The same for a third of a year's yields, or for one region's in this many harvests running."""
STEADY = (0.4, 0.55)
"""Mean change from harvest to harvest, in logs. Less than the first is always steady, more than the second never."""
ABOVE_OWN, ABOVE_BEST = 4, 2
"""A yield is out of reach at this many times its region's usual one, and this many times the study's best."""
DRIFT = 0.03
"""The change a year, in logs, that technology may bring across a gap in the record."""
OTHER_UNIT = 100
"""No region usually yields this many times more or less than the study."""
FEWEST_YEARS = 3
RUN = 5
"""Years in a row, enough that honest figures with one decimal hardly ever show a pattern by chance."""
FAR = 8
DISAGREEMENT = 0.25
KEEP_THEM = "`yields.accept` keeps them."


def checked(panel: pd.DataFrame, unit: str, drop_flagged: bool, where: str, findings: Findings) -> pd.DataFrame:
    """The panel less what cannot be a harvest. It is sorted by region and year; rows marked `accepted` always stay."""
    (lowest, highest), median = possible_yields(unit), panel["yield"].median()
    if median > highest or 0 < median < lowest:
        raise UserError(f"{where}: the median yield would be {median:g} {unit}, which no crop has. Fix `yields.units`.")
    panel = _without_producers_doubts(panel, where, findings)
    logs = _logs(panel)
    ratios, usual = _against_usual(panel, logs, where)
    _refuse_regions_that_jump(panel, ratios, where)
    beyond = (_out_of_reach(panel, ratios, usual) | (panel["yield"] > highest)) & ~panel["accepted"]
    shown = panel[beyond].assign(item=[f"({it:g} {unit}".strip() + ")" for it in panel["yield"][beyond]])
    findings.rows("left out, as the crop cannot yield so much", shown, warn=KEEP_THEM)
    _refuse_regions_in_another_unit(panel[~beyond], where)
    return _with_patterns_noted(panel[~beyond], drop_flagged, findings)


def possible_yields(unit: str) -> tuple[float, float]:
    """NaN for a unit that is only a label."""
    low, high = POSSIBLE_YIELDS.get(unit) or np.divide(POSSIBLE_YIELDS["t/ha"], units.ratio("yield", unit, "t/ha"))
    return low, high


def spans(years: Iterable[int]) -> list[str]:
    """Sorted years as runs: `2001 to 2004`, `2009`."""
    every = np.array(sorted(years))
    runs = np.split(every, np.flatnonzero(np.diff(every) > 1) + 1)
    return [f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs if len(run)]


def _without_producers_doubts(panel: pd.DataFrame, where: str, findings: Findings) -> pd.DataFrame:
    doubted = ~panel["flag"].isin(["", ESTIMATED]) & ~panel["accepted"]
    if doubted.mean() > 0.5:
        raise UserError(
            f"{where}: its producer flags {doubted.sum():,} of {len(panel):,} yields "
            f"({listing(panel['flag'][doubted].unique())}), in {listing(spans(panel['year'][doubted].unique()))}. "
            "Narrow `years`, or list them under `yields.exclude` or `yields.accept`."
        )
    for flag, rows in panel[doubted].groupby("flag"):
        findings.rows(f"left out: {flag}", rows, warn=KEEP_THEM)
    return panel[~doubted]


def _logs(panel: pd.DataFrame) -> pd.Series:
    """A failed harvest counts as a hundredth of its region's best."""
    best = panel.groupby("region")["yield"].transform("max")
    return np.log(panel["yield"].where(panel["yield"] > 0, best / 100).where(best > 0))


def _against_usual(panel: pd.DataFrame, logs: pd.Series, where: str) -> tuple[pd.Series, pd.Series]:
    """Each yield over what its region usually has in such years, and that usual yield. Refuses years that are far off.

    By median polish, log yield = region + year + rest. A year's usual level is that of the sound years beside it.
    """
    region, year = panel["region"].astype("category"), panel["year"]
    by_year = pd.Series(0.0, panel.index)
    for _ in range(3):
        by_region = (logs - by_year).groupby(region).transform("median")
        by_year = (logs - by_region).groupby(year).transform("median")
    levels = by_year.groupby(year).first().dropna()
    if len(levels) < FEWEST_YEARS:
        return logs * np.nan, logs * np.nan
    expected = pd.Series(usual_levels(levels.index.to_numpy(), levels.to_numpy()), levels.index)
    usual = np.exp(by_region + year.map(expected))
    ratios = np.exp(logs) / usual
    _refuse_years_that_jump(panel, ratios, where)
    return ratios, usual


def usual_levels(years: NDArray[np.int_], levels: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each year, the median log level of the last five sound years, going outwards from the most typical one.

    Years that are far off never join those five, so a change of unit stands out however long it lasts.
    """
    middle = int(np.argsort(levels, kind="stable")[len(levels) // 2])
    usual = np.full(len(levels), levels[middle])
    for onwards in (range(middle + 1, len(levels)), range(middle - 1, -1, -1)):
        sound = [levels[middle]] * 3
        for at in onwards:
            slack = DRIFT * (abs(years[at] - years[at - onwards.step]) - 1)
            level = np.median(sound[-5:])
            usual[at] = np.clip(levels[at], level - slack, level + slack)
            if abs(levels[at] - usual[at]) < np.log(SEVERAL_TIMES):
                sound = [it + usual[at] - level for it in sound[-4:]] + [levels[at]]
    return usual


def _years_far_off(panel: pd.DataFrame, times: pd.Series) -> pd.Series:
    """For each year, whether most yields are off by several `times`, or a third by many."""
    reporting = panel["year"].value_counts().sort_index()
    judged = times.mask(panel["accepted"])
    far, very_far = ((judged > it).groupby(panel["year"]).sum() for it in (SEVERAL_TIMES, MANY_TIMES))
    speaks = reporting >= min(3, 0.6 * reporting.median())  # a few regions cannot speak for the study
    return speaks & ((2 * far > reporting) | (very_far >= np.maximum(3, reporting / 3)))


def _refuse_years_that_jump(panel: pd.DataFrame, ratios: pd.Series, where: str) -> None:
    low, high = _years_far_off(panel, 1 / ratios), _years_far_off(panel, ratios)
    # One high yield alone is no catastrophe but a slip, which is left out later.
    high &= (panel["year"].value_counts() > 1) | high.shift(1, fill_value=False) | high.shift(-1, fill_value=False)
    faults = []
    for far, times, word in ((low, 1 / ratios, "lower"), (high, ratios, "higher")):
        if far.any():
            rows = panel["year"].isin(far.index[far])
            off = times[rows & (times > SEVERAL_TIMES)]
            years = listing(spans(far.index[far]))
            size = f"about {off.median():,.0f} times" if panel["yield"][off.index].any() else "zero, and so far"
            faults.append(f"in {years}, {len(off):,} of {rows.sum():,} yields are {size} {word}")
    if faults:
        named = _as_yaml(low.index[low | high].tolist())
        raise _unsettled(where, f"{', and '.join(faults)} than in the other years", f"year: {named}")


def _refuse_regions_that_jump(panel: pd.DataFrame, ratios: pd.Series, where: str) -> None:
    """A change of unit in some regions only. Failed harvests are no such change."""
    logs = np.log(ratios[(panel["yield"] > 0) & ~panel["accepted"]].dropna())
    by_region = logs.groupby(panel["region"])
    wide = logs[by_region.transform("max") - by_region.transform("min") > np.log(MANY_TIMES)]
    spells = [
        (own.index[spell[0]], spell[1])
        for _, own in wide.groupby(panel["region"])
        if (spell := shifted_spell(own.to_numpy()))
    ]
    if spells:
        far, times = panel.loc[np.concatenate([it[0] for it in spells])], np.exp(np.median([it[1] for it in spells]))
        regions, years = far["region"].unique().tolist(), sorted(far["year"].unique().tolist())
        fault = f"in {listing(spans(years))} the yields of {listing(regions)} are off by about {times:,.0f} times"
        raise _unsettled(where, fault, f"region: {_as_yaml(regions[:8])}, year: {_as_yaml(years)}")


def shifted_spell(logs: NDArray[np.float64]) -> tuple[Rows, float] | None:
    """The run of harvests that differs most from the rest, and by how much, if it looks like another unit.

    Such a run lies many times off the harvests on either side of it, and is as steady as the rest. Years of drought
    come on by degrees, and their yields are erratic.
    """
    count, sums = len(logs), np.concatenate([[0], np.cumsum(logs - logs.mean())])
    if count < 2 * REGION_YEARS:
        return None
    starts, ends = np.triu_indices(count + 1, 1)
    lengths = ends - starts
    best = np.argmax((sums[ends] - sums[starts]) ** 2 / np.maximum(lengths * (count - lengths), 1))
    start, end = starts[best], ends[best]
    if not REGION_YEARS <= end - start <= count - REGION_YEARS:
        return None
    inside = (np.arange(count) >= start) & (np.arange(count) < end)
    spell = inside if 2 * inside.sum() < count + inside[0] else ~inside
    if abs(size := np.median(logs[spell]) - np.median(logs[~spell])) < np.log(MANY_TIMES):
        return None
    edges = [at for at in (start, end) if 0 < at < count]
    steps = [abs(np.median(logs[at : at + RUN]) - np.median(logs[max(at - RUN, 0) : at])) for at in edges]
    own, others = (np.abs(np.diff(it)).mean() for it in (logs[spell], logs[~spell]))
    is_steady = own < np.clip(2 * others, *STEADY)
    return (spell, abs(size)) if is_steady and min(steps) > np.log(MANY_TIMES) else None


def _refuse_regions_in_another_unit(panel: pd.DataFrame, where: str) -> None:
    judged = panel[(panel["yield"] > 0) & ~panel["accepted"]]
    levels = np.log(judged["yield"]).groupby(judged["region"]).agg(["median", "size"]).query(f"size >= {REGION_YEARS}")
    off = (levels["median"] - levels["median"].quantile(interpolation="higher")).abs()
    if len(off := off[off > np.log(OTHER_UNIT)]):
        fault = f"the yields of {listing(off.index)} are about {np.exp(off.median()):,.0f} times off the other regions'"
        raise _unsettled(where, fault, f"region: {_as_yaml(off.index[:8].tolist())}")


def _as_yaml(values: list[object]) -> str:
    return repr(values[0] if len(values) == 1 else values)


def _unsettled(where: str, fault: str, choice: str) -> UserError:
    return UserError(
        f"{where}: {fault}. That may be a slip, a change of unit or a catastrophe. Fix the file, leave them out with "
        f"`yields.exclude: [{{{choice}}}]`, or keep them with the same under `yields.accept`."
    )


def _out_of_reach(panel: pd.DataFrame, ratios: pd.Series, usual: pd.Series) -> pd.Series:
    """Far above the region's usual yield, and above what the best regions have: a poor region's bumper year is not."""
    suspect = ratios > ABOVE_OWN
    if not suspect.any():
        return suspect
    best = panel["yield"].mask(suspect, usual).groupby(panel["year"]).quantile(0.95)
    best = best.rolling(11, center=True, min_periods=1).max()
    contradicted = panel["yield"] > ABOVE_OWN * panel["implied"]
    return suspect & (contradicted | (panel["yield"] > ABOVE_BEST * panel["year"].map(best)))


def _with_patterns_noted(panel: pd.DataFrame, drop: bool, findings: Findings) -> pd.DataFrame:
    doubted = np.zeros(len(panel), dtype=bool)
    for reason, flagged in patterns(panel).items():
        flagged = flagged & ~panel["accepted"].to_numpy()
        warn = not drop and reason != ESTIMATED and "`yields.drop_flagged: true` leaves them out."
        findings.rows(f"{'left out' if drop else 'flagged, but kept'}: {reason}", panel[flagged], warn=warn)
        doubted |= flagged
    if drop and doubted.all():
        raise UserError("yields.drop_flagged: every yield is flagged, so none would be left. Check the file.")
    return panel[~doubted] if drop else panel


def patterns(panel: pd.DataFrame) -> dict[str, Rows]:
    """The rows that show each sign of not having been measured. `implied` is production over area."""
    value, by_region = panel["yield"], panel.groupby("region")
    follows = by_region["year"].diff() == 1
    step = by_region["yield"].diff().where(follows)
    coarse = ((value - value.round()).abs() < 1e-3) & value.between(0.5, 9.5)
    bend = step.diff().abs() / value
    usual = by_region["yield"].transform("median").where(by_region["yield"].transform("size") >= RUN)
    return {
        "small whole numbers, year after year": _runs(follows & coarse & coarse.shift(fill_value=False), reach=1),
        "the same value, year after year": _runs((step == 0) & ~coarse, reach=1),
        "a straight line, year after year": _runs((bend < 1e-6) & (step != 0), reach=2),
        f"over {FAR} times the region's median": ((value > FAR * usual) & (usual > 0)).to_numpy(),
        "far from production over area": ((value - panel["implied"]).abs() > DISAGREEMENT * value).to_numpy(),
        ESTIMATED: (panel["flag"] == ESTIMATED).to_numpy(),
    }


def _runs(holds: pd.Series, reach: int) -> Rows:
    """The rows of each long run, given whether a pattern holds over a row and the `reach` rows before it."""
    length = holds.groupby((~holds).cumsum()).transform("sum")
    long = holds & (length >= RUN - 1)
    return np.any([long.shift(-back, fill_value=False) for back in range(reach + 1)], axis=0)
