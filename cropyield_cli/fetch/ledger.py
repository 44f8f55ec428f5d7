"""Which files we downloaded and when, so that we refresh our own and never replace anyone else's."""

import json
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import NamedTuple

from cropyield_cli.study.files import fingerprint

LEDGER = ".fetched.jsonl"


class Entry(NamedTuple):
    name: str
    fingerprint: str
    fetched: str
    edition: str


class Ledger:
    """A hidden file in each folder. Lines are only added, so that a kill loses at most the last."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, Entry]] = {}

    def entry(self, path: Path) -> Entry | None:
        """None unless we wrote the file and nobody has changed it since."""
        entry = self._entries(path.parent).get(path.name)
        return entry if entry and entry.fingerprint == fingerprint(path) else None

    def record(self, path: Path, today: date, edition: str) -> None:
        entry = Entry(path.name, fingerprint(path), today.isoformat(), edition)
        self._entries(path.parent)[path.name] = entry
        with (path.parent / LEDGER).open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps(entry))

    def _entries(self, folder: Path) -> dict[str, Entry]:
        if folder not in self._folders:
            self._folders[folder] = {}
            for line in (folder / LEDGER).read_bytes().splitlines() if (folder / LEDGER).exists() else ():
                with suppress(ValueError, TypeError):
                    entry = Entry(*json.loads(line))
                    self._folders[folder][entry.name] = entry
        return self._folders[folder]
