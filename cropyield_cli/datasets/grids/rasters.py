"""One-day rasters, BIL or GeoTIFF, bare or inside a zip."""

import struct
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import deflate
import numpy as np
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.catalogue import Grid, GridFile

LOCAL_HEADER = struct.Struct("<26xHH")
"""A zip member's own header, which ends with the lengths of the name and the extra field that follow it."""


@dataclass(frozen=True)
class Header:
    grid: Grid
    dtype: str
    missing: list[float]


@lru_cache(maxsize=64)
def bil_header(text: bytes) -> Header:
    """From an ESRI `.hdr` file, whose origin is the centre of the top-left cell."""
    fields = dict(line.split()[:2] for line in text.decode("ascii").upper().splitlines() if len(line.split()) > 1)
    kind = [fields.get(name) for name in ("NBANDS", "NBITS", "PIXELTYPE", "BYTEORDER")]
    numbers = [fields.get(name) for name in ("ULXMAP", "ULYMAP", "XDIM", "YDIM", "NCOLS", "NROWS")]
    if kind != ["1", "32", "FLOAT", "I"] or None in numbers:
        raise ValueError("its .hdr file does not describe one band of little-endian 32-bit floats on a grid")
    west, north, width, height, columns, rows = map(float, map(str, numbers))
    grid = _grid(west, north, width, -height, int(columns), int(rows))
    return Header(grid, "float32", [float(np.float32(fields.get("NODATA", -9999)))])


def geotiff_header(path: Path, name: str) -> Header:
    import rasterio

    # Left alone, GDAL lists the whole folder and loads the projection database for each file.
    with (
        rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR", GTIFF_SRS_SOURCE="GEOKEYS"),
        rasterio.open(f"/vsizip/{{{path}}}/{name}" if name else path, driver="GTiff") as raster,
    ):
        place = raster.transform
        grid = _grid(place.c + place.a / 2, place.f + place.e / 2, place.a, place.e, raster.width, raster.height)
        nodata = -9999.0 if raster.nodata is None else raster.nodata
        return Header(grid, raster.dtypes[0], [nodata] if np.isfinite(nodata) else [])


@lru_cache(maxsize=64)
def _grid(west: float, north: float, east_step: float, north_step: float, columns: int, rows: int) -> Grid:
    return Grid((west + east_step * np.arange(columns)).tolist(), (north + north_step * np.arange(rows)).tolist())


def read_raster(path: Path, file: GridFile, rows: slice, columns: slice) -> NDArray[Any]:
    content, header = _contents(path, file)
    if file.format == "bil":
        grid = bil_header(header).grid
        return np.frombuffer(content, "<f4").reshape(len(grid.lat), len(grid.lon))[rows, columns]
    import rasterio

    with rasterio.MemoryFile(bytes(content)) as memory, memory.open(driver="GTiff") as raster:
        down, across = range(raster.height)[rows], range(raster.width)[columns]
        window = (down.start, down.stop), (across.start, across.stop)
        return raster.read(1, window=window)[:: down.step, :: across.step]


def _contents(path: Path, file: GridFile) -> tuple[bytes | bytearray, bytes]:
    """The raster's bytes, and those of a BIL's header."""
    if not file.name:
        return path.read_bytes(), path.with_suffix(".hdr").read_bytes() if file.format == "bil" else b""
    with path.open("rb") as raw, zipfile.ZipFile(raw) as archive:
        header = archive.read(file.name[:-4] + ".hdr") if file.format == "bil" else b""
        member = archive.getinfo(file.name)
        if member.compress_type != zipfile.ZIP_DEFLATED:
            return archive.read(member), header
        # libdeflate is about three times as quick as zipfile's zlib.
        raw.seek(member.header_offset)
        raw.seek(sum(LOCAL_HEADER.unpack(raw.read(LOCAL_HEADER.size))), 1)
        content = deflate.deflate_decompress(raw.read(member.compress_size), member.file_size)
    if deflate.crc32(content) != member.CRC:
        raise ValueError(f"the checksum of {file.name} is wrong")
    return content, header
