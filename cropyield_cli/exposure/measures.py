"""What is measured, and where each measure lies among the rows of an array of sums."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cropyield_cli.exposure.kernels import Reals
from cropyield_cli.features import WATER_BALANCE, thresholds_in
from cropyield_cli.study.exposure import DEFAULT_BINS
from cropyield_cli.study.study import Study, required
from cropyield_cli.variables import CORE, RAIN, TMIN, variable

HEAT, WATER, SEEN = "temperature", "soil_water", "observed_share"
WEIGHT, SWAPPED = range(2)
"""The first rows of the heat group, and so of every array of sums."""


@dataclass(frozen=True)
class Measures:
    """Measures come in groups that are missing together. A group's first row is the weight that had data."""

    above: tuple[float, ...] = ()
    below: tuple[float, ...] = ()
    """Thresholds of degree days, in °C."""
    edges: range = range(0)
    """Of the bins; the two outer bins are open."""
    dry_heat_above: float | None = None
    """None for no water balance."""
    further: tuple[str, ...] = ()
    """Daily variables beside temperatures and rain."""
    held: tuple[str, ...] = (HEAT, RAIN)
    """Which of those two the source has."""

    @cached_property
    def _rows(self) -> dict[str, list[str | None]]:
        """By group, the column of the table that each row becomes, in the order in which the kernels write them."""
        degree_days = [*(f"dd_{it:g}" for it in self.above), *(f"frost_{it:g}" for it in self.below)]
        bins = [None] * (len(self.edges) + bool(self.edges))
        rows: dict[str, list[str | None]] = {HEAT: [None, None, HEAT, *degree_days, *bins], RAIN: [None, RAIN]}
        if self.dry_heat_above is not None:
            rows[WATER] = [None, *WATER_BALANCE]
        if taken := set(self.further) & {name for names in rows.values() for name in names}:
            raise ValueError(f"a variable has the name of the column '{taken.pop()}'")
        return rows | {name: [None, name] for name in self.further}

    @cached_property
    def groups(self) -> dict[str, slice]:
        groups, start = {}, 0
        for name, rows in self._rows.items():
            groups[name], start = slice(start, start + len(rows)), start + len(rows)
        return groups

    @cached_property
    def size(self) -> int:
        return sum(map(len, self._rows.values()))

    @cached_property
    def columns(self) -> dict[str, int]:
        """The row of each column of the table: degree days, rain and temperature, then the rest."""
        rows = {name: row for row, name in enumerate(it for own in self._rows.values() for it in own) if name}
        degree_days = list(rows)[1 : 1 + len(self.above) + len(self.below)]
        return {name: rows[name] for name in (*degree_days, RAIN, HEAT, *rows)}

    @property
    def bins(self) -> slice:
        return slice(self.columns[HEAT] + 1 + len(self.above) + len(self.below), self.groups[HEAT].stop)

    @cached_property
    def heat(self) -> tuple[Reals, Reals, int]:
        """For the kernels: the thresholds, 1 or -1 for degree days above or below each, and the bins' lowest edge."""
        sides = [1] * len(self.above) + [-1] * len(self.below)
        return np.array([*self.above, *self.below], np.float32), np.array(sides, np.float32), self.edges.start

    @property
    def covered_by(self) -> tuple[int, int]:
        """The two rows of weights of which the smaller is a day's coverage."""
        return self.groups[self.held[0]].start, self.groups[self.held[-1]].start


def measures_of(study: Study, variables: Collection[str]) -> Measures:
    """What a study measures of a source that has days of these variables."""
    exposure, needs = required(study.exposure, "exposure"), study.needs()
    low, high = exposure.bins or DEFAULT_BINS
    derived = [it for it in needs.features if variable(it).derived_from]
    return Measures(
        above=thresholds_in(needs.features, "dd"),
        below=thresholds_in(needs.features, "frost"),
        edges=range(low, high + 1) if needs.bins else range(0),
        dry_heat_above=exposure.thresholds[-1] if needs.water_balance else None,
        further=tuple(it for it in dict.fromkeys([*variables, *derived]) if it not in CORE),
        held=tuple(group for group, name in ((HEAT, TMIN), (RAIN, RAIN)) if name in variables) or (HEAT,),
    )
