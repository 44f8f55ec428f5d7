"""How firmly the data hold each arc: its strength over resamples, against what chance gives."""

from dataclasses import dataclass

import numpy as np

from cropyield_cli.errors import UserError
from cropyield_cli.models.network.bootstrap import Resampler, Strengths, significance_threshold, strengths_of
from cropyield_cli.models.network.equivalence import equivalence_classes
from cropyield_cli.models.network.folding import Folded, design_effect, fold
from cropyield_cli.models.network.gaussian import Parameters, least_squares
from cropyield_cli.models.network.model import Network
from cropyield_cli.models.network.moments import Moments, can_fit, products
from cropyield_cli.models.network.rules import by_node, search_of
from cropyield_cli.models.network.series import OUTCOME
from cropyield_cli.models.network.structure import Search, learn, unrolled
from cropyield_cli.study.families.network import NetworkModel
from cropyield_cli.threads import in_order

NULL_RESAMPLES = 200
FEWEST_SHIFTS = 9
"""With fewer, noise would beat them all more than one time in ten."""
DRAWS = 1000
Batch = tuple[int, np.random.Generator]


@dataclass(frozen=True)
class Support:
    strengths: Strengths
    skipped: int
    """Singular resamples."""
    draws: Parameters
    """Of the first resamples, each with its own graph unless the structure is given."""
    null: np.ndarray
    """For each shift of yield against weather, the strongest arc from weather into yield."""
    tested: np.ndarray
    """[target, source node]: the arcs from weather into yield that the search was free to take or leave."""

    @property
    def threshold(self) -> float:
        return significance_threshold(self.strengths.strength)

    @property
    def null_threshold(self) -> float:
        # This estimate of the percentile is the one that a further draw passes one time in twenty.
        return float(np.quantile(self.null, 0.95, method="weibull")) if len(self.null) >= FEWEST_SHIFTS else 1.0

    @property
    def supported(self) -> np.ndarray:
        return self.tested & (self.strengths.strength > self.null_threshold) & (self.strengths.direction >= 0.5)


def assess(model: NetworkModel, network: Network, rng: np.random.Generator, workers: int) -> Support:
    search = search_of(model)
    if 2 * (model.block_years or 0) > (years := len(np.unique(network.folded.year))):
        raise UserError(f"`block_years: {model.block_years}` is over half of the {years} years with rows. Lower it.")
    bootstrap = _Bootstrap.of(model, search, network.folded)
    graphs, draws = _resampled(model, network, bootstrap, rng, workers)
    tested = by_node(search.allowed)
    tested[OUTCOME + 1 :] = tested[:, OUTCOME :: search.variables] = False
    shifts = _shifts(network.anomalies, model.order) if tested.any() else []

    def strongest(shift: tuple[int, np.random.Generator]) -> float:
        folded = fold(_shifted(network.anomalies, shift[0]), model.order)
        return _strongest_by_chance(model, search.for_target(OUTCOME), folded, tested, shift[1])

    null = np.array(list(in_order(strongest, zip(shifts, rng.spawn(len(shifts)), strict=True), workers)))
    return Support(bootstrap.strengths(graphs), model.resamples - len(graphs), draws, null[~np.isnan(null)], tested)


@dataclass(frozen=True)
class _Bootstrap:
    search: Search
    resampler: Resampler
    design_effect: float

    @staticmethod
    def of(model: NetworkModel, search: Search, folded: Folded) -> "_Bootstrap":
        if model.resample == "rows":
            return _Bootstrap(search, Resampler(products(folded.rows[:, None])), design_effect(folded))
        years = np.stack([products(rows) for rows in folded.by_year()])
        block = model.block_years or max(round(len(years) ** (1 / 3)), 1)
        return _Bootstrap(search, Resampler(years, block), design_effect(folded))

    def learn(self, batch: Batch) -> tuple[Moments, np.ndarray]:
        moments = self.resampler.draw(*batch)
        effective = moments.discounted(self.design_effect)
        return moments, learn(self.search, effective.first_nodes(self.search.variables), effective, batch[1])

    def strengths(self, graphs: np.ndarray) -> Strengths:
        """Only arcs within a year can be undirected, and the step that learnt them saw no other."""
        variables = self.search.variables
        present = graphs[:, :variables]
        within = equivalence_classes(present & (1 << variables) - 1, unrolled(self.search.allowed[:1]))
        return strengths_of(present | within, variables * (self.search.order + 1))


def _resampled(
    model: NetworkModel, network: Network, bootstrap: _Bootstrap, rng: np.random.Generator, workers: int
) -> tuple[np.ndarray, Parameters]:
    """The graphs of the resamples that are not singular, and the parameters of the first of them."""
    graphs, draws, kept = [], [], 0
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
    return np.concatenate(graphs), Parameters.joined(draws)


def _shifts(anomalies: np.ndarray, order: int) -> range:
    """Those that leave no yield within `order` years of its own weather."""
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
    model: NetworkModel, search: Search, folded: Folded, tested: np.ndarray, rng: np.random.Generator
) -> float:
    """NaN if gaps leave this shift too few rows."""
    if len(folded.rows) < len(model.nodes) + 2:
        return np.nan
    bootstrap = _Bootstrap.of(model, search, folded)
    graphs = np.concatenate([bootstrap.learn(it)[1] for it in bootstrap.resampler.batches(NULL_RESAMPLES, rng)])
    return float(bootstrap.strengths(graphs).strength[tested].max()) if len(graphs) else np.nan
