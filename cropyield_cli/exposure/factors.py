"""Change factors, and the observed year that each acts on."""

import zlib
from pathlib import Path

import numpy as np

from cropyield_cli.exposure.kernels import Reals


def read_factors(path: Path, regions: list[str]) -> dict[str, dict[int, Reals]]:
    """By member and future year, as in `Variant.change`."""
    import pandas as pd

    table = pd.read_parquet(path, read_dictionary=["member", "region"])
    member, members = pd.factorize(table["member"])
    year, years = pd.factorize(table["year"], sort=True)
    by_region = table["region"].notna().any()
    region = pd.Index(regions).get_indexer(table["region"]) if by_region else 0
    factors = np.full((len(members), len(years), 3, 12, len(regions) if by_region else 1), np.nan, np.float32)
    factors[member, year, :, table["month"] - 1, region] = table[["tmin", "tmax", "precip"]]
    return {
        str(name): {int(when): it for when, it in zip(years, own, strict=True) if not np.isnan(it).all()}
        for name, own in zip(members, factors, strict=True)
    }


def offsets_of(members: list[str], years: int) -> dict[str, int]:
    """From the names, so that adding a member seldom moves another; distinct while there are years enough."""
    offsets, free = {}, set[int]()
    for member in members:
        free = free or set(range(years))
        wanted = zlib.crc32(member.encode())
        offsets[member] = min(((offset - wanted) % years, offset) for offset in free)[1]
        free.remove(offsets[member])
    return offsets
