"""How firmly the data hold each arc: its strength over resamples, against what chance gives."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cropyield_cli.errors import UserError
from cropyield_cli.models.network.graphs import ancestors, as_members, as_sets, has
from cropyield_cli.models.network.inference import NodeRegressions, least_squares
from cropyield_cli.models.network.model import FittedNetwork, search_of
from cropyield_cli.models.network.moments import (
    SampleMoments,
    can_fit,
    from_products,
    is_singular,
    p_value,
    partial_correlation,
    products,
    workspace,
)
from cropyield_cli.models.network.search import StructureSearch, by_node, learn
from cropyield_cli.models.network.series import OUTCOME, Folded, design_effect, fold
from cropyield_cli.study.families.network import NetworkModel
from cropyield_cli.threads import in_order

BATCH = 250
MOST_PICKS = 2_000_000
"""A batch of resamples of a large panel's rows is made smaller, to hold no more picks than this."""
NULL_RESAMPLES = 200
FEWEST_SHIFTS = 9
"""With fewer, noise would beat them all more than one time in ten."""
FALSE_SUPPORT = 0.05
"""The level of the tests about a flexible trend, shared among all the arcs that are tested."""
DRAWS = 1000
Batch = tuple[int, np.random.Generator]
"""How many resamples, and their generator."""


@dataclass(frozen=True)
class Resampler:
    units: np.ndarray
    """The `products` of each year's folded rows, in time order, or of each row."""
    block: int = 1
    """How many neighbouring units are drawn together. Blocks wrap round, so that all units are equally likely."""

    def batches(self, resamples: int, rng: np.random.Generator) -> Iterator[Batch]:
        """Sizes and generators, which depend on nothing but the data and the seed."""
        size = max(1, min(BATCH, MOST_PICKS // len(self.units)))
        for start in range(0, resamples, size):
            yield min(size, resamples - start), rng.spawn(1)[0]

    def draw(self, resamples: int, rng: np.random.Generator) -> SampleMoments:
        units = len(self.units)
        starts = rng.integers(units, size=(resamples, -(-units // self.block), 1))
        return self.moments(((starts + np.arange(self.block)) % units).reshape(resamples, -1)[:, :units])

    def moments(self, picks: np.ndarray) -> SampleMoments:
        """The moments of the resamples whose units are `picks[resample]`, without the singular ones."""
        resamples, units = len(picks), len(self.units)
        cells = picks + units * np.arange(resamples)[:, None]
        times = np.bincount(cells.ravel(), minlength=resamples * units).reshape(resamples, units)
        moments = from_products(np.tensordot(times.astype(float), self.units, axes=1))
        return moments.take(~is_singular(moments))


@dataclass(frozen=True)
class Strengths:
    """How often resamples hold each arc, as [target, source]. Targets are this year's nodes, and sources all."""

    strength: np.ndarray
    """The share of graphs that join the two nodes, either way."""
    direction: np.ndarray
    """The share of those in which the arc points this way; an undirected edge counts half."""


def strengths_of(classes: np.ndarray, nodes: int) -> Strengths:
    """The strengths among equivalence classes [sample, target], which hold an undirected edge both ways."""
    targets = classes.shape[1]
    forward = as_members(classes, nodes)
    pointing, backward, both = forward.sum(axis=0), np.zeros((targets, nodes)), np.zeros((targets, nodes))
    within = forward[:, :, :targets]
    backward[:, :targets] = pointing[:, :targets].T
    both[:, :targets] = (within & within.swapaxes(1, 2)).sum(axis=0)
    joined = pointing + backward - both
    return Strengths(joined / max(len(classes), 1), (pointing - both / 2) / np.maximum(joined, 1))


def significance_threshold(strengths: np.ndarray) -> float:
    """Scutari and Nagarajan's (2013) threshold, which works out as the largest strength not above one half."""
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


@dataclass(frozen=True)
class Support:
    strengths: Strengths
    skipped: int
    """How many resamples were singular."""
    draws: NodeRegressions
    """The parameters of the first resamples, each with its own graph unless the structure is given."""
    null: np.ndarray
    """For each shift of yield against weather, the strongest arc from weather into yield."""
    tested: np.ndarray
    """[target, source node]: the arcs from weather into yield that the search was free to take or leave."""
    detrended_p: np.ndarray
    """(node,) the p-value of its link to the outcome, about a flexible trend."""

    @property
    def threshold(self) -> float:
        return significance_threshold(self.strengths.strength)

    @property
    def null_threshold(self) -> float:
        # This estimate of the percentile is the one that a further draw passes one time in twenty.
        return float(np.quantile(self.null, 0.95, method="weibull")) if len(self.null) >= FEWEST_SHIFTS else 1.0

    @property
    def beats_chance(self) -> np.ndarray:
        return self.tested & (self.strengths.strength > self.null_threshold) & (self.strengths.direction >= 0.5)

    @property
    def supported(self) -> np.ndarray:
        return self.beats_chance & (self.detrended_p * self.tested.sum() <= FALSE_SUPPORT)


def assess(network: FittedNetwork, rng: np.random.Generator, workers: int) -> Support:
    model, search, anomalies = network.model, search_of(network.model), network.anomalies
    if 2 * (model.block_years or 0) > (years := len(np.unique(network.folded.year))):
        raise UserError(f"`block_years: {model.block_years}` is over half of the {years} years with rows. Lower it.")
    bootstrap = _Bootstrap.of(model, search, network.folded)
    graphs, draws = _resampled(network, bootstrap, rng, workers)
    tested = by_node(search.allowed)
    tested[OUTCOME + 1 :] = tested[:, OUTCOME :: search.variables] = False
    shifts = _shifts(anomalies, model.order) if tested.any() else []

    def strongest(shift: tuple[int, np.random.Generator]) -> float:
        folded = fold(_shifted(anomalies, shift[0]), model.order)
        return _strongest_by_chance(model, search.for_target(OUTCOME), folded, tested, shift[1])

    null = np.array(list(in_order(strongest, zip(shifts, rng.spawn(len(shifts)), strict=True), workers)))
    strengths, skipped = bootstrap.strengths(graphs), model.resamples - len(graphs)
    return Support(strengths, skipped, draws, null[~np.isnan(null)], tested, _detrended_p_values(network))


def _detrended_p_values(network: FittedNetwork) -> np.ndarray:
    """(node,) the p-value of each node's link to the outcome, about a flexible trend.

    Shifting one series against another breaks a shared curve or drift just as it breaks a real tie, so the shifts
    cannot tell the two apart. This test can: beside the trend and the outcome's other parents it holds fixed the other
    years of both series, which keeps it valid for random walks.
    """
    nodes, variables = len(network.graph), len(network.model.names)
    moments = network.regression(network.whitened, np.arange(nodes) != OUTCOME)
    scatter = np.roll(moments.whole.products[0], 1, axis=(0, 1))  # the outcome first, as among the nodes
    count = network.effective.count[0] * (moments.degrees_of_freedom + 1) / len(network.folded.rows)
    p_values, room = np.ones(nodes), workspace(nodes)
    for source in range(OUTCOME + 1, nodes):
        given = np.isin(np.arange(nodes) % variables, [OUTCOME, source % variables]) | network.arcs[OUTCOME]
        given[[OUTCOME, source]] = False
        correlation, size = partial_correlation(scatter, source, OUTCOME, int(as_sets(given)), room)
        p_values[source] = p_value(correlation, count - size)
    return p_values


@dataclass(frozen=True)
class _Bootstrap:
    search: StructureSearch
    resampler: Resampler
    design_effect: float

    @staticmethod
    def of(model: NetworkModel, search: StructureSearch, folded: Folded) -> "_Bootstrap":
        if model.resample == "rows":
            return _Bootstrap(search, Resampler(products(folded.rows[:, None])), design_effect(folded))
        years = np.stack([products(rows) for rows in folded.by_year()])
        block = model.block_years or max(round(len(years) ** (1 / 3)), 1)
        return _Bootstrap(search, Resampler(years, block), design_effect(folded))

    def learn(self, batch: Batch) -> tuple[SampleMoments, np.ndarray]:
        moments = self.resampler.draw(*batch)
        effective = moments.discounted(self.design_effect)
        return moments, learn(self.search, effective.first_nodes(self.search.variables), effective, batch[1])

    def strengths(self, graphs: np.ndarray) -> Strengths:
        present = graphs[:, : self.search.variables]
        return strengths_of(present | self.search.classes_within_year(graphs), graphs.shape[1])


def _resampled(
    network: FittedNetwork, bootstrap: _Bootstrap, rng: np.random.Generator, workers: int
) -> tuple[np.ndarray, NodeRegressions]:
    """The graphs of the resamples that are not singular, and the parameters of the first of them."""
    model, graphs, draws, kept = network.model, [], [], 0
    for moments, learnt in in_order(bootstrap.learn, bootstrap.resampler.batches(model.resamples, rng), workers):
        fitted = learnt if model.structure is None else np.tile(network.graph, (len(learnt), 1))
        sound = np.flatnonzero(can_fit(moments, fitted))
        drawn = sound[: max(DRAWS - kept, 0)]
        draws.append(least_squares(moments.take(drawn), fitted[drawn]))
        graphs.append(learnt[sound])
        kept += len(sound)
    if kept < model.resamples / 2:
        raise UserError(
            f"too few years: {model.resamples - kept:,} of {model.resamples:,} resamples are singular, since a node "
            "has many parents or varies in few years. Add years, or list fewer `variables` or arcs."
        )
    return np.concatenate(graphs), NodeRegressions.joined(draws)


def _shifts(anomalies: np.ndarray, order: int) -> range:
    """The shifts that leave no yield within `order` years of its own weather."""
    return range(order + 1, len(_years_with_yield(anomalies)) - order)


def _years_with_yield(anomalies: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~np.isnan(anomalies[..., OUTCOME]).all(axis=0))


def _shifted(anomalies: np.ndarray, shift: int) -> np.ndarray:
    """All regions' yields move together and wrap round, which keeps their ties in space and time.

    Every other shift also runs backwards: where series wander, neighbouring shifts would tell nearly the same.
    """
    years, shifted = _years_with_yield(anomalies), anomalies.copy()
    shifted[:, years, OUTCOME] = anomalies[:, np.roll(years[:: -1 if shift % 2 else 1], shift), OUTCOME]
    return shifted


def _strongest_by_chance(
    model: NetworkModel, search: StructureSearch, folded: Folded, tested: np.ndarray, rng: np.random.Generator
) -> float:
    """The strength of the strongest tested arc in shifted rows; NaN if gaps leave too few."""
    if len(folded.rows) < len(model.nodes) + 2:
        return np.nan
    bootstrap = _Bootstrap.of(model, search, folded)
    graphs = np.concatenate([bootstrap.learn(it)[1] for it in bootstrap.resampler.batches(NULL_RESAMPLES, rng)])
    return float(bootstrap.strengths(graphs).strength[tested].max()) if len(graphs) else np.nan
