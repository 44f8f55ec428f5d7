"""Downscaled climate-model runs: MACA's blocks of years, and NEX-GDDP's yearly files."""

import re
from collections import defaultdict
from collections.abc import Sequence
from http import HTTPStatus
from typing import NamedTuple

from cropyield_cli.errors import UserError, listing, suggestion
from cropyield_cli.fetch.client import FileError
from cropyield_cli.fetch.folders import read_index
from cropyield_cli.fetch.needs import codes_needed, run_years_needed
from cropyield_cli.fetch.orders import Download, FetchRequest, Order, UnspecifiedError, is_netcdf

MACA_CODES = {"tmin": "tasmin", "tmax": "tasmax", "precip": "pr", "radiation": "rsds", "wind": "was"}
NEX_CODES = MACA_CODES | {"wind": "sfcWind", "humidity": "hurs"}
MACA_MODELS = (
    *("bcc-csm1-1", "bcc-csm1-1-m", "BNU-ESM", "CanESM2", "CCSM4", "CNRM-CM5", "CSIRO-Mk3-6-0", "GFDL-ESM2G"),
    *("GFDL-ESM2M", "HadGEM2-CC365", "HadGEM2-ES365", "inmcm4", "IPSL-CM5A-LR", "IPSL-CM5A-MR", "IPSL-CM5B-LR"),
    *("MIROC5", "MIROC-ESM", "MIROC-ESM-CHEM", "MRI-CGCM3", "NorESM1-M"),
)
NEX_INDEXES = ("index_md5.txt", "index_v1.1_md5.txt", "index_v1.2_md5.txt", "index_v2.0_md5.txt")
"""Oldest release first."""
NEX_NAME = (
    r"(?P<variable>[a-zA-Z]+)_day_(?P<model>[^_/]+)_(?P<run>[a-z\d]+)_r[a-z\d]+_(?P<grid>g[a-z\d]+)_(?P<year>\d{4})"
    r"(?:_v(?P<release>\d+)[\d.]*)?\.nc"
)


class NexFile(NamedTuple):
    """What a file holds. Two grids or major releases of one model are different data."""

    variable: str
    model: str
    run: str
    grid: str
    year: int
    release: int


NexIndex = dict[tuple[str, int], dict[tuple[str, str, int], Download]]
"""By member and major release, then by variable, run and year."""


def order_maca(request: FetchRequest) -> Order:
    runs = run_years_needed(request, _members(request, MACA_MODELS), ("rcp45", "rcp85"), handover=2005)
    blocks = sorted({(model, run, *_maca_block(year)) for model, run, year in runs if 1950 <= year <= 2099})
    codes = codes_needed(request, MACA_CODES)
    names = [
        (model, f"macav2metdata_{code}_{model}_{_maca_variant(model)}_{run}_{first}_{last}_CONUS_daily.nc")
        for model, run, first, last in blocks
        for code in codes
    ]
    downloads = [Download(name, f"{model}/{name}") for model, name in names]
    return Order(downloads, is_netcdf, 1.8e9, rivals=r".*\.nc4?", own_names=r"macav2metdata_.*_CONUS_daily\.nc")


def _maca_variant(model: str) -> str:
    return "r6i1p1" if model == "CCSM4" else "r1i1p1"


def _maca_block(year: int) -> tuple[int, int]:
    """Five years, counted from the start of the run and cut short by its end."""
    start, end = (1950, 2005) if year <= 2005 else (2006, 2099)
    first = year - (year - start) % 5
    return first, min(first + 4, end)


def order_nex_gddp(request: FetchRequest) -> Order:
    index, codes = _nex_index(request), codes_needed(request, NEX_CODES)
    members = _members(request, sorted({member for member, _ in index}))
    runs = run_years_needed(request, members, ("ssp126", "ssp245", "ssp370", "ssp585"), handover=2014)
    present = {_nex_file(path.name) for path in request.present()}
    downloads = []
    for member in members:
        years = [(run, year) for model, run, year in runs if model == member and 1950 <= year <= 2100]
        downloads += _one_release(index, member, [(code, *it) for it in years for code in codes], present)
    return Order(downloads, is_netcdf, 250e6, lambda name: _nex_file(name) or name, r".*\.nc4?", NEX_NAME)


def _one_release(
    index: NexIndex, member: str, wanted: list[tuple[str, str, int]], present: set[NexFile | None]
) -> list[Download]:
    """A member's files from one major release, or its differences from another would pass for climate change.

    That is the release already begun on disk, or else the newest that has them all.
    """
    releases = [files for (name, _), files in sorted(index.items(), reverse=True) if name == member]
    begun = [files for files in releases if any(_nex_file(it.name) in present for it in files.values())]
    for files in (*begun[:1], *releases):
        if all(it in files for it in wanted):
            return [files[it] for it in wanted]
    absent = dict.fromkeys(f"{it[0]} of {member} under {it[1]}" for it in wanted if it not in releases[0])
    raise UserError(f"NEX-GDDP lacks some or all years for {listing(absent)}. Choose other `members`.")


def _nex_index(request: FetchRequest) -> NexIndex:
    """The latest revision of each file. A member is a folder: `GFDL-CM4_gr2` is `GFDL-CM4` on another grid."""
    index: NexIndex = defaultdict(dict)
    for route in NEX_INDEXES:
        try:
            lines = read_index(request, route, rb"[\da-f]{32}\s")
        except FileError as error:
            if route == NEX_INDEXES[0] or error.http_status not in (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN):
                raise
            continue
        for md5, path in ((line[:32], line[32:].strip()) for line in lines):
            *folders, name = path.split("/")  # the last folders are member, run, variant and variable
            if len(folders) >= 4 and (file := _nex_file(name)):
                index[folders[-4], file.release][file.variable, file.run, file.year] = Download(name, path, md5=md5)
    return index


def _nex_file(name: str) -> NexFile | None:
    if named := re.fullmatch(NEX_NAME, name):
        variable, model, run, grid, year, release = named.groups()
        return NexFile(variable, model, run, grid, int(year), int(release or 1))
    return None


def _members(request: FetchRequest, known: Sequence[str]) -> tuple[str, ...]:
    source = request.source
    if not source.members:
        raise UnspecifiedError(
            f"List the climate models to download under `members`. Choose from: {listing(known, most=40)}."
        )
    for model in source.members:
        if model not in known:
            raise UserError(f"members: there is no model '{model}'. {suggestion(model, known)}")
    return source.members
