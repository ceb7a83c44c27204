from dataclasses import replace

import numpy as np
import pytest

from mnist_app.ui.view_model import build_view_model
from mnist_app.workspace.commands.playback_commands import request_step
from mnist_app.workspace.commands.training_commands import set_learning_rate, stop_runs
from mnist_app.workspace.state import Tab


@pytest.fixture(autouse=True)
def open_runs_tab(client):
    client.update_state(tab=Tab.RUNS)


@pytest.fixture
def stopped_model(client):
    """Take one step, change the learning rate, take five more, and stop."""
    for learning_rate in [0.1] + [0.03] * 5:
        client.dispatch(set_learning_rate, client.dispatch(request_step).run.id, learning_rate)
        client.finish_jobs()
    client.dispatch(stop_runs)
    client.finish_jobs()
    return client.run.model


@pytest.fixture
def add_student_run(client, stopped_model):
    settings = replace(stopped_model.settings, validation=0.2)
    client.add_model(
        "Theirs",
        replace(
            stopped_model, code_name="mine.py", dataset_name="MNIST", settings=settings, outcome="finished"
        ),
    )


def get_first_row(client):
    return build_view_model(client.context, client.workspace)["runTable"]["rows"][0]


def test_a_row_shows_the_dataset_the_learning_rates_and_the_stopping_point(client, stopped_model):
    row = get_first_row(client)
    assert ("learning rate 0.1, then 0.03", True) in row["settings"]
    assert row["progress"] == "Stopped at epoch 0.25 of 2"  # 6 steps of 24
    assert row["remarks"] == ["Data: own data"]


def test_a_row_names_the_students_code(client, add_student_run):
    row = get_first_row(client)
    assert (row["progress"], row["remarks"]) == ("", ["Code: mine.py"])


def test_the_legend_says_why_curves_are_not_comparable(client, add_student_run):
    labels = [
        series["label"] for series in build_view_model(client.context, client.workspace)["charts"]["series"]
    ]
    assert labels == ["Run 1 (stopped, own data)", "Theirs (validation)"]


def test_a_run_with_validation_hides_its_test_accuracy(client):
    client.update_settings(validation=0.2)
    client.train_run()
    row = get_first_row(client)
    assert (row["validation"], row["test"], row["canReveal"]) == (
        f"{client.run.model.accuracy:.2%}",
        "",
        True,
    )


def test_a_revealed_test_accuracy_is_shown_after_a_restart(client, small, restart_server):
    client.update_settings(validation=0.2)
    client.train_run()
    client.send_command("revealTestAccuracy", client.run.id)
    client.run_maintenance()
    row = get_first_row(restart_server())
    expected = np.mean(client.run.model.predict(small.test_images) == small.test_labels)
    assert row["test"] == f"{expected:.2%}" != row["validation"]
