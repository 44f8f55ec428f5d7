"""What a stage is handed."""

from dataclasses import dataclass
from pathlib import Path

from cropyield_cli.store.steps import Step
from cropyield_cli.store.store import Store
from cropyield_cli.study.study import Study


@dataclass(frozen=True)
class Job:
    study: Study
    study_file: Path
    store: Store
    steps: tuple[Step, ...] = ()
    """The steps to do, each after those that it needs."""
    workers: int = 1
    scheduler: str | None = None
    force: bool = False
    """Pieces cached by earlier runs are to be computed again."""
    may_fork: bool = False
    """The process is the command's own, and not a notebook or another program that calls us."""

    @property
    def folder(self) -> Path:
        """What the study's paths are relative to."""
        return self.study_file.resolve().parent

    def of_kind(self, *kinds: str) -> list[Step]:
        return [step for step in self.steps if step.kind in kinds]
