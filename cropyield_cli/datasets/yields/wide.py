"""Tables with a column for each year, as ministries print them and FAOSTAT's bulk files have them."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from cropyield_cli.datasets.tables import Table


def with_years_as_rows(table: Table, year: str, value: str) -> Table:
    """The same table with the columns `year` and `value` in place of its years, if it has any."""
    years = {name: found[1] for name in table.names if (found := re.fullmatch(r"[YyXx]?((1[89]|20)\d\d)", name))}
    if not years:
        return table

    def pieces(columns: list[str]) -> Iterator[pa.Table]:
        others = [it for it in columns if it not in (year, value)]
        for piece in table.pieces([*others, *years]):
            for heading, number in years.items():
                part = piece.select(others).append_column(value, piece[heading].cast(pa.string()))
                yield part.append_column(year, pa.repeat(number, len(piece)))

    return replace(table, names=[*(it for it in table.names if it not in years), year, value], pieces=pieces)
