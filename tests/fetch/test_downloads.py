"""What holds for every service, shown on METDATA's."""

import os
import shutil
import time

import pytest

from cropyield_cli.errors import UserError
from cropyield_cli.simulate.field import Field
from cropyield_cli.study.files import matches
from tests.running import write_study
from tests.simulate.grid_layouts import write_metdata

NAMES = ["pr_2001.nc", "tmmn_2001.nc", "tmmx_2001.nc"]
RAIN = "/metdata/pr_2001.nc"


def metdata(path="data"):
    return {"weather": {"w": {"dataset": "metdata", "path": path}}}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    paths = write_metdata(tmp_path_factory.mktemp("metdata"), Field.covering((-94, 41, -93, 42), 0.5), [2001])
    return {f"/metdata/{path.name}": path.read_bytes() for path in paths}


@pytest.fixture(autouse=True)
def _serve(services, published):
    services.files |= published


def names_in(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".fetched.jsonl")


def test_the_command_says_the_size_then_downloads_only_what_is_absent(cli, services, published, tmp_path):
    study = write_study(tmp_path, years=[2001, 2001], fetch=services.settings(), **metdata())
    size = sum(map(len, published.values()))
    assert f"weather.w: 3 files, about {size / 1000:.1f} kB" in cli("fetch", study, "--dry-run").stdout
    assert (services.gets(), names_in(tmp_path)) == ([], ["study.yaml"])
    (tmp_path / "data").mkdir()
    (tmp_path / "data/pr_2001.nc").write_text("the user's own")
    done = cli("fetch", study, "--quiet")
    assert (done.stdout, done.stderr) == ("", "")
    assert services.gets() == ["/metdata/tmmn_2001.nc", "/metdata/tmmx_2001.nc"]
    assert (tmp_path / "data/tmmx_2001.nc").read_bytes() == published["/metdata/tmmx_2001.nc"]
    assert (tmp_path / "data/pr_2001.nc").read_text() == "the user's own"


@pytest.mark.parametrize("path", ["a/b/", "a/*.nc", "a/**/*.nc", "a/*/*_20??.nc", ["t/tmm*.nc", "p/pr_2001.nc"]])
def test_the_studys_path_finds_what_was_downloaded(fetch, services, tmp_path, path):
    fetch(**metdata(path))
    patterns = path if isinstance(path, list) else [path]
    assert sorted(it.name for pattern in patterns for it in matches(tmp_path, pattern)) == NAMES
    services.asked.clear()
    fetch(**metdata(path))
    assert services.asked == []


def test_a_path_that_cannot_find_the_files_is_refused_before_any_download(fetch, services):
    with pytest.raises(UserError, match=r"would not find the download tmmn_2001.nc. Make `weather.w.path` a folder"):
        fetch(**metdata("data/weather.nc"))
    assert services.gets() == []


def test_passing_faults_are_tried_again_after_the_wait_that_is_asked_for(
    fetch, services, published, tmp_path, monkeypatch
):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    cut_short = (200, published[RAIN][:1000], {"Content-Length": len(published[RAIN])})
    services.faults[RAIN] = [(503, b"", {}), (429, b"", {"Retry-After": 7}), cut_short]
    fetch(**metdata())
    assert (tmp_path / "data/pr_2001.nc").read_bytes() == published[RAIN]
    assert max(waits) == 7


@pytest.mark.parametrize(
    ("reply", "cause", "requests"),
    [
        (lambda whole: (200, b"<html><h1>Down for repairs</h1>", {}), "not that file: 'Down for repairs'", 1),
        (lambda whole: (200, whole[:-500], {}), "not that file", 1),
        (lambda whole: (404, b"", {}), "HTTP 404", 1),
        (lambda whole: (200, whole[:500], {"Content-Length": len(whole)}), "failed", 6),
    ],
)
def test_a_failed_download_leaves_no_file(fetch, services, published, tmp_path, reply, cause, requests):
    services.faults[RAIN] = [reply(published[RAIN])] * 10
    with pytest.raises(UserError, match=cause):
        fetch(**metdata())
    assert names_in(tmp_path / "data") == NAMES[1:]
    assert services.gets().count(RAIN) == requests


def test_a_growing_file_is_refreshed_until_it_settles(fetch, services, published, tmp_path):
    rain, heat = tmp_path / "data/pr_2001.nc", tmp_path / "data/tmmx_2001.nc"
    fetch("2001-07-01", **metdata())
    untouched = heat.stat().st_mtime_ns
    services.files[RAIN] = longer = published["/metdata/tmmn_2001.nc"]
    services.gets()
    for today, downloads in {"2001-07-01": 0, "2001-07-08": 3, "2002-04-01": 3, "2002-04-08": 0}.items():
        fetch(today, **metdata())
        assert len(services.gets()) == downloads
    assert rain.read_bytes() == longer
    assert heat.stat().st_mtime_ns == untouched


def test_a_refresh_spares_edited_files_and_survives_an_error_page(fetch, services, published, tmp_path, caplog):
    fetch("2001-07-01", **metdata())
    edited = tmp_path / "data/tmmn_2001.nc"
    edited.write_text("mended by hand")
    os.utime(edited, (994_100_000, 994_100_000))  # 2 July 2001
    services.files[RAIN] = b"<html>Sorry</html>"
    with pytest.raises(UserError, match="Sorry"):
        fetch("2001-07-08", **metdata())
    assert edited.read_text() == "mended by hand"
    assert "tmmn_2001.nc may be out of date" in caplog.text
    assert (tmp_path / "data/pr_2001.nc").read_bytes() == published[RAIN]


def test_a_year_that_has_barely_begun_need_not_be_published(fetch, tmp_path):
    fetch("2002-01-03", years=[2001, 2002], **metdata())
    assert names_in(tmp_path / "data") == NAMES


def test_nothing_is_added_to_subsets_that_it_would_overlap(fetch, services, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/agg_met_pr_1979_CurrentYear_CONUS.nc").touch()
    fetch(**metdata())
    assert services.asked == []


def test_a_download_too_large_for_the_disk_is_not_begun(fetch, services, monkeypatch, tmp_path):
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: nearly_full)
    with pytest.raises(UserError, match=r"1\.0 kB free"):
        fetch(**metdata())
    assert services.gets() == []


@pytest.mark.parametrize(("dataset", "where"), [("topowx", "usgs.gov"), ("ghana-stations", "Meteorological Agency")])
def test_data_without_a_service_is_pointed_to(fetch, caplog, dataset, where):
    fetch(weather={"w": {"dataset": dataset, "path": "data"}})
    assert where in caplog.text


def test_a_growing_file_is_still_refreshed_after_a_copy_unless_it_was_edited(fetch, services, tmp_path, caplog):
    fetch("2001-07-01", **metdata())
    shutil.copytree(tmp_path / "data", tmp_path / "copy", copy_function=shutil.copy)
    edited = tmp_path / "copy/tmmn_2001.nc"
    edited.write_bytes(edited.read_bytes()[::-1])
    services.gets()
    fetch("2002-07-01", **metdata("copy"))
    assert sorted(services.gets()) == [RAIN, "/metdata/tmmx_2001.nc"]
    assert "tmmn_2001.nc may be out of date" in caplog.text


def test_a_copy_of_the_first_releases_download_is_refreshed_and_kept(fetch, published, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/pr_2001.nc").write_text("half")
    (tmp_path / "data/.fetched.jsonl").write_text('["pr_2001.nc", "4:993945600000000000", "2001-07-01", ""]')
    fetch(**metdata())
    assert (tmp_path / "data/pr_2001.nc").read_bytes() == published[RAIN]
    assert (tmp_path / "data/.pr_2001.nc.replaced").read_text() == "half"
