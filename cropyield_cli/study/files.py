"""The files that a study's paths stand for."""

import glob
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cropyield_cli.errors import UserError


def resolve(folder: Path, path: str) -> Path:
    """One path, which is relative to the study's folder unless it is absolute."""
    return Path(os.path.normpath(folder / os.path.expanduser(path)))


def matches(folder: Path, pattern: str) -> list[Path]:
    """The files that a name, a folder or a glob stands for, in order; perhaps none."""
    return [Path(os.path.normpath(os.path.join(folder, name))) for name in _statuses(folder, pattern)]


def _statuses(folder: Path, pattern: str) -> dict[str, os.stat_result]:
    """By name from the folder. Names stay plain text here, since a study can have 40,000 files to check."""
    pattern = os.path.expanduser(pattern)
    named = os.path.exists(os.path.join(folder, pattern))
    pending = [pattern] if named else glob.glob(pattern, root_dir=folder, recursive=True)
    found = {}
    for name in pending:
        with suppress(FileNotFoundError):  # a dangling link
            status = os.stat(os.path.join(folder, name))
            if stat.S_ISDIR(status.st_mode):
                pending += glob.glob(os.path.join(glob.escape(name), "*"), root_dir=folder)
            else:
                found[os.path.normpath(name)] = status
    return dict(sorted(found.items()))


def find_files(folder: Path, patterns: Iterable[str]) -> list[Path]:
    """Every file that the patterns stand for, once each. A pattern that finds nothing is an error."""
    files: dict[Path, None] = {}
    for pattern in patterns:
        found = matches(folder, pattern)
        if not found:
            raise UserError(
                f"No file matches '{pattern}' (looked for {resolve(folder, pattern)}). Paths are relative to the "
                "study file. Mend the path, or run `cropyield fetch` if the data can be downloaded."
            )
        files |= dict.fromkeys(found)
    return list(files)


def fingerprint(path: Path) -> str:
    """Size and time of change, as make judges a file: inputs run to terabytes, too much to hash on each run."""
    return _mark(path.stat())


def _mark(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}"


def fingerprints(folder: Path, patterns: Iterable[str]) -> dict[str, str]:
    """The fingerprint of each file, by its path as the study gives it. A pattern that finds nothing is 'absent'."""
    found: dict[str, str] = {}
    for pattern in patterns:
        files = _statuses(folder, pattern)
        for shapefile in [name for name in files if name.lower().endswith(".shp")]:
            files |= _statuses(folder, f"{glob.escape(shapefile[:-4])}.???")  # its attributes and projection
        found |= {name: _mark(status) for name, status in files.items()} or {pattern: "absent"}
    return found
