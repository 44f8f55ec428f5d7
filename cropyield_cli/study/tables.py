"""Settings for the inputs that are saved tables: their conventions, then regions, yields and tables by region."""

import codecs
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cropyield_cli.study.base import Keep, OneOrMany, Paths, Section, Texts, Year, check_keys, keys_among

DATE_ROLES = ("date", "year", "month", "day", "day_of_year")
MEASURES = ("yield", "area", "production")
YIELD_ROLES = ("region", "part", "year", "crop", *MEASURES)
Longitude = Annotated[float, Field(ge=-180, le=180)]
Latitude = Annotated[float, Field(ge=-90, le=90)]


def _date_format(given: Any) -> str:
    """As `%d/%m/%Y`, from that or the spreadsheet's DD/MM/YYYY."""
    spelling = str(given)
    if "%" not in spelling:
        spelling = spelling.upper()
        for letters, directive in {"MMM": "%b", "MM": "%m", "DD": "%d", "YYYY": "%Y", "YY": "%y"}.items():
            spelling = spelling.replace(letters, directive)
    parts = sorted(part[:1] for part in spelling.lower().replace("%b", "%m").split("%")[1:])
    if parts not in (["d", "m", "y"], ["j", "y"]) or "%D" in spelling or "%M" in spelling or "%J" in spelling:
        raise ValueError(f"'{spelling}' must hold the day, month and year once each, as in \"%d/%m/%Y\" or DD/MM/YYYY")
    return spelling


def _text_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"'{name}' is not a text encoding; use a name such as utf-8, latin-1 or cp1251") from None
    return codecs.lookup(name).name


class TableFormat(Section):
    """The conventions of a saved table. Each is needed only where the file leaves it open."""

    decimal: Literal[".", ","] | None = None
    """The decimal mark, for numbers such as 1,234."""
    missing: Texts = ()
    """Further codes for no value, in any column of values."""
    trace: Texts = ()
    """Further codes for a trace of rain, which counts as zero."""
    encoding: Annotated[str, AfterValidator(_text_encoding)] | None = None
    """Of text that is neither Unicode nor Windows-1252."""
    header: Annotated[tuple[Annotated[int, Field(ge=1, le=250)], ...], OneOrMany] = ()
    """The header's row or rows, counted from 1."""
    year_label: Literal["start", "end"] | None = None
    """Which half of a label such as 2017-18 is the harvest's year."""


class SavedTable(TableFormat):
    columns: dict[str, str] = {}
    """The heading of each column that does not go by a usual name."""


class DatedTable(SavedTable):
    date_format: Annotated[str, BeforeValidator(_date_format)] | None = None
    """Needed only where the file leaves it open, as with 01/02/2001 alone."""


class CropWeights(Section):
    path: str
    classes: Annotated[tuple[int, ...], OneOrMany] | None = None
    """Codes that count as the crop, in a raster of classes. Without them the values are crop fractions."""
    holds: Literal["fractions", "relative", "hectares"] = "fractions"
    """What the values are, where there are no classes."""
    nodata: float | None = None
    """A value that means no crop, and that the file does not declare."""


class Box(Section):
    """In degrees. A `west` that lies east of `east` reaches across the date line."""

    west: Longitude = -180
    south: Latitude = -90
    east: Longitude = 180
    north: Latitude = 90


def _sides(box: Any) -> Any:
    return dict(zip(Box.model_fields, box, strict=True)) if isinstance(box, list) and len(box) == 4 else box


def _path_alone(weights: Any) -> Any:
    return {"path": weights} if isinstance(weights, str) else weights


class Regions(SavedTable):
    columns: Annotated[dict[str, str], keys_among("lon", "lat", "geometry")] = {}
    path: str
    id: Texts = ()
    """The column of region ids; several are joined, as STATE and COUNTY are in the 2010 Census file."""
    name: str | None = None
    group: str | None = None
    keep: Keep = {}
    within: Annotated[Box | None, BeforeValidator(_sides)] = None
    layer: str | None = None
    crs: str | None = None
    """For a file that does not state its projection."""
    dissolve: bool = False
    """Polygons that share an id are one region."""
    weights: Annotated[CropWeights | None, BeforeValidator(_path_alone)] = None


def _practice(given: Any) -> Any:
    spelt = str(given).lower().replace("_", "-").replace(" ", "-")
    return given and {"rainfed": "non-irrigated", "nonirrigated": "non-irrigated"}.get(spelt, spelt)


class YieldChoice(Section):
    """The yields of some regions in some years. Without a region it means every region, and likewise for years."""

    region: Texts = ()
    year: Annotated[tuple[Year, ...], OneOrMany] = ()

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.region or self.year):
            raise ValueError("give a `region`, a `year` or both, as in {year: 2002}")
        return self


class Yields(TableFormat):
    dataset: Literal["table", "nass", "faostat", "harveststat"] = "table"
    path: Paths
    columns: dict[str, Annotated[Texts, Field(min_length=1)]] = {}
    """As for any table, but `region` may be several columns, and any other key names a covariate."""
    units: dict[str, str] = {}
    keep: Keep = {}
    crop: str | None = None
    practice: Annotated[Literal["all", "irrigated", "non-irrigated"] | None, BeforeValidator(_practice)] = None
    crosswalk: dict[str, Annotated[Texts, Field(min_length=1)]] = {}
    """The region for each label that is not a region's id; or the regions into which that place was split."""
    drop_flagged: bool = False
    exclude: Annotated[tuple[YieldChoice, ...], OneOrMany] = ()
    """Yields to leave out."""
    accept: Annotated[tuple[YieldChoice, ...], OneOrMany] = ()
    """Yields to keep although they look like a slip."""

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        for role, headings in self.columns.items():
            if role not in YIELD_ROLES and (near := get_close_matches(role.lower(), YIELD_ROLES, 1, cutoff=0.75)):
                raise ValueError(f"columns: unknown key '{role}'. Did you mean '{near[0]}'?")
            if role != "region" and len(headings) > 1:
                raise ValueError(f"columns.{role}: name one column")
        check_keys(self.units, [*MEASURES, *(role for role in self.columns if role not in YIELD_ROLES)], "units: ")
        if self.dataset == "nass" and self.columns:
            raise ValueError("NASS files are read by their own headings; remove `columns`, or use `dataset: table`")
        if self.practice and self.dataset != "nass":
            raise ValueError("`practice` applies only to `dataset: nass`; choose rows with `keep`")
        return self


class RegionalTable(DatedTable):
    """A small table that is keyed by region."""

    roles: ClassVar[tuple[str, ...]]
    path: Paths
    keep: Keep = {}

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str | list) else given

    @model_validator(mode="after")
    def _known_roles(self) -> Self:
        check_keys(self.columns, ["region", *self.roles], "columns: ")
        return self


class CalendarTable(RegionalTable):
    """The first and last day of each region's season, as dates or days of the year."""

    roles = ("start", "end")


class PredictorTable(RegionalTable):
    """A value by region and date, at any step, such as satellite greenness."""

    roles = (*DATE_ROLES, "value")
    days: Annotated[int, Field(ge=1, le=366)] | None = None
    """How many days each value stands for, from its date: 1 if it is known on that date. By default, the dates tell."""


class AreaTable(RegionalTable):
    """The area of each region's crop in the season under way."""

    roles = ("year", "area")
    units: Annotated[dict[str, str], keys_among("area")] = {}
    """By default, that of the heading, or else that of the yields' areas."""
