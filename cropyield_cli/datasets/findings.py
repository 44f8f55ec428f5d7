"""What a reader left out, changed or doubts: the rows of `ingest/excluded.parquet`."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, SupportsInt

import pandas as pd

COLUMNS = {"region": "string", "year": "Int32", "item": "string", "reason": "string", "count": "Int64"}


class Findings:
    def __init__(self) -> None:
        self._counts: Counter[tuple[Any, ...]] = Counter()

    def count(self, reason: str, count: SupportsInt, item: str | None = None) -> None:
        if int(count):
            self._counts[None, None, item, reason] += int(count)

    def rows(self, reason: str, rows: pd.DataFrame) -> None:
        """One finding for each distinct row, of those columns that findings have."""
        keys = [rows[it].tolist() if it in rows else [None] * len(rows) for it in ("region", "year", "item")]
        counts = rows["count"].tolist() if "count" in rows else [1] * len(rows)
        for *key, count in zip(*keys, counts, strict=True):
            self._counts[*key, reason] += count

    def table(self) -> pd.DataFrame:
        rows = [(*key, count) for key, count in self._counts.items()]
        return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)


def gather(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One table with every column, in which findings that are alike are added up."""
    whole = [part.reindex(columns=list(COLUMNS)).astype(COLUMNS) for part in parts] or [Findings().table()]
    table = pd.concat(whole, ignore_index=True).fillna({"count": 1})
    return table.groupby(list(COLUMNS)[:-1], dropna=False, sort=False, as_index=False)["count"].sum()
