"""Checks what a file says of itself against a sample of its values, taken where the regions are."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.calendars import text
from cropyield_cli.datasets.grids.catalogue import DAY, Clock
from cropyield_cli.datasets.grids.cells import centres, nearest_cell
from cropyield_cli.datasets.grids.layers import Candidate, Layer
from cropyield_cli.datasets.grids.values import are_isolated, date_at, read_stored, unpack, zarr_array
from cropyield_cli.datasets.plausible import SEASON_DAYS, check_climate, check_values, impossible
from cropyield_cli.errors import UserError
from cropyield_cli.variables import RAIN, TMAX

REACH = 12
"""Cells on each side of the sampled place."""
SAMPLED_DAYS = 6
SAMPLED_HOURS = 360
MOST_STEPS_HELD = 50_000
ORDINARY_PEAKS = {TMAX: (10, 65), RAIN: (0.5, 200)}
"""A sample that peaks outside these is doubtful, and up to a year is then read to settle it."""
NOISE = 0.02
"""In mm: the most that packing moves a value of rain."""
Values = NDArray[np.float64]


class Sampler:
    """Reads most of the first file of each kind, and of further rasters and hourly files nothing."""

    def __init__(self, regions: pd.DataFrame) -> None:
        places = regions[["lon", "lat"]].to_numpy(float)
        self._place = places[np.abs(places - np.median(places, axis=0)).sum(axis=1).argmin()]
        self._seen: set[tuple[object, ...]] = set()
        self._clocks: dict[tuple[str, str], Clock] = {}

    def checked(self, candidate: Candidate, layer: Layer) -> Layer:
        """The layer, without any hours at its ends that have no values."""
        file = layer.file
        if file.clock and (file.label, file.name) in self._clocks:  # tmin and tmax come from the same hours
            return replace(layer, file=replace(file, clock=self._clocks[file.label, file.name]))
        kind = (layer.run.model, file.name if file.clock else file.variable, file.scale, file.offset)
        is_first = kind not in self._seen
        self._seen.add(kind)
        if not is_first and ("time" not in file.axes or (file.clock and file.format != "zarr")):
            return layer
        rows, columns = (slice(max(0, it - REACH), it + REACH) for it in nearest_cell(layer.grid, *self._place))
        sample = _Sample(candidate, layer, rows, columns)
        if not file.clock:
            sample.check_days(is_first)
            return layer
        self._clocks[file.label, file.name] = clock = sample.checked_hours(file.clock)
        return replace(layer, file=replace(file, clock=clock))


@dataclass(frozen=True)
class _Sample:
    candidate: Candidate
    layer: Layer
    rows: slice
    columns: slice

    @property
    def where(self) -> str:
        return f"{self.candidate.key}: {self.layer.file.label}"

    def check_days(self, is_first: bool) -> None:
        file = self.layer.file
        parts = np.array_split(np.arange(len(file.dates)), min(len(file.dates), SAMPLED_DAYS if is_first else 1))
        values = self._check([int(part[len(part) // 2]) for part in parts], len(file.dates))
        low, high = ORDINARY_PEAKS.get(file.variable, (-np.inf, np.inf))
        if is_first and len(file.dates) >= SEASON_DAYS and not low <= np.nan_to_num(values).max() <= high:
            check_climate(file.variable, self._values(slice(366)), self.layer.unit, self.where)

    def checked_hours(self, clock: Clock) -> Clock:
        file, length = self.layer.file, len(clock.moments)
        middle = length // 2
        has_values = not np.isnan(self._check([middle], length)).all()
        if file.variable == RAIN:
            steps = slice(max(middle - SAMPLED_HOURS // 2, 0), middle + SAMPLED_HOURS // 2)
            self._check_running(self._values(steps), clock.moments[steps], clock)
        if not has_values or file.format != "zarr":
            return clock

        # A store that is being filled has its time axis already, for years on either side.
        def is_empty(step: int) -> bool:
            return bool(np.isnan(self._values(slice(step, step + 1))).all())

        first = bisect_left(range(middle), True, key=lambda step: not is_empty(step)) if is_empty(0) else 0
        stop = bisect_left(range(length), True, middle, key=is_empty) if is_empty(length - 1) else length
        return clock.within(first, stop)

    def _stored(self, steps: slice) -> NDArray[np.number]:
        if self._all_stored is not None:
            return self._all_stored[steps]
        return read_stored(self.candidate.folder, self.layer.file, steps, self.rows, self.columns)

    @cached_property
    def _all_stored(self) -> NDArray[np.number] | None:
        """Where one chunk of a Zarr store holds all steps, each look at some would decompress it again."""
        file, folder = self.layer.file, self.candidate.folder
        if file.format != "zarr" or file.steps > MOST_STEPS_HELD:
            return None
        depth = zarr_array(file.location(folder), file.fingerprint, file.name).chunks[file.axes.index("time")]
        return read_stored(folder, file, slice(None), self.rows, self.columns) if depth >= file.steps else None

    def _values(self, steps: slice) -> Values:
        return unpack(self._stored(steps), self.layer.file)

    def _check(self, steps: list[int], length: int) -> Values:
        """Refuses values that cannot be in their unit, unless a wider look shows that they are isolated."""
        file, stored = self.layer.file, np.concatenate([self._stored(slice(it, it + 1)) for it in steps])
        values = unpack(stored, file)
        self._check_valid_range(stored, values)
        if not (wrong := impossible(file.variable, values)).any():
            return values
        begin = max(min(steps[wrong.any(axis=(1, 2)).argmax()] - 183, length - 366), 0)
        wider = self._values(slice(begin, begin + 366))
        wider_wrong, present = impossible(file.variable, wider), np.count_nonzero(~np.isnan(wider))
        if are_isolated(wider_wrong.reshape(len(wider), -1), present) and 2 * wider_wrong.sum() <= present:
            return np.where(wrong, np.nan, values)

        def place(day: int, row: int, column: int) -> str:
            lon, lat = centres(
                self.layer.grid, np.array([self.rows.start + row]), np.array([self.columns.start + column])
            )
            return f"latitude {lat[0]:.3f}, longitude {lon[0]:.3f} on {text(date_at(file, steps[day]))}"

        check_values(file.variable, values, self.layer.unit, self.where, place)
        return values

    def _check_valid_range(self, stored: NDArray[np.number], values: Values) -> None:
        """A range is often left behind when a file's unit is converted, and would then hide all its values."""
        file = self.layer.file
        if file.valid and np.isnan(values).all():
            hidden = unpack(stored, replace(file, valid=[]))
            if len(np.unique(hidden[~np.isnan(hidden)])) > 2:
                raise UserError(
                    f"{self.where}: all values of `{file.name}` near the regions lie outside its valid range, "
                    f"{file.valid[0]:g} to {file.valid[1]:g}. If that range is wrong, remove it, as "
                    f"`ncatted -a valid_range,{file.name},d,,` does."
                )

    def _check_running(self, rain: Values, moments: NDArray[np.int64], clock: Clock) -> None:
        """Within a day of UTC a running total never falls, while each hour's own amount falls as often as it rises."""
        change = np.diff(rain, axis=0)[moments[1:] // DAY == moments[:-1] // DAY]
        rises, falls = np.count_nonzero(change > NOISE), np.count_nonzero(change < -NOISE)
        if clock.running and falls > max(rises / 10, 3):
            fault = "falls within a day, so it is no running total as ERA5-Land's is. For ERA5, set `dataset: era5`"
        elif not clock.running and rises >= 20 and not falls:
            fault = "never falls within a day, so it is a running total. For ERA5-Land, set `dataset: era5-land`"
        else:
            return
        raise UserError(f"{self.where}: `{self.layer.file.name}` {fault}; otherwise give each step's own amount.")
