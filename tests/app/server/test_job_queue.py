import numpy as np
import pytest

from mnist_app.server import job_queue
from mnist_app.ui.view_model import build_view_model
from mnist_app.workspace.commands.playback_commands import request_step, toggle_training
from mnist_app.workspace.commands.run_commands import select_run
from mnist_app.workspace.commands.training_commands import set_learning_rate, start_run, stop_runs
from mnist_core import Settings
from tests.app.client import PRETRAINED_ID, Client

SETTINGS = Settings(epochs=1, hidden_units=8, optimiser="momentum")


@pytest.fixture
def open_client(create_context, small):
    context = create_context()

    def open_client(key):
        client = Client(context, key)
        client.update_state(custom_dataset=small, settings=SETTINGS, full_speed=True)
        return client

    return open_client


@pytest.fixture
def limit_to_one_job(monkeypatch):
    monkeypatch.setattr(job_queue, "JOB_BUDGET_BYTES", 0)
    monkeypatch.setattr(job_queue, "MIN_RUNNING_WORKSPACES", 1)


def get_status_text(client):
    return build_view_model(client.context, client.workspace)["timeline"]["status"]


def count_started_bytes(clients):
    return job_queue.count_job_bytes(
        job for client in clients for job in job_queue.list_started_jobs(client.state)
    )


def pause_after_steps(client, step_count):
    client.dispatch(select_run, PRETRAINED_ID)
    for _ in range(step_count):
        client.dispatch(request_step)
    client.finish_jobs()


def test_train_allocates_nothing_until_the_scheduler_starts_the_job(client):
    assert client.dispatch(start_run).run.job.progress is None
    assert count_started_bytes([client]) == 0


def test_a_whole_class_is_accepted_and_finishes_within_the_job_budget(open_client):
    clients = [open_client(str(number)) for number in range(60)]
    for client in clients:
        client.dispatch(toggle_training)
    while any(client.state.jobs for client in clients):
        clients[0].scheduler.run_time_slice(*clients[0].scheduler.claim_job())
        assert count_started_bytes(clients) <= job_queue.JOB_BUDGET_BYTES
    assert {(client.run.status, client.state.notification) for client in clients} == {("Finished", "")}


def test_waiting_runs_show_their_positions_and_start_in_order_of_arrival(open_client, limit_to_one_job):
    third, second, first = clients = [open_client(key) for key in "abc"]
    for client in first, second, third:
        client.dispatch(start_run)
        client.advance_jobs()
    assert [get_status_text(client) for client in clients[:2]] == [
        f"Queued · number {n} in line" for n in (2, 1)
    ]
    first.finish_jobs()
    first.advance_jobs()
    assert get_status_text(third) == "Queued · number 1 in line"
    assert get_status_text(second) == "Training · step 0 of 24"


def test_a_queued_run_can_be_stopped_without_waiting(open_client, limit_to_one_job):
    running, queued = open_client("running"), open_client("queued")
    for client in running, queued:
        client.dispatch(start_run)
    queued.dispatch(stop_runs)
    queued.advance_jobs(4)
    assert (running.run.status, queued.run.status, queued.run.job) == ("Training", "Stopped", None)


def test_a_user_with_many_runs_does_not_delay_a_later_user(open_client):
    greedy, other = open_client("greedy"), open_client("other")
    for _ in range(30):
        greedy.dispatch(start_run)
    greedy.advance_jobs()
    other.dispatch(start_run)
    other.advance_jobs()
    assert other.run.job.is_started and greedy.run.queue_position > 20
    assert count_started_bytes([greedy]) <= job_queue.JOB_QUOTA_BYTES


def test_many_paused_runs_hold_no_more_than_their_owners_quota(open_client):
    client = open_client("pausing")
    for _ in range(20):
        pause_after_steps(client, 1)
    assert [(run.status, run.step) for run in client.state.user_runs] == [("Paused", 1)] * 20
    assert count_started_bytes([client]) <= job_queue.JOB_QUOTA_BYTES


def test_a_suspended_run_resumes_to_the_same_weights(open_client, monkeypatch):
    def pause_with_rate_changes(client):
        pause_after_steps(client, 3)
        client.dispatch(set_learning_rate, client.run.id, 0.03)
        client.dispatch(request_step)
        client.finish_jobs()
        client.dispatch(set_learning_rate, client.run.id, 0.2)

    def resume_run(client):
        client.dispatch(toggle_training)
        client.finish_jobs()

    reference, suspended, other = map(open_client, "abc")
    pause_with_rate_changes(reference)
    resume_run(reference)
    pause_with_rate_changes(suspended)
    monkeypatch.setattr(job_queue, "JOB_BUDGET_BYTES", 0)
    other.train_run()
    assert (suspended.run.status, suspended.run.step, count_started_bytes([suspended])) == ("Paused", 4, 0)
    resume_run(suspended)
    np.testing.assert_equal(suspended.run.model.parameters, reference.run.model.parameters)
    assert suspended.run.model.curves == reference.run.model.curves
