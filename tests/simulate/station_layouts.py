"""Simulated station records in each producer's layout.

`daily` has a row for each station and date, with `station`, `date`, `lon`, `lat` and any of `tmin`, `tmax` (°C),
`precip` (mm), `sunshine` (hours), `humidity` (percent) and `wind` (m/s). NaN is missing.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.simulate.field import Field
from cropyield_cli.variables import CORE

KNOTS_PER_M_S = 3600 / 1852
GMET_ELEMENTS = {"precip": "RR", "tmax": "Tx", "tmin": "Tn", "sunshine": "SUNHR", "humidity": "RH", "wind": "Kts"}
GHCN_ELEMENTS = {
    "tmax": ("TMAX", 10),
    "tmin": ("TMIN", 10),
    "precip": ("PRCP", 10),
    "sunshine": ("TSUN", 60),
    "humidity": ("RHAV", 1),
    "wind": ("AWND", 10),
}
POWER_PARAMETERS = {
    "tmin": ("T2M_MIN", "Temperature at 2 Meters Minimum (C)"),
    "tmax": ("T2M_MAX", "Temperature at 2 Meters Maximum (C)"),
    "precip": ("PRECTOTCORR", "Precipitation Corrected (mm/day)"),
    "humidity": ("RH2M", "Relative Humidity at 2 Meters (%)"),
    "wind": ("WS2M", "Wind Speed at 2 Meters (m/s)"),
}


def simulate_stations(places: Mapping[str, tuple[float, float]], years: Iterable[int], seed: int = 0) -> pd.DataFrame:
    """`daily` at the given longitudes and latitudes: the field of that seed, with duller, damper days when it rains."""
    days, tables = days_of(years), []
    dates = pd.to_datetime(np.asarray(days).astype(str), format="%Y%m%d")
    for number, (station, (lon, lat)) in enumerate(places.items()):
        field = Field(np.array([lon]), np.array([lat]), seed)
        weather = {variable: field.values(variable, days)[:, 0, 0].astype(float) for variable in CORE}
        cloud = np.tanh(weather["precip"] / 8)
        noise = np.random.default_rng([seed, number, 1]).standard_normal((3, len(dates)))
        weather["sunshine"] = np.clip(8 - 4 * cloud + 1.5 * noise[0], 0, 12)
        weather["humidity"] = np.clip(55 + 25 * cloud + 8 * noise[1], 5, 100).round()
        weather["wind"] = 1.5 * np.exp(0.3 * noise[2])
        rounded = {variable: values.round(1) for variable, values in weather.items()}
        tables.append(pd.DataFrame({"station": station, "date": dates, "lon": lon, "lat": lat} | rounded))
    return pd.concat(tables, ignore_index=True)


def _month_rows(daily: pd.DataFrame, variable: str) -> pd.DataFrame:
    """A row for each station and month that has data, and columns 1 to 31."""
    calendar = daily["date"].dt
    dated = daily.assign(year=calendar.year, month=calendar.month, day=calendar.day).dropna(subset=variable)
    rows = dated.pivot(index=["station", "lon", "lat", "year", "month"], columns="day", values=variable)
    return rows.reindex(columns=range(1, 32))


def write_gmet(folder: Path, daily: pd.DataFrame, suffix: str = ".csv") -> list[Path]:
    """The Ghana Meteorological Agency's sheets, one for each element, as `.csv` or `.xlsx`. Wind is in knots."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for variable in daily.columns.intersection(list(GMET_ELEMENTS)):
        rows = (_month_rows(daily, variable) * (KNOTS_PER_M_S if variable == "wind" else 1)).round(2)
        keys = rows.index.to_frame(index=False)
        sheet = pd.DataFrame(
            {
                "Name": keys["station"] + " (simulated)",
                "Eg Gh Id": keys["station"],
                "Geogr1": keys["lon"],
                "Geogr2": keys["lat"],
                "Eg El Abbreviation": GMET_ELEMENTS[variable],
                "Year": keys["year"],
                "Month": keys["month"],
                "Time": "15:00" if variable == "humidity" else "09:00",
            }
            | {f"Val{day:02}": rows[day].to_numpy() for day in rows}
        )
        paths.append(folder / f"{GMET_ELEMENTS[variable]}{suffix}")
        (sheet.to_excel if suffix == ".xlsx" else sheet.to_csv)(paths[-1], index=False)
    return paths


def write_ghcn(folder: Path, daily: pd.DataFrame) -> list[Path]:
    """A `.dly` file for each station, whose id must have 11 characters, then `ghcnd-stations.txt`."""
    folder.mkdir(parents=True, exist_ok=True)
    lines: dict[str, list[str]] = {}
    for variable in daily.columns.intersection(list(GHCN_ELEMENTS)):
        element, per_unit = GHCN_ELEMENTS[variable]
        rows = (_month_rows(daily, variable) * per_unit).round().fillna(-9999).astype(int)
        for (station, _, _, year, month), *values in rows.itertuples():
            days = "".join(f"{value:5}   " for value in values)
            lines.setdefault(station, []).append(f"{station}{year}{month:02}{element}{days}\n")
    places = daily.drop_duplicates("station").itertuples()
    files = {f"{station}.dly": sorted(own) for station, own in lines.items()} | {
        "ghcnd-stations.txt": [f"{it.station} {it.lat:8.4f} {it.lon:9.4f} -999.9    SIMULATED\n" for it in places]
    }
    for name, content in files.items():
        (folder / name).write_text("".join(content), encoding="ascii")
    return [folder / name for name in files]


def power_text(daily: pd.DataFrame) -> str:
    """One point's days as NASA POWER serves them to the agricultural community."""
    parameters = {variable: it for variable, it in POWER_PARAMETERS.items() if variable in daily}
    dates = daily["date"]
    header = [
        "-BEGIN HEADER-",
        "NASA/POWER Source Native Resolution Daily Data (simulated)",
        f"Dates (month/day/year): {dates.min():%m/%d/%Y} through {dates.max():%m/%d/%Y} in LST",
        f"Location: Latitude  {daily['lat'].iloc[0]}   Longitude {daily['lon'].iloc[0]} ",
        "Parameter(s): ",
        *(f"{name:15} MERRA-2 {meaning} " for name, meaning in parameters.values()),
        "-END HEADER-\r\n",
    ]
    columns = {name: daily[variable] for variable, (name, _) in parameters.items()}
    table = pd.DataFrame({"YEAR": dates.dt.year, "DOY": dates.dt.day_of_year} | columns)
    return "\r\n".join(header) + table.to_csv(index=False, na_rep="-999", lineterminator="\r\n")


def write_power(folder: Path, daily: pd.DataFrame) -> list[Path]:
    """A file for each point."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for station, own in daily.groupby("station"):
        paths.append(folder / f"POWER_Point_Daily_{station}.csv")
        paths[-1].write_text(power_text(own), encoding="ascii", newline="")
    return paths
