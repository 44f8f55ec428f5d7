"""What other weather would do to yield, in real units. Draw 0 is the fitted network; the rest are resamples."""

import numpy as np

from cropyield_cli.models.network.design import Nodes
from cropyield_cli.models.network.gaussian import response
from cropyield_cli.models.network.normals import Normals
from cropyield_cli.models.network.series import OUTCOME
from cropyield_cli.models.panel import Floats, Integers, Mask
from cropyield_cli.models.posterior import Parameters, Posterior, Timeline


def slopes_of(covariance: Floats, scale: Floats, stated: Mask) -> Floats:
    """[draw, node]: the outcome's response to each node, given those `stated` and an otherwise normal past."""
    variables = len(scale)
    known = stated | (np.arange(len(stated)) >= variables)
    return response(covariance, OUTCOME, known) * scale[OUTCOME] / np.resize(scale, len(stated))


def lasting_change(covariance: Floats, normals: Normals, nodes: Nodes, groups: Integers) -> Posterior:
    """The response to weather that differs alike in every slice, as a linear predictor."""
    draws, count, variables = len(covariance), covariance.shape[1], len(normals.scale)
    by_lag = slopes_of(covariance, normals.scale, np.arange(count) != OUTCOME).reshape(draws, -1, variables)
    slopes = by_lag.sum(axis=1)[:, OUTCOME + 1 :]
    # Normal weather gives the normal yield.
    weights = np.insert(-slopes, OUTCOME, 1, axis=1)
    one_of_each_group = np.unique(groups, return_index=True)[1]
    trend = np.tensordot(weights, normals.polynomial[one_of_each_group, 1:], axes=(1, 2))
    every = Parameters(slopes, weights @ normals.polynomial[:, 0].T, trend, np.zeros((draws, 0)))
    timeline = Timeline(normals.middle, normals.degree, groups, np.zeros(0, int))
    return Posterior(nodes, timeline, every.take(slice(1)), every.take(slice(1, None)))
