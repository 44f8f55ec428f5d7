"""Bias adjustment on simulated weather: its speed beside xsdba's, and its memory on national grids."""

import json
import shutil
import time
from pathlib import Path

import netCDF4
import numpy as np
import yaml

from benchmarks.exposure_parts import data
from benchmarks.harness import CROPYIELD, REPEATS, Median, measure, print_table, python_peer, scratch
from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.exposure import quantile_mapping
from cropyield_cli.simulate.field import Field

PERIODS = {"observed": (1981, 0, 0.0), "history": (1981, 1, -3.0), "future": (2071, 2, 1.0)}
"""The first of 30 years, the seed and the warming."""
BOX = (-98, 38, -88, 44)
MEMBERS = ("CanESM2", "MIROC5", "inmcm4")


def simulated_series() -> dict[str, np.ndarray]:
    """(day, place) for 240 places."""
    series = {}
    for period, (first, seed, warming) in PERIODS.items():
        plain = Field.covering(BOX, 0.5)
        field, dates = Field(plain.lon, plain.lat, seed, warming=warming), days_of(range(first, first + 30), "noleap")
        series |= {f"{name} {period}": field.values(name, dates).reshape(len(dates), -1) for name in ("tmax", "precip")}
    return series


def ours(series: dict[str, np.ndarray], name: str) -> tuple[float, float]:
    """CPU seconds to train and to adjust the history and the future, with a mapping for each place; and the mean."""
    started, dates = time.process_time(), np.array(days_of(range(1981, 2011), "noleap"))
    month, places = dates // 100 % 100 - 1, np.arange(series[f"{name} future"].shape[1])
    low, width = (0.0, 0.0) if name == "precip" else (-40.0, 0.5)
    histograms = {it: np.zeros((12, len(places), quantile_mapping.BINS, 2), np.float32) for it in PERIODS}
    for period, histogram in histograms.items():
        weights = np.ones(len(places), np.float32)
        quantile_mapping.count(series[f"{name} {period}"], month, places, weights, low, width, histogram)
    for period in ("history", "future"):
        mappings = quantile_mapping.train(histograms["observed"], histograms["history"], histograms[period], width)
        values, adjusted = series[f"{name} {period}"], np.empty_like(series[f"{name} {period}"])
        if name == "precip":
            quantile_mapping.scale_rain(values, month, dates, places, mappings, adjusted)
        else:
            quantile_mapping.shift(values, month, places, mappings, adjusted)
    return time.process_time() - started, float(adjusted.mean())


def beside_xsdba() -> None:
    series, path = simulated_series(), scratch("bias") / "series.npz"
    np.savez(path, **series)
    peer = [python_peer("xsdba", "xsdba==0.8.0"), Path(__file__).with_name("bias_adjustment_peer.py"), path]
    rows = []
    theirs = [json.loads(it) for it in measure(peer, REPEATS).outputs]
    for name, (_, their_mean) in theirs[0].items():
        runs, values = [ours(series, name) for _ in range(REPEATS + 1)][1:], 2 * series[f"{name} future"].size
        own, other = (Median(1e9 * it[0] / values for it in each) for each in (runs, [it[name] for it in theirs]))
        rows.append(
            [name, f"{own:.0f}", f"{other:.0f}", f"{other / own:.0f}×", f"{runs[0][1]:.2f}", f"{their_mean:.2f}"]
        )
    print_table(["Variable", "ns a value", "xsdba's", "Ratio", "Adjusted future's mean", "xsdba's"], rows)


def national_runs(members: int) -> Path:
    """The one simulated run under several names, with a copy dated as its history."""
    folder, history, first = scratch(f"bias/{members}"), scratch("bias/history"), data.METDATA_YEARS[0]
    for future in data.maca().glob("*.nc"):
        past = history / future.name.replace("rcp85", "historical")
        if not past.exists():
            with netCDF4.Dataset(shutil.copy(future, past), "a") as file:
                file["time"][:] = file["time"][:] - file["time"][0]
                file["time"].units = f"days since {first}-01-01"
        for source in (future, past):
            for member in MEMBERS[:members]:
                if not (link := folder / source.name.replace(MEMBERS[0], member)).exists():
                    link.hardlink_to(source)
    return folder


def national() -> None:
    """One run each, since what it shows is memory."""
    first, years, rows = data.METDATA_YEARS[0], data.MACA_YEARS[1] - data.MACA_YEARS[0], []
    for members in (1, len(MEMBERS)):
        study = scratch("bias") / f"national-{members}.yaml"
        sections = {
            "years": [first, first + years],
            "regions": {"path": str(data.regions().resolve()), "id": "region"},
            "weather": {
                "observed": {"dataset": "metdata", "path": f"{data.metdata().resolve()}/*.nc"},
                "runs": {"dataset": "maca", "path": f"{national_runs(members).resolve()}/*.nc"},
            },
            "exposure": {"season": {"start": "04-01", "end": "10-31"}, "water_balance": True},
            "scenarios": {"future": {"weather": "runs", "years": list(data.MACA_YEARS)}},
        }
        study.write_text(yaml.safe_dump(sections))
        measure([*CROPYIELD, "ingest", study])
        cost = measure([*CROPYIELD, "exposure", study, "--force", "--workers", 2])
        rows.append([members, f"{cost.wall:.0f}", f"{cost.cpu:.0f}", f"{cost.megabytes:.0f}"])
    print_table(["Members on the national 4 km grid", "Seconds", "CPU seconds", "MB"], rows)


if __name__ == "__main__":
    beside_xsdba()
    national()
