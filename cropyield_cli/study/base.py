"""The types that every section of a study is made of."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from cropyield_cli.errors import suggestion

MOST_NAME_BYTES = 200
"""File systems allow 255, and artifacts add a prefix or suffix."""


def check_keys(given: Iterable[str], valid: Collection[str], within: str = "") -> None:
    for key in given:
        if key not in valid:
            raise ValueError(f"{within}unknown key '{key}'. {suggestion(key, valid)}")


def keys_among(*valid: str) -> AfterValidator:
    """Marks a mapping that may have only these keys."""

    def checked(given: dict[str, Any]) -> dict[str, Any]:
        check_keys(given, valid)
        return given

    return AfterValidator(checked)


class Section(BaseModel):
    """A mapping in the study file: frozen, and strict about its keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            check_keys(given, [field.alias or name for name, field in cls.model_fields.items()])
        return given

    def settings(self, *without: str) -> dict[str, Any]:
        """The section as plain data, with defaults filled in."""
        return self.model_dump(mode="json", by_alias=True, exclude=set(without), exclude_none=True)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _ascending(pair: tuple[int, int]) -> tuple[int, int]:
    if pair[0] > pair[1]:
        raise ValueError(f"{list(pair)} runs backwards; give the first year, then the last")
    return pair


def _usable_as_file_name(name: str) -> str:
    # Many scripts write with vowel signs, accents and joiners, which `\w` leaves out.
    letters = "".join(it for it in name if not (unicodedata.category(it).startswith("M") or it in "\u200c\u200d"))
    if not re.fullmatch(r"\w[\w+. -]{0,63}(?<![. ])", letters):
        raise ValueError(
            f"the name '{name}' becomes a file name: use at most 64 letters, digits, spaces and _ + . -, "
            "starting with a letter or digit"
        )
    if len(name.encode()) > MOST_NAME_BYTES:
        raise ValueError(f"the name '{name}' becomes a file name: shorten it to {MOST_NAME_BYTES} bytes of UTF-8")
    return name


def span(years: tuple[int, int]) -> range:
    """Every year of an inclusive range."""
    return range(years[0], years[1] + 1)


OneOrMany = BeforeValidator(_as_list)
Texts = Annotated[tuple[str, ...], OneOrMany]
Paths = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], Field(min_length=1), OneOrMany]
Year = Annotated[int, Field(ge=1700, le=2300)]
Years = Annotated[tuple[Year, Year], AfterValidator(_ascending)]
Celsius = Annotated[float, Field(ge=-60, le=60)]
Name = Annotated[str, AfterValidator(_usable_as_file_name)]
Keep = dict[str, Texts]
