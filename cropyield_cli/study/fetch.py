"""Settings that only `cropyield fetch` reads."""

import re
from typing import Annotated

from pydantic import Field, field_validator

from cropyield_cli.study.base import Section, keys_among

ADDRESSES = {
    "census": "https://www2.census.gov/geo/tiger",
    "nass": "https://quickstats.nass.usda.gov/api",
    "metdata": "https://www.northwestknowledge.net/metdata/data",
    "prism": "https://services.nacse.org/prism/data/get",
    "chirps": "https://data.chc.ucsb.edu/products",
    "agera5": "https://cds.climate.copernicus.eu/api",
    "maca": "https://climate.northwestknowledge.net/MACAV2METDATA/MACAV2",
    "nex-gddp": "https://nex-gddp-cmip6.s3.us-west-2.amazonaws.com",
    "ghcn": "https://www.ncei.noaa.gov/pub/data/ghcn/daily",
    "nasa-power": "https://power.larc.nasa.gov/api",
}


class Fetch(Section):
    addresses: Annotated[dict[str, str], keys_among(*ADDRESSES)] = {}
    """Base addresses by service, in place of the producers' own."""
    pause: Annotated[float, Field(ge=0, le=60)] = 0.5
    """Seconds between requests to the services that limit their rate. Waits after a fault are multiples of it."""

    @field_validator("addresses")
    @classmethod
    def _web_addresses(cls, given: dict[str, str]) -> dict[str, str]:
        for service, address in given.items():
            if not re.fullmatch(r"https?://[^\s/?#][^\s?#]*", address):
                raise ValueError(f"the address of {service} must begin with http:// or https://, and have no query")
        return given

    def address(self, service: str) -> str:
        return self.addresses.get(service, ADDRESSES[service]).rstrip("/")
