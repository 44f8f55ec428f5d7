"""The catalogue of one gridded source."""

from dataclasses import replace

import pandas as pd

from cropyield_cli.artifacts import ingested
from cropyield_cli.datasets.grids.catalogue import Catalogue, Grid, GridFile
from cropyield_cli.datasets.grids.cells import same_cells
from cropyield_cli.datasets.grids.layers import Layer
from cropyield_cli.datasets.grids.producers import PRODUCERS
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings
from cropyield_cli.ingest.grids.dates import check_some_date_within, dated
from cropyield_cli.ingest.grids.files import describe_files
from cropyield_cli.ingest.grids.members import check_versions, chosen_members
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step
from cropyield_cli.study.weather import GridWeather


def ingest_grids(job: Job, step: Step, regions: pd.DataFrame, draft: Draft) -> pd.DataFrame:
    study, settings, key = job.study, job.study.weather[step.weather], f"weather.{step.weather}"
    assert isinstance(settings, GridWeather)
    layers, unused = describe_files(job, step, settings, regions)
    _check_variables(layers, unused, settings, [], key)
    findings = Findings()
    for path, cause in unused.items():
        findings.count(f"file not used: {cause}", 1, path)
    layers = chosen_members(layers, settings, key)
    layers = dated(layers, settings.shift_days, regions["lon"].to_numpy(float), study.years, key, findings)
    _check_variables(layers, unused, settings, study.variables_of(step.weather) if study.models else [], key)
    check_versions(layers, key, findings)
    grids, files = _number_grids(layers)
    if step.weather in study.observed_weather():
        check_some_date_within(files, study.years, key)
    catalogue = Catalogue(settings.dataset, grids, files, PRODUCERS[settings.dataset].cell_size)
    draft.json(ingested.catalogue(step.weather), catalogue.to_json())
    return findings.table()


def _check_variables(
    layers: list[Layer], unused: dict[str, str], settings: GridWeather, needed: list[str], key: str
) -> None:
    causes = "".join(f"\n  {path}: {cause}" for path, cause in list(unused.items())[:5])
    if not layers:
        raise UserError(
            f"{key}: nothing in {listing(settings.path)} is daily `{settings.dataset}` weather. "
            f"Fix `path` or `dataset`.{causes}"
        )
    held = {layer.file.variable for layer in layers}
    for variable, name in settings.variables.items():
        if variable not in held:
            raise UserError(f"{key}.variables.{variable}: no file holds {variable} under the name '{name}'.{causes}")
    if absent := [it for it in needed if it not in held]:
        raise UserError(
            f"{key}: no file holds {' or '.join(absent)}, which the models need. Add the files to `path`, or give "
            f"the name under `variables`; `precip_from` takes rain from another source.{causes}"
        )


def _number_grids(layers: list[Layer]) -> tuple[list[Grid], list[GridFile]]:
    """The distinct grids, and the files, each with its grid's number."""
    grids: list[Grid] = []
    numbers: dict[int, int] = {}  # by identity, since thousands of files share a few Grid objects
    for layer in layers:
        if id(layer.grid) not in numbers:
            number = next((n for n, grid in enumerate(grids) if same_cells(grid, layer.grid)), len(grids))
            grids += [layer.grid] if number == len(grids) else []
            numbers[id(layer.grid)] = number
    return grids, [replace(layer.file, grid=numbers[id(layer.grid)]) for layer in layers]
