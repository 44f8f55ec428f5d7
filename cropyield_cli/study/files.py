"""The files that a study's paths stand for."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from cropyield_cli.errors import UserError

SHAPEFILE_PARTS = (".dbf", ".shx", ".prj", ".cpg")


def resolve(folder: Path, path: str) -> Path:
    """One path, which is relative to the study's folder unless it is absolute."""
    return Path(os.path.normpath(folder / Path(path).expanduser()))


def matches(folder: Path, pattern: str) -> list[Path]:
    """The files that a name, a folder or a glob stands for, in order; perhaps none."""
    named = resolve(folder, pattern)
    if named.exists():
        found = [named]
    else:
        names = glob.glob(str(Path(pattern).expanduser()), root_dir=folder, recursive=True)  # noqa: PTH207
        found = [resolve(folder, name) for name in names]
    files = []
    for path in found:
        files += [inner for inner in path.rglob("[!.]*") if inner.is_file()] if path.is_dir() else [path]
    return sorted(files, key=str)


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
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def fingerprints(folder: Path, patterns: Iterable[str]) -> dict[str, str]:
    """The fingerprint of each file, by its path from the study's folder. A pattern that finds nothing is 'absent'."""
    found: dict[str, str] = {}
    for pattern in patterns:
        files = matches(folder, pattern)
        parts = [file.with_suffix(part) for file in files if file.suffix == ".shp" for part in SHAPEFILE_PARTS]
        files += [part for part in parts if part.exists()]
        found |= {os.path.relpath(file, folder): fingerprint(file) for file in files} or {pattern: "absent"}
    return found
