"""The crop and the place that a study is about: as it names them, or else as its settings and regions show."""

import re
from collections.abc import Iterable
from pathlib import PurePath

import numpy as np
import pandas as pd

from cropyield_cli.geometry import positions_km
from cropyield_cli.report.states import state_of_counties
from cropyield_cli.report.wording import counted, joined
from cropyield_cli.study.study import Study, required

CROPS = re.compile(
    r"\b(?:(?:winter|spring|durum|sweet|silage) )?(?:barley|beans?|canola|cassava|chickpeas?|cocoa|coffee|corn(?! belt)"
    r"|cotton|cowpeas?|groundnuts?|lentils?|maize|millet|oats|peanuts?|potato(?:es)?|rapeseed|rice|rye|sorghum"
    r"|soy ?beans?|soya?|sugar ?beets?|sugar ?cane|sunflowers?|teff|wheat|yams?)\b"
)
CROP_COLUMNS = {"crop", "crop_name", "commodity", "commodity_desc", "product", "item"}
COUNTRY_COLUMNS = {"area", "country"}
MOST_NAMED = 6


def crop(study: Study) -> str | None:
    """The names of the yield files count only if they speak of one crop."""
    yields = required(study.yields, "yields")
    if study.crop:
        return study.crop
    if chosen := [yields.crop] if yields.crop else _kept(study, CROP_COLUMNS):
        return joined(chosen).lower()
    names = " / ".join(re.sub(r"[\W\d_]+", " ", PurePath(it).name.lower()) for it in yields.path)
    return found.pop() if len(found := set(CROPS.findall(names))) == 1 else None


def place(study: Study, regions: pd.DataFrame) -> str | None:
    """From the regions that have yields."""
    if study.place:
        return study.place
    named = regions["name"][regions["name"] != regions.index]
    if states := sorted(set(state_of_counties(regions))):
        return joined(states) if len(states) <= MOST_NAMED else counted(len(states), "US state")
    if len(named) == len(regions) <= MOST_NAMED:
        return joined(named)
    return joined(countries) if 0 < len(countries := _kept(study, COUNTRY_COLUMNS)) <= MOST_NAMED else None


def position(regions: pd.DataFrame) -> str:
    """Of the regions' middle, for a place that has no name."""
    x, y, z = positions_km(regions["lon"], regions["lat"]).mean(axis=0)
    lon, lat = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    return f"{abs(lat):.0f}°{'N' if lat >= 0 else 'S'}, {abs(lon):.0f}°{'E' if lon >= 0 else 'W'}"


def _kept(study: Study, columns: Iterable[str]) -> list[str]:
    """The values that `yields.keep` chooses in such columns. Codes are no names."""
    keep = required(study.yields, "yields").keep
    return [it for column, values in keep.items() if column.lower() in columns for it in values if not it.isdecimal()]
