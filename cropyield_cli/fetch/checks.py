"""Whether a reply is the file that was asked for. Some services send their error pages as a success."""

import zipfile
from collections.abc import Callable
from pathlib import Path


def start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def is_zip(path: Path) -> bool:
    return start_of(path).startswith(b"PK") and zipfile.is_zipfile(path)


def is_netcdf(path: Path) -> bool:
    import netCDF4

    try:
        with netCDF4.Dataset(path) as dataset:
            return bool(dataset.variables)
    except OSError:
        return False


def is_text(begins: Callable[[bytes], object]) -> Callable[[Path], bool]:
    """Text that begins as it should, and ends with a whole line."""
    return lambda path: bool(begins(start_of(path))) and path.read_bytes().endswith(b"\n")
