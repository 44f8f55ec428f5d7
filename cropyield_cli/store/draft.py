"""A step's files while they are written, each stamped with where it came from."""

import json
import mmap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

STAMP = "cropyield"
"""The Parquet metadata key, NetCDF attribute and JSON key under which provenance is kept."""


@dataclass(frozen=True)
class Draft:
    folder: Path
    provenance: dict[str, Any]

    def path(self, artifact: str) -> Path:
        """Where to write an artifact, given by its final path within the output folder."""
        path = self.folder / artifact
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def stamp(self, units: Mapping[str, str] | None = None, **facts: Any) -> dict[str, str]:
        """Metadata for a Parquet schema, or attributes for a NetCDF file."""
        return {STAMP: json.dumps(self.provenance | {"units": dict(units or {})} | facts)}

    def table(
        self, artifact: str, table: "pd.DataFrame | pa.Table", units: Mapping[str, str] | None = None, **facts: Any
    ) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        arrow = table if isinstance(table, pa.Table) else pa.Table.from_pandas(table, preserve_index=False, nthreads=1)
        pq.write_table(arrow.replace_schema_metadata(self.stamp(units, **facts)), self.path(artifact))

    def json(self, artifact: str, content: Mapping[str, Any]) -> None:
        text = json.dumps({**content, STAMP: self.provenance}, allow_nan=False)
        self.path(artifact).write_text(text, encoding="utf-8")


def read_table(parquet: Path, columns: Sequence[str] | None = None) -> "pd.DataFrame":
    """A Parquet artifact. `pandas.read_parquet` goes through Arrow's datasets, which are slow to load and to start."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(parquet, pre_buffer=False) as file:
        return file.read(columns, use_threads=False).to_pandas(use_threads=False)


def read_stamp(parquet: Path) -> dict[str, Any]:
    """The provenance, `units` and further facts of a Parquet artifact."""
    import pyarrow.parquet as pq

    return json.loads(pq.read_schema(parquet).metadata[STAMP.encode()])


def is_stamped(path: Path) -> bool:
    """Whether cropyield wrote a file. Every format that carries the stamp holds it as plain text."""
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return all(content.find(word) >= 0 for word in (STAMP.encode(), b"format_version", b"program_version"))
