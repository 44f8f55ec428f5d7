"""The file that ingest makes of tables and stations, described as a grid of one row."""

import os
from pathlib import Path
from typing import cast

import h5py
import numpy as np

from cropyield_cli.datasets.grids.catalogue import GridFile, Variable
from cropyield_cli.exposure.chunks import SITE_AXES
from cropyield_cli.exposure.sources import CORE, NO_DAYS, Series, first_with_data
from cropyield_cli.exposure.tiles import Shares
from cropyield_cli.study.files import fingerprint


def read_sites(path: Path, folder: Path, regions: list[str]) -> tuple[dict[str, Series], Shares]:
    """Each variable, from its first day with data to its last."""
    places = {region: place for place, region in enumerate(regions)}
    with h5py.File(path, "r", locking=False) as stored:
        dates = np.char.replace(stored["time"][:].astype("datetime64[D]").astype(str), "-", "").astype(np.int64)
        names = [name for name, it in stored.items() if it.ndim == 2]
        region = np.array([places[it] for it in stored["region"].asstr()[:]], np.int32)
        weight, lat = stored["weight"][:].astype(np.float32), stored["lat"][:].astype(np.float32)
    series, steps = {}, np.arange(len(dates))
    for name in sorted(names, key=lambda name: CORE.index(name) if name in CORE else len(CORE)):
        file = _as_grid_file(path, folder, name, dates.tolist())
        first, last = (first_with_data(folder, file, order, 1, len(region)) for order in (steps, steps[::-1]))
        series[name] = NO_DAYS if first is None or last is None else Series.of([file]).only(dates[first : last + 1])
    sites = np.arange(len(region), dtype=np.int32)
    return series, Shares(region, np.zeros_like(sites), sites, weight, lat)[np.argsort(region, kind="stable")]


def _as_grid_file(path: Path, folder: Path, name: str, dates: list[int]) -> GridFile:
    return GridFile(
        path=os.path.relpath(path.resolve(), folder),
        fingerprint=fingerprint(path),
        format="netcdf",
        name=name,
        variable=cast(Variable, name),
        member="",
        experiment="",
        grid=0,
        axes=SITE_AXES,
        dtype="float32",
        scale=1.0,
        offset=0.0,
        missing=[],
        calendar="standard",
        dates=dates,
    )
