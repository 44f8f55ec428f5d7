"""The accepted spellings of units, and their conversion to our one convention. Nothing is guessed from values."""

import math
import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from cropyield_cli.errors import UserError


class Conversion(NamedTuple):
    """Our value is the given value times `scale`, plus `offset`."""

    scale: float
    offset: float = 0.0

    def apply(self, values: Any) -> Any:
        return values if self == (1, 0) else values * self.scale + self.offset


ACRE, POUND = 0.40468564224, 0.45359237e-3  # in hectares and tonnes

# For each quantity, the spellings of each unit; the first is the one that messages and artifacts use.
SPELLINGS: dict[str, dict[str, Conversion]] = {
    "temperature": {
        "C|celsius|centigrade": Conversion(1),
        "F|fahrenheit": Conversion(5 / 9, -160 / 9),
        "K|kelvin": Conversion(1, -273.15),
        "0.1 C|tenths C": Conversion(0.1),
    },
    "precip": {
        "mm|millimeter|millimetre|kg m-2|mm/month": Conversion(1),
        "mm/day|mm/d|mm d-1|mm day-1|kg m-2 d-1|kg m-2 day-1|kg/m2/day": Conversion(1),
        "in|inch|inches|in/day": Conversion(25.4),
        "cm": Conversion(10),
        "m|meter|metre|m/day": Conversion(1000),
        "kg m-2 s-1|kg/m2/s|mm/s|mm s-1": Conversion(86_400),
        "0.1 mm|tenths mm": Conversion(0.1),
    },
    "sunshine": {"h|hr|hrs|hour|h/day": Conversion(1), "min|minute": Conversion(1 / 60)},
    "humidity": {"percent|%|pct": Conversion(1), "fraction": Conversion(100)},
    "wind": {
        "m/s|m s-1": Conversion(1),
        "km/h|kph": Conversion(1 / 3.6),
        "knot|kt|kts|kn": Conversion(1852 / 3600),
        "mph": Conversion(0.44704),
        "km/day": Conversion(1 / 86.4),
    },
    "area": {
        "ha|hectare": Conversion(1),
        "acre|ac": Conversion(ACRE),
        "km2": Conversion(100),
        "1000 ha|000 ha": Conversion(1000),
        "1000 acre|000 acre": Conversion(1000 * ACRE),
    },
    "production": {
        "t|tonne|mt|metric ton": Conversion(1),
        "kg": Conversion(1e-3),
        "1000 t|000 t|000 mt|1000 tonne": Conversion(1000),
        "lb|lbs": Conversion(POUND),
    },
    "yield": {
        "t/ha|mt/ha|tonne/ha|t ha-1|tonne/hectare|ton/ha|metric ton/ha": Conversion(1),
        "kg/ha|kg ha-1": Conversion(1e-3),
        "hg/ha|100 g/ha": Conversion(1e-4),
        "dt/ha|q/ha": Conversion(0.1),
        "lb/acre|lb/ac|lbs/acre": Conversion(POUND / ACRE),
    },
}
BUSHELS = {"yield": "bu/acre|bu/ac|bushels/acre", "production": "bu|bushel"}
"""Known, but not convertible: a bushel's weight depends on the crop."""
_TEMPERATURES = ("tmin", "tmax")


def quantity_of(variable: str) -> str:
    return "temperature" if variable in _TEMPERATURES else variable


@lru_cache(maxsize=4096)
def _plain(unit: str) -> str:
    text = unicodedata.normalize("NFKC", unit).casefold().replace("−", "-")
    singular = re.sub(r"(?<=[a-z]{3})s\b", "", text)
    return re.sub(r"degrees?|deg|per(?!cent)|\bof\b|[°\s_^*/.']", "", singular)


def standard_name(variable: str, unit: str) -> str | None:
    """Our spelling of a unit, or None if it is not one that we know."""
    quantity = quantity_of(variable)
    for spellings in (*SPELLINGS.get(quantity, ()), BUSHELS.get(quantity, "")):
        if spellings and _plain(unit) in map(_plain, spellings.split("|")):
            return spellings.partition("|")[0]
    return None


def _conversions(variable: str) -> dict[str, Conversion]:
    return {spellings.partition("|")[0]: it for spellings, it in SPELLINGS[quantity_of(variable)].items()}


def scale(variable: str, unit: str) -> float:
    """The size of a unit in ours, or NaN if it cannot be converted."""
    return _conversions(variable).get(standard_name(variable, unit) or "", Conversion(math.nan)).scale


def conversion(variable: str, unit: str | None, where: str) -> Conversion:
    """To °C, mm a day, hours, percent, m/s, ha, t or t/ha. Any other variable stays as it is."""
    quantity = quantity_of(variable)
    if quantity not in SPELLINGS:
        return Conversion(1)
    known = _conversions(variable)
    if (name := standard_name(variable, unit or "")) in known:
        return known[name]
    problem = f"'{unit}' is not a unit of {quantity} that can be converted" if unit else f"{variable} has no unit"
    raise UserError(
        f"{where}: {problem}. State it, as in `units: {{{quantity}: {next(iter(known))}}}`; "
        f"the choices are {', '.join(known)}."
    )


def split_heading(variable: str, heading: str) -> tuple[str, str | None]:
    """A heading without the unit that ends it, and that unit: `AREA (Ha)`, `tmin_c`, `yield_bu_acre`."""
    for gap in re.finditer(r"[\s_,(\[]+", heading):
        if unit := standard_name(variable, heading[gap.end() :].rstrip(")] ")):
            return heading[: gap.start()], unit
    return heading, None


def declared(units: Mapping[str, str], variable: str, heading: str = "") -> str | None:
    """The unit that the study gives for a variable, or else the one in its column's heading."""
    return units.get(variable) or units.get(quantity_of(variable)) or split_heading(variable, heading)[1]
