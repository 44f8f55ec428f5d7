"""The settings that every weather source has."""

from typing import Literal

from cropyield_cli.study.base import Paths, Section


class WeatherSource(Section):
    path: Paths
    units: dict[str, str] = {}
    precip_from: str | None = None
    fill: Literal["climatology"] | None = None

    def patterns(self) -> tuple[str, ...]:
        """Every path that the source reads, so that a change to any of them is seen."""
        return self.path
