"""Settings for the growing season, its periods, and what is measured in them."""

import re
from calendar import monthrange
from datetime import date, timedelta
from itertools import combinations
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from cropyield_cli.features import WATER_BALANCE
from cropyield_cli.study.base import Celsius, OneOrMany, Section
from cropyield_cli.study.tables import CalendarTable

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
LEAP_YEAR = 2000
DEFAULT_BINS = (-5, 45)
SPIN_UP_DAYS = 180
"""The water balance runs for this long before the season."""
RAIN_SEARCH_DAYS = 180
"""The rains must begin within this many days of `after`."""
FALSE_START_DAYS = 30
"""A dry spell within this many days of the first rains makes them a false start."""
SOUTHERN_WINTER = "07-01"
MOST_PERIODS = 36
KINDS = {
    "start": {"start", "end"},
    "onset": {"onset", "window", "after", "days"},
    "rain": {"rain", "window", "dry_spell", "after", "days"},
}
"""Each kind of season, by the key that marks it, with the keys that it takes."""


def _month_and_day(given: Any) -> str:
    """`04-01`, from that, `4-1`, `Apr 1` or `1 April`. `4/1` is left out: it is 4 January in most countries."""
    text = str(given).strip().casefold()
    month = day = 0
    if numbers := re.fullmatch(r"(\d\d?)-(\d\d?)", text):
        month, day = map(int, numbers.groups())
    elif words := re.fullmatch(r"(\d\d?)?[ -]*([a-z]{3,})[ .-]*(?(1)|(\d\d?))", text):
        month = next((place for place, name in enumerate(MONTHS, 1) if name.startswith(words[2])), 0)
        day = int(words[1] or words[3])
    if not (1 <= month <= 12 and 1 <= day <= monthrange(LEAP_YEAR, month)[1]):
        raise ValueError(f"'{given}' is not a day of the year. Give the month, then the day, as in 04-01 or Apr 1")
    return f"{month:02}-{day:02}"


MonthAndDay = Annotated[str, BeforeValidator(_month_and_day)]
Edge = Annotated[int, Field(ge=-60, le=60)]


def on_day(year: int, month_and_day: str) -> date:
    """The date in a year; 28 February stands for a 29th that it lacks."""
    month, day = map(int, month_and_day.split("-"))
    return date(year, month, min(day, monthrange(year, month)[1]))


def start_year(harvest: Any, start: Any, end: Any) -> Any:
    """The year in which fixed dates begin: they belong to the year of their end. Takes arrays too."""
    return harvest - (end < start)


def _days_between(start: str, end: str) -> set[int]:
    """The days of a leap year, from 0, that lie from one date to another."""
    first, last = (on_day(LEAP_YEAR, it).timetuple().tm_yday - 1 for it in (start, end))
    return {day % 366 for day in range(first, first + (last - first) % 366 + 1)}


class Season(Section):
    """Fixed dates, or a number of days from an onset of warmth or of the rains."""

    start: MonthAndDay | None = None
    end: MonthAndDay | None = None
    onset: Celsius | None = None
    rain: Annotated[float, Field(gt=0, le=500)] | None = None
    """The mm that `window` days must bring."""
    window: Annotated[int, Field(ge=1, le=90)] | None = None
    dry_spell: Annotated[int, Field(ge=2, le=FALSE_START_DAYS + 1)] = 10
    after: MonthAndDay | None = None
    """The first day on which an onset is looked for."""
    days: Annotated[int, Field(ge=1, le=365)] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = {key for key, value in self if value != type(self).model_fields[key].default}
        is_one_kind = any(mark in given and given <= keys for mark, keys in KINDS.items())
        if not is_one_kind or bool(self.start) != bool(self.end):
            raise ValueError(
                "give either {start: 04-01, end: 10-31}, {path: calendar.csv}, {onset: 10, window: 21, days: 185} "
                "or {rain: 20, window: 3, dry_spell: 10, after: 04-01, days: 120}"
            )
        if self.rain and not self.after:
            raise ValueError("add the first day on which the rains may begin, in the dry season, as in `after: 04-01`")
        if "02-29" in (self.start, self.after):
            raise ValueError("most years have no 29 February; start on 03-01")
        return self

    @property
    def is_onset(self) -> bool:
        """Whether the weather decides when the season starts."""
        return self.onset is not None or self.rain is not None

    @property
    def window_days(self) -> int:
        return self.window or (3 if self.rain else 21)

    @property
    def length(self) -> int:
        """The days of an onset season."""
        return self.days or (120 if self.rain else 185)

    def widest(self, year: int) -> tuple[date, date]:
        """The first and last day that a harvest year's season can touch, as far as these settings alone say."""
        if self.start and self.end:
            return on_day(start_year(year, self.start, self.end), self.start), on_day(year, self.end)
        search = RAIN_SEARCH_DAYS + FALSE_START_DAYS + self.window_days if self.rain else 364
        last = on_day(year, self.after or "01-01") + timedelta(search + self.length - 1)
        return on_day(year - 1, self.after or SOUTHERN_WINTER), last


class RegionalSeason(CalendarTable):
    """A table of each region's own dates."""

    start: ClassVar[None] = None
    end: ClassVar[None] = None
    is_onset: ClassVar[bool] = False

    def widest(self, year: int) -> tuple[date, date]:
        return date(year - 1, 1, 1), date(year, 12, 31)


def _season_form(season: Any) -> str:
    is_table = "path" in season if isinstance(season, dict) else isinstance(season, RegionalSeason)
    return "table" if is_table else "section"


AnySeason = Annotated[
    Annotated[Season, Tag("section")] | Annotated[RegionalSeason, Tag("table")], Discriminator(_season_form)
]


class Parts(Section):
    """Equal parts of each region's season."""

    parts: Annotated[int, Field(ge=1, le=MOST_PERIODS)]


def _periods_form(periods: Any) -> str:
    if isinstance(periods, dict):
        return "parts" if "parts" in periods else "phases"
    return "parts" if isinstance(periods, Parts) else "word"


Phases = Annotated[dict[str, tuple[MonthAndDay, MonthAndDay]], Field(min_length=1, max_length=MOST_PERIODS)]
AnyPeriods = Annotated[
    Annotated[Literal["months"], Tag("word")] | Annotated[Parts, Tag("parts")] | Annotated[Phases, Tag("phases")],
    Discriminator(_periods_form),
]


class Exposure(Section):
    season: AnySeason
    periods: AnyPeriods = "months"
    thresholds: Annotated[tuple[Celsius, ...], Field(min_length=1, max_length=40), OneOrMany] = (10.0, 29.0)
    below: Annotated[tuple[Celsius, ...], Field(max_length=40), OneOrMany] = ()
    """Thresholds for degree days below them, as `frost_0`."""
    bins: tuple[Edge, Edge] | None = None
    water_balance: bool = False
    """Computed anyway where a model needs it."""

    @property
    def period_labels(self) -> tuple[str, ...]:
        """Every label that a period may have. Month 13 is a season's first month, come round again."""
        if isinstance(self.periods, Parts):
            return tuple(str(part + 1) for part in range(self.periods.parts))
        return tuple(self.periods) if isinstance(self.periods, dict) else tuple(f"{it:02}" for it in range(1, 14))

    def features(self) -> tuple[str, ...]:
        """The columns that the study asks for, whatever its models need."""
        degree_days = [*(f"dd_{it:g}" for it in self.thresholds), *(f"frost_{it:g}" for it in self.below)]
        return (*degree_days, *(WATER_BALANCE if self.water_balance else ()))

    @field_validator("thresholds", "below")
    @classmethod
    def _sorted(cls, thresholds: tuple[float, ...]) -> tuple[float, ...]:
        """Rounded as in the columns' names, so that no two thresholds share one."""
        return tuple(sorted({float(f"{round(value, 4):g}") + 0.0 for value in thresholds}))

    @field_validator("bins")
    @classmethod
    def _ascending(cls, bins: tuple[int, int] | None) -> tuple[int, int] | None:
        if bins and bins[0] >= bins[1]:
            raise ValueError(f"{list(bins)} holds no bin; give the lowest edge, then the highest, as in [0, 40]")
        return bins

    @model_validator(mode="after")
    def _phases_are_distinct(self) -> Self:
        days = {name: _days_between(*it) for name, it in self.periods.items()} if isinstance(self.periods, dict) else {}
        start, end = self.season.start, self.season.end
        for name in days:
            if not re.fullmatch(r"[^\W\d_][^\W_]{0,31}", name):
                raise ValueError(f"periods: '{name}' becomes part of terms' names: use one word of letters and digits")
            if start and end and not days[name] & _days_between(start, end):
                raise ValueError(f"periods.{name} lies outside the season, {start} to {end}; change one of them")
        for first, second in combinations(days, 2):
            if days[first] & days[second]:
                raise ValueError(f"periods: {first} and {second} overlap; both dates of a phase belong to it")
        return self
