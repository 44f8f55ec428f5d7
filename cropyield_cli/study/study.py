"""A whole study: its sections, and what follows from them together."""

from dataclasses import replace
from datetime import date
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from cropyield_cli import features
from cropyield_cli.errors import UserError, suggestion
from cropyield_cli.study.base import Name, Section, Years
from cropyield_cli.study.exposure import Exposure
from cropyield_cli.study.families import AnyModel, automatic_baseline, family_of, knows_weather
from cropyield_cli.study.families.common import Needs
from cropyield_cli.study.fetch import Fetch
from cropyield_cli.study.scenarios import Scenario
from cropyield_cli.study.tables import AreaTable, PredictorTable, Regions, Yields
from cropyield_cli.study.validation import Validation, with_default_scheme
from cropyield_cli.study.weather import AnyWeather, aligned
from cropyield_cli.variables import CORE, RAIN, VARIABLES, variable

NO_WEATHER = "no-weather"
ARTIFACT_ENDINGS = (".parquet", ".nc", ".outlook", ".backtest", ".historical", ".histogram", ".excluded", ".bias")
LAST_LEVEL_YEAR = 2100
"""Runs are read up to here if a `warming_level` is to choose their years."""
Given = TypeVar("Given")


def required(section: Given | None, key: str) -> Given:
    """A section that the running stage cannot do without."""
    if not section:
        raise UserError(f"The study has no `{key}` section, which this stage needs. Add one: see `cropyield init`.")
    return section


class Truth(Section):
    """What a simulated study was made from, for the report to show beside the estimates."""

    coefficients: dict[str, float] = {}
    change_pct: dict[str, float] = {}


class Outlook(Section):
    """What is known of the season under way beside its weather so far."""

    area: AreaTable | None = None
    weather: str | None = None
    """A source whose members complete the season in place of past years."""


class Study(Section):
    version: Literal[1] = 1
    title: Annotated[str, Field(max_length=300)] | None = None
    crop: Annotated[str, Field(max_length=100)] | None = None
    place: Annotated[str, Field(max_length=200)] | None = None
    """These two are words for the report, where the yields and regions do not say."""
    simulated: bool = False
    truth: Truth | None = None
    years: Years
    as_of: date | None = None
    """Nothing dated later is seen."""
    output: str | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    regions: Regions | None = None
    yields: Yields | None = None
    weather: Annotated[
        dict[Name, Annotated[AnyWeather, Field(discriminator="dataset")]], Field(max_length=50), AfterValidator(aligned)
    ] = {}
    predictors: Annotated[dict[Name, PredictorTable], Field(max_length=50)] = {}
    exposure: Exposure | None = None
    models: Annotated[dict[Name, Annotated[AnyModel, Field(discriminator="family")]], Field(max_length=200)] = {}
    headline: str | None = None
    """The model that the findings speak of."""
    validation: Validation = Field(default_factory=Validation)
    outlook: Outlook = Outlook()
    scenarios: Annotated[dict[Name, Scenario], Field(max_length=100)] = {}
    fetch: Fetch = Field(default_factory=Fetch)

    @model_validator(mode="before")
    @classmethod
    def _with_default_models(cls, given: Any) -> Any:
        """Every study that can be fitted has a model, and a baseline that knows no weather."""
        if not isinstance(given, dict):
            return given
        models = given.get("models") or ({"default": {}} if given.get("yields") else {})
        if not isinstance(models, dict) or not all(isinstance(model, dict) for model in models.values()):
            return given
        models = {name: {"family": "default"} | model for name, model in models.items()}
        if models and not any(it["family"] == "trend" or it.get("without_weather") for it in models.values()):
            if NO_WEATHER in models:
                raise ValueError(
                    f"the model name '{NO_WEATHER}' is kept for a model without weather; rename that model"
                )
            models = {NO_WEATHER: automatic_baseline(list(models.values()))} | models
        return given | {"models": models}

    @field_validator("validation", mode="before")
    @classmethod
    def _forecasts_learn_from_earlier_years(cls, given: Any, info: ValidationInfo) -> Any:
        return with_default_scheme(given, info.data.get("years"))

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        references = [
            ("validation.benchmark", self.validation.benchmark, list(self.models)),
            ("headline", self.headline, list(self.models)),
            ("outlook.weather", self.outlook.weather, list(self.weather)),
        ]
        for name in self.models:
            used = self.needs_of(name).predictors
            references += [(f"models.{name}.terms.predictors", it, list(self.predictors)) for it in used]
        for name, source in self.weather.items():
            donors = [other for other, donor in self.weather.items() if other != name and not donor.precip_from]
            references.append((f"weather.{name}.precip_from", source.precip_from, donors))
        for section, entries in (("models", self.models), ("scenarios", self.scenarios)):
            references += [
                (f"{section}.{name}.weather", it.weather, list(self.weather)) for name, it in entries.items()
            ]
        for key, target, valid in references:
            if target is not None and target not in valid:
                raise ValueError(f"{key}: '{target}' is not one of the study's. {suggestion(target, valid)}")
        return self

    @model_validator(mode="after")
    def _names_make_distinct_files(self) -> Self:
        for section in ("weather", "predictors", "models", "scenarios"):
            names = [name.casefold() for name in getattr(self, section)]
            if len(set(names)) < len(names):
                raise ValueError(f"{section}: two names differ only in letter case; rename one")
            if taken := [name for name in names if name.endswith(ARTIFACT_ENDINGS)]:
                raise ValueError(f"{section}: the name '{taken[0]}' would clash with an artifact; rename it")
        return self

    @model_validator(mode="after")
    def _stated_values_have_a_network(self) -> Self:
        for name, scenario in self.scenarios.items():
            if scenario.values is not None and not self.models_in(name):
                raise ValueError(f"scenarios.{name}.values applies only to `family: dbn`, and the study has none")
        return self

    def weather_of(self, model: str) -> str:
        return self.models[model].weather or next(iter(required(self.weather, "weather")))

    def observed_weather(self) -> list[str]:
        """The sources that stand for the study's own years: not those that only supply rain or a future."""
        used = {self.weather_of(model) for model in self.models} if self.weather else set()
        supplying = self._future_weather() | {it.precip_from for it in self.weather.values()}
        return [name for name in self.weather if name in used or name not in supplying]

    def models_in(self, scenario: str) -> list[str]:
        """The models that can answer a scenario. Weather acts through predictors, so one that has them cannot."""
        stated = self.scenarios[scenario].values is not None
        able = [name for name, it in self.models.items() if knows_weather(it) and not self.needs_of(name).predictors]
        return [name for name in able if family_of(self.models[name]).stated_values or not stated]

    def scenario_weather(self, scenario: str) -> list[str]:
        """The sources for which a scenario has an exposure table."""
        settings = self.scenarios[scenario]
        if settings.values is not None:
            return []
        return [settings.weather] if settings.weather else self.observed_weather()

    def last_known_harvest(self) -> int:
        """A year's yields are known once it has ended or the next season has begun, whichever comes first."""
        if self.as_of is None:
            return self.years[1]
        season = self.exposure and self.exposure.season
        begun = bool(season and season.start and season.widest(self.as_of.year + 1)[0] <= self.as_of)
        return min(self.as_of.year - 1 + begun, self.years[1])

    def benchmark(self) -> str:
        """The model that skill is measured against."""
        return self.validation.benchmark or next(name for name, it in self.models.items() if not knows_weather(it))

    def needs_of(self, model: str) -> Needs:
        """A model without weather keeps to the seasons of the first one with weather, so that the two compare."""
        needs = self.models[model].needs(self.exposure.thresholds if self.exposure else (0.0,))
        if family_of(self.models[model]).uses_weather:
            return needs
        source = self.models[model].weather
        others = (name for name, it in self.models.items() if knows_weather(it) and it.weather == source)
        return replace(needs, features=next((self.needs_of(name).features for name in others), ()))

    def columns_of(self, *models: str) -> list[str]:
        """The exposure columns that these models' features are taken from."""
        periods = self.exposure.period_labels if self.exposure else ()
        return sorted({features.split(it, periods)[0] for model in models for it in self.needs_of(model).features})

    def needs(self) -> Needs:
        """All that the study asks for or its models need, with whole columns as the features."""
        each = [self.needs_of(model) for model in self.models]
        asked = self.exposure.features() if self.exposure else ()
        return Needs(
            features=tuple(sorted({*asked, *self.columns_of(*self.models)})),
            bins=bool(self.exposure and self.exposure.bins) or any(needs.bins for needs in each),
            covariates=tuple(sorted({name for needs in each for name in needs.covariates})),
            predictors=tuple(sorted({name for needs in each for name in needs.predictors})),
        )

    def variables_of(self, source: str) -> list[str]:
        """The daily variables that a source must hold, for the models that use it or borrow its rain."""
        stands_in = source in self._future_weather()
        users = [name for name in self.models if self.weather_of(name) == source]
        # A climate model's run need not hold more: the observed means stand for a network's other variables.
        of_runs = [it for it in features.variables_in(self.columns_of(*self.models)) if it in CORE and stands_in]
        own = dict.fromkeys([*features.variables_in(self.columns_of(*users)), *of_runs])
        if self.weather[source].precip_from:
            return [it for it in own if it != RAIN]
        supplies_rain = len(self._served_by(source)) > 1
        return list(own | dict.fromkeys([RAIN] if supplies_rain else []))

    def variables_wanted(self, source: str) -> list[str]:
        """Those, and the ones that are read too where the source holds them."""
        columns = self.needs().features
        refining = [name for it in columns for name in variable(it).refined_by]
        wanted = {*CORE, *features.variables_in(columns), *columns, *refining}
        return [it for it in VARIABLES if it in wanted and not (it == RAIN and self.weather[source].precip_from)]

    def variables_to_fetch(self, source: str) -> list[str]:
        """Those that it must hold; without models to say, temperatures and rain."""
        if self.models or not (source in self.observed_weather() or source in self._future_weather()):
            return self.variables_of(source) or list(CORE)
        return [it for it in CORE if it in self.variables_wanted(source)]

    def required_years(self, source: str) -> list[tuple[int, int]]:
        """The years that must have data: the study's own if the source stands for them, and those of its scenarios."""
        served = self._served_by(source)
        futures = [it.years for it in self.scenarios.values() if it.years and it.weather in served]
        if served & set(self.observed_weather()):
            return [self.years, *futures]
        is_forecast = self.outlook.weather in served  # which may end before New Year
        return futures or [(self.years[1] - 1, self.years[1]) if is_forecast else self.years]

    def years_of(self, source: str) -> tuple[int, int]:
        """The span to read. A climate model's run is read over the study's own years too, as its history."""
        firsts, lasts = zip(self.years, *self.required_years(source), strict=True)
        has_level = any(it.warming_level and it.weather in self._served_by(source) for it in self.scenarios.values())
        return min(firsts), max(*lasts, LAST_LEVEL_YEAR * has_level)

    def last_day_of(self, source: str) -> date:
        """The end of that span, or of its last season if a late onset can carry that into the next year."""
        last = self.years_of(source)[1]
        return max(date(last, 12, 31), self.exposure.season.widest(last)[1] if self.exposure else date.min)

    def _served_by(self, source: str) -> set[str]:
        """The source, and those that take its rain."""
        return {source, *(name for name, it in self.weather.items() if it.precip_from == source)}

    def _future_weather(self) -> set[str]:
        return set(filter(None, [*(it.weather for it in self.scenarios.values()), self.outlook.weather]))
