"""What a default fit has learnt, by cause: each year's departure from trend, and the sensitivity of each period."""

import numpy as np
import pandas as pd

from cropyield_cli import features
from cropyield_cli.models.default.design import HOT, SEVERE, DefaultDesign, anomalies
from cropyield_cli.models.default.recipe import TINY, Kind
from cropyield_cli.models.panel import Floats, Mask, Panel
from cropyield_cli.models.posterior import Posterior
from cropyield_cli.models.uncertainty import interval

MEASURES = {
    "heat": (HOT, "°C day above 29 °C"),
    "drought": ("deficit", "mm of unmet demand"),
    "excess water": ("surplus", "mm of overflow"),
    "warmth": ("temperature", "°C day"),
    "frost": ("frost_4", "°C day below 4 °C"),
}
"""The causes, and what each one's sensitivity is per."""
LEAST_SPREAD = 0.3
"""Of a measure in a period, in its own unit, below which no sensitivity is given."""
CAUSE_OF_KIND = {Kind.STRESS: "heat", Kind.WARMTH: "warmth", Kind.FROST: "frost", Kind.PREDICTOR: "predictors"}
CAUSE_OF_NAME = {"demand": "drought", "deficit": "drought", "surplus": "excess water"}
Belongings = dict[str, dict[int, Mask | bool]]
"""By cause, the place of each of its quantities, and the (period, row) cells in which that counts for it."""


def explain(panel: Panel, posterior: Posterior, design: DefaultDesign) -> dict[str, pd.DataFrame]:
    departures, slopes = design.matrix(panel.weather).T, posterior.estimate.slopes[0].astype(np.float32)
    rest = posterior.estimate.without_weather(posterior.timeline, panel.weather.region, panel.weather.year)[0]
    unexplained = panel.response - rest - slopes @ departures
    for some in np.array_split(departures, len(design.weather)):  # in place, as the terms are large
        some[:] = anomalies(panel, some)
    belongs = _belongings(design, dry=anomalies(panel, design.sums(panel.weather, "soil_water")[0]) < 0)
    return {
        "causes": _by_year(panel, _by_cause(slopes, design, departures, belongs) | {"unexplained": unexplained}),
        "sensitivity": _sensitivity(panel, posterior, design, departures, belongs),
    }


def _belongings(design: DefaultDesign, dry: Mask) -> Belongings:
    """Rain and soil water count as drought in a period whose soil is drier than usual, otherwise as excess water."""
    belongs: Belongings = {cause: {} for cause in (*MEASURES, "predictors")}
    for at, quantity in enumerate(design.quantities):
        if cause := CAUSE_OF_NAME.get(quantity.name) or CAUSE_OF_KIND.get(quantity.kind):
            belongs[cause][at] = True
        else:
            belongs["drought"][at], belongs["excess water"][at] = dry, ~dry
    return {cause: quantities for cause, quantities in belongs.items() if quantities}


def _by_cause(slopes: Floats, design: DefaultDesign, departures: Floats, belongs: Belongings) -> dict[str, Floats]:
    """(row,) effects, from (term, row) departures."""
    count, severe = design.period_terms, design.names.index(SEVERE)
    own, by_period = slopes[:count].reshape(design.shape), departures[:count].reshape(*design.shape, -1)
    parts = np.zeros((len(belongs), departures.shape[1]))
    for part, quantities in zip(parts, belongs.values(), strict=True):
        for at, where in quantities.items():
            part += (np.einsum("kp,kpr->pr", own[:, at], by_period[:, at]) * where).sum(axis=0)
    # A severe loss is shared among the causes as the rest of the loss is; its absence, as the rest of the gain is.
    loss = slopes[severe] * departures[severe]
    blame = np.maximum(parts * np.sign(loss), 0) + TINY
    by_cause = dict(zip(belongs, parts + loss * blame / blame.sum(axis=0), strict=True))
    if severe > count:
        by_cause["warmth"] += slopes[count:severe] @ departures[count:severe]
    return by_cause | ({"covariates": slopes[severe + 1 :] @ departures[severe + 1 :]} if design.covariates else {})


def _by_year(panel: Panel, by_cause: dict[str, Floats]) -> pd.DataFrame:
    share = _area(panel) / np.bincount(panel.year_index, _area(panel))[panel.year_index]
    effects = np.array([np.bincount(panel.year_index, share * effect) for effect in by_cause.values()])
    years, causes = panel.years.repeat(len(by_cause)), list(by_cause) * len(panel.years)
    return pd.DataFrame({"year": years, "cause": causes, "effect": effects.T.ravel()})


def _sensitivity(
    panel: Panel, posterior: Posterior, design: DefaultDesign, departures: Floats, belongs: Belongings
) -> pd.DataFrame:
    """The slope of a period's effect, for each cause, on that period's measure of it; within regions, by area."""
    slopes, count = np.vstack([posterior.estimate.slopes, posterior.draws.slopes]), design.period_terms
    by_period, share = departures[:count].reshape(*design.shape, -1), _area(panel) / _area(panel).sum()
    periods, tables = np.array(features.period_values(design.periods)), []
    for cause, (measure, per) in MEASURES.items():
        values, moves = anomalies(panel, design.sums(panel.weather, measure)[0]), np.zeros(design.shape)
        squares, weighted = values**2 @ share, values * share.astype(np.float32)
        varies = (squares > LEAST_SPREAD**2) & (cause in belongs)
        for at, where in belongs.get(cause, {}).items():
            moves[:, at] = np.vecdot(by_period[:, at], weighted * where)
        effects = np.einsum("dkqp,kqp->dp", slopes[:, :count].reshape(-1, *design.shape), moves)
        effects = effects[:, varies] / squares[varies]
        if measure == "temperature" and measure in design.weather:
            effects += slopes[:, [count]] / panel.weather.feature("days").mean()
        lower, upper = interval(effects[1:])
        columns = {"cause": cause, "effect": effects[0], "lower": lower, "upper": upper, "per": per}
        tables.append(pd.DataFrame({features.period_column(design.periods): periods[varies]} | columns))
    return pd.concat(tables, ignore_index=True)


def _area(panel: Panel) -> Floats:
    """A year without any area counts its regions alike."""
    return np.maximum(panel.area, 1e-9)
