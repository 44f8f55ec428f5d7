"""The posterior under independent errors, against outside references and the plain dense formulas."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cropyield_cli.models.spatial.mesh import Mesh, flattened
from cropyield_cli.models.uncertainty import interval
from tests.models.spatial.fitting import fitted
from tests.panels import eastern_panel, simulated_panel


def test_county_intercepts_match_quadrature_and_mcmcglmm(reference):
    panel, folder = eastern_panel(reference).in_years(range(1981, 2015)), reference / "oracles/panel"
    given = {"errors": "independent", "year_zero": 1980, "variance_prior": {"shape": 0.2, "rate": 0.2}}
    fit = fitted(panel, "county-intercepts", draws=12_000, response="level", **given)
    draws, intercept = fit.posterior.draws, fit.scalars["intercept"]
    gdd, edd, precip, precip2 = draws.slopes.T
    ours = {
        "intercept": intercept,
        "dd10": gdd * 1e3,
        "dd29": (edd - gdd) * 1e3,
        "p": precip * 1e3,
        "p2": precip2 * 1e6,
    }
    for at, state in enumerate(panel.places.groups):  # the reference counts time in units of 3.8 decades
        ours |= {f"t_{state}": draws.trend[:, at, 0] * 3.8, f"t2_{state}": draws.trend[:, at, 1] * 3.8**2}
    ours |= dict(zip(panel.places.ids, draws.level.T - intercept, strict=True))
    ours |= {"county_variance": fit.scalars["tau"] ** 2, "residual_variance": fit.scalars["sigma"] ** 2}

    tables = [
        pd.read_csv(folder / f"e_{it}.csv", index_col=0, dtype={"fips": str})
        for it in ("coefficients", "county_effects")
    ]
    variances = pd.DataFrame(json.loads((folder / "e_variances.json").read_text())["posterior"]).T.add_prefix("post_")
    theirs = pd.concat([*tables, variances])
    means, sds = np.array([(ours[name].mean(), ours[name].std()) for name in theirs.index]).T
    assert len(theirs) == 1876
    assert np.abs((means - theirs["post_mean"]) / theirs["post_sd"]).max() < 0.05
    assert np.abs(sds / theirs["post_sd"] - 1).max() < 0.05
    assert fit.posterior.estimate.slopes[0, 0] * 1e3 == pytest.approx(theirs["post_mean"]["dd10"], rel=1e-7)


def patterns(places, mesh, rank):
    points = flattened(places.positions)
    triangles = Mesh.around(points, mesh)
    return triangles.projector(points) @ triangles.moran_basis(rank)


def dense_posterior(panel, terms, random, year_effects, rate):
    """Means and standard deviations of the fitted values, by quadrature on the rows' whole covariance."""
    time, root = (panel.weather.year[:, None] - 2000) / 10, np.sqrt(panel.weight / panel.weight.mean())
    member = np.eye(len(panel.places.groups))[panel.places.group[panel.weather.region]]
    columns = [terms / terms.std(axis=0), member, member * time, member * time**2]
    columns += [np.eye(len(panel.years))[panel.year_index, 3:]] * year_effects
    fixed, random = np.hstack(columns) * root[:, None], random[panel.weather.region] * root[:, None]
    both, y, shape = np.hstack([fixed, random]), panel.response * root, (len(panel) - fixed.shape[1]) / 2 + 0.4
    densities, means, variances = [], [], []
    for ratio in np.exp(np.linspace(-8, 12, 80)):
        covariance = np.eye(len(y)) + ratio * random @ random.T
        inverse = np.linalg.inv(covariance)
        gram = fixed.T @ inverse @ fixed
        left = y - fixed @ np.linalg.solve(gram, fixed.T @ inverse @ y)
        total = left @ inverse @ left / 2 + rate + rate / ratio
        determinants = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(gram)[1]
        densities.append(-determinants / 2 - 0.2 * np.log(ratio) - shape * np.log(total))
        penalty = np.diag(np.repeat([0, 1 / ratio], [fixed.shape[1], random.shape[1]]))
        hat = both @ np.linalg.solve(both.T @ both + penalty, both.T)
        means.append(hat @ y / root)
        variances.append(np.diagonal(hat) * total / (shape - 1) / root**2)
    weights = np.exp(densities - np.max(densities))
    mean = np.average(means, 0, weights)
    return mean, np.sqrt(np.average(variances + (means - mean) ** 2, 0, weights))


@pytest.mark.parametrize("year_effects", [False, True])
@pytest.mark.parametrize("family", ["county-intercepts", "picar"])
def test_a_weighted_fit_matches_the_dense_formulas(family, year_effects):
    panel = simulated_panel(regions=16, years=9, groups=2)
    panel = replace(panel, weight=panel.area)
    given = {"mesh": 12, "rank": 5} if family == "picar" else {}
    random = patterns(panel.places, **given) if given else np.eye(16)
    given |= {"errors": "independent", "year_effects": year_effects, "variance_prior": {"rate": 0.01}}
    posterior = fitted(panel, family, draws=8000, **given).posterior
    mean, sd = dense_posterior(panel, posterior.design.matrix(panel.weather), random, year_effects, 0.01)
    assert posterior.expected(panel.weather) == pytest.approx(mean, abs=1e-5)
    assert posterior.drawn(panel.weather).std(axis=0) == pytest.approx(sd, rel=0.04)


def test_picar_passes_simulation_based_calibration():
    """With the truth drawn from the prior, its rank among the draws is uniform. Under a flat prior any value serves."""
    panel, rng, ranks = simulated_panel(regions=20, years=6, groups=2), np.random.default_rng(0), []
    basis, edd = patterns(panel.places, 15, 6), panel.weather.feature("edd")
    given = {"mesh": 15, "rank": 6, "trend": "linear", "terms": {"only": ["edd"]}, "errors": "independent"}
    given |= {"response": "level"}
    panel, edd = panel.take(panel.weather.region > 0), edd[panel.weather.region > 0]  # region 0 has no yields
    for seed in range(200):
        sigma, tau = np.sqrt(2 / rng.gamma(3, size=2))
        level = 100 + basis @ rng.normal(0, tau, 6) + 3 * panel.places.group
        response = level[panel.weather.region] - 0.05 * edd + rng.normal(0, sigma, len(panel))
        prior = {"shape": 3, "rate": 2}
        fit = fitted(replace(panel, response=response), "picar", seed, 99, False, variance_prior=prior, **given)
        draws = fit.posterior.draws
        drawn = np.column_stack([*fit.scalars.values(), draws.slopes, draws.trend[:, 0], draws.level[:, :2]])
        ranks.append((drawn < [sigma, tau, -0.05, 0, *level[:2]]).sum(axis=0))
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 20, minlength=5)).pvalue > 0.005


@pytest.mark.parametrize("errors", ["independent", "year-shocks"])
@pytest.mark.parametrize("family", ["county-intercepts", "picar"])
def test_slopes_drawn_alone_scatter_as_those_of_whole_draws(family, errors):
    panel = simulated_panel(regions=16, years=14, groups=2)
    given = {"errors": errors, "year_zero": 2000} | ({"mesh": 12, "rank": 3} if family == "picar" else {})
    alone = fitted(panel, family, draws=100, final=True, ess=20_000, **given).by_term
    whole = fitted(panel, family, 1, 20_000, False, **given).posterior.draws.slopes
    lower, upper = interval(whole)
    assert np.abs([alone["lower"] - lower, alone["upper"] - upper] / (upper - lower)).max() < 0.03
