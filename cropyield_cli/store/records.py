"""What is remembered of each step, and why a step is out of date."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cropyield_cli import __version__
from cropyield_cli.errors import listing
from cropyield_cli.store.steps import FORMAT_VERSION, Step
from cropyield_cli.study.files import fingerprint

Record = dict[str, Any]


def describe(step: Step, gathered: list[Step]) -> Record:
    """All that decides a step's result."""
    return {
        "format_version": FORMAT_VERSION,
        "program_version": __version__,
        "step": step.name,
        "settings": step.settings | step.extras,
        "inputs": step.inputs,
        "from": {earlier.name: earlier.key for earlier in (*step.needs, *gathered)},
    }


def seal(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        return {"fingerprint": fingerprint(path), "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def is_intact(path: Path, sealed: dict[str, str]) -> bool:
    """Contents are compared only when the time differs, as it does after a plain copy of the folder."""
    if not path.is_file():
        return False
    return fingerprint(path) == sealed["fingerprint"] or seal(path)["sha256"] == sealed["sha256"]


def difference(recorded: Record, wanted: Record) -> str | None:
    """Why the recorded result is not the one wanted, or None if it is."""
    if recorded["program_version"] != wanted["program_version"]:
        return f"it was made by version {recorded['program_version']}"
    for part, wording in (("settings", "setting"), ("inputs", "input"), ("from", "earlier step")):
        if changed := list(_changed_keys(recorded[part], wanted[part])):
            return f"{wording} changed: {listing(changed, most=3)}"
    return None


def _changed_keys(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for key in old | new:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from (f"{key}.{inner}" for inner in _changed_keys(before, after))
        elif before != after:
            yield key
