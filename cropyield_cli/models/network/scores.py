"""How well a set of parents explains a node. Larger is better, and a graph's score is the sum over its nodes."""

import math

import numpy as np
from scipy.special import gammaln

from cropyield_cli.models.network.moments import Moments, Workspace, eliminate
from cropyield_cli.models.network.sets import inner_kernel

BGE_PRIOR_SCATTER = 0.5
"""t = a_m (a_w - p - 1) / (a_m + 1), at the usual a_m = 1 and a_w = p + 2."""


@inner_kernel
def bic(scatter: np.ndarray, count: float, child: int, parents: int, room: Workspace) -> float:
    """With the unbiased variance, as bnlearn has it."""
    size = eliminate(scatter, parents, 1 << child, room)
    freedom = count - size
    if size == 0 or freedom <= 0:
        return -math.inf
    variance = room[0][size - 1, size - 1] / freedom
    return -(count * math.log(2 * math.pi * variance) + freedom + (size + 1) * math.log(count)) / 2


def bge_terms(moments: Moments) -> tuple[np.ndarray, np.ndarray]:
    """For each sample, the posterior scatter, and the part of `bge` that depends only on the number of parents."""
    nodes = moments.scatter.shape[-1]
    count, parents = moments.count[:, None], np.arange(nodes)
    constants = (
        gammaln((count + parents + 3) / 2)
        - gammaln((parents + 3) / 2)
        + (parents + 1.5) * math.log(BGE_PRIOR_SCATTER)
        - (count * math.log(math.pi) + np.log(count + 1)) / 2
    )
    return moments.scatter + BGE_PRIOR_SCATTER * np.eye(nodes), constants


Evidence = tuple[np.ndarray, np.ndarray, float, Workspace]
"""One sample's `bge_terms` and count, and a workspace."""


@inner_kernel
def bge(evidence: Evidence, child: int, parents: int) -> float:
    """The log marginal likelihood under a normal-Wishart prior centred on the sample's means."""
    posterior, constants, count, room = evidence
    size = eliminate(posterior, parents, 1 << child, room)
    if size == 0:
        return -math.inf
    factor, root_determinant = room[0], 1.0
    for parent in range(size - 1):
        root_determinant *= math.sqrt(factor[parent, parent])
    misfit = (count + size + 2) / 2 * math.log(factor[size - 1, size - 1])
    return constants[size - 1] - math.log(root_determinant) - misfit
