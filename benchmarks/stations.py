"""Station weather on the Corn Belt's real records: its cost beside MetPy's, its error, and its steadiness."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import CROPYIELD, REPEATS, measure, print_table, python_peer, reference_folder, scratch
from cropyield_cli.geometry import Sites, place_sites
from cropyield_cli.ingest.stations.interpolate import estimate, link_stations, site_neighbours

PEER_YEARS = (2011, 2012)
LIMIT_KM = 150


def costs(study: Path, weather: Path, out: Path) -> None:
    whole = measure([*CROPYIELD, "run", study, "--output", out / "whole", "--force"], REPEATS)
    years = f"years={list(PEER_YEARS)}"
    short = measure([*CROPYIELD, "ingest", study, "--output", out / "short", "--force", "--set", years], REPEATS)
    script, regions = Path(__file__).with_name("stations_peer.py"), out / "short/ingest/regions.parquet"
    peer = measure([python_peer("metpy", "metpy", "pyarrow"), script, weather, regions, *PEER_YEARS], REPEATS)
    rows = {"whole study, 37 years": whole, "ingest, 2 years": short, "MetPy's inverse distance, 2 years": peer}
    print_table(
        ["Job", "Wall, s", "CPU, s", "Peak, MB"],
        [(name, f"{it.wall:.1f}", f"{it.cpu:.1f}", f"{it.megabytes:.0f}") for name, it in rows.items()],
    )
    print(f"MetPy takes {peer.cpu / short.cpu:.1f} times the CPU time.\n")


def errors(out: Path) -> None:
    scores = pd.read_parquet(out / "whole/ingest/weather/observed.leave_out.parquet").round(2)
    print_table(list(scores), scores.itertuples(index=False))


def steps(weather: Path, out: Path) -> None:
    """Silences every other station for a time, and measures the step that this puts into each site's series."""
    sites = place_sites(pd.read_parquet(out / "whole/ingest/regions.parquet"))
    stations = pd.read_csv(weather / "ushcn_stations.csv", index_col="station")
    stations = stations[stations["lon"].between(-99, -82) & stations["lat"].between(36, 45)]
    daily = pd.read_parquet(weather / "ushcn_station_daily.parquet", filters=[("station", "in", list(stations.index))])
    rows = []
    for variable, column in {"tmin": "tmin_c", "tmax": "tmax_c", "precip": "prcp_mm"}.items():
        table = daily.pivot(index="station", columns="date", values=column).loc[stations.index]
        years = pd.to_datetime(table.columns).year
        whole = _at_sites(variable, table, stations, sites)
        for case, silent in {"in odd years": years % 2 == 1, "from 2000 on": years >= 2000}.items():
            thinned = table.copy()
            thinned.iloc[::2, silent] = np.nan
            change = _at_sites(variable, thinned, stations, sites) - whole
            step = np.nanmean(change[..., silent], axis=-1) - np.nanmean(change[..., ~silent], axis=-1)
            rows.append((variable, case, *(f"{it:.3f}" for it in np.sqrt(np.mean(step**2, axis=1)))))
    print_table(["Variable", "Half the stations silent", "Step, with levels", "Step, by distance alone"], rows)


def _at_sites(variable: str, table: pd.DataFrame, stations: pd.DataFrame, sites: Sites) -> np.ndarray:
    """(with levels or without, site, day)"""
    month, places = pd.to_datetime(table.columns).month.to_numpy() - 1, stations[["lon", "lat"]].to_numpy()
    network = link_stations(variable, table.to_numpy(np.float32), month, places, LIMIT_KM)
    neighbours = site_neighbours(sites, network.positions, LIMIT_KM)
    methods = (network, replace(network, levels=0 * network.levels))
    return np.array([[estimate(it, near) for near in neighbours] for it in methods])


def main() -> None:
    reference, out = reference_folder(), scratch("stations")
    costs(reference / "studies/corn-belt-stations.yaml", reference / "data/us/weather", out)
    errors(out)
    steps(reference / "data/us/weather", out)


if __name__ == "__main__":
    main()
