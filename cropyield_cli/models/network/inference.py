"""A graph's least-squares parameters, the joint normal law that they imply, forecasts, and the measures of a link."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, stdtrit

from cropyield_cli.models.network.graphs import as_members
from cropyield_cli.models.network.moments import SampleMoments, p_value, partial_correlation, workspace


@dataclass(frozen=True)
class NodeRegressions:
    """Each node's regression on its parents, for several samples. Coefficients are [sample, child, parent]."""

    intercept: np.ndarray
    coefficients: np.ndarray
    variance: np.ndarray

    @staticmethod
    def joined(parts: "list[NodeRegressions]") -> "NodeRegressions":
        return NodeRegressions(*(np.concatenate([getattr(it, name) for it in parts]) for name in vars(parts[0])))


@dataclass(frozen=True)
class Gaussian:
    """Multivariate normal laws, along the first axis."""

    mean: np.ndarray
    covariance: np.ndarray

    def marginal(self, nodes: slice) -> "Gaussian":
        return Gaussian(self.mean[:, nodes], self.covariance[:, nodes, nodes])


def least_squares(moments: SampleMoments, graphs: np.ndarray) -> NodeRegressions:
    """Each node's regression on its parents, with the unbiased residual variance."""
    nodes = graphs.shape[1]
    arcs = as_members(graphs, nodes)
    coefficients = np.zeros(arcs.shape)
    for child in np.flatnonzero(graphs.any(axis=0)):
        # Samples differ in their parents: a node that is none gets the equation 1 × coefficient = 0.
        parents = arcs[:, child]
        system = np.where(parents[:, :, None] & parents[:, None, :], moments.scatter, np.eye(nodes))
        coefficients[:, child] = np.linalg.solve(system, (moments.scatter[:, child] * parents)[..., None])[..., 0]
    residual = np.diagonal(moments.scatter, axis1=1, axis2=2) - (coefficients * moments.scatter).sum(axis=2)
    intercept = moments.mean - (coefficients * moments.mean[:, None, :]).sum(axis=2)
    return NodeRegressions(intercept, coefficients, residual / (moments.count[:, None] - arcs.sum(axis=2) - 1))


def joint(parameters: NodeRegressions) -> Gaussian:
    """The nodes' joint law: mean A c and covariance A D A', where A = (I - B)⁻¹."""
    reach = np.linalg.inv(np.eye(parameters.intercept.shape[1]) - parameters.coefficients)
    mean = (reach * parameters.intercept[:, None, :]).sum(axis=2)
    return Gaussian(mean, reach * parameters.variance[:, None, :] @ reach.swapaxes(1, 2))


def condition(law: Gaussian, evidence: np.ndarray) -> Gaussian:
    """The law given `evidence[law, node]`, which is NaN where a node is not known."""
    mean, covariance = law.mean, law.covariance
    for node in np.flatnonzero(~np.isnan(evidence).all(axis=0)):
        known = ~np.isnan(evidence[:, node, None])
        gain = np.where(known, covariance[:, node] / covariance[:, node, node, None], 0)
        mean = mean + gain * np.nan_to_num(evidence[:, node, None] - mean[:, node, None])
        covariance = covariance - gain[:, :, None] * covariance[:, None, node]
    return Gaussian(mean, covariance)


def slide(parameters: NodeRegressions, known: np.ndarray) -> Iterator[Gaussian]:
    """Each year's law of the present slice in every series, given the earlier years alone.

    `known[series, year, variable]` is NaN where a value is missing or held out. `parameters` are one sample's.
    """
    series, years, variables = known.shape
    nodes = parameters.intercept.shape[1]
    past = nodes - variables
    arcs, intercept = parameters.coefficients[0, :variables], parameters.intercept[0, :variables]
    reach = np.linalg.inv(np.eye(variables) - arcs[:, :variables])
    advance = np.vstack([reach @ arcs[:, variables:], np.eye(past)])
    drift = np.pad(reach @ intercept, (0, past))
    noise = np.pad(reach * parameters.variance[0, :variables] @ reach.T, (0, past))
    first = joint(parameters).marginal(slice(variables, None))
    state = Gaussian(first.mean.repeat(series, axis=0), first.covariance.repeat(series, axis=0))
    for year in range(years):
        window = Gaussian(state.mean @ advance.T + drift, advance @ state.covariance @ advance.T + noise)
        yield window.marginal(slice(variables))
        state = condition(window.marginal(slice(past)), known[:, year])


POOR_SHARE = 0.25
"""The odds ratio is that of a value among the lowest quarter."""


@dataclass(frozen=True)
class Link:
    """The measures of one link, given the target's other parents: the paper's Table 1."""

    coefficient: float
    sd: float
    lower: float
    upper: float
    partial_correlation: float
    p_value: float
    link_strength: float
    link_share: float
    odds_ratio: float
    probability_at_mean: float
    probability_at_plus_sd: float


def link(moments: SampleMoments, graph: np.ndarray, source: int, target: int, units: float) -> Link:
    """The link from a parent, or what adding the source would give. `units` scales the coefficient and interval."""
    scatter, count = moments.scatter[0], moments.count[0]
    room = workspace(len(graph))
    correlation, size = partial_correlation(scatter, source, target, graph[target] & ~(1 << source), room)
    # The factor ends with the two nodes' cross-products given the other parents, the lower-numbered first.
    first = room[0][size - 2, size - 2]
    second = room[0][size - 1, size - 1] / (1 - correlation**2)
    of_source, of_target = (first, second) if source < target else (second, first)
    freedom, unexplained = max(count - size, 1.0), 1 - correlation**2
    slope = correlation * math.sqrt(of_target / of_source)
    noise = math.sqrt(of_target * unexplained / freedom)
    error = noise / math.sqrt(of_source)
    reach = stdtrit(freedom, 0.975) * error
    spread = np.sqrt(np.diag(scatter) / (count - 1))
    poor = (ndtri(POOR_SHARE) * spread[target] - slope * spread[source] * np.arange(2)) / noise
    log_odds = log_ndtr(poor) - log_ndtr(-poor)
    return Link(
        coefficient=slope * units,
        sd=error * units,
        lower=(slope - reach) * units,
        upper=(slope + reach) * units,
        partial_correlation=correlation,
        p_value=p_value(correlation, freedom),
        link_strength=-math.log(unexplained) / 2,
        link_share=correlation**2,
        odds_ratio=math.exp(min(log_odds[1] - log_odds[0], 700)),
        probability_at_mean=ndtr(poor[0]),
        probability_at_plus_sd=ndtr(poor[1]),
    )
