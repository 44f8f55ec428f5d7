"""What earlier runs learnt of a source's files, so that adding one file to thousands opens only that one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cropyield_cli import __version__
from cropyield_cli.datasets.grids.catalogue import Grid, GridFile
from cropyield_cli.datasets.grids.layers import Candidate, Layer
from cropyield_cli.store.atomic import replacing
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step, digest


class Memory:
    def __init__(self, job: Job, step: Step) -> None:
        self._path = job.store.cache / "grids" / f"{step.weather}.json"
        reading = job.study.weather[step.weather].settings("path", "members", "shift_days", "fill", "precip_from")
        self._key = digest([__version__, reading])
        self._layers: dict[str, list[Layer]] = {}
        if not job.force:
            with suppress(FileNotFoundError, ValueError):
                self._load(step.inputs)

    def recall(self, candidate: Candidate) -> list[Layer] | None:
        return self._layers.get(candidate.path)

    def keep(self, candidate: Candidate, layers: list[Layer]) -> list[Layer]:
        self._layers[candidate.path] = layers
        return layers

    @contextmanager
    def saved(self) -> Iterator[None]:
        """Also when a file is refused, so that the run after it is mended carries on from there."""
        try:
            yield
        finally:
            self._save()

    def _load(self, fingerprints: dict[str, str]) -> None:
        content = json.loads(self._path.read_bytes())
        grids = {name: Grid(**grid) for name, grid in content["grids"].items()}
        for file, grid, *rest in content["layers"] if content["key"] == self._key else ():
            if fingerprints.get(file["path"]) == file["fingerprint"]:
                self._layers.setdefault(file["path"], []).append(Layer(GridFile(**file), grids[grid], *rest))

    def _save(self) -> None:
        layers = [layer for layers in self._layers.values() for layer in layers]
        content = {
            "key": self._key,
            "grids": {id(it.grid): vars(it.grid) for it in layers},
            "layers": [(vars(it.file), str(id(it.grid)), it.unit, it.variant, it.release) for it in layers],
        }
        with replacing(self._path) as partial:
            partial.write_text(json.dumps(content), encoding="utf-8")
