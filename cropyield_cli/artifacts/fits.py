"""The files of a fitted model, under `fit/<model>/`: where each lies, and its units."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cropyield_cli.artifacts.draws import read_posterior, write_posterior
from cropyield_cli.artifacts.records import Records
from cropyield_cli.models.panel import Floats, Response
from cropyield_cli.models.posterior import Posterior
from cropyield_cli.store.draft import Draft, read_stamp, read_table
from cropyield_cli.store.store import Store
from cropyield_cli.threads import cached_property

IN_YIELD_UNITS = (
    *("observed", "predicted", "lower", "upper", "region_mean", "last_year", "trend"),
    *("crps", "rmse", "rmse_pooled", "rmse_region_mean", "mae", "bias"),
)


def response_unit(records: Records, response: Response) -> str:
    return "log yield" if response == "log" else records.unit


def _artifact(model: str, name: str) -> str:
    """A name without a suffix is a table's."""
    return f"fit/{model}/{name}{'' if '.' in name else '.parquet'}"


@dataclass(frozen=True)
class FitWriter:
    draft: Draft
    model: str
    records: Records
    response: Response

    @property
    def unit(self) -> str:
        return response_unit(self.records, self.response)

    def artifact(self, name: str) -> str:
        return _artifact(self.model, name)

    def table(self, name: str, table: pd.DataFrame, units: Mapping[str, str] | None = None, **facts: Any) -> None:
        """An `effect` or a `response` is in the model's own unit. `units` of columns that it lacks are passed over."""
        units = dict.fromkeys(("effect", "response"), self.unit) | dict(units or {})
        stamp = self.draft.stamp({column: unit for column, unit in units.items() if column in table}, **facts)
        columns = {column: pa.array(values) for column, values in table.items()}
        # Measured numbers seldom repeat, but their leading bytes do.
        measured = [column for column, values in columns.items() if values.type == pa.float32()]
        pq.write_table(
            pa.table(columns, metadata=stamp),
            self.draft.path(self.artifact(name)),
            use_dictionary=[column for column, values in columns.items() if not pa.types.is_floating(values.type)],
            use_byte_stream_split=measured,
            compression="zstd" if measured else "snappy",
            write_statistics=False,
            max_rows_per_page=2**18,  # in a long page, each of a value's bytes is compressed apart
        )

    def predictions(self, name: str, table: pd.DataFrame) -> None:
        self.table(name, table, dict.fromkeys(IN_YIELD_UNITS, self.records.unit), weighting=self.records.weighting)

    def coefficients(self, table: pd.DataFrame) -> None:
        units = dict.fromkeys(("estimate", "sd", "lower", "upper"), f"{self.unit} per the unit in `per`")
        self.table("coefficients", table, units)

    def posterior(self, posterior: Posterior, scalars: Mapping[str, Floats]) -> None:
        write_posterior(self.draft, self.artifact("draws.nc"), posterior, self.records.places, scalars, self.unit)

    def facts(self, facts: Mapping[str, Any]) -> None:
        self.draft.json(self.artifact("fit.json"), facts)


@dataclass(frozen=True)
class SavedFit:
    store: Store
    model: str

    def path(self, name: str) -> Path:
        return self.store.path(_artifact(self.model, name))

    def table(self, name: str) -> pd.DataFrame:
        """Empty if it is one that this model does not have."""
        return read_table(self.path(name)) if self.path(name).exists() else pd.DataFrame()

    def stamp(self, name: str) -> dict[str, Any]:
        return read_stamp(self.path(name))

    def posterior(self) -> Posterior:
        return read_posterior(self.path("draws.nc"))

    @cached_property
    def facts(self) -> dict[str, Any]:
        return json.loads(self.path("fit.json").read_bytes())
