from unittest.mock import Mock

import pytest

from mnist_app.server import scheduler
from mnist_app.workspace.commands.playback_commands import request_step
from mnist_app.workspace.commands.run_commands import delete_run, undelete_run
from mnist_app.workspace.commands.training_commands import start_run
from mnist_core import InputError, Settings
from mnist_core.student import load_code
from mnist_core.training.trainer import TrainingRun
from tests.app.client import Client


def run_next_slice(client):
    return client.scheduler.run_time_slice(*client.scheduler.claim_job())


def test_workspaces_get_equal_time_however_many_runs_they_have(client, small):
    other = Client(client.context, "other")
    other.update_state(custom_dataset=small, settings=Settings(epochs=2), full_speed=True)
    for owner in client, client, client, other:
        owner.dispatch(start_run)
    client.advance_jobs(24)
    assert [run.step for run in client.state.user_runs] == [3, 3, 3]  # 4 slices each, the first to initialize
    assert other.run.step == 11


def test_a_claimed_job_is_not_given_to_a_second_worker(client):
    client.dispatch(start_run)
    assert client.scheduler.claim_job() == (client.record, client.run.job)
    assert isinstance(client.scheduler.claim_job(), float)


class TestIdling:
    @pytest.fixture(autouse=True)
    def start_run_with_100_ms_steps(self, client, clock, monkeypatch):
        client.dispatch(start_run)
        client.advance_jobs()
        monkeypatch.setattr(scheduler, "PEN_IDLE_RATIO", 2)
        monkeypatch.setattr(TrainingRun, "advance", lambda _: setattr(clock, "now", clock.now + 0.1))

    def press_pen(self, client):
        client.registry.find_record(client.record.key)
        client.send_message(client.build_message(activeStroke=[(1, 1)]))

    def test_a_job_idles_while_its_owners_pen_is_down(self, client):
        self.press_pen(client)
        run_next_slice(client)
        assert client.scheduler.claim_job() == pytest.approx(0.2)

    def test_a_job_does_not_idle_for_the_pen_of_a_closed_page(self, client, clock):
        self.press_pen(client)
        clock.now += 5
        run_next_slice(client)
        assert client.scheduler.claim_job() == (client.record, client.run.job)

    def test_a_job_idles_for_queued_submissions(self, client):
        client.context.throttle.queued_submission_count = 3
        run_next_slice(client)
        assert client.scheduler.claim_job() == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("error", "expected_text", "is_logged"),
    [
        (MemoryError(), "not enough memory", False),
        (InputError("line 3 of mine.py"), "line 3 of mine.py", False),
        (KeyError("bug"), "internal error", True),
    ],
)
def test_a_failing_step_stops_its_run_with_a_notification(
    client, monkeypatch, caplog, error, expected_text, is_logged
):
    client.dispatch(start_run)
    client.advance_jobs()
    monkeypatch.setattr(TrainingRun, "advance", Mock(side_effect=error))
    run_next_slice(client)
    assert (client.run.status, client.state.jobs, bool(caplog.records)) == ("Stopped", {}, is_logged)
    assert expected_text in client.state.notification


def test_the_timeline_of_a_failed_run_reaches_its_last_step(client, monkeypatch):
    client.update_settings(epochs=100, hidden_units=2)
    client.dispatch(start_run)
    client.advance_jobs()
    while client.run.step == client.run.checkpoints[-1].step:
        client.advance_jobs()
    monkeypatch.setattr(TrainingRun, "advance", Mock(side_effect=MemoryError))
    run_next_slice(client)
    assert client.run.checkpoints[-1].step == client.run.step


def test_a_failed_initialization_leaves_a_notification_and_no_run(create_client, script):
    line = "    W1 = SCALE * np.random.randn(inputs, units)"
    client = create_client(load_code(script((line, f"    assert units != 123\n{line}"))))
    client.update_settings(hidden_units=123)
    client.train_run()
    assert (client.state.retained_runs, client.run.name) == ((), "Pretrained")
    assert "mine.py, line 17" in client.state.notification


def test_a_run_that_is_deleted_and_restored_before_its_first_step_survives(client, monkeypatch):
    run_id = client.dispatch(start_run).run.id
    claim = client.scheduler.claim_job()
    client.dispatch(delete_run, run_id)

    def undelete_and_dispatch(*arguments):
        client.dispatch(undelete_run)
        return client.dispatch(*arguments)

    monkeypatch.setattr(client.workspace, "dispatch", undelete_and_dispatch)
    client.scheduler.run_time_slice(*claim)
    assert [run.status for run in client.state.user_runs] == ["Paused"]


def test_a_click_at_the_end_of_a_time_slice_does_not_wait_for_the_paced_delay(client, monkeypatch):
    client.update_state(full_speed=False)
    client.dispatch(start_run)

    def click_and_dispatch(*arguments):
        client.dispatch(request_step)
        return client.dispatch(*arguments)

    monkeypatch.setattr(client.workspace, "dispatch", click_and_dispatch)
    run_next_slice(client)
    assert client.scheduler.claim_job() == (client.record, client.run.job)
