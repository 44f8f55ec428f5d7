"""An exposure table on disk, written a member at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cropyield_cli.exposure.columns import Columns

ROWS_IN_A_GROUP = 2**20


class TableFile:
    def __init__(self, path: Path, stamp: dict[str, str], regions: list[str]) -> None:
        self._path, self._stamp, self._regions = path, stamp, regions
        self._writer: pq.ParquetWriter | None = None

    def add(self, member: str, years: list[Columns]) -> None:
        """A member without a name gets no column."""
        for rows in _in_order(years, len(self._regions)):
            columns = {"member": _labels(np.zeros(len(rows["region"])), [member])} if member else {}
            columns |= {name: arrow_array(values) for name, values in rows.items()}
            columns["region"] = _labels(rows["region"], self._regions)
            table = pa.Table.from_arrays(list(columns.values()), list(columns))
            self._writer = self._writer or self._open(table.schema)
            self._writer.write_table(table)

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _open(self, schema: pa.Schema) -> pq.ParquetWriter:
        """Measured values do not compress. Without Arrow's own schema, labels are read back as plain text."""
        repeating = [it.name for it in schema if it.type != pa.float32() or it.name in ("coverage", "start_day")]
        writer = pq.ParquetWriter(
            self._path,
            schema,
            use_dictionary=repeating,
            compression=dict.fromkeys(repeating, "snappy"),
            write_statistics=["member", "year"],
            store_schema=False,
        )
        writer.add_key_value_metadata(self._stamp)
        return writer


def _in_order(years: list[Columns], regions: int) -> Iterator[Columns]:
    """One member's rows by region, year and month, in groups of whole regions."""
    groups = -(-sum(len(year["region"]) for year in years) // ROWS_IN_A_GROUP)
    for some in np.array_split(np.arange(regions), min(groups, regions)):
        spans = [slice(*np.searchsorted(year["region"], [some[0], some[-1] + 1])) for year in years]
        joined = {
            name: np.concatenate([it[name][span] for it, span in zip(years, spans, strict=True)]) for name in years[0]
        }
        order = np.argsort(joined["region"], kind="stable")
        yield {name: values.take(order) for name, values in joined.items()}


def arrow_array(values: NDArray[Any]) -> pa.Array:
    """Unlike `pa.array`, this does not import pandas."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def _labels(codes: NDArray[Any], names: list[str]) -> pa.Array:
    encoded = [name.encode() for name in names]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    texts = pa.StringArray.from_buffers(len(names), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))
    return pa.DictionaryArray.from_arrays(arrow_array(codes.astype(np.int32)), texts)
