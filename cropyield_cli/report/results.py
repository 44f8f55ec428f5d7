"""The artifacts that the report is made from."""

from collections.abc import Iterable
from concurrent.futures import Executor
from functools import cache, cached_property
from typing import Any

import pandas as pd

from cropyield_cli import features
from cropyield_cli.artifacts import exposure, ingested, projections
from cropyield_cli.artifacts.exposure import ExposureTable
from cropyield_cli.artifacts.fits import SavedFit
from cropyield_cli.artifacts.records import read_records
from cropyield_cli.artifacts.scores import Scores
from cropyield_cli.models.panel import Places, Weather
from cropyield_cli.report import subject
from cropyield_cli.report.drawing.pens import Palette, palette
from cropyield_cli.report.figures.maps import Map
from cropyield_cli.report.states import state_names
from cropyield_cli.report.tables import stacked
from cropyield_cli.store.draft import read_stamp, read_table
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step
from cropyield_cli.study.families import Family, family_of, knows_weather
from cropyield_cli.study.families.terms import Terms, factors
from cropyield_cli.study.study import required
from cropyield_cli.variables import RAIN, TEMPERATURES, TMAX

MOST_PANELS = 12
"""Models or years drawn side by side in one figure. The tables hold them all."""


class Results:
    """Only the models and projections that are current: a run limited by --model may leave others behind."""

    def __init__(self, job: Job, step: Step, pool: Executor) -> None:
        self.study, self.study_file, self._store = job.study, job.study_file, job.store
        self.steps = job.store.gathered(step)
        self.left_out = [it.name for it in step.gathers if it not in self.steps]
        self.models = [it.model for it in self.steps if it.kind == "model"]
        self.weather_models = [name for name in self.models if knows_weather(self.study.models[name])]
        self.baselines = [name for name in self.models if name not in self.weather_models]
        self.sources = [it.weather for it in self.steps if it.kind == "observed"]
        self.scenario_tables = {
            it.scenario: exposure.scenario(it.scenario, it.weather) for it in self.steps if it.kind == "scenario"
        }
        self.fits = {model: SavedFit(job.store, model) for model in self.models}
        self.thresholds = required(self.study.exposure, "exposure").thresholds
        self.crop = subject.crop(self.study)
        self._read = cache(lambda path: read_table(path) if path.exists() else pd.DataFrame())
        self.regions, self.yields = self.table(ingested.REGIONS).set_index("region"), self.table(ingested.YIELDS)
        self.regions_with_yields = self.regions.loc[self.yields["region"].unique()]
        records = read_records(job.store)
        # These two spend their time outside Python, so they are made while the findings are written.
        self._map = pool.submit(Map.of, self.regions, self.regions_with_yields)
        self._seasons = {name: pool.submit(self._read_seasons, name, records.places) for name in self.sources}
        self.place, self.unit = subject.place(self.study, self.regions_with_yields), records.unit
        self.state_names = state_names(self.regions)
        self.crop_yield = f"{self.crop} yield" if self.crop else "yield"
        self.scores, self.shared_scores = (Scores.read(job.store, shared=it) for it in (False, True))
        self.summary = self.table(projections.SUMMARY)
        self.changes = {str(name): it.set_index("model") for name, it in self.summary.groupby("scenario", sort=False)}
        """The summary's rows, for each scenario that some model answers."""
        self.scenarios = list(self.changes)
        self.outlooks = self.by_model("outlook_totals")
        self.season_under_way = any((it["observed_share"] < 1).any() for it in self.outlooks.values())
        self.in_logs = all(self.study.models[name].response == "log" for name in self.models)
        """Whether models are compared in log yield."""

    def table(self, artifact: str) -> pd.DataFrame:
        """Empty if the artifact is one that this study does not have."""
        return self._read(self._store.path(artifact))

    def of_model(self, model: str, name: str) -> pd.DataFrame:
        return self._read(self.fits[model].path(name))

    def projected(self, scenario: str, name: str, model: str | None = None) -> pd.DataFrame:
        """One of a projection's tables, by default from the scenario's headline model."""
        return self.table(projections.table(scenario, model or self.headlines[scenario], name))

    def stamp(self, artifact: str) -> dict[str, Any]:
        return read_stamp(self._store.path(artifact))

    def exposure_stamp(self, model: str) -> dict[str, Any]:
        return self.stamp(exposure.observed(self.study.weather_of(model)))

    def seasons(self, weather: str) -> Weather:
        """The observed ones, with the columns that the report describes."""
        return self._seasons[weather].result()

    def _read_seasons(self, weather: str, places: Places) -> Weather:
        table = ExposureTable(self._store.path(exposure.observed(weather)), places, self.study, single=True)
        heat = [f"dd_{it:g}" for it in self.thresholds]
        return table.read(columns=["coverage", "filled_days", "swapped_days", "temperature", RAIN, *heat])

    def facts(self, model: str) -> dict[str, Any]:
        return self.fits[model].facts

    def family(self, model: str) -> Family:
        return family_of(self.study.models[model])

    def terms(self, model: str) -> Terms:
        return getattr(self.study.models[model], "terms", Terms())

    def left_out_terms(self, model: str) -> dict[str, str]:
        return self.facts(model).get("left_out_terms", {})

    def by_model(self, name: str, models: list[str] | None = None) -> dict[str, pd.DataFrame]:
        """One of a fit's tables, for each model that has rows in it."""
        tables = {model: self.of_model(model, name) for model in (self.models if models is None else models)}
        return {model: table for model, table in tables.items() if len(table)}

    def by_projection(self, scenario: str, name: str) -> dict[str, pd.DataFrame]:
        return {model: self.projected(scenario, name, model) for model in self.changes[scenario].index}

    def projections(self, name: str, scenarios: list[str] | None = None) -> pd.DataFrame:
        """One of the projections' tables, for every model."""
        return stacked({it: stacked(self.by_projection(it, name)) for it in scenarios or self.scenarios}, "scenario")

    def with_group_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """With `group_name`: the state's name, or else the group as it is."""
        return table.assign(group_name=table["group"].map(self.state_names) if self.state_names else table["group"])

    def effect_unit(self, model: str) -> str:
        return "log yield" if self.study.models[model].response == "log" else self.unit

    @cached_property
    def yield_form(self) -> str:
        """The format that gives a usual yield three digits or more."""
        usual = self.yields["yield"].median()
        return f",.{2 if usual < 30 else 1 if usual < 300 else 0}f"

    @property
    def map(self) -> Map:
        return self._map.result()

    @cached_property
    def ranked(self) -> list[str]:
        """The models that know the weather (or else the baselines), by pooled error on the rows that all share."""
        scores = (self.shared_scores if self.shared_scores.models["rows"].any() else self.scores).models
        errors = scores.set_index("model")["rmse_log_pooled" if self.in_logs else "rmse_pooled"]
        return list(errors[self.weather_models or self.models].sort_values(kind="stable").index)

    @cached_property
    def palette(self) -> Palette:
        return palette(list(dict.fromkeys([self.best, *self.ranked, *self.models])))

    @cached_property
    def best(self) -> str:
        """The model that the report speaks of: the study's `headline`, or the best of those for the whole study."""
        if self.study.headline in self.models:
            return str(self.study.headline)
        return min(self.ranked, key=lambda it: (not self.family(it).validated, self._narrowed(it)))

    @cached_property
    def forecaster(self) -> str:
        """The same among those that have an outlook."""
        return next(it for it in (self.best, *self.ranked, *self.models) if it in self.outlooks)

    @cached_property
    def headlines(self) -> dict[str, str]:
        """The same for each scenario, among those that answer it, passing over forms that would misjudge warming."""
        return {scenario: self._headline(scenario) for scenario in self.scenarios}

    def _headline(self, scenario: str) -> str:
        changes = self.changes[scenario]["change_pct"]
        if self.study.headline in changes:
            return str(self.study.headline)

        def drawbacks(model: str) -> tuple[bool, ...]:
            unsafe = self.warms(scenario) and bool(self.unsafe_for_warming(model))
            return pd.isna(changes[model]), unsafe, not self.family(model).validated, self._narrowed(model)

        return min((it for it in self.ranked if it in changes), key=drawbacks)

    def warms(self, scenario: str) -> bool:
        settings = self.study.scenarios[scenario]
        return bool(settings.warming or settings.is_ensemble or settings.detrend)

    def unsafe_for_warming(self, model: str) -> str | None:
        """Why a model's form would misjudge warming, however well it predicts."""
        settings, terms = self.study.models[model], self.terms(model)
        # A family that chooses among many terms of heat still has the others.
        lacks_terms = not self.family(model).chooses_terms and _uses_temperature(self.left_out_terms(model))
        reasons = {
            "its curve of temperature is level beyond the heat observed": terms.heat in ("bins", "chebyshev"),
            "it has no term of temperature": not _uses_temperature(self.facts(model)["ranges"]),
            "it could not estimate all its terms of temperature": lacks_terms,
            "its year effects absorb most of the weather": getattr(settings, "year_effects", False),
            "it holds its covariates fixed": terms.covariates,
        }
        return next((reason for reason, applies in reasons.items() if applies), None)

    def _narrowed(self, model: str) -> bool:
        return bool(self.study.models[model].years or self.study.models[model].keep)


def _uses_temperature(terms: Iterable[str]) -> bool:
    """The names may end in a period, or in what a slope varies with."""
    names = {it for term in terms for name in factors(term) for it in (name, name.rpartition("_")[0])}
    return any(TMAX in features.column(name).variables or name in TEMPERATURES for name in names)
