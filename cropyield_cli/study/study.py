"""A whole study: its sections, and what follows from them together."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, model_validator

from cropyield_cli.errors import UserError, suggestion
from cropyield_cli.study.base import Name, Section, Years
from cropyield_cli.study.exposure import Exposure
from cropyield_cli.study.families.common import Needs
from cropyield_cli.study.families.default import DefaultModel
from cropyield_cli.study.families.least_squares import OlsModel, TrendModel
from cropyield_cli.study.families.network import NetworkModel
from cropyield_cli.study.families.selection import BmaModel, BvsModel, LassoModel
from cropyield_cli.study.families.spatial import CountyInterceptsModel, PicarModel
from cropyield_cli.study.fetch import Fetch
from cropyield_cli.study.grids import GridWeather
from cropyield_cli.study.records import Regions, TableWeather, Yields
from cropyield_cli.study.scenarios import Scenario
from cropyield_cli.study.stations import StationWeather
from cropyield_cli.study.validation import Validation

AnyWeather = TableWeather | StationWeather | GridWeather
AnyPanelModel = (
    DefaultModel | TrendModel | OlsModel | LassoModel | BvsModel | BmaModel | CountyInterceptsModel | PicarModel
)
AnyModel = AnyPanelModel | NetworkModel
NO_WEATHER = "no-weather"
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


class Study(Section):
    version: Literal[1] = 1
    title: Annotated[str, Field(max_length=300)] | None = None
    simulated: bool = False
    truth: Truth | None = None
    years: Years
    output: str | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    regions: Regions | None = None
    yields: Yields | None = None
    weather: Annotated[dict[Name, Annotated[AnyWeather, Field(discriminator="dataset")]], Field(max_length=50)] = {}
    exposure: Exposure | None = None
    models: Annotated[dict[Name, Annotated[AnyModel, Field(discriminator="family")]], Field(max_length=200)] = {}
    validation: Validation = Field(default_factory=Validation)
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
        if models and not any(model["family"] == "trend" for model in models.values()):
            if NO_WEATHER in models:
                raise ValueError(f"the model name '{NO_WEATHER}' is kept for `family: trend`; rename that model")
            first = next(iter(models.values()))
            like_first = {key: first[key] for key in ("response", "weather") if key in first}
            models = {NO_WEATHER: {"family": "trend"} | like_first} | models
        return given | {"models": models}

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        references = [("validation.benchmark", self.validation.benchmark, list(self.models))]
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
        for section in ("weather", "models", "scenarios"):
            names = [name.casefold() for name in getattr(self, section)]
            if len(set(names)) < len(names):
                raise ValueError(f"{section}: two names differ only in letter case; rename one")
            if taken := [name for name in names if name.endswith((".parquet", ".nc", ".outlook", ".historical"))]:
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
        """The sources that stand for the study's own years: not those that only lend rain or a future."""
        used = {self.weather_of(model) for model in self.models} if self.weather else set()
        lent = {it.weather for it in self.scenarios.values()} | {it.precip_from for it in self.weather.values()}
        return [name for name in self.weather if name in used or name not in lent]

    def models_in(self, scenario: str) -> list[str]:
        """The models that can answer a scenario."""
        stated = self.scenarios[scenario].values is not None
        return [name for name, it in self.models.items() if it.family != "trend" and (it.family == "dbn" or not stated)]

    def scenario_weather(self, scenario: str) -> list[str]:
        """The sources for which a scenario has an exposure table."""
        settings = self.scenarios[scenario]
        if settings.values is not None:
            return []
        return [settings.weather] if settings.weather else self.observed_weather()

    def benchmark(self) -> str:
        """The model that skill is measured against."""
        return self.validation.benchmark or next(name for name, it in self.models.items() if it.family == "trend")

    def needs_of(self, model: str) -> Needs:
        return self.models[model].needs(self.exposure.thresholds if self.exposure else (0.0,))

    def needs(self) -> Needs:
        """All that the study asks for or its models need. The thresholds include the study's own."""
        own = self.exposure.thresholds if self.exposure else ()
        each = [self.needs_of(model) for model in self.models]
        asks_bins = bool(self.exposure and self.exposure.bins)
        asks_water = bool(self.exposure and self.exposure.water_balance)
        return Needs(
            thresholds=tuple(sorted({*own, *(value for needs in each for value in needs.thresholds)})),
            bins=asks_bins or any(needs.bins for needs in each),
            water_balance=asks_water or any(needs.water_balance for needs in each),
            covariates=tuple(sorted({name for needs in each for name in needs.covariates})),
        )
