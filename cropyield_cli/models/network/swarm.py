"""Searches on the BGe score among arcs from the past: two particle swarms, and the enumeration of their space.

No such arc can close a cycle and the score is a sum over nodes, so each node's parents are sought on their own.
A particle is three sets of parents: those it has, those it is adding and those it is dropping.
"""

import math
from collections.abc import Callable

import numpy as np

from cropyield_cli.compiled import kernel
from cropyield_cli.models.network.moments import Moments, workspace
from cropyield_cli.models.network.scores import Evidence, bge, bge_terms
from cropyield_cli.models.network.sets import EMPTY, as_members, as_sets, inner_kernel, next_subset

FIRST_MOVES = (0.10, 0.65, 0.25)
"""The chances that a particle starts by dropping, keeping and adding an arc."""
GEOMETRIC_RATE = 0.06
PULL = 0.5
HAS, ADDING, DROPPING = range(3)
Chooser = Callable[[Evidence, int, int, int], int]
"""Picks further parents, given the child and its free and required ones."""


def binary_particles(shape: tuple[int, ...], variables: int, order: int, rng: np.random.Generator) -> np.ndarray:
    """Each arc has a flag and a move of its own."""
    arcs = (*shape, variables * order)
    moves = rng.choice([-1, 0, 1], arcs, p=FIRST_MOVES)
    return as_sets(np.stack([rng.random(arcs) < 0.5, moves > 0, moves < 0], axis=-2)) << variables


def natural_particles(shape: tuple[int, ...], variables: int, order: int, rng: np.random.Generator) -> np.ndarray:
    """Each source has a number whose bits are its lags. A truncated geometric law favours the short ones."""
    log_ratio = math.log1p(-GEOMETRIC_RATE)
    uniform = rng.random((*shape, 3, variables))
    numbers = (np.log1p(uniform * math.expm1(log_ratio * 2**order)) / log_ratio).astype(np.int64)
    moves = rng.choice([-1, 0, 1], (*shape, variables), p=FIRST_MOVES)
    numbers *= np.stack([np.ones_like(moves), moves > 0, moves < 0], axis=-2)
    by_lag = as_members(numbers, order).swapaxes(-1, -2)
    return as_sets(by_lag.reshape(*shape, 3, variables * order)) << variables


def each_node(moments: Moments, free: np.ndarray, required: np.ndarray, choose: Chooser) -> np.ndarray:
    """For each sample, the required arcs and those among the free ones that `choose` picks for each child."""
    graphs = np.tile(required, (len(moments.count), 1))
    room, children = workspace(len(free)), np.flatnonzero(free).tolist()
    for graph, posterior, constants, count in zip(graphs, *bge_terms(moments), moments.count, strict=True):
        for child in children:
            graph[child] |= choose((posterior, constants, count, room), child, free[child], required[child])
    return graphs


@inner_kernel
def try_every_set(evidence: Evidence, child: int, free: int, required: int) -> int:
    best, highest, subset = EMPTY, -math.inf, EMPTY
    while True:
        score = bge(evidence, child, subset | required)
        if score > highest:
            best, highest = subset, score
        subset = next_subset(subset, free)
        if subset == EMPTY:
            return best


def swarm(start: np.ndarray, rounds: int, rng: np.random.Generator) -> Chooser:
    """`start[child]` holds the first particles."""
    return lambda evidence, child, free, required: _fly(evidence, child, start[child] & free, required, rounds, rng)


@kernel()
def _fly(
    evidence: Evidence, child: int, particles: np.ndarray, required: int, rounds: int, rng: np.random.Generator
) -> int:
    own_best, own_highest = np.empty(len(particles), np.int64), np.empty(len(particles))
    best, highest = EMPTY, bge(evidence, child, required)
    for turn in range(rounds + 1):
        for it in range(len(particles)):
            was, adding, dropping = particles[it, HAS], particles[it, ADDING], particles[it, DROPPING]
            now = was
            if turn:
                adding, dropping = _steer(adding, dropping, was, best, rng)
                adding, dropping = _steer(adding, dropping, was, own_best[it], rng)
                now = (was | adding) & ~dropping
                particles[it, HAS], particles[it, ADDING], particles[it, DROPPING] = now, adding, dropping
            if turn and (now == was or now == own_best[it]):
                continue  # scored already
            score = bge(evidence, child, now | required)
            if turn == 0 or score > own_highest[it]:
                own_best[it], own_highest[it] = now, score
            if score > highest:
                best, highest = now, score
    return best


@inner_kernel
def _steer(adding: int, dropping: int, position: int, goal: int, rng: np.random.Generator) -> tuple[int, int]:
    """Adds to a velocity a random share of the way to a goal, or away from it. Opposite moves cancel."""
    differing, chosen = position ^ goal, EMPTY
    share = PULL * (2 * rng.random() - 0.5) if differing else 0.0
    while differing:
        arc = differing & -differing
        differing ^= arc
        chosen |= arc if rng.random() < abs(share) else EMPTY
    wanted = goal if share > 0 else position
    adding, dropping = adding | chosen & wanted, dropping | chosen & ~wanted
    return adding & ~dropping, dropping & ~adding
