"""The reader of each station dataset."""

from collections.abc import Callable, Iterator
from pathlib import Path

from cropyield_cli.datasets.stations.ghcn import read_ghcn
from cropyield_cli.datasets.stations.gmet import read_gmet
from cropyield_cli.datasets.stations.power import read_power
from cropyield_cli.datasets.stations.readings import Readings
from cropyield_cli.datasets.stations.table import read_table
from cropyield_cli.findings import Findings
from cropyield_cli.study.weather import StationWeather

READERS: dict[str, Callable[[list[Path], StationWeather, Findings], Iterator[Readings]]] = {
    "stations": read_table,
    "ghana-stations": read_gmet,
    "ghcn": read_ghcn,
    "nasa-power": read_power,
}
