from dataclasses import replace

import numpy as np
import pytest

from cropyield_cli.errors import UserError
from cropyield_cli.geometry import distances_km, positions_km
from cropyield_cli.models.families import fit_family
from cropyield_cli.models.robust_errors import Sandwich, clustered_meat, conley_meat
from cropyield_cli.study.families.least_squares import OlsModel
from tests.panels import fit_options, simulated_panel


def fitted(errors, panel=None, draws=100, **settings):
    return fit_family(
        panel or simulated_panel(), OlsModel(family="ols", errors=errors, **settings), fit_options(0, draws)
    )


@pytest.fixture
def scores():
    rng = np.random.default_rng(0)
    return rng.normal(size=(4, 3, 300)), positions_km(rng.uniform(0, 9, 300), rng.uniform(0, 9, 300))


def test_conley_with_a_tiny_cutoff_is_hc0(scores):
    rows = scores[0].mT.reshape(-1, 3)
    np.testing.assert_allclose(conley_meat(*scores, km=1e-6, tapered=False), rows.T @ rows)


def test_the_bartlett_kernel_falls_in_a_line_and_pairs_rows_of_one_year_only():
    positions = positions_km([0, 1], [0, 0])
    km = 4 * distances_km(positions, positions)[0, 1]
    meat = conley_meat(np.array([[[1.0, 2.0]], [[3.0, -1.0]]]), positions, km, tapered=True)
    assert meat.item() == pytest.approx(1 + 4 + 9 + 1 + 2 * 0.75 * (2 - 3))


def test_conley_with_a_huge_cutoff_is_clustering_by_year():
    np.testing.assert_allclose(
        fitted({"conley": {"km": 20_000}}).by_term["sd"], fitted({"cluster": "year"}).by_term["sd"]
    )


def test_a_negative_two_way_variance_is_kept_in_view_and_repaired():
    residuals = np.array([[[1.0, -1]], [[-1, 1]]])
    sandwich = Sandwich.of(np.array([[4.0]]), clustered_meat(residuals, np.zeros(2, int), ["region", "year"]))
    assert (sandwich.variances.item(), sandwich.negative_eigenvalues, sandwich.sd.item()) == (-0.25, 1, 0)


def test_a_repair_is_recorded_and_announced():
    fit = fitted({"cluster": ["group", "year"]}, simulated_panel(shock=0), terms={"by": "month", "interactions": True})
    repair = fit.facts["covariance_repair"]
    assert repair["negative_variances"]
    assert repair["negative_variances"][0] in fit.warnings[-1]
    assert "only 3 clusters" in fit.warnings[0]
    assert (fit.by_term["sd"] > 0).all()


def test_weighted_errors_with_year_effects_equal_the_sandwich_on_dummies():
    panel = simulated_panel(regions=12, years=10)
    panel = replace(panel, weight=panel.area)
    fit = fitted({"cluster": "region"}, panel, trend="none", year_effects=True)
    terms, root = fit.posterior.design.matrix(panel.weather), np.sqrt(panel.weight)
    region = np.eye(12)[panel.weather.region]
    design = np.column_stack([terms / terms.std(axis=0), np.eye(10)[panel.year_index][:, 1:], region]) * root[:, None]
    solver = np.linalg.pinv(design)
    residuals = panel.response * root - design @ solver @ (panel.response * root)
    correction = 12 / 11 * (len(panel) - 1) / (len(panel) - 4 - 9 - 1)
    expected = np.sqrt(correction * (((solver[:4] * residuals) @ region) ** 2).sum(axis=1)) / terms.std(axis=0)
    np.testing.assert_allclose(fit.by_term["sd"], expected, rtol=1e-7)


def test_the_draws_that_projections_use_have_the_tables_intervals():
    fit = fitted({"cluster": "year"}, draws=8000)
    lower = np.quantile(fit.posterior.draws.slopes, 0.025, axis=0)
    assert (np.abs(lower - fit.by_term["lower"]) < 0.12 * fit.by_term["sd"]).all()


def test_one_cluster_is_refused():
    with pytest.raises(UserError, match="more than one group"):
        fitted({"cluster": "group"}, simulated_panel(groups=1))
