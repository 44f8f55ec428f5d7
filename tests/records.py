"""Small studies of tables, run through ingest."""

import numpy as np
import pandas as pd
import xarray as xr

from cropyield_cli.artifacts.daily import DailyWeather
from cropyield_cli.store.draft import read_stamp
from tests.running import run_study, write_study

COUNTIES = "fips,lon,lat\n01001,-86.6,32.5\n01003,-87.7,30.7\n46102,-102.5,43.3\n51019,-79.5,37.3\n"


def ingest(folder, files=None, **sections):
    """Writes the files, by default with four counties as regions, and returns the folder `ingest`."""
    for name, text in ({"regions.csv": COUNTIES} | (files or {})).items():
        (folder / name).write_text(text, encoding="utf-8")
    sections = {"years": [2000, 2020], "regions": {"path": "regions.csv"}} | sections
    return run_study(write_study(folder, **sections), until="ingest") / "ingest"


def panel(output):
    return pd.read_parquet(output / "yields.parquet").set_index(["region", "year"])


def yield_units(output):
    return read_stamp(output / "yields.parquet")["units"]


def reasons(output, source="yields"):
    """The count for each reason."""
    excluded = pd.read_parquet(output / "excluded.parquet")
    return excluded[excluded["source"] == source].groupby("reason")["count"].sum().to_dict()


def read_daily(path):
    """As a user would open it."""
    with xr.open_dataset(path) as file:
        values = {name: it.to_numpy().astype(np.float32) for name, it in file.items() if it.ndim == 2}
        sites = file["region"].to_numpy().astype(str), file["weight"].to_numpy(), file["lat"].to_numpy()
        return DailyWeather(file["time"].to_numpy().astype("datetime64[D]"), *sites, values)
