"""The Census Bureau's county boundaries, known by the name of their zip."""

import re
from http import HTTPStatus
from pathlib import Path

from cropyield_cli.fetch.client import Advance, Client, FileError, ServiceError
from cropyield_cli.fetch.orders import Download, FetchRequest, Order, is_zip, save_reply

FOLDERS = {
    r"cb_2013_us_county_(?:500k|5m|20m)\.zip": "GENZ2013",
    r"cb_(20\d\d)_us_county_(?:500k|5m|20m)\.zip": r"GENZ\1/shp",
    r"gz_2010_us_050_00_(?:500k|5m|20m)\.zip": "GENZ2010",
    r"co99_d([09]0)_shp\.zip": r"PREVGENZ/co/co\1shp",
    r"tl_2010_us_county([01]0)\.zip": r"TIGER2010/COUNTY/20\1",
    r"tl_(20\d\d)_us_county\.zip": r"TIGER\1/COUNTY",
}


def census_route(path: str) -> str | None:
    name = Path(path).name
    routes = (f"{it.expand(folder)}/{name}" for known, folder in FOLDERS.items() if (it := re.fullmatch(known, name)))
    return next(routes, None)


def order_census(request: FetchRequest) -> Order:
    (path,) = request.patterns
    return Order([Download(Path(path).name, census_route(path) or "")], is_zip, 10e6, transfer=_transfer)


def _transfer(client: Client, download: Download, path: Path, advance: Advance) -> None:
    try:
        save_reply(client, download, path, advance)
    except FileError as error:
        if error.http_status != HTTPStatus.FORBIDDEN:
            raise
        advice = "The Bureau sometimes refuses programs: open that address in a browser, and save it as `regions.path`."
        raise ServiceError(f"{error} {advice}") from None
