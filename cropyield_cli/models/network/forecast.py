"""Forecasts by a sliding window, which carries the covariance forward with the means."""

from collections.abc import Iterator

import numpy as np

from cropyield_cli.models.network.gaussian import Normal, Parameters, condition, joint


def slide(parameters: Parameters, known: np.ndarray) -> Iterator[Normal]:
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
    state = Normal(first.mean.repeat(series, axis=0), first.covariance.repeat(series, axis=0))
    for year in range(years):
        window = Normal(state.mean @ advance.T + drift, advance @ state.covariance @ advance.T + noise)
        yield window.marginal(slice(variables))
        state = condition(window.marginal(slice(past)), known[:, year])
