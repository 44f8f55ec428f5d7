"""The network's bootstrap against bnlearn's `boot.strength`, both with MMHC on simulated tables."""

import json
import sys
import time

import numpy as np

from benchmarks.harness import REPEATS, Median, measure, print_table, r_peer, scratch
from cropyield_cli.models.network.bootstrap import Resampler, strengths_of
from cropyield_cli.models.network.graphs import as_sets, equivalence_classes
from cropyield_cli.models.network.moments import products
from cropyield_cli.models.network.search import hybrid

CASES = ((30, 12, 1000), (300, 12, 300), (60, 24, 200))
"""Rows, nodes and resamples."""
BNLEARN = """
suppressMessages(library(bnlearn))
given <- commandArgs(TRUE)
rows <- read.csv(given[1], header = FALSE)
set.seed(0)
cpu <- system.time(arcs <- boot.strength(rows, R = as.integer(given[2]), algorithm = "mmhc"))
strength <- matrix(0, ncol(rows), ncol(rows), dimnames = list(names(rows), names(rows)))
strength[cbind(arcs$from, arcs$to)] <- arcs$strength
cat(sprintf("[%f, [%s]]", cpu[[1]] + cpu[[2]], paste(strength, collapse = ",")))
"""


def simulate(rows: int, nodes: int) -> np.ndarray:
    """A sparse linear network, with about as many arcs as nodes."""
    rng = np.random.default_rng(rows)
    arcs = np.tril(rng.random((nodes, nodes)) < 2 / nodes, -1) * rng.choice([-0.6, 0.6], (nodes, nodes))
    return rng.normal(size=(rows, nodes)) @ np.linalg.inv(np.eye(nodes) - arcs).T


def strengths(rows: np.ndarray, resamples: int) -> np.ndarray:
    nodes = rows.shape[1]
    resampler, allowed = Resampler(products(rows[:, None])), as_sets(~np.eye(nodes, dtype=bool))
    graphs = [
        hybrid(resampler.draw(*batch), allowed, np.zeros_like(allowed), alpha=0.05, hiton=False)
        for batch in resampler.batches(resamples, np.random.default_rng(0))
    ]
    return strengths_of(equivalence_classes(np.concatenate(graphs), allowed), nodes).strength


def time_ours(path: str, resamples: str) -> None:
    """Like the peer's script, it leaves the loading of libraries out of its own time."""
    rows = np.loadtxt(path, delimiter=",")
    strengths(rows, 1)
    started = time.process_time()
    found = strengths(rows, int(resamples))
    print(json.dumps([time.process_time() - started, found.ravel().tolist()]))


def compare(rows: int, nodes: int, resamples: int) -> list[object]:
    folder = scratch("network")
    table, script = folder / f"{rows}x{nodes}.csv", folder / "bootstrap.R"
    np.savetxt(table, simulate(rows, nodes), delimiter=",")
    script.write_text(BNLEARN)
    peer = measure([r_peer("bnlearn", "r-bnlearn"), script, table, resamples], REPEATS)
    ours = measure([sys.executable, "-m", "benchmarks.network", table, resamples], REPEATS)
    peer_cpu, our_cpu = (Median(json.loads(output)[0] for output in it.outputs) for it in (peer, ours))
    peer_strengths, our_strengths = (json.loads(it.stdout)[1] for it in (peer, ours))
    return [
        f"{rows} × {nodes}",
        resamples,
        f"{peer_cpu:.2f}",
        f"{our_cpu:.3f}",
        f"{peer_cpu / our_cpu:.0f}×",
        f"{peer.cpu / ours.cpu:.1f}×",
        f"{np.abs(np.subtract(peer_strengths, our_strengths)).max():.2f}",
    ]


def main() -> None:
    header = ["Simulated table", "Resamples", "bnlearn CPU s", "cropyield CPU s", "Ratio", "Ratio with start-up"]
    print_table([*header, "Largest gap in strength"], [compare(*case) for case in CASES])


if __name__ == "__main__":
    time_ours(*sys.argv[1:]) if sys.argv[1:] else main()
