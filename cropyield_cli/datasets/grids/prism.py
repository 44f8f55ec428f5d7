"""PRISM: one raster for each variable and day, as BIL or GeoTIFF, in its zip or unpacked."""

import re
import zipfile
from datetime import date
from typing import Literal

from cropyield_cli.datasets.grids.catalogue import GridFile, Variable
from cropyield_cli.datasets.grids.layers import Candidate, Layer, NoDailyWeatherError
from cropyield_cli.datasets.grids.rasters import Header, bil_header, geotiff_header
from cropyield_cli.datasets.grids.values import READ_FAULTS, damaged
from cropyield_cli.errors import UserError

NAME = re.compile(r"prism_(?P<variable>[a-z]+)_(?P<status>[a-z]+)_[^_]+_(?P<date>\d{8})(?!\d|_avg)")
VARIABLES: dict[str, Variable] = {"tmin": "tmin", "tmax": "tmax", "ppt": "precip"}
FORMATS: dict[str, Literal["bil", "geotiff"]] = {".bil": "bil", ".tif": "geotiff"}
SIDECARS = (".hdr", ".prj", ".stx", ".xml", ".info.txt", ".stn.csv")
STATUSES = ("early", "provisional", "stable", "us")
"""In the order of release. Names since 2025 have `us` where the status was."""


def describe(candidate: Candidate) -> list[Layer]:
    name = candidate.name.lower()
    if name.endswith(SIDECARS):
        return []
    try:
        if name.endswith(".zip"):
            return _zipped(candidate)
        if name[-4:] not in FORMATS:
            raise NoDailyWeatherError("it is not a zip, BIL or GeoTIFF file")
        return [_layer(candidate, None, "")]
    except (*READ_FAULTS, KeyError) as error:
        raise damaged(candidate.path, error) from error


def _zipped(candidate: Candidate) -> list[Layer]:
    with candidate.location.open("rb") as file:
        start = file.read(200)
        if b"more than twice in one day" in start:
            raise UserError(
                f"{candidate.path} is not a zip but PRISM's notice of its download limit: a file may be fetched twice "
                "a day. Delete it, and download it again after midnight Pacific time."
            )
        if not start.startswith(b"PK"):
            content = f"begins {start[:80].decode('ascii', 'ignore')!r}" if start else "is empty"
            raise UserError(f"{candidate.path} is not a zip: it {content}. Delete it and download it again.")
        with zipfile.ZipFile(file) as archive:
            rasters = [it for it in archive.namelist() if it[-4:].lower() in FORMATS and "__MACOSX" not in it]
            if not rasters:
                raise NoDailyWeatherError("it holds no BIL or GeoTIFF raster")
            return [_layer(candidate, archive, raster) for raster in rasters]


def _layer(candidate: Candidate, archive: zipfile.ZipFile | None, inner: str) -> Layer:
    name = (inner or candidate.name).lower().rpartition("/")[2]
    named = NAME.match(name)
    if not named or named["status"] not in STATUSES:
        raise NoDailyWeatherError(
            "its name is not that of a daily PRISM grid, as monthly, yearly and normal ones differ"
        )
    if named["variable"] not in VARIABLES:
        raise NoDailyWeatherError(f"it holds {named['variable']}, not tmin, tmax or ppt")
    date.fromisoformat(named["date"])
    header = _bil(candidate, archive, inner) if name.endswith(".bil") else geotiff_header(candidate.location, inner)
    if max(abs(header.grid.lat[0]), abs(header.grid.lat[-1])) > 90 or abs(header.grid.lon[0]) > 360:
        raise UserError(f"{candidate.path} is not on a grid of latitude and longitude. Use PRISM's own files.")
    file = GridFile(
        path=candidate.path,
        fingerprint=candidate.fingerprint,
        format=FORMATS[name[-4:]],
        name=inner,
        variable=VARIABLES[named["variable"]],
        member="",
        experiment="",
        grid=0,
        axes=["lat", "lon"],
        dtype=header.dtype,
        scale=1.0,
        offset=0.0,
        missing=header.missing,
        calendar="standard",
        dates=[int(named["date"])],
    )
    # A zip is often kept beside its unpacked copy, which is the quicker to read.
    return Layer(
        file,
        header.grid,
        "mm" if file.variable == "precip" else "C",
        release=STATUSES.index(named["status"]) + (0 if archive else 0.5),
    )


def _bil(candidate: Candidate, archive: zipfile.ZipFile | None, inner: str) -> Header:
    if archive:
        header, size = bil_header(archive.read(inner[:-4] + ".hdr")), archive.getinfo(inner).file_size
    else:
        path = candidate.location
        header, size = bil_header(path.with_suffix(".hdr").read_bytes()), path.stat().st_size
    if size != (expected := 4 * len(header.grid.lon) * len(header.grid.lat)):
        raise ValueError(f"the raster has {size:,} bytes, and its header says {expected:,}")
    return header
