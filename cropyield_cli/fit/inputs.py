"""What one model is fitted to: its yields joined to seasons of weather, those that it cannot use, and its folds."""

import hashlib
import zlib
from dataclasses import dataclass, replace
from functools import lru_cache, reduce

import numpy as np
import pandas as pd

from cropyield_cli import features
from cropyield_cli.artifacts import exposure
from cropyield_cli.artifacts.records import Records, read_records
from cropyield_cli.artifacts.shares import own_sample
from cropyield_cli.errors import UserError, listing
from cropyield_cli.fit.predictors import read_predictors, with_predictors
from cropyield_cli.models.panel import Floats, Integers, Mask, Panel, Weather, means_by
from cropyield_cli.store.job import Job
from cropyield_cli.study.base import span
from cropyield_cli.study.families import AnyModel, family_of, knows_weather
from cropyield_cli.study.families.common import Needs
from cropyield_cli.study.study import Study
from cropyield_cli.study.validation import FEWEST_YEARS, Validation
from cropyield_cli.threads import cached_property


@dataclass(frozen=True)
class Split:
    fold: int
    train: Integers
    test: Integers


def make_splits(
    validation: Validation, study_years: tuple[int, int], years: Integers, seed: int, by_heat: Integers | None = None
) -> list[Split]:
    """`years` are those that the model has rows for; `by_heat` ranks years for `hottest`."""
    if validation.rolling:
        first, horizon = validation.rolling.first, validation.rolling.horizon
        tested = years[years >= first]
        splits = [Split(int(year - first), years[years <= year - horizon], np.array([year])) for year in tested]
    else:
        held_out = [np.isin(years, group) for group in _held_out(validation, study_years, seed, by_heat)]
        splits = [Split(fold, years[~out], years[out]) for fold, out in enumerate(held_out) if out.any()]
    if not splits and by_heat is not None:
        raise UserError(
            f"`validation.hottest` holds out {listing(map(str, by_heat[: validation.hottest]))}, by the first source, "
            "and this model has no data then. Narrow `years` to those that all sources cover."
        )
    if not splits:
        raise UserError(f"`validation` holds out none of the years with data, {years[0]} to {years[-1]}. Fix it.")
    if (fewest := min(len(split.train) for split in splits)) < FEWEST_YEARS:
        raise UserError(
            f"too few years: `validation` leaves {fewest} of the {len(years)} with yields and weather to learn from, "
            f"and at least {FEWEST_YEARS} are needed. Widen `years`, or hold out fewer."
        )
    return splits


def _held_out(
    validation: Validation, study_years: tuple[int, int], seed: int, by_heat: Integers | None
) -> list[Integers]:
    if validation.holdout:
        return [np.array(span(validation.holdout))]
    if by_heat is not None:
        return [by_heat[: validation.hottest]]
    years, folds = np.array(span(study_years)), validation.folds or 1
    order = np.random.default_rng(seed).permutation(years) if validation.shuffle else years
    return [order[fold::folds] for fold in range(folds)]


def hottest_first(weather: Weather, area: Floats) -> Integers:
    """Years by their area-weighted degree days above the top threshold; of two equals, the earlier."""
    years, year = np.unique(weather.year, return_inverse=True)
    heat = np.bincount(year, area * weather.feature("edd")) / np.bincount(year, area)
    return years[np.argsort(-heat, kind="stable")]


@dataclass(frozen=True)
class Inputs:
    records: Records
    weather: Weather
    """Every complete season, with a yield or not."""
    panel: Panel
    excluded: pd.DataFrame
    splits: list[Split]

    def digest(self, study: Study, model: str) -> str:
        """Of all that a fit reads. Seasons after the last yield are left out, so that a weekly run refits nothing."""
        records, places, weather = self.records, self.records.places, self.weather
        later = weather.year > records.yields["year"].max()
        if later.any() and not family_of(study.models[model]).uses_past_yields:
            weather = weather.take(~later)
        labels = (study.years, records.unit, records.area_unit, places.ids, places.groups, weather.periods)
        digest = hashlib.sha256(repr((*labels, weather.thresholds, list(weather.by_period))).encode())
        tables = (pd.util.hash_pandas_object(it).to_numpy() for it in (records.yields, self.excluded))
        arrays = [places.group, places.lon, places.lat, weather.region, weather.year, *weather.by_period.values()]
        for values in (*tables, *arrays, weather.hours, *(split.test for split in self.splits)):
            digest.update(b"" if values is None else values.ravel("K").data)
        return digest.hexdigest()


class Sources:
    """What earlier stages wrote, read once for all the models."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._stored = lru_cache(2)(self._read)

    @cached_property
    def records(self) -> Records:
        return read_records(self.job.store)

    def observed(self, model: str) -> Weather:
        """Every season of the model's weather, complete or not, in single precision."""
        return self._stored(self.job.study.weather_of(model), self.job.study.needs_of(model).bins)

    def inputs(self, model: str) -> Inputs:
        study, records, weather = self.job.study, self.records, self.observed(model)
        settings, needs = study.models[model], study.needs_of(model)
        weather = with_predictors(weather, read_predictors(self.job, model, records.places, weather))
        weights = getattr(settings, "weights", "none")
        if weights != "none" and not records.has_area:
            raise UserError(f"`weights: {weights}` needs harvested areas. Name their column in `yields.columns.area`.")
        read = _as_read_by(settings, weather, needs)
        sample = own_sample(records, settings)
        panel, excluded = _join(records, sample, weather, read, settings.response == "log", weights, needs)
        by_heat = self._hottest_first if study.validation.hottest else None
        validated = family_of(settings).validated
        splits = make_splits(study.validation, study.years, panel.years, study.seed, by_heat) if validated else []
        complete = weather.is_complete(needs.features)
        return Inputs(records, read if complete.all() else read.take(complete), panel, excluded, splits)

    @cached_property
    def _hottest_first(self) -> Integers:
        """By the first source, so that every model is tested on the same years."""
        weather = self._stored(self.job.study.observed_weather()[0], False).in_double_precision()
        every = np.ones(len(self.records.yields), bool)
        ranked, _ = _join(self.records, every, weather, weather, in_logs=False, weights="none", needs=Needs(("edd",)))
        return hottest_first(ranked.weather, ranked.area)

    def _read(self, source: str, bins: bool) -> Weather:
        path = self.job.store.path(exposure.observed(source))
        return exposure.ExposureTable(path, self.records.places, self.job.study, bins=bins, single=True).read()


def generator(job: Job, *purpose: object) -> np.random.Generator:
    """A stream of its own for each purpose, so that no number depends on what else ran, or in what order."""
    return np.random.default_rng([job.study.seed, *(zlib.crc32(str(part).encode()) for part in purpose)])


def _as_read_by(settings: AnyModel, weather: Weather, needs: Needs) -> Weather:
    """Without the columns that the model has no use for, since each fold copies them all.

    A period counts as filled as far as the most filled of the model's variables is.
    """
    columns, filled = weather.by_period, weather.by_period["filled_days"]
    variables = {it for name in needs.features for it in features.column(weather.split(name)[0]).variables}
    filled = reduce(np.maximum, [columns.get(f"filled_{name}", filled) for name in variables] or [filled])
    measures = [name for name in columns if not features.is_bookkeeping(name) and knows_weather(settings)]
    kept = {name: columns[name] for name in ("days", "first_day", *measures)} | {"filled_days": filled}
    return in_precision_of(settings, replace(weather, by_period=kept, hours=weather.hours if measures else None))


def in_precision_of(settings: AnyModel, weather: Weather) -> Weather:
    return weather if family_of(settings).single_precision else weather.in_double_precision()


def _join(
    records: Records, sample: Mask, weather: Weather, read: Weather, in_logs: bool, weights: str, needs: Needs
) -> tuple[Panel, pd.DataFrame]:
    """The yields of the `sample` that have all that the model needs, and the others with the reason.

    The panel has the columns of the `weather` that the model will `read`.
    """
    yields, area = records.yields[sample], records.areas()[sample]
    season = weather.rows_of(yields["region"].to_numpy(), yields["year"].to_numpy())
    faults = {"the season lacks weather": season < 0}
    for column, lacking in weather.lacks(needs.features).items():
        why = f"a period of the season lacks {' or '.join(features.column(column).variables)}"
        faults[why] = np.append(lacking, False)[season] | faults.get(why, False)
    for name in weather.lacks(needs.predictors):
        faults[f"too few values of {name} in the season"] = np.isnan(weather.feature(name))[season]
    faults |= {
        "a yield of zero has no logarithm": in_logs & (yields["yield"] <= 0),
        "no harvested area to weight by": (weights != "none") & (area <= 0),
    } | {f"no value of {name}": yields[name].isna() for name in needs.covariates}
    found = np.array(list(faults.values()))
    usable = ~found.any(axis=0)
    reason = np.array(list(faults))[found[:, ~usable].argmax(axis=0)]
    if not usable.any():
        advice = (
            "Check that the weather covers `years` and the whole of `exposure.season`, or set `fill: climatology`."
            if any("season" in it for it in np.unique(reason))
            else "Check `yields.columns` and the yields' file."
        )
        raise UserError(f"none of the {len(yields):,} yields can be used: {listing(np.unique(reason))}. {advice}")
    left = yields[~usable]
    ids = np.array(records.places.ids)[left["region"]]
    excluded = pd.DataFrame({"region": ids, "year": left["year"].to_numpy(), "reason": reason})
    values = yields["yield"].to_numpy(float)[usable]
    rows = replace(
        read.take(season[usable]), covariates={it: yields[it].to_numpy(float)[usable] for it in needs.covariates}
    )
    weight = np.ones(len(values)) if weights == "none" else area[usable]
    if weights == "mean-area":
        weight = means_by(rows.region, weight, len(records.places))[rows.region]
    return Panel(records.places, rows, np.log(values) if in_logs else values, weight, area[usable]), excluded
