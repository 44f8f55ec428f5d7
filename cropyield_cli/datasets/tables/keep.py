"""A study's `keep`: the rows whose labels it lists, over any number of files and chunks."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.datasets.tables.cells import Cells
from cropyield_cli.datasets.tables.names import fold
from cropyield_cli.datasets.tables.table import Table
from cropyield_cli.errors import UserError, suggestion


class RowFilter:
    def __init__(
        self, keep: Mapping[str, Sequence[str]], setting: str, aliases: Callable[[str], Sequence[str]] = lambda _: ()
    ) -> None:
        """`aliases` gives the other names by which a producer heads the same column."""
        self._keep, self._setting, self._aliases = keep, setting, aliases
        self._labels: dict[str, set[str]] = {name: set() for name in keep}
        self.kept = self.left_out = 0

    def headings(self, table: Table) -> list[str]:
        return [table.find(name, *self._aliases(name)) or table.column(name, self._setting) for name in self._keep]

    def chosen(self, table: Table, cells: Cells) -> NDArray[np.bool_]:
        chosen = np.ones(len(cells), dtype=bool)
        for name, heading in zip(self._keep, self.headings(table), strict=True):
            self._labels[name].update(cells.text(heading).categories)
            chosen &= cells.among(heading, self._keep[name])
        self.kept += int(np.count_nonzero(chosen))
        self.left_out += int(np.count_nonzero(~chosen))
        return chosen

    def check(self) -> None:
        """After the last row: a label that never occurred is a slip, which would shrink the sample in silence."""
        for name, labels in self._labels.items():
            folded = {fold(it) for it in labels}
            for wanted in self._keep[name]:
                if fold(wanted) not in folded:
                    choices = sorted(labels - {""})
                    raise UserError(f"{self._setting}.{name}: no row has '{wanted}'. {suggestion(wanted, choices)}")
        if self._keep and not self.kept:
            raise UserError(f"{self._setting}: no row meets all its conditions at once. Remove or widen one.")
