"""A model's settings as arrays of arcs, indexed [lag, target, source]."""

from collections.abc import Iterable

import numpy as np

from cropyield_cli.models.network.series import OUTCOME
from cropyield_cli.models.network.structure import Search
from cropyield_cli.study.families.network import Arc, NetworkModel


def search_of(model: NetworkModel) -> Search:
    required = _marked(model, model.require)
    allowed = ~_marked(model, model.forbid, every_lag=True)
    allowed[0] &= ~np.eye(len(model.names), dtype=bool) & model.intra & (model.search == "dmmhc")
    allowed[:, OUTCOME + 1 :, OUTCOME] &= model.yield_to_weather
    allowed[0] &= ~required[0].T
    hiton = model.restrict == "si-hiton-pc"
    return Search(allowed & ~required, required, model.search, hiton, model.alpha, model.particles, model.rounds)


def given_arcs(model: NetworkModel) -> np.ndarray | None:
    return None if model.structure is None else _marked(model, model.structure)


def by_node(arcs: np.ndarray) -> np.ndarray:
    """[target, source node], as strengths and coefficients are."""
    return np.hstack(list(arcs))


def _marked(model: NetworkModel, arcs: Iterable[Arc], every_lag: bool = False) -> np.ndarray:
    marked = np.zeros((model.order + 1, len(model.names), len(model.names)), bool)
    for arc in arcs:
        lags = slice(None) if every_lag and arc.lag is None else arc.lag or 0
        marked[lags, model.names.index(arc.target), model.names.index(arc.source)] = True
    return marked
