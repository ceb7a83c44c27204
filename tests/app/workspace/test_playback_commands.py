import pytest

from mnist_app.workspace.commands.playback_commands import get_train_button_label, toggle_training
from mnist_app.workspace.commands.training_commands import stop_runs
from mnist_app.workspace.state import RunsView, Tab
from tests.app.client import PRETRAINED_ID


def test_the_buttons_do_not_control_a_run_that_is_not_displayed(client):
    client.send_command("requestStep")
    client.send_command("selectRun", PRETRAINED_ID)
    assert get_train_button_label(client.state) == "Train"
    client.send_command("requestStep")
    client.dispatch(stop_runs)
    client.finish_jobs()
    first, second = client.state.user_runs
    assert (first.status, first.step, second.status) == ("Paused", 1, "Stopped")


def test_a_double_click_on_train_neither_pauses_nor_starts_a_second_run(client):
    for _ in range(2):
        client.dispatch(toggle_training, "Train")
    assert [run.status for run in client.state.user_runs] == ["Training"]


@pytest.mark.parametrize(("command", "expected_step"), [("requestStep", 1), ("toggleTraining", 48)])
@pytest.mark.parametrize("runs_view", RunsView)
def test_the_first_key_press_only_shows_a_hidden_run(client, runs_view, command, expected_step):
    for label in "Train", "Pause":
        client.dispatch(toggle_training, label)
    client.update_state(tab=Tab.RUNS, runs_view=runs_view)
    client.send_command("setRunPlotted", client.run.id, runs_view != RunsView.COMPARE)
    client.send_command(command)
    client.finish_jobs()
    assert (client.run.step, client.run.is_plotted, client.state.runs_view) == (0, True, "Compare")
    client.send_command(command)
    client.finish_jobs()
    assert client.run.step == expected_step
