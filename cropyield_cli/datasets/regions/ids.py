"""Region ids: how they are made from a table's columns, and how labels are matched to them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cropyield_cli.datasets.tables import Cells, Table, fold, positions
from cropyield_cli.datasets.tables.header import UNNAMED
from cropyield_cli.errors import UserError, listing

ID_NAMES = ("region", "region id", "geoid", "fips", "county fips", "fnid", "id")
PLACE_NAMES = ("district", "county", "municipality", "province", "state", "country", "name")
UNKNOWN, LEFT_OUT = -1, -2
NO_SUCH_REGION = "no region has this id"

RENAMED = {
    "12025": "12086",  # Dade became Miami-Dade, 1997
    "46113": "46102",  # Shannon became Oglala Lakota, 2015
}
"""US counties whose FIPS codes have changed, in the lower 48 states."""
JOINED = {
    "46131": "46071",  # Washabaugh joined Jackson, 1979
    "51780": "51083",  # South Boston joined Halifax, 1995
    "51560": "51005",  # Clifton Forge joined Alleghany, 2001
    "51515": "51019",  # Bedford city joined Bedford County, 2013
    "04012": "04027",  # La Paz left Yuma, 1983
    "35006": "35061",  # Cibola left Valencia, 1981
}
"""For a map that lacks a county: the one that covers its ground."""
LONGITUDES, LATITUDES = (-125, -66), (24, 50)
"""Other countries have codes of five digits too."""


def read_ids(cells: Cells, headings: Sequence[str]) -> pd.Series:
    """Each row's id. FIPS codes get back the zeros that a spreadsheet took; an empty part makes an empty id."""
    if len(headings) == 1:
        is_fips = re.search("fips|geoid|statefp", fold(headings[0]))
        width = {1: 2, 2: 2, 4: 5, 5: 5}.get(_most_digits(cells, headings[0]), 0) if is_fips else 0
        return cells.strings(headings[0], lambda label: label.zfill(width) if label.isdecimal() else label)
    parts = [cells.strings(it) for it in headings]
    if len(parts) == 2 and 0 < _most_digits(cells, headings[0]) <= 2 and 0 < _most_digits(cells, headings[1]) <= 3:
        joined = parts[0].str.zfill(2) + parts[1].str.zfill(3)
    else:
        joined = parts[0].str.cat(parts[1:], sep=" ")
    return joined.mask(np.any([part == "" for part in parts], axis=0), "")


def _most_digits(cells: Cells, heading: str) -> int:
    """The length of the longest label if they are codes, but for an odd one such as `Total`; otherwise 0."""
    rows = cells.text(heading).value_counts().to_dict()
    codes = [label for label in rows if label.isdecimal()]
    return max(map(len, codes)) if sum(map(rows.get, codes)) > (len(cells) - rows.get("", 0)) / 2 else 0


@dataclass(frozen=True)
class RegionSet:
    table: pd.DataFrame
    """`region`, `name`, `group`, `lon`, `lat` and `geometry`, in order of `region`."""
    left_out: Sequence[str] = ()
    """The ids of the file's other regions."""
    id_names: Sequence[str] = ()
    """The headings that the ids came from, which other tables are likely to share."""

    @cached_property
    def ids(self) -> list[str]:
        return self.table["region"].tolist()

    @cached_property
    def _known(self) -> dict[str, int]:
        """With a renamed county under both its codes."""
        known = dict.fromkeys(self.left_out, LEFT_OUT) | {region: place for place, region in enumerate(self.ids)}
        for pair in RENAMED.items():
            for one, other in (pair, pair[::-1]):
                if known.get(one) == LEFT_OUT or self.is_us_county(one):
                    known.setdefault(other, known[one])
        return known

    def is_us_county(self, code: str) -> bool:
        return code in self._in_lower_48

    @cached_property
    def _in_lower_48(self) -> set[str]:
        table = self.table
        return set(table["region"][table["lon"].between(*LONGITUDES) & table["lat"].between(*LATITUDES)].tolist())

    def match(self, labels: Iterable[str]) -> NDArray[np.intp]:
        """Each label's row of the table, or else LEFT_OUT or UNKNOWN."""
        return np.array([*self._known.values(), UNKNOWN])[positions(labels, list(self._known))]

    def headings(self, table: Table, usual: Sequence[str] = (*ID_NAMES, *PLACE_NAMES)) -> list[tuple[str, ...]]:
        """The columns, alone or joined, that may hold a table's region ids."""
        options = [tuple(table.find(it) for it in names) for names in [self.id_names, *((it,) for it in usual)]]
        return list(dict.fromkeys(tuple(filter(None, it)) for it in options if it and all(it)))

    def id_options(
        self, table: Table, named: Sequence[str], setting: str, usual: Sequence[str] = (*ID_NAMES, *PLACE_NAMES)
    ) -> list[tuple[str, ...]]:
        """The columns that the study's `setting` names for the region, or else those that may hold it."""
        if named:
            return [tuple(table.column(it, f"{setting}.region") for it in named)]
        if options := self.headings(table, usual) or self.headings(table, [UNNAMED]):
            return options
        raise table.lacks("region", setting)

    def best_headings(self, cells: Cells, options: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
        """The first of the options that names the most regions."""

        def named(headings: tuple[str, ...]) -> int:
            return len(set(self.match(read_ids(cells, headings).unique())) - {UNKNOWN})

        return max(options, key=named) if len(options) > 1 else options[0]

    def none_match(self, labels: Iterable[str], where: str) -> UserError:
        return UserError(
            f"{where}: no row belongs to any of the study's regions. The rows have ids such as "
            f"{listing(map(repr, sorted(labels)), most=3)}; the regions have {listing(map(repr, self.ids), most=3)}. "
            "Check `regions.id`, `regions.keep`, and which column holds the region. "
            "An id in two columns is named as a list, such as [STATE, COUNTY]."
        )
