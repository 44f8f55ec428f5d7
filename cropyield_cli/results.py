"""The short tables with which a run ends."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from cropyield_cli.artifacts.fits import SavedFit
from cropyield_cli.artifacts.projections import SUMMARY
from cropyield_cli.artifacts.report import PAGE
from cropyield_cli.artifacts.scores import Scores, terminal_text
from cropyield_cli.artifacts.shares import NEARLY_ALL
from cropyield_cli.store.draft import read_table
from cropyield_cli.store.job import Job

CHANGES = {
    **{"scenario": "{}", "model": "{}", "change_pct": "{:+.1f}", "lower_pct": "{:+.1f}", "upper_pct": "{:+.1f}"},
    **{"used_share": "{:.0%}", "baseline": "{}"},
}
OUTLOOK = {
    **{"model": "{}", "year": "{}", "predicted": "{:.4g}", "lower": "{:.4g}", "upper": "{:.4g}"},
    **{"observed_share": "{:.0%}", "used_share": "{:.0%}"},
}


def print_results(job: Job, stages: Sequence[str]) -> None:
    """Prints what the stages that had work to do have found."""
    if "fit" in stages:
        print(f"{terminal_text(job.store)}\n")
        if outlooks := list(_outlooks(job)):
            _print_table("Outlook for the mean yield, with its 95% interval", pd.concat(outlooks), OUTLOOK)
    if "project" in stages:
        summary = read_table(job.store.path(SUMMARY))
        _print_table("Change in yield, %, with its 95% interval", summary, CHANGES)
    if "report" in stages:
        print(job.store.path(PAGE))


def _outlooks(job: Job) -> Iterator[pd.DataFrame]:
    """The outlook of each model that is current, as those in the scores are."""
    for model in Scores.read(job.store).models["model"]:
        if len(table := SavedFit(job.store, model).table("outlook_totals")):
            yield table.assign(model=model)


def _print_table(title: str, table: pd.DataFrame, formats: Mapping[str, str]) -> None:
    if table.empty:
        return
    if "used_share" in table and not (table["used_share"] < NEARLY_ALL).any():
        table = table.drop(columns="used_share")
    shown = {column: style.format for column, style in formats.items() if column in table}
    print(f"{title}\n{table[list(shown)].to_string(index=False, na_rep='-', formatters=shown)}\n")
