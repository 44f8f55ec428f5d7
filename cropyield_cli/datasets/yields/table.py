"""Yields from a table that has a column for each measure, or a row for each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from cropyield_cli.datasets import units
from cropyield_cli.datasets.regions.ids import read_ids
from cropyield_cli.datasets.tables import Cells, Table, fold, open_table
from cropyield_cli.datasets.tables.keep import RowFilter
from cropyield_cli.datasets.yields.records import Request, in_metric, read_values
from cropyield_cli.datasets.yields.wide import with_years_as_rows
from cropyield_cli.errors import UserError, listing, suggestion
from cropyield_cli.study.records import MEASURES, YIELD_ROLES

SERIES = ("crop", "season", "system")
"""Roles in which one panel cannot mix labels."""


@dataclass(frozen=True)
class Layout:
    regions: Sequence[str]
    """Headings that may hold the region; the one that matches best is used."""
    usual: Mapping[str, Sequence[str]]
    measures: Mapping[str, str] = field(default_factory=dict)
    """What each label of the `measure` column stands for."""
    units: Mapping[str, str] = field(default_factory=dict)
    metric: bool = False
    """Values are converted to t/ha, ha and t."""

    def read(self, request: Request) -> pd.DataFrame:
        tables = [_open(path, self, request) for path in request.files]
        given = _given_columns(tables, request)
        keep = RowFilter(request.settings.keep, "yields.keep", lambda name: [*request.settings.columns.get(name, ())])
        series = _Series(request)
        parts = [part for table in tables for part in _read_file(table, self, given, keep, series, request)]
        keep.check()
        series.check()
        request.findings.count("not chosen by keep", keep.left_out)
        if not parts:
            raise UserError(f"{request.files[0]} has no yield, nor production and area, for any year. Check the file.")
        return pd.concat(parts, ignore_index=True)


class _Series:
    """Chooses the study's crop, and refuses a mixture of crops or seasons that the study has not asked for."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._crops: set[str] = set()
        self._labels: dict[str, dict[str, str]] = {}

    def choose(self, cells: Cells, roles: Mapping[str, str]) -> Cells:
        if crop := self._request.settings.crop:
            if "crop" not in roles:
                raise UserError(f"{cells.path} has no column of crops. Name it in `yields.columns`, or remove `crop`.")
            self._crops.update(cells.text(roles["crop"]).categories)
            chosen = cells.among(roles["crop"], [crop])
            self._request.findings.count("another crop", np.count_nonzero(~chosen))
            cells = cells.where(chosen)
        for heading in (roles[role] for role in SERIES if role in roles):
            self._labels.setdefault(heading, {}).update({fold(it): it for it in cells.text(heading).categories if it})
        return cells

    def check(self) -> None:
        settings, path = self._request.settings, self._request.files[0]
        if settings.crop and fold(settings.crop) not in map(fold, self._crops):
            hint = suggestion(settings.crop, sorted(self._crops))
            raise UserError(f"yields.crop: {path} has no row of '{settings.crop}' for this study. {hint}")
        for heading, labels in self._labels.items():
            if len(labels) > 1 and fold(heading) not in map(fold, settings.keep):
                choices = sorted(labels.values())
                raise UserError(
                    f"{path} holds several series, by '{heading}': {listing(map(repr, choices), most=20)}. "
                    f'Choose one, as in `yields.keep: {{{heading}: ["{choices[0]}"]}}`.'
                )


def _open(path: Path, layout: Layout, request: Request) -> Table:
    named = [name for names in (*request.settings.columns.values(), *layout.usual.values()) for name in names]
    expected = [*named, *layout.regions, *request.regions.id_names]
    table = open_table(path, expected, decimal=request.settings.decimal)
    years = request.settings.columns.get("year", layout.usual["year"])
    if table.find(*years):
        return table
    return with_years_as_rows(table, years[0], layout.usual.get("value", ["yield"])[0])


def _given_columns(tables: Sequence[Table], request: Request) -> dict[str, str]:
    """The columns that the study names, each of which some file must have."""
    given = {role: names[0] for role, names in request.settings.columns.items() if role != "region"}
    for covariate in request.covariates:
        if covariate in ("region", "part", "crop"):
            raise UserError(f"'{covariate}' holds labels, so it cannot be a covariate. Name a column of numbers.")
        if covariate not in given and covariate not in ("year", *MEASURES):
            given[covariate] = covariate
    for role, name in given.items():
        if not any(table.find(name) for table in tables):
            tables[0].column(name, f"yields.columns.{role}" if role in request.settings.columns else "a covariate")
    return given


def _read_file(
    table: Table, layout: Layout, given: Mapping[str, str], keep: RowFilter, series: _Series, request: Request
) -> Iterator[pd.DataFrame]:
    usual = {role: names for role, names in layout.usual.items() if role not in given or role == "year"}
    present = {role: name for role, name in given.items() if table.find(name)}
    roles = table.roles(usual, present, ["year"], "yields.columns")
    further = [role for role in present if role not in YIELD_ROLES]
    if not (further or roles.keys() & MEASURES or {"measure", "value"} <= roles.keys()):
        absent = [role for role in ("measure", "value") if role in layout.usual and role not in roles]
        if absent:
            table.column(layout.usual[absent[0]][0], f"yields.dataset: {request.settings.dataset}")
        table.roles({}, {}, ["yield"], "yields.columns")
    options = _region_options(table, layout, request)
    headings = None
    for cells in table.chunks([*roles.values(), *(it for option in options for it in option), *keep.headings(table)]):
        headings = headings or request.regions.best_headings(cells, options)
        cells = cells.where(keep.chosen(table, cells))
        dated = ~np.isnan(cells.years(roles["year"]))
        undated = cells.where(~dated)
        request.findings.count("no year", np.count_nonzero(read_ids(undated, headings) != ""), table.path.name)
        cells = series.choose(cells.where(dated), roles)
        for measure, heading, own in _measures(cells, layout, roles, further):
            rows = read_values(own, heading).assign(
                label=read_ids(own, headings),
                part=read_ids(own, [roles["part"]]) if "part" in roles else "",
                year=own.years(roles["year"]).astype(int),
                measure=measure,
                unit=units.declared(request.settings.units, measure, heading) or layout.units.get(measure, ""),
            )
            if "unit" in roles:
                rows["unit"] = own.strings(roles["unit"])
            yield in_metric(rows) if layout.metric and measure in MEASURES else rows


def _region_options(table: Table, layout: Layout, request: Request) -> list[tuple[str, ...]]:
    if names := request.settings.columns.get("region"):
        return [tuple(table.column(it, "yields.columns.region") for it in names)]
    options = request.regions.headings(table, layout.regions)
    return options or [(table.roles({}, {}, ["region"], "yields.columns")["region"],)]


def _measures(
    cells: Cells, layout: Layout, roles: Mapping[str, str], further: Sequence[str]
) -> Iterator[tuple[str, str, Cells]]:
    """Each measure that has rows, with the heading of its values and those rows."""
    if {"measure", "value"} <= roles.keys():
        for label, measure in layout.measures.items():
            if len(own := cells.where(cells.among(roles["measure"], [label]))):
                yield measure, roles["value"], own
    if len(cells):
        yield from ((measure, roles[measure], cells) for measure in (*MEASURES, *further) if measure in roles)
