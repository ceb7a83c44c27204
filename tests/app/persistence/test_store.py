import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mnist_app.persistence import store
from mnist_app.workspace.commands.run_commands import MAX_RUNS
from mnist_core.network import Parameters
from mnist_core.serialization.model_file import serialize_model
from tests.app.client import KEY, Client


def set_age(directory, days):
    os.utime(directory, (time.time() - days * 86400,) * 2)


def list_file_names(client):
    return sorted(path.name for path in client.record.directory.path.glob("[!.]*"))


@pytest.fixture
def save_runs(client, pretrained):
    """Add runs to the workspace with the given key, try to save it, and return its client."""

    def add_and_save(key, run_count):
        owner = Client(client.context, key)
        for _ in range(run_count):
            owner.add_model("Mine", pretrained)
        owner.registry.save_workspace(owner.record)
        return owner

    return add_and_save


@pytest.fixture
def set_limits(monkeypatch, pretrained):
    """Set the store's constants, as multiples of the size of one run."""

    def set_constants(**run_counts):
        for name, run_count in run_counts.items():
            monkeypatch.setattr(store, name, int(run_count * len(serialize_model(pretrained))))

    return set_constants


def test_the_key_appears_nowhere_on_the_disk(client):
    client.run_maintenance()
    (path,) = client.registry.store.root.glob("*/index.json")
    assert KEY not in f"{path} {path.read_text()}"


def test_a_save_removes_the_file_of_a_deleted_run_but_no_foreign_file(save_runs):
    client = save_runs(KEY, 1)
    (client.record.directory.path / "run-notes.npz").touch()
    client.send_command("deleteRun", client.run.id)
    client.run_maintenance()
    assert list_file_names(client) == ["index.json", "run-notes.npz"]


def test_a_superseded_file_that_cannot_be_deleted_does_not_fail_the_save(save_runs, monkeypatch):
    def unlink_as_on_windows(path, missing_ok=False):
        if path.name.startswith("run-"):
            raise PermissionError(13, "The file is being used by another process")

    client = save_runs(KEY, 1)
    client.send_command("deleteRun", client.run.id)
    monkeypatch.setattr(Path, "unlink", unlink_as_on_windows)
    assert client.registry.save_workspace(client.record)
    monkeypatch.undo()
    client.update_state(full_speed=False)
    client.run_maintenance()
    assert list_file_names(client) == ["index.json"]


def test_a_file_that_an_interrupted_save_left_is_not_reused(client, pretrained, restart_server):
    client.run_maintenance()
    (client.record.directory.path / f"run-1-step-{pretrained.curves[-1].step}-finished.npz").touch()
    client.add_model("Mine", pretrained)
    client.run_maintenance()
    assert restart_server().run.name == "Mine"


@pytest.mark.parametrize(
    ("retention_days", "expected_ages"), [(None, [1, 20, 4000]), (30, [1, 20]), (7, [1])]
)
def test_work_expires_only_with_a_retention_period(save_runs, client, retention_days, expected_ages):
    directories = {age: save_runs(f"key {age}", 1).record.directory for age in (1, 20, 4000)}
    for age, directory in directories.items():
        directory.release_lock()
        set_age(directory.path, age)
    store.WorkspaceStore(client.registry.store.root, retention_days).delete_expired()
    assert [age for age, directory in directories.items() if directory.path.exists()] == expected_ages


def test_expiry_leaves_everything_that_the_app_did_not_write(save_runs, tmp_path):
    directory = save_runs(KEY, 1).record.directory
    directory.release_lock()
    root = directory.path.parent
    foreign_paths = [root / ("b" * 32) / "index.json", root / ("c" * 32) / "thesis.txt", root / ("d" * 32)]
    foreign_paths.append(directory.path / "notes.txt")
    for path in foreign_paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text("{}")
    for path in root.iterdir():
        set_age(path, 100)
    store.WorkspaceStore(root, retention_days=1).delete_expired()
    assert {path for path in root.rglob("*") if path.is_file()} == set(foreign_paths)


def test_a_full_store_rejects_new_work_and_deletes_nothing(save_runs, set_limits):
    set_limits(MAX_STORE_BYTES=2.5, RESERVED_BYTES=0)
    old = save_runs("old", 2)
    set_age(old.record.directory.path, 4000)
    new = save_runs("new", 1)
    assert "digit-lab work delete" in new.state.save_error
    assert (len(list_file_names(old)), list_file_names(new)) == (3, [])


def test_space_that_another_process_frees_is_noticed(save_runs, set_limits, monkeypatch):
    set_limits(MAX_STORE_BYTES=1.5, RESERVED_BYTES=0)
    monkeypatch.setattr(store, "FULL_SCAN_INTERVAL_SECONDS", 0)
    old, new = save_runs("old", 1), save_runs("new", 1)
    assert new.state.save_error
    assert old.record.directory.delete_workspace()
    assert new.registry.save_workspace(new.record)


def test_a_large_workspace_cannot_use_the_space_reserved_for_small_ones(save_runs, set_limits):
    set_limits(MAX_STORE_BYTES=5.5, RESERVED_BYTES=2, SMALL_WORKSPACE_BYTES=1.5)
    assert not save_runs("large", 3).state.save_error
    assert "used up" in save_runs("large", 1).state.save_error
    assert [save_runs(key, 1).state.save_error for key in ("small", "also small")] == ["", ""]


def test_a_workspace_over_its_quota_saves_again_once_a_run_is_deleted(save_runs, set_limits):
    set_limits(MAX_WORKSPACE_BYTES=2.5)
    client = save_runs(KEY, 3)
    assert "Delete some runs" in client.state.save_error
    client.send_command("deleteRun", 1)
    assert client.registry.save_workspace(client.record)


def test_a_workspace_can_shrink_in_a_store_that_is_over_its_limit(save_runs, set_limits):
    client = save_runs(KEY, 2)
    set_limits(MAX_STORE_BYTES=0)
    client.send_command("deleteRun", 1)
    assert client.registry.save_workspace(client.record)


def test_a_full_list_of_the_widest_fine_tuned_runs_fits_in_the_quota(pretrained):
    shapes = (784, 1024), (1, 1024), (1024, 10), (1, 10)
    model = replace(pretrained, parameters=Parameters(*(np.zeros(shape, np.float32) for shape in shapes)))
    assert 2 * MAX_RUNS * len(serialize_model(model)) < store.MAX_WORKSPACE_BYTES
