import itertools

import numpy as np
import pytest

from mnist_app.workspace.commands.playback_commands import request_step, toggle_training
from mnist_app.workspace.commands.run_commands import add_runs
from mnist_app.workspace.commands.training_commands import create_training_run, start_run, stop_runs
from mnist_core import Settings, train
from mnist_core.training.loop import BUILTIN_FUNCTIONS

SETTINGS_WITH_240_STEPS = Settings(epochs=10, hidden_units=4)


def start_paced_run(client, settings):
    client.update_state(settings=settings, full_speed=False)
    client.dispatch(start_run)


def test_a_paced_run_is_slowest_at_the_start(client):
    start_paced_run(client, SETTINGS_WITH_240_STEPS)
    client.run_jobs_for(5)
    assert 0.1 < client.run.step / 240 < 0.25


def test_a_paced_run_takes_ten_seconds(client):
    start_paced_run(client, SETTINGS_WITH_240_STEPS)
    client.run_jobs_for(9.9)
    assert client.run.status == "Training"
    client.run_jobs_for(0.2)
    assert client.run.status == "Finished"


def test_a_paced_run_takes_at_most_half_a_second_per_step(client):
    start_paced_run(client, Settings(epochs=2, batch_size=3000))
    client.run_jobs_for(1.1)
    assert client.run.status == "Finished"


def test_a_resumed_run_does_not_make_up_for_its_pause(client):
    start_paced_run(client, SETTINGS_WITH_240_STEPS)
    client.run_jobs_for(5)
    paused_step = client.dispatch(toggle_training, "Pause").run.step
    client.run_jobs_for(3600)
    client.dispatch(toggle_training, "Resume")
    client.run_jobs_for(0.5)
    assert paused_step < client.run.step < paused_step + 15


def test_pacing_pauses_and_single_steps_do_not_change_the_result(client, small):
    settings = Settings(epochs=2, distortion=1.0, whitening=32)
    start_paced_run(client, settings)
    for _ in range(3):
        client.dispatch(request_step)
    client.run_jobs_for(60)
    assert (client.run.step, client.run.source.last_step.size) == (3, 128)
    client.dispatch(toggle_training, "Resume")
    client.run_jobs_for(60)
    np.testing.assert_equal(client.run.model.parameters, train(small, settings).parameters)


def test_rewinding_to_step_zero_gives_the_initial_weights(client):
    client.train_run()
    client.send_command("rewindRun", 0)
    expected = np.random.RandomState(0).randn(784, 64) * 0.01
    np.testing.assert_allclose(client.state.model.parameters.W1, expected, 1e-6)
    assert client.state.displayed_step == 0


def test_stop_interrupts_a_large_batch(client, mnist, monkeypatch):
    chunk_sizes = []

    def press_stop_and_propagate(X, *arguments):
        chunk_sizes.append(len(X))
        client.dispatch(stop_runs)
        return BUILTIN_FUNCTIONS.forward_propagation(X, *arguments)

    network = BUILTIN_FUNCTIONS._replace(forward_propagation=press_stop_and_propagate)
    monkeypatch.setattr("mnist_app.workspace.state.BUILTIN_FUNCTIONS", network)
    client.dispatch(start_run, mnist, Settings(hidden_units=2, batch_size=60_000))
    client.finish_jobs()
    assert (client.run.status, client.run.step) == ("Stopped", 0)
    assert 0 < sum(chunk_sizes) < 30_000


def test_a_run_with_a_time_budget_waits_for_its_source_and_gets_the_same_time(client, small, monkeypatch):
    monkeypatch.setattr("time.perf_counter", itertools.count().__next__)  # Every step takes one second.
    first = create_training_run("First", small, Settings(epochs=1), BUILTIN_FUNCTIONS, False)
    second = create_training_run("Second", small, Settings(epochs=50), BUILTIN_FUNCTIONS, False, first.job)
    client.dispatch(add_runs, first, second)
    client.advance_jobs(10)
    assert [run.step for run in client.state.user_runs] == [8, 0]
    client.finish_jobs()
    first, second = (run.model for run in client.state.user_runs)
    assert second.outcome == "stopped"
    assert second.seconds == pytest.approx(first.seconds)
