import pandas as pd
import pytest

from tests.exposure.studies import exposure

IOWA = ["regions.keep={STATEFP: ['19']}", "years=[2010, 2013]", "scenarios={}", "models={m1: {family: ols}}"]


@pytest.fixture
def iowa(reference, tmp_path):
    def run(*assignments):
        path = f"weather.observed.path={reference}/data/us/weather/county_daily/IA.parquet"
        return exposure(reference / "studies/corn-belt.yaml", output=tmp_path, assignments=[*IOWA, path, *assignments])

    return run


def published(reference, name):
    """Rounded to hundredths."""
    return pd.read_parquet(reference / f"data/us/reference/{name}.parquet").rename(columns={"fips": "region"})


def test_months_match_the_reference(iowa, reference):
    both = iowa().merge(published(reference, "county_monthly_degree_days"))
    assert len(both) == 99 * 4 * 7
    for ours, theirs in ((both.dd_10 - both.dd_29, "gdd_10_29"), (both.dd_29, "dd_above_29"), (both.precip, "prcp_mm")):
        assert (ours - both[theirs]).abs().max() < 0.006


def test_onset_seasons_match_the_reference(iowa, reference):
    seasons = iowa("exposure.season={onset: 10}").groupby(["region", "year"], as_index=False)
    both = seasons.agg({"start_day": "first", "dd_29": "sum"}).merge(published(reference, "county_season_roth_rule"))
    same = both.start_day == both.start_doy
    # Where the mean is exactly 10 °C, the reference's rounding can put the start later.
    assert same.mean() > 0.99
    assert (both.start_day <= both.start_doy).all()
    assert (both.dd_29 - both.dd_above_29)[same].abs().max() < 0.006
