import pytest

from mnist_app.workspace.commands import experiment_commands
from mnist_app.workspace.commands.experiment_commands import (
    ExperimentPhase,
    get_experiment_phase,
    start_experiment,
)
from mnist_app.workspace.commands.training_commands import stop_runs
from mnist_core import InputError
from mnist_core.training.experiments import EXPERIMENTS
from tests.app.client import PRETRAINED_ID


@pytest.fixture(autouse=True)
def use_small_dataset(monkeypatch, small):
    monkeypatch.setattr(experiment_commands, "load_mnist", lambda: small)


def test_an_experiment_shows_its_question_then_runs_then_concludes(client):
    client.send_command("showNextExperiment")
    assert (get_experiment_phase(client.state), client.state.user_runs) == (ExperimentPhase.QUESTION, ())
    for command in "showNextExperiment", "toggleTraining":  # The second repeats the experiment.
        client.send_command(command)
        assert get_experiment_phase(client.state) == ExperimentPhase.RUNNING
        client.finish_jobs()
        assert get_experiment_phase(client.state) == ExperimentPhase.CONCLUSION
        assert [run.name for run in client.state.user_runs] == list(EXPERIMENTS[0].runs)


def test_next_continues_from_the_last_experiment_after_other_work(client):
    for _ in range(2):
        client.send_command("showNextExperiment")
    client.send_command("selectRun", PRETRAINED_ID)
    client.send_command("showNextExperiment")
    assert client.state.experiment is EXPERIMENTS[1]


def test_a_stopped_experiment_has_no_conclusion(client):
    client.dispatch(start_experiment, EXPERIMENTS[0])
    client.dispatch(stop_runs)
    client.finish_jobs()
    assert get_experiment_phase(client.state) == ExperimentPhase.INTERRUPTED


def test_a_rejected_restart_keeps_the_earlier_runs(client, monkeypatch):
    earlier_runs = list(client.dispatch(start_experiment, EXPERIMENTS[0]).user_runs)
    monkeypatch.setattr("mnist_app.workspace.state.QUOTA_BYTES", 0)
    with pytest.raises(InputError, match="over the limit"):
        client.dispatch(start_experiment, EXPERIMENTS[0])
    assert list(client.state.user_runs) == client.state.experiment_runs == earlier_runs != []
