import errno
import fcntl
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from cropyield_cli.errors import OutputBusyError, UserError
from cropyield_cli.store.draft import read_stamp
from cropyield_cli.store.steps import Step
from cropyield_cli.store.store import Origin, Store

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


def set_aside(store):
    return sorted(path.read_text() for path in store.root.glob("set-aside/*/fit/m/*"))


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


def test_a_result_that_does_not_reach_the_disk_fails_the_run_and_replaces_nothing(store, monkeypatch):
    def failing(_):
        raise OSError(errno.EIO, "Input/output error")

    with store.locked():  # until what the fixture wrote is flushed
        pass
    monkeypatch.setattr(os, "fsync", failing)
    new = Step("fit/new", "model")
    for step in (SECOND, new):
        with pytest.raises(OSError, match="Input/output"), store.locked():
            write(store, step, a="new")
    assert (store.why_stale(FIRST), contents(store)) == (None, {"a": "one", "b": "two"})
    assert store.why_stale(new)


def test_a_file_that_we_did_not_write_is_neither_replaced_nor_removed(store):
    store.path("fit/m/notes").write_text("mine")
    with pytest.raises(UserError, match="notes is in the way"):
        write(store, SECOND, a="new", notes="ours")
    assert contents(store) == {"a": "one", "b": "two", "notes": "mine"}
    store.set_aside_strays("fit", [])
    assert contents(store) == {"notes": "mine"}
    assert set_aside(store) == ["one", "two"]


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


def test_force_sets_aside_a_file_that_is_in_the_way(store):
    store.path("fit/m/notes").write_text("mine")
    with store.locked(force=True):
        write(store, SECOND, notes="ours")
    assert (contents(store), set_aside(store)) == ({"notes": "ours"}, ["mine"])


def test_a_new_result_from_the_same_key_outdates_all_that_rests_on_it(store):
    near = Step("project/p", "projection", needs=(FIRST,))
    far = Step("report/r", "report", needs=(near,))
    write(store, near, c="three")
    write(store, far, d="four")
    write(store, FIRST, a="one", b="two")
    assert [store.why_stale(near), store.why_stale(far)] == [None, None]
    write(store, FIRST, a="one", b="other")
    assert store.why_stale(near) == store.why_stale(far) == "earlier step gave a new result: fit/m"
    write(store, near, c="three")
    assert store.why_stale(near) is None


def test_a_step_is_renewed_only_if_its_settings_and_the_data_that_it_reads_are_the_same(store):
    with store.writing(Step("project/p", "projection", needs=(FIRST,)), content="rows") as draft:
        draft.path("project/p/c").write_text("three")
    later = Step("project/p", "projection", needs=(SECOND,))
    assert not store.renewed(later, "other rows")
    assert not store.renewed(Step("project/p", "projection", {"seed": 1}, needs=(SECOND,)), "rows")
    assert store.why_stale(later)
    assert store.renewed(later, "rows")
    assert store.why_stale(later) is None


@pytest.mark.parametrize("origin", [Origin(changes="seed=1"), Origin("other.yaml")])
def test_what_a_trial_or_another_study_displaces_is_kept_and_comes_back(store, origin):
    write(Store(store.root, origin), SECOND, a="trial")
    assert (contents(store), set_aside(store)) == ({"a": "trial"}, ["one", "two"])
    again = Store(store.root)
    assert again.restored(FIRST)
    assert (contents(again), again.why_stale(FIRST)) == ({"a": "one", "b": "two"}, None)
    assert set_aside(again) == ["trial"]


def test_an_edit_to_the_study_supersedes_its_own_results(store):
    write(store, SECOND, a="new")
    assert set_aside(store) == []


def test_a_file_that_passes_from_one_step_to_another_is_not_in_the_way(store):
    heir = Step("fit/m/part", "part")
    with store.writing(heir) as draft:
        draft.path("fit/m/b").write_text("new")
    write(store, FIRST, a="one")
    assert (contents(store), store.why_stale(heir)) == ({"a": "one", "b": "new"}, None)


@pytest.mark.parametrize("text", ["[]", "{}", '{"files": {"../mine": ""}, "unfinished": ["../mine"]}'])
def test_a_record_of_another_shape_counts_as_damaged(store, text):
    (record,) = store.root.glob(".cropyield/steps/*")
    record.write_text(text)
    store.path("../mine").touch()
    write(store, FIRST, a="one", b="two")
    assert store.why_stale(FIRST) is None
    assert store.path("../mine").exists()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, 524])
def test_a_file_system_without_locks_is_warned_of_and_used(store, monkeypatch, caplog, code):
    def unsupported(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", unsupported)
    monkeypatch.setenv("HDF5_USE_FILE_LOCKING", "FALSE")
    with store.locked():
        write(store, SECOND, a="new")
    assert contents(store) == {"a": "new"}
    assert "cannot be locked" in caplog.text
