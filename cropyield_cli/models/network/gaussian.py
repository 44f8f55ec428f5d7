"""A graph's least-squares parameters, the joint normal law that they imply, and exact inference in it."""

from dataclasses import dataclass

import numpy as np

from cropyield_cli.models.network.moments import Moments
from cropyield_cli.models.network.sets import as_members


@dataclass(frozen=True)
class Parameters:
    """Of several samples at once, along the first axis. Coefficients are indexed [sample, child, parent]."""

    intercept: np.ndarray
    coefficients: np.ndarray
    variance: np.ndarray

    @staticmethod
    def joined(parts: "list[Parameters]") -> "Parameters":
        return Parameters(*(np.concatenate([getattr(it, name) for it in parts]) for name in vars(parts[0])))


@dataclass(frozen=True)
class Normal:
    """Several laws at once, along the first axis."""

    mean: np.ndarray
    covariance: np.ndarray

    def marginal(self, nodes: slice) -> "Normal":
        return Normal(self.mean[:, nodes], self.covariance[:, nodes, nodes])


def least_squares(moments: Moments, graphs: np.ndarray) -> Parameters:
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
    return Parameters(intercept, coefficients, residual / (moments.count[:, None] - arcs.sum(axis=2) - 1))


def joint(parameters: Parameters) -> Normal:
    reach = np.linalg.inv(np.eye(parameters.intercept.shape[1]) - parameters.coefficients)
    mean = (reach * parameters.intercept[:, None, :]).sum(axis=2)
    return Normal(mean, reach * parameters.variance[:, None, :] @ reach.swapaxes(1, 2))


def condition(law: Normal, evidence: np.ndarray) -> Normal:
    """The law given `evidence[law, node]`, which is NaN where a node is not known."""
    mean, covariance = law.mean, law.covariance
    for node in np.flatnonzero(~np.isnan(evidence).all(axis=0)):
        known = ~np.isnan(evidence[:, node, None])
        gain = np.where(known, covariance[:, node] / covariance[:, node, node, None], 0)
        mean = mean + gain * np.nan_to_num(evidence[:, node, None] - mean[:, node, None])
        covariance = covariance - gain[:, :, None] * covariance[:, None, node]
    return Normal(mean, covariance)


def response(covariance: np.ndarray, target: int, stated: np.ndarray) -> np.ndarray:
    """[law, node]: how far the target's mean moves with each node, when the nodes marked `stated` are known."""
    slopes = np.zeros(covariance.shape[:2])
    among = covariance[:, stated]
    slopes[:, stated] = np.linalg.solve(among[:, :, stated], among[:, :, target, None])[..., 0]
    return np.where(np.abs(slopes) > 1e-10, slopes, 0)  # what the graph rules out is nothing, not rounding error
