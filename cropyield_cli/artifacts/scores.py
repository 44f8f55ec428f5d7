"""The study's tables of held-out scores, and their short form for the terminal."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from cropyield_cli.artifacts.fits import IN_YIELD_UNITS
from cropyield_cli.artifacts.shares import NEARLY_ALL, percent
from cropyield_cli.store.draft import Draft, read_stamp, read_table
from cropyield_cli.store.store import Store

REGION_MEAN = "(region mean)"
"""The name under which each region's plain mean is shown; no model can have it."""
NOT_VALIDATED = "not validated on held-out years"
IN_TERMINAL = {
    "rmse_log_pooled": "{:.4f}",
    "rmse_pooled": "{:.4g}",
    "nrmse": "{:.1%}",
    "r2": "{:.3f}",
    "skill": "{:.3f}",
    "coverage": "{:.1%}",
}


@dataclass(frozen=True)
class Scores:
    models: pd.DataFrame
    """A row for each `model`."""
    region_mean: dict[str, float]
    """The scores of each region's plain mean, on the benchmark's rows."""

    def write(self, draft: Draft, unit: str, benchmark: str, *, shared: bool = False) -> None:
        units = {column: unit for column in IN_YIELD_UNITS if column in self.models}
        draft.table(_artifact(shared), self.models, units, benchmark=benchmark, region_mean=self.region_mean)

    @classmethod
    def read(cls, store: Store, *, shared: bool = False) -> Self:
        """`shared` are the scores on only the rows that all models have."""
        path = store.path(_artifact(shared))
        return cls(read_table(path), read_stamp(path).get("region_mean", {}))

    def with_region_mean(self) -> pd.DataFrame:
        mean = [{"model": REGION_MEAN} | self.region_mean] if self.region_mean else []
        return pd.DataFrame([*mean, *self.models.to_dict("records")], columns=self.models.columns)


def _artifact(shared: bool) -> str:
    return "fit/shared_scores.parquet" if shared else "fit/scores.parquet"


def terminal_text(store: Store) -> str:
    """The scores as a table of text, with the share of the study behind them where part of it was lost."""
    table, formats = Scores.read(store).with_region_mean(), {name: it.format for name, it in IN_TERMINAL.items()}
    shown = table[["model", *formats]]
    if (table["used_share"] < NEARLY_ALL).any():
        shown = shown.assign(used_share=table["used_share"].map(percent, na_action="ignore"))
    notes = [f"{it.model}: {it.note}." for it in table.dropna(subset="note").itertuples()]
    return "\n".join(["Scores on held-out years", shown.to_string(index=False, na_rep="-", formatters=formats), *notes])
