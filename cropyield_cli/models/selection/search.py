"""The posterior over subsets of the terms: by enumeration where they are few, and otherwise by MC3.

MC3 is Markov chain Monte Carlo model composition (Madigan and York 1995). An exact search among the subsets one or two
terms away from its best then completes the list of top models.
"""

import heapq
from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cropyield_cli.compiled import kernel
from cropyield_cli.models.panel import Floats, Integers, Mask
from cropyield_cli.models.selection.sweep import fit_subsets, flip, squares_after, start


@dataclass(frozen=True)
class GPrior:
    """Zellner's g-prior, which gives the evidence for each subset of the terms."""

    g: float
    freedom: float
    """The rows, less all that is swept out."""

    @classmethod
    def tempered(cls, rows: float, freedom: float, tempering: float) -> Self:
        """Each row counts for `tempering` of an independent one, and the prior for one such row."""
        return cls(rows * tempering, freedom * tempering)

    @property
    def shrinkage(self) -> float:
        """The posterior mean of a model's slopes, as a share of least squares."""
        return self.g / (1 + self.g)

    def coefficients(self) -> Floats:
        """(weight, floor, cost) in `-weight log(unexplained + floor) - cost size`: `log` less a constant."""
        return np.array([self.freedom / 2, 1 / self.g, np.log1p(self.g) / 2])

    def log(self, unexplained: Floats, size: Integers) -> Floats:
        """The log Bayes factor against no terms, from the share of the sum of squares that a model leaves."""
        weight, floor, cost = self.coefficients()
        return -weight * np.log((unexplained + floor) / (1 + floor)) - cost * size

    def of(self, products: Floats, models: Mask) -> Floats:
        """The log Bayes factors of (model, term) subsets; `products` are scaled to a total sum of squares of 1."""
        return self.log(fit_subsets(products, models).squares, models.sum(axis=1))


def probabilities(log_evidence: Floats) -> Floats:
    """Posterior probabilities under equal priors."""
    relative = np.exp(log_evidence - log_evidence.max())
    return relative / relative.sum()


STEPS_PER_TERM = 2
"""In a round, after which each rung's model is recorded and neighbouring rungs may trade models."""
ROUNDS_BETWEEN_SWEEPS = 16
PARTNERS = 6


@dataclass
class TemperedChains:
    """Parallel tempering: one chain for each rung. Flatter rungs cross between modes, and pass on what they find."""

    products: Floats
    rungs: Floats
    """(rung, 3) as `GPrior.coefficients` gives them."""
    moves: Integers
    included: Mask
    """(rung, term) where the chains are now."""
    rng: np.random.Generator

    @classmethod
    def at_random(cls, products: Floats, rungs: Floats, rng: np.random.Generator) -> Self:
        included = rng.random((len(rungs), len(products) - 1)) < rng.random()
        return cls(np.ascontiguousarray(products), rungs, _moves(products), included, rng)

    @property
    def steps_per_round(self) -> int:
        return self.included.size * STEPS_PER_TERM

    def run(self, rounds: int) -> Mask:
        """(round, rung, term) models."""
        visited = np.empty((rounds, *self.included.shape), bool)
        matrices = np.empty((len(self.rungs), *self.products.shape))
        state = self.rng.integers(2**64, size=1, dtype=np.uint64)
        _run(self.products, self.rungs, self.moves, self.included, matrices, np.arange(len(self.rungs)), state, visited)
        self.included = visited[-1].copy()
        return visited


def _moves(products: Floats) -> Integers:
    """(move, 2) terms to flip: one alone, or together with one of those that can best stand in for it.

    Each move undoes itself, so a uniform choice among them is a symmetric proposal.
    """
    gram = products[:-1, :-1]
    terms = np.arange(len(gram))
    pairs = [np.repeat(np.column_stack([terms, terms]), PARTNERS, axis=0)]
    for matrix in (gram, np.linalg.inv(gram)):  # alike when alone, and alike beside all the others
        likeness = np.abs(matrix) / np.sqrt(np.diagonal(matrix))
        partners = np.argsort(-likeness, axis=1, kind="stable")[:, 1 : 1 + PARTNERS]
        pairs.append(np.column_stack([np.repeat(terms, partners.shape[1]), partners.ravel()]))
    return np.concatenate(pairs)


@kernel()
def _uniform(state: Integers) -> float:
    """SplitMix64, which is several times quicker here than a call into NumPy's generator."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel(inline="always")
def _gain(matrix: Floats, included: Mask, rung: Floats, first: int, second: int) -> float:
    """In log evidence, from flipping two terms; or one, if the two are the same."""
    weight, floor, cost = rung[0], rung[1], rung[2]
    added = 1 - 2 * included[first] + (1 - 2 * included[second]) * (first != second)
    ratio = (squares_after(matrix, first, second) + floor) / (max(matrix[-1, -1], 0.0) + floor)
    return -weight * np.log(ratio) - cost * added


@kernel()
def _walk(matrix: Floats, included: Mask, rung: Floats, moves: Integers, state: Integers) -> None:
    """One round of Metropolis steps. A proposal costs a few operations; only an accepted one sweeps."""
    for _ in range(STEPS_PER_TERM * len(included)):
        move = int(_uniform(state) * len(moves))
        first, second = moves[move, 0], moves[move, 1]
        gain = _gain(matrix, included, rung, first, second)
        if gain > 0 or (gain > -37 and _uniform(state) < np.exp(gain)):
            flip(matrix, included, first)
            if first != second:
                flip(matrix, included, second)


@kernel()
def _score(matrix: Floats, included: Mask, rung: Floats) -> float:
    size = 0
    for term in included:
        size += term
    return -rung[0] * np.log(max(matrix[-1, -1], 0.0) + rung[1]) - rung[2] * size


@kernel()
def _run(
    products: Floats,
    rungs: Floats,
    moves: Integers,
    included: Mask,
    matrices: Floats,
    on_rung: Integers,
    state: Integers,
    visited: Mask,
) -> None:
    for turn in range(len(visited)):
        for rung, chain in enumerate(on_rung):
            if turn % ROUNDS_BETWEEN_SWEEPS == 0:
                start(products, matrices[chain], included[chain])
            _walk(matrices[chain], included[chain], rungs[rung], moves, state)
            for term in range(included.shape[1]):
                visited[turn, rung, term] = included[chain, term]
        for rung in range(turn % 2, len(rungs) - 1, 2):
            gain = 0.0
            for own, other in ((rung, rung + 1), (rung + 1, rung)):
                matrix, model = matrices[on_rung[own]], included[on_rung[own]]
                gain += _score(matrix, model, rungs[other]) - _score(matrix, model, rungs[own])
            if _uniform(state) < np.exp(gain):
                on_rung[rung], on_rung[rung + 1] = on_rung[rung + 1], on_rung[rung]


LEAST_GAIN = 1e-7


def climb(products: Floats, evidence: GPrior, model: Mask) -> Mask:
    """Takes the best flip of one or two terms for as long as one helps."""
    included = model.copy()
    _climb(np.ascontiguousarray(products), evidence.coefficients(), included, np.empty(products.shape))
    return included


def best_first(products: Floats, evidence: GPrior, starts: Mask, count: int, reach: float, most: int) -> Mask:
    """(model, term): the `count` best found from `starts`, and up to `most` within `reach` of the best."""
    products, matrix, rung = np.ascontiguousarray(products), np.empty(products.shape), evidence.coefficients()
    starts, gains = np.unique(starts, axis=0), np.full((len(products) - 1,) * 2, -np.inf)
    waiting = sorted(zip(-evidence.of(products, starts), map(bytes, starts), strict=True))
    losses, seen, found = [loss for loss, _ in waiting], set(map(bytes, starts)), list[Mask]()

    def wanted(loss: float) -> bool:
        rank = bisect_left(losses, loss - LEAST_GAIN)
        return loss < np.inf and (rank < count or (rank < most and loss <= losses[0] + reach))

    while waiting and len(found) < most and wanted(waiting[0][0]):
        loss, key = heapq.heappop(waiting)
        found.append(model := np.frombuffer(key, bool).copy())
        start(products, matrix, model)
        _gains(matrix, rung, model, gains)
        for move in np.argsort(-gains, axis=None):
            if not wanted(next_loss := loss - gains.flat[move]):
                break
            neighbour = model.copy()
            neighbour[list(divmod(move, len(model)))] ^= True
            if (key := bytes(neighbour)) not in seen:
                seen.add(key)
                insort(losses, next_loss)
                heapq.heappush(waiting, (next_loss, key))
    return np.array(found)


@kernel()
def _gains(matrix: Floats, rung: Floats, included: Mask, gains: Floats) -> tuple[int, int]:
    """Fills the lower triangle with the gain in log evidence from each flip, and returns the best."""
    best = (0, 0)
    for first in range(len(included)):
        for second in range(first + 1):
            gains[first, second] = _gain(matrix, included, rung, first, second)
            if gains[first, second] > gains[best]:
                best = first, second
    return best


@kernel()
def _climb(products: Floats, rung: Floats, included: Mask, matrix: Floats) -> None:
    gains = np.empty((len(included), len(included)))
    start(products, matrix, included)
    for _ in range(4 * len(included)):  # rounding must not keep it going round a circle
        first, second = _gains(matrix, rung, included, gains)
        if not gains[first, second] > LEAST_GAIN:
            break
        flip(matrix, included, first)
        if first != second:
            flip(matrix, included, second)


MOST_ENUMERATED = 16
TOP_MODELS = 20
MOST_IN_WINDOW = 2000
POWERS = np.array([1, 0.5])
"""The power of the posterior that each rung samples; the first is the sample."""
CHAINS = 8
FIRST_ROUNDS = 100
CLIMBS = 8
SURVEY_ROUNDS = 80


@dataclass(frozen=True)
class Subsets:
    included: Mask
    """(model, term)"""
    weight: Floats
    """(model,) adding up to 1."""

    @property
    def inclusion(self) -> Floats:
        return np.minimum(np.einsum("m,mt->t", self.weight, self.included), 1)


@dataclass(frozen=True)
class SubsetPosterior:
    models: Subsets
    top: Subsets
    """The most probable, best first, each with its probability among all the models."""
    log_evidence: Floats
    """(model,) of the top models."""
    facts: dict[str, Any]

    @property
    def warnings(self) -> tuple[str, ...]:
        facts, found = self.facts, []
        if not facts["converged"]:
            found.append(
                f"the search has not converged in {facts['steps']:,} steps: an inclusion probability has a standard "
                f"error of {facts['inclusion_error']:.3f}, and {facts['chains_at_best_model']} of {CHAINS} chains "
                "found the best model. Raise `max_steps`, or use fewer `terms`"
            )
        if facts["search"] == "mc3" and facts.get("models_in_window") == MOST_IN_WINDOW:
            found.append(f"only {MOST_IN_WINDOW:,} of the models in `occam_window` are averaged. Narrow or remove it")
        return tuple(found)

    def within(self, window: float) -> Self:
        """Occam's window: only the models that are at most this many times less probable than the best."""
        kept = self.log_evidence >= self.log_evidence[0] - np.log(window)
        models = Subsets(self.top.included[kept], probabilities(self.log_evidence[kept]))
        facts = self.facts | {"models_in_window": len(models.weight)}
        return replace(self, models=models, top=models, log_evidence=self.log_evidence[kept], facts=facts)


def enumerate_models(products: Floats, evidence: GPrior) -> SubsetPosterior:
    models, unexplained = _every_subset(products)
    log_evidence = evidence.log(unexplained, models.sum(axis=1))
    order = np.argsort(-log_evidence, kind="stable")
    ranked = Subsets(models[order], probabilities(log_evidence[order]))
    return SubsetPosterior(ranked, ranked, log_evidence[order], {"search": "enumeration", "converged": True})


def _every_subset(products: Floats) -> tuple[Mask, Floats]:
    """Each term in turn doubles the list, by being dropped or partialled out."""
    rest, count = products[None], len(products) - 1
    for _ in range(count):
        without = rest[:, 1:, 1:]
        rest = np.concatenate([without, without - rest[:, 1:, :1] * rest[:, :1, 1:] / rest[:, :1, :1]])
    return (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool), np.maximum(rest[:, 0, 0], 0)


def sample_models(
    products: Floats, evidence: GPrior, rng: np.random.Generator, tolerance: float, max_steps: int, window: float = 1
) -> SubsetPosterior:
    """Runs independent chains until they agree on the best model and, to `tolerance`, on each inclusion probability."""
    rungs = evidence.coefficients() * np.column_stack([POWERS, np.ones(len(POWERS)), POWERS])
    samplers = [TemperedChains.at_random(products, rungs, rng) for _ in range(CHAINS)]
    affordable = max(max_steps // (CHAINS * samplers[0].steps_per_round), 4)
    visited, converged = np.zeros((CHAINS, 0, len(products) - 1), bool), False
    while not converged and (done := visited.shape[1]) < affordable:
        rounds = min(max(FIRST_ROUNDS, done // 2), affordable - done)
        visited = np.concatenate([visited, [it.run(rounds)[:, 0] for it in samplers]], axis=1)
        sample = visited[:, visited.shape[1] // 5 :]
        error = float(sample.mean(axis=1).std(axis=0, ddof=1).max() / np.sqrt(CHAINS))
        if error <= tolerance or visited.shape[1] == affordable:
            reached = [peaks(products, evidence, chain, CLIMBS) for chain in visited]
            highest = evidence.of(products, np.array([found[0] for found in reached]))
            agreeing = int((highest > highest.max() - 1e-6).sum())
            converged = error <= tolerance and agreeing >= CHAINS // 2
    facts = {
        "search": "mc3",
        "converged": converged,
        "steps": visited.shape[1] * CHAINS * samplers[0].steps_per_round,
        "inclusion_error": error,
        "chains_at_best_model": agreeing,
    }
    top = best_first(products, evidence, np.concatenate(reached), TOP_MODELS, np.log(window), MOST_IN_WINDOW)
    return _ranked(products, evidence, np.concatenate(sample), top, facts)


def peaks(products: Floats, evidence: GPrior, visited: Mask, climbs: int) -> Mask:
    """The local maxima above the best of a chain's models, highest first."""
    distinct = _counted(visited).included
    starts = distinct[np.argsort(-evidence.of(products, distinct), kind="stable")[:climbs]]
    reached = np.array([climb(products, evidence, model) for model in starts])
    return reached[np.argsort(-evidence.of(products, reached), kind="stable")]


def _ranked(products: Floats, evidence: GPrior, sample: Mask, top: Mask, facts: dict[str, Any]) -> SubsetPosterior:
    """The top models share, by their exact evidence, the part of the sample that fell on them."""
    log_evidence, models = evidence.of(products, top), _counted(sample)
    order = np.argsort(-log_evidence, kind="stable")
    share = models.weight[np.isin(_keys(models.included), _keys(top))].sum()
    return SubsetPosterior(
        models, Subsets(top[order], share * probabilities(log_evidence[order])), log_evidence[order], facts
    )


def _counted(sample: Mask) -> Subsets:
    _, first, counts = np.unique(_keys(sample), return_index=True, return_counts=True)
    return Subsets(sample[first], counts / len(sample))


def _keys(models: Mask) -> np.ndarray:
    packed = np.packbits(np.column_stack([models, np.ones(len(models), bool)]), axis=1)  # never of length zero
    return packed.view(f"V{packed.shape[1]}")[:, 0]


def survey(products: Floats, evidences: Sequence[GPrior]) -> list[Subsets]:
    """A rough posterior under each tempering, to compare them by. It is the same whatever the study's seed."""
    rng = np.random.default_rng(0)
    if len(products) - 1 <= MOST_ENUMERATED:
        models, unexplained = _every_subset(products)
        weights = [probabilities(it.log(unexplained, models.sum(axis=1))) for it in evidences]
        return [_counted(rng.choice(models, 4 * SURVEY_ROUNDS, p=it)) for it in weights]
    rungs = np.array([it.coefficients() for it in evidences])
    visited = TemperedChains.at_random(products, rungs, rng).run(SURVEY_ROUNDS)
    return [_counted(visited[SURVEY_ROUNDS // 5 :, rung]) for rung in range(len(evidences))]
