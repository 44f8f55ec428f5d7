"""What each file of a gridded source holds. It is remembered, so that adding one to thousands opens only that one."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cropyield_cli import __version__
from cropyield_cli.artifacts.zips import Zips
from cropyield_cli.datasets.grids.catalogue import Grid, GridFile
from cropyield_cli.datasets.grids.containers import first_bytes
from cropyield_cli.datasets.grids.layers import Candidate, Layer, ModelRun, NoDailyWeatherError
from cropyield_cli.datasets.grids.producers import PRODUCERS, Producer
from cropyield_cli.ingest.grids.sample import Sampler
from cropyield_cli.progress import bar
from cropyield_cli.store.atomic import replacing
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step, digest
from cropyield_cli.study.files import find_files
from cropyield_cli.study.weather import GridWeather

LayersByPath = dict[str, list[Layer]]
ZARR_MARKS = ("zarr.json", ".zgroup")


def describe_files(
    job: Job, step: Step, settings: GridWeather, regions: pd.DataFrame
) -> tuple[list[Layer], dict[str, str]]:
    """The layers of all files, and why some hold none."""
    find_files(job.folder, [path for path in settings.path if step.inputs.get(path) == "absent"])  # words the refusal
    fingerprints, zips = _with_zarr_stores(job.folder, step.inputs), Zips(job.folder, job.store.cache, step.weather)
    wanted = tuple(dict.fromkeys([*job.study.variables_wanted(step.weather), *settings.variables]))
    memory = job.store.cache / "grids" / f"{step.weather}.json"
    reading = digest([__version__, wanted, settings.settings("path", "members", "fill", "precip_from")])
    described = {} if job.force else _recalled(memory, reading, fingerprints)
    zips.keep_only({} if job.force else fingerprints)
    unused, producer, sampler = {}, PRODUCERS[settings.dataset], Sampler(regions)
    try:
        with bar("Checking grids", len(fingerprints)) as advance:
            for path, mark in fingerprints.items():
                if path not in described:
                    candidate = Candidate(job.folder, path, mark, f"weather.{step.weather}", settings, wanted)
                    try:
                        layers = _layers_in(candidate, producer, zips)
                        described[path] = [sampler.checked(candidate, it) for it in layers]
                    except NoDailyWeatherError as cause:
                        unused[path] = str(cause)
                advance(1)
    finally:  # also when a file is refused, so that the run after it is fixed carries on from there
        _remember(memory, reading, described)
    return [layer for path in fingerprints for layer in described.get(path, ())], unused


def _with_zarr_stores(folder: Path, fingerprints: Mapping[str, str]) -> dict[str, str]:
    """The fingerprints of a source's files, with those inside each Zarr store joined under the store's path."""
    stores: dict[str, str] = {"": ""}

    def store_of(parent: str) -> str:
        if parent not in stores:
            above = parent.rpartition(os.sep)[0]
            is_store = any((folder / parent / mark).exists() for mark in ZARR_MARKS)
            stores[parent] = store_of(above) or (parent if is_store else "")
        return stores[parent]

    joined: dict[str, dict[str, str]] = {}
    for path, mark in fingerprints.items():
        joined.setdefault(store_of(path.rpartition(os.sep)[0]) or path, {})[path] = mark
    return {path: marks.get(path) or digest(marks) for path, marks in joined.items()}


def _layers_in(candidate: Candidate, producer: Producer, zips: Zips) -> list[Layer]:
    """Of a zip of NetCDF files, those of all that have any."""
    if producer.reads_zips or candidate.location.is_dir() or not first_bytes(candidate).startswith(b"PK"):
        return producer.layers(candidate)
    layers, causes = [], []
    for name, copy in zips.unpacked(candidate.path, candidate.fingerprint).items():
        try:
            layers += producer.layers(replace(candidate, zipped=name, copy=copy))
        except NoDailyWeatherError as cause:
            causes.append(cause)
    if not layers:
        raise causes[0]
    return layers


def _recalled(memory: Path, reading: str, fingerprints: dict[str, str]) -> LayersByPath:
    """Nothing, if the memory is damaged or the files were read under other settings."""
    described: LayersByPath = {}
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        content = json.loads(memory.read_bytes())
        grids = {name: Grid(**grid) for name, grid in content["grids"].items()}
        for file, grid, unit, run, *rest in content["layers"] if content["key"] == reading else ():
            if fingerprints.get(file["path"]) == file["fingerprint"]:
                layer = Layer(GridFile.from_json(file), grids[grid], unit, ModelRun(**run), *rest)
                described.setdefault(file["path"], []).append(layer)
        return described
    return {}


def _remember(memory: Path, reading: str, described: LayersByPath) -> None:
    layers = [layer for layers in described.values() for layer in layers]
    content = {
        "key": reading,
        "grids": {id(it.grid): vars(it.grid) for it in layers},
        "layers": [(it.file.to_json(), str(id(it.grid)), it.unit, vars(it.run), it.rank, it.version) for it in layers],
    }
    with replacing(memory) as partial:
        partial.write_text(json.dumps(content), encoding="utf-8")
