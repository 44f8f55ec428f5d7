"""GHCN's stations near the regions, and NASA POWER's series at them."""

import re
from pathlib import Path

import numpy as np

from cropyield_cli.datasets.stations.places import ghcn_places, read_locations
from cropyield_cli.datasets.stations.power import PARAMETERS
from cropyield_cli.errors import UserError
from cropyield_cli.fetch.folders import names_one_file, read_index
from cropyield_cli.fetch.needs import regions_of
from cropyield_cli.fetch.orders import Download, FetchRequest, Order, is_text, settled
from cropyield_cli.geometry import place_sites
from cropyield_cli.study.files import find_files
from cropyield_cli.study.weather import GHCN_LIST, StationWeather

GHCN_ID = rb"[A-Z]{2}[\w-]{9}"
POWER_CELL = (0.625, 0.5)
"""In degrees of longitude and latitude."""


def order_ghcn(request: FetchRequest) -> Order:
    named = [Path(it).name for it in request.patterns if names_one_file(request.folder, it)]
    if len(named) < len(request.patterns):
        last_years = _stations_near(request)
    else:
        last_years = {it.removesuffix(".dly"): request.study.years[1] for it in named if it.endswith(".dly")}
    return Order(
        [Download(f"{it}.dly", f"all/{it}.dly", settles=settled(year)) for it, year in last_years.items()],
        is_text(re.compile(GHCN_ID + rb"\d{6}").match),
        2e6,
        identity=lambda name: name.removesuffix(".gz"),
        rivals=r".*\.csv(\.gz)?",
    )


def _stations_near(request: FetchRequest) -> dict[str, int]:
    """The stations to download, each with the last year of the study that it may yet report."""
    source, sites, (first, last) = request.source, place_sites(regions_of(request)), request.study.years
    # Most gauges report for a few years only; a third of the study is enough to be worth a download.
    least_years = max(1, (min(last, request.today.year) - first + 1) // 3)
    lines = [it for it in read_index(request, "ghcnd-inventory.txt", GHCN_ID + b" ") if it[31:35] in ("TMAX", "PRCP")]
    lines = [it for it in lines if min(int(it[41:45]), last) - max(int(it[36:40]), first) + 1 >= least_years]
    places = ghcn_places(lines, "The inventory")
    if source.locations and not ghcn_list_patterns(source):
        chosen = read_locations(find_files(request.folder, [source.locations])[0], source)
        places = {station: place for station, place in places.items() if station in chosen}
    near = {station for station, place in places.items() if sites.nearest_km(place) <= source.max_distance_km}
    if not near:
        raise UserError(f"GHCN has no station for those years within `max_distance_km`, {source.max_distance_km:g}.")
    latest_last = sorted((it for it in lines if it[:11] in near), key=lambda it: it[41:45])
    return {line[:11]: min(int(line[41:45]) + 1, last) for line in latest_last}


def ghcn_list_patterns(source: StationWeather) -> tuple[str, ...]:
    """Where NOAA's list of stations belongs; nowhere, if the study has a table of its own."""
    if source.locations:
        return (source.locations,) if Path(source.locations).name == GHCN_LIST else ()
    return source.patterns()


def order_ghcn_list(request: FetchRequest) -> Order:
    download = Download(GHCN_LIST, GHCN_LIST, settles=settled(request.study.years[1]))
    return Order([download], is_text(re.compile(GHCN_ID + b" ").match), 11e6, refresh_days=28)


def order_power(request: FetchRequest) -> Order:
    """Every year is asked for, as the files are small and can then serve any study."""
    sites, columns = place_sites(regions_of(request)), request.source.columns
    places = np.column_stack([sites.lon, sites.lat])
    # A point is asked for as it is. The sites of polygons share cells, each of which is asked for once.
    places = np.where(sites.spread_km[:, None] > 0, np.round(places / POWER_CELL) * POWER_CELL, places.round(4))
    parameters = {variable: codes[0] for variable, codes in PARAMETERS.items()} | columns
    query = {
        "parameters": ",".join(parameters.values()),
        "community": "ag",
        "start": "19810101",
        "end": f"{request.today:%Y%m%d}",
        "format": "csv",
        "time-standard": "LST",
    }
    downloads = [
        Download(
            f"POWER_Point_Daily_{abs(lat)}{'NS'[lat < 0]}_{abs(lon)}{'EW'[lon < 0]}.csv",
            "temporal/daily/point",
            query | {"longitude": lon, "latitude": lat},
            settled(request.study.years[1]),
            edition=f"{lon} {lat} {query['parameters']}",
        )
        for lon, lat in np.unique(places, axis=0).tolist()
    ]
    is_whole = is_text(re.compile(rb"-BEGIN HEADER-.*-END HEADER-", re.DOTALL).match)
    return Order(
        downloads, is_whole, 0.7e6, rivals=r".*\.csv", own_names=r"POWER_Point_Daily_[\d.]+[NS]_[\d.]+[EW]\.csv"
    )
