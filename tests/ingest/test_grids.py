from typing import get_args

import pytest

from cropyield_cli.datasets.grids import cf
from cropyield_cli.datasets.grids.producers import PRODUCERS, Producer
from cropyield_cli.errors import UserError
from cropyield_cli.study.weather import GridWeather
from tests.gridded import Ingested, write_grid
from tests.records import ingest as ingest_study


def ingest(folder, dataset="cf", **settings):
    return Ingested(folder, dataset, "*.nc", **settings)


def test_absent_dates_are_named(tmp_path):
    write_grid(tmp_path / "a.nc", time=[day for day in range(300) if day != 196])
    write_grid(tmp_path / "b.nc", time=range(310, 366))
    absent = ingest(tmp_path).excluded.set_index("item")["count"].to_dict()
    assert absent == {"tmax 2004-07-15": 1, "tmax 2004-10-27 to 2004-11-05": 10}


def test_a_360_day_year_lacks_no_date(tmp_path):
    write_grid(tmp_path / "a.nc", time=range(360), calendar="360_day")
    assert ingest(tmp_path).excluded.empty


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"time": [5, 6, 6]}, "twice for 2004-01-07: the time axis of b.nc repeats"),
        ({"time": [1, 2, 3]}, "twice for 2004-01-02 and 1 more, to 2004-01-03: a.nc and b.nc overlap"),
        ({"lon": [10, 11, 12]}, "a.nc and b.nc are on different grids"),
        ({"name": "tasmin", "calendar": "noleap"}, "differ in calendar: a.nc has standard; b.nc has noleap"),
    ],
)
def test_files_that_disagree(tmp_path, second, message):
    write_grid(tmp_path / "a.nc")
    write_grid(tmp_path / "b.nc", **second)
    with pytest.raises(UserError, match=message):
        ingest(tmp_path)


def test_grids_are_told_apart_by_coordinates_not_shape(tmp_path):
    for day, south in enumerate([40.5, 40.5 + 3e-8, 40.496]):
        write_grid(tmp_path / f"{day}.nc", time=[day], lat=[south + 1, south])
    assert [file.grid for file in ingest(tmp_path).files] == [0, 0, 1]


def test_a_shift_moves_dates_in_their_own_calendar(tmp_path):
    write_grid(tmp_path / "a.nc", calendar="360_day")
    assert ingest(tmp_path).file("tmax").dates == [20040101, 20040102, 20040103]
    assert ingest(tmp_path, shift_days=-1).file("tmax").dates == [20031230, 20040101, 20040102]


def test_members_by_model_experiment_and_variant(tmp_path):
    for run in ("A_historical_r1i1p1f1", "A_ssp585_r1i1p1f1", "B_ssp585_r1i1p1f1", "B_ssp585_r2i1p1f1"):
        write_grid(tmp_path / f"tasmax_day_{run}_gn_2004.nc")

    def runs(**settings):
        return [f"{file.member} {file.experiment}" for file in ingest(tmp_path, "nex-gddp", **settings).files]

    assert runs() == ["A historical", "A ssp585", "B_r1i1p1f1 ssp585", "B_r2i1p1f1 ssp585"]
    assert runs(members=["B"]) == ["B_r1i1p1f1 ssp585", "B_r2i1p1f1 ssp585"]
    assert runs(members=["B_r2i1p1f1"]) == ["B_r2i1p1f1 ssp585"]
    with pytest.raises(UserError, match=r"members: no file holds 'a'\. Did you mean 'A'"):
        runs(members=["a"])


@pytest.mark.parametrize("dataset", ["maca", "nex-gddp"])
def test_a_run_that_cannot_be_told_is_refused(tmp_path, dataset):
    write_grid(tmp_path / "renamed.nc")
    with pytest.raises(UserError, match="which model and experiment"):
        ingest(tmp_path, dataset)


def test_the_latest_version_of_a_year_is_used_and_the_others_listed(tmp_path):
    for version in ("", "_v1.1", "_v2.0"):
        write_grid(tmp_path / f"tasmax_day_A_ssp585_r1i1p1f1_gn_2004{version}.nc", time=range(366))
    read = ingest(tmp_path, "nex-gddp")
    assert read.file("tmax").path.endswith("_v2.0.nc")
    assert read.excluded["reason"].str.contains("later release").tolist() == [True, True]


def test_one_mislabelled_year_among_good_ones(tmp_path):
    write_grid(tmp_path / "a.nc")
    write_grid(tmp_path / "b.nc", values=25.0, time=[3, 4])
    with pytest.raises(UserError, match=r"b\.nc: .* cannot be in the unit 'K'"):
        ingest(tmp_path)


def test_only_new_and_changed_files_are_opened_again(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setitem(PRODUCERS, "cf", Producer(1, lambda it: opened.append(it.path) or cf.describe(it)))
    for day, name in enumerate("abc"):
        write_grid(tmp_path / f"{name}.nc", time=[day])
    ingest(tmp_path)
    write_grid(tmp_path / "b.nc", time=[7])
    write_grid(tmp_path / "d.nc", time=[8])
    (tmp_path / "c.nc").unlink()
    assert [file.dates for file in ingest(tmp_path).files] == [[20040101], [20040108], [20040109]]
    assert opened == ["a.nc", "b.nc", "c.nc", "b.nc", "d.nc"]
    with pytest.raises(UserError, match="cannot be in the unit 'C'"):
        ingest(tmp_path, units={"temperature": "C"})


def test_a_path_that_finds_nothing(tmp_path):
    with pytest.raises(UserError, match=r"No file matches '\*\.nc'"):
        ingest(tmp_path)


def test_observed_weather_must_reach_the_studys_years(tmp_path):
    write_grid(tmp_path / "a.nc")
    with pytest.raises(UserError, match="no day from 1990 to 1991; the files run from 2004-01-01 to 2004-01-03"):
        ingest(tmp_path, years=(1990, 1991))


def test_a_seasons_flux_declared_as_millimetres_is_refused(tmp_path):
    write_grid(tmp_path / "a.nc", "pr", 5 / 86400, time=range(91, 305), units="kg m-2 s-1")
    assert ingest(tmp_path).value("precip", 20040401, 41.5, -93.5) == pytest.approx(5)
    with pytest.raises(UserError, match="precip cannot be in the unit 'mm'"):
        ingest(tmp_path, units={"precip": "mm"})


def test_models_need_rain_of_the_sources_own_or_borrowed(tmp_path):
    for name in ("tasmin", "tasmax"):
        write_grid(tmp_path / f"{name}.nc", name)
    write_grid(tmp_path / "pr.nc", "pr", 1, units="mm")
    heat, rain = {"dataset": "cf", "path": "tas*.nc"}, {"dataset": "cf", "path": "pr.nc"}
    models = {"m": {"family": "ols"}}
    with pytest.raises(UserError, match=r"no file holds precip.*precip_from"):
        ingest_study(tmp_path, weather={"heat": heat}, models=models)
    output = ingest_study(tmp_path, weather={"heat": heat | {"precip_from": "rain"}, "rain": rain}, models=models)
    assert (output / "weather/rain.json").exists()


def members(folder, names, dataset="nex-gddp", **settings):
    for name in names:
        write_grid(folder / f"tasmax_{name}.nc", time=[0] if "historical" in name else [1])
    return sorted({file.member for file in ingest(folder, dataset, **settings).files})


def test_a_models_second_grid_is_a_member_of_its_own(tmp_path):
    names = [f"day_CM4_{run}_r1i1p1f1_{grid}_2004" for run in ("historical", "ssp585") for grid in ("gr1", "gr2")]
    assert members(tmp_path, names) == ["CM4", "CM4_gr2"]
    assert members(tmp_path, [], members=["CM4"]) == ["CM4"]
    assert members(tmp_path, [], members=["CM4_gr2"]) == ["CM4_gr2"]
    assert members(tmp_path / "alone", names[1::2], members=["CM4_gr2"]) == ["CM4_gr2"]


def test_regional_models_under_one_driver_are_members_of_their_own(tmp_path):
    names = [f"AFR-44i_MPI_rcp85_r1i1p1_{model}_v1_day_2004" for model in ("SMHI-RCA4", "CSC-REMO")]
    assert members(tmp_path, names, "cf") == ["MPI_CSC-REMO", "MPI_SMHI-RCA4"]


@pytest.mark.parametrize(
    ("future", "cause"),
    [("gr2_2004", "only the history of 'CM4', and only the future of 'CM4_gr2'"), ("gr1_2004_v2.0", "version 1.0")],
)
def test_a_baseline_from_another_grid_or_release_is_refused(tmp_path, future, cause):
    with pytest.raises(UserError, match=cause):
        members(tmp_path, ["day_CM4_historical_r1i1p1f1_gr1_2004", f"day_CM4_ssp585_r1i1p1f1_{future}"])


@pytest.mark.parametrize("content", ["", "[]", '{"grids": {}, "key": 1}'])
def test_a_damaged_memory_is_made_again(tmp_path, content):
    write_grid(tmp_path / "a.nc")
    ingest(tmp_path)
    (tmp_path / "out/.cropyield/cache/grids/w.json").write_text(content)
    write_grid(tmp_path / "b.nc", time=[5])
    assert len(ingest(tmp_path).files) == 2


def test_every_dataset_that_a_study_may_name_has_its_producer():
    assert set(get_args(GridWeather.model_fields["dataset"].annotation)) == set(PRODUCERS)
