"""AgERA5 from Copernicus's Climate Data Store, cut to the regions: a zip of daily files for each variable and year."""

import math
import warnings
from datetime import date, timedelta
from http import HTTPStatus
from pathlib import Path
from typing import Any

import numpy as np
import requests
import shapely

from cropyield_cli.fetch.client import ATTEMPTS, THROTTLED_PAUSES, Advance, Client, FileError, ServiceError
from cropyield_cli.fetch.folders import Ledger
from cropyield_cli.fetch.needs import codes_needed, published_days, regions_of
from cropyield_cli.fetch.orders import Download, FetchRequest, Order, is_zip, settled
from cropyield_cli.progress import log

DATASET = "sis-agrometeorological-indicators"
VERSION = "2_0"
SELECTIONS: dict[str, dict[str, Any]] = {
    "tmin": {"variable": "2m_temperature", "statistic": ["24_hour_minimum"]},
    "tmax": {"variable": "2m_temperature", "statistic": ["24_hour_maximum"]},
    "precip": {"variable": "precipitation_flux"},
    "radiation": {"variable": "solar_radiation_flux"},
    "dewpoint": {"variable": "2m_dewpoint_temperature", "statistic": ["24_hour_mean"]},
    "wind": {"variable": "10m_wind_speed", "statistic": ["24_hour_mean"]},
}
CELL_DEGREES = 0.1
PUBLISHING_LAG = timedelta(14)
KEY_ADVICE = "Put the key from https://cds.climate.copernicus.eu/how-to-api in ~/.cdsapirc or in CDSAPI_KEY."


def order_agera5(request: FetchRequest) -> Order:
    north, west, south, east = area = _area(request)
    latest = request.today - PUBLISHING_LAG
    downloads = [
        Download(
            f"agera5_v{VERSION}_{variable}_{year}.zip",
            DATASET,
            SELECTIONS[variable] | _dates(year, request.today) | {"version": VERSION, "area": area},
            settles=settled(year),
            may_be_unpublished=date(year, 1, 1) > latest,
            edition=" ".join(map(str, area)),
        )
        for year in sorted({day.year for day in published_days(request, 1979)})
        for variable in codes_needed(request, {name: name for name in SELECTIONS}, refining=True)
    ]
    cells = (north - south) * (east - west) / CELL_DEGREES**2
    year_bytes = 365 * (10e3 + 3 * cells)
    own_names = r"agera5_v\d_\d_[a-z]+_\d{4}\.zip"
    return Order(downloads, is_zip, year_bytes, rivals=r".*\.(nc4?|zip)", own_names=own_names, transfer=_transfer)


def _dates(year: int, today: date) -> dict[str, Any]:
    """A year's days. The store leaves out those that do not exist."""
    months = range(1, (today.month if year == today.year else 12) + 1)
    return {"year": [str(year)], "month": [f"{it:02}" for it in months], "day": [f"{it:02}" for it in range(1, 32)]}


def _area(request: FetchRequest) -> list[int]:
    """North, west, south and east, in whole degrees so that the cut lies on the native grid.

    It takes in the area of earlier downloads, so that a narrower study that shares the folder replaces nothing.
    """
    regions = regions_of(request)
    outlines = shapely.get_coordinates(shapely.from_wkb(regions["geometry"].to_numpy(object, na_value=None)))
    lon, lat = np.vstack([outlines, regions[["lon", "lat"]].to_numpy(float)]).T
    lon = np.where(lon > 180, lon - 360, lon)
    north, east = (min(limit, math.ceil(it.max() + CELL_DEGREES)) for it, limit in ((lat, 90), (lon, 180)))
    south, west = (max(limit, math.floor(it.min() - CELL_DEGREES)) for it, limit in ((lat, -90), (lon, -180)))
    ledger = Ledger()
    for path in request.present():
        if path.name.startswith("agera5_") and (entry := ledger.entry(path)):
            held = list(map(int, entry.edition.split()))
            north, west, south, east = max(north, held[0]), min(west, held[1]), min(south, held[2]), max(east, held[3])
    return [north, west, south, east]


def _transfer(client: Client, download: Download, path: Path, advance: Advance) -> None:
    store = _connect(client)
    log.info("%s: waiting in the Climate Data Store's queue", download.name)
    # The library's messages may repeat a reply, so none is passed on unfiltered.
    try:
        store.retrieve(download.route, dict(download.query), str(path))
    except requests.HTTPError as error:
        status, said = getattr(error.response, "status_code", 0), client.excerpt(str(error).split("\n", 1)[-1].encode())
        if status == HTTPStatus.UNAUTHORIZED:
            raise ServiceError(f"The Climate Data Store refused the key: {said}. {KEY_ADVICE}") from None
        if status == HTTPStatus.FORBIDDEN:
            raise ServiceError(
                f"The Climate Data Store refused the request: {said}. Its licence must first be accepted at "
                f"https://cds.climate.copernicus.eu/datasets/{DATASET}."
            ) from None
        is_early = download.may_be_unpublished and status == HTTPStatus.BAD_REQUEST
        raise FileError(f"{download.name}: HTTP {status}, {said}.", HTTPStatus.NOT_FOUND if is_early else 0) from None
    except requests.RequestException as error:
        raise ServiceError(f"{client.address} failed ({type(error).__name__}). Try again later.") from None
    except RuntimeError as error:  # the job failed, or its result came short
        raise FileError(f"{download.name} could not be made: {client.excerpt(str(error).encode())}.") from None
    advance(path.stat().st_size)


def _connect(client: Client) -> Any:
    try:
        import cdsapi
    except ImportError:
        raise ServiceError(
            "AgERA5 is downloaded with cdsapi. Install it: in your clone of cropyield, pip install '.[cds]'."
        ) from None
    try:
        _, client.key, _ = cdsapi.api.get_url_key_verify(client.address, None, None)
    except Exception:  # all that it raises for a missing key
        raise ServiceError(f"There is no key for the Climate Data Store. {KEY_ADVICE}") from None

    def note(message: object, *_: object) -> None:
        log.info("Climate Data Store: %s", client.excerpt(str(message).encode()))

    # Its debugging messages hold the key, and its others would come even under --quiet.
    silent = dict.fromkeys(("debug_callback", "info_callback"), lambda *_: None)
    with warnings.catch_warnings(action="ignore"):
        return cdsapi.Client(
            client.address,
            client.key,
            progress=False,
            retry_max=ATTEMPTS,
            sleep_max=client.pause * THROTTLED_PAUSES,
            warning_callback=note,
            error_callback=note,
            **silent,
        )
