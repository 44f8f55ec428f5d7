"""Arrays kept between runs. A file is whole or absent, and one that was damaged since is found by its checksums."""

import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.store.atomic import replacing


def save(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def load(path: Path) -> dict[str, NDArray[Any]] | None:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile):
        return None


def keep_only(folder: Path, kept: Collection[Path]) -> None:
    for path in folder.glob("*"):
        if path.is_file() and path not in kept:
            path.unlink()
