"""Observed grids that come as whole files: METDATA's by year, PRISM's by day and CHIRPS's by month."""

from collections.abc import Hashable
from datetime import date, timedelta
from pathlib import Path

from cropyield_cli.datasets.grids.prism import NAME
from cropyield_cli.fetch.needs import codes_needed, published_days
from cropyield_cli.fetch.orders import Download, FetchRequest, Order, is_netcdf, is_tiff, is_zip

METDATA_CODES = {"tmin": "tmmn", "tmax": "tmmx", "precip": "pr", "radiation": "srad", "wind": "vs"}
PRISM_CODES = {"tmin": "tmin", "tmax": "tmax", "precip": "ppt"}
PUBLISHING_LAG = timedelta(7)
CHIRPS_FINAL_LAG = timedelta(35)
"""A month's final rain comes in about the third week of the next."""


def order_metdata(request: FetchRequest) -> Order:
    codes = codes_needed(request, METDATA_CODES)
    downloads = [
        Download(
            name := f"{code}_{year}.nc",
            name,
            settles=date(year + 1, 3, 15),
            may_be_unpublished=date(year, 1, 1) > request.today - PUBLISHING_LAG,
        )
        for year in sorted({day.year for day in published_days(request, 1979)})
        for code in codes
    ]
    return Order(downloads, is_netcdf, 120e6, rivals=r"(?!.*elev).*\.nc4?", own_names=r"[a-z]+_\d{4}\.nc")


def order_prism(request: FetchRequest) -> Order:
    codes = codes_needed(request, PRISM_CODES)
    downloads = [
        Download(
            f"prism_{code}_us_25m_{day:%Y%m%d}.zip",
            f"us/4km/{code}/{day:%Y%m%d}",
            settles=day + timedelta(215),  # final after six months, with one to spare
            may_be_unpublished=day > request.today - PUBLISHING_LAG,
        )
        for day in published_days(request, 1981)
        for code in codes
    ]
    return Order(downloads, is_zip, 3.2e6, _prism_identity, refresh_days=28)


def _prism_identity(name: str) -> Hashable:
    """Final files under the old names, and unpacked ones, are as good as a new download."""
    named = NAME.match(name.lower())
    is_final = named and named["status"] in ("stable", "us") and name.endswith((".zip", ".bil", ".tif"))
    return (named["variable"], named["date"]) if named and is_final else name


def order_chirps(request: FetchRequest) -> Order:
    """Version 3, with preliminary days until their month is final; or version 2, if the path holds or names that."""
    present = {path.name for path in request.present()}
    days = published_days(request, 1981)
    if any(Path(it).name.startswith("chirps-v2") for it in (*present, *request.patterns)):
        downloads = [_chirps_2_year(year, request.today) for year in sorted({day.year for day in days})]
        size, own_names = 1.1e9, r"chirps-v2\.0\.\d{4}\.days_p05\.nc"
    else:
        months = {
            first: _chirps_3_month(first, request.today) for first in sorted({day.replace(day=1) for day in days})
        }
        awaited = {first for first, it in months.items() if it.may_be_unpublished and it.name not in present}
        downloads = [it for first, it in months.items() if _next_month(first) <= request.today]
        downloads += [_chirps_3_preliminary(day, request.today) for day in days if day.replace(day=1) in awaited]
        size, own_names = 360e6, r"chirps-v3\.0\.(\d{4}\.\d\d\.days_p05\.nc|prelim\.[\d.]+tif)"
    rivals = r".*\.(nc4?|tiff?|cog|gz)"
    return Order(
        downloads,
        lambda path: is_tiff(path) or is_netcdf(path),
        size,
        rivals=rivals,
        own_names=own_names,
        refresh_days=7,
    )


def _chirps_2_year(year: int, today: date) -> Download:
    name = f"chirps-v2.0.{year}.days_p05.nc"
    is_recent = date(year, 2, 1) + CHIRPS_FINAL_LAG > today
    settles = date(year + 1, 1, 1) + CHIRPS_FINAL_LAG
    return Download(name, f"CHIRPS-2.0/global_daily/netcdf/p05/{name}", settles=settles, may_be_unpublished=is_recent)


def _chirps_3_month(first: date, today: date) -> Download:
    """The `rnl` days, which share out five-day totals by ERA5 and, unlike `sat`, go back to 1981."""
    name = f"chirps-v3.0.{first:%Y.%m}.days_p05.nc"
    is_recent = _next_month(first) + CHIRPS_FINAL_LAG > today
    return Download(name, f"CHIRPS/v3.0/daily/final/rnl/netcdf/byMonth/{name}", may_be_unpublished=is_recent)


def _chirps_3_preliminary(day: date, today: date) -> Download:
    name = f"chirps-v3.0.prelim.{day:%Y.%m.%d}.tif"
    is_recent = day > today - 2 * PUBLISHING_LAG
    return Download(name, f"CHIRPS/v3.0/daily/prelim/sat/{day.year}/{name}", may_be_unpublished=is_recent)


def _next_month(first: date) -> date:
    return (first + timedelta(31)).replace(day=1)
