"""A network learnt from training years, and the checks that there is something to learn from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cropyield_cli.errors import UserError, listing
from cropyield_cli.models.network.folding import Folded, design_effect, fold, shared_share
from cropyield_cli.models.network.gaussian import Parameters, least_squares
from cropyield_cli.models.network.moments import Moments, moments_of
from cropyield_cli.models.network.normals import Normals, fit_normals
from cropyield_cli.models.network.rules import given_arcs, search_of
from cropyield_cli.models.network.series import OUTCOME, Series
from cropyield_cli.models.network.structure import learn, unrolled
from cropyield_cli.models.posterior import DEGREES
from cropyield_cli.study.families.network import NetworkModel
from cropyield_cli.study.validation import FEWEST_YEARS


@dataclass(frozen=True)
class Network:
    normals: Normals
    anomalies: np.ndarray
    folded: Folded
    effective: Moments
    """Of the folded rows, discounted by their design effect."""
    graph: np.ndarray
    parameters: Parameters

    @cached_property
    def shared_residual(self) -> float:
        """The correlation between two regions' errors of the outcome in one year."""
        rows, fitted = self.folded.rows, self.parameters
        residuals = rows[:, OUTCOME] - rows @ fitted.coefficients[0, OUTCOME] - fitted.intercept[0, OUTCOME]
        return shared_share(residuals, self.folded.year)


def learn_network(model: NetworkModel, series: Series, rng: np.random.Generator) -> Network:
    values, years = series.values, series.years
    _check_length(model, fold(values, model.order))
    normals = fit_normals(values, years, series.groups, DEGREES[model.trend])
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
            f"and there are {rows} from {years}. Add years, list fewer `variables` or lower `order`."
        )


def _check_variation(model: NetworkModel, normals: Normals, values: np.ndarray) -> None:
    flat = normals.scale <= 1e-7 * np.nanmax(np.abs(values), axis=(0, 1))
    if flat.any():
        remedy = "Check the yield records" if flat[OUTCOME] else "Remove it from `variables`"
        raise UserError(
            f"'{model.names[flat.argmax()]}' is constant from year to year, or lies exactly on its trend, "
            f"so nothing can be learnt of it. {remedy}."
        )


def _check_rank(model: NetworkModel, moments: Moments) -> None:
    sizes, directions = np.linalg.eigh(moments.scatter[0])
    if sizes[0] <= 1e-10 * sizes[-1]:
        tied = [node for node, weight in zip(model.nodes, directions[:, 0], strict=True) if abs(weight) > 1e-3]
        raise UserError(
            f"{listing(tied)} determine one another exactly, so their effects cannot be told apart. "
            "Remove one from `variables`, or add years."
        )
