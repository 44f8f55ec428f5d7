"""A network's predictions, in the form in which validation and the outlook take any family's."""

from dataclasses import dataclass

import numpy as np

from cropyield_cli.models.network.design import Nodes
from cropyield_cli.models.network.forecast import slide
from cropyield_cli.models.network.gaussian import Normal, condition
from cropyield_cli.models.network.model import Network
from cropyield_cli.models.network.series import OUTCOME, Series
from cropyield_cli.models.panel import Floats, Integers, Weather
from cropyield_cli.models.posterior import Fit, Parameters, Posterior, Timeline

MEMORY = 10
"""Years, beyond the order, that a prediction looks back for values to bridge a gap."""


def forecaster(network: Network, known: Series, years: Integers, nodes: Nodes | None) -> Fit:
    """For `years`, from what is `known` of those before each and, with `nodes`, from the season's own weather."""
    order = len(network.graph) // known.values.shape[2] - 1
    window = (known.years >= years.min() - order - MEMORY) & (known.years <= years.max())
    anomalies = network.normals.anomalies(known.values[:, window], known.years[window])
    laws = [
        law
        for year, law in zip(known.years[window], slide(network.parameters, anomalies), strict=True)
        if year in years
    ]
    priors = Normal(np.stack([it.mean for it in laws]), np.stack([it.covariance for it in laws]))
    forecasts = _Forecasts(network, known, years, priors, nodes)
    # The forecast is the one term, and its slope is 1.
    identity = Parameters(np.ones((1, 1)), np.zeros((1, len(known.groups))), np.zeros((1, 1, 0)), np.zeros((1, 0)))
    timeless = Timeline(0, 0, np.zeros_like(known.groups), years[:0])
    return Fit(Posterior(forecasts, timeless, identity, identity), noise=forecasts)


@dataclass(frozen=True)
class _Forecasts:
    network: Network
    known: Series
    years: Integers
    priors: Normal
    """[year, region]: the law of the anomalies, given earlier years."""
    nodes: Nodes | None
    names = units = ("forecast",)

    def matrix(self, weather: Weather) -> Floats:
        return self.known.per_area(self._outcome(weather)[0], weather)[:, None]

    def draw(self, rng: np.random.Generator, count: int, weather: Weather, area: Floats) -> Floats:
        """Student's t, of which a share is common to all regions."""
        centre, sd = self._outcome(weather)
        network, shared = self.network, self.network.shared_residual
        # The normals and coefficients are estimates too, which matters with thirty rows.
        parents, rows = int(network.graph[OUTCOME]).bit_count(), network.effective.count[0]
        sd = sd * np.sqrt(1 + network.normals.leverage(weather.year) + parents / rows)
        freedom = max(rows - parents - network.normals.degree - 1, 3)
        errors = rng.normal(0, shared**0.5, (count, 1)) + rng.normal(0, (1 - shared) ** 0.5, (count, len(weather)))
        errors *= sd * np.sqrt(freedom / rng.chisquare(freedom, (count, 1)))
        return self.known.per_area(centre + errors, weather) - self.known.per_area(centre, weather)

    def _outcome(self, weather: Weather) -> tuple[Floats, Floats]:
        """Its mean and standard deviation in each row."""
        normals, year = self.network.normals, np.searchsorted(self.years, weather.year)
        normal = normals.at(self.years)[weather.region, year]
        law = Normal(self.priors.mean[year, weather.region], self.priors.covariance[year, weather.region])
        if self.nodes:
            seen = np.insert(self.nodes.matrix(weather), OUTCOME, np.nan, axis=1)
            law = condition(law, (seen - normal) / normals.scale)
        scale = normals.scale[OUTCOME]
        return normal[:, OUTCOME] + scale * law.mean[:, OUTCOME], scale * np.sqrt(law.covariance[:, OUTCOME, OUTCOME])
