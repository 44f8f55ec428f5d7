"""Intervals against a known truth, on simulated panels whose regions share each year's shock."""

import numpy as np
import pytest

from cropyield_cli.fit.predictions import Predictions, predict_held_out
from cropyield_cli.fit.scores import covered
from cropyield_cli.models import responses
from cropyield_cli.models.families import fit_family
from cropyield_cli.models.uncertainty import interval
from cropyield_cli.study.families.least_squares import OlsModel
from tests.panels import TRUTH, fit_options, simulated_panel


def shares_held(errors):
    """Of the true coefficients, of held-out yields and of held-out yearly totals."""
    settings, coefficients, years = OlsModel(family="ols", errors=errors), [], []
    for seed in range(40):
        panel = simulated_panel(seed, shock=0.08)
        test = panel.years[[4, 12, 20]]
        fit = fit_family(panel.in_years(np.setdiff1d(panel.years, test)), settings, fit_options(seed, 200))
        lower, upper = interval(fit.posterior.draws.slopes)
        coefficients.append((lower < list(TRUTH.values())) & (list(TRUTH.values()) < upper))
        years += predict_held_out(fit, panel.in_years(test), "log", np.random.default_rng(seed))
    held_out = Predictions.join(years)
    return np.mean(coefficients), covered(held_out.rows).mean(), covered(held_out.totals).mean()


def test_year_shock_intervals_hold_what_they_claim():
    assert shares_held("year-shocks") == pytest.approx((0.95, 0.95, 0.95), abs=0.045)


def test_independent_errors_are_far_too_sure_of_coefficients_and_totals():
    coefficients, _, totals = shares_held("independent")
    assert coefficients < 0.75
    assert totals < 0.6


@pytest.fixture(scope="module")
def exact():
    panel = simulated_panel(shock=0, noise=1e-7)
    return fit_family(panel, OlsModel(family="ols"), fit_options()).posterior, panel


def test_the_temperature_response_rises_to_the_threshold_and_then_falls(exact):
    effect = responses.temperature_response(*exact).set_index("temperature")["effect"]
    expected = [0, 10 * TRUTH["gdd"], 19 * TRUTH["gdd"] + 6 * TRUTH["edd"]]
    np.testing.assert_allclose(effect[[5, 20, 35]], expected, atol=1e-6)


def test_the_curve_of_a_model_by_month_bends_at_the_threshold_without_a_jump():
    panel = simulated_panel()
    posterior = fit_family(panel, OlsModel(family="ols", terms={"by": "month"}), fit_options()).posterior
    steps = responses.temperature_response(posterior, panel).set_index("temperature")["effect"].diff()
    np.testing.assert_allclose(steps[[30, 31, 32]], steps[35], rtol=1e-6)


def test_the_rain_response_peaks_where_the_parabola_does(exact):
    curve = responses.rain_response(*exact).set_index("precip")["effect"]
    assert curve.idxmax() == pytest.approx(-TRUTH["precip"] / (2 * TRUTH["precip^2"]), abs=curve.index.diff()[1])


def test_marginal_effects_follow_the_interactions():
    panel = simulated_panel()
    posterior = fit_family(
        panel, OlsModel(family="ols", terms={"by": "month", "interactions": True}), fit_options()
    ).posterior
    slope = dict(zip(posterior.design.names, posterior.estimate.slopes[0], strict=True))
    effects = responses.marginal_effects(posterior, panel).set_index(["term", "month", "rain_percentile"])["effect"]
    rain = np.percentile(panel.weather.by_period["precip"][:, 1], 25)
    for heat in ("gdd", "edd"):
        by_hand = slope[f"{heat}_07"] + slope[f"{heat}_07:precip_07"] * rain + slope[f"{heat}_07:precip_07^2"] * rain**2
        assert effects[heat, 7, 25] == pytest.approx(by_hand)
