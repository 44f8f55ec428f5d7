"""A whole simulated study of any size, with daily weather by region: the quick way to a known truth."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.simulate.field import Field
from cropyield_cli.simulate.regions import SimulatedRegions, simulate_regions, write_regions
from cropyield_cli.simulate.yields import (
    SEASON,
    THRESHOLDS,
    WARMING,
    Array,
    in_season,
    season_totals,
    simulate_yields,
)
from cropyield_cli.study.base import span
from cropyield_cli.variables import CORE


def write_table_study(
    folder: Path, regions: int = 30, years: tuple[int, int] = (1991, 2020), seed: int = 0, **sections: Any
) -> Path:
    """Writes the data and `study.yaml`, whose `truth` holds the answers. `sections` replace the study's own."""
    places, totals = write_places_and_weather(folder, regions, years, seed)
    harvests = simulate_yields(places, span(years), totals, seed)
    harvests.table.to_csv(folder / "yields.csv", index=False)
    study = {
        "title": "A simulated study",
        "simulated": True,
        "years": list(years),
        "regions": {"path": "regions.geojson", "id": "region", "group": "group"},
        "yields": {"dataset": "table", "path": "yields.csv", "units": {"yield": "t/ha", "area": "ha"}},
        "weather": {
            "observed": {"dataset": "table", "path": "weather.parquet", "units": {"temperature": "C", "precip": "mm"}}
        },
        "exposure": {"season": SEASON, "thresholds": list(THRESHOLDS)},
        "models": {"m1": {"family": "ols"}},
        "scenarios": {name: {"warming": degrees} for name, degrees in WARMING.items()},
        "truth": harvests.truth,
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study | sections, sort_keys=False), encoding="utf-8")
    return folder / "study.yaml"


def write_places_and_weather(
    folder: Path, regions: int, years: tuple[int, int], seed: int
) -> tuple[SimulatedRegions, Array]:
    """Returns what `simulate_yields` needs, to draw many harvests in the same weather."""
    half = min(7.0, 0.25 * np.sqrt(regions) + 1)
    box = (-91 - 2 * half, 40 - half, -91 + 2 * half, 40 + half)
    places = simulate_regions(regions, box, seed, groups=max(3, round(np.sqrt(regions) / 2)))
    write_regions(folder / "regions.geojson", places)
    field = Field.covering(box, half / np.sqrt(regions), seed)
    return places, _write_weather(folder / "weather.parquet", field, places, span(years))


def _write_weather(path: Path, field: Field, regions: SimulatedRegions, years: range) -> Array:
    """Each region has its nearest cell's weather. Returns (year, climate, region, 3) season totals."""
    lon, lat = regions.centres.T
    rows, columns = np.abs(lat[:, None] - field.lat).argmin(axis=1), np.abs(lon[:, None] - field.lon).argmin(axis=1)
    fields = [("region", pa.string()), ("date", pa.date32()), *((name, pa.float32()) for name in CORE)]
    totals = []
    with pq.ParquetWriter(path, pa.schema(fields)) as writer:
        for year in years:
            dates = days_of([year])
            weather = [field.values(name, dates)[:, rows, columns].round(1) for name in CORE]
            writer.write_table(pa.table(_columns(regions.ids, year, weather), schema=writer.schema))
            totals.append(season_totals(*(values[np.isin(dates, in_season(dates))] for values in weather)))
    return np.array(totals)


def _columns(ids: list[str], year: int, weather: list[NDArray[np.float32]]) -> list[Any]:
    days = np.arange(f"{year}", f"{year + 1}", dtype="datetime64[D]")
    region = pa.array(ids).take(np.repeat(np.arange(len(ids)), len(days)))
    return [region, np.tile(days, len(ids)), *(values.T.ravel() for values in weather)]
