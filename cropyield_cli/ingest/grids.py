"""Checks a gridded source's files and writes their catalogue. The grids stay where they are."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cropyield_cli.datasets.findings import Findings
from cropyield_cli.datasets.grids.calendars import shifted
from cropyield_cli.datasets.grids.catalogue import Catalogue, Grid, GridFile
from cropyield_cli.datasets.grids.layers import Candidate, Layer, NoDailyWeatherError
from cropyield_cli.datasets.grids.producers import PRODUCERS
from cropyield_cli.errors import UserError, listing, suggestion
from cropyield_cli.ingest.grids_dates import (
    check_each_date_once,
    check_some_date_within,
    latest_releases,
    note_absent_dates,
)
from cropyield_cli.ingest.grids_memory import Memory
from cropyield_cli.ingest.grids_sample import Sampler
from cropyield_cli.progress import bar
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step
from cropyield_cli.study.files import find_files
from cropyield_cli.study.grids import GridWeather
from cropyield_cli.study.variables import variables_needed

SAME_PLACE = 2e-5
"""In degrees. Printed digits vary between a producer's releases."""


def ingest_grids(job: Job, step: Step, regions: pd.DataFrame, draft: Draft) -> pd.DataFrame:
    settings, key = job.study.weather[step.weather], f"weather.{step.weather}"
    assert isinstance(settings, GridWeather)
    folder = job.folder
    find_files(folder, [path for path in settings.path if step.inputs.get(path) == "absent"])  # words the refusal
    candidates = [Candidate(folder, path, mark, key, settings) for path, mark in step.inputs.items()]
    layers, unused = _describe(candidates, Memory(job, step), Sampler(regions))
    _check_something_found(layers, unused, settings, key)
    if job.study.models:
        _check_variables(layers, variables_needed(job.study, step.weather), key)
    findings = Findings()
    for path, cause in unused.items():
        findings.count(f"file not used: {cause}", 1, path)
    grids, files = _number_grids(latest_releases(_chosen_members(layers, settings, key), findings))
    if settings.shift_days:
        files = [replace(file, dates=shifted(file.dates, settings.shift_days, file.calendar)) for file in files]
    check_each_date_once(files, key)
    if step.weather in job.study.observed_weather():
        check_some_date_within(files, job.study.years, key)
    note_absent_dates(files, job.study.years, findings)
    draft.json(f"ingest/weather/{step.weather}.json", Catalogue(settings.dataset, grids, files).to_json())
    return findings.table()


def _describe(candidates: list[Candidate], memory: Memory, sampler: Sampler) -> tuple[list[Layer], dict[str, str]]:
    """The layers of all files, and why some hold none. Only new and changed files are opened."""
    layers, unused = [], {}
    with memory.saved(), bar("Checking grids", len(candidates)) as advance:
        for candidate in candidates:
            try:
                layers += memory.recall(candidate) or memory.keep(candidate, _checked_layers(candidate, sampler))
            except NoDailyWeatherError as cause:
                unused[candidate.path] = str(cause)
            advance(1)
    return layers, unused


def _checked_layers(candidate: Candidate, sampler: Sampler) -> list[Layer]:
    layers = PRODUCERS[candidate.settings.dataset](candidate)
    for layer in layers:
        sampler.check(candidate, layer)
    return layers


def _check_something_found(layers: list[Layer], unused: dict[str, str], settings: GridWeather, key: str) -> None:
    if not layers:
        causes = "".join(f"\n  {path}: {cause}" for path, cause in list(unused.items())[:5])
        raise UserError(
            f"{key}: nothing in {listing(settings.path)} is daily `{settings.dataset}` weather. "
            f"Mend `path` or `dataset`.{causes}"
        )
    held = {layer.file.variable for layer in layers}
    for variable, name in settings.variables.items():
        if variable not in held:
            raise UserError(f"{key}.variables.{variable}: no file holds {variable} under the name '{name}'. Mend it.")


def _check_variables(layers: list[Layer], needed: list[str], key: str) -> None:
    held = {layer.file.variable for layer in layers}
    if absent := [it for it in needed if it not in held]:
        raise UserError(
            f"{key}: no file holds {' or '.join(absent)}, which the models need. Add the files to `path`, or give "
            "the name under `variables`; `precip_from` takes rain from another source."
        )


def _chosen_members(layers: list[Layer], settings: GridWeather, key: str) -> list[Layer]:
    """A member is named after its model, and after its variant too if the files hold several of that model."""
    variants: dict[str, set[str]] = {}
    for layer in layers:
        variants.setdefault(layer.file.member, set()).update(filter(None, [layer.variant]))
    chosen, known = [], set(variants)
    for layer in layers:
        model = layer.file.member
        member = f"{model}_{layer.variant}" if len(variants[model]) > 1 else model
        known.add(member)
        if not settings.members or model in settings.members or member in settings.members:
            chosen.append(layer if member == model else replace(layer, file=replace(layer.file, member=member)))
    for name in settings.members or ():
        if name not in known:
            raise UserError(f"{key}.members: no file holds '{name}'. {suggestion(name, sorted(filter(None, known)))}")
    return chosen


def _number_grids(layers: list[Layer]) -> tuple[list[Grid], list[GridFile]]:
    """The distinct grids, and the files in order of run, variable and date, each with its grid's number."""
    grids: list[Grid] = []
    numbers: dict[int, int] = {}  # by identity, since thousands of files share a few Grid objects
    files = []
    for layer in sorted(
        layers, key=lambda it: (it.file.member, it.file.experiment, it.file.variable, it.file.dates[0])
    ):
        if id(layer.grid) not in numbers:
            number = next((n for n, grid in enumerate(grids) if _same_cells(grid, layer.grid)), len(grids))
            grids += [layer.grid] if number == len(grids) else []
            numbers[id(layer.grid)] = number
        files.append(replace(layer.file, grid=numbers[id(layer.grid)]))
    return grids, files


def _same_cells(first: Grid, second: Grid) -> bool:
    pairs = ((first.lon, second.lon), (first.lat, second.lat))
    return all(len(one) == len(other) and np.allclose(one, other, 0, SAME_PLACE) for one, other in pairs)
