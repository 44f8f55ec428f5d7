"""What is normal for a region and year, and how far values stray from it: the network sees only the anomalies."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Normals:
    polynomial: np.ndarray
    """[region, power, variable], in decades since `middle`. NaN for a region with no whole training year."""
    middle: float
    scale: np.ndarray
    """Each variable's standard deviation about its normal."""
    spread: np.ndarray
    """The covariance of a polynomial fitted to one series of the training years, for noise of variance 1."""

    @property
    def degree(self) -> int:
        return len(self.spread) - 1

    def at(self, years: np.ndarray) -> np.ndarray:
        """[region, year, variable]."""
        return _powers(years - self.middle, len(self.spread)) @ self.polynomial

    def anomalies(self, values: np.ndarray, years: np.ndarray) -> np.ndarray:
        return (values - self.at(years)) / self.scale

    def leverage(self, years: np.ndarray) -> np.ndarray:
        """The variance of each year's normal, as a share of the noise's."""
        powers = _powers(years - self.middle, len(self.spread))
        return (powers @ self.spread * powers).sum(axis=1)


def fit_normals(values: np.ndarray, years: np.ndarray, groups: np.ndarray, degree: int) -> Normals:
    """A level for each region and a trend for each group, from the region-years that have every variable."""
    whole = ~np.isnan(values).any(axis=2, keepdims=True)
    used = years[whole.any(axis=(0, 2))]
    middle = float(used.mean())
    powers = _powers(years - middle, degree + 1)
    mean_powers, centred_powers = _centred(powers[None, :, 1:], whole)
    mean_values, centred_values = _centred(values, whole)
    slopes = np.zeros((len(values), degree, values.shape[2]))
    for group in np.unique(groups):
        rows = whole[..., 0] & (groups == group)[:, None]
        seen = years[rows.any(axis=0)]
        if len(seen) and np.ptp(seen) >= np.ptp(used) / 2:  # a trend through a few years runs wild beyond them
            slopes[groups == group] = np.linalg.lstsq(centred_powers[rows], centred_values[rows])[0]
    polynomial = np.concatenate([mean_values - mean_powers @ slopes, slopes], axis=1)
    scale = (values - powers @ polynomial)[whole[..., 0]].std(axis=0, ddof=1)
    trained = _powers(used - middle, degree + 1)
    return Normals(polynomial, middle, scale, np.linalg.pinv(trained.T @ trained))


def _powers(time: np.ndarray, count: int) -> np.ndarray:
    return np.vander(time / 10, count, increasing=True)


def _centred(values: np.ndarray, whole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each region's mean over its whole years, and the values less it."""
    years = whole.sum(axis=1, keepdims=True)
    mean = np.where(whole, values, 0).sum(axis=1, keepdims=True) / np.where(years, years, np.nan)
    return mean, values - mean
