"""What is done about days without data: a few take their month's mean, more take the climate's or void the month."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.exposure.kernels import Reals
from cropyield_cli.exposure.measures import HEAT, RAIN, Measures
from cropyield_cli.exposure.months import COMPLETE
from cropyield_cli.exposure.pieces import Piece
from cropyield_cli.exposure.seasons import MOST_LACKING


@dataclass(frozen=True)
class Filled:
    totals: Reals
    """The piece's, over all of each month's days; NaN where the month is missing."""
    counts: dict[str, NDArray[np.int16]]
    """The columns that count the days made up."""


def climate_of(pieces: Iterable[Piece], measures: Measures, regions: int) -> Reals:
    """(row, region, month): the mean of a day, over all the days with data."""
    totals = np.zeros((measures.size, regions, 12))
    for piece in pieces:
        totals[:, piece.region, piece.month] += piece.totals
    with np.errstate(invalid="ignore"):
        return np.concatenate(
            [totals[rows] / totals[rows.start] for rows in measures.groups.values()], dtype=np.float32
        )


def fill(piece: Piece, measures: Measures, climate: Reals | None, completed: bool) -> Filled:
    """Days after the end of the data are never made up, unless the piece was `completed` with past weather."""
    totals, made_up = piece.totals.copy(), {}
    void = (piece.days == 0) | ((piece.ahead > 0) & (not completed))
    for name, rows in measures.groups.items():
        own = totals[rows]
        made_up[name] = (piece.days - own[0]).astype(np.int16)
        short = np.flatnonzero(made_up[name] | void)
        present, lacking = own[0, short], made_up[name][short]
        usual = np.nan if climate is None else climate[rows, piece.region[short], piece.month[short]]
        daily = np.where((lacking <= MOST_LACKING) & (present > 0), own[:, short] / present.clip(min=1), usual)
        own[:, short] += np.where(void[short], np.nan, daily) * lacking
        made_up[name][short] *= ~np.isnan(own[0, short])
    both = (made_up[HEAT] > 0) & (made_up[RAIN] > 0)
    either = np.where(both, piece.days - piece.tallies[COMPLETE], made_up[HEAT] + made_up[RAIN]).astype(np.int16)
    return Filled(totals, {"filled_days": either} | {f"filled_{name}": made_up[name] for name in measures.further})
