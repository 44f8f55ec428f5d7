"""What a reader of yields is handed, and what it hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cropyield_cli.datasets import units
from cropyield_cli.datasets.regions import RegionSet
from cropyield_cli.datasets.tables import Cells
from cropyield_cli.findings import Findings
from cropyield_cli.study.tables import Yields

NO_VALUE = "no value"
ESTIMATED = "estimated by FAO"
"""The one flag that casts no real doubt: some releases give it to every yield."""
MARKS = {
    "(D)": "withheld to avoid disclosing a farm",
    "(NA)": "not available",
    "(S)": "too few reports",
    "(X)": "not applicable",
    "(Z)": "less than half the rounding unit",
}
"""NASS's marks, which live on in the tables that people make from its files."""


@dataclass(frozen=True)
class YieldRequest:
    files: Sequence[Path]
    settings: Yields
    regions: RegionSet
    years: tuple[int, int]
    covariates: Sequence[str]
    findings: Findings


Reader = Callable[[YieldRequest], pd.DataFrame]
"""Returns a row for each value: `label` (of the region), `part`, `year`, `measure` (`yield`, `area`, `production`
or a covariate), `value`, `unit` (empty if unknown), `gap` (why there is no value), `flag` (the producer's doubt, or
empty) and `file`."""


def read_values(cells: Cells, heading: str) -> pd.DataFrame:
    """The columns `value`, `gap` and `file`, and an empty `flag`."""
    values = cells.numbers(heading, dict.fromkeys(MARKS, np.nan))
    gaps = np.array([NO_VALUE], dtype=object).repeat(len(values))
    marks = cells.where(np.isnan(values)).text(heading)
    reasons = np.array([MARKS.get(it.upper(), NO_VALUE) for it in marks.categories], dtype=object)
    gaps[np.isnan(values)] = reasons[marks.codes]
    # As objects, the rows share one string, which pandas' own type would copy at each selection.
    texts = pd.DataFrame({"gap": gaps, "file": str(cells.path)}, dtype=object)
    return texts.assign(value=values, flag="")


def in_metric(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of one measure in t/ha, ha or t."""
    measure, where = rows["measure"].iloc[0], rows["file"].iloc[0]
    valued = rows["unit"][rows["value"].notna()]
    scales = {unit: units.conversion(measure, unit, where).scale for unit in valued.unique()}
    # Dividing gives 0.5018 for 5018 hg/ha, where multiplying leaves a stray last digit.
    return rows.assign(value=rows["value"] / (1 / rows["unit"].map(scales).astype(float)), unit=units.METRIC[measure])
