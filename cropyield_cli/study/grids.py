"""Settings for gridded weather."""

from typing import Literal

from cropyield_cli.study.base import Texts
from cropyield_cli.study.source import WeatherSource


class GridWeather(WeatherSource):
    dataset: Literal["cf", "metdata", "topowx", "prism", "maca", "nex-gddp"]
    members: Texts | None = None
    """The climate models to use or to fetch; by default, all that the files hold."""
