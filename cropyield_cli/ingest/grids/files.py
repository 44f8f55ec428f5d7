"""What each file of a gridded source holds. It is remembered, so that adding one to thousands opens only that one."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import pandas as pd

from cropyield_cli import __version__
from cropyield_cli.datasets.grids.catalogue import Grid, GridFile
from cropyield_cli.datasets.grids.containers import copies_folder, with_zarr_stores, zips_folder
from cropyield_cli.datasets.grids.layers import Candidate, Layer, ModelRun, NoDailyWeatherError
from cropyield_cli.datasets.grids.producers import PRODUCERS
from cropyield_cli.ingest.grids.sample import Sampler
from cropyield_cli.progress import bar
from cropyield_cli.store.atomic import replacing
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step, digest
from cropyield_cli.study.files import find_files
from cropyield_cli.study.weather import GridWeather

LayersByPath = dict[str, list[Layer]]


def describe_files(
    job: Job, step: Step, settings: GridWeather, regions: pd.DataFrame
) -> tuple[list[Layer], dict[str, str]]:
    """The layers of all files, and why some hold none."""
    find_files(job.folder, [path for path in settings.path if step.inputs.get(path) == "absent"])  # words the refusal
    fingerprints, zips = with_zarr_stores(job.folder, step.inputs), zips_folder(job.store.cache, step.weather)
    wanted = tuple(dict.fromkeys([*job.study.variables_wanted(step.weather), *settings.variables]))
    memory = job.store.cache / "grids" / f"{step.weather}.json"
    reading = digest([__version__, wanted, settings.settings("path", "members", "fill", "precip_from")])
    described = {} if job.force else _recalled(memory, reading, fingerprints)
    _drop_copies(zips, {} if job.force else fingerprints)
    unused, producer, sampler = {}, PRODUCERS[settings.dataset], Sampler(regions)
    try:
        with bar("Checking grids", len(fingerprints)) as advance:
            for path, mark in fingerprints.items():
                if path not in described:
                    candidate = Candidate(job.folder, path, mark, f"weather.{step.weather}", settings, wanted, zips)
                    try:
                        described[path] = [sampler.checked(candidate, it) for it in producer.layers(candidate)]
                    except NoDailyWeatherError as cause:
                        unused[path] = str(cause)
                advance(1)
    finally:  # also when a file is refused, so that the run after it is fixed carries on from there
        _remember(memory, reading, described)
    return [layer for path in fingerprints for layer in described.get(path, ())], unused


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


def _drop_copies(zips: Path, fingerprints: dict[str, str]) -> None:
    """Of zips that have changed or left the source."""
    if folders := set(zips.glob("*")):
        for folder in folders - {copies_folder(zips, *it) for it in fingerprints.items()}:
            shutil.rmtree(folder, ignore_errors=True)
