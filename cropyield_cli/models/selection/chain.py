"""Markov chain Monte Carlo model composition (MC3), with parallel tempering."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cropyield_cli.compiled import kernel
from cropyield_cli.models.panel import Floats, Integers, Mask
from cropyield_cli.models.selection.sweep import flip, squares_after, start

STEPS_PER_TERM = 2
"""In a round, after which each rung's model is recorded and neighbouring rungs may trade models."""
FRESH_EVERY = 16
PARTNERS = 6


@dataclass
class Ladder:
    """One chain for each rung. Flatter rungs cross between modes, and hand what they find to the others."""

    products: Floats
    rungs: Floats
    """(rung, 3) as `Evidence.coefficients` gives them."""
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


@kernel()
def _walk(matrix: Floats, included: Mask, rung: Floats, moves: Integers, state: Integers) -> None:
    """One round of Metropolis steps. A proposal costs a few operations; only an accepted one sweeps."""
    weight, floor, cost = rung[0], rung[1], rung[2]
    for _ in range(STEPS_PER_TERM * len(included)):
        move = int(_uniform(state) * len(moves))
        first, second = moves[move, 0], moves[move, 1]
        added = 1 - 2 * included[first] + (1 - 2 * included[second]) * (first != second)
        ratio = (squares_after(matrix, first, second) + floor) / (max(matrix[-1, -1], 0.0) + floor)
        gain = -weight * np.log(ratio) - cost * added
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
            if turn % FRESH_EVERY == 0:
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
