"""Learns the arcs of a dynamic network. One fit and ten thousand resamples go through the same calls."""

from dataclasses import dataclass, replace

import numpy as np

from cropyield_cli.models.network import swarm
from cropyield_cli.models.network.climb import climb
from cropyield_cli.models.network.moments import Moments
from cropyield_cli.models.network.sets import as_sets
from cropyield_cli.models.network.skeleton import skeletons

FIRST_PARTICLES = {"pso": swarm.binary_particles, "natural-pso": swarm.natural_particles}


@dataclass(frozen=True)
class Search:
    allowed: np.ndarray
    """[lag, target, source]: the arcs that the search may add."""
    required: np.ndarray
    """Likewise: those that every graph has."""
    method: str = "dmmhc"
    hiton: bool = False
    alpha: float = 0.05
    particles: int = 50
    rounds: int = 50

    @property
    def variables(self) -> int:
        return self.allowed.shape[1]

    @property
    def order(self) -> int:
        return len(self.allowed) - 1

    def for_target(self, variable: int) -> "Search":
        """A search that finds the same arcs into one variable, and spares the others where it can."""
        if self.method == "dmmhc":
            return self
        return replace(self, allowed=self.allowed & (np.arange(self.variables) == variable)[:, None])


def unrolled(arcs: np.ndarray) -> np.ndarray:
    """The graph that repeats arcs [lag, target, source] in every slice."""
    slices, variables = arcs.shape[:2]
    return np.concatenate([as_sets(np.hstack(list(arcs[: slices - age]))) << age * variables for age in range(slices)])


def learn(search: Search, static: Moments, folded: Moments, rng: np.random.Generator) -> np.ndarray:
    """Each sample's graph: one slice's arcs, copied into every slice, and the arcs between slices."""
    variables, order = search.variables, search.order
    within = hybrid(static, unrolled(search.allowed[:1]), unrolled(search.required[:1]), search.alpha, search.hiton)
    copies = np.concatenate([within << lag * variables for lag in range(order + 1)], axis=1)
    return copies | _between_slices(search, folded, rng)


def hybrid(moments: Moments, allowed: np.ndarray, required: np.ndarray, alpha: float, hiton: bool) -> np.ndarray:
    """Each sample's static graph: a climb from the required arcs, confined to the skeleton."""
    return climb(moments, skeletons(moments, allowed, alpha, hiton) & allowed & ~required, required)


def _between_slices(search: Search, folded: Moments, rng: np.random.Generator) -> np.ndarray:
    lagged = (np.arange(search.order + 1) > 0)[:, None, None]
    allowed, required = unrolled(search.allowed & lagged), unrolled(search.required & lagged)
    if search.method == "dmmhc":
        return hybrid(folded, allowed, required, search.alpha, search.hiton)
    allowed[search.variables :] = 0
    choose: swarm.Chooser = swarm.try_every_set
    if search.method in FIRST_PARTICLES:
        shape = (search.variables, search.particles)
        start = FIRST_PARTICLES[search.method](shape, search.variables, search.order, rng)
        choose = swarm.swarm(start, search.rounds, rng)
    return swarm.each_node(folded, allowed & ~required, unrolled(search.required), choose)
