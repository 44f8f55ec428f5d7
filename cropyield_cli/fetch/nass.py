"""County yields and harvested areas from the NASS Quick Stats API."""

import csv
import json
import os
from collections.abc import Iterator
from datetime import date
from http import HTTPStatus
from pathlib import Path
from typing import Any

from cropyield_cli.datasets.yields.nass import query
from cropyield_cli.errors import UserError, suggestion
from cropyield_cli.fetch.client import Advance, Client, FileError, Query, ServiceError
from cropyield_cli.fetch.folders import names_one_file
from cropyield_cli.fetch.orders import Download, FetchRequest, Order, UnspecifiedError
from cropyield_cli.store.steps import digest
from cropyield_cli.study.study import required

KEY_VARIABLE = "NASS_API_KEY"
ROW_LIMIT = 50_000
SPLIT_BY = ("year", "state_alpha", "short_desc")
BYTES_A_YEAR = 5e6
PARAMETERS = """
    source_desc sector_desc group_desc commodity_desc class_desc prodn_practice_desc util_practice_desc
    statisticcat_desc unit_desc short_desc domain_desc domaincat_desc agg_level_desc state_ansi state_fips_code
    state_alpha state_name asd_code asd_desc county_ansi county_code county_name region_desc zip_5 watershed_code
    watershed_desc congr_district_code country_code country_name location_desc year freq_desc begin_code end_code
    reference_period_desc week_ending load_time
""".split()  # noqa: SIM905


def order_nass(request: FetchRequest) -> Order:
    """A file for each year, so that only recent ones are refreshed; or one for all, if the study names one file."""
    try:
        asked = query(required(request.study.yields, "yields"))
    except UserError as error:
        raise UnspecifiedError(str(error).removeprefix("yields: ")) from None
    if unknown := [name for name in asked if name not in PARAMETERS]:
        raise UnspecifiedError(f"keep: NASS cannot be asked for '{unknown[0]}'. {suggestion(unknown[0], PARAMETERS)}")
    years = list(range(request.study.years[0], min(request.study.years[1], request.today.year) + 1))
    is_one_file = names_one_file(request.folder, request.patterns[0])
    suffix = ".csv" if request.patterns[0].endswith(".csv") else ".json"
    downloads = [
        Download(
            f"nass_{digest(asked)[:6]}_{part[0]}{suffix}",
            "api_GET/",
            asked | {"year": part},
            # County estimates appear in the spring after the harvest, and are revised a year later.
            settles=date(part[-1] + 2, 6, 1),
            may_be_unpublished=not is_one_file or part[0] >= request.today.year - 1,
            edition=digest([asked, part]),
        )
        for part in ([years] if is_one_file and years else [[year] for year in years])
    ]
    size = BYTES_A_YEAR * (len(years) if is_one_file else 1)
    own_names = r"nass_[\da-f]{6}_\d{4}\.\w+"
    return Order(
        downloads,
        Path.exists,
        size,
        rivals=r".*\.(csv|tsv|txt|json|gz|zip|xlsx?|parquet)",
        own_names=own_names,
        refresh_days=7,
        transfer=_transfer,
    )


def _transfer(client: Client, download: Download, path: Path, advance: Advance) -> None:
    client.key = os.environ.get(KEY_VARIABLE, "").strip()
    if not client.key:
        raise ServiceError(f"Set {KEY_VARIABLE} to your key, which is free from https://quickstats.nass.usda.gov/api.")
    client.throttling = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.FORBIDDEN)  # a bad key gets 401
    rows = list(_rows(client, download.query))
    if not rows:
        raise FileError(
            f"NASS has no county rows for {download.name}. Check `crop`, `practice` and `keep`.", HTTPStatus.NOT_FOUND
        )
    with path.open("w", encoding="utf-8", newline="") as file:
        if download.name.endswith(".csv"):
            writer = csv.DictWriter(file, list({name: None for row in rows for name in row}), quoting=csv.QUOTE_ALL)
            writer.writeheader()
            writer.writerows(rows)
        else:
            file.write(json.dumps({"data": rows}))
    advance(path.stat().st_size)


def _rows(client: Client, asked: Query) -> Iterator[dict[str, Any]]:
    """A query's rows. The API has no paging, so a query over its limit is halved until each part fits."""
    counted = str(_ask(client, "get_counts/", asked, "count"))
    if not counted.isdecimal():
        raise FileError(f"NASS did not answer with a count: {client.excerpt(counted.encode())}.")
    count = int(counted)
    if count > ROW_LIMIT:
        for half in _halves(client, asked):
            yield from _rows(client, half)
    elif count:
        yield from _ask(client, "api_GET/", {**asked, "format": "JSON"}, "data")


def _halves(client: Client, asked: Query) -> list[Query]:
    for name in SPLIT_BY:
        values = asked.get(name) or _ask(client, "get_param_values/", {**asked, "param": name}, name)
        if isinstance(values, list) and len(values) > 1:
            return [{**asked, name: values[: len(values) // 2]}, {**asked, name: values[len(values) // 2 :]}]
    raise ServiceError(f"One state's year is over NASS's limit of {ROW_LIMIT:,} rows. Narrow `crop` or `keep`.")


def _ask(client: Client, route: str, asked: Query, field: str) -> Any:
    try:
        body = client.read(route, asked)
    except FileError as error:
        if error.http_status == HTTPStatus.UNAUTHORIZED:
            raise ServiceError(f"NASS refused the key in {KEY_VARIABLE}. Check it. {error}") from None
        raise FileError(str(error)) from None  # without its status: only a count of 0 means that a year is unpublished
    try:
        return json.loads(body)[field]
    except (ValueError, LookupError, TypeError):
        raise FileError(f"NASS did not answer with data: {client.excerpt(body)}.") from None
