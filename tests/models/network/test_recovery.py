import numpy as np
import pytest

from cropyield_cli.errors import UserError
from cropyield_cli.models.network.bootstrap import assess, averaged_network
from cropyield_cli.models.network.family import estimated_effects, fit_network, lasting_change
from cropyield_cli.models.uncertainty import interval
from tests.models.network.simulated import (
    TRENDS,
    TRUE_ARCS,
    fitted_arcs,
    known_network,
    learnt,
    named,
    panel_of,
    settings,
    trending_series,
)
from tests.panels import fit_options


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("restrict", ["mmpc", "si-hiton-pc"])
@pytest.mark.parametrize(("regions", "years"), [(1, 400), (20, 30)])
def test_a_known_network_is_recovered(rng, restrict, regions, years):
    model = settings(restrict=restrict, alpha=0.01)
    assert fitted_arcs(learnt(model, known_network(rng, regions, years))) == TRUE_ARCS


@pytest.mark.parametrize("resample", ["blocks", "rows"])
def test_the_bootstrap_supports_the_true_arcs_alone(rng, resample):
    model = settings(resamples=300, resample=resample, alpha=0.01)
    network = learnt(model, known_network(rng, 10, 25))
    support = assess(network, rng, workers=1)
    assert named(network, support.supported) == {("rain", "yield"), ("heat_lag1", "yield")}
    assert named(network, averaged_network(support.strengths, 0.85)) == TRUE_ARCS


@pytest.mark.parametrize("search", ["exact", "pso", "natural-pso"])
def test_searches_of_the_past_find_the_lagged_arcs_beside_a_required_one(rng, search):
    model = settings(search=search, order=2, require={"source": "rain", "target": "yield"})
    assert fitted_arcs(learnt(model, known_network(rng, years=500))) == TRUE_ARCS


@pytest.mark.parametrize("trend", ["curved", "random walk"])
def test_unrelated_series_with_slow_swings_seldom_have_a_supported_arc(rng, trend):
    model = settings(resamples=100)
    found = [assess(learnt(model, trending_series(rng, trend, 25, 4)), rng, 1) for _ in range(30)]
    assert sum(it.supported.any() for it in found) <= 3
    assert sum((it.strengths.strength[it.tested] > 0.5).any() for it in found) > 10


@pytest.mark.parametrize("trend", TRENDS)
@pytest.mark.parametrize(("regions", "lag"), [(1, 0), (1, 1), (6, 0)])
def test_intervals_hold_an_effect_too_weak_for_the_search(rng, trend, regions, lag):
    held = []
    for seed in range(60):
        values = trending_series(rng, trend, variables=4) + 0.5 * rng.normal(size=(regions, 31, 4)) * (regions > 1)
        values[:, 1:, 0] += 0.3 * (values[:, 1 - lag : 31 - lag, 1] - 30)
        network = learnt(settings(), values)
        posterior = lasting_change(network, estimated_effects(network, fit_options(seed, draws=200))[1])
        lower, upper = interval(posterior.draws.slopes)
        rain = posterior.design.names.index("rain")
        assert (lower < upper).all()
        held.append(lower[rain] < 0.3 < upper[rain])
    assert np.mean(held) >= 0.85


@pytest.mark.parametrize("search", ["dmmhc", "pso"])
def test_neither_the_order_nor_the_names_of_the_variables_change_anything(rng, search):
    values = known_network(rng, years=40)
    values[..., 2] += values[..., 1] / 50

    def fitted(names, columns):
        model = settings(variables=names, resamples=100, search=search)
        return fit_network(panel_of(values[..., [0, *columns]], names), model, fit_options(last_year=2030))

    first, second = fitted(["a", "b", "c"], [1, 2, 3]), fitted(["a", "b", "c"], [3, 2, 1])
    assert first.network.model.variables == tuple(
        {"a": "c", "c": "a"}.get(it, it) for it in second.network.model.variables
    )
    assert np.array_equal(first.network.graph, second.network.graph)
    np.testing.assert_allclose(first.support.strengths.direction, second.support.strengths.direction)
    np.testing.assert_allclose(first.posterior.draws.slopes, second.posterior.draws.slopes)


def test_an_arc_that_the_data_cannot_direct_is_marked(rng):
    values = rng.normal(size=(1, 300, 4)) + 30
    values[..., 2] += values[..., 1]
    values[..., 0] += values[..., 3]
    network = learnt(settings(alpha=0.001), values)
    assert {frozenset(it) for it in named(network, network.reversible)} == {frozenset({"rain", "heat"})}
    assert ("wind", "yield") in fitted_arcs(network)


def test_arcs_can_be_required_forbidden_or_given(rng):
    values, wind = known_network(rng), {"source": "wind", "target": "yield", "lag": 1}
    ruled = settings(require=wind, forbid={"source": "heat", "target": "yield"}, intra=False, alpha=0.01)
    assert fitted_arcs(learnt(ruled, values)) == {
        ("wind_lag1", "yield"),
        ("yield_lag1", "yield"),
        ("wind_lag1", "wind"),
    }
    given = settings(structure=[wind])
    assert fitted_arcs(learnt(given, values)) == {("wind_lag1", "yield")}


def test_yield_drives_weather_only_if_that_is_allowed(rng):
    values = rng.normal(size=(1, 100, 4))
    values[0, 1:, 1] += values[0, :-1, 0]
    for allowed in (False, True):
        model = settings(yield_to_weather=allowed)
        assert (("yield_lag1", "rain") in fitted_arcs(learnt(model, values))) == allowed


def test_a_short_record_supports_nothing(rng):
    model = settings(resamples=100)
    support = assess(learnt(model, known_network(rng, 30, 8)), rng, workers=1)
    assert support.strengths.strength[0, 1:4].max() == 1
    assert not support.supported.any()


def test_data_that_cannot_be_learnt_from_are_named(rng):
    values = known_network(rng, years=30)
    with pytest.raises(UserError, match=r"too few years for the variables.* need 10 rows .* there are 8 from 8"):
        learnt(settings(), values[:, :9])
    values[..., 3] = np.roll(values[..., 1], 1, axis=1)
    with pytest.raises(UserError, match=r"(wind|rain_lag1).*(wind|rain_lag1) determine one another"):
        learnt(settings(trend="none"), values)
    values[..., 0] = 7
    with pytest.raises(UserError, match="the yield is constant"):
        learnt(settings(), values)


@pytest.mark.parametrize("wind", [np.full(30, 2.1), np.arange(30) == 7])
def test_a_variable_that_hardly_varies_is_left_out_by_name(rng, wind):
    values = known_network(rng, years=30)
    values[..., 3] = wind
    network = learnt(settings(require={"source": "wind", "target": "yield"}), values)
    assert list(network.left_out) == ["wind"]
    assert set(network.design.names) == {"rain", "heat"}


def test_a_short_record_says_that_it_leaves_earlier_years_to_the_search(rng):
    fit = fit_network(panel_of(known_network(rng, years=14)), settings(resamples=100), fit_options())
    assert any("too short to estimate the effect of every variable" in it for it in fit.warnings)
    assert fit.posterior.draws.slopes.std(axis=0).all()


def test_singular_resamples_are_counted(rng):
    values = known_network(rng, years=30)
    values[..., 3] = np.isin(np.arange(30), [5, 20])
    model = settings(trend="none", resamples=200)
    support = assess(learnt(model, values), rng, workers=1)
    assert 10 < support.skipped < 100
    assert np.isfinite(support.strengths.strength).all()
    assert np.isfinite(support.draws.coefficients).all()


def test_resamples_with_too_few_rows_for_a_given_structure_are_counted(rng):
    every_lag = [{"source": name, "target": "yield", "lag": lag} for name in ("rain", "heat", "wind") for lag in (0, 1)]
    model = settings(structure=every_lag, resamples=200)
    support = assess(learnt(model, known_network(rng, years=15)), rng, workers=1)
    assert 0 < support.skipped == 200 - len(support.draws.variance)
    assert (support.draws.variance > 0).all()
