"""The IPCC Atlas's table of the year in which each climate model reaches a level of global warming."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cropyield_cli.datasets.tables import fold, open_table
from cropyield_cli.datasets.tables.days import MEMBER_NAMES
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings
from cropyield_cli.study.files import find_files
from cropyield_cli.study.scenarios import Scenario, WarmingLevel
from cropyield_cli.study.study import required

RUN_NAMES = ("model_run", *MEMBER_NAMES)
NO_RUN = 9999
RUN_LABEL = re.compile(r"[_ .]r\d+i\d+p\d+(f\d+)?", re.IGNORECASE)
FIRST_RUN = re.compile(r"[_ .]r1i1p1(f1)?$", re.IGNORECASE)


def years_by_member(
    scenario: Scenario, members: Sequence[str], folder: Path, setting: str, findings: Findings
) -> dict[str, tuple[int, int]]:
    """The first and last year of each member: the scenario's, or its own twenty at the warming level."""
    level = scenario.warming_level
    if level is None:
        return dict.fromkeys(members, required(scenario.years, f"{setting}.years"))
    reached, years = _read(level, folder, f"{setting}.warming_level", findings), {}
    for member in members:
        year = _year_of(member, reached)
        if year is None:
            findings.count("not in the table of warming levels; left out", item=member, warn=True)
        elif np.isnan(year):
            advice = "The others are the models that warm faster."
            findings.count("never reaches the warming level; left out", item=member, warn=advice)
        else:
            years[member] = (int(year) - 9, int(year) + 10)  # the Atlas's convention
    if not years:
        raise UserError(
            f"{setting}.warming_level: none of {listing(members)} has a year in column '{level.column}' of "
            f"{level.path}, which lists {listing(reached, most=3)}. Check the column, and the members' names."
        )
    return years


def _read(level: WarmingLevel, folder: Path, setting: str, findings: Findings) -> dict[str, float]:
    """Each run's year; NaN if it never reaches the level."""
    reached: dict[str, float] = {}
    for path in find_files(folder, [level.path]):
        table = open_table(path, [level.column, *RUN_NAMES], level, findings)
        member = table.roles({"member": RUN_NAMES}, level.columns, ["member"], f"{setting}.columns")["member"]
        column = table.column(level.column, f"{setting}.column")
        cells = table.read([member, column])
        for run, year in zip(cells.text(member), cells.numbers(column), strict=True):
            if year == NO_RUN or not run:
                continue
            if not (np.isnan(year) or (1850 <= year <= 2300 and year % 1 == 0)):
                raise UserError(f"{path}, column '{column}': {year:g} for {run} is not a year.")
            if not np.array_equal(reached.setdefault(run, year), year, equal_nan=True):
                raise UserError(f"{path}, column '{column}': {run} is given two years. Remove one.")
    return reached


def _year_of(member: str, reached: dict[str, float]) -> float | None:
    """By the run's own name. A member that names no run takes its model's only one, or else the first."""
    exact = [run for run in reached if fold(run) == fold(member)]
    of_model = [run for run in reached if fold(member) == fold(RUN_LABEL.sub("", run))]
    unlabelled = [run for run in reached if fold(run) == fold(RUN_LABEL.sub("", member))]
    first = of_model if len(of_model) == 1 else [run for run in of_model if FIRST_RUN.search(run)]
    runs = exact or first or unlabelled
    return reached[runs[0]] if runs else None
