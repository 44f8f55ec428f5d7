"""The exposure tables: where they lie, how they are written, and how they are read as seasons of weather."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cropyield_cli.features import period_column, period_values
from cropyield_cli.store.draft import Draft, read_stamp
from cropyield_cli.study.study import Study, required
from cropyield_cli.threads import NETCDF_LOCK

if TYPE_CHECKING:
    from cropyield_cli.models.panel import Places, Weather
    from cropyield_cli.store.store import Store

OBSERVED = "observed"
ROWS_IN_A_GROUP = 2**20
REPEATING = ("coverage", "start_day", "observed_share")
"""Columns of real numbers that take few values."""
ROUNDED_BITS = 11
"""The significant bits that a rounded table keeps of each value, as half precision does: an error of at most 0.05%."""
Columns = dict[str, NDArray[Any]]


def observed(weather: str) -> str:
    return f"exposure/{weather}.parquet"


def outlook(weather: str, as_of: str | None = None) -> str:
    """The seasons under way, completed; with a date, as they were known then."""
    return f"exposure/{weather}.outlook/{as_of}.parquet" if as_of else f"exposure/{weather}.outlook.parquet"


def earlier_outlooks(store: "Store", weather: str) -> list[str]:
    """Those with a date, earliest first."""
    folder = store.path(outlook(weather, "*")).parent
    return [outlook(weather, path.stem) for path in sorted(folder.glob("????-??-??.parquet"))]


def backtest(weather: str, as_of: str) -> str:
    return f"exposure/{weather}.backtest/{as_of}.parquet"


def scenario(label: str, weather: str) -> str:
    return f"exposure/scenarios/{label}/{weather}.parquet"


def history(label: str, weather: str) -> str:
    return beside(scenario(label, weather), "historical.parquet")


def beside(table: str, ending: str) -> str:
    """A file that belongs to a table, such as its `bins.nc`."""
    return table.removesuffix("parquet") + ending


@dataclass(frozen=True)
class Baseline:
    """What a scenario's table is to be compared with."""

    kind: Literal["observed", "weather-years", "history"]
    """All the observed years; for each member, those behind its own years; or each member's own history."""
    text: str
    """The same for a reader."""
    paired: bool = False
    """Each year is compared with the same year of the baseline, and not with the baseline's mean."""
    table: str | None = None
    """The artifact that holds it, if not the observed table."""


@dataclass(frozen=True)
class TableAxes:
    """The labels along each axis of a table. A lone member without a name gets no column."""

    members: Sequence[str]
    regions: Sequence[str]
    years: Sequence[int]
    periods: Sequence[str]


def period_facts(periods: Sequence[str]) -> dict[str, Any]:
    """For a table's stamp."""
    name = period_column(periods)
    return {"periods": list(periods), "period_column": name} | (
        {"months": period_values(periods)} if name == "month" else {}
    )


class TableFile:
    """A table while it is written, some members' years at a time."""

    def __init__(self, path: Path, stamp: dict[str, str], layout: TableAxes, *, rounded: bool = False) -> None:
        """`rounded` keeps `ROUNDED_BITS` of each value, which leaves a third of the file."""
        self._path, self._stamp, self._layout, self._rounded = path, stamp, layout, rounded
        self._writer: pq.ParquetWriter | None = None

    def arranged(self, columns: Columns) -> pa.Table:
        """From rows with `member`, `region` and `period` as places in the layout. Any thread may call this."""
        layout, periods = self._layout, period_values(self._layout.periods)
        member, region, year, period = (columns.pop(name) for name in ("member", "region", "year", "period"))
        rows = {"member": _labels(member, layout.members)} if layout.members[0] else {}
        rows |= {"region": _labels(region, layout.regions), "year": arrow_array(year)}
        rows[period_column(layout.periods)] = (
            _labels(period, layout.periods)
            if isinstance(periods[0], str)
            else arrow_array(np.array(periods, np.int32).take(period))
        )
        for name, values in columns.items():
            is_measured = values.dtype == np.float32 and name not in REPEATING
            rows[name] = arrow_array(_rounded(values) if self._rounded and is_measured else values)
        schema = pa.schema([pa.field(name, it.type, nullable=False) for name, it in rows.items()])
        return pa.Table.from_arrays(list(rows.values()), schema=schema)

    def add(self, rows: pa.Table) -> None:
        self._writer = self._writer or self._open(rows.schema)
        self._writer.write_table(rows, ROWS_IN_A_GROUP)

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _open(self, schema: pa.Schema) -> pq.ParquetWriter:
        """Measured values compress only if rounded. Without Arrow's own schema, labels are read back as plain text."""
        measured = [it.name for it in schema if it.type == pa.float32() and it.name not in REPEATING]
        compression = dict.fromkeys(schema.names, "lz4") | dict.fromkeys(measured, "zstd" if self._rounded else "none")
        writer = pq.ParquetWriter(
            self._path,
            schema,
            use_dictionary=[it.name for it in schema if pa.types.is_dictionary(it.type)],
            compression=compression,
            use_byte_stream_split=measured if self._rounded else False,
            max_rows_per_page=ROWS_IN_A_GROUP,  # in a long page, each of a value's bytes is compressed apart
            write_batch_size=2**15,
            write_statistics=["member", "year"],
            store_schema=False,
        )
        writer.add_key_value_metadata(self._stamp)
        return writer


def _rounded(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """In place, to the nearest number with `ROUNDED_BITS`."""
    bits, step = values.view(np.uint32), 2 ** (24 - ROUNDED_BITS)
    bits += step // 2
    bits &= 2**32 - step
    return values


def arrow_array(values: NDArray[Any]) -> pa.Array:
    """An Arrow view of an array. Unlike `pa.array`, this does not import pandas."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def _labels(codes: NDArray[Any], names: Sequence[str]) -> pa.Array:
    encoded = [name.encode() for name in names]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    texts = pa.StringArray.from_buffers(len(names), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))
    return pa.DictionaryArray.from_arrays(arrow_array(codes), texts)


class BinsFile:
    """The NetCDF file of hours in each temperature bin, while it is written a year at a time."""

    def __init__(self, draft: Draft, table: str, layout: TableAxes, edges: range) -> None:
        import netCDF4

        self._layout, periods = layout, period_values(layout.periods)
        coordinates = {"member": np.array(layout.members, object)} if layout.members[0] else {}
        coordinates |= {
            "region": np.array(layout.regions, object),
            "year": np.array(layout.years, np.int32),
            period_column(layout.periods): np.array(periods, object if isinstance(periods[0], str) else np.int32),
            "bin": np.array([-np.inf, *edges]),
        }
        with NETCDF_LOCK:
            self._file = netCDF4.Dataset(draft.path(beside(table, "bins.nc")), "w")
            self._file.setncatts(draft.stamp({"hours": "h", "bin": "degC"}))
            for name, values in coordinates.items():
                self._file.createDimension(name, len(values))
                self._file.createVariable(name, str if values.dtype == object else values.dtype, (name,))[:] = values
            chunk = [1 if name in ("member", "year") else len(values) for name, values in coordinates.items()]
            self._hours = self._file.createVariable(
                "hours", "f4", tuple(coordinates), chunksizes=chunk, fill_value=np.nan
            )
            self._hours.set_var_chunk_cache(size=0)
            self._hours.long_name = "hours in the bin, which is named by its lower edge"

    def close(self) -> None:
        with NETCDF_LOCK:
            self._file.close()

    def add(self, member: str, year: int, hours: NDArray[Any]) -> NDArray[np.float64]:
        """Writes (region, period, bin) hours. Returns the days in each bin over whole seasons, then their number."""
        layout = self._layout
        place = ((layout.members.index(member),) if member else ()) + (slice(None), layout.years.index(year))
        with NETCDF_LOCK:
            self._hours[place] = hours
        seasons = hours.sum(axis=1, dtype=np.float64) / 24
        whole = seasons[~np.isnan(seasons[:, 0])]
        return np.append(whole.sum(axis=0), len(whole))


class ExposureTable:
    """A table to read, a member at a time. One without a `member` column has the one member `observed`.

    Every season that has a start is returned; `Weather.complete` keeps those that a model can use.
    """

    def __init__(self, path: Path, places: "Places", study: Study, *, bins: bool = False, single: bool = False) -> None:
        """`single` keeps the values in single precision, as they are stored, and each period's together."""
        self._path, self._bins, self._ids, self._single = path, bins, places.ids, single
        self.stamp = read_stamp(path)
        self.weather_years: dict[str, list[int]] = self.stamp["weather_years"]
        """By member, the year of the source behind each of its years."""
        thresholds = required(study.exposure, "exposure").thresholds
        self._thresholds = thresholds[0], thresholds[-1]
        self._metadata = pq.read_metadata(path)
        self._keys = ("member", "region", "year", self.stamp["period_column"])
        self.columns = [name for name in self._metadata.schema.names if name not in self._keys]

    @property
    def members(self) -> list[str]:
        return [name or OBSERVED for name in self.weather_years]

    @property
    def measures(self) -> list[str]:
        """The columns less those that count missing, filled and swapped days."""
        return [it for it in self.columns if it != "coverage" and not it.startswith(("filled_", "swapped_"))]

    @property
    def baseline(self) -> Baseline:
        """Of a scenario's table."""
        return Baseline(**self.stamp["baseline"])

    def read(self, member: str = OBSERVED, columns: Sequence[str] | None = None) -> "Weather":
        """`columns` names those to read, if not all."""
        return self._seasons(self._groups("member", member), columns, member)[0]

    def _groups(self, column: str, value: object) -> list[int]:
        """The row groups that hold one value of the column by which the table was stored."""
        groups, names = range(self._metadata.num_row_groups), self._metadata.schema.names
        if column not in names:
            return list(groups)
        return [at for at in groups if self._metadata.row_group(at).column(names.index(column)).statistics.min == value]

    def _seasons(
        self, groups: list[int], columns: Sequence[str] | None, only: str | None = None
    ) -> tuple["Weather", NDArray[np.int64]]:
        """The weather in row groups, which may be of `only` one member, and each row's place among the `members`."""
        from cropyield_cli.models.panel import Weather

        names = [it for it in self.columns if columns is None or it in ("days", *columns)]
        keys, periods = [it for it in self._keys if it in self._metadata.schema.names], tuple(self.stamp["periods"])
        with pq.ParquetFile(self._path, metadata=self._metadata, read_dictionary=keys) as file:

            def read(name: str) -> pa.ChunkedArray:  # one at a time, so that each stays in the processor's cache
                return file.read_row_groups(groups, [name], use_threads=False)[name]

            region, year = _places(read("region"), self._ids), read("year").to_numpy()
            starts = np.append(True, (region[1:] != region[:-1]) | (year[1:] != year[:-1]))
            if only is None:
                member = _places(read("member"), self.members)
                starts[1:] |= member[1:] != member[:-1]
            first = np.flatnonzero(starts)
            member = member[first] if only is None else np.full(len(first), self._place_of(only))
            cell = np.arange(len(first)).repeat(np.diff(first, append=len(starts)))
            cell += _places(read(keys[-1]), period_values(periods)) * len(first)
            by_period: Columns = {}
            for name in names:
                values = np.zeros(len(periods) * len(first), np.float32)
                values[cell] = read(name).to_numpy().astype(np.float32, copy=False)
                by_row = values.reshape(len(periods), -1).T
                by_period[name] = by_row if self._single else by_row.astype(np.float64, order="C")
        weather = Weather(region[first], year[first].astype(int), periods, by_period, self._thresholds)
        if not (started := by_period["days"].sum(axis=1) > 0).all():
            weather, member = weather.take(started), member[started]
        return self._with_hours(weather, member) if self._bins else weather, member

    def _place_of(self, member: str) -> int:
        return self.members.index(member) if len(self.members) > 1 else 0

    def _with_hours(self, weather: "Weather", member: NDArray[Any]) -> "Weather":
        import netCDF4

        with NETCDF_LOCK, netCDF4.Dataset(beside(str(self._path), "bins.nc")) as file:
            file.set_auto_mask(False)
            stored, years, bins = file["hours"], file["year"][:].tolist(), file["bin"][:]
            hours = np.empty((len(weather), *stored.shape[-2:]), np.float32)
            for own, year in set(zip(member.tolist(), weather.year.tolist(), strict=True)):
                rows = (member == own) & (weather.year == year)
                hours[rows] = stored[(own,) * (stored.ndim - 4) + (slice(None), years.index(year))][
                    weather.region[rows]
                ]
        return replace(weather, hours=np.nan_to_num(hours), bins=bins)


class Completions(ExposureTable):
    """Seasons that were cut at a date and completed, once for each member, to read a year at a time."""

    @property
    def dates(self) -> dict[int, str]:
        """Each year that the table holds, with the last day of it that was seen."""
        held = {year for years in self.weather_years.values() for year in years}
        return {int(year): day for year, day in self.stamp["as_of"].items() if int(year) in held}

    def of_year(self, year: int, columns: Sequence[str] | None = None) -> tuple["Weather", NDArray[np.int64]]:
        """Every member's seasons, in order of region, and each row's place among the `members`."""
        return self._seasons(self._groups("year", year), columns)


def _places(column: pa.ChunkedArray, labels: Sequence[Any]) -> NDArray[np.int64]:
    """The place of each of a column's values among the labels."""
    if not pa.types.is_dictionary(column.type):
        place_of = np.zeros(max(labels) + 1, np.int64)
        place_of[labels] = np.arange(len(labels))
        return place_of.take(column.to_numpy())
    place, coded = {label: at for at, label in enumerate(labels)}, column.combine_chunks()
    return np.array([place[it] for it in coded.dictionary.to_pylist()], np.int64).take(coded.indices.to_numpy())
