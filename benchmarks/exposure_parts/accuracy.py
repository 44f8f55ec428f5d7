"""Our results beside the tests' float64 reference, for a sample of regions, and beside each peer's."""

from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd

from tests.exposure import reference

EVERY = 30
"""Regions."""


def weights_file(output: Path) -> Path:
    (kept,) = (it for it in (output / ".cropyield/cache/weights").glob("*/*.npz") if it.suffixes == [".npz"])
    return kept


def errors(output: Path, folder: Path, year: int, edges: range) -> tuple[float, float]:
    """The largest in a region's month, in degree days and in hours."""
    with np.load(weights_file(output)) as shares:
        region, row, column, weight = (shares[it][shares["region"] % EVERY == 0] for it in shares.files[:4])
    dates = pd.date_range(f"{year}-01-01", f"{year}-12-31")
    season = slice(*np.searchsorted(dates.month, [4, 11]))
    weather = {}
    for variable, name in {"tmin": "tmmn", "tmax": "tmmx", "precip": "pr"}.items():
        with netCDF4.Dataset(folder / f"{name}_{year}.nc") as file:
            data = next(it for it in file.variables.values() if it.ndim == 3)
            data.set_auto_maskandscale(False)
            stored = np.full((len(dates), len(row)), data._FillValue)
            for start in range(season.start // 61 * 61, season.stop, 61):
                stored[start : start + 61] = data[start : start + 61][:, row, column]
            values = stored * float(data.scale_factor) + float(data.add_offset) - 273.15 * (data.units == "K")
            weather[variable] = np.where(stored == data._FillValue, np.nan, values)
    heat = pd.read_parquet(output / "exposure/observed.parquet").query(f"year == {year}")[["dd_10", "dd_29"]]
    with netCDF4.Dataset(output / "exposure/observed.bins.nc") as file:
        hours = file["hours"][:, file["year"][:].tolist().index(year)].filled(np.nan)
    worst = []
    for place in np.unique(region):
        cells = {variable: values[:, region == place] for variable, values in weather.items()}
        right = reference.months(cells, weight[region == place].astype(float), None, dates, season, edges)
        in_heat = heat[7 * place : 7 * place + 7].to_numpy() - right[heat.columns].to_numpy()
        worst.append(
            [np.abs(in_heat).max(), np.abs(hours[place] - right[list(range(len(edges) + 1))].to_numpy()).max()]
        )
    return tuple(np.max(worst, axis=0))


def check_peer(name: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    """A peer that computed something else would prove nothing. A few coastal or borderline regions may differ."""
    if not np.isclose(ours, theirs, rtol=1e-3, atol=0.05).mean() > 0.98:
        raise RuntimeError(f"{name}'s degree days differ from ours")
