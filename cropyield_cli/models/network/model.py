"""A network learnt from training years, and its predictions in the response's own units."""

from dataclasses import dataclass

import numpy as np

from cropyield_cli.errors import UserError, listing
from cropyield_cli.models.network.forecast import slide
from cropyield_cli.models.network.gaussian import Parameters, condition, least_squares
from cropyield_cli.models.network.moments import Moments, moments_of
from cropyield_cli.models.network.normals import DEGREES, Normals, fit_normals
from cropyield_cli.models.network.panel import OUTCOME, Folded, design_effect, fold, shared_share
from cropyield_cli.models.network.rules import given_arcs, search_of
from cropyield_cli.models.network.structure import learn, unrolled
from cropyield_cli.study.families.network import NetworkModel

FEWEST_YEARS = 4
MEMORY = 10
"""Years, beyond the order, that a prediction looks back for values to bridge a gap."""


@dataclass(frozen=True)
class Prediction:
    """Student's t laws of the response, [region, year]."""

    centre: np.ndarray
    scale: np.ndarray
    freedom: float
    shared: float
    """The correlation between two regions' errors in one year."""


@dataclass(frozen=True)
class Network:
    normals: Normals
    anomalies: np.ndarray
    folded: Folded
    effective: Moments
    """Of the folded rows, discounted by their design effect."""
    graph: np.ndarray
    parameters: Parameters

    def predict(self, known: np.ndarray, years: np.ndarray, wanted: np.ndarray, weather: bool) -> Prediction:
        """For the years at positions `wanted`, from what is `known` of earlier years, and of their own `weather`."""
        order = self.graph.size // known.shape[2] - 1
        first = max(wanted.min() - order - MEMORY, 0)
        anomalies = self.normals.anomalies(known, years)[:, first : wanted.max() + 1]
        means, variances = np.empty((2, *anomalies.shape[:2]))
        for year, law in enumerate(slide(self.parameters, anomalies)):
            evidence = np.where(weather, anomalies[:, year], np.nan)
            evidence[:, OUTCOME] = np.nan
            present = condition(law, evidence)
            means[:, year], variances[:, year] = present.mean[:, OUTCOME], present.covariance[:, OUTCOME, OUTCOME]
        # The normals and coefficients are estimates too, which matters with thirty rows.
        parents, rows = int(self.graph[OUTCOME]).bit_count(), self.effective.count[0]
        widening = 1 + self.normals.leverage(years[wanted]) + parents / rows
        scale = self.normals.scale[OUTCOME]
        return Prediction(
            centre=self.normals.at(years[wanted])[..., OUTCOME] + scale * means[:, wanted - first],
            scale=scale * np.sqrt(variances[:, wanted - first] * widening),
            freedom=max(rows - parents - len(self.normals.spread), 3),
            shared=shared_share(self._residuals(), self.folded.year),
        )

    def _residuals(self) -> np.ndarray:
        rows, fitted = self.folded.rows, self.parameters
        return rows[:, OUTCOME] - rows @ fitted.coefficients[0, OUTCOME] - fitted.intercept[0, OUTCOME]


def learn_network(
    model: NetworkModel, values: np.ndarray, years: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> Network:
    """From `values[region, year, variable]`, in which held-out years are NaN."""
    _check_length(model, fold(values, model.order))
    normals = fit_normals(values, years, groups, DEGREES[model.trend])
    _check_variation(model, normals, values)
    anomalies = normals.anomalies(values, years)
    folded = fold(anomalies, model.order)
    moments, effect = moments_of(folded.rows), design_effect(folded)
    _check_rank(model, moments)
    effective = moments.discounted(effect)
    if (given := given_arcs(model)) is None:
        static = moments_of(fold(anomalies, 0).rows).discounted(effect)
        graph = learn(search_of(model), static, effective, rng)[0]
    else:
        graph = unrolled(given)
    return Network(normals, anomalies, folded, effective, graph, least_squares(moments, graph[None]))


def _check_length(model: NetworkModel, folded: Folded) -> None:
    rows, years, nodes = len(folded.year), len(np.unique(folded.year)), len(model.nodes)
    if rows < nodes + 2 or years < FEWEST_YEARS:
        raise UserError(
            f"too few years for the variables. A row is a region's year that, like the {model.order} before it, has "
            f"{listing(model.names)}. The {nodes} nodes need {nodes + 2} rows from at least {FEWEST_YEARS} years, "
            f"and there are {rows} from {years}. Add years, list fewer `variables` or lower `order`"
        )


def _check_variation(model: NetworkModel, normals: Normals, values: np.ndarray) -> None:
    flat = normals.scale <= 1e-7 * np.nanmax(np.abs(values), axis=(0, 1))
    if flat.any():
        remedy = "Check the yield records" if flat[OUTCOME] else "Remove it from `variables`"
        raise UserError(
            f"'{model.names[flat.argmax()]}' is constant from year to year, or lies exactly on its trend, "
            f"so nothing can be learnt of it. {remedy}"
        )


def _check_rank(model: NetworkModel, moments: Moments) -> None:
    sizes, directions = np.linalg.eigh(moments.scatter[0])
    if sizes[0] <= 1e-10 * sizes[-1]:
        tied = [node for node, weight in zip(model.nodes, directions[:, 0], strict=True) if abs(weight) > 1e-3]
        raise UserError(
            f"{listing(tied)} determine one another exactly, so their effects cannot be told apart. "
            "Remove one from `variables`, or add years"
        )
