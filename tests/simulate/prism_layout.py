"""A simulated field as PRISM's daily zips: BIL under the old names, or GeoTIFF under those used since 2025."""

import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.simulate.field import Field
from cropyield_cli.simulate.grid import SIMULATED

CODES = {"tmin": "tmin", "tmax": "tmax", "precip": "ppt"}
NODATA = -9999


def write_prism(
    folder: Path, field: Field, dates: Iterable[int], format: Literal["bil", "geotiff"] = "bil", status: str = "stable"
) -> list[Path]:
    """A zip for each variable and date. Values are rounded to three decimals, as PRISM's are."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for date in dates:
        for variable, code in CODES.items():
            values = np.nan_to_num(field.values(variable, [date])[0].round(3), nan=NODATA)
            if format == "bil":
                stem, parts = f"PRISM_{code}_{status}_4kmD2_{date}_bil", _bil(values, field)
            else:
                stem, parts = f"prism_{code}_us_25m_{date}", {".tif": _geotiff(values, field)}
            paths.append(folder / f"{stem}.zip")
            with zipfile.ZipFile(paths[-1], "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for suffix, content in (parts | {".info.txt": SIMULATED.encode()}).items():
                    archive.writestr(stem + suffix, content)
    return paths


def _steps(field: Field) -> tuple[float, float]:
    return float(np.diff(field.lon).mean()), float(-np.diff(field.lat).mean())


def _bil(values: NDArray[np.float32], field: Field) -> dict[str, bytes]:
    (rows, columns), (width, height) = values.shape, _steps(field)
    header = {
        "BYTEORDER": "I",
        "LAYOUT": "BIL",
        "NROWS": rows,
        "NCOLS": columns,
        "NBANDS": 1,
        "NBITS": 32,
        "BANDROWBYTES": 4 * columns,
        "TOTALROWBYTES": 4 * columns,
        "PIXELTYPE": "FLOAT",
        "ULXMAP": field.lon[0],
        "ULYMAP": field.lat[0],
        "XDIM": width,
        "YDIM": height,
        "NODATA": NODATA,
    }
    text = "".join(f"{name:15}{value}\n" for name, value in header.items())
    return {".bil": values.astype("<f4").tobytes(), ".hdr": text.encode()}


def _geotiff(values: NDArray[np.float32], field: Field) -> bytes:
    import rasterio

    (rows, columns), (width, height) = values.shape, _steps(field)
    corner = rasterio.Affine(width, 0, field.lon[0] - width / 2, 0, -height, field.lat[0] + height / 2)
    block = min(512, 16 * -(-max(rows, columns) // 16))
    tiles = {"tiled": True, "blockxsize": block, "blockysize": block, "compress": "lzw"}
    with rasterio.MemoryFile() as memory:
        with memory.open("GTiff", columns, rows, 1, "EPSG:4269", corner, "float32", NODATA, **tiles) as raster:
            raster.write(values, 1)
        return bytes(memory.read())
