"""bnlearn's and dbnR's recorded results, and their names for nodes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from cropyield_cli.models.network.graphs import as_members, as_sets

SIMULATED = Path(__file__).parents[2] / "references/network"


class Recorded:
    """One table and its answers: a simulated one from tests/references, or else one from the reference folder."""

    def __init__(self, request, name):
        self.simulated = (SIMULATED / name).is_dir()
        self.folder = (SIMULATED if self.simulated else request.getfixturevalue("reference") / "oracles/network") / name
        path = self.folder / "input.csv" if self.simulated else self.folder.parent / f"inputs/{name}.csv"
        self.table = pd.read_csv(path).drop(columns="year", errors="ignore")

    def __getitem__(self, file):
        path = self.folder / file
        return json.loads(path.read_text()) if path.suffix == ".json" else pd.read_csv(path, keep_default_na=False)

    def dynamic(self, size):
        return self[f"{'dynamic' if self.simulated else 'dbnr'}_size{size}.json"]


def graph_of(arcs, names):
    members = np.zeros((len(names), len(names)), bool)
    for source, target in arcs:
        members[names.index(target), names.index(source)] = True
    return as_sets(members)


def arcs_of(graph, names):
    return sorted([names[source], names[target]] for target, source in np.argwhere(as_members(graph, len(names))))


def every_arc(nodes):
    return as_sets(~np.eye(nodes, dtype=bool))
