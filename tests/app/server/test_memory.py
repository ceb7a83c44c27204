import gc
import io
import tracemalloc
import weakref
from dataclasses import replace

import numpy as np
import pytest

from mnist_app.server import memory
from mnist_app.workspace.commands.dataset_commands import import_dataset, set_dataset
from mnist_app.workspace.commands.run_commands import undelete_run
from mnist_app.workspace.evaluation_set import evaluate_model, get_test_set
from mnist_core import InputError, Model, Settings
from mnist_core.network import Parameters
from tests.app.client import Client

SETTINGS_WITH_240_STEPS = Settings(epochs=10, train_images=3000)


def open_client(context, key):
    client = Client(context, key)
    client.update_state(settings=SETTINGS_WITH_240_STEPS, full_speed=True)
    return client


@pytest.fixture
def clients(create_context, clock):
    """An inactive and an active client, each with one finished run."""
    context = create_context()
    (inactive := open_client(context, "inactive")).train_run()
    clock.now += 100
    (active := open_client(context, "active")).train_run()
    return inactive, active


def test_checkpoints_are_dropped_first_keeping_both_ends_and_most_early_ones(clients, monkeypatch):
    monkeypatch.setattr(memory, "BUDGET", 8_000_000)
    memory.free_memory(clients[0].registry)
    checkpoints = [checkpoint for client in clients for checkpoint in client.run.checkpoints]
    assert sum(array.nbytes for checkpoint in checkpoints for array in checkpoint.parameters) <= 8_000_000
    for client in clients:
        steps = [checkpoint.step for checkpoint in client.run.checkpoints]
        assert (steps[0], steps[-1]) == (0, 240)
        assert np.median(steps) < 100


def test_an_inactive_workspace_moves_to_disk_before_a_timeline_gets_too_short(clients, monkeypatch):
    inactive, active = clients
    parameters, run_reference = inactive.run.model.parameters, weakref.ref(inactive.run.source)
    monkeypatch.setattr(memory, "BUDGET", 3_000_000)
    memory.free_memory(active.registry)
    gc.collect()
    assert run_reference() is None  # although `inactive` still holds the workspace, as Streamlit would
    assert len(active.run.checkpoints) == memory.USEFUL_CHECKPOINT_COUNT
    np.testing.assert_equal(Client(active.context, "inactive").run.model.parameters, parameters)


def test_an_allocation_is_rejected_instead_of_discarding_a_finished_run(clients, monkeypatch):
    _, active = clients
    monkeypatch.setattr(memory, "BUDGET", memory.JOB_BUDGET_BYTES + 3_000_000)
    memory.check_memory(active.registry, 2_000_000)
    with pytest.raises(InputError, match="memory is full"):
        memory.check_memory(active.registry, 2_900_000)
    monkeypatch.setattr(memory, "BUDGET", 0)
    memory.free_memory(active.registry)
    assert active.run.status == "Finished"


def test_the_largest_user_loses_checkpoints_first(create_context, monkeypatch):
    small_user = open_client(create_context(), "small")
    large_user = open_client(small_user.context, "large")
    small_user.update_settings(hidden_units=128)  # so that the largest single run is the small user's
    for client in small_user, large_user, large_user, large_user, large_user:
        client.train_run()
    checkpoint_count = len(small_user.run.checkpoints)
    monkeypatch.setattr(memory, "BUDGET", memory.count_used_bytes(small_user.registry) - 5_000_000)
    memory.free_memory(small_user.registry)
    assert len(small_user.run.checkpoints) == checkpoint_count
    assert memory.count_used_bytes(small_user.registry) <= memory.BUDGET


def test_a_workspace_at_its_quota_is_refused_and_leaves_memory_for_others(create_context, pretrained):
    large_user = Client(context := create_context(), "large")
    weights = (np.zeros(shape, "f") for shape in [(784, 4096), (1, 4096), (4096, 10), (1, 10)])
    model = Model(Parameters(*weights))  # 13 MB
    for _ in range(23):
        large_user.add_model("Large", model)
    with pytest.raises(InputError, match="313 MB, over the limit of 300 MB"):
        large_user.add_model("Large", model)
    Client(context, "other").state.check_memory(100_000_000)


def test_a_small_workspace_is_admitted_when_others_have_used_up_the_budget(client, pretrained, monkeypatch):
    monkeypatch.setattr(memory, "BUDGET", 0)
    client.add_model("Mine", pretrained)
    with pytest.raises(InputError, match="memory is full"):
        client.state.check_memory(50_000_000)


def test_uploads_that_are_being_parsed_count_against_the_budget(client):
    config = client.state.config
    with config.reserve_memory() as reserve_first, config.reserve_memory() as reserve_second:
        reserve_first(300_000_000)
        with pytest.raises(InputError, match="memory is full"):
            reserve_second(300_000_000)
    assert not config.reservations


def test_a_dataset_that_does_not_fit_is_refused_before_it_is_allocated(client, monkeypatch):
    monkeypatch.setattr(memory, "BUDGET", memory.JOB_BUDGET_BYTES + 30_000_000)
    images, labels = np.zeros((60_000, 784), np.uint8), np.zeros(60_000, np.uint8)
    np.savez_compressed(file := io.BytesIO(), x_train=images, y_train=labels)
    tracemalloc.start()
    with pytest.raises(InputError, match="memory is full"):
        client.dispatch(import_dataset, [file], [])
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 30_000_000


def test_a_replaced_dataset_is_freed_after_it_was_evaluated(client, small):
    dataset = replace(small, test_images=small.test_images.copy())
    reference = weakref.ref(dataset.test_images)
    client.dispatch(set_dataset, dataset)
    evaluate_model(client.state, get_test_set(client.state))
    del dataset
    client.dispatch(set_dataset, None)
    assert reference() is None


def test_deleted_runs_are_discarded_as_a_last_resort(client, pretrained, monkeypatch):
    client.add_model("Mine", pretrained)
    client.send_command("deleteRun", client.run.id)
    monkeypatch.setattr(memory, "BUDGET", 3_000_000)
    client.run_maintenance()
    assert not client.dispatch(undelete_run).user_runs


def test_a_second_tab_gets_a_copy_only_within_the_budget(create_context, pretrained, monkeypatch):
    monkeypatch.setattr(memory, "BUDGET", memory.JOB_BUDGET_BYTES + 7_000_000)  # two models of 3.3 MB
    client = open_client(create_context(), "first")
    client.add_model("Mine", pretrained)
    second, third = (client.registry.copy_record(client.record).workspace.state for _ in range(2))
    assert [run.name for run in second.user_runs] == ["Mine"]
    assert not third.user_runs and "other tab" in third.notification
