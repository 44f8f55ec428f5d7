"""PRISM: one raster for each variable and day, as BIL or GeoTIFF, in its zip or unpacked."""

import re
import zipfile
from dataclasses import replace

from cropyield_cli.datasets.grids.containers import first_bytes, not_a
from cropyield_cli.datasets.grids.layers import Candidate, Layer, NoDailyWeatherError
from cropyield_cli.datasets.grids.rasters import raster_layer
from cropyield_cli.datasets.grids.values import reading
from cropyield_cli.errors import UserError
from cropyield_cli.variables import RAIN, TMAX, TMIN

NAME = re.compile(r"prism_(?P<variable>[a-z]+)_(?P<status>[a-z]+)_[^_]+_(?P<date>\d{8})(?!\d|_avg)")
CODES = {"tmin": TMIN, "tmax": TMAX, "ppt": RAIN, "tdmean": "dewpoint"}
RASTERS = (".bil", ".tif")
SIDECARS = (".hdr", ".prj", ".stx", ".xml", ".info.txt", ".stn.csv")
STATUSES = ("early", "provisional", "stable", "us")
"""In the order of release. Names since 2025 have `us` where the status was."""


def describe(candidate: Candidate) -> list[Layer]:
    name = candidate.name.lower()
    if name.endswith(SIDECARS):
        return []
    if name.endswith(".zip"):
        return [_layer(candidate, raster) for raster in _rasters_in(candidate)]
    if not name.endswith(RASTERS):
        raise NoDailyWeatherError("it is not a zip, BIL or GeoTIFF file")
    return [_layer(candidate, "")]


def _rasters_in(candidate: Candidate) -> list[str]:
    start = first_bytes(candidate)
    if b"more than twice in one day" in start:
        raise UserError(
            f"{candidate.path} is not a zip but PRISM's notice of its download limit: a file may be fetched twice "
            "a day. Delete it, and download it again after midnight Pacific time."
        )
    if not start.startswith(b"PK"):
        raise not_a("zip", candidate, start)
    with reading(candidate.path), zipfile.ZipFile(candidate.location) as archive:
        rasters = [it for it in archive.namelist() if it.lower().endswith(RASTERS) and "__MACOSX" not in it]
    if not rasters:
        raise NoDailyWeatherError("it holds no BIL or GeoTIFF raster")
    return rasters


def _layer(candidate: Candidate, inner: str) -> Layer:
    named = NAME.match((inner or candidate.name).lower().rpartition("/")[2])
    if not named or named["status"] not in STATUSES:
        raise NoDailyWeatherError(
            "its name is not that of a daily PRISM grid, as monthly, yearly and normal ones differ"
        )
    if CODES.get(named["variable"]) not in candidate.wanted:
        raise NoDailyWeatherError(f"it holds {named['variable']}, which the study does not use")
    layer = raster_layer(candidate, inner, CODES[named["variable"]], named["date"])
    # A zip is often kept beside its unpacked copy, which is the quicker to read.
    return replace(layer, rank=STATUSES.index(named["status"]) + (0 if inner else 0.5))
