import os
import time

import pytest

from mnist_app.persistence import store
from mnist_app.server import maintenance
from mnist_app.server.registry import INACTIVITY_TIMEOUT_SECONDS
from mnist_app.workspace.commands.playback_commands import request_step
from mnist_app.workspace.commands.training_commands import start_run
from tests.app.client import KEY, Client


def set_age_to_31_days(directory):
    os.utime(directory, (time.time() - 31 * 86400,) * 2)


def test_an_hour_of_inactivity_pauses_a_run_and_resume_finishes_it(client, clock, small):
    client.dispatch(request_step)
    client.dispatch(start_run)
    clock.now += 3600
    client.run_maintenance()
    client.finish_jobs()
    assert client.registry.open_record(KEY) is client.record
    assert [run.status for run in client.state.user_runs] == ["Paused", "Paused"]
    assert "Run 2 was paused" in client.state.notification
    assert client.state.custom_dataset is small
    client.send_command("toggleTraining")
    client.finish_jobs()
    assert (client.run.status, client.run.step) == ("Finished", 48)


def test_short_visits_evict_the_oldest_empty_workspaces_only(client, clock, monkeypatch):
    monkeypatch.setattr(maintenance, "MAX_INACTIVE_WORKSPACES", 10)
    client.train_run()
    checkpoint_count, record_counts = len(client.run.checkpoints), []
    for index in range(60):
        Client(client.context, f"visit {index}").send_command("addStroke", [(0, 0), (index, 9)])
        clock.now += INACTIVITY_TIMEOUT_SECONDS / 5
        client.run_maintenance()
        record_counts.append(len(client.registry.records))
    assert set(record_counts[20:]) == {10 + 5}  # inactive and active
    assert len(Client(client.context).run.checkpoints) == checkpoint_count > 12
    assert Client(client.context, "visit 50").state.canvas.content.strokes == (((0, 0), (50, 9)),)


def test_nothing_is_saved_for_a_user_who_only_looks(create_context):
    client = Client(create_context())
    client.update_state(client_id="client")
    client.run_maintenance()
    assert not client.registry.store.root.exists()


def test_a_drawing_is_saved_but_not_offered_as_work(create_context):
    client = Client(create_context())
    client.send_command("addStroke", [(1, 1), (9, 90)])
    client.run_maintenance()
    assert client.record.directory.read_index().canvas
    assert client.registry.list_saved_work() == []


def test_canvases_are_saved_a_few_at_a_time_without_delaying_other_changes(create_context, pretrained, clock):
    context = create_context()
    clients = [Client(context, f"pen {index}") for index in range(9)]
    saved_counts = []
    clients[-1].add_model("Mine", pretrained)
    for _ in range(3):
        for client in clients:
            client.send_command("addStroke", [(1, 1), (9, 90)])
        clock.now += 0.5
        clients[0].run_maintenance()
        saved_counts.append(len(context.registry.store.list_workspaces()))
    assert saved_counts == [3 + 1, 6 + 1, 9]


@pytest.mark.parametrize(("fault", "expected_cause"), [("unwritable", "File exists"), ("full", "used up")])
def test_a_workspace_that_cannot_be_saved_stays_in_memory_with_its_error(
    client, pretrained, clock, monkeypatch, fault, expected_cause
):
    if fault == "full":
        monkeypatch.setattr(store, "MAX_STORE_BYTES", 1000)
    else:
        client.registry.store.root.write_text("a file instead of the directory")
    client.add_model("Mine", pretrained)
    clock.now += 10**6
    client.run_maintenance()
    with client.workspace.report_input_errors():  # Any click dismisses a notification.
        assert expected_cause in client.state.save_error
    assert [saved.description for saved in client.registry.list_saved_work()] == ["1 run (Mine)"]
    assert Client(client.context).run.name == "Mine"

    monkeypatch.undo()
    if fault == "unwritable":
        client.registry.store.root.unlink()
    clock.now += maintenance.SAVE_RETRY_SECONDS
    client.run_maintenance()
    assert client.state.save_error == ""
    assert client.record.directory.read_index().runs[0].name == "Mine"


@pytest.mark.parametrize("trigger", ["maintenance", "shutdown"])
def test_one_failing_save_does_not_skip_the_other_workspaces(client, monkeypatch, caplog, trigger):
    workspace_store = client.registry.store
    write_snapshot = workspace_store.write_snapshot

    def fail_for_first_workspace(directory, *arguments):
        if directory is client.record.directory:
            raise KeyError("bug")
        write_snapshot(directory, *arguments)

    monkeypatch.setattr(workspace_store, "write_snapshot", fail_for_first_workspace)
    (other := Client(client.context, "other")).update_state(full_speed=True)
    {"maintenance": client.run_maintenance, "shutdown": client.context.shut_down}[trigger]()
    assert other.record.directory.read_index().full_speed
    assert "KeyError: 'bug'" in caplog.text


def test_a_shutdown_saves_the_latest_step_and_ends_the_jobs(client, create_context):
    client.update_state(custom_dataset=None)
    client.dispatch(start_run)
    client.advance_jobs(3)
    client.run_maintenance()
    client.advance_jobs(4)
    client.context.shut_down()
    assert not client.state.jobs
    restored = Client(create_context(is_restart=False))
    assert (restored.record.key, restored.run.status, restored.run.step) == (KEY, "Paused", 6)


def test_an_open_workspace_never_expires(client, pretrained, restart_server):
    client.add_model("Mine", pretrained)
    client.run_maintenance()
    client.registry.store.retention_days = 30
    set_age_to_31_days(client.registry.store.get_directory(KEY))
    maintenance.delete_expired_workspaces(client.registry)
    assert restart_server().run.name == "Mine"
