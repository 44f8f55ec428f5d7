"""Which days, variables, places and climate-model runs a study needs of a weather source."""

from collections.abc import Mapping, Sequence
from datetime import date

import pandas as pd

from cropyield_cli.datasets.grids.catalogue import HISTORICAL
from cropyield_cli.datasets.warming_levels import years_by_member
from cropyield_cli.errors import listing
from cropyield_cli.fetch.orders import FetchRequest, RegionsAbsentError, UnspecifiedError
from cropyield_cli.findings import Findings
from cropyield_cli.progress import log
from cropyield_cli.regions import read_regions
from cropyield_cli.study.base import span
from cropyield_cli.study.exposure import SPIN_UP_DAYS
from cropyield_cli.study.files import matches
from cropyield_cli.study.study import Study, required
from cropyield_cli.variables import CORE


def days_needed(study: Study, name: str, years: tuple[int, int]) -> list[date]:
    """The days, as the source dates them, that the seasons of these harvest years rest on."""
    shift = getattr(study.weather[name], "shift_days", 0)
    moves = [0, *(it.shift_days for it in study.scenarios.values() if it.shift_days)]
    earlier = SPIN_UP_DAYS * study.needs().water_balance - min(moves)
    widest = study.exposure.season.widest if study.exposure else _whole_year
    seasons = ([day.toordinal() for day in widest(year)] for year in span(years))
    days = {day for first, last in seasons for day in range(first - earlier, last + max(moves) + 1)}
    return [date.fromordinal(day - shift) for day in sorted(days)]


def _whole_year(year: int) -> tuple[date, date]:
    return date(year, 1, 1), date(year, 12, 31)


def published_days(request: FetchRequest, first_year: int) -> list[date]:
    """The days that the study's own years need, from a product's first year up to yesterday."""
    if request.study.years[0] < first_year:
        log.warning("%s: the data begin in %d, after the study's first year.", request.key, first_year)
    days = days_needed(request.study, request.name, request.study.years)
    return [day for day in days if date(first_year, 1, 1) <= day < request.today]


def run_years_needed(
    request: FetchRequest, members: Sequence[str], experiments: tuple[str, ...], handover: int
) -> list[tuple[str, str, int]]:
    """Each member, experiment and calendar year. `handover` is the last year of the historical run.

    The study's own years are always among them: they are the history that a run is adjusted by and compared with.
    """
    study, name = request.study, request.name
    wanted = set()
    for label, scenario in study.scenarios.items():
        if scenario.weather and name in (scenario.weather, study.weather[scenario.weather].precip_from):
            if scenario.experiment not in experiments:
                raise UnspecifiedError(f"Set `scenarios.{label}.experiment` to one of {', '.join(experiments)}.")
            futures = years_by_member(scenario, members, request.folder, f"scenarios.{label}", Findings())
            for member, future in futures.items():
                years = {day.year for period in (future, study.years) for day in days_needed(study, name, period)}
                wanted |= {(member, HISTORICAL if year <= handover else scenario.experiment, year) for year in years}
    if not wanted:
        raise UnspecifiedError(
            f"No scenario says what to download. Add one with `weather: {name}`, `experiment` and `years`."
        )
    return sorted(wanted)


def codes_needed(request: FetchRequest, codes: Mapping[str, str], *, refining: bool = False) -> list[str]:
    """The producer's codes for the variables to download; with `refining`, also for those that only sharpen VPD."""
    needed = request.study.variables_to_fetch(request.name)
    if lacking := [it for it in needed if it not in codes]:
        log.warning("%s: %s cannot be downloaded from this service.", request.key, listing(lacking))
    sharpening = [it for it in request.study.variables_wanted(request.name) if refining and it not in CORE]
    return [codes[it] for it in dict.fromkeys([*needed, *sharpening]) if it in codes]


def regions_of(request: FetchRequest) -> pd.DataFrame:
    """The study's regions, for a service that is asked for places."""
    settings = required(request.study.regions, "regions")
    if not matches(request.folder, settings.path):
        raise RegionsAbsentError("The regions decide which places are downloaded, and their file is not there yet.")
    return read_regions(settings, request.folder)[0].table
