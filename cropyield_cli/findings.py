"""The one channel for whatever is left out, changed or assumed: to the terminal, `excluded.parquet` and the report."""

from collections import Counter
from typing import TYPE_CHECKING, Any, SupportsInt

from cropyield_cli.errors import listing
from cropyield_cli.progress import log

if TYPE_CHECKING:
    import pandas as pd

SUBJECT = {"region": "string", "year": "Int32", "item": "string"}
COLUMNS = SUBJECT | {"reason": "string", "count": "Int64", "warning": "boolean", "advice": "string"}


class Findings:
    """A tally of findings. `warn` marks one that is shown even under `--quiet`: True, or a sentence of advice."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[Any, ...]] = Counter()

    def __bool__(self) -> bool:
        return bool(self._counts)

    def count(
        self,
        reason: str,
        count: SupportsInt = 1,
        item: str | None = None,
        *,
        region: str | None = None,
        year: int | None = None,
        warn: bool | str = False,
    ) -> None:
        """One finding, which stands for `count` rows, days or files. A count of zero is none."""
        if int(count):
            self._counts[region, year, item, reason, warn or False] += int(count)

    def rows(self, reason: str, rows: "pd.DataFrame", *, warn: bool | str = False) -> None:
        """One finding for each distinct row, by whichever of `region`, `year`, `item` and `count` the rows have."""
        subjects = [rows[it].tolist() if it in rows else [None] * len(rows) for it in SUBJECT]
        counts = rows["count"].tolist() if "count" in rows else [1] * len(rows)
        for *subject, count in zip(*subjects, counts, strict=True):
            self._counts[*subject, reason, warn or False] += count

    def include(self, other: "Findings") -> None:
        self._counts.update(other._counts)

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [
            (*key, count, bool(warn), warn if isinstance(warn, str) else None)
            for (*key, warn), count in self._counts.items()
        ]
        columns = (pd.array([row[at] for row in rows], kind) for at, kind in enumerate(COLUMNS.values()))
        return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))


def announce(source: str, findings: "pd.DataFrame") -> None:
    """Prints a warning for each marked reason, with the first few of its cases."""
    for reason, rows in findings[findings["warning"]].groupby("reason", sort=False):
        subjects = rows[list(SUBJECT)].astype("string").fillna("").to_numpy()
        cases = [case for subject in subjects if (case := " ".join(filter(None, subject)))]
        total = rows["count"].sum()
        tally = f" ({total:,} in all)" if total > len(cases) else ""
        named = f": {listing(cases, most=4)}" if cases else ""
        log.warning("%s", " ".join([f"{source}: {reason}{named}{tally}.", *rows["advice"].dropna()[:1]]))
