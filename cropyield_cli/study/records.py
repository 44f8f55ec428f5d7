"""Settings for the inputs that are tables: regions, yields, daily weather by region, and change factors."""

from typing import Literal

from cropyield_cli.study.base import Keep, Paths, Section, Texts, Years
from cropyield_cli.study.source import WeatherSource


class CropWeights(Section):
    path: str
    classes: tuple[int, ...] | None = None
    """Codes that count as the crop, in a raster of classes. Without them the values are crop fractions."""


class Regions(Section):
    path: str
    id: Texts
    """The column of region ids; several are joined, as STATE and COUNTY are in the 2010 Census file."""
    group: str | None = None
    keep: Keep = {}
    weights: CropWeights | None = None


class Yields(Section):
    dataset: Literal["table", "nass", "faostat", "harveststat"] = "table"
    path: Paths
    columns: dict[str, str] = {}
    units: dict[str, str] = {}
    keep: Keep = {}


class TableWeather(WeatherSource):
    dataset: Literal["table"]
    columns: dict[str, str] = {}


class Changes(Section):
    """Monthly climate-model series, from which change factors are made."""

    path: Paths
    columns: dict[str, str] = {}
    units: dict[str, str] = {}
    baseline: Years
