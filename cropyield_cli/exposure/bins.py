"""The NetCDF file of hours in each temperature bin, written a year at a time."""

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.values import NETCDF_LOCK
from cropyield_cli.exposure.kernels import Reals
from cropyield_cli.exposure.pieces import Piece
from cropyield_cli.exposure.tables import Table
from cropyield_cli.store.draft import Draft


class BinsFile:
    def __init__(self, draft: Draft, table: Table, regions: list[str]) -> None:
        import netCDF4

        first = table.requests[0]
        self._members, self._months = list(table.members), np.array(first.timing.months()) - 1
        self._years = sorted({year for years in table.members.values() for year in years})
        self._regions = len(regions)
        coordinates = {"member": np.array(self._members, object)} if self._members[0] else {}
        coordinates |= {
            "region": np.array(regions, object),
            "year": np.array(self._years, np.int32),
            "month": (self._months + 1).astype(np.int32),
            "bin": np.array([-np.inf, *first.measures.edges]),
        }
        with NETCDF_LOCK:
            self._file = netCDF4.Dataset(draft.path(f"{table.name}.bins.nc"), "w")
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

    def add(self, member: str, year: int, piece: Piece, days: Reals) -> NDArray[np.float64]:
        """`days` is (bin, row). Returns the days in each bin over the whole seasons, then the number of those."""
        hours = np.zeros((self._regions, 12, len(days)), np.float32)
        hours[piece.region, piece.month] = 24 * days.T.clip(min=0)
        hours[piece.start_day == 0] = np.nan
        place = ((self._members.index(member),) if member else ()) + (slice(None), self._years.index(year))
        with NETCDF_LOCK:
            self._hours[place] = hours[:, self._months]
        seasons = hours.sum(axis=1, dtype=np.float64) / 24
        whole = seasons[~np.isnan(seasons[:, 0])]
        return np.append(whole.sum(axis=0), len(whole))
