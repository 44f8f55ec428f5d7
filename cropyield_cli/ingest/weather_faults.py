"""Faults that show only in a whole record of daily weather: values stuck at one number, and rain in inches.

Records are (site, day), in our units, and NaN is missing. Each test spares what real deserts and dry seasons do.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.datasets.tables.notation import Dates
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings
from cropyield_cli.variables import RAIN, TEMPERATURES, TMIN

Record = NDArray[np.float32]
Days = NDArray[np.intp]
LONGEST_RUN = 19
"""Of equal readings in a row. Whole degrees in the tropics repeat for a week or two, but not for longer."""
MOST_WET_DAYS_MISSED = 30
RAINLESS_DAYS = 3 * 365
"""A desert may have a rainless year or two."""
DARK_WINTER_LATITUDE = 50
LEAST_DISTINCT = 8
"""A record with fewer values than this is an idealised one."""
LEAST_JUDGED_DAYS = 150
PEAK_INCHES = (0.4, 20)
"""The range of the wettest day of a record, wherever it rains often."""


def months_of(dates: Dates) -> NDArray[np.intp]:
    """(day,), 0 to 11."""
    return dates.astype("datetime64[M]").astype(np.intp) % 12


def stuck_days(variable: str, record: Record, dates: Dates, lat: NDArray[np.float64]) -> Iterator[tuple[int, Days]]:
    """Each site and run of days that stands for a broken instrument, an absent observer, or missing written as 0."""
    month, only_zeros = months_of(dates), _only_zeros(variable, record)
    for site in np.flatnonzero(only_zeros):
        yield int(site), np.flatnonzero(record[site] == 0)
    for site in np.flatnonzero(_may_have_runs(variable, record) & ~only_zeros):
        for days in false_runs(variable, record[site], month, lat[site]):
            yield int(site), days


def note_no_rain(rain: Record, findings: Findings) -> None:
    """Years without rain anywhere may be an idealised record or a placeholder, so the zeros stay."""
    if np.fmax.reduce(rain, axis=None) == 0 and np.count_nonzero(rain[0] == 0) >= RAINLESS_DAYS:
        findings.count("no rain on any day, at any place", warn="If it is real, say `accept: [precip]`.")


def _only_zeros(variable: str, record: Record) -> NDArray[np.bool_]:
    """The sites with nothing but zeros, where that cannot be weather."""
    zeros = np.fmax.reduce(record, axis=1) == 0
    zeros[zeros] = np.fmin.reduce(record[zeros], axis=1) == 0
    if not zeros.any():
        return zeros
    least_days = RAINLESS_DAYS if variable == RAIN else LONGEST_RUN + 1
    zeros[zeros] = np.count_nonzero(record[zeros] == 0, axis=1) >= least_days
    others_vary = 2 * zeros.sum() <= len(zeros) and len(np.unique(record[~zeros, :400])) >= LEAST_DISTINCT
    # An idealised record may have a constant tmin of 0.
    return zeros & (others_vary or variable not in (TMIN, RAIN))


def _may_have_runs(variable: str, record: Record) -> NDArray[np.bool_]:
    """A quick sieve: every run that is long enough spans four samples, none of which differs from the others."""
    if variable == RAIN:
        return np.ones(len(record), bool)
    found = []
    for some in np.array_split(record, record.size // 1_000_000 + 1):
        samples = some[:, :: (LONGEST_RUN + 1) // 4].copy()
        highest, lowest = (extreme(samples[:, 1:], samples[:, :-1]) for extreme in (np.fmax, np.fmin))
        found.append((np.fmax(highest[:, 2:], highest[:, :-2]) == np.fmin(lowest[:, 2:], lowest[:, :-2])).any(axis=1))
    return np.concatenate(found)


def false_runs(variable: str, series: Record, month: NDArray[np.intp], lat: float) -> Iterator[Days]:
    """The days of each run of equal readings at one site that is too long to be weather."""
    series = np.ascontiguousarray(series)
    reported = np.flatnonzero(~np.isnan(series))
    values = series[reported]
    edges = np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1, [len(values)]])
    runs = [reported[edges[it] : edges[it + 1]] for it in np.flatnonzero(np.diff(edges) > LONGEST_RUN)]
    if variable == RAIN:
        runs = [days for days in runs if series[days[0]] or len(days) > MOST_WET_DAYS_MISSED]
        runs = [days for days in runs if not _is_drizzle(series[days[0]], values[edges[:-1]])]
    if not runs:
        return
    # A record that is mostly runs is an idealised one, or monthly means written out by day.
    varies = 2 * sum(len(days) for days in runs if series[days[0]]) < len(values)
    varies = varies and len(np.unique(values[edges[:-1][:400]])) >= LEAST_DISTINCT
    months = month[reported]
    wet_share = np.bincount(months[values >= 1], minlength=12) / np.bincount(months, minlength=12).clip(1)
    for days in runs:
        if series[days[0]] != 0 or variable in TEMPERATURES:
            is_false = varies
        elif variable == RAIN:
            is_false = varies and wet_share[month[days]].sum() > MOST_WET_DAYS_MISSED
        else:
            is_false = variable not in ("sunshine", "radiation") or abs(lat) < DARK_WINTER_LATITUDE
        if is_false:
            yield days


def _is_drizzle(rain: float, spells: Record) -> bool:
    """Whether it is a light rain that stands for dry days, as in some models: a tenth of all spells of equal days."""
    return bool(0 < rain <= 2 and np.mean(spells == rain) > 0.1)


def check_not_inches(rain: Record, dates: Dates, sites: Sequence[str], where: str) -> None:
    """Refuses rain that is in inches: all of it, or that of some sites or years among others ten times as wet."""
    years, starts = np.unique(dates.astype("datetime64[Y]"), return_index=True)
    by_year = np.split(rain, starts[1:], axis=1)
    peaks = np.column_stack([np.fmax.reduce(it, axis=1) for it in by_year])
    site_peaks, year_peaks = np.fmax.reduce(peaks, axis=1), np.fmax.reduce(peaks, axis=0)

    doubted = _like_inches(list(rain), site_peaks)
    if 2 * len(doubted) < np.count_nonzero(~np.isnan(site_peaks)):
        doubted = _far_drier(list(rain), doubted)
    if doubted:
        raise _in_inches([sites[at] for at in doubted], site_peaks[doubted].max(), where)
    if doubted := _years_in_inches(by_year, year_peaks):
        raise _in_inches(years[doubted], year_peaks[doubted].max(), where)
    for site in np.flatnonzero(10 * np.fmin.reduce(peaks, axis=1) < site_peaks).tolist():
        if doubted := _years_in_inches([it[site] for it in by_year], peaks[site]):
            raise _in_inches([f"{sites[site]} in {it}" for it in years[doubted]], peaks[site, doubted].max(), where)


def _years_in_inches(years: list[Record], peaks: Record) -> list[int]:
    """A part of a year is not judged: it may be the dry season."""
    if not (doubted := _like_inches(years, peaks)):
        return []
    days = np.array([np.count_nonzero(~np.isnan(np.atleast_2d(it)).all(axis=0)) for it in years])
    return _far_drier(years, [at for at in doubted if days[at] >= 0.9 * np.median(days[days > 0])])


def _like_inches(parts: list[Record], peaks: Record) -> list[int]:
    low, high = PEAK_INCHES
    return [int(at) for at in np.flatnonzero((peaks > low) & (peaks < high)) if _is_like_inches(parts[at])]


def _far_drier(parts: list[Record], doubted: list[int]) -> list[int]:
    """Those of the doubted parts that have under a tenth of the others' usual rain."""
    others = [np.nanmean(it) for at, it in enumerate(parts) if doubted and at not in doubted and not np.isnan(it).all()]
    return [at for at in doubted if others and 10 * np.nanmean(parts[at]) < np.median(others)]


def _in_inches(names: Iterable[object], peak: float, where: str) -> UserError:
    return UserError(
        f"{where}: the rain of {listing(names, most=3)} seems to be in inches, not millimetres: it rains often, yet "
        f"the wettest day has {peak:.2g} mm. Fix `units`, or the values. If the place really is so dry, say "
        "`accept: [precip]`."
    )


def _is_like_inches(rain: Record) -> bool:
    """A desert has few rains, and those of ordinary size. Inches give many, with most of the water in tiny falls."""
    rain = rain[~np.isnan(rain)].astype(float)
    if len(rain) < LEAST_JUDGED_DAYS or rain.mean() < 0.02 or len(np.unique(rain[:2000])) < LEAST_DISTINCT:
        return False
    typical_fall = rain @ rain / rain.sum()  # 5 to 50 mm in real climates
    return bool(typical_fall < 2 and np.mean(rain >= 0.01) > 0.1 and np.mean(rain < 0.02) > 0.15)
