"""The folders that downloads go to: which one takes a file, its ledger of downloads, and its copies of indexes."""

import glob
import json
import re
import time
from contextlib import suppress
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from cropyield_cli.errors import UserError, listing
from cropyield_cli.fetch.client import ServiceError
from cropyield_cli.fetch.orders import FetchRequest
from cropyield_cli.store.atomic import replacing
from cropyield_cli.study.files import fingerprint, resolve

FILE_ENDINGS = (".nc", ".nc4", ".zip", ".csv", ".json", ".dly", ".txt", ".gz", ".xlsx", ".parquet", ".bil", ".tif")
LEDGER = ".fetched.jsonl"
HASH_DIGITS = 32
KEPT_SECONDS = 30 * 86_400


def names_one_file(folder: Path, pattern: str) -> bool:
    return not glob.has_magic(pattern) and _split(folder, pattern)[1] != "*"


class Destinations:
    def __init__(self, request: FetchRequest) -> None:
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


class LedgerEntry(NamedTuple):
    name: str
    fingerprint: str
    """`size:hash`; version 0.1.0 wrote `size:time`."""
    fetched: str
    edition: str


class Ledger:
    """A hidden file in each folder. Lines are only added, so that a kill loses at most the last."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, LedgerEntry]] = {}

    def entry(self, path: Path) -> LedgerEntry | None:
        """The download that a file appears to be, by name and size, which a copy keeps. It is not read."""
        entry = self._entries(path.parent).get(path.name)
        return entry if entry and entry.fingerprint.startswith(f"{path.stat().st_size}:") else None

    def is_unchanged(self, path: Path) -> bool | None:
        """Whether a file is as we wrote it. None if that cannot be told: a copy of a download of version 0.1.0."""
        if (entry := self.entry(path)) is None:
            return False
        mark = entry.fingerprint.partition(":")[2]
        if len(mark) == HASH_DIGITS:
            return entry.fingerprint == fingerprint(path)
        return mark == str(path.stat().st_mtime_ns) or None

    def record(self, path: Path, today: date, edition: str) -> None:
        entry = LedgerEntry(path.name, fingerprint(path), today.isoformat(), edition)
        self._entries(path.parent)[path.name] = entry
        with (path.parent / LEDGER).open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps(entry))

    def _entries(self, folder: Path) -> dict[str, LedgerEntry]:
        if folder not in self._folders:
            self._folders[folder] = {}
            for line in (folder / LEDGER).read_bytes().splitlines() if (folder / LEDGER).exists() else ():
                with suppress(ValueError, TypeError):
                    entry = LedgerEntry(*map(str, json.loads(line)))
                    date.fromisoformat(entry.fetched)
                    self._folders[folder][entry.name] = entry
        return self._folders[folder]


def read_index(request: FetchRequest, route: str, begins: bytes) -> list[str]:
    """Its lines. `begins` is a pattern that tells it from an error page."""
    copy = _split(request.folder, request.patterns[0])[0] / f".fetched.{route}"
    if copy.exists() and time.time() - copy.stat().st_mtime < KEPT_SECONDS:
        return copy.read_text(encoding="latin-1").splitlines()
    body = request.client.read(route)
    if not re.match(begins, body):
        raise ServiceError(f"The reply for {route} is not that list: {request.client.excerpt(body)}. Try again later.")
    if not request.dry_run:
        with replacing(copy) as partial:
            partial.write_bytes(body)
    return body.decode("latin-1").splitlines()
