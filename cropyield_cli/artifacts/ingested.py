"""Where ingest puts its tables. Daily weather is in `daily.py`."""

from typing import Any

import pyarrow.parquet as pq

from cropyield_cli.store.steps import Step
from cropyield_cli.store.store import Store

REGIONS = "ingest/regions.parquet"
YIELDS = "ingest/yields.parquet"
PENDING = "ingest/pending.parquet"
AREA = "ingest/area.parquet"
CALENDAR = "ingest/calendar.parquet"
EXCLUDED = "ingest/excluded.parquet"


def predictor(name: str) -> str:
    return f"ingest/predictors/{name}.parquet"


def changes(scenario: str) -> str:
    return f"ingest/changes/{scenario}.parquet"


def catalogue(weather: str) -> str:
    return f"ingest/weather/{weather}.json"


def leave_out(weather: str) -> str:
    return f"ingest/weather/{weather}.leave_out.parquet"


def findings(step: Step) -> str:
    """One step's share of `EXCLUDED`."""
    return f"ingest/findings/{step.name.removeprefix('ingest/')}.parquet"


def read_columns(store: Store, artifact: str, *names: str) -> dict[str, list[Any]]:
    """As plain lists, which spares loading pandas."""
    with pq.ParquetFile(store.path(artifact)) as file:
        return file.read(list(names), use_threads=False).to_pydict()
