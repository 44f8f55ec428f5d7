from dataclasses import replace

import numpy as np
import pytest

from cropyield_cli.errors import UserError
from cropyield_cli.models.least_squares import fit_ols
from cropyield_cli.models.spatial.mesh import Mesh, flattened
from cropyield_cli.models.uncertainty import interval
from cropyield_cli.study.families.least_squares import OlsModel
from tests.models.spatial.fitting import FAMILIES, fitted
from tests.panels import TRUTH, eastern_panel, fit_options, simulated_panel

both_families = pytest.mark.parametrize("family", FAMILIES)
both_errors = pytest.mark.parametrize("errors", ["independent", "year-shocks"])


def held_out(fit, test):
    """(draw, row) predictive draws for one year."""
    drawn = fit.posterior.drawn(test.weather)
    return drawn + fit.noise.draw(np.random.default_rng(0), len(drawn), test.weather, test.area)


def covers(draws, truth):
    lower, upper = interval(draws)
    return (lower <= truth) & (truth <= upper)


@both_families
@both_errors
def test_a_final_fit_sums_up_ess_independent_draws_and_keeps_some(family, errors):
    fit = fitted(simulated_panel(), family, draws=700, final=True, errors=errors)
    slopes = fit.posterior.draws.slopes
    assert fit.facts["ess_min"] == fit.facts["draws_made"] == 10_000
    assert abs(np.corrcoef(slopes[1:, 1], slopes[:-1, 1])[0, 1]) < 0.12
    assert 0 < np.abs(fit.by_term["sd"] / slopes.std(axis=0, ddof=1) - 1).max() < 0.12
    assert len(np.unique(fit.posterior.draws.slopes[:, 0])) == len(fit.scalars["tau"]) == 700
    assert fit.facts["sigma"] == pytest.approx(np.hypot(0.05, 0.05), rel=0.5)


@pytest.mark.parametrize(("family", "given"), [("county-intercepts", {}), ("picar", {"mesh": 20, "rank": 6})])
def test_year_shocks_cover_slopes_and_totals_where_independent_errors_do_not(family, given):
    covered = {"year-shocks": [], "independent": []}
    for seed in range(30):
        panel = simulated_panel(seed, regions=60, years=16, shock=0.1)
        test = panel.in_years([1997])
        for errors, found in covered.items():
            fit = fitted(panel.take(panel.weather.year != 1997), family, seed, errors=errors, **given)
            slopes = covers(fit.posterior.draws.slopes, list(TRUTH.values()))
            found.append([slopes.mean(), covers(held_out(fit, test).mean(axis=1), test.response.mean())])
    assert np.mean(covered["year-shocks"], axis=0).min() >= 0.85
    assert np.mean(covered["independent"], axis=0).max() < 0.7


def test_year_shocks_are_no_wider_than_needed_when_years_share_nothing():
    panel = simulated_panel(years=40, shock=0)
    panel = replace(panel, response=panel.response + np.random.default_rng(1).normal(0, 0.3, len(panel)))
    fits = [fitted(panel, "county-intercepts", draws=2000, errors=it) for it in ("year-shocks", "independent")]
    shocks, plain = (fit.posterior.drawn(panel.weather).std(axis=0) for fit in fits)
    assert np.mean(shocks / plain) == pytest.approx(1, abs=0.1)


def test_picars_slopes_allow_for_lasting_differences_that_its_patterns_miss():
    """Each region's rain is its own, year after year, so more years do not average its effect away."""
    panel = simulated_panel(regions=80, shock=0)
    rain = np.random.default_rng(1).uniform(0, 300, (80, 1))[panel.weather.region]
    panel.weather.by_period["precip"] += rain
    given = {"mesh": 10, "rank": 2, "terms": {"only": ["precip"]}}
    slopes, sds = [], []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        response = rng.normal(size=80)[panel.weather.region] + rng.normal(0, 0.1, len(panel))
        posterior = fitted(replace(panel, response=response), "picar", **given).posterior
        slopes.append(posterior.estimate.slopes[0, 0])
        sds.append(posterior.draws.slopes.std())
    assert np.mean(sds) == pytest.approx(np.std(slopes), rel=0.35)


@both_families
def test_results_depend_neither_on_year_zero_nor_on_the_yields_unit(family):
    panel = simulated_panel()
    moved = replace(panel, weather=replace(panel.weather, year=panel.weather.year - 150), response=panel.response * 60)
    first, second = (fitted(it, family, response="level").posterior.expected(it.weather) for it in (panel, moved))
    assert second == pytest.approx(first * 60, rel=1e-7)


@both_errors
def test_picar_predicts_regions_without_yields_from_their_neighbours(errors):
    panel = simulated_panel(regions=150, years=10)
    smooth = np.sin(panel.places.lon / 1.5) + np.cos(panel.places.lat)
    panel = replace(panel, response=panel.response + smooth[panel.weather.region])
    hidden, misses = panel.weather.region % 5 == 0, {}
    test = panel.take(hidden & (panel.weather.year == 1995))
    for family in FAMILIES:
        fit = fitted(panel.take(~hidden), family, errors=errors)
        misses[family] = np.std(test.response - fit.posterior.expected(test.weather))
        assert covers(held_out(fit, test), test.response).mean() > 0.75
    assert misses["picar"] < misses["county-intercepts"] / 2


@both_families
def test_a_group_without_yields_gets_no_prediction(family):
    panel = simulated_panel()
    posterior = fitted(panel.take(panel.places.group[panel.weather.region] > 0), family).posterior
    assert (np.isnan(posterior.draws.level) == (panel.places.group == 0)).all()


def test_the_search_scores_180_combinations_as_least_squares_on_the_rows_does():
    panel = simulated_panel(regions=400, years=6, groups=1)
    fits = {it: fitted(panel, "picar", select=it, trend="none", errors="independent") for it in ("aic", "bic")}
    assert fits["bic"].facts["rank"] < fits["aic"].facts["rank"]
    for name, fit in fits.items():
        table = fit.tables["mesh_search"]
        (chosen,) = table[table["chosen"]].to_dict("records")
        assert (len(table), chosen[name]) == (180, table[name].min())
        points = flattened(panel.places.positions)
        mesh = Mesh.around(points, fit.facts["mesh"])
        basis = (mesh.projector(points) @ mesh.moran_basis(300))[panel.weather.region, : fit.facts["rank"]]
        terms = fit.posterior.design.matrix(panel.weather)
        design = np.column_stack([np.ones(len(panel)), terms / terms.std(axis=0), basis])
        squares, rows = np.linalg.lstsq(design, panel.response)[1][0], len(panel)
        penalty = (design.shape[1] + 1) * {"aic": 2, "bic": np.log(rows)}[name]
        assert chosen[name] == pytest.approx(rows * (np.log(2 * np.pi * squares / rows) + 1) + penalty)


def test_a_rank_beyond_the_mesh_is_refused():
    with pytest.raises(UserError, match=r"`rank` is 90, .* only \d+ smooth patterns"):
        fitted(simulated_panel(), "picar", rank=90)


@both_families
@both_errors
@pytest.mark.parametrize(("regions", "groups"), [(1, 1), (2, 1), (6, 6), (8, 2)])
def test_few_regions_on_a_line_are_fitted(family, errors, regions, groups):
    panel = simulated_panel(regions=regions, groups=groups)
    panel = replace(panel, places=replace(panel.places, lat=np.full(regions, 40.0)))
    fit = fitted(panel, family, final=True, errors=errors, ess=100)
    assert np.abs(fit.posterior.drawn(panel.weather) - panel.response).mean() < 0.15
    assert bool(fit.warnings) == (regions - groups < 3)


@both_families
@pytest.mark.parametrize(
    "given",
    [
        {"trend": "none", "year_zero": 1980},
        {"trend": "linear", "year_effects": True},
        {"terms": {"by": "month", "interactions": True}},
        {"terms": {"only": ["edd"]}},
    ],
)
def test_every_design_gives_slopes_near_those_of_least_squares(family, given):
    panel = simulated_panel()
    ours = fitted(panel, family, final=True, ess=100, **given).posterior
    plain = fit_ols(
        panel, OlsModel(family="ols", **{key: given[key] for key in given.keys() - {"year_zero"}}), fit_options()
    )
    assert ours.design == plain.posterior.design
    assert covers(ours.draws.slopes, plain.posterior.estimate.slopes[0]).all()


@both_families
def test_constant_and_collinear_terms_are_named_and_left_out(family):
    panel = simulated_panel()
    covariates = {"flat": np.ones(len(panel)), "rain": panel.weather.by_period["precip"].sum(axis=1) / 25.4}
    panel = replace(panel, weather=replace(panel.weather, covariates=covariates))
    fit = fitted(panel, family, terms={"covariates": ["flat", "rain"]})
    assert list(fit.left_out_terms) == ["flat", "rain"]
    assert fit.posterior.design.names == list(TRUTH)


def test_the_eastern_us_is_predicted_four_years_ahead(reference):
    panel = eastern_panel(reference)
    train, test = panel.in_years(range(1981, 2015)), panel.in_years(range(2015, 2019))
    county = fitted(train, "county-intercepts", draws=1000, response="level")
    picar = fitted(train, "picar", mesh=1300, rank=20, errors="independent", response="level")
    for fit, limit in ((county, 22.6), (picar, 25.2)):
        assert np.sqrt(np.mean((fit.posterior.expected(test.weather) - test.response) ** 2)) < limit
    years = [test.in_years([year]) for year in test.years]
    assert sum(covers(held_out(county, it) @ it.area, it.response @ it.area) for it in years) >= 3
