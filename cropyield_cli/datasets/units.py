"""The accepted spellings of units, and their conversion to our one convention. Nothing is guessed from values."""

import math
import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from cropyield_cli.errors import UserError
from cropyield_cli.variables import VARIABLES, Conversion, Spellings

ACRE, POUND = 0.40468564224, 0.45359237e-3  # in hectares and tonnes
METRIC = {"yield": "t/ha", "area": "ha", "production": "t"}

SPELLINGS: dict[str, Spellings] = {it.quantity or name: it.spellings for name, it in VARIABLES.items()} | {
    "area": {
        "ha|hectare|has": Conversion(1),
        "acre|ac": Conversion(ACRE),
        "km2": Conversion(100),
        "1000 ha|kha": Conversion(1000),
        "1000000 ha|Mha": Conversion(1e6),
    },
    "production": {
        "t|tonne|mt|metric ton|metric tonne": Conversion(1),
        "kg|kilogram|kgs": Conversion(1e-3),
        "dt|q|quintal|qtl": Conversion(0.1),
        "1000 t|kt": Conversion(1000),
        "lb|lbs|pound": Conversion(POUND),
    },
    "yield": {
        "t/ha|ton/ha|ton/hectare": Conversion(1),
        "kg/ha": Conversion(1e-3),
        "hg/ha|100 g/ha": Conversion(1e-4),
        "dt/ha": Conversion(0.1),
        "lb/acre": Conversion(POUND / ACRE),
    },
}
COUNTS = {"bu": "bu", "bushel": "bu", "ton": "ton", "cwt": "cwt", "bale": "bale"}
"""Units of production that cannot be converted: their weight depends on the crop or the country."""
MULTIPLES = {
    **dict.fromkeys(["thousand", "thous", "thou", "ths", "th", "k"], 1e3),
    **dict.fromkeys(["miles de", "milhares de", "millier", "mille", "migliaia di", "mii", "ribu"], 1e3),
    **dict.fromkeys(["tausend", "tsd", "duizend", "tys", "tis", "ezer", "bin", "nghìn", "тыс", "тис", "千"], 1e3),
    **dict.fromkeys(["million", "mln", "mio", "mn", "m"], 1e6),
    **dict.fromkeys(["millones de", "milhões de", "milioni di", "millionen", "juta", "млн", "百万"], 1e6),
    **{"hundred": 100, "万": 1e4, "lakh": 1e5, "lac": 1e5, "crore": 1e7, "billion": 1e9},
    **{"tenth": 0.1, "hundredth": 0.01, "1/10": 0.1, "1/100": 0.01},
}
_WORD = "|".join(sorted(MULTIPLES, key=len, reverse=True))
_ZEROS = r"(?:10{0,2}[ ,.']?)?000(?:[ ,.']?000)?s?|00"
_NUMBER = rf"(?:{_WORD})s?(?![a-zà-ÿ])\.?|10\^-?\d|1e-?\d|0[.,]\d+|{_ZEROS}|10+|[1-9]\d?\d?"
_MULTIPLE = rf"(?:in |[x×*] ?)?['’\u2018`]?({_NUMBER})(?!\d)"


class Unit(NamedTuple):
    name: str
    conversion: Conversion
    counted: str = ""
    """What a unit that cannot be converted counts. `conversion` then leads to one of those, or one a hectare."""

    def times(self, multiple: float) -> "Unit":
        scale, offset = self.conversion
        return Unit(f"{multiple:.10g} {self.name}", Conversion(scale * multiple, offset), self.counted)


def quantity_of(variable: str) -> str:
    return (variable in VARIABLES and VARIABLES[variable].quantity) or variable


def _lower(text: str) -> str:
    raised = re.sub(r"(?<=10)(?=[⁻¹²³⁴⁵⁶])", "^", text)
    return unicodedata.normalize("NFKC", raised).casefold().replace("−", "-")


@lru_cache(maxsize=4096)
def _plain(unit: str) -> str:
    singular = re.sub(r"(?<=[a-z]{3})s\b", "", _lower(unit))
    return re.sub(r"degrees?|deg|per(?!cent)|\bof\b|[°\s_^*/.']", "", singular)


@lru_cache(maxsize=4096)
def parse(variable: str, text: str) -> Unit | None:
    """A unit that we list, a multiple of one, or a production per area; under its listed name if it has one."""
    quantity = quantity_of(variable)
    listed = {names: Unit(names.partition("|")[0], it) for names, it in SPELLINGS.get(quantity, {}).items()}
    for names, known in listed.items():
        if _plain(text) in map(_plain, names.split("|")):
            return known
    if quantity == "production" and _plain(text) in COUNTS:
        return Unit(COUNTS[_plain(text)], Conversion(1), COUNTS[_plain(text)])
    words = " ".join(re.sub(r"[_()\[\]]|,(?!\d)", " ", _lower(text)).split())
    if len(words) > 60 or not (unit := _per_area(words) if quantity == "yield" else _multiple(variable, words)):
        return None
    same = (it for it in listed.values() if not unit.counted and all(map(math.isclose, it.conversion, unit.conversion)))
    return next(same, unit)


def _multiple(variable: str, words: str) -> Unit | None:
    """A multiple of a unit, as in `'000 ha`, `tonnes x 1000` or `hundredths of an inch`."""
    if found := re.fullmatch(rf"{_MULTIPLE} ?(?:of an? |de |d['’])?(\D.*)", words):
        number, rest = found.groups()
    elif found := re.fullmatch(rf"(\D+?) ?{_MULTIPLE}", words):
        rest, number = found.groups()
    else:
        return None
    multiple, unit = _number(number), parse(variable, rest)
    # A weather heading's whole number is a height or an hour (wind_10_ms, rain 24 mm), and `C x 10` reads both ways.
    is_amount = variable in METRIC
    return unit.times(multiple) if unit and (multiple > 1 if is_amount else 0 < multiple < 1) else None


def _number(text: str) -> float:
    if multiple := MULTIPLES.get(text.rstrip(".")) or MULTIPLES.get(text.rstrip(".").removesuffix("s")):
        return multiple
    if re.match(r"10\^|1e|0[.,]", text):
        return float(text.replace("10^", "1e").replace(",", "."))
    digits = re.sub(r"\D", "", text)
    return float(digits if digits[0] != "0" else f"1{digits}")


def _per_area(words: str) -> Unit | None:
    """A production per area, as in `100 kg/ha`, `bushels per acre` or `t ha-1`."""
    words = re.sub(r"\^?-1$", "", words)
    for gap in re.finditer(r" ?/ ?| per |[ .·]", words):
        above, below = parse("production", words[: gap.start()]), parse("area", words[gap.end() :])
        if above and below:
            count = "" if above.counted == "ton" and "acre" not in below.name else above.counted
            return Unit(
                f"{above.name}/{below.name}", Conversion(above.conversion.scale / below.conversion.scale), count
            )
    return None


def standard_name(variable: str, unit: str) -> str | None:
    """Our spelling of a unit, or None if it is not one that we know."""
    return known.name if (known := parse(variable, unit)) else None


def ratio(variable: str, unit: str, other: str) -> float:
    """How many of the other unit make one of this, or NaN if they cannot be converted."""
    one, two = parse(variable, unit), parse(variable, other)
    if one and two and one.counted == two.counted:
        return one.conversion.scale / two.conversion.scale
    return 1.0 if unit and unit == other else math.nan


def production(yield_unit: str, area_unit: str) -> tuple[float, str]:
    """The factor that turns yield times area into production, and its unit: tonnes, a count such as bu, or unknown."""
    per_hectare, area = parse("yield", yield_unit), parse("area", area_unit)
    if not (per_hectare and area):
        return 1.0, ""
    return per_hectare.conversion.scale * area.conversion.scale, per_hectare.counted or METRIC["production"]


def conversion(variable: str, unit: str | None, where: str) -> Conversion:
    """To the unit of `variables`, or to ha, t or t/ha. Any other variable stays as it is."""
    quantity = quantity_of(variable)
    if quantity not in SPELLINGS:
        return Conversion(1)
    if (known := parse(variable, unit or "")) and not known.counted:
        return known.conversion
    choices = [names.partition("|")[0] for names in SPELLINGS[quantity]]
    problem = f"'{unit}' is not a unit of {quantity} that can be converted" if unit else f"{variable} has no unit"
    raise UserError(
        f"{where}: {problem}. State it, as in `units: {{{quantity}: {choices[0]}}}`; "
        f"the choices are {', '.join(choices)}."
    )


def split_heading(variable: str, heading: str) -> tuple[str, str | None]:
    """A heading without the unit that ends it, and that unit: `AREA ('000 Ha)`, `tmin_c`, `yield_bu_acre`."""
    for gap in re.finditer(r"[\s_,(\[]+", heading):
        if unit := standard_name(variable, heading[gap.end() :].rstrip(")] *")):
            # What looks like a multiplier that we do not know stays in the unit, which then converts to nothing.
            odd = re.search(
                r"[(\[]([^,;(\[]*\b(mil\w*|(?!(19|20)\d\d)\d[^\s,]*))$", heading[: gap.start()], re.IGNORECASE
            )
            if odd and variable in METRIC:
                return heading[: odd.start()].strip(), f"{odd[1]} {unit}"
            return heading[: gap.start()], unit
    return heading, None


def declared(units: Mapping[str, str], variable: str, heading: str = "") -> str | None:
    """The unit that the study gives for a variable, or else the one in its column's heading.

    A heading's multiplier counts either way: with `area: ha`, a column headed `Area ('000)` is in 1000 ha.
    """
    stated = units.get(variable) or units.get(quantity_of(variable))
    own = split_heading(variable, heading)[1]
    if not stated:
        return own
    if variable not in METRIC:
        return own if own and own.endswith(f" {standard_name(variable, stated)}") and own[0] == "0" else stated
    if any(re.match(_MULTIPLE, _lower(it)) for it in (stated, standard_name(variable, stated) or "")):
        return stated
    if re.search(r"[(\[](e[mn] |in )?mil\.? \w", _lower(heading)):
        raise UserError(
            f"'mil' in the heading '{heading}' may be a thousand or a million. Say which, as in "
            f"`units: {{{variable}: 1000 {stated}}}`."
        )
    for found in re.finditer(rf"(?:^|(?<=[\s_(\[])){_MULTIPLE}(?=([^)\]]*))", _lower(heading)):
        multiple, rest = _number(found[1]), found[2].strip(" _([")
        if multiple >= 100 and _multiplies(variable, found[1], rest, stated):
            return f"{multiple:.10g} {stated}"
    return stated


def _multiplies(variable: str, number: str, rest: str, stated: str) -> bool:
    """Whether a number in a heading multiplies the stated unit: `1000 kg` is a tonne, not a thousand of them."""
    if ratio(variable, number + rest, stated) == 1:  # M.T.
        return False
    if not rest or ratio(variable, rest, stated) == 1 or (rest, stated) in (("tons", "t"), ("ton", "t")):
        return True
    # Before a unit in a language that we do not read, only what can be nothing but a multiplier counts.
    is_plain = number.endswith("000") or (len(number) > 2 and number[0].isalpha()) or not number.isascii()
    return is_plain and variable != "yield" and not parse(variable, rest)
