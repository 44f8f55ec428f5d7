"""One fitted model, ready to be carried into any member's weather."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from cropyield_cli.artifacts.exposure import Baseline
from cropyield_cli.artifacts.fits import SavedFit
from cropyield_cli.artifacts.projections import Projection
from cropyield_cli.artifacts.records import Records
from cropyield_cli.artifacts.shares import area_share, regions_of
from cropyield_cli.errors import UserError
from cropyield_cli.models.panel import Floats, Mask, Weather
from cropyield_cli.models.posterior import Design, Fit, Parameters
from cropyield_cli.models.responses import group_trends
from cropyield_cli.project.caveats import Caveats, technology_year
from cropyield_cli.project.changes import Member, compare, pool
from cropyield_cli.project.risk import SIMULATED_YEARS, loss_probabilities
from cropyield_cli.project.yields import Expected, LinearPredictor, Seasons
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step
from cropyield_cli.study.study import Study

POOLED_DRAWS = 8000
FEWEST_DRAWS = 250
"""An ensemble crosses its members with as many draws as make `POOLED_DRAWS` in all, and never with fewer than this."""
TRENDS_UNTIL = 2100


@dataclass(frozen=True)
class Reference:
    """The weather that a member is compared with, and a model's yields in it."""

    weather: Weather
    expected: Expected
    start_day: Floats
    """(region,)"""


@dataclass(frozen=True)
class Projector:
    step: Step
    study: Study
    records: Records
    fit: Fit
    facts: dict[str, Any]
    """The fit's."""
    design: Design
    predictor: LinearPredictor
    technology_year: int
    own_regions: Mask
    baseline: Baseline

    @classmethod
    def of(cls, job: Job, step: Step, records: Records, fit: Fit, baseline: Baseline, members: int) -> Self:
        settings, facts, posterior = job.study.models[step.model], SavedFit(job.store, step.model).facts, fit.posterior
        year = technology_year(job.study, step, facts["years"])
        count = min(len(posterior.draws), max(FEWEST_DRAWS, POOLED_DRAWS // members))
        thinned = posterior.draws.take(np.arange(count) * len(posterior.draws) // count)
        parameters = Parameters.stack([posterior.estimate, thinned])
        rest, cases = parameters.technology(posterior.timeline, year), -(-SIMULATED_YEARS // members)
        predictor = LinearPredictor.of(parameters.slopes, rest, settings.response, cases if fit.noise else 0)
        design = posterior.design.at_year(year) if hasattr(posterior.design, "at_year") else posterior.design
        return cls(
            step, job.study, records, fit, facts, design, predictor, year, regions_of(records, settings), baseline
        )

    def references(self, weather: Weather, picks: Sequence[Sequence[int]] | None = None) -> list[Reference]:
        """A baseline in all its years, or in each of several `picks` of them."""
        seasons, area = self._seasons(weather), self.records.latest_area() * self.own_regions
        expected = self.predictor.expected(seasons, self.design.matrix, area, picks)
        if any(it.present.any() and not it.by_region[:, 0].any() for it in expected):
            raise UserError(
                f"scenarios.{self.step.scenario}.technology_year: the trend of '{self.step.model}' leaves no yield in "
                f"{self.technology_year}, so a change has no percentage. Choose a year nearer to those fitted."
            )
        start_day = _start_day(seasons, len(area))
        return [Reference(weather, it, start_day) for it in expected]

    def project(self, name: str, weight: float, reference: Reference, weather: Weather, years: int) -> Member:
        """One member, which should have so many `years`."""
        before, future, design = reference.expected, self._seasons(weather), self.design
        area = self.records.latest_area() * before.present.any(axis=1) * self.own_regions
        if self.study.scenarios[self.step.scenario].adapt and hasattr(design, "adapted"):
            design = design.adapted(*(it.complete(design.features) for it in (reference.weather, weather)))
        (after,) = self.predictor.expected(future, design.matrix, area)
        used, risk = (area > 0) & after.present.any(axis=1), None
        if not used.any():
            raise UserError(
                f"scenarios.{self.step.scenario}: member '{name}' has no complete season, in both its baseline and "
                "its future, in any region with yields. Check that its files cover the regions and the years."
            )
        if self.fit.noise:
            rows, seed = future.first_of(used), [self.study.seed, zlib.crc32(name.encode())]
            risk = loss_probabilities(before, after, area, self.fit.noise, self.predictor.response, rows, seed)
        return Member(
            name,
            weight,
            compare(self.predictor, before, after, self.records.places, area, self.baseline.paired),
            extrapolated=share_beyond(future, self.facts["ranges"], len(area)),
            season_shift=_start_day(future, len(area)) - reference.start_day,
            used_share=area_share(self.records, used, self.own_regions),
            missing_share=1 - after.present[used].sum() / (used.sum() * years),
            own_baseline=self.baseline.kind == "history",
            risk=risk,
            adapted=design is not self.design and design != self.design,
        )

    def pooled(self, members: Sequence[Member]) -> Projection:
        """The projection, with what it was compared with, what it holds fixed and what it rests on."""
        caveats = Caveats(self.study, self.step, members, self.design.features, self.facts.get("left_out_terms", ()))
        notes = [*caveats.of_coverage(self.records.places, self.own_regions), *caveats.of_model()]
        facts = {
            "technology_year": self.technology_year,
            "baseline": self.baseline.text,
            "held_fixed": caveats.held_fixed(self.technology_year),
        }
        projection = replace(pool(members, self.records, facts, notes), paired=self.baseline.paired)
        if caveats.scenario.is_ensemble and self.fit.posterior.timeline.degree:
            projection.tables["trends"] = self._carried_trends()
        return projection.unknown() if caveats.change_is_unknown else projection

    def _seasons(self, weather: Weather) -> Seasons:
        covariates = self.study.needs_of(self.step.model).covariates
        return Seasons(self.records.with_latest_covariates(weather, covariates), self.design.features)

    def _carried_trends(self) -> pd.DataFrame:
        fitted, regions = self.facts["years"], np.flatnonzero(self.predictor.known & self.own_regions)
        trends = group_trends(self.fit.posterior, self.records.places, regions, np.arange(fitted[0], TRENDS_UNTIL + 1))
        return trends.assign(fitted=trends["year"] <= fitted[-1])


def share_beyond(seasons: Seasons, ranges: dict[str, list[float]], regions: int) -> Floats:
    """(region,) the share of seasons in which a feature lies outside the range that was fitted."""
    weather, beyond = seasons.weather, np.zeros(len(seasons.weather), bool)
    for name in filter(weather.has, ranges):
        values, (low, high) = weather.feature(name), ranges[name]
        rounding = 1e-5 * (high - low)
        beyond |= (values < low - rounding) | (values > high + rounding)
    return seasons.region_means(beyond, regions)


def _start_day(seasons: Seasons, regions: int) -> Floats:
    days = seasons.weather.by_period.get("start_day")
    return np.full(regions, np.nan) if days is None else seasons.region_means(days.max(axis=1), regions)
