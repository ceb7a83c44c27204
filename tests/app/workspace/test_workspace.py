import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest

from mnist_app.workspace.commands.job_commands import drop_checkpoint
from mnist_app.workspace.commands.playback_commands import toggle_training
from mnist_app.workspace.commands.run_commands import delete_run
from mnist_app.workspace.commands.training_commands import start_run
from mnist_app.workspace.workspace import SlowCommand
from mnist_core import InputError

TIMEOUT_SECONDS = 30


def test_a_command_that_raises_changes_nothing(client):
    def start_run_and_fail(state):
        start_run(state)
        raise InputError("rejected")

    previous = client.state
    with pytest.raises(InputError, match="rejected"):
        client.dispatch(start_run_and_fail)
    assert client.state is previous
    assert (previous.user_runs, previous.trained_count) == ((), 0)


def test_the_revision_increases_only_if_the_state_changes(client):
    revision = client.state.revision
    assert client.dispatch(lambda state: state).revision == revision
    assert client.dispatch(replace, is_presenting=True).revision > revision


def test_an_input_error_replaces_the_notification(client):
    client.update_state(notification="old")
    with client.workspace.report_input_errors():
        raise InputError("new")
    assert client.state.notification == "new"


def test_a_slow_command_neither_blocks_nor_overwrites_another_dispatch(client):
    started, released = threading.Event(), threading.Event()

    @SlowCommand
    def wait_for_release(_):
        started.set()
        assert released.wait(TIMEOUT_SECONDS)
        return lambda state: state.add_notification("slow")

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(client.dispatch, wait_for_release)
        assert started.wait(TIMEOUT_SECONDS)
        client.update_state(notification="quick")
        released.set()
        assert future.result().notification == "quick slow"


def test_a_key_press_and_the_train_button_together_start_exactly_one_run(client, run_concurrently):
    """The key toggles: it pauses the button's run, or else it starts the run and the button does nothing."""
    for trial in range(1, 201):
        message = client.build_message(("toggleTraining",))
        _, button_state = run_concurrently(
            partial(client.send_message, message), partial(client.dispatch, toggle_training, "Train")
        )
        (run,) = client.state.user_runs
        assert (run.name, client.state.acked_sequence) == (f"Run {trial}", trial)
        assert run.job is button_state.run.job  # A lost update would have replaced the button's run.
        client.dispatch(delete_run, run.id, undoable=False)


def test_a_command_that_arrives_by_both_channels_is_applied_once(client, run_concurrently):
    for trial in range(1, 201):
        send = partial(client.send_message, client.build_message(("addStroke", [(trial, 0), (9, 9)])))
        run_concurrently(send, send)
        assert len(client.state.canvas.content.strokes) == client.state.acked_sequence == trial


def test_dropping_checkpoints_during_training_loses_no_step_and_neither_end(client, run_concurrently):
    client.update_settings(hidden_units=4)
    run_id, finished = client.dispatch(start_run).run.id, threading.Event()
    steps, drop_counts = [], []

    def train_step_by_step():
        try:
            while client.state.jobs:
                client.advance_jobs()
                steps.append(client.run.step)
        finally:
            finished.set()

    def drop_and_count(state):
        result = drop_checkpoint(state, run_id)
        drop_counts.append(len(state.run.checkpoints) - len(result.run.checkpoints))
        return replace(result)  # Always a new state, so that every dispatch could overwrite the job's.

    def drop_checkpoints():
        while not finished.is_set():
            client.dispatch(drop_and_count)

    run_concurrently(train_step_by_step, drop_checkpoints)
    assert steps == [*range(49), 48]  # The last slice is the final evaluation.
    first, *others, last = client.run.checkpoints
    assert (first.step, last.step, last.outcome, client.run.status) == (0, 48, "finished", "Finished")
    assert 0 < sum(drop_counts) == len(client.run.model.curves) - 2 - len(others)
