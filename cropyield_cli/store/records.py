"""What an output folder remembers of each step: what it was made from, and which files it wrote."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from cropyield_cli.errors import listing
from cropyield_cli.store.atomic import replacing
from cropyield_cli.store.steps import digest
from cropyield_cli.study.files import PRIVATE, fingerprint, identity

Record = dict[str, Any]
"""A step's description, with `files` (fingerprints by artifact) and `unfinished` (artifacts being replaced)."""
CAUSES = {
    "settings": "setting changed",
    "inputs": "input changed",
    "from": "earlier step changed",
    "revisions": "earlier step gave a new result",
}
"""The parts of a description, and what a difference in each is called."""


class StepRecords:
    """The records of one folder, a JSON file each."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._folder = root / PRIVATE / "steps"
        self._parsed: dict[Path, tuple[str, Record]] = {}

    def get(self, name: str) -> Record | None:
        """None if it is absent or damaged."""
        return self._read(self.path(name))

    def exists(self, name: str) -> bool:
        return self.path(name).exists()

    def all(self, stage: str = "") -> dict[str, Record]:
        records = {path: self._read(path) for path in sorted(self._folder.glob(f"{stage}*.json"))}
        return {record.get("step", unquote(path.stem)): record for path, record in records.items() if record}

    def save(self, name: str, record: Record) -> None:
        with replacing(self.path(name), flushed=False) as path:
            path.write_text(json.dumps(record | {"step": name}), encoding="utf-8")

    def delete(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)

    def why_stale(self, wanted: Record) -> str | None:
        """Why the folder lacks the result that is described; None if it has it, whole."""
        record = self.get(wanted["step"])
        if record is None:
            return "not made yet"
        if record["unfinished"]:
            return "a run stopped while replacing it"
        if reason := difference(record, wanted):
            return reason
        return next((f"{artifact} is missing or was changed" for artifact in self.damaged(record)), None)

    def damaged(self, record: Record) -> Iterator[str]:
        """The artifacts that are no longer as they were written."""
        for artifact, written in record["files"].items():
            if not (self.root / artifact).is_file() or fingerprint(self.root / artifact) != written:
                yield artifact

    def path(self, name: str) -> Path:
        quoted = quote(name, safe="")
        return self._folder / f"{quoted if len(quoted) <= 250 else quoted[:100] + digest(name)}.json"

    def _read(self, path: Path) -> Record | None:
        try:
            now = identity(path.stat())
            if path not in self._parsed or self._parsed[path][0] != now:
                record = json.loads(path.read_bytes())
                self._parsed[path] = now, record if _is_record(record) else {}
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        return self._parsed[path][1] or None


def _is_record(content: Any) -> bool:
    """Whether JSON has a record's shape, and names only files inside the folder."""
    match content:
        case {"files": dict(), "unfinished": list()} if content["unfinished"] or "program_version" in content:
            return not any(it.startswith("/") or ".." in it.split("/") for it in map(str, artifacts_of(content)))
    return False


def artifacts_of(record: Record) -> list[str]:
    return [*record["files"], *record["unfinished"]]


def difference(recorded: Record, wanted: Record) -> str | None:
    """Why the recorded result is not the one wanted, or None if it is."""
    if recorded["program_version"] != wanted["program_version"]:
        return f"it was made by version {recorded['program_version']}"
    for part, cause in CAUSES.items():
        if recorded.get(part, {}) != wanted[part] and (keys := list(_changed(recorded.get(part, {}), wanted[part]))):
            return f"{cause}: {listing(keys, most=3)}"
    return None


def _changed(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    """The dotted keys at which two mappings differ."""
    for key in old | new:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from (f"{key}.{inner}" for inner in _changed(before, after))
        elif before != after:
            yield key
