"""A step: the smallest piece of work that is done, recorded and redone as a whole."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cropyield_cli import __version__

FORMAT_VERSION = 1


def digest(value: Any) -> str:
    """A short, stable hash of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class Step:
    name: str
    """The stage, then what it makes: `fit/m1`."""
    kind: str
    settings: dict[str, Any] = field(default_factory=dict)
    extras: dict[str, Any] = field(default_factory=dict)
    """Settings that add to the result and change nothing in it, so that later steps need not follow them."""
    inputs: dict[str, str] = field(default_factory=dict)
    """Fingerprints of the user's files."""
    needs: tuple["Step", ...] = ()
    gathers: tuple["Step", ...] = ()
    """Steps whose results are taken in if they are current, and passed over if not."""
    weather: str = ""
    model: str = ""
    scenario: str = ""

    @property
    def stage(self) -> str:
        return self.name.partition("/")[0]

    @cached_property
    def key(self) -> str:
        """Equal keys mean equal numbers for the steps that follow."""
        return digest([__version__, self.settings, self.inputs, [step.key for step in self.needs]])

    def lineage(self) -> dict[str, "Step"]:
        """This step and all that it rests on, earliest first."""
        earlier = {name: step for need in self.needs for name, step in need.lineage().items()}
        return earlier | {self.name: self}
