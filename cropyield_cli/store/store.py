"""The output folder: its lock, which steps are current, and the replacement of one step's files by new ones."""

import errno
import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from logging import INFO, WARNING
from pathlib import Path
from typing import IO, NamedTuple

from cropyield_cli import __version__
from cropyield_cli.errors import OutputBusyError, UserError
from cropyield_cli.progress import log
from cropyield_cli.store.atomic import flush, replacing
from cropyield_cli.store.draft import Draft, is_stamped
from cropyield_cli.store.records import Record, StepRecords, artifacts_of, difference
from cropyield_cli.store.set_aside import SetAside, remove_empty_folders
from cropyield_cli.store.steps import FORMAT_VERSION, Step, digest
from cropyield_cli.study.files import PRIVATE, Memory, identity, read_fingerprint, remembering

REBUILT_FROM_INPUTS = ("ingest", "exposure")
"""Stages whose files are large, and are restatements of the inputs rather than results."""
WORTH_REMEMBERING = 1 << 20
"""Bytes. A larger file is hashed only as it is published, and not again when the next stage checks it."""


class Origin(NamedTuple):
    """Who is writing to the folder."""

    study: str = ""
    """The study file's path from the output folder."""
    changes: str = ""
    """A digest of what was changed in the study for this run alone, as by `--set`."""


class Store:
    def __init__(self, root: Path, origin: Origin | None = None) -> None:
        self.root = root
        self.records = StepRecords(root)
        self.cache = root / PRIVATE / "cache"
        """For pieces that a stage keeps between runs, under keys of its own. Losing it costs only time."""
        self._origin = origin or Origin()
        self._drafts = root / PRIVATE / "drafts"
        self._set_aside = SetAside(self.records)
        self._is_forced = False
        self._memory: Memory = {}
        self._flusher = ThreadPoolExecutor(8)  # a file system commits the files that wait together
        self._flushing: dict[Future[None], Step] = {}

    def path(self, artifact: str) -> Path:
        return self.root / artifact

    def exists(self) -> bool:
        """Whether any run has begun on the folder."""
        return (self.root / PRIVATE).is_dir()

    @contextmanager
    def locked(self, *, force: bool = False) -> Iterator[None]:
        """Holds the folder for one run. With `force`, anyone's file that is in the way is set aside."""
        try:
            (self.root / PRIVATE).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"The output folder cannot be made: {error}. Give another --output.") from error
        with (self.root / PRIVATE / "lock").open("a") as lock:
            if self._take(lock):
                shutil.rmtree(self._drafts, ignore_errors=True)
            self._is_forced = force
            try:
                with self.remembering(), self._flushed():
                    yield
            finally:
                self._set_aside.announce()

    @contextmanager
    def _flushed(self) -> Iterator[None]:
        """Ends once all that was published is on the disk, and only then are its fingerprints remembered.

        So after a crash of the system, a file that lost its contents does not match its record, and is made again.
        """
        try:
            yield
        finally:
            failures = {step: error for it, step in self._flushing.items() if (error := it.exception())}
            self._flushing.clear()
            for step in failures:
                self.distrust(step)
        for error in failures.values():
            raise error

    def _take(self, lock: IO[str]) -> bool:
        """Whether the lock is ours. The system drops it when its holder dies, however that happens."""
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OutputBusyError(
                f"Another run is writing to {self.root}. Wait for it, or give another --output."
            ) from None
        except OSError as error:
            log.warning("%s cannot be locked (%s), so start only one run on it at a time.", self.root, error.strerror)
            os.environ.setdefault("HDF5_USE_FILE_LOCKING", "FALSE")  # or NetCDF files could not be written there
            return False
        return True

    @contextmanager
    def remembering(self) -> Iterator[None]:
        """Keeps the fingerprints of files between runs, so that one that is untouched is not read again."""
        path = self.cache / "fingerprints.json"
        before: Memory = {}
        with suppress(OSError, ValueError, AttributeError):
            before = {
                name: it for name, it in json.loads(path.read_bytes()).items() if isinstance(it, str) and " " in it
            }
        memory = self._memory = dict(before)
        try:
            with remembering(memory if self.exists() else None):
                yield
        finally:
            if memory != before:
                with suppress(OSError), replacing(path, flushed=False) as partial:
                    partial.write_text(json.dumps(memory), encoding="utf-8")

    def why_stale(self, step: Step) -> str | None:
        """None if the step's files are whole and are what it would make now."""
        return self.records.why_stale(self._describe(step))

    def gathered(self, step: Step) -> list[Step]:
        """Those of the steps that `step` gathers which are current."""
        return [earlier for earlier in step.gathers if self.why_stale(earlier) is None]

    def _describe(self, step: Step) -> Record:
        """All that decides a step's result. A step has a revision once it has given a new result from the same key."""
        gathered = self.gathered(step)
        beneath = {name for it in (*step.needs, *gathered) for name in it.lineage()}
        revisions = {name: (self.records.get(name) or {}).get("revision") for name in sorted(beneath)}
        return {
            "format_version": FORMAT_VERSION,
            "program_version": __version__,
            "step": step.name,
            "settings": step.settings | step.extras,
            "inputs": step.inputs,
            "from": {earlier.name: earlier.key for earlier in (*step.needs, *gathered)},
            "revisions": {name: revision for name, revision in revisions.items() if revision},
        }

    @contextmanager
    def writing(self, step: Step, content: str = "") -> Iterator[Draft]:
        """Yields a draft, whose files replace the step's earlier ones only if the block ends well.

        `content` is a digest of the data that the step really reads, for `renewed`.
        """
        self._drafts.mkdir(parents=True, exist_ok=True)
        description, lineage = self._describe(step), step.lineage().values()
        provenance = {part: value for part, value in description.items() if part != "revisions"} | {
            "settings": {key: value for it in lineage for key, value in (it.settings | it.extras).items()},
            "inputs": _abridged({name: mark for it in lineage for name, mark in it.inputs.items()}),
        }
        with tempfile.TemporaryDirectory(dir=self._drafts) as folder:
            try:
                yield Draft(Path(folder), provenance)
            except RuntimeError as error:
                if not str(error).startswith("NetCDF: HDF error"):  # all that netCDF4 says of a full disk
                    raise
                raise OSError(errno.EIO, f"{step.name} could not be written in {self.root} ({error})") from error
            origin = self._origin._asdict()
            self._publish(step, description | {"key": step.key, "content": content, "origin": origin}, Path(folder))

    def renewed(self, step: Step, content: str) -> bool:
        """Keeps a step's files as current, if earlier steps have changed but not the data that it reads of them."""
        record, description = self.records.get(step.name), self._describe(step)
        if not record or not content or record.get("content") != content:
            return False
        if self.records.why_stale(description | {part: record[part] for part in ("from", "revisions")}):
            return False
        self.records.save(step.name, record | description | {"key": step.key})
        return True

    def distrust(self, step: Step) -> None:
        """Marks a step as unfinished, so that it is redone."""
        if record := self.records.get(step.name):
            self.records.save(step.name, record | {"files": {}, "unfinished": artifacts_of(record)})

    def restored(self, step: Step) -> bool:
        """Brings the step's result back, if an earlier run set it aside."""
        description = self._describe(step)
        kept = self._set_aside.holding(description)
        if kept is None or (record := kept.get(step.name)) is None:
            return False
        for artifact in self._make_room(step, description, list(record["files"])):
            self._remove(artifact)
        self._set_aside.restore(step.name, kept)
        return True

    def strays(self, stage: str, steps: Iterable[Step]) -> dict[str, Record]:
        """The records of what a stage made for models, scenarios or sources that the study no longer has."""
        wanted = {step.name for step in steps}
        return {name: record for name, record in self.records.all(stage).items() if name not in wanted}

    def set_aside_strays(self, stage: str, steps: Iterable[Step]) -> None:
        for name, record in self.strays(stage, steps).items():
            self._set_aside.keep_step(name, record, "no longer in the study", WARNING)

    def _publish(self, step: Step, record: Record, draft: Path) -> None:
        """Moves a draft's files into place. While that lasts, the record says that the step is unfinished."""
        new = {path.relative_to(draft).as_posix(): path for path in sorted(draft.rglob("*")) if path.is_file()}
        if self.records.exists(step.name):  # an earlier result gives way only to one that is safely on the disk
            list(self._flusher.map(flush, new.values()))
        record = record | {"files": {name: read_fingerprint(path) for name, path in new.items()}, "unfinished": []}
        record["revision"] = _revision(self.records.get(step.name), record)
        old = self._make_room(step, record, list(new))
        unfinished = sorted({*old, *new}) or [step.name]
        self.records.save(step.name, {"files": {}, "unfinished": unfinished, "revision": record["revision"]})
        # The old files go first, so that a kill leaves some absent rather than old and new side by side.
        for artifact in old if len(unfinished) > 1 or not new else ():
            self._remove(artifact)
        for artifact, path in new.items():
            self.path(artifact).parent.mkdir(parents=True, exist_ok=True)
            path.replace(self.path(artifact))
            if (status := self.path(artifact).stat()).st_size > WORTH_REMEMBERING:
                self._memory[str(self.path(artifact))] = f"{identity(status)} {record['files'][artifact]}"
        self.records.save(step.name, record)
        for path in [*map(self.path, new), self.records.path(step.name)]:
            self._flushing[self._flusher.submit(flush, path)] = step

    def _make_room(self, step: Step, description: Record, artifacts: list[str]) -> list[str]:
        """Sets aside whatever a step's new files must not destroy. Returns its old files, which they may."""
        earlier = self.records.get(step.name)
        own = artifacts_of(earlier) if earlier else []
        if in_the_way := [it for it in artifacts if it not in own and os.path.lexists(self.path(it))]:
            self._clear(step, in_the_way)
        if earlier is None:
            return []
        if reason := self._why_keep(step, earlier, description):
            self._set_aside.keep_step(step.name, earlier, *reason)
            return []
        edited = [it for it in self.records.damaged(earlier) if self.path(it).exists()]
        self._set_aside.keep_files(edited, "changed since cropyield wrote it", WARNING)
        return own

    def _why_keep(self, step: Step, earlier: Record, description: Record) -> tuple[str, int] | None:
        """Why an earlier result is not simply superseded, and the level of logging at which to say so."""
        if earlier["unfinished"] or not difference(earlier, description):
            return None
        if earlier["program_version"] != __version__:
            return f"made by version {earlier['program_version']}, and now redone", WARNING
        origin = self._origin._asdict() | earlier.get("origin", {})
        if step.stage in REBUILT_FROM_INPUTS or origin == self._origin._asdict():
            return None
        if origin["study"] != self._origin.study:
            return f"made by another study, {Path(origin['study']).name}", WARNING
        return "made with other values of --set or --as-of", INFO

    def _clear(self, step: Step, in_the_way: list[str]) -> None:
        """Sets aside files that the step has no record of: another step's, or ours from before records were lost."""
        records = self.records.all()
        owners = {artifact: name for name, record in records.items() for artifact in artifacts_of(record)}
        unrecorded = [it for it in in_the_way if it not in owners]
        are_ours = any(is_stamped(self.path(it)) for it in unrecorded)
        record_is_damaged = step.name not in records and self.records.exists(step.name)
        if unrecorded and not (are_ours or record_is_damaged or self._is_forced):
            raise UserError(
                f"{self.path(unrecorded[0])} is in the way, and cropyield did not write it. "
                "Move it, give another --output, or use --force to have it set aside."
            )
        for name in {owners[it] for it in in_the_way if it in owners}:
            self._set_aside.keep_step(name, records[name], "replaced by another step", WARNING)
        if are_ours:  # the rest of that run must go too, or later stages could take its files for new ones
            present = (path.relative_to(self.root).as_posix() for path in self.path(step.stage).rglob("*"))
            unrecorded += [it for it in present if it not in owners and is_stamped(self.path(it))]
        self._set_aside.keep_files(sorted(set(unrecorded)), "there is no record of writing these", WARNING)

    def _remove(self, artifact: str) -> None:
        if not self.path(artifact).is_dir():
            self.path(artifact).unlink(missing_ok=True)
        remove_empty_folders(self.root, artifact)


def _revision(earlier: Record | None, record: Record) -> str:
    """Text that changes when a step is redone with nothing changed, as when forced, and yet gives other files."""
    if earlier is None:
        return ""
    if not earlier["unfinished"] and not difference(earlier, record) and earlier["files"] != record["files"]:
        return digest(record["files"])
    return earlier.get("revision", "")


def _abridged(inputs: dict[str, str], most: int = 200) -> dict[str, str]:
    """A study can read 40,000 daily files; each artifact then carries one hash for them all."""
    return inputs if len(inputs) <= most else {f"{len(inputs)} files": digest(inputs)}
