import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.exposure import schedule
from cropyield_cli.exposure.read import reader
from cropyield_cli.pipeline import Limits, run_stages
from cropyield_cli.simulate.field import Field
from cropyield_cli.store.job import Job
from cropyield_cli.store.store import Store
from cropyield_cli.study.load import load_study
from tests.exposure.studies import GROWING, exposure, random_weather, steady, study, write_grid
from tests.simulate.grid_layouts import write_maca


@pytest.fixture
def computed(monkeypatch):
    """The years of each pass over the files."""
    passes, compute = [], schedule.compute

    def watched(requests, workers):
        passes.append([request.year for request in requests])
        return compute(requests, workers)

    monkeypatch.setattr(schedule, "compute", watched)
    return passes


def add_year(folder, year, temperature=20, **settings):
    source = write_grid(folder / "grid", [0.5, 1.5], [0.5], steady(temperature), days_of([year]))
    return study(folder, source, {"a": (0, 0, 2, 1)}, years=(2001, max(year, 2002)), **settings)


def pieces(folder):
    return sorted((folder / "out/.cropyield/cache/exposure").glob("*/*"))


@pytest.mark.parametrize("season", [{"start": "07-01", "end": "07-31"}, {"onset": 10}])
def test_only_new_or_changed_years_are_computed(tmp_path, computed, season):
    add_year(tmp_path, 2001)
    exposure(add_year(tmp_path, 2002, season=season))
    file = add_year(tmp_path, 2003, season=season)
    exposure(file)
    write_grid(tmp_path / "grid", [0.5, 1.5], [0.5], steady(25), days_of([2002]))
    assert exposure(file).groupby("year").temperature.mean().tolist() == [20, 25, 20]
    assert computed == [[2001], [2002], [2003], [2002]]
    assert len(pieces(tmp_path)) == 3


def test_years_share_a_pass_where_tiles_are_many_and_keep_their_numbers(tmp_path, computed, monkeypatch):
    for year in (2001, 2002):
        weather = random_weather(pd.date_range(f"{year}-01-01", periods=365), (1, 8), seed=year)
        lon, dates = np.arange(8) + 0.5, days_of([year])
        source = write_grid(tmp_path / "grid", lon, [0.5], weather, dates, chunksizes=(99, 1, 2))
    regions, tables = {"a": (0, 0, 3, 1), "b": (3, 0, 8, 1)}, []
    file = study(tmp_path, source, regions, GROWING, (2001, 2002), exposure={"water_balance": True})
    monkeypatch.setattr(reader, "LEAST_TILE_SIDE", 1)
    for workers in (1, 2):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        tables.append(exposure(file, workers=workers))
    assert computed == [[2001, 2002], [2001], [2002]]
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_warming_shares_the_pass_and_leaves_with_its_scenario(tmp_path, computed):
    add_year(tmp_path, 2001)
    exposure(add_year(tmp_path, 2002, scenarios={"one": {"warming": 1}, "two": {"warming": 2}}))
    assert computed == [[2001] * 3, [2002] * 3]
    exposure(add_year(tmp_path, 2003))
    assert len(pieces(tmp_path)) == 3


def test_damage_to_the_cache_costs_only_time(tmp_path, computed):
    add_year(tmp_path, 2001)
    file = add_year(tmp_path, 2002)
    before = exposure(file)
    for path in (pieces(tmp_path)[0], *(tmp_path / "out/.cropyield/cache/weights").glob("*/*")):
        content = bytearray(path.read_bytes())
        content[content.index(b"NUMPY") + 127] ^= 1
        path.write_bytes(content)
    (tmp_path / "out/exposure/observed.parquet").unlink()
    pd.testing.assert_frame_equal(exposure(file), before)
    assert len(computed) == 3


def test_stray_files_and_misplaced_pieces_in_the_cache_change_nothing(tmp_path):
    add_year(tmp_path, 2001, temperature=15)
    file = add_year(tmp_path, 2002)
    before = exposure(file)
    first, second = pieces(tmp_path)
    second.write_bytes(first.read_bytes())
    for folder in ("exposure", "weights"):
        (tmp_path / "out/.cropyield/cache" / folder / ".DS_Store").touch()
    (tmp_path / "out/exposure/observed.parquet").unlink()
    pd.testing.assert_frame_equal(exposure(file), before)


def test_force_recomputes_all_but_the_weights(tmp_path, computed):
    add_year(tmp_path, 2001)
    file = add_year(tmp_path, 2002)
    exposure(file)
    made = {it: it.stat().st_mtime_ns for it in (tmp_path / "out/.cropyield/cache/weights").glob("*/*")}
    run_stages(replace(Job(load_study(file, ()), file, Store(tmp_path / "out")), force=True), ["exposure"], Limits())
    assert made and (len(computed), {it: it.stat().st_mtime_ns for it in made}) == (4, made)


def test_a_stopped_run_keeps_its_finished_years(tmp_path, computed, monkeypatch):
    add_year(tmp_path, 2001)
    file, watched = add_year(tmp_path, 2002), schedule.compute
    monkeypatch.setattr(schedule, "compute", lambda task, n: watched(task, n) if task[0].year == 2001 else sys.exit())
    with pytest.raises(SystemExit):
        exposure(file)
    monkeypatch.setattr(schedule, "compute", watched)
    assert exposure(file).temperature.tolist() == [20, 20]
    assert computed == [[2001], [2002]]


def test_kernels_are_cached_when_neither_install_nor_home_can_be_written(tmp_path):
    (tmp_path / "tiny.py").write_text("from cropyield_cli.compiled import kernel\n@kernel()\ndef one(): return 1\n")
    (tmp_path / "__pycache__").touch()  # a file in the way stops root too
    home = str(tmp_path / "__pycache__")
    environment = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "TMPDIR": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    subprocess.run([sys.executable, "-c", "import tiny; tiny.one()"], cwd=tmp_path, env=environment, check=True)
    assert list(tmp_path.glob("cropyield-kernels-*/*/tiny.one*.nbc"))


def test_a_new_member_is_all_that_is_computed(tmp_path, computed):
    sources = {"runs": {"dataset": "maca", "path": "runs/*.nc"}}
    file = study(
        tmp_path,
        sources,
        {"a": (-94, 41, -93, 42)},
        scenarios={"s": {"weather": "runs", "years": [2050, 2051], "adjust": "none"}},
    )
    for model in ("MIROC5", "CanESM2"):
        write_maca(tmp_path / "runs", Field.covering((-94, 41, -93, 42), 0.5), [2050, 2051], model)
        table = exposure(file, "scenarios/s/runs")
    assert table.member.unique().tolist() == ["CanESM2", "MIROC5"]
    assert computed == [[2050, 2051]] * 2
