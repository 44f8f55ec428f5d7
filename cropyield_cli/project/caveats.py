"""What a reader must know of a projection: what it holds fixed, what it misses, and how much of the study it covers."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cropyield_cli import features
from cropyield_cli.artifacts.shares import checked_share
from cropyield_cli.errors import listing
from cropyield_cli.models.panel import Mask, Places
from cropyield_cli.progress import log
from cropyield_cli.project.changes import Member
from cropyield_cli.store.steps import Step
from cropyield_cli.study.study import Study, required
from cropyield_cli.variables import VARIABLES

SAFE_TREND_YEARS = 10
WEATHER_WORDS = {*VARIABLES, *features.COMPUTED, "rain", "dd", "kdd", "temp", "tmean", "tavg", "tas", "ppt", "prcp"}
WEATHER_STEMS = ("precip", "rainfall", "heat", "frost", "drought", "pdsi", "spei", "moisture", "evapo", "ndvi", "fpar")
NO_CHANGE = 1e-3
"""Per cent: the rounding of single precision."""


class Caveats:
    def __init__(
        self, study: Study, step: Step, members: Sequence[Member], used: Sequence[str], left_out: Iterable[str]
    ) -> None:
        """`used` are the features of the terms that were estimated, and `left_out` the terms that were not."""
        exposure, self._step, self._members = required(study.exposure, "exposure"), step, members
        self.scenario, self._columns = study.scenarios[step.scenario], study.columns_of(step.model)
        self._covariates, self._adapted = study.needs_of(step.model).covariates, any(it.adapted for it in members)
        # With a single threshold, `gdd` is empty by definition.
        terms = {it for it in left_out if len(exposure.thresholds) > 1 or not it.startswith("gdd")}
        self._not_estimated = listing(sorted(lost), most=4) if (lost := terms - set(self._covariates)) else ""
        unmoved = all(np.nanmax(np.abs(it.change.total[:, -1]), initial=0) < NO_CHANGE for it in members)
        kept = features.variables_in(features.split(it, exposure.period_labels)[0] for it in used)
        self.change_is_unknown = unmoved and bool(lost) and kept != features.variables_in(self._columns)
        """The scenario moves none of the terms that were estimated, and a variable has lost all of its own."""

    def of_coverage(self, places: Places, own_regions: Mask) -> Iterator[str]:
        """A note if the member with the least data lacks some, and a refusal if it lacks most."""
        subject, members = f"scenarios.{self._step.scenario}: the change in '{self._step.model}'", self._members
        least, shortest = min(members, key=lambda it: it.used_share), max(members, key=lambda it: it.missing_share)
        lost = np.array(places.ids)[own_regions & np.isnan(least.change.baseline)]
        cause = f"no complete season for {listing(lost, most=4)}" if len(lost) else "some regions have no area"
        shares = [(least, least.used_share, "the harvested area", cause)]
        if self.scenario.is_ensemble:  # the fit has already spoken of gaps in the observed years
            shares.append((shortest, 1 - shortest.missing_share, "its seasons", "the others lack weather"))
        for member, share, whole, why in shares:
            if warning := checked_share(share, subject, whole, why + f" in {member.name}" * (len(members) > 1)):
                yield "the change" + warning.removeprefix(subject)

    def of_model(self) -> Iterator[str]:
        if self.scenario.adapt and not self._adapted:
            yield "no slope of this model follows the climate, so adapting changes nothing"
        for name in filter(sounds_like_weather, self._covariates):
            yield (
                f"{name} is a covariate, so the scenario leaves it as it last was and the change misses its effect; "
                "if it is weather, use an exposure column in its place, as in terms.only: [vpd_07]"
            )
        if self.change_is_unknown:
            yield f"the change is unknown, since {self._not_estimated} could not be estimated"

    def held_fixed(self, year: int) -> str:
        scenario = self.scenario
        same_rain = not scenario.is_ensemble and not scenario.precip_pct and not scenario.shift_days
        held = [
            f"technology of {year}, harvested areas, CO₂",
            *(() if self._adapted else ["varieties and practices"]),
            *(["rain"] if same_rain else ()),
            *(() if scenario.weather else features.held_fixed(self._columns)),
            *self._covariates,
            *([f"{self._not_estimated} (not estimated)"] if self._not_estimated else ()),
        ]
        return ", ".join(held)


def technology_year(study: Study, step: Step, fitted: Sequence[int]) -> int:
    """With a warning if it is far from the years that were `fitted`."""
    year = study.scenarios[step.scenario].technology_year or fitted[-1]
    if (beyond := max(year - fitted[-1], fitted[0] - year)) > SAFE_TREND_YEARS:
        key = f"scenarios.{step.scenario}.technology_year"
        log.warning("%s: %s's trend is carried %d years beyond those fitted", key, step.model, beyond)
    return year


def sounds_like_weather(name: str) -> bool:
    """Whether a column's name has a word for weather in it, as `vpd_july` and `MeanTemp` have and `grain` has not."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return any(word in WEATHER_WORDS or word.startswith(WEATHER_STEMS) for word in words)
