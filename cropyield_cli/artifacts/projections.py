"""The files of a projection, under `project/<scenario>/<model>/`, and the summary of them all."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import netCDF4
import numpy as np
import pandas as pd

from cropyield_cli.artifacts.draws import write_draws
from cropyield_cli.artifacts.records import Records
from cropyield_cli.models.panel import Floats
from cropyield_cli.store.draft import Draft, read_table
from cropyield_cli.store.steps import Step
from cropyield_cli.store.store import Store
from cropyield_cli.threads import NETCDF_LOCK

SUMMARY = "project/summary.parquet"
PERCENT = ("change_pct", "lower_pct", "upper_pct")
LOGS = ("log_change", "log_lower", "log_upper")
PRODUCTION = ("production_change", "production_lower", "production_upper")
YIELDS = ("baseline", "projected", "lower", "upper")
SUMMARY_TYPES = {"scenario": str, "model": str} | dict.fromkeys((*PERCENT, "log_change", "floored_share"), float)


def table(scenario: str, model: str, name: str) -> str:
    return f"project/{scenario}/{model}/{name}.parquet"


@dataclass(frozen=True)
class Projection:
    tables: dict[str, pd.DataFrame]
    change: Floats
    """(member, draw) per cent."""
    yearly_change: Floats
    """(member, draw, year) per cent."""
    notes: Sequence[str] = ()
    paired: bool = False
    """Each year is compared with the same year of the baseline."""

    def unknown(self) -> "Projection":
        """With every change blanked: an effect that was not estimated is not zero."""
        results = (*PERCENT, *LOGS, *PRODUCTION, *YIELDS[1:], "losing_share", "scenario", "variance", "share")
        tables = {name: it.assign(**{key: np.nan for key in results if key in it}) for name, it in self.tables.items()}
        return replace(self, tables=tables, change=self.change * np.nan, yearly_change=self.yearly_change * np.nan)


def write_projection(draft: Draft, step: Step, projection: Projection, records: Records) -> None:
    tables, summary = projection.tables, projection.tables["summary"].to_dict("records")[0]
    units = dict.fromkeys(PERCENT, "%") | dict.fromkeys(YIELDS, records.unit) | {"variance": "%²"}
    units |= dict.fromkeys(PRODUCTION, records.production[1])
    facts = {"weighting": records.weighting, "paired": projection.paired} | {
        key: summary[key] for key in ("technology_year", "baseline", "held_fixed")
    }
    for name, rows in tables.items():
        own = {it: units[it] for it, kind in rows.dtypes.items() if it in units and kind.kind == "f"}
        draft.table(table(step.scenario, step.model, name), rows, {"loss_pct": "%"} if name == "risk" else own, **facts)
    draws = {
        "change_pct": (("member",), projection.change.T),
        "yearly_change_pct": (("member", "year"), projection.yearly_change.swapaxes(0, 1).astype(np.float32)),
    }
    labels = {"member": tables["members"]["member"].tolist(), "year": tables["years"]["year"].to_numpy()}
    with NETCDF_LOCK, netCDF4.Dataset(draft.path(f"{step.name}/draws.nc"), "w") as file:
        file.setncatts(draft.stamp(dict.fromkeys(draws, "%")))
        write_draws(file.createGroup("posterior"), draws, labels)


def write_summary(draft: Draft, store: Store, projections: Iterable[Step]) -> None:
    rows = [
        {"scenario": step.scenario, "model": step.model} | row
        for step in projections
        for row in read_table(store.path(table(step.scenario, step.model, "summary"))).to_dict("records")
    ]
    summary = pd.DataFrame(rows, columns=None if rows else list(SUMMARY_TYPES)).astype(SUMMARY_TYPES)
    draft.table(SUMMARY, summary, dict.fromkeys(PERCENT, "%"))
