"""The short tables with which a run ends."""

from collections.abc import Sequence

from cropyield_cli.store.store import Store

SCORES = {
    "model": "{}",
    "rmse_log": "{:.4f}",
    "rmse": "{:.4g}",
    "crps": "{:.4g}",
    "skill": "{:.3f}",
    "coverage": "{:.1%}",
}
CHANGES = {"scenario": "{}", "model": "{}", "change_pct": "{:+.1f}", "lower_pct": "{:+.1f}", "upper_pct": "{:+.1f}"}


def print_results(store: Store, stages: Sequence[str]) -> None:
    if "fit" in stages:
        _print_table(store, "fit/scores.parquet", "Scores on held-out years", SCORES)
    if "project" in stages:
        _print_table(store, "project/summary.parquet", "Change in yield, %, with its 95% interval", CHANGES)
    if "report" in stages:
        print(store.path("report/index.html"))


def _print_table(store: Store, artifact: str, title: str, formats: dict[str, str]) -> None:
    import pandas as pd

    table = pd.read_parquet(store.path(artifact), columns=list(formats))
    if len(table):
        text = table.to_string(index=False, na_rep="-", formatters={name: it.format for name, it in formats.items()})
        print(f"{title}\n{text}\n")
