"""Arrays kept between runs. A file that was damaged or copied over is found by its checksums and its own name."""

import shutil
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cropyield_cli.store.atomic import replacing


def save(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path, flushed=False) as partial, partial.open("wb") as file:
        np.savez(file, **arrays, saved_as=path.name)


def load(path: Path) -> dict[str, Any] | None:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            found = dict(arrays)
        return found if str(found.pop("saved_as", "")) == path.name else None
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile):
        return None


def keep_only(folder: Path, kept: Collection[Path]) -> None:
    """Empties a folder of the cache of all else, stray files included."""
    for path in set(folder.glob("*")).difference(kept):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
