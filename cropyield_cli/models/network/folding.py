"""Lays each year beside those before it, and measures how much the regions of a panel repeat one another."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cropyield_cli.models.network.series import OUTCOME


@dataclass(frozen=True)
class Folded:
    rows: np.ndarray
    """Each year beside those before it, the present first. Sorted by year."""
    year: np.ndarray

    def by_year(self) -> list[np.ndarray]:
        return np.split(self.rows, np.flatnonzero(np.diff(self.year)) + 1)


def fold(series: np.ndarray, order: int) -> Folded:
    """From [region, year, variable]: within each region, and never across a year that lacks a value."""
    padded = np.pad(series, ((0, 0), (order, 0), (0, 0)), constant_values=np.nan)
    whole = sliding_window_view(~np.isnan(padded).any(axis=2), order + 1, axis=1).all(axis=2)
    year, region = np.nonzero(whole.T)
    return Folded(np.hstack([padded[region, year + order - lag] for lag in range(order + 1)]), year)


def shared_share(values: np.ndarray, year: np.ndarray) -> float:
    """The correlation between two regions' values in one year. The values have mean zero."""
    regions, totals = np.bincount(year), np.bincount(year, values)
    pairs = regions @ (regions - 1)
    return float(np.clip((totals @ totals - values @ values) / pairs / np.mean(values**2), 0, 1)) if pairs else 0.0


def design_effect(folded: Folded) -> float:
    """Kish's: how many rows are worth one independent row, since regions share each year's yields."""
    regions = np.bincount(folded.year)
    anomalies = folded.rows[:, OUTCOME] - folded.rows[:, OUTCOME].mean()
    return 1 + (regions @ regions / regions.sum() - 1) * shared_share(anomalies, folded.year)
