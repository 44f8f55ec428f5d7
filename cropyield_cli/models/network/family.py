"""The `dbn` family: a network's forecasts, and the effects of weather that scenarios use."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtrit

from cropyield_cli.models.least_squares import reweighted, without_each_year
from cropyield_cli.models.linear import Moments
from cropyield_cli.models.network.bootstrap import Support, assess
from cropyield_cli.models.network.inference import Gaussian, NodeRegressions, condition, joint, slide
from cropyield_cli.models.network.model import FittedNetwork, learn_network, possible_causes
from cropyield_cli.models.network.series import OUTCOME, Nodes, Normals, Outcome, as_series
from cropyield_cli.models.panel import Floats, Integers, Mask, Panel, Weather
from cropyield_cli.models.posterior import Fit, FitOptions, Parameters, Posterior
from cropyield_cli.models.uncertainty import bootstrap_weights, stretched, student_scale, widening
from cropyield_cli.study.families.network import NetworkModel

RIDGE = 1e-10
"""It settles the slopes that a fold with very few rows leaves open."""
FEWEST_SPARE_ROWS = 8
"""Degrees of freedom that the regression on every lag must leave."""
SHORT_RECORD = (
    "the record is too short to estimate the effect of every variable at every lag, so scenarios take an earlier "
    "year's effect to be zero unless the network has its arc. Add years, or list fewer `variables`"
)


@dataclass(frozen=True, kw_only=True)
class NetworkFit(Fit):
    """A fit, with what the network's own artifacts are made from."""

    network: FittedNetwork
    support: Support | None = None
    """Only the fit to all years has this, and the covariance."""
    covariance: Floats | None = None
    """(1 + draw, node, node) of the anomalies, for `values` scenarios."""


def fit_network(panel: Panel, settings: NetworkModel, options: FitOptions) -> NetworkFit:
    seasons = options.seasons or panel.weather
    network = learn_network(settings, panel, seasons, options.rng)
    causes, effects = estimated_effects(network, options)
    fit = NetworkFit(
        lasting_change(network, effects),
        None,
        network.left_out,
        {"parents": np.array(network.model.nodes)[network.arcs[OUTCOME]].tolist()},
        forecaster=NetworkForecaster.of(network, seasons, [options.last_year]),
        network=network,
    )
    if not options.final or settings.without_weather:
        return fit
    support = assess(network, options.rng, options.workers)
    skipped = f"{support.skipped:,} of {settings.resamples:,} resamples were singular, and are left out"
    doubts = {skipped: support.skipped, SHORT_RECORD: (causes != possible_causes(network.model)).any()}
    warnings = tuple(text for text, applies in doubts.items() if applies)
    return replace(fit, warnings=warnings, support=support, covariance=_covariance(network, support, effects))


def _effects_regression(network: FittedNetwork) -> tuple[Mask, Moments]:
    """The nodes whose effects on the outcome are estimated, and the least squares that gives them.

    They are all that the study allows, not the fitted parents: where the search misses an arc, the effect would be
    exactly zero, and where it finds one, too large.
    """
    causes, detrends = possible_causes(network.model), network.model.trend != "none"
    moments = network.regression(network.whitened if detrends else network.folded, causes, detrends)
    if moments.degrees_of_freedom - causes.sum() >= FEWEST_SPARE_ROWS:
        return causes, moments
    causes &= network.arcs[OUTCOME] | (np.arange(len(causes)) < len(network.model.names))
    return causes, network.regression(network.folded, causes, detrends)


def estimated_effects(network: FittedNetwork, options: FitOptions) -> tuple[Mask, Floats]:
    """The nodes with an effect, and (1 + draw, node) effects in standard deviations: the estimate, then its draws."""
    causes, moments = _effects_regression(network)
    years = len(moments.years)
    estimate = draws = reweighted(moments, np.ones((1, years)), RIDGE)
    if options.final:
        bootstrap = reweighted(moments, bootstrap_weights(options.rng, options.draws, years), RIDGE)
        factors = widening(options.rng, options.draws, bootstrap.slopes, without_each_year(moments).slopes)
        # A jackknife overstates the variance by rows / spare, which is near 2 for one region's thirty years.
        rows, spare = np.count_nonzero(moments.weights), max(moments.degrees_of_freedom - causes.sum(), 1)
        tails = stdtrit(min(spare, years - 1), 0.975) / stdtrit(years - 1, 0.975)
        draws = stretched(estimate, bootstrap, factors * tails * np.sqrt(spare / rows))
    effects = np.zeros((1 + len(draws), len(causes)))
    effects[:, causes] = np.concatenate([estimate.slopes, draws.slopes])
    return causes, effects


def lasting_change(network: FittedNetwork, effects: Floats) -> Posterior:
    """The response to weather that differs alike in every year, as a linear predictor in real units."""
    scale, lines = network.normals.scale, network.normals.lines
    slopes = (effects.reshape(len(effects), -1, len(scale)).sum(axis=1) * scale[OUTCOME] / scale)[:, OUTCOME + 1 :]
    weights = np.insert(-slopes, OUTCOME, 1, axis=1)  # normal weather gives the normal yield
    every = Parameters(slopes, weights @ lines.level, np.tensordot(weights, lines.trend, 1), np.zeros((len(slopes), 0)))
    return Posterior(network.design, network.normals.timeline, every.take(slice(1)), every.take(slice(1, None)))


def _covariance(network: FittedNetwork, support: Support, effects: Floats) -> Floats:
    """The nodes' covariance under the fitted graph and those of resamples, with the outcome answering to `effects`."""
    graphs = NodeRegressions.joined([network.parameters, support.draws])
    in_turn = np.append(0, 1 + np.arange(len(effects) - 1) % len(support.draws.variance))
    covariance = joint(graphs).covariance[in_turn]
    with_outcome = (covariance @ effects[..., None])[..., 0]
    with_outcome[:, OUTCOME] = (with_outcome * effects).sum(axis=1) + graphs.variance[in_turn, OUTCOME]
    covariance[:, OUTCOME] = covariance[:, :, OUTCOME] = with_outcome
    return covariance


@dataclass(frozen=True)
class NetworkForecaster:
    """Predicts a year from what is known of those before it and, with a `design`, from its own weather."""

    design: Nodes | None
    outcome: Outcome
    normals: Normals
    years: Integers
    priors: Gaussian
    """[year, region] the law of the anomalies, given earlier years."""
    parents: int
    """How many the outcome has."""
    rows: float
    """The effective number that the network was fitted to."""
    shared: float
    """The correlation between two regions' errors in one year."""

    @classmethod
    def of(cls, network: FittedNetwork, seasons: Weather, wanted: Iterable[int]) -> Self:
        """For years as far as those `wanted`. The past is the network's own panel, and the weather of `seasons`."""
        ends = [*wanted, *network.years, seasons.year.min()]
        years = np.arange(min(ends), max(ends) + 1)
        values = np.insert(network.design.matrix(seasons), OUTCOME, np.nan, axis=1)
        known = as_series(values, seasons, len(network.series), years)
        fitted = network.years - years[0]
        known[:, fitted] = np.where(np.isnan(network.series), known[:, fitted], network.series)
        laws = list(slide(network.parameters, network.normals.anomalies(known, years)))
        priors = Gaussian(np.stack([it.mean for it in laws]), np.stack([it.covariance for it in laws]))
        size = int(network.arcs[OUTCOME].sum()), float(network.effective.count[0])
        return cls(network.design, network.outcome, network.normals, years, priors, *size, network.shared_residual)

    def expected(self, weather: Weather) -> Floats:
        return self.outcome.as_yield(self._mean_and_sd(weather)[0], weather)

    def simulate(self, rng: np.random.Generator, count: int, weather: Weather) -> Floats:
        """Draws from Student's t, of whose variance a share is common to all regions."""
        centre, sd = self._mean_and_sd(weather)
        # The normals and coefficients are estimates too, which matters with thirty rows.
        sd = sd * np.sqrt(1 + self.normals.leverage(weather.year) + self.parents / self.rows)
        freedom = max(self.rows - self.parents - self.normals.timeline.degree - 1, 3)
        errors = rng.normal(0, self.shared**0.5, (count, 1)) + rng.normal(0, (1 - self.shared) ** 0.5, (count, len(sd)))
        return self.outcome.as_yield(centre + errors * sd * student_scale(rng, count, freedom)[:, None], weather)

    def _mean_and_sd(self, weather: Weather) -> tuple[Floats, Floats]:
        year, scale = weather.year - self.years[0], self.normals.scale
        normal = self.normals.at(self.years)[weather.region, year]
        law = Gaussian(self.priors.mean[year, weather.region], self.priors.covariance[year, weather.region])
        if self.design:
            law = condition(law, (np.insert(self.design.matrix(weather), OUTCOME, np.nan, axis=1) - normal) / scale)
        sd = np.sqrt(law.covariance[:, OUTCOME, OUTCOME])
        return normal[:, OUTCOME] + scale[OUTCOME] * law.mean[:, OUTCOME], scale[OUTCOME] * sd
