"""Where a download goes, so that the study's own path then finds it."""

import glob
from fnmatch import fnmatchcase
from pathlib import Path

from cropyield_cli.errors import UserError, listing
from cropyield_cli.fetch.orders import Request
from cropyield_cli.study.files import resolve

FILE_ENDINGS = (".nc", ".nc4", ".zip", ".csv", ".json", ".dly", ".txt", ".gz", ".xlsx", ".parquet", ".bil", ".tif")


def names_one_file(folder: Path, pattern: str) -> bool:
    return not glob.has_magic(pattern) and _split(folder, pattern)[1] != "*"


def home(folder: Path, pattern: str) -> Path:
    """The folder that a pattern's files go to."""
    return _split(folder, pattern)[0]


class Destinations:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._choices = [_split(request.folder, pattern) for pattern in request.patterns]

    def of(self, name: str, *, is_only_file: bool) -> Path:
        """In the first of the study's paths that takes this name. A lone download may take a given file's name."""
        for folder, names in self._choices:
            if fnmatchcase(name, names):
                return folder / name
        folder, names = self._choices[0]
        if is_only_file and not glob.has_magic(names) and Path(names).suffix == Path(name).suffix:
            return folder / names
        raise UserError(
            f"The path {listing(self._request.patterns)} would not find the download {name}. "
            f"Make `{self._request.key}.path` a folder, or a glob that matches that name."
        )


def _split(folder: Path, pattern: str) -> tuple[Path, str]:
    """A folder, and a glob for the names in it."""
    whole = resolve(folder, pattern)
    if whole.is_dir():
        return whole, "*"
    *folders, last = Path(pattern).parts
    if not glob.has_magic(last) and not last.lower().endswith(FILE_ENDINGS) and not whole.exists():
        folders, last = [*folders, last], "*"
    plain = [part.replace("*", "fetched") for part in folders if part != "**"]
    if any(map(glob.has_magic, plain)):
        raise UserError(f"No one folder follows from '{pattern}'. Use only * and ** in the folders of that path.")
    return resolve(folder, str(Path(*plain))), last
