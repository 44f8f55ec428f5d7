import numpy as np
import pytest

from cropyield_cli.errors import UserError
from tests.datasets.stations.reading import noted, readings_of, values_of


@pytest.fixture
def samples(reference):
    return reference / "data/formats"


def test_dly_values_and_quality_flags(samples):
    texas = readings_of("ghcn", samples / "ghcn_daily/USC00411885.dly")
    assert values_of(texas, "tmax")["USC00411885", "1912-06-01"] == 33.3
    assert np.isnan(values_of(texas, "tmax")["USC00411885", "1912-11-01"])
    assert "1912-11-01" in noted(texas, "tmax", "quality")

    georgia = readings_of("ghcn", samples / "ghcn_daily/GG000037566.dly")
    assert values_of(georgia, "precip")["GG000037566", "1955-06-07"] == 28.5
    assert np.isnan(values_of(georgia, "tmax")["GG000037566", "1975-01-05"])
    assert "1975-01-05" in noted(georgia, "tmax", "quality")
    assert len(noted(georgia, "precip", "trace")) == 568


def test_gzipped_dly_agrees_with_an_independent_conversion(reference):
    import pandas as pd

    ours = readings_of("ghcn", reference / "data/us/raw_layouts/ghcnd_USC00110072.dly.gz")
    table = reference / "data/us/weather/ushcn_station_daily.parquet"
    theirs = pd.read_parquet(table, filters=[("station", "==", "USC00110072")]).dropna(subset="prcp_mm")
    rain = values_of(ours, "precip")["USC00110072"].dropna()["1981":"2025"]
    assert list(rain.index) == list(theirs["date"].astype(str))
    np.testing.assert_allclose(rain, theirs["prcp_mm"])


def test_climate_data_online_order_needs_its_units(samples):
    path = samples / "ghcn_daily/death_valley_2018_full.csv"
    with pytest.raises(UserError, match="does not say its units"):
        readings_of("ghcn", path)
    readings = readings_of("ghcn", path, units={"temperature": "F", "precip": "in"})
    assert values_of(readings, "tmax")["USC00042319", "2018-07-24"] == pytest.approx(52.78, abs=0.005)
    assert values_of(readings, "tmin")["USC00042319", "2018-07-24"] == pytest.approx(35.0)
    assert len({str(date) for it in readings for date in it.date}) == 364


def test_power_daily_is_read_and_monthly_refused(samples):
    readings = readings_of("nasa-power", *samples.glob("nasa_power/*Daily*"))
    assert values_of(readings, "tmin").to_dict() == {("POWER 89.5S 179.5W", "1983-01-01"): -25.37}
    assert list(values_of(readings, "tmax")) == [-22.7]
    assert list(values_of(readings, "humidity")) == [92.61]
    assert list(readings[0].places.values()) == [(-179.5, -89.5)]
    with pytest.raises(UserError, match="holds monthly values"):
        readings_of("nasa-power", *samples.glob("nasa_power/*Monthly*"))


def test_agency_sheets(samples):
    readings = readings_of("ghana-stations", *samples.glob("ghana_gmet/*.xlsx"))
    rain, tmin, tmax = (values_of(readings, it) for it in ("precip", "tmin", "tmax"))
    assert [it.count() for it in (rain, tmin, tmax)] == [38_948, 36_734, 33_778]
    assert rain["07061BOS", "1972-08-28"] == 23.9
    assert tmin["07061BOS", "1972-10-08"] == 21.1
    assert next(iter(tmax["07061BOS"].items())) == ("1972-10-08", 31.1)
    assert readings[0].places["07061BOS"] == (0.17, 6.5464)
