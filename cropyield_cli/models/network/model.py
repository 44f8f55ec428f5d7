"""A network learnt from a panel: the choice and order of its variables, its rules, its graph and its parameters."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cropyield_cli.errors import UserError, listing, suggestion
from cropyield_cli.models.linear import Moments
from cropyield_cli.models.network.graphs import as_members
from cropyield_cli.models.network.inference import NodeRegressions, least_squares
from cropyield_cli.models.network.moments import SampleMoments, moments_of
from cropyield_cli.models.network.search import StructureSearch, by_node, learn, unrolled
from cropyield_cli.models.network.series import (
    OUTCOME,
    Folded,
    Nodes,
    Normals,
    Outcome,
    as_series,
    design_effect,
    fold,
    shared_share,
)
from cropyield_cli.models.panel import Floats, Integers, Mask, Panel, Weather, means_by
from cropyield_cli.models.posterior import Timeline
from cropyield_cli.models.regression import Regression
from cropyield_cli.models.terms import Products
from cropyield_cli.study.families.common import PanelModel
from cropyield_cli.study.families.network import Arc, NetworkModel
from cropyield_cli.study.validation import FEWEST_YEARS
from cropyield_cli.threads import cached_property

YEARS_PER_DEGREE = 8
"""A flexible trend is a polynomial with one degree for each so many years, up to `MOST_DEGREES`."""
MOST_DEGREES = 6


@dataclass(frozen=True)
class FittedNetwork:
    model: NetworkModel
    """The settings, with the variables that were kept, in the network's own order."""
    left_out: dict[str, str]
    panel: Panel
    design: Nodes
    outcome: Outcome
    normals: Normals
    years: Integers
    """Unbroken, from the panel's first to its last."""
    series: Floats
    """[region, year, variable] in real units."""
    folded: Folded
    """The rows of anomalies."""
    effective: SampleMoments
    """The moments of those rows, discounted by their design effect."""
    graph: Integers
    parameters: NodeRegressions

    @property
    def anomalies(self) -> Floats:
        return self.normals.anomalies(self.series, self.years)

    @cached_property
    def arcs(self) -> Mask:
        """[target, source node] the fitted arcs into this year."""
        return as_members(self.graph[: len(self.model.names)], len(self.graph))

    @property
    def reversible(self) -> Mask:
        """[target, source node] the fitted arcs that would fit exactly as well if they pointed the other way."""
        variables, reversible = len(self.model.names), np.zeros_like(self.arcs)
        if self.model.structure is None:
            either_way = as_members(search_of(self.model).classes_within_year(self.graph[None])[0], variables)
            reversible[:, :variables] = either_way & either_way.T
        return reversible & self.arcs

    @property
    def shared_residual(self) -> float:
        """The correlation between two regions' errors of the outcome in one year."""
        rows, fitted = self.folded.rows, self.parameters
        residuals = rows[:, OUTCOME] - rows @ fitted.coefficients[0, OUTCOME] - fitted.intercept[0, OUTCOME]
        return shared_share(residuals, self.folded.year)

    @cached_property
    def whitened(self) -> Folded:
        """The rows once each series has lost r times its last value, for an outcome of persistence r.

        The outcome's errors are then independent from year to year (Cochrane and Orcutt 1949). A record with too many
        gaps for that keeps its rows as they are.
        """
        now, before = self.folded.rows[:, [OUTCOME, len(self.model.names)]].T
        slope, anomalies = now @ before / (before @ before), self.anomalies
        persistence = np.clip(slope + (2 + 4 * slope) / len(self.panel.years), 0, 1)  # with what detrending takes
        earlier = np.pad(anomalies[:, :-1], ((0, 0), (1, 0), (0, 0)), constant_values=np.nan)
        folded = fold(anomalies - persistence * earlier, self.model.order)
        return folded if len(np.unique(folded.year)) >= FEWEST_YEARS else self.folded

    def regression(self, folded: Folded, nodes: Mask, flexible: bool = True) -> Moments:
        """The outcome on some nodes of the rows, beside region effects and a trend that is flexible enough to curve.

        Series that curve or wander alike stay correlated about a straight line, however unrelated they are.
        """
        panel = self.panel
        row = as_series(np.arange(len(panel), dtype=float)[:, None], panel.weather, len(panel.places), self.years)
        rows = replace(panel.take(row[folded.region, folded.year, 0].astype(int)), response=folded.rows[:, OUTCOME])
        timeline = Timeline.of(rows, self.model.trend)
        if flexible:
            degree = np.clip(round(len(rows.years) / YEARS_PER_DEGREE), max(timeline.degree, 1), MOST_DEGREES)
            timeline = replace(timeline, degree=int(degree))
        return Moments.of(rows, folded.rows[:, nodes], timeline)


def learn_network(model: NetworkModel, panel: Panel, seasons: Weather, rng: np.random.Generator) -> FittedNetwork:
    """The network of a panel's rows. `seasons` are all those observed, with a yield or not."""
    years, regions = np.arange(panel.years[0], panel.years[-1] + 1), len(panel.places)
    outcome = Outcome.production(panel, model.response) if model.outcome == "production" else Outcome(model.response)
    panel = panel.take(np.isfinite(outcome.from_yield(panel.response, panel.weather)))
    _check_length(model, fold(as_series(panel.response[:, None], panel.weather, regions, years), model.order))
    model, left_out = _screened(model.only(model.covariates) if model.without_weather else model, panel)
    design = _design(model, seasons, regions)
    values = np.column_stack([outcome.from_yield(panel.response, panel.weather), design.matrix(panel.weather)])
    normals = Normals.of(panel, values, Timeline.of(panel, model.trend))
    if normals.scale[OUTCOME] <= 1e-7 * np.abs(values[:, OUTCOME]).max():
        raise UserError(
            f"the {model.outcome} is constant from year to year, or lies exactly on its trend, so nothing can be "
            "learnt of it. Check the yield records."
        )

    series = as_series(values, panel.weather, regions, years)
    anomalies = normals.anomalies(series, years)
    folded = fold(anomalies, model.order)
    moments, effect = moments_of(folded.rows), design_effect(folded)
    _check_rank(model, moments)
    effective = moments.discounted(effect)
    if model.structure is None:
        graph = learn(search_of(model), moments_of(fold(anomalies, 0).rows).discounted(effect), effective, rng)[0]
    else:
        graph = unrolled(_marked(model, model.structure))
    fitted = least_squares(moments, graph[None])
    return FittedNetwork(
        model, left_out, panel, design, outcome, normals, years, series, folded, effective, graph, fitted
    )


def _screened(model: NetworkModel, panel: Panel) -> tuple[NetworkModel, dict[str, str]]:
    """The settings without the variables that hardly vary, and with the rest in an order that the data alone decide.

    The search breaks ties by order, so that of the listing would show in the graph. The slowest to change is first.
    """
    weather = panel.weather
    for name in model.variables:
        if not weather.has(name):
            raise UserError(
                f"variables: '{name}' is not a column of the exposure table, or one of its periods "
                f"({listing(weather.periods, most=12)}). {suggestion(name, weather.columns)}"
            )
    in_time = np.lexsort((weather.year, weather.region))

    def pace(name: str) -> tuple[float, str]:
        values = (weather.covariates[name] if name in model.covariates else weather.feature(name))[in_time]
        return round(np.diff(values).var() / (values.var() or 1), 9), name

    terms = Products(sorted(model.variables, key=pace), sorted(model.covariates, key=pace))
    left_out = Regression.of(panel, PanelModel(trend=model.trend, response=model.response), terms).left_out_terms
    return model.only([name for name in terms.names if name not in left_out]), left_out


def _design(model: NetworkModel, seasons: Weather, regions: int) -> Nodes:
    terms = Products(model.variables, model.covariates)
    usual = np.full((regions, len(terms.names)), np.nan)
    for place, name in enumerate(model.variables):
        usual[:, place] = means_by(seasons.region, seasons.feature(name), regions)
    return Nodes(terms.names, terms.units, usual.tolist(), model.covariates)


def search_of(model: NetworkModel) -> StructureSearch:
    """The settings as arrays of arcs, indexed [lag, target, source]."""
    required, allowed = _marked(model, model.require), ~_marked(model, model.forbid, every_lag=True)
    allowed[0] &= ~np.eye(len(model.names), dtype=bool) & model.intra & (model.search == "dmmhc") & ~required[0].T
    # Farming does not make the weather, and a harvest comes after its own year's inputs.
    is_weather = np.isin(model.names, model.variables)
    allowed &= ~(is_weather[:, None] & ~is_weather) | model.yield_to_weather
    allowed[0, :, OUTCOME] &= model.yield_to_weather
    hiton = model.restrict == "si-hiton-pc"
    return StructureSearch(
        allowed & ~required, required, model.search, hiton, model.alpha, model.particles, model.rounds
    )


def possible_causes(model: NetworkModel) -> Mask:
    """(node,) those of other variables that the study does not rule out as parents of the outcome."""
    if model.structure is None:
        possible = ~_marked(model, model.forbid, every_lag=True)
    else:
        possible = _marked(model, model.structure)
    return by_node(possible)[OUTCOME] & (np.arange(len(model.nodes)) % len(model.names) != OUTCOME)


def _marked(model: NetworkModel, arcs: Iterable[Arc], every_lag: bool = False) -> Mask:
    """Arcs of a variable that was left out are passed over."""
    marked = np.zeros((model.order + 1, len(model.names), len(model.names)), bool)
    for arc in arcs:
        if {arc.source, arc.target} <= set(model.names):
            lags = slice(None) if every_lag and arc.lag is None else arc.lag or 0
            marked[lags, model.names.index(arc.target), model.names.index(arc.source)] = True
    return marked


def _check_length(model: NetworkModel, folded: Folded) -> None:
    rows, years, nodes = len(folded.year), len(np.unique(folded.year)), len(model.nodes)
    if rows < nodes + 2 or years < FEWEST_YEARS:
        raise UserError(
            f"too few years for the variables. A row is a region's year that, like the {model.order} before it, has "
            f"{listing(model.names)}. The {nodes} nodes need {nodes + 2} rows from at least {FEWEST_YEARS} years, "
            f"and there are {rows} from {years}. Add years, list fewer `variables` or lower `order`."
        )


def _check_rank(model: NetworkModel, moments: SampleMoments) -> None:
    sizes, directions = np.linalg.eigh(moments.scatter[0])
    if sizes[0] <= 1e-10 * sizes[-1]:
        tied = [node for node, weight in zip(model.nodes, directions[:, 0], strict=True) if abs(weight) > 1e-3]
        raise UserError(
            f"{listing(tied)} determine one another exactly, so their effects cannot be told apart. "
            "Remove one from `variables`, or add years."
        )


def slopes_of(covariance: Floats, scale: Floats, stated: Mask) -> Floats:
    """[draw, node]: the outcome's response to each node, given those `stated` and an otherwise normal past."""
    known = stated | (np.arange(len(stated)) >= len(scale))
    slopes, among = np.zeros(covariance.shape[:2]), covariance[:, known]
    slopes[:, known] = np.linalg.solve(among[:, :, known], among[:, :, OUTCOME, None])[..., 0]
    slopes[np.abs(slopes) <= 1e-10] = 0  # what the graph rules out is nothing, not rounding error
    return slopes * scale[OUTCOME] / np.resize(scale, len(stated))
