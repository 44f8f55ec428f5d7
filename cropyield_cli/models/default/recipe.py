"""The default model's recipe: the quantities that it uses, and every constant that was chosen and is not learnt."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

TINY = 1e-24
"""Keeps a ratio defined where yields do not vary."""


class Kind(IntEnum):
    """A region has a gain for each: irrigation softens stress, and drainage an excess of water."""

    STRESS = 0
    WATER = 1
    WARMTH = 2
    FROST = 3
    PREDICTOR = 4


class Quantity(NamedTuple):
    """Something that is summed over each period of the season, and has a slope in each."""

    name: str
    unit: str
    kind: Kind
    harmful: bool
    """Its slopes may not be positive."""
    least_spread: float
    """A floor for the scale of its prior, so that what was seldom seen cannot get a huge slope."""
    prior: float = 1.0
    """The prior sd of its effect, against that of the other quantities."""


@dataclass(frozen=True)
class Recipe:
    """Any change here that moves a result is a new recipe: raise `study.families.default.RECIPE_NUMBER` with it."""

    # The terms
    quantities: tuple[Quantity, ...] = (
        Quantity("temperature", "°C day", Kind.WARMTH, False, 15),
        Quantity("frost_4", "°C day", Kind.FROST, True, 3, 2.0),
        Quantity("dd_10", "°C day", Kind.WARMTH, False, 3, 0.6),
        Quantity("dd_25", "°C day", Kind.STRESS, True, 3),
        Quantity("dd_29", "°C day", Kind.STRESS, True, 3),
        Quantity("dd_33", "°C day", Kind.STRESS, True, 1.5, 1.5),
        Quantity("hot_and_dry", "°C day", Kind.STRESS, True, 2, 1.5),
        Quantity("demand", "mm", Kind.STRESS, False, 3, 0.6),
        Quantity("deficit", "mm", Kind.STRESS, True, 3),
        Quantity("surplus", "mm", Kind.WATER, True, 5),
        Quantity("precip", "mm", Kind.WATER, False, 10),
        Quantity("precip^2", "mm²", Kind.WATER, True, 500),
        Quantity("soil_water", "day at capacity", Kind.WATER, False, 1),
        Quantity("soil_water^2", "(day at capacity)²", Kind.WATER, True, 6),
    )
    predictor_prior: float = 6.0
    hardly_varies: float = 0.1
    """The share of its `least_spread` below which a quantity is left out."""
    alike_climates: float = 1.0
    """°C. Regions whose mean seasons span less share one set of slopes."""
    alike_starts: int = 7
    """Days. Seasons whose starts span more are lined up by their own start."""
    severe_from: float = 1.0
    """Standard deviations beyond a region's usual loss."""

    # The prior of the slopes
    smooth_days: float = 45.0
    rough_variance: float = 0.1
    """Of a period's own slope, beside a variance of 1 that is smooth in time."""
    steady_variance: float = 3.0
    """Of a slope that holds all season."""
    shared_harm: float = 0.3
    """The covariance of two harmful quantities' slopes."""
    sd_per_degree: float = 0.1
    """How a slope may differ between regions whose seasons are 1 °C apart, as a share of its own prior sd."""
    learnt_emphasis: float = 0.6
    """The share of a period's prior variance that follows the size of its slopes in the pass before."""
    warmth_sd: tuple[float, float] = (0.05, 0.005)
    """Of the share of yield gained for each °C of the season's mean, and for each °C²."""
    warmth_variance: float = 2.0
    """Their further variance, which is shrunk with that of the slopes by period."""
    severe_sd: float = 0.5
    """Of the share by which a severe loss is worse than the other terms add up to."""
    sharing_rows: float = 0.1
    """The share of a year's rows that count as one against that prior."""
    covariate_penalty: float = 1e-4
    """For each row."""

    # The fit
    area_power: float = 0.4
    """A yield's precision grows as this power of its harvested area."""
    area_range: float = 100.0
    """Areas count as no more than this many times the median, and no less than its inverse."""
    shock_variance: float = 3.0
    """Of the shock that a year's regions share, against that of the mean of their own noise."""
    trend_ridge: float = 0.2
    """Keeps the trend of a region with one or two years defined."""
    strengths: tuple[float, float, int] = (0.3, 1000, 8)
    """Of the penalty: the least, the most and how many, for each of a year's rows and `penalty_rows` more."""
    penalty_rows: float = 12.0
    blocks: int = 8
    votes: int = 2000
    passes: int = 2
    tail_freedom: float = 5.0
    neighbours: int = 16
    gain_range: tuple[float, float] = (0.1, 3.0)
    gain_noise: float = 0.6
    """The share of the scatter between years that counts as noise when gains are pooled."""
    local_memory: float = 0.4
    """The weight of the next year's residual in a region's local swing; later years count as its powers."""
    local_prior_years: float = 1.0
    step_variances: tuple[float, ...] = (0.003, 0.01, 0.03, 0.1, 0.3, 1, 3)
    """Candidates for technology's lasting yearly step, against the variance of a year's passing shock."""
    trend_variances: tuple[float, ...] = (0, 1, 10, 100, 10_000)
    """The same for the trend in a decade."""

    # Uncertainty
    plausible: tuple[float, float] = (0.4, 1.3)
    """The sd of the effect that true slopes could have: multiples of the response's and the fitted effect's sd."""
    form_error: float = 0.05
    """The sd of the error in the effect of 1 °C that the model's form makes, against the sd of the weather's effect."""
    optimism: float = 3.0
    """Years. The jackknife holds the weights, gains and penalty fixed, so it is widened by this share of the record."""
    flattery_powers: tuple[float, float] = (0.65, 0.25)
    """Its errors, in regions and in totals, are widened by these powers of their ratio to the fitted errors."""
    most_flattery: float = 1.5
    prior_rows: float = 100.0
    """The weight of the assumption that errors are alike in all rows, and symmetric."""
    furthest_spread: float = 3.0
    """Standard deviations of the weather's effect past which errors are not widened further."""
    least_shock: float = 0.2
    """The share of a total's error variance that stays noise, however unsure the parameters are."""
    least_drawn: float = 0.4
    """The share of the parameters' variance that a prediction keeps, however small past errors were."""


RECIPE = Recipe()
