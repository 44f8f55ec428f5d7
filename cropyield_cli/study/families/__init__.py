"""The model families. Each is one record, which is all that any stage knows of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from pydantic import create_model

from cropyield_cli.study.families import default, least_squares, network, selection, spatial
from cropyield_cli.study.families.common import Model, PanelModel


@dataclass(frozen=True)
class Family:
    """Code is named as "module:name" and imported on use, so that reading a study imports no array library."""

    settings: type[PanelModel | Model]
    """`PanelModel` itself, for a family with no keys of its own."""
    description: str
    fit: str
    """(panel, settings, options) -> Fit"""
    fit_without_weather: str = "models.least_squares:fit_trend"
    """The same, for `without_weather: true`."""
    design: str = "models.terms:Products"
    """The class that turns weather into the terms of a saved fit."""
    artifacts: str | None = None
    """(files, inputs, fit, folds, held_out, rng) -> facts: writes files of the family's own."""
    stated_values: str | None = None
    """(job, step, records, draft): answers a `values` scenario."""
    report: tuple[str, str] | None = None
    """The heading of a section of its own, and (results) -> blocks."""
    diagnostics: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The keys of `fit.json` that the report shows, each with its heading and format."""
    uses_weather: bool = True
    uses_past_yields: bool = False
    chooses_terms: bool = False
    """The family has terms of its own, whatever `terms` says."""
    single_precision: bool = False
    """Whether its design works on weather in single precision, as the tables store it."""
    response_curves: bool = True
    validated: bool = True
    """Whether it can predict single years: those held out, and those of the outlook."""

    def load(self, part: str) -> Any:
        """The code that one of the fields names."""
        return load(getattr(self, part))


def load(name: str) -> Any:
    return resolve_name(f"cropyield_cli.{name}")


_FIT_SUBSETS = "models.selection.family:fit_subset_model"
_PENALTY = {"penalty": ("Penalty", ".3g")}
_SAMPLER = {"waic": ("WAIC", ",.0f"), "ess_min": ("Least ESS", ",.0f"), "rhat_max": ("Largest R-hat", ".3f")}
_SUBSETS = {"tempering": ("Tempering", ".3g"), "converged": ("Converged", "")}

FAMILIES = {
    "default": Family(
        default.DefaultModel,
        "Heat, frost and soil water by period, with shrinkage",
        "models.default.fit:fit_default",
        fit_without_weather="models.default.fit:fit_default",
        design="models.default.design:DefaultDesign",
        diagnostics=_PENALTY | {"recipe": ("Recipe", ".0f")},
        chooses_terms=True,
        single_precision=True,
    ),
    "trend": Family(least_squares.TrendModel, "Least squares", "models.least_squares:fit_trend", uses_weather=False),
    "ols": Family(least_squares.OlsModel, "Least squares", "models.least_squares:fit_ols"),
    "long-differences": Family(
        least_squares.LongDifferencesModel, "Long differences", "models.long_differences:fit", validated=False
    ),
    "lasso": Family(selection.LassoModel, "LASSO", "models.selection.family:fit_lasso", diagnostics=_PENALTY),
    "bvs": Family(selection.BvsModel, "The most probable set of terms", _FIT_SUBSETS, diagnostics=_SUBSETS),
    "bma": Family(selection.BmaModel, "Bayesian model averaging", _FIT_SUBSETS, diagnostics=_SUBSETS),
    "county-intercepts": Family(
        spatial.CountyInterceptsModel,
        "Hierarchical region intercepts",
        "models.spatial.family:fit_county_intercepts",
        fit_without_weather="models.spatial.family:fit_county_intercepts",
        diagnostics=_SAMPLER,
    ),
    "picar": Family(
        spatial.PicarModel,
        "Spatial basis (PICAR)",
        "models.spatial.family:fit_picar",
        fit_without_weather="models.spatial.family:fit_picar",
        diagnostics=_SAMPLER | {"mesh": ("Mesh vertices", ",.0f"), "rank": ("Rank", ".0f")},
    ),
    "dbn": Family(
        network.NetworkModel,
        "Dynamic Gaussian Bayesian network",
        "models.network.family:fit_network",
        design="models.network.series:Nodes",
        fit_without_weather="models.network.family:fit_network",
        artifacts="fit.network_tables:write_artifacts",
        stated_values="project.stated_values:project_network",
        report=("Network", "report.sections.arcs:blocks"),
        uses_past_yields=True,
        chooses_terms=True,
        response_curves=False,
    ),
}


def _named(name: str, settings: type[Model]) -> type[Model]:
    """The settings, with the `family` key by which a study chooses them."""
    if "family" in settings.model_fields:
        return settings
    key: Any = Literal[name]
    return create_model(f"{name.title().replace('-', '')}Model", __base__=settings, family=(key, ...))


if TYPE_CHECKING:
    AnyModel = Any
else:
    AnyModel = reduce(or_, (_named(name, family.settings) for name, family in FAMILIES.items()))


def family_of(settings: AnyModel) -> Family:
    return FAMILIES[settings.family]


def knows_weather(settings: AnyModel) -> bool:
    return family_of(settings).uses_weather and not settings.without_weather


def automatic_baseline(models: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The first model that can be scored, without its weather; from the models as the study file gives them."""
    first = next((it for it in models if getattr(FAMILIES.get(str(it["family"])), "validated", False)), None)
    return {"family": "trend"} if first is None else first | {"without_weather": True}
