"""The posterior over subsets of the terms: by enumeration where they are few, and otherwise by MC3."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cropyield_cli.models.panel import Floats, Mask
from cropyield_cli.models.selection.chain import Ladder
from cropyield_cli.models.selection.evidence import Evidence, probabilities
from cropyield_cli.models.selection.neighbours import best_first, climb

MOST_ENUMERATED = 16
TOP_MODELS = 20
MOST_IN_WINDOW = 2000
POWERS = np.array([1, 0.5])
"""Of the posterior, on each rung; the first is the sample."""
CHAINS = 8
FIRST_ROUNDS = 100
CLIMBS = 8
SURVEY_ROUNDS = 80


@dataclass(frozen=True)
class Models:
    included: Mask
    """(model, term)"""
    weight: Floats
    """(model,) adding up to 1."""

    @property
    def inclusion(self) -> Floats:
        return np.minimum(np.einsum("m,mt->t", self.weight, self.included), 1)


@dataclass(frozen=True)
class Search:
    models: Models
    top: Models
    """The most probable, best first, each with its probability among all the models."""
    log_evidence: Floats
    """Of the top models."""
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
        models = Models(self.top.included[kept], probabilities(self.log_evidence[kept]))
        facts = self.facts | {"models_in_window": len(models.weight)}
        return replace(self, models=models, top=models, log_evidence=self.log_evidence[kept], facts=facts)


def enumerate_models(products: Floats, evidence: Evidence) -> Search:
    models, unexplained = _every_subset(products)
    log_evidence = evidence.log(unexplained, models.sum(axis=1))
    order = np.argsort(-log_evidence, kind="stable")
    ranked = Models(models[order], probabilities(log_evidence[order]))
    return Search(ranked, ranked, log_evidence[order], {"search": "enumeration", "converged": True})


def _every_subset(products: Floats) -> tuple[Mask, Floats]:
    """Each term in turn doubles the list, by being dropped or partialled out."""
    rest, count = products[None], len(products) - 1
    for _ in range(count):
        without = rest[:, 1:, 1:]
        rest = np.concatenate([without, without - rest[:, 1:, :1] * rest[:, :1, 1:] / rest[:, :1, :1]])
    return (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool), np.maximum(rest[:, 0, 0], 0)


def sample_models(
    products: Floats, evidence: Evidence, rng: np.random.Generator, tolerance: float, max_steps: int, window: float = 1
) -> Search:
    """Runs independent chains until they agree on the best model and, to `tolerance`, on each inclusion probability."""
    rungs = evidence.coefficients() * np.column_stack([POWERS, np.ones(len(POWERS)), POWERS])
    ladders = [Ladder.at_random(products, rungs, rng) for _ in range(CHAINS)]
    affordable = max(max_steps // (CHAINS * ladders[0].steps_per_round), 4)
    visited, converged = np.zeros((CHAINS, 0, len(products) - 1), bool), False
    while not converged and (done := visited.shape[1]) < affordable:
        rounds = min(max(FIRST_ROUNDS, done // 2), affordable - done)
        visited = np.concatenate([visited, [ladder.run(rounds)[:, 0] for ladder in ladders]], axis=1)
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
        "steps": visited.shape[1] * CHAINS * ladders[0].steps_per_round,
        "inclusion_error": error,
        "chains_at_best_model": agreeing,
    }
    top = best_first(products, evidence, np.concatenate(reached), TOP_MODELS, np.log(window), MOST_IN_WINDOW)
    return _ranked(products, evidence, np.concatenate(sample), top, facts)


def peaks(products: Floats, evidence: Evidence, visited: Mask, climbs: int) -> Mask:
    """The local maxima above the best of a chain's models, highest first."""
    distinct = _counted(visited).included
    starts = distinct[np.argsort(-evidence.of(products, distinct), kind="stable")[:climbs]]
    reached = np.array([climb(products, evidence, model) for model in starts])
    return reached[np.argsort(-evidence.of(products, reached), kind="stable")]


def _ranked(products: Floats, evidence: Evidence, sample: Mask, top: Mask, facts: dict[str, Any]) -> Search:
    """The top models share, by their exact evidence, the part of the sample that fell on them."""
    log_evidence, models = evidence.of(products, top), _counted(sample)
    order = np.argsort(-log_evidence, kind="stable")
    share = models.weight[np.isin(_keys(models.included), _keys(top))].sum()
    return Search(models, Models(top[order], share * probabilities(log_evidence[order])), log_evidence[order], facts)


def _counted(sample: Mask) -> Models:
    _, first, counts = np.unique(_keys(sample), return_index=True, return_counts=True)
    return Models(sample[first], counts / len(sample))


def _keys(models: Mask) -> np.ndarray:
    packed = np.packbits(np.column_stack([models, np.ones(len(models), bool)]), axis=1)  # never of length zero
    return packed.view(f"V{packed.shape[1]}")[:, 0]


def survey(products: Floats, evidences: Sequence[Evidence]) -> list[Models]:
    """A rough posterior under each tempering, to compare them by. It is the same whatever the study's seed."""
    rng = np.random.default_rng(0)
    if len(products) - 1 <= MOST_ENUMERATED:
        models, unexplained = _every_subset(products)
        weights = [probabilities(it.log(unexplained, models.sum(axis=1))) for it in evidences]
        return [_counted(rng.choice(models, 4 * SURVEY_ROUNDS, p=it)) for it in weights]
    visited = Ladder.at_random(products, np.array([it.coefficients() for it in evidences]), rng).run(SURVEY_ROUNDS)
    return [_counted(visited[SURVEY_ROUNDS // 5 :, rung]) for rung in range(len(evidences))]
