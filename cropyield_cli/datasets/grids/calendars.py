"""Dates as YYYYMMDD numbers, in any CF calendar."""

from bisect import bisect_left
from collections.abc import Iterable
from datetime import timedelta
from functools import cache
from typing import Any

import cftime
import numpy as np
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.catalogue import DAY, Calendar

CALENDARS: dict[str, Calendar] = {
    "standard": "standard",
    "gregorian": "standard",
    "proleptic_gregorian": "standard",
    "utc": "standard",  # leap seconds move no date
    "tai": "standard",
    "julian": "julian",
    "noleap": "noleap",
    "365_day": "noleap",
    "all_leap": "all_leap",
    "366_day": "all_leap",
    "360_day": "360_day",
}


def number(moment: Any) -> int:
    return moment.year * 10_000 + moment.month * 100 + moment.day


def month_of(dates: NDArray[np.int64]) -> NDArray[np.int64]:
    """0 for January to 11 for December."""
    return dates // 100 % 100 - 1


def moment(date: int, calendar: str) -> cftime.datetime:
    return cftime.datetime(date // 10_000, date // 100 % 100, date % 100, calendar=calendar)


@cache
def _new_year(year: int, calendar: str) -> int:
    return cftime.datetime(year, 1, 1, calendar=calendar).toordinal()


def midnight(date: int, calendar: str) -> int:
    """The minute at which a date begins, counted from the calendar's Julian day 0."""
    return DAY * (_new_year(date // 10_000, calendar) + bisect_left(_year(date // 10_000, calendar), date))


def date_of(minute: int, calendar: str) -> int:
    """The date in which a minute, counted as by `midnight`, lies. cftime's own way takes a millisecond."""
    day, anchor = int(minute) // DAY, _new_year(2000, calendar)
    year = 2000 + (day - anchor) * 400 // (_new_year(2400, calendar) - anchor) + 1
    while _new_year(year, calendar) > day:
        year -= 1
    return _year(year, calendar)[day - _new_year(year, calendar)]


def text(date: int) -> str:
    return f"{date // 10_000:04}-{date // 100 % 100:02}-{date % 100:02}"


@cache
def _year(year: int, calendar: str) -> list[int]:
    first = cftime.datetime(year, 1, 1, calendar=calendar)
    days = (first + timedelta(days=day) for day in range(366))
    return [number(day) for day in days if day.year == year]


def days_of(years: Iterable[int], calendar: str = "standard") -> list[int]:
    """Every date of the years."""
    return [date for year in years for date in _year(year, calendar)]


def shifted(dates: list[int], days: int, calendar: str) -> list[int]:
    return [number(moment(date, calendar) + timedelta(days=days)) for date in dates]
