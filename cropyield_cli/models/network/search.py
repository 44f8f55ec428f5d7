"""Structure learning: MMPC or SI-HITON-PC and then a hill climb on BIC, or a search of the past on BGe.

One fit and ten thousand resamples go through the same calls.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cropyield_cli.compiled import kernel
from cropyield_cli.models.network.graphs import (
    EMPTY,
    ancestors,
    as_members,
    as_sets,
    equivalence_classes,
    has,
    inner_kernel,
    next_subset,
    reversed_arcs,
)
from cropyield_cli.models.network.moments import (
    BgeTerms,
    SampleMoments,
    Workspace,
    bge,
    bge_terms,
    bic,
    p_value,
    partial_correlation,
    workspace,
)

IndependenceTest = tuple[np.ndarray, float, float, Workspace]
"""A sample's scatter and count, alpha, and a workspace."""


def skeletons(moments: SampleMoments, allowed: np.ndarray, alpha: float, hiton: bool) -> np.ndarray:
    """For each sample, each node's neighbours. An edge needs both its ends to keep the other."""
    nodes = len(allowed)
    pairs = allowed | reversed_arcs(allowed)
    kept = np.zeros((len(moments.count), nodes), np.int64)
    _keep_neighbours(moments.scatter, moments.count, pairs, alpha, hiton, kept, np.empty(nodes), workspace(nodes))
    return kept & reversed_arcs(kept)


@inner_kernel
def _keep_neighbours(
    scatter: np.ndarray,
    count: np.ndarray,
    pairs: np.ndarray,
    alpha: float,
    hiton: bool,
    kept: np.ndarray,
    rating: np.ndarray,
    room: Workspace,
) -> None:
    nodes = len(pairs)
    for sample in range(len(count)):
        test = (scatter[sample], count[sample], alpha, room)
        for target in range(nodes):
            # As in bnlearn, MMPC conditions even on nodes that may not be joined to the target.
            candidates = pairs[target] if hiton else ~(1 << target)
            members = _admit(test, target, candidates, hiton, rating) if pairs[target] else EMPTY
            for node in range(nodes):
                others = members & ~(1 << node)
                if has(members & pairs[target], node) and _largest_p(test, target, node, others, EMPTY) <= alpha:
                    kept[sample, target] |= 1 << node


@inner_kernel
def _admit(test: IndependenceTest, target: int, candidates: int, hiton: bool, rating: np.ndarray) -> int:
    """Takes the best-rated candidate in turn. MMPC then rates the rest again; HITON keeps to the first ratings."""
    alpha, members = test[2], EMPTY
    for node in range(len(rating)):
        rating[node] = _largest_p(test, target, node, EMPTY, EMPTY) if has(candidates, node) else math.inf
    while True:
        best = 0
        for node in range(len(rating)):
            if rating[node] < rating[best]:
                best = node
        if rating[best] > alpha:
            return members
        rating[best] = math.inf
        if hiton and _largest_p(test, target, best, members, EMPTY) > alpha:
            continue
        for node in range(len(rating)):
            if not hiton and rating[node] <= alpha:
                rating[node] = max(rating[node], _largest_p(test, target, node, members, 1 << best))
        members |= 1 << best


@inner_kernel
def _largest_p(test: IndependenceTest, x: int, y: int, optional: int, always: int) -> float:
    """The largest p-value given `always` and any subset of `optional`, or the first that is above alpha."""
    scatter, count, alpha, room = test
    largest, weakest, weakest_size, subset = 0.0, 1.0, 0, EMPTY
    while True:
        correlation, size = partial_correlation(scatter, x, y, subset | always, room)
        # A stronger correlation with no fewer degrees of freedom cannot have a larger p-value.
        if abs(correlation) < weakest or size > weakest_size:
            p = _p_up_to(correlation, count - size, alpha)
            if p >= largest:
                largest, weakest, weakest_size = p, abs(correlation), size
        subset = next_subset(subset, optional)
        if largest > alpha or subset == EMPTY:
            return largest


@inner_kernel
def _p_up_to(correlation: float, freedom: float, alpha: float) -> float:
    """The normal law's tail is thinner than Student's, and far cheaper: it settles most tests."""
    t_squared = max(freedom, 0.0) * correlation**2 / (1 - correlation**2)
    return 1.0 if math.erfc(math.sqrt(t_squared / 2)) > alpha else p_value(correlation, freedom)


TOLERANCE = 2.0**-26
"""A later move must gain this much more than an earlier one, so that rounding decides no tie."""
ADD, DELETE, REVERSE = range(3)


def climb(moments: SampleMoments, free: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Each sample's graph, once no move among that sample's `free` arcs gains."""
    nodes = len(start)
    graphs = np.tile(start, (len(free), 1))
    _climb(moments.scatter, moments.count, free, graphs, np.empty((nodes, nodes)), workspace(nodes))
    return graphs


@inner_kernel
def _climb(
    scatter: np.ndarray, count: np.ndarray, free: np.ndarray, graphs: np.ndarray, gain: np.ndarray, room: Workspace
) -> None:
    """Climbs in place. `gain[child, parent]` keeps what adding or deleting each arc would bring."""
    nodes = graphs.shape[1]
    for sample in range(len(count)):
        own, parents, movable = scatter[sample], graphs[sample], free[sample]
        changed = -1
        while changed:
            for child in range(nodes):
                if has(changed, child) and movable[child]:
                    score = bic(own, count[sample], child, parents[child], room)
                    for node in range(nodes):
                        if has(movable[child], node):
                            other = parents[child] ^ 1 << node
                            gain[child, node] = bic(own, count[sample], child, other, room) - score
            changed = _make_best_move(parents, movable, gain)


@inner_kernel
def _make_best_move(parents: np.ndarray, free: np.ndarray, gain: np.ndarray) -> int:
    """Returns the nodes whose parents changed. Ties go to the move met first, in bnlearn's order."""
    most, best_move, best_source, best_target = 0.0, -1, 0, 0
    for move in range(3):
        for source in range(len(parents)):
            for target in range(len(parents)):
                if not has(free[target], source) or has(parents[target], source) == (move == ADD):
                    continue
                if move == REVERSE and not has(free[source], target):
                    continue
                gained = gain[target, source] + (gain[source, target] if move == REVERSE else 0.0)
                if gained > most + TOLERANCE and not _makes_cycle(parents, move, source, target):
                    most, best_move, best_source, best_target = gained, move, source, target
    if best_move < 0:
        return 0
    parents[best_target] ^= 1 << best_source
    if best_move == REVERSE:
        parents[best_source] |= 1 << best_target
    return 1 << best_target | 1 << best_source


@inner_kernel
def _makes_cycle(parents: np.ndarray, move: int, source: int, target: int) -> bool:
    if move == ADD:
        return has(ancestors(parents, parents[source]), target)
    return move == REVERSE and has(ancestors(parents, parents[target] & ~(1 << source)), source)


# No arc from the past can close a cycle, and the score is a sum over nodes, so each node's parents are sought on their
# own. A particle is three sets of parents: those it has, those it is adding and those it is dropping.
FIRST_MOVES = (0.10, 0.65, 0.25)
"""The chances that a particle starts by dropping, keeping and adding an arc."""
GEOMETRIC_RATE = 0.06
PULL = 0.5
HAS, ADDING, DROPPING = range(3)
Chooser = Callable[[BgeTerms, int, int, int], int]
"""Picks further parents, given the child and its free and required ones."""


def binary_particles(shape: tuple[int, ...], variables: int, order: int, rng: np.random.Generator) -> np.ndarray:
    """The first particles of `pso`: each arc has a flag and a move of its own."""
    arcs = (*shape, variables * order)
    moves = rng.choice([-1, 0, 1], arcs, p=FIRST_MOVES)
    return as_sets(np.stack([rng.random(arcs) < 0.5, moves > 0, moves < 0], axis=-2)) << variables


def natural_particles(shape: tuple[int, ...], variables: int, order: int, rng: np.random.Generator) -> np.ndarray:
    """The first particles of `natural-pso`: a number for each source, whose bits are its lags, mostly short ones."""
    log_ratio = math.log1p(-GEOMETRIC_RATE)
    uniform = rng.random((*shape, 3, variables))
    numbers = (np.log1p(uniform * math.expm1(log_ratio * 2**order)) / log_ratio).astype(np.int64)
    moves = rng.choice([-1, 0, 1], (*shape, variables), p=FIRST_MOVES)
    numbers *= np.stack([np.ones_like(moves), moves > 0, moves < 0], axis=-2)
    by_lag = as_members(numbers, order).swapaxes(-1, -2)
    return as_sets(by_lag.reshape(*shape, 3, variables * order)) << variables


def each_node(moments: SampleMoments, free: np.ndarray, required: np.ndarray, choose: Chooser) -> np.ndarray:
    """For each sample, the required arcs and those among the free ones that `choose` picks for each child."""
    graphs = np.tile(required, (len(moments.count), 1))
    room, children = workspace(len(free)), np.flatnonzero(free).tolist()
    for graph, posterior, constants, count in zip(graphs, *bge_terms(moments), moments.count, strict=True):
        for child in children:
            graph[child] |= choose((posterior, constants, count, room), child, free[child], required[child])
    return graphs


@inner_kernel
def try_every_set(evidence: BgeTerms, child: int, free: int, required: int) -> int:
    best, highest, subset = EMPTY, -math.inf, EMPTY
    while True:
        score = bge(evidence, child, subset | required)
        if score > highest:
            best, highest = subset, score
        subset = next_subset(subset, free)
        if subset == EMPTY:
            return best


def swarm(start: np.ndarray, rounds: int, rng: np.random.Generator) -> Chooser:
    """A particle swarm, whose first particles for each child are `start[child]`."""
    return lambda evidence, child, free, required: _fly(evidence, child, start[child] & free, required, rounds, rng)


@kernel()
def _fly(
    evidence: BgeTerms, child: int, particles: np.ndarray, required: int, rounds: int, rng: np.random.Generator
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


FIRST_PARTICLES = {"pso": binary_particles, "natural-pso": natural_particles}


@dataclass(frozen=True)
class StructureSearch:
    """The arcs that a graph may and must have, and the method that chooses among the rest."""

    allowed: np.ndarray
    """[lag, target, source]: the arcs that the search may add."""
    required: np.ndarray
    """[lag, target, source]: the arcs that every graph has."""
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

    def classes_within_year(self, graphs: np.ndarray) -> np.ndarray:
        """The equivalence classes of this year's arcs. Only they can be undirected, and they were learnt alone."""
        within_year = graphs[:, : self.variables] & (1 << self.variables) - 1
        return equivalence_classes(within_year, unrolled(self.allowed[:1]))

    def for_target(self, variable: int) -> "StructureSearch":
        """A search that finds the same arcs into one variable, and spares the others where it can."""
        if self.method == "dmmhc":
            return self
        return replace(self, allowed=self.allowed & (np.arange(self.variables) == variable)[:, None])


def by_node(arcs: np.ndarray) -> np.ndarray:
    """[lag, target, source] arcs as [target, source node], as strengths and coefficients are."""
    return np.hstack(list(arcs))


def unrolled(arcs: np.ndarray) -> np.ndarray:
    """The graph that repeats arcs [lag, target, source] in every slice."""
    slices, variables = arcs.shape[:2]
    return np.concatenate([as_sets(by_node(arcs[: slices - age])) << age * variables for age in range(slices)])


def learn(
    search: StructureSearch, static: SampleMoments, folded: SampleMoments, rng: np.random.Generator
) -> np.ndarray:
    """Each sample's graph: one slice's arcs, copied into every slice, and the arcs between slices."""
    variables, order = search.variables, search.order
    within = hybrid(static, unrolled(search.allowed[:1]), unrolled(search.required[:1]), search.alpha, search.hiton)
    copies = np.concatenate([within << lag * variables for lag in range(order + 1)], axis=1)
    return copies | _between_slices(search, folded, rng)


def hybrid(moments: SampleMoments, allowed: np.ndarray, required: np.ndarray, alpha: float, hiton: bool) -> np.ndarray:
    """Each sample's static graph: a climb from the required arcs, confined to the skeleton."""
    return climb(moments, skeletons(moments, allowed, alpha, hiton) & allowed & ~required, required)


def _between_slices(search: StructureSearch, folded: SampleMoments, rng: np.random.Generator) -> np.ndarray:
    lagged = (np.arange(search.order + 1) > 0)[:, None, None]
    allowed, required = unrolled(search.allowed & lagged), unrolled(search.required & lagged)
    if search.method == "dmmhc":
        return hybrid(folded, allowed, required, search.alpha, search.hiton)
    allowed[search.variables :] = 0
    choose: Chooser = try_every_set
    if search.method in FIRST_PARTICLES:
        shape = (search.variables, search.particles)
        start = FIRST_PARTICLES[search.method](shape, search.variables, search.order, rng)
        choose = swarm(start, search.rounds, rng)
    return each_node(folded, allowed & ~required, unrolled(search.required), choose)
