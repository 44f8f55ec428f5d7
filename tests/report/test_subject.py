from types import SimpleNamespace

import pandas as pd
import pytest

from cropyield_cli.report import subject
from cropyield_cli.study.tables import Yields


def study(crop=None, place=None, **yields):
    return SimpleNamespace(crop=crop, place=place, yields=Yields.model_validate({"path": "yields.csv"} | yields))


def regions(ids, names, group, lon, lat):
    return pd.DataFrame({"name": names, "group": group, "lon": lon, "lat": lat}, ids)


@pytest.mark.parametrize(
    ("given", "crop"),
    [
        (study(crop="Teff", path="maize.csv"), "Teff"),
        (study(keep={"Item": ["Sorghum"]}, path="maize.csv"), "sorghum"),
        (study(path="data/county_winter_wheat_2020.parquet"), "winter wheat"),
        (study(path="corn-belt-soybeans.csv"), "soybeans"),
        (study(path=["maize.csv", "rice.csv"]), None),
        (study(path="wheat/prices_and_acorns.csv"), None),
    ],
)
def test_the_crop_is_named_only_where_it_is_clear(given, crop):
    assert subject.crop(given) == crop


def test_the_place_is_named_only_where_it_is_clear():
    counties = regions(["19169", "17001"], ["Story", "Adams"], ["19", "17"], [-93.6, -91], [42.0, 40])
    coded = regions(["A1", "A2"], ["A1", "A2"], "all", [179.0, -177], [-17.0, -17])
    assert subject.place(study(), counties) == "Illinois and Iowa"
    assert subject.place(study(), counties.assign(group="all")) == "Illinois and Iowa"
    assert subject.place(study(place="the Corn Belt"), counties) == "the Corn Belt"
    assert subject.place(study(keep={"country": ["Fiji"]}), coded) == "Fiji"
    assert subject.place(study(), coded) is None
    assert subject.position(coded) == "17°S, 179°W"
