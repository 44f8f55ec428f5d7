"""The output folder: its lock, the record of each step, and the replacement of one step's files by new ones."""

import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, unquote

from cropyield_cli.errors import OutputBusyError, UserError
from cropyield_cli.progress import log
from cropyield_cli.store.atomic import flush, replacing
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.records import Record, describe, difference, is_intact, seal
from cropyield_cli.store.steps import Step, digest


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._private = root / ".cropyield"
        self.cache = self._private / "cache"
        """For pieces that a stage keeps between runs, under keys of its own. Losing it costs only time."""

    def path(self, artifact: str) -> Path:
        return self.root / artifact

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock when its holder dies, however that happens."""
        self._private.mkdir(parents=True, exist_ok=True)
        with (self._private / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise OutputBusyError(
                    f"Another run is writing to {self.root}. Wait for it, or give another --output."
                ) from None
            shutil.rmtree(self._private / "drafts", ignore_errors=True)
            yield

    def why_stale(self, step: Step) -> str | None:
        """None if the step's files are whole and are what it would make now."""
        record = self._record(step.name)
        if record is None:
            return "not made yet"
        if record["unfinished"]:
            return "a run stopped while replacing it"
        if reason := difference(record, describe(step, self.gathered(step))):
            return reason
        for artifact, sealed in record["files"].items():
            if not is_intact(self.path(artifact), sealed):
                return f"{artifact} is missing or was changed"
        return None

    def gathered(self, step: Step) -> list[Step]:
        """Those of the steps that `step` gathers which are current."""
        return [earlier for earlier in step.gathers if self.why_stale(earlier) is None]

    @contextmanager
    def writing(self, step: Step) -> Iterator[Draft]:
        """The draft's files replace the step's earlier ones only if the block ends well."""
        drafts = self._private / "drafts"
        drafts.mkdir(parents=True, exist_ok=True)
        record = describe(step, self.gathered(step))
        lineage = step.lineage().values()
        provenance = record | {
            "settings": {key: value for it in lineage for key, value in (it.settings | it.extras).items()},
            "inputs": _abridged({name: mark for it in lineage for name, mark in it.inputs.items()}),
        }
        with tempfile.TemporaryDirectory(dir=drafts) as folder:
            try:
                yield Draft(Path(folder), provenance)
            except RuntimeError as error:
                if not str(error).startswith("NetCDF: HDF error"):  # all that netCDF4 says of a full disk
                    raise
                raise OSError(f"{step.name} could not be written in {self.root} ({error})") from error
            self._publish(step.name, record, Path(folder))

    def forget_others(self, stage: str, steps: Iterable[Step]) -> None:
        """Removes what a stage made for models, scenarios or sources that the study no longer has."""
        recorded = {unquote(path.stem) for path in (self._private / "steps").glob(f"{stage}*.json")}
        for name in sorted(recorded - {step.name for step in steps}):
            log.info("%s: no longer in the study, so removed", name)
            self._publish(name, {}, None)
            self._record_path(name).unlink()

    def _publish(self, name: str, record: Record, draft: Path | None) -> None:
        new = {path.relative_to(draft).as_posix(): path for path in draft.rglob("*") if path.is_file()} if draft else {}
        earlier = self._record(name) or {"files": {}, "unfinished": []}
        ours = {*earlier["files"], *earlier["unfinished"]}
        unknown = [artifact for artifact in new if artifact not in ours and os.path.lexists(self.path(artifact))]
        record_is_damaged = not ours and self._record_path(name).exists()
        if unknown and not record_is_damaged:
            raise UserError(
                f"{self.path(unknown[0])} is in the way, and there is no record that cropyield wrote it. "
                "Move it, or give another --output."
            )
        for path in new.values():
            flush(path)
        present = {artifact: sealed for artifact, sealed in earlier["files"].items() if self.path(artifact).exists()}
        for artifact in unknown + [it for it, sealed in present.items() if not is_intact(self.path(it), sealed)]:
            self._set_aside(artifact)
        files = {artifact: seal(path) for artifact, path in sorted(new.items())}
        self._save(name, {"files": {}, "unfinished": sorted(ours | set(new)) or [name]})
        # The old files go first, so that a kill leaves some absent rather than old and new side by side.
        for artifact in ours if len(ours | set(new)) > 1 or not new else ():
            self._remove(artifact)
        for artifact, path in new.items():
            self.path(artifact).parent.mkdir(parents=True, exist_ok=True)
            path.replace(self.path(artifact))
        self._save(name, record | {"files": files, "unfinished": []})

    def _remove(self, artifact: str) -> None:
        self.path(artifact).unlink(missing_ok=True)
        with suppress(OSError):  # a folder that holds anything else stays
            for folder in Path(artifact).parents[:-1]:
                (self.root / folder).rmdir()

    def _set_aside(self, artifact: str) -> None:
        """A file that was edited since we wrote it may hold someone's work."""
        path = self.path(artifact)
        kept = self.root / "set-aside" / seal(path)["sha256"][:8] / artifact
        kept.parent.mkdir(parents=True, exist_ok=True)
        path.replace(kept)
        log.warning("%s is not as cropyield recorded it, and is kept as %s", path, kept)

    def _record_path(self, name: str) -> Path:
        return self._private / "steps" / f"{quote(name, safe='')}.json"

    def _record(self, name: str) -> Record | None:
        try:
            return json.loads(self._record_path(name).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None

    def _save(self, name: str, record: Record) -> None:
        with replacing(self._record_path(name)) as path:
            path.write_text(json.dumps(record), encoding="utf-8")


def _abridged(inputs: dict[str, str], most: int = 200) -> dict[str, str]:
    """A study can read 40,000 daily files; each artifact then carries one hash for them all."""
    return inputs if len(inputs) <= most else {f"{len(inputs)} files": digest(inputs)}
