import json

import numpy as np
import pytest

from cropyield_cli.models.network.bootstrap import Resampler, averaged_network, significance_threshold, strengths_of
from cropyield_cli.models.network.graphs import as_sets, equivalence_classes
from cropyield_cli.models.network.inference import joint, least_squares
from cropyield_cli.models.network.moments import (
    bge,
    bge_terms,
    bic,
    moments_of,
    p_value,
    partial_correlation,
    products,
    workspace,
)
from cropyield_cli.models.network.search import climb, hybrid, skeletons
from tests.models.network.oracles import Recorded, arcs_of, every_arc, graph_of


@pytest.fixture(params=["short", "long", "gaussian_test", "marks", "motor", "ghana", "ghana_folded_z"])
def recorded(request):
    return Recorded(request, request.param)


@pytest.fixture
def case(recorded):
    return list(recorded.table), moments_of(recorded.table.to_numpy(float)), recorded["bnlearn.json"]


def mmhc(moments, hiton=False):
    nodes = moments.mean.shape[1]
    return hybrid(moments, every_arc(nodes), np.zeros(nodes, np.int64), 0.05, hiton)


def test_partial_correlations_and_p_values(recorded, case):
    names, moments, _ = case
    for test in recorded["ci_tests.csv"].itertuples():
        given = sum(1 << names.index(it) for it in test.given.split(";") if it)
        x, y = names.index(test.x), names.index(test.y)
        correlation, size = partial_correlation(moments.scatter[0], x, y, given, workspace(len(names)))
        assert moments.count[0] - size == test.df
        assert correlation == pytest.approx(test.partial_cor, abs=1e-9)
        assert p_value(correlation, float(test.df)) == pytest.approx(test.p_value, rel=1e-7, abs=1e-300)


def test_scores(case):
    names, moments, expected = case
    room, count = workspace(len(names)), moments.count[0]
    posterior, constants = bge_terms(moments)
    for dag in expected["given_dags"].values():
        graph = list(enumerate(graph_of(dag["arcs"], names)))
        by_node = [bic(moments.scatter[0], count, child, parents, room) for child, parents in graph]
        assert by_node == pytest.approx([dag["bic_g_by_node"][it] for it in names], abs=1e-6)
        evidence = (posterior[0], constants[0], count, room)
        assert sum(bge(evidence, *node) for node in graph) == pytest.approx(dag["bge"], abs=1e-6)


@pytest.mark.parametrize("alpha", [0.05, 0.01])
@pytest.mark.parametrize("method", ["mmpc", "si_hiton_pc"])
def test_skeletons(case, method, alpha):
    names, moments, expected = case
    edges = arcs_of(skeletons(moments, every_arc(len(names)), alpha, method != "mmpc")[0], names)
    assert set(map(frozenset, edges)) == set(map(frozenset, expected["skeletons"][f"{method}_alpha_{alpha}"]))


def test_learnt_graphs_and_their_classes(case):
    names, moments, expected = case
    climbed = climb(moments, every_arc(len(names))[None], np.zeros(len(names), np.int64))
    for method, graphs in {"hc": climbed, "mmhc": mmhc(moments), "rsmax2_default": mmhc(moments, hiton=True)}.items():
        assert arcs_of(graphs[0], names) == sorted(expected["learned"][method]["arcs"])
        classes = equivalence_classes(graphs, every_arc(len(names)))
        assert arcs_of(classes[0], names) == sorted(expected["learned"][method]["cpdag_arcs"])


def test_parameters_and_joint_law(case):
    names, moments, expected = case
    parameters = least_squares(moments, graph_of(expected["learned"]["hc"]["arcs"], names)[None])
    for child, node in enumerate(expected["hc_fit"]["params"][it] for it in names):
        assert parameters.intercept[0, child] == pytest.approx(node["intercept"], abs=1e-6)
        assert parameters.variance[0, child] ** 0.5 == pytest.approx(node["sd"], abs=1e-6)
        coefficients = [dict(node["coefficients"]).get(it, 0) for it in names]
        assert parameters.coefficients[0, child] == pytest.approx(coefficients, abs=1e-6)
    law, theirs = joint(parameters), expected["hc_fit"]["joint"]
    order = [names.index(it) for it in theirs["order"]]
    np.testing.assert_allclose(law.mean[0, order], theirs["mean"], rtol=0, atol=1e-6)
    np.testing.assert_allclose(law.covariance[0][np.ix_(order, order)], theirs["cov"], rtol=0, atol=1e-6)


@pytest.mark.parametrize("recorded", ["short", "marks", "ghana_folded_z"], indirect=True)
def test_fixed_resamples(recorded, case):
    names, _, expected = case
    picks = np.loadtxt(recorded.folder / "fixed_resamples.csv", int, delimiter=",")
    graphs = mmhc(Resampler(products(recorded.table.to_numpy(float)[:, None])).moments(picks))
    arcs = recorded["fixed_resamples_arcs.csv"]
    assert len(graphs) == len(picks)
    for replicate, graph in enumerate(graphs):
        assert arcs_of(graph, names) == sorted(arcs[arcs.replicate == replicate][["from", "to"]].to_numpy().tolist())

    strengths = strengths_of(equivalence_classes(graphs, every_arc(len(names))), len(names))
    theirs = recorded["fixed_resamples_strength.csv"]
    cells = theirs["to"].map(names.index), theirs["from"].map(names.index)
    np.testing.assert_allclose(strengths.strength[cells], theirs.strength, atol=1e-9)
    np.testing.assert_allclose(strengths.direction[cells], theirs.direction, atol=1e-9)
    summary = expected["fixed_resamples"]
    assert significance_threshold(strengths.strength) == summary["largest_strength_at_most_half"]
    averaged = arcs_of(as_sets(averaged_network(strengths, summary["threshold"])), names)
    assert set(map(frozenset, averaged)) == set(map(frozenset, summary["averaged_arcs"]))


def test_thresholds(reference):
    for case in json.loads((reference / "oracles/network/threshold_cases.json").read_text()):
        assert significance_threshold(np.array(case["strengths"])) == (case["largest_at_most_half"] or 0)
