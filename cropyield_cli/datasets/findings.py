"""What a reader left out, changed or doubts: the rows of `ingest/excluded.parquet`."""

from collections.abc import Iterable

import pandas as pd

COLUMNS = {"region": "string", "year": "Int32", "item": "string", "reason": "string", "count": "Int64"}


class Findings:
    def __init__(self) -> None:
        self._parts: list[pd.DataFrame] = []

    def count(self, reason: str, count: int, item: str | None = None) -> None:
        if count:
            self._parts.append(pd.DataFrame({"item": [item], "reason": reason, "count": count}))

    def rows(self, reason: str, rows: pd.DataFrame) -> None:
        """One finding for each distinct row, of those columns that findings have."""
        if len(rows):
            keys = [it for it in COLUMNS if it in rows and it != "count"]
            rows = rows if "count" in rows else rows.assign(count=1)
            counts = rows.groupby(keys, dropna=False, observed=True)["count"].sum()
            self._parts.append(counts.reset_index().assign(reason=reason))

    def table(self) -> pd.DataFrame:
        return gather(self._parts)


def gather(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One table with every column, in which findings that are alike are added up."""
    whole = [part.reindex(columns=list(COLUMNS)).astype(COLUMNS) for part in [pd.DataFrame(), *parts]]
    table = pd.concat(whole, ignore_index=True).fillna({"count": 1})
    return table.groupby(list(COLUMNS)[:-1], dropna=False, sort=False, as_index=False)["count"].sum()
