import shutil
from pathlib import Path

import pandas as pd
import pytest

from cropyield_cli.errors import OutputBusyError, UserError
from cropyield_cli.store.draft import read_stamp
from cropyield_cli.store.steps import Step
from cropyield_cli.store.store import Store

FIRST = Step("fit/m", "model", {"model": {"trend": "linear"}})
SECOND = Step("fit/m", "model", {"model": {"trend": "none"}})


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "out")
    write(store, FIRST, a="one", b="two")
    return store


def write(store, step, **files):
    with store.writing(step) as draft:
        for name, text in files.items():
            draft.path(f"{step.name}/{name}").write_text(text)


def contents(store):
    return {path.name: path.read_text() for path in store.path("fit/m").glob("*")}


def test_a_step_is_current_until_a_setting_changes(store):
    assert store.why_stale(FIRST) is None
    assert store.why_stale(SECOND) == "setting changed: model.trend"


def test_a_step_follows_the_settings_of_earlier_ones_but_not_their_extras(store):
    write(store, Step("project/p", "projection", needs=(FIRST,)), c="three")
    with_extras = Step("fit/m", "model", FIRST.settings, {"bins": True})
    assert store.why_stale(with_extras) == "setting changed: bins"
    assert store.why_stale(Step("project/p", "projection", needs=(with_extras,))) is None
    assert store.why_stale(Step("project/p", "projection", needs=(SECOND,))) == "earlier step changed: fit/m"


def test_a_failure_leaves_the_earlier_result_whole(store):
    with pytest.raises(ZeroDivisionError), store.writing(SECOND) as draft:
        draft.path("fit/m/a").write_text("half")
        raise ZeroDivisionError
    assert contents(store) == {"a": "one", "b": "two"}
    assert store.why_stale(FIRST) is None


@pytest.mark.parametrize("renames", range(4))
def test_a_stop_between_any_two_renames_mixes_nothing_and_is_made_good(store, monkeypatch, renames):
    rename, allowed = Path.replace, iter(range(renames))

    def failing(path, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", failing)
        write(store, SECOND, a="new", c="new")
    assert store.why_stale(SECOND)
    assert (store.why_stale(FIRST) is None) == (contents(store) == {"a": "one", "b": "two"})
    assert set(contents(store).values()) in ({"one", "two"}, {"new"}, set())
    write(store, SECOND, a="new", c="new")
    assert contents(store) == {"a": "new", "c": "new"}


def test_a_file_that_we_did_not_write_is_neither_replaced_nor_removed(store):
    store.path("fit/m/notes").write_text("mine")
    with pytest.raises(UserError, match="notes is in the way"):
        write(store, SECOND, a="new", notes="ours")
    assert contents(store) == {"a": "one", "b": "two", "notes": "mine"}
    store.forget_others("fit", [])
    assert contents(store) == {"notes": "mine"}


def test_an_edited_artifact_is_stale_and_is_kept_when_redone(store):
    store.path("fit/m/a").write_text("my edit")
    assert store.why_stale(FIRST) == "fit/m/a is missing or was changed"
    write(store, FIRST, a="one", b="two")
    assert [path.read_text() for path in store.root.glob("set-aside/*/fit/m/a")] == ["my edit"]


def test_a_plain_copy_of_the_folder_is_still_current(store, tmp_path):
    shutil.copytree(store.root, tmp_path / "copy", copy_function=shutil.copy)
    assert Store(tmp_path / "copy").why_stale(FIRST) is None


def test_a_damaged_record_costs_a_rerun_and_loses_nothing(store):
    (record,) = store.root.glob(".cropyield/steps/*")
    record.write_text(record.read_text()[:40])
    assert store.why_stale(FIRST)
    write(store, SECOND, a="new", b="new")
    assert contents(store) == {"a": "new", "b": "new"}
    assert sorted(path.read_text() for path in store.root.glob("set-aside/*/fit/m/*")) == ["one", "two"]


def test_the_lock_admits_one_run_at_a_time(store):
    with store.locked(), pytest.raises(OutputBusyError), Store(store.root).locked():
        pass
    with Store(store.root).locked():
        assert store.why_stale(FIRST) is None


def test_an_artifact_records_all_that_it_came_from(store):
    earlier = Step("ingest/yields", "yields", {"years": [1990, 2000]}, inputs={"yields.csv": "12:34"})
    with store.writing(Step("fit/n", "model", {"seed": 3}, needs=(earlier,))) as draft:
        draft.table("fit/n/t.parquet", pd.DataFrame({"x": [1.0]}), {"x": "mm"})
    stamp = read_stamp(store.path("fit/n/t.parquet"))
    assert stamp["settings"] == {"years": [1990, 2000], "seed": 3}
    assert (stamp["inputs"], stamp["units"], stamp["format_version"]) == ({"yields.csv": "12:34"}, {"x": "mm"}, 1)
