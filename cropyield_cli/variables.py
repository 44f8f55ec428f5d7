"""The daily weather variables: one record for each, from which every reader, check and scenario takes its facts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple


class Conversion(NamedTuple):
    """A change of unit: our value is the given value times `scale`, plus `offset`."""

    scale: float
    offset: float = 0.0

    def apply(self, values: Any) -> Any:
        return values if self == (1, 0) else values * self.scale + self.offset


Spellings = Mapping[str, Conversion]
"""Each unit's spellings, joined by `|`. The first is the one that messages use."""


@dataclass(frozen=True)
class Variable:
    """A quantity that has one value a day in each cell or at each station."""

    unit: str
    """Ours, as artifacts state it."""
    spellings: Spellings = field(default_factory=dict)
    limits: tuple[float, float] = (float("-inf"), float("inf"))
    """Beyond these, a value has never been measured."""
    headings: tuple[str, ...] = ()
    """The names by which a table's column is found without `columns`."""
    netcdf_names: str = ""
    """A regular expression for producers' names of it, in lower case."""
    quantity: str = ""
    """A key of `units` that it shares with other variables."""
    summed: bool = False
    """A period has the sum of its days, and not their mean."""
    change: Literal["shift", "factor", "with tmin", "with saturation", "held"] = "held"
    """How a scenario moves it: by a shift or a factor of its own; by tmin's shift; in proportion to the saturation
    vapour pressure, which keeps the relative humidity; or not at all."""
    derived_from: tuple[str, ...] = ()
    """Where a source lacks it, `exposure.derived` has a function of its name that computes it from these."""
    refined_by: tuple[str, ...] = ()
    """Variables that this function also uses where the source has them."""


CELSIUS = {
    "C|celsius|centigrade": Conversion(1),
    "F|fahrenheit": Conversion(5 / 9, -160 / 9),
    "K|kelvin": Conversion(1, -273.15),
    "0.1 C|tenths C": Conversion(0.1),
}
KILOPASCALS = {"kPa": Conversion(1), "hPa|mbar|mb": Conversion(0.1), "Pa": Conversion(1e-3)}

VARIABLES = {
    "tmin": Variable(
        "degC",
        CELSIUS,
        (-90, 60),
        ("tmin", "tasmin", "tmmn", "tn", "t2m_min", "min temperature", "minimum temperature", "min temp"),
        "tmin|tasmin|tasminadjust|tmmn|tn|mn2t|t2m_?min|daily_minimum_temperature|temperature_air_2m_min_24h",
        quantity="temperature",
        change="shift",
    ),
    "tmax": Variable(
        "degC",
        CELSIUS,
        (-90, 65),
        ("tmax", "tasmax", "tmmx", "tx", "t2m_max", "max temperature", "maximum temperature", "max temp"),
        "tmax|tasmax|tasmaxadjust|tmmx|tx|mx2t|t2m_?max|daily_maximum_temperature|temperature_air_2m_max_24h",
        quantity="temperature",
        change="shift",
    ),
    "precip": Variable(
        "mm",
        {
            "mm|millimeter|millimetre|kg m-2": Conversion(1),
            "mm/day|mm/d|mm d-1|mm day-1|kg m-2 d-1|kg m-2 day-1|kg/m2/day": Conversion(1),
            "in|inch|inches|in/day": Conversion(25.4),
            "cm": Conversion(10),
            "m|meter|metre|m/day": Conversion(1000),
            "kg m-2 s-1|kg/m2/s|mm/s|mm s-1": Conversion(86_400),
            "mm/h|mm h-1|mm/hr|mm/hour|kg m-2 h-1": Conversion(24),
            "m/h|m h-1": Conversion(24_000),
            "m/s|m s-1": Conversion(86_400_000),
            "0.1 mm|tenths mm": Conversion(0.1),
        },
        (-0.01, 2000),  # climate models round a little below zero
        ("precip", "precipitation", "prcp", "ppt", "pr", "prec", "rain", "rainfall", "rr"),
        "precip|prec|pr|pradjust|prcp|ppt|rr|tp|rain|rainfall|(lwe_)?precipitation(_amount|_flux|_rate)?",
        summed=True,
        change="factor",
    ),
    "sunshine": Variable("h", {"h|hr|hrs|hour|h/day": Conversion(1), "min|minute": Conversion(1 / 60)}, (0, 24)),
    "humidity": Variable(
        "percent",
        {"percent|%|pct": Conversion(1), "fraction": Conversion(100)},
        (0, 105),
        netcdf_names="humidity|relative_humidity|hurs|hursadjust|rh|rh2m|hu",
    ),
    "wind": Variable(
        "m/s",
        {
            "m/s|m s-1": Conversion(1),
            "km/h|kph": Conversion(1 / 3.6),
            "knot|kt|kts|kn": Conversion(1852 / 3600),
            "mph": Conversion(0.44704),
            "km/day": Conversion(1 / 86.4),
        },
        (0, 120),
        netcdf_names="wind|sfcwind|wind_speed|wind_speed_10m_mean(_24h)?",
    ),
    "radiation": Variable(
        "MJ/m2/day",
        {
            "MJ/m2/day|MJ/m2|MJ m-2|MJ m-2 d-1|MJ m-2 day-1": Conversion(1),
            "J/m2/day|J/m2|J m-2|J m-2 d-1|J m-2 day-1": Conversion(1e-6),
            "kJ/m2/day|kJ/m2|kJ m-2": Conversion(1e-3),
            "J/cm2|J cm-2": Conversion(0.01),
            "W/m2|W m-2": Conversion(0.0864),  # a mean over 24 hours
            "kWh/m2/day|kWh/m2|kW-hr/m2/day": Conversion(3.6),
        },
        (-0.1, 50),
        netcdf_names="radiation|ssrd|rsds|rsdsadjust|qq|solar_radiation_flux|surface_downwelling_shortwave_flux_in_air",
    ),
    "dewpoint": Variable(
        "degC",
        CELSIUS,
        (-100, 40),
        netcdf_names="dewpoint|tdps|tdmean|d2m|dew_point_temperature(_2m_mean(_24h)?)?",
        quantity="temperature",
        change="with tmin",
    ),
    "vpd": Variable(
        "kPa",
        KILOPASCALS,
        (-0.01, 15),
        netcdf_names="vpd|mean_vapor_pressure_deficit",
        change="with saturation",
        derived_from=("tmin", "tmax"),
        refined_by=("humidity", "dewpoint"),
    ),
}
TMIN, TMAX, RAIN = "tmin", "tmax", "precip"
TEMPERATURES = (TMIN, TMAX)
CORE = (*TEMPERATURES, RAIN)
"""The variables that every exposure table has columns for."""


def variable(name: str) -> Variable:
    """A variable's record. One that a table names for itself has no unit, and is averaged and held as it is."""
    return VARIABLES.get(name) or Variable("")
