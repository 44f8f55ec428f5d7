"""Graphs learnt from resamples, the strength of each arc among them, and their averaged network."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cropyield_cli.models.network.moments import Moments, from_products, is_singular
from cropyield_cli.models.network.sets import ancestors, as_members, has

BATCH = 250
MOST_PICKS = 2_000_000
"""A batch of resamples of a large panel's rows is made smaller, to hold no more picks than this."""


@dataclass(frozen=True)
class Resampler:
    units: np.ndarray
    """The `products` of each year's folded rows, in time order, or of each row."""
    block: int = 1
    """How many neighbouring units are drawn together. Blocks wrap round, so that all units are equally likely."""

    def batches(self, resamples: int, rng: np.random.Generator) -> Iterator[tuple[int, np.random.Generator]]:
        """Sizes and generators, which depend on nothing but the data and the seed."""
        size = max(1, min(BATCH, MOST_PICKS // len(self.units)))
        for start in range(0, resamples, size):
            yield min(size, resamples - start), rng.spawn(1)[0]

    def draw(self, resamples: int, rng: np.random.Generator) -> Moments:
        units = len(self.units)
        starts = rng.integers(units, size=(resamples, -(-units // self.block), 1))
        return self.moments(((starts + np.arange(self.block)) % units).reshape(resamples, -1)[:, :units])

    def moments(self, picks: np.ndarray) -> Moments:
        """Of the resamples whose units are `picks[resample]`, without the singular ones."""
        resamples, units = len(picks), len(self.units)
        cells = picks + units * np.arange(resamples)[:, None]
        times = np.bincount(cells.ravel(), minlength=resamples * units).reshape(resamples, units)
        moments = from_products(np.tensordot(times.astype(float), self.units, axes=1))
        return moments.take(~is_singular(moments))


@dataclass(frozen=True)
class Strengths:
    """Indexed [target, source]. Sources run over all slices, and targets over the present."""

    strength: np.ndarray
    """The share of graphs that join the two nodes, either way."""
    direction: np.ndarray
    """The share of those in which the arc points this way; an undirected edge counts half."""


def strengths_of(classes: np.ndarray, nodes: int) -> Strengths:
    """`classes[sample, target]` holds an undirected edge in both directions."""
    targets = classes.shape[1]
    forward = as_members(classes, nodes)
    pointing, backward, both = forward.sum(axis=0), np.zeros((targets, nodes)), np.zeros((targets, nodes))
    within = forward[:, :, :targets]
    backward[:, :targets] = pointing[:, :targets].T
    both[:, :targets] = (within & within.swapaxes(1, 2)).sum(axis=0)
    joined = pointing + backward - both
    return Strengths(joined / max(len(classes), 1), (pointing - both / 2) / np.maximum(joined, 1))


def significance_threshold(strengths: np.ndarray) -> float:
    """Scutari and Nagarajan's. The level that best fits the strengths' distribution is its value at one half."""
    return float(strengths[strengths <= 0.5].max(initial=0))


def averaged_network(strengths: Strengths, threshold: float) -> np.ndarray:
    """[target, source]: the arcs above the threshold that mostly point this way, strongest first, without cycles."""
    targets, nodes = strengths.strength.shape
    parents = np.zeros(nodes, np.int64)
    sources, children = np.nonzero(((strengths.strength > threshold) & (strengths.direction >= 0.5)).T)
    for arc in np.argsort(-strengths.strength[children, sources], kind="stable"):
        if not has(ancestors(parents, parents[sources[arc]]), children[arc]):
            parents[children[arc]] |= 1 << sources[arc]
    return as_members(parents[:targets], nodes)
