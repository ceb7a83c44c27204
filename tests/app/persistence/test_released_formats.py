"""Workspaces that a released version saved. Never regenerate these fixtures with newer code."""

import shutil
from pathlib import Path

import pytest

from mnist_app.persistence.snapshot import create_snapshot
from tests.app.client import KEY, Client

FIXTURES = Path(__file__).parents[2] / "fixtures"
ALL_FIELDS = FIXTURES / "work-1-all-fields"
VERSION_2 = FIXTURES / "work-2"


@pytest.fixture
def open_fixture(create_context):
    def open_directory(directory):
        context = create_context()
        shutil.copytree(directory, context.registry.store.get_directory(KEY))
        return Client(context)

    return open_directory


@pytest.fixture
def state(open_fixture):
    return open_fixture(ALL_FIELDS).state


def test_a_workspace_without_the_optional_keys_opens(open_fixture):
    state = open_fixture(FIXTURES / "work-1").state
    runs = [(run.name, run.status, run.step) for run in state.user_runs]
    assert runs == [("Mine", "Finished", 4), ("Run 2", "Paused", 1)]
    assert (state.run.name, state.settings.hidden_units) == ("Mine", 2)
    assert state.labeled_drawings.labels.tolist() == [5]


def test_the_page_state_is_restored(state):
    assert (state.preset, state.full_speed, state.tab, state.is_presenting) == ("fast", True, "Room", True)
    assert (state.trained_count, state.last_run_id, state.selected_run_id) == (4, 5, 2)
    assert (state.settings.hidden_units, state.settings.learning_rate, state.settings.train_images) == (
        4,
        0.5,
        512,
    )
    assert (state.last_experiment.title, state.client_id) == ("Two units or many", "b" * 32)
    assert state.notification == (
        "Checkpoints are not saved, so Finished ü and 2 others can no longer be rewound. "
        "mine.csv is no longer loaded, so new runs use MNIST until you load it again."
    )


def test_the_runs_are_restored(state):
    assert [(run.id, run.name, run.color, run.status, run.step) for run in state.user_runs] == [
        (1, "Finished ü", "#8a63e8", "Finished", 94),
        (2, "Finished ü + 5", "#d55e00", "Finished", 94),
        (3, "Run 2", "#2f80ed", "Finished", 8),
        (4, "Run 3", "#cc79a7", "Paused", 3),
        (5, "Run 4", "#c9a000", "Finished", 8),
    ]
    assert [run.id for run in state.runs if run.is_plotted] == [2, 3, 4, 5]
    assert [run.id for run in state.runs if run.from_experiment] == [1]
    assert [run.revealed_accuracy for run in state.user_runs] == [None, None, 0.1135, None, None]
    weights = [run.model.parameters.W2[0, 0] for run in state.user_runs]
    assert weights == pytest.approx([1.0557168, 1.0557168, -0.0056890277, -0.004559627, -0.0055882423])


def test_the_paused_run_can_be_resumed_at_its_last_learning_rate(open_fixture):
    client = open_fixture(ALL_FIELDS)
    client.send_command("selectRun", 4)
    client.send_command("toggleTraining")
    client.finish_jobs()
    assert (client.run.status, client.run.step) == ("Finished", 8)
    assert client.run.model.rate_changes == ((0.5, 0.3),)


def test_the_drawings_and_the_fine_tuning_are_restored(state, mnist):
    assert state.labeled_drawings.labels.tolist() == [5, 0]
    assert (state.labeled_drawings.images == mnist.train_images[:2]).all()
    parent_id, drawings, *accuracies, parent_model, previous_label = state.run.fine_tuning
    assert (parent_model, previous_label) == (None, None)
    assert (parent_id, drawings.labels.tolist(), accuracies) == (1, [5], [0.81, 0.8328])


def test_the_sweep_is_restored(state):
    sweep, result = state.sweep, state.sweep.result
    assert (sweep.status, sweep.dataset_name, sweep.code_name) == ("Finished", "MNIST", "")
    assert result.vary == {"hidden_units": [2, 3, 4], "learning_rate": [0.5]}
    assert (result.seeds, len(result.rows), result.rows[0]["validation_accuracy"]) == (2, 6, 0.142)


def test_the_room_is_restored(state):
    room = state.room
    assert (room.code, room.is_open, room.covered_ids, room.removals) == ("ABC234", False, {2}, ((3,),))
    assert room.training_ids == {"room ABC234, 1 mixed into MNIST": {0}}
    expected_rows = [(7, 1, 100), (1, 2, 101), (3, 3, 102), (2, 1, 103), (1, 2, 104)]
    assert room.rows[["label", "phone", "serial"]].tolist() == expected_rows
    assert room.rows["pixels"].sum(axis=1).tolist() == [17821, 10521, 30851, 17821, 10521]


@pytest.mark.parametrize("name", ["work-1", "work-1-all-fields"])
def test_version_1_is_upgraded_without_rewriting_or_losing_a_file(open_fixture, restart_server, name):
    client = open_fixture(FIXTURES / name)
    client.run_maintenance()
    directory = client.record.directory
    assert directory.read_index().format_version == 2
    for path in (FIXTURES / name).glob("*-*"):
        assert directory.read_file(path.name) == path.read_bytes()
    assert [run.name for run in restart_server().state.runs] == [run.name for run in client.state.runs]


def test_the_fields_of_version_2_are_restored(open_fixture):
    state = open_fixture(VERSION_2).state
    assert (state.canvas.content.image.label, state.read_canvas(state.runs[0].model).text) == (None, "72")
    assert state.canvas.content.image.ink.picture.size == (192, 136)
    assert (state.find_run(4).status, state.find_run(4).controls.learning_rate) == ("Paused", 0.02)
    assert state.run.fine_tuning.previous_label == 3
    assert state.run.fine_tuning.parent_model.parameters.W2[0, 0] == pytest.approx(1.0557168)
    assert state.room.removals == ((3,), (1, 4))


def test_saving_again_writes_the_same_index_and_file_names(open_fixture):
    client = open_fixture(VERSION_2)
    client.finish_jobs()  # The replay rebuilds the paused run's checkpoints.
    directory = client.registry.store.open_directory("0" * 32)
    directory.path.mkdir()
    client.registry.store.write_snapshot(directory, create_snapshot(client.state))
    # Comparing the texts also checks the keys' order, and that no integer has become a float.
    assert directory.read_file("index.json").decode() == (VERSION_2 / "index.json").read_text()
    assert {path.name for path in directory.path.iterdir()} == {path.name for path in VERSION_2.iterdir()}
