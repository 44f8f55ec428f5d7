"""Settings for weather measured at points."""

from typing import Literal

from cropyield_cli.study.source import WeatherSource


class StationWeather(WeatherSource):
    dataset: Literal["stations", "ghana-stations", "ghcn", "nasa-power"]
    locations: str | None = None
    columns: dict[str, str] = {}

    def patterns(self) -> tuple[str, ...]:
        return (*self.path, self.locations) if self.locations else self.path
