import io
from dataclasses import replace

import numpy as np
import pytest

from mnist_app.workspace.commands import run_commands
from mnist_app.workspace.commands.run_commands import MAX_RUNS, import_hand_in, undelete_run
from mnist_app.workspace.commands.training_commands import start_run
from mnist_core import InputError, Settings, train
from mnist_core.export import hand_in_zip
from tests.app.client import PRETRAINED_ID


@pytest.fixture(scope="module")
def model(small):
    return train(small, Settings(hidden_units=8, epochs=1))


def list_names_and_colors(client):
    return [(run.name, run.color) for run in client.state.user_runs]


def test_a_full_list_rejects_a_new_run_and_loses_none(client, model):
    for _ in range(MAX_RUNS):
        client.add_model("Same", model)
    with pytest.raises(InputError, match="Delete some"):
        client.dispatch(start_run)
    assert len({run.name for run in client.state.user_runs}) == MAX_RUNS


def test_new_runs_get_different_colors(client, model):
    for name in "abcd":
        client.add_model(name, model)
    assert len({run.color for run in client.state.user_runs}) == 4


@pytest.mark.parametrize(("run_count", "deleted_count"), [(4, 3), (15, 15)])
def test_undeleted_runs_keep_their_colors_and_their_order(client, model, run_count, deleted_count):
    for index in range(run_count):
        client.add_model(f"Run {index}", model)
    expected = list_names_and_colors(client)
    for run in client.state.user_runs[:deleted_count]:
        client.send_command("deleteRun", run.id)
    for _ in range(deleted_count + 1):
        client.dispatch(undelete_run)
    assert list_names_and_colors(client) == expected


def test_a_repeated_delete_removes_one_run_and_no_builtin_run(client, model):
    for name in "abc":
        client.add_model(name, model)
    for run_id in 2, 2, PRETRAINED_ID:
        client.send_command("deleteRun", run_id)
    assert [run.name for run in client.state.runs] == ["Pretrained", "a", "c"]
    assert [run.name for run in client.state.deleted_runs] == ["b"]


def test_a_name_with_an_unpaired_surrogate_can_be_saved(client, model, restart_server):
    client.add_model("Mine", model)
    client.dispatch(run_commands.rename_run, client.run.id, "Half \ud83d")
    client.run_maintenance()
    assert restart_server().run.name == "Half ?"


def test_a_hand_in_restores_its_runs_with_none_still_training(client, model):
    client.dispatch(
        import_hand_in, io.BytesIO(hand_in_zip({"A": model, "B": replace(model, outcome="training")}))
    )
    assert [(run.name, run.status) for run in client.state.user_runs] == [("A", "Finished"), ("B", "Stopped")]


def test_a_hand_in_that_exceeds_the_run_limit_adds_nothing(client, model):
    for _ in range(MAX_RUNS - 1):
        client.add_model("Mine", model)
    with pytest.raises(InputError, match="at most"):
        client.dispatch(import_hand_in, io.BytesIO(hand_in_zip({"A": model, "B": model})))
    assert len(client.state.user_runs) == MAX_RUNS - 1


def test_the_copied_settings_of_an_imported_run_reproduce_it(client, model):
    client.dispatch(import_hand_in, io.BytesIO(hand_in_zip({"A": model})))
    client.send_command("copyRunSettings", client.state.user_runs[0].id)
    client.train_run()
    np.testing.assert_array_equal(client.state.model.parameters.W1, model.parameters.W1)


def test_the_test_accuracy_cannot_be_revealed_during_training(client):
    client.update_settings(validation=0.2)
    client.send_command("revealTestAccuracy", client.dispatch(start_run).run.id)
    client.finish_jobs()
    assert client.run.revealed_accuracy is None


def test_the_test_accuracy_is_never_measured_on_another_dataset(client, model):
    client.update_state(custom_dataset=None)
    client.add_model("Mine", model)
    with pytest.raises(InputError, match="own data"):
        client.dispatch(run_commands.reveal_test_accuracy, client.run.id)
