"""`cropyield fetch`: the only command that uses the internet."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date
from pathlib import Path
from typing import NamedTuple

from rich.filesize import decimal

from cropyield_cli.errors import UserError, listing
from cropyield_cli.fetch.agera5 import order_agera5
from cropyield_cli.fetch.census import census_route, order_census
from cropyield_cli.fetch.client import Client
from cropyield_cli.fetch.model_runs import order_maca, order_nex_gddp
from cropyield_cli.fetch.nass import order_nass
from cropyield_cli.fetch.observed_grids import order_chirps, order_metdata, order_prism
from cropyield_cli.fetch.orders import FetchRequest, Order, RegionsAbsentError, UnspecifiedError
from cropyield_cli.fetch.points import ghcn_list_patterns, order_ghcn, order_ghcn_list, order_power
from cropyield_cli.fetch.transfer import Delivery, deliver, estimate_bytes, plan_delivery
from cropyield_cli.progress import log
from cropyield_cli.study.files import matches
from cropyield_cli.study.study import Study

ORDERS: dict[str, Callable[[FetchRequest], Order]] = {
    "census": order_census,
    "nass": order_nass,
    "metdata": order_metdata,
    "prism": order_prism,
    "chirps": order_chirps,
    "agera5": order_agera5,
    "maca": order_maca,
    "nex-gddp": order_nex_gddp,
    "ghcn": order_ghcn,
    "nasa-power": order_power,
}
RATE_LIMITED = ("nass", "prism", "nasa-power", "agera5")
ELSEWHERE = {
    "topowx": "TopoWx is described at http://www.scrimhub.org/resources/topowx/, and USGS serves "
    "it as Zarr, listed at https://api.water.usgs.gov/gdp/pygeoapi/stac/stac-collection/TopoWx2017. Save the years "
    "that you need as NetCDF.",
    "ghana-stations": "The Ghana Meteorological Agency (https://www.meteo.gov.gh) supplies station records on request. "
    "Ask for the daily values of each element, and save the sheets as they come.",
    **dict.fromkeys(
        ("era5", "era5-land"),
        "Request it from https://cds.climate.copernicus.eu; or use `dataset: agera5`, which can be downloaded.",
    ),
    "daymet": "Its grids need a login at https://www.earthdata.nasa.gov.",
    "faostat": "Export it from https://www.fao.org/faostat (Crops and livestock products).",
    "harveststat": "It is published at https://github.com/HarvestStat/HarvestStat-Africa.",
}


class StudyPart(NamedTuple):
    key: str
    dataset: str
    patterns: tuple[str, ...]
    order: Callable[[FetchRequest], Order] | None


def fetch_study(study: Study, folder: Path, *, dry_run: bool, today: date | None = None) -> None:
    """A part that fails does not hold up the others; the failures are raised together at the end."""
    faults: list[str] = []
    parts = list(_parts(study, folder))
    for part in parts:
        if not part.order and (absent := [it for it in part.patterns if not matches(folder, it)]):
            advice = ELSEWHERE.get(part.dataset, "")
            log.warning("%s: %s is absent, and cannot be downloaded. %s", part.key, listing(absent), advice)
    # Boundaries come first, since they decide which stations are wanted.
    for is_first in (True, False):
        with ExitStack() as stack:
            planned = []
            for part in (it for it in parts if it.order and (it.dataset == "census") == is_first):
                client = Client(study.fetch.address(part.dataset), study.fetch.pause, part.dataset in RATE_LIMITED)
                stack.callback(client.close)
                request = FetchRequest(study, folder, part.key, part.patterns, client, today or date.today(), dry_run)
                with _noting(part.key, faults):
                    planned += _announce(part, request)
            for delivery, size in [] if dry_run else planned:
                with _noting(delivery.request.key, faults):
                    _check_room(delivery, size)
                    log.info("%s: %s downloaded", delivery.request.key, _files(deliver(delivery, size)))
    if faults:
        raise UserError("\n".join(faults))


def _parts(study: Study, folder: Path) -> Iterator[StudyPart]:
    if study.regions:
        dataset = "census" if census_route(study.regions.path) else "file"
        yield StudyPart("regions", dataset, (study.regions.path,), ORDERS.get(dataset))
    if study.yields:
        yield StudyPart("yields", study.yields.dataset, study.yields.path, ORDERS.get(study.yields.dataset))
    for name, source in study.weather.items():
        yield StudyPart(f"weather.{name}", source.dataset, source.path, ORDERS.get(source.dataset))
        if source.dataset == "ghcn" and (paths := ghcn_list_patterns(source)):
            yield StudyPart(f"weather.{name}.locations", "ghcn", paths, order_ghcn_list)


def _announce(part: StudyPart, request: FetchRequest) -> list[tuple[Delivery, float]]:
    """Says what the part lacks. Returns its delivery and size, if there is anything to download."""
    assert part.order
    try:
        delivery = plan_delivery(request, part.order(request))
    except RegionsAbsentError as reason:
        if not request.dry_run:
            raise
        print(f"{part.key}: size not known. {reason}")
        return []
    except UnspecifiedError as reason:
        if not all(matches(request.folder, it) for it in part.patterns):
            raise
        _say(request, f"{part.key}: left as it is. To add to it: {reason}")
        return []
    if not delivery.due:
        _say(request, f"{part.key}: nothing to download")
        return []
    size = estimate_bytes(delivery)
    where = f"from {request.client.address} to {delivery.due[0][1].parent}"
    _say(request, f"{part.key}: {_files(len(delivery.due))}, about {decimal(round(size))}, {where}")
    return [(delivery, size)]


def _say(request: FetchRequest, line: str) -> None:
    """The result of a dry run; in a real one, progress that --quiet hides."""
    (print if request.dry_run else log.info)(line)


def _files(count: int) -> str:
    return f"{count:,} file{'s' * (count != 1)}"


def _check_room(delivery: Delivery, size: float) -> None:
    new_share = sum(not path.exists() for _, path in delivery.due) / len(delivery.due)
    folder = next(it for it in delivery.due[0][1].parents if it.exists())
    if (free := shutil.disk_usage(folder).free) < size * new_share:
        raise UserError(
            f"The download is about {decimal(round(size))}, and {folder} has {decimal(free)} free. "
            "Choose another `path`, or fewer years or members."
        )


@contextmanager
def _noting(key: str, faults: list[str]) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        faults.append(f"{key}: {error}")
