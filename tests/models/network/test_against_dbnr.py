"""The dynamic network against dbnR, and on the simulated `yearly` table against its recipe as bnlearn follows it."""

import numpy as np
import pytest

from cropyield_cli.models.network.inference import condition, joint, least_squares, slide
from cropyield_cli.models.network.moments import bge, bge_terms, moments_of, workspace
from cropyield_cli.models.network.search import StructureSearch, learn
from cropyield_cli.models.network.series import fold
from tests.models.network.oracles import Recorded, arcs_of, graph_of

CASES = [(name, size) for name in ("yearly", "ghana", "motor") for size in (2, 3)]


def moments(series, size):
    return moments_of(series), moments_of(fold(series[None], size - 1).rows)


def search(size, variables, intra=True, **options):
    allowed = np.ones((size, variables, variables), bool)
    allowed[0] = ~np.eye(variables, dtype=bool) & intra
    return StructureSearch(allowed, np.zeros_like(allowed), **options)


@pytest.mark.parametrize(("name", "size"), CASES)
def test_dmmhc_arcs(request, name, size):
    recorded = Recorded(request, name)
    series, expected = recorded.table.to_numpy(), recorded.dynamic(size)
    for entry, arcs in expected["dmmhc_arcs"].items():
        rows = series if "all_31_years" in entry else series[: expected["train_rows"]]
        rules = search(size, series.shape[1], "no_intra" not in entry, hiton="default" in entry)
        if "no_crop_to_weather" in entry:
            rules.allowed[:, 1:, 0] = False
        graph = learn(rules, *moments(rows, size), np.random.default_rng(0))[0]
        assert arcs_of(graph, expected["nodes"]) == sorted(arcs), entry


@pytest.mark.parametrize(("name", "size"), CASES)
def test_exact_inference_and_forecasts(request, name, size):
    recorded = Recorded(request, name)
    series, expected = recorded.table.to_numpy(), recorded.dynamic(size)
    names, train, variables = expected["nodes"], expected["train_rows"], series.shape[1]
    target = names.index(expected["target"])
    for model in expected["models"].values():
        exact = model["exact"]
        parameters = least_squares(moments(series[:train], size)[1], graph_of(model["arcs"], names)[None])
        law = joint(parameters)
        assert exact["joint"]["order"] == names
        np.testing.assert_allclose(law.mean[0], exact["joint"]["mean"], rtol=0, atol=1e-6)
        if "cov" in exact["joint"]:
            np.testing.assert_allclose(law.covariance[0], exact["joint"]["cov"], rtol=0, atol=1e-6)
        evidence = np.array([[model["evidence"].get(it, np.nan) for it in names]])
        present = condition(law, evidence).marginal(slice(variables))
        np.testing.assert_allclose(present.mean[0], exact["present_given_past"]["mean"], rtol=0, atol=1e-6)
        if "cov" in exact["present_given_past"]:
            np.testing.assert_allclose(present.covariance[0], exact["present_given_past"]["cov"], rtol=0, atol=1e-6)

        past = evidence[0, variables:].reshape(size - 1, variables)[::-1]
        first = next(it for it in range(len(series)) if np.array_equal(series[it : it + size - 1], past))
        known = series[None, first : first + size - 1 + expected["horizon"]].copy()
        others = known[:, size - 1 :].copy()
        others[..., target] = known[:, size - 1 :] = np.nan
        path = np.concatenate([it.mean for it in slide(parameters, known)])[size - 1 :]
        np.testing.assert_allclose(path.T, [exact["forecast"][it] for it in names[:variables]], rtol=0, atol=1e-6)
        assert np.abs(path[:, target] - model["observed"]).mean() == pytest.approx(exact["mae"], abs=1e-6)

        # dbnR feeds each step's mean back as if it had been observed.
        for step, theirs in enumerate(exact["forecast_given_other_present"]):
            *_, prior = slide(parameters, known[:, step : step + size])
            known[:, step + size - 1] = condition(prior, others[:, step]).mean
            assert known[0, step + size - 1, target] == pytest.approx(theirs, abs=1e-6)


@pytest.mark.parametrize("size", [2, 3])
def test_swarms_reach_dbnr(request, size):
    recorded = Recorded(request, "motor")
    runs, searched = recorded["swarm_runs.json"], Searched(recorded, size)
    for method, theirs in {"pso": runs[f"psoho_size{size}"], "natural-pso": runs[f"natPsoho_size{size}"]}.items():
        assert searched.score(graph_of(theirs["arcs"], searched.names)) == pytest.approx(theirs["bge"], abs=1e-4)
        assert min(searched.reached(method, seed) for seed in range(5)) >= theirs["bge"]
    if size == 2:
        assert searched.reached("exact") >= max(runs["hc_bge_same_space_size2"]["bge"], searched.reached("pso"))


@pytest.mark.parametrize("size", [2, 3])
def test_swarms_find_the_optimum_which_no_climb_of_bnlearns_passes(request, size):
    recorded = Recorded(request, "yearly")
    searched = Searched(recorded, size)
    best = searched.reached("exact")
    assert best >= recorded.dynamic(size)["climbed_bge"] - 1e-6
    assert [searched.reached("pso"), searched.reached("natural-pso")] == pytest.approx([best, best], abs=0.5)


class Searched:
    """The BGe scores of searches among the arcs from the past."""

    def __init__(self, recorded, size):
        expected, self.size = recorded.dynamic(size), size
        self.names = expected["nodes"]
        self.static, self.folded = moments(recorded.table.to_numpy()[: expected["train_rows"]], size)

    def score(self, graph):
        posterior, constants = bge_terms(self.folded)
        terms = (posterior[0], constants[0], self.folded.count[0], workspace(len(self.names)))
        return sum(bge(terms, *node) for node in enumerate(graph))

    def reached(self, method, seed=0):
        rules = search(self.size, len(self.names) // self.size, False, method=method)
        return self.score(learn(rules, self.static, self.folded, np.random.default_rng(seed))[0])
