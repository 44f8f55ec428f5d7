"""Signs that yields were not measured: rounded, copied, interpolated or mistyped."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

RUN = 5
"""Years in a row, enough that honest figures with one decimal hardly ever do it by chance."""
FAR = 8
DISAGREEMENT = 0.25


def flags(panel: pd.DataFrame) -> dict[str, NDArray[np.bool_]]:
    """The rows that each doubt touches. The panel is sorted by region and year; `implied` is production over area."""
    value, by_region = panel["yield"], panel.groupby("region")
    follows = by_region["year"].diff() == 1
    step = by_region["yield"].diff().where(follows)
    coarse = ((value - value.round()).abs() < 1e-3) & value.between(0.5, 9.5)
    bend = step.diff().abs() / value
    usual = by_region["yield"].transform("median").where(by_region["yield"].transform("size") >= RUN)
    return {
        "small whole numbers, year after year": _runs(follows & coarse & coarse.shift(fill_value=False), reach=1),
        "the same value, year after year": _runs((step == 0) & ~coarse, reach=1),
        "a straight line, year after year": _runs((bend < 1e-6) & (step != 0), reach=2),
        f"over {FAR} times the region's median": ((value > FAR * usual) & (usual > 0)).to_numpy(),
        "far from production over area": ((value - panel["implied"]).abs() > DISAGREEMENT * value).to_numpy(),
    }


def _runs(holds: pd.Series, reach: int) -> NDArray[np.bool_]:
    """The rows of each long run, given whether a pattern holds over a row and the `reach` rows before it."""
    length = holds.groupby((~holds).cumsum()).transform("sum")
    long = holds & (length >= RUN - 1)
    return np.any([long.shift(-back, fill_value=False) for back in range(reach + 1)], axis=0)
