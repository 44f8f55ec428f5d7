"""Changes in yield: each member's weather against its baseline, and the members pooled into tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cropyield_cli.artifacts.projections import LOGS, PERCENT, PRODUCTION, Projection
from cropyield_cli.artifacts.records import Records
from cropyield_cli.models.panel import Floats, Integers, Places
from cropyield_cli.models.totals import WHOLE, Total, percent_change, ratio
from cropyield_cli.models.uncertainty import weighted_interval
from cropyield_cli.project.risk import LOSSES
from cropyield_cli.project.yields import Expected, LinearPredictor, runs

SORTED_AT_ONCE = 2**18


@dataclass(frozen=True)
class YieldChange:
    """Draw 0 is the point estimate. Regions that lack a baseline or a future are NaN."""

    baseline: Floats
    """(region,)"""
    projected: Floats
    """(region,)"""
    by_region: Floats
    """(draw, region) per cent."""
    total: Floats
    """(draw, group + 1) per cent."""
    production: Floats
    """(draw, group + 1) the change in area times yield."""
    years: Integers
    by_year: Floats
    """(draw, year) per cent."""
    mean_yield: Floats
    """(draw, year)"""
    log_change: Floats
    """(region,) NaN unless the model is of log yield."""
    mean_log_change: Floats
    """(draw,) its plain mean over the regions."""
    floored: float


def compare(
    predictor: LinearPredictor, baseline: Expected, future: Expected, places: Places, area: Floats, paired: bool = False
) -> YieldChange:
    """`area` is zero for any region without a baseline, as it was when the future was summed.

    `paired` weathers hold the same seasons, and each year is compared with itself and not with the baseline's mean.
    """
    before, after = baseline.by_region, future.by_region
    both = np.logical_and(baseline.present.any(axis=1), future.present.any(axis=1))
    total = Total.of(places, area * both)
    produced, usually = total.sum(after.T), total.sum(before.T)
    # A year that lacks some regions is compared with the baseline of the regions that it has.
    sums = before.T @ np.column_stack([future.present * area[:, None], area / area.sum()]).astype(np.float32)
    usual, mean = sums[:, :-1], sums[:, -1:]
    terms, by_region = np.where(both[:, None], future.terms - baseline.terms, np.nan), percent_change(after, before)
    by_region[~both] = np.nan
    in_logs = 0 if predictor.response == "log" else np.nan
    return YieldChange(
        baseline=np.where(both, before[:, 0], np.nan),
        projected=np.where(both, after[:, 0], np.nan),
        by_region=by_region.T,
        total=percent_change(produced, usually),
        production=produced - usually,
        years=future.years,
        by_year=percent_change(future.by_year.T, baseline.by_year.T if paired else usual),
        mean_yield=ratio(future.by_year.T, usual) * mean,
        log_change=terms @ predictor.slopes[:, 0] + in_logs,
        mean_log_change=terms[both].mean(axis=0) @ predictor.slopes + in_logs,
        floored=future.floored,
    )


@dataclass(frozen=True)
class Member:
    name: str
    weight: float
    change: YieldChange
    extrapolated: Floats
    """(region,) the share of seasons outside the fitted range."""
    season_shift: Floats
    """(region,) days; NaN for a fixed season."""
    used_share: float
    """Of the harvested area."""
    missing_share: float = 0
    """Of the future's seasons."""
    own_baseline: bool = False
    """Compared with its own historical run, not with observed weather."""
    risk: Floats | None = None
    """(baseline or future, loss) probabilities; None for a model without shocks."""
    adapted: bool = False


def pool(
    members: Sequence[Member], records: Records, facts: Mapping[str, object], notes: Sequence[str] = ()
) -> Projection:
    """Estimates are means over the members, and intervals span members and draws. `facts` join the summary."""
    weights, changes = np.array([it.weight for it in members]), [it.change for it in members]
    years = np.unique(np.concatenate([change.years for change in changes]))
    totals = np.array([change.total for change in changes])
    by_year, mean_yield = (_on_years(changes, years, name) for name in ("by_year", "mean_yield"))
    regions = _regions(members, weights, records.places)
    production = np.array([change.production for change in changes]) * records.production[0]
    groups = pd.DataFrame(_summary(totals, weights) | _summary(production, weights, PRODUCTION))
    yields = _summary(mean_yield, weights, ("projected", "lower", "upper"))
    each = {
        "member": [it.name for it in members],
        "weight": weights / weights.sum(),
        "change_pct": totals[:, 0, -1],
        "own_baseline": [it.own_baseline for it in members],
    }
    variance = pd.Series(variance_parts(by_year[:, 1:], weights), name="variance").rename_axis("source")
    summary = _shares(members, weights, regions, records) | dict(facts)
    tables = {
        "summary": groups[WHOLE].assign(**summary, notes="; ".join(notes), members=len(members)),
        "groups": pd.DataFrame({"group": records.places.groups}).join(groups).dropna(subset="change_pct"),
        "regions": regions,
        "years": pd.DataFrame({"year": years} | yields | _summary(by_year, weights)),
        "members": pd.DataFrame(each),
        "variance": variance.reset_index().assign(share=variance.to_numpy() / (variance.sum() or 1)),
        "risk": _risk(members, weights),
    }
    return Projection(tables, totals[:, 1:, -1], by_year[:, 1:], notes)


def _shares(members: Sequence[Member], weights: Floats, regions: pd.DataFrame, records: Records) -> dict[str, object]:
    """The rest of the summary: the change in logs, and the shares that say what the result rests on."""
    area, in_logs = records.latest_area()[regions.index], np.array([it.change.mean_log_change for it in members])
    return _summary(in_logs[..., None], weights, LOGS) | {
        "floored_share": _mean([it.change.floored for it in members], weights),
        "losing_share": (regions["change_pct"] < 0).mean(),
        "extrapolated_share": _mean(regions["extrapolated"], area),
        "missing_share": _mean([it.missing_share for it in members], weights),
        "used_share": _mean([it.used_share for it in members], weights),
        "season_shift_days": _mean(regions["season_shift_days"], area),
    }


def _risk(members: Sequence[Member], weights: Floats) -> pd.DataFrame:
    risks = [it.risk for it in members if it.risk is not None]
    baseline, scenario = np.average(risks, 0, weights) if risks else np.full((2, len(LOSSES)), np.nan)
    return pd.DataFrame({"loss_pct": LOSSES, "baseline": baseline, "scenario": scenario})


def variance_parts(by_year: Floats, member_weights: Floats) -> dict[str, float]:
    """Splits the variance of (member, draw, year) changes into parts that add up to it."""
    weights = member_weights / member_weights.sum()
    by_year = by_year[:, np.isfinite(by_year).any(axis=2).all(axis=0)]  # a baseline of zero has no percentages
    period = np.nanmean(by_year, axis=2)
    by_member = period.mean(axis=1)
    return {
        "parameters": float(weights @ period.var(axis=1)),
        "climate model": float(weights @ (by_member - weights @ by_member) ** 2),
        "weather": float(weights @ np.nanvar(by_year, axis=2).mean(axis=1)),
    }


def _regions(members: Sequence[Member], weights: Floats, places: Places) -> pd.DataFrame:
    """Those that have a result, indexed by their place."""
    changes = [member.change for member in members]
    columns = {
        "region": places.ids,
        "baseline": _mean([it.baseline for it in changes], weights),
        "projected": _mean([it.projected for it in changes], weights),
        **_summary([it.by_region for it in changes], weights),
        "extrapolated": _mean([it.extrapolated for it in members], weights),
        "season_shift_days": _mean([it.season_shift for it in members], weights),
        "log_change": _mean([it.log_change for it in changes], weights),
    }
    return pd.DataFrame(columns).dropna(subset="baseline")


def _summary(values: Sequence[Floats] | Floats, weights: Floats, names: Sequence[str] = PERCENT) -> dict[str, Floats]:
    """The mean estimate of (member, draw, item) values, and the interval over members and draws."""
    each, items = np.repeat(weights, len(values[0]) - 1), values[0].shape[1]
    limits = np.empty((2, items))
    for some in runs(items, SORTED_AT_ONCE // len(each)):
        draws = np.concatenate([it[1:, some].T for it in values], axis=1)
        limits[:, some] = weighted_interval(draws.T, each)
        for item in np.flatnonzero(np.isnan(limits[0, some])):  # some member lacks it
            if (held := np.isfinite(draws[item])).any():
                limits[:, some.start + item] = weighted_interval(draws[item, held], each[held])
    return dict(zip(names, (_mean([it[0] for it in values], weights), *limits), strict=True))


def _mean(values: Sequence[Floats] | Sequence[float] | Floats, weights: Floats) -> Floats:
    """The weighted mean along the first axis, over the values that exist."""
    array = np.asarray(values, float)
    return ratio(weights @ np.nan_to_num(array), weights @ np.isfinite(array))


def _on_years(changes: Sequence[YieldChange], years: Integers, field: str) -> Floats:
    """(member, draw, year), with NaN where a member lacks a year."""
    values = np.full((len(changes), len(changes[0].total), len(years)), np.nan)
    for member, change in zip(values, changes, strict=True):
        member[:, np.searchsorted(years, change.years)] = getattr(change, field)
    return values
