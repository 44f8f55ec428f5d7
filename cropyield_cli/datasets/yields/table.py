"""Yields from a table that has a column for each measure, or a row for each: a user's own, FAOSTAT's, HarvestStat's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from cropyield_cli.datasets import units
from cropyield_cli.datasets.regions.ids import ID_NAMES, PLACE_NAMES, read_ids
from cropyield_cli.datasets.tables import Cells, Table, fold, open_sheets
from cropyield_cli.datasets.tables.files import SHEET
from cropyield_cli.datasets.tables.notation import NO_VALUE, split_year
from cropyield_cli.datasets.tables.table import RowFilter
from cropyield_cli.datasets.yields.records import ESTIMATED, YieldRequest, in_metric, read_values
from cropyield_cli.datasets.yields.wide import with_years_as_rows
from cropyield_cli.errors import UserError, listing, suggestion
from cropyield_cli.study.tables import MEASURES, YIELD_ROLES

SERIES = ("crop", "season", "system")
"""Roles in which one panel cannot mix labels."""
UNIT_NAMES = {f"{it} unit": (f"{it} unit", f"{it} units") for it in MEASURES}
WHOLE = "total"
"""The part that a row without one is, in a table of parts."""


@dataclass(frozen=True)
class YieldLayout:
    regions: Sequence[str]
    """Headings that may hold the region; the one that matches best is used."""
    usual: Mapping[str, Sequence[str]]
    measures: Mapping[str, str] = field(default_factory=dict)
    """What each label of the `measure` column stands for."""
    flags: Mapping[str, str] = field(default_factory=dict)
    """What each label of the `flag` column says against a value."""
    units: Mapping[str, str] = field(default_factory=dict)
    metric: bool = False
    """Values are converted to t/ha, ha and t."""

    def read(self, request: YieldRequest) -> pd.DataFrame:
        return _TableReader(self, request).read()


TABLE = YieldLayout(
    regions=(*ID_NAMES, *PLACE_NAMES),
    usual={
        "year": ("harvest year", "year", "yr", "crop year"),
        "crop": ("crop", "commodity", "product", "item"),
        "yield": ("yield", "yields", "yld", "average yield", "mean yield"),
        "area": ("harvested area", "area harvested", "harvested", "acres harvested", "area", "acres", "hectares"),
        "production": ("production", "prod"),
        "unit": ("unit", "units"),
        **UNIT_NAMES,
    },
)

FAOSTAT = YieldLayout(
    regions=("Area", "Country", "Area Code (ISO3)", "Area Code (ISO2)", "Area Code (M49)"),
    usual={
        **{"year": ("Year",), "crop": ("Item",), "measure": ("Element",)},
        **{"value": ("Value",), "unit": ("Unit",), "flag": ("Flag",)},
    },
    measures={"Yield": "yield", "Area harvested": "area", "Production": "production"},
    flags={"I": "imputed by FAO", "Im": "imputed by FAO", "E": ESTIMATED, "F": ESTIMATED},  # Im and F until 2022
    # FAOSTAT's own unit of yield has changed from release to release.
    metric=True,
)

HARVESTSTAT = YieldLayout(
    regions=("fnid", "name", "admin_2", "admin_1"),
    usual={
        "year": ("harvest_year",),
        "crop": ("product",),
        "season": ("season_name",),
        "system": ("crop_production_system",),
        "flag": ("qc_flag",),
        # The country files have a row for each indicator, and the file for all Africa a column.
        "measure": ("indicator",),
        "value": ("value",),
        **{it: (it,) for it in MEASURES},
    },
    measures={it: it for it in MEASURES},
    flags={"1": "an outlier, by HarvestStat's checks", "2": "too little variance, by HarvestStat's checks"},
    units=units.METRIC,
)


class _Columns(NamedTuple):
    """A table, and what each of its columns is for."""

    table: Table
    roles: dict[str, str]
    region_options: list[tuple[str, ...]]
    labels: list[str]


class _TableReader:
    def __init__(self, layout: YieldLayout, request: YieldRequest) -> None:
        self.layout, self.request, self.settings, self.findings = layout, request, request.settings, request.findings
        self.keep = RowFilter(self.settings.keep, "yields.keep", lambda name: self.settings.columns.get(name, ()))
        self.given = {role: names[0] for role, names in self.settings.columns.items() if role != "region"}
        for covariate in request.covariates:
            if covariate in ("region", "part", "crop"):
                raise UserError(f"'{covariate}' holds labels, so it cannot be a covariate. Name a column of numbers.")
            if covariate not in ("year", *MEASURES):
                self.given.setdefault(covariate, covariate)
        self.crops: set[str] = set()
        self.series: dict[str, dict[str, str]] = {}

    def read(self) -> pd.DataFrame:
        names = {**self.layout.usual, **self.settings.columns}
        expected = [
            name for role in (*names.values(), self.layout.regions, self.request.regions.id_names) for name in role
        ]
        files = [
            [self._long(it, names) for it in open_sheets(path, ["year", *expected], self.settings, self.findings)]
            for path in self.request.files
        ]
        for role, name in self.given.items():
            if not any(table.find(name) for sheets in files for table in sheets):
                files[0][0].column(name, f"yields.columns.{role}" if role in self.settings.columns else "a covariate")
        parts = [rows for sheets in files for columns in self._usable(sheets) for rows in self._records(columns)]
        self.keep.check()
        self._check_one_series()
        self.findings.count("not chosen by keep", self.keep.left_out)
        if not parts:
            raise UserError(f"{self.request.files[0]} has no yield, nor production and area, for any year. Check it.")
        return pd.concat(parts, ignore_index=True)

    def _long(self, table: Table, names: Mapping[str, Sequence[str]]) -> Table:
        if table.find(*names["year"], loosely=False):
            return table
        return with_years_as_rows(table, names, self.settings.units, self.findings)

    def _usable(self, sheets: list[Table]) -> list[_Columns]:
        """A sheet that lacks a column is passed over with a warning, unless all do."""
        usable, faults = [], []
        for table in sheets:
            try:
                usable.append(self._columns(table))
            except UserError as fault:
                faults.append(fault)
        if not usable:
            raise faults[0]
        for message in map(str, faults):
            self.findings.count("sheet not read", item=message.rstrip("."), warn=True)
        return usable

    def _columns(self, table: Table) -> _Columns:
        usual = {role: names for role, names in self.layout.usual.items() if role not in self.given or role == "year"}
        # A workbook may have a sheet for each year, or for each crop.
        for role, applies in (("year", split_year(table.sheet)), ("crop", table.sheet and self.settings.crop)):
            if applies and role in usual and not table.find(*usual[role]):
                usual[role] = [SHEET]
        present = {role: name for role, name in self.given.items() if table.find(name)}
        roles = table.roles(usual, present, ["year"], "yields.columns")
        if not (self._measures(roles) or {"measure", "value"} <= roles.keys()):
            for role in ("measure", "value"):
                if role in usual:
                    table.column(usual[role][0], f"yields.dataset: {self.settings.dataset}")
            raise table.lacks("yield", "yields.columns")
        if self.settings.crop and "crop" not in roles:
            raise UserError(f"{table.path} has no column of crops. Name it in `yields.columns`, or remove `crop`.")
        named = self.settings.columns.get("region", ())
        options = self.request.regions.id_options(table, named, "yields.columns", self.layout.regions)
        labels = [roles[it] for it in ("year", "part", "measure", *SERIES) if it in roles]
        return _Columns(table, roles, options, [*labels, *sum(options, ()), *self.keep.headings(table)])

    def _measures(self, roles: Mapping[str, str]) -> list[str]:
        """The roles that have a column of their own values."""
        return [it for it in roles if it in MEASURES or (it in self.given and it not in YIELD_ROLES)]

    def _records(self, columns: _Columns) -> Iterator[pd.DataFrame]:
        table, roles, options, labels = columns
        ids = None
        for cells in table.chunks([*roles.values(), *labels], labels):
            again = cells.among(roles["year"], [*roles.values(), *self.layout.usual["year"]])
            cells = cells.without_header(again, [roles[it] for it in ("year", *self._measures(roles))])
            ids = ids or self.request.regions.best_headings(cells, options)
            cells = cells.where(self.keep.chosen(table, cells))
            dated = ~np.isnan(cells.years(roles["year"]))
            if not dated.all():
                self._note_undated(cells.where(~dated), roles)
            cells = self._of_the_crop(cells.where(dated), roles)
            if {"measure", "value"} <= roles.keys():
                for label, measure in self.layout.measures.items():
                    if len(own := cells.where(cells.among(roles["measure"], [label]))):
                        yield from self._values(own, {measure: roles["value"]}, roles, ids)
            if len(cells) and (headings := {it: roles[it] for it in self._measures(roles)}):
                yield from self._values(cells, headings, roles, ids)

    def _note_undated(self, cells: Cells, roles: Mapping[str, str]) -> None:
        """Only rows with a number are a loss: the others are blank, notes, or the header over again."""
        values = [roles[it] for it in (*self._measures(roles), "value") if it in roles]
        valued = np.any([cells.satisfy(it, lambda text: text[:1].isdigit()) for it in values], axis=0)
        labels = pd.DataFrame({"item": cells.path.name + " " + cells.where(valued).strings(roles["year"])})
        self.findings.rows("no year", labels.assign(item=labels["item"].str.strip()), warn=True)

    def _values(
        self, cells: Cells, headings: Mapping[str, str], roles: Mapping[str, str], ids: Sequence[str]
    ) -> Iterator[pd.DataFrame]:
        """The records of each measure in `headings`."""
        shared = {
            "label": read_ids(cells, ids),
            "part": read_ids(cells, [roles["part"]]).replace("", WHOLE) if "part" in roles else "",
            "year": cells.years(roles["year"]).astype(int),
        }
        if "flag" in roles:
            flags = {fold(label): doubt for label, doubt in self.layout.flags.items()}
            shared["flag"] = cells.strings(roles["flag"], lambda label: flags.get(fold(label), ""))
        for measure, heading in headings.items():
            unit = self._unit(cells, measure, heading, roles)
            rows = read_values(cells, heading).assign(**shared, measure=measure, unit=unit)
            yield in_metric(rows) if self.layout.metric and measure in MEASURES else rows

    def _unit(self, cells: Cells, measure: str, heading: str, roles: Mapping[str, str]) -> "pd.Series | str":
        """A row's own unit goes before the study's and the heading's. A plain `unit` may be another measure's."""
        declared = units.declared(self.settings.units, measure, heading) or self.layout.units.get(measure, "")
        if not (column := roles.get(f"{measure} unit", roles.get("unit"))):
            return declared
        if heading == roles.get("value"):
            return cells.strings(column)
        labels = [it for it in cells.text(column).categories if it.lower() not in NO_VALUE]
        unknown = [it for it in labels if not any(units.parse(of, it) for of in MEASURES)]
        if unknown and measure in MEASURES and any(units.parse(measure, it) for it in labels):
            raise UserError(
                f"{cells.path}, column '{column}': {listing(map(repr, unknown))} cannot be converted to the unit of "
                "the other rows. Fix those rows, or choose the others with `yields.keep`."
            )
        is_own = f"{measure} unit" in roles
        return cells.strings(column, lambda it: units.standard_name(measure, it) or declared or (it if is_own else ""))

    def _of_the_crop(self, cells: Cells, roles: Mapping[str, str]) -> Cells:
        if crop := self.settings.crop:
            self.crops.update(cells.text(roles["crop"]).categories)
            chosen = cells.among(roles["crop"], [crop])
            unnamed = np.count_nonzero(cells.among(roles["crop"], [""]))
            self.findings.count("another crop", np.count_nonzero(~chosen) - unnamed)
            self.findings.count("no crop named", unnamed, cells.path.name, warn=True)
            cells = cells.where(chosen)
        for heading in (roles[role] for role in SERIES if role in roles):
            self.series.setdefault(heading, {}).update({fold(it): it for it in cells.text(heading).categories if it})
        return cells

    def _check_one_series(self) -> None:
        """Refuses a mixture of crops or seasons that the study has not asked for."""
        crop, path = self.settings.crop, self.request.files[0]
        if crop and fold(crop) not in map(fold, self.crops):
            raise UserError(
                f"yields.crop: {path} has no row of '{crop}' for this study. {suggestion(crop, sorted(self.crops))}"
            )
        for heading, labels in self.series.items():
            if len(labels) > 1 and fold(heading) not in map(fold, self.settings.keep):
                choices = sorted(labels.values())
                raise UserError(
                    f"{path} holds several series, by '{heading}': {listing(map(repr, choices), most=20)}. "
                    f'Choose one, as in `yields.keep: {{{heading}: ["{choices[0]}"]}}`.'
                )
