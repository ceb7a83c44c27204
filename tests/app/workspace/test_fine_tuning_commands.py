import numpy as np
import pytest

from mnist_app.workspace.commands.dataset_commands import label_drawing, relabel_drawing, set_dataset
from mnist_app.workspace.commands.fine_tuning_commands import fine_tune_copy, undo_fine_tuning
from mnist_app.workspace.commands.run_commands import delete_run, select_run, undelete_run
from mnist_app.workspace.commands.training_commands import start_run
from mnist_app.workspace.evaluation_set import evaluate_model, find_evaluation_set
from mnist_core import Dataset, Settings, train


@pytest.fixture(scope="module")
def model(small):
    return train(small, Settings(epochs=4, learning_rate=0.5))


@pytest.fixture
def x(small):
    """An image of a 5."""
    return small.train_images[0] / np.float32(255)


def undo(client):
    return client.dispatch(undo_fine_tuning, client.run.id)


def get_names(client):
    return [run.name for run in client.state.user_runs]


def test_a_double_click_creates_one_copy_with_all_units_enabled(client, model, x):
    client.add_model("Parent", model)
    client.update_state(disabled_units=frozenset(range(10)))
    parent_id = client.run.id
    for _ in range(2):
        client.dispatch(fine_tune_copy, x, 6, parent_id)
    assert not client.state.notification
    assert [run.name for run in client.state.user_runs] == ["Parent", "Parent + 6"]
    assert client.state.model.forward(x[None]).A2.argmax() == 6
    assert client.state.model.parameters.W2[:10].any()


def test_undoing_a_fine_tuning_leaves_the_deleted_runs_alone(client, model, x):
    client.add_model("Deleted", model)
    client.send_command("deleteRun", client.run.id)
    client.add_model("Parent", model)
    client.dispatch(undo_fine_tuning, client.dispatch(fine_tune_copy, x, 6).run.id)
    assert [run.name for run in client.dispatch(undelete_run).user_runs] == ["Deleted", "Parent"]
    assert client.run.name == "Parent"


def test_a_copy_is_evaluated_on_its_parents_dataset_whatever_is_loaded(client, small, x):
    client.update_settings(epochs=4, learning_rate=0.5)
    client.train_run()
    parent_accuracy, arrays = client.run.model.accuracy, (small.train_images[:1], small.train_labels[:1])
    client.dispatch(set_dataset, Dataset(*arrays, *arrays, name="other"))
    assert client.dispatch(fine_tune_copy, x, 6).run.fine_tuning.accuracy_before == pytest.approx(
        parent_accuracy
    )


def test_without_the_parents_dataset_the_drawing_is_only_labeled(client, model, x):
    client.dispatch(set_dataset, None)
    client.add_model("Parent", model)
    state = client.dispatch(fine_tune_copy, x, 3)
    assert "Load that" in state.notification
    assert (len(state.user_runs), state.labeled_drawings.labels.tolist()) == (1, [3])


def test_a_drawing_that_is_already_read_correctly_is_labeled_without_a_copy(client, small):
    state = client.dispatch(fine_tune_copy, small.train_images[1] / np.float32(255), 0)
    assert "Pretrained already reads this as 0" in state.notification
    assert (state.user_runs, state.labeled_drawings.labels.tolist()) == ((), [0])


def test_teaching_the_copy_the_same_label_again_reports_that_it_is_learned(client, model, x):
    client.add_model("Parent", model)
    for _ in range(2):
        client.dispatch(fine_tune_copy, x, 6, client.run.id)
    assert "Parent + 6 already reads this as 6" in client.state.notification
    assert get_names(client) == ["Parent", "Parent + 6"]


@pytest.mark.parametrize(
    ("earlier_label", "later_label", "expected_labels"), [(None, None, []), (0, None, [0]), (0, 8, [8])]
)
def test_undo_withdraws_only_its_own_label(
    client, model, x, small, earlier_label, later_label, expected_labels
):
    client.add_model("Parent", model)
    if earlier_label is not None:
        client.dispatch(label_drawing, x, earlier_label)
    client.dispatch(fine_tune_copy, x, 6)
    if later_label is not None:
        client.dispatch(relabel_drawing, small.train_images[0].tobytes(), later_label)
    assert undo(client).labeled_drawings.labels.tolist() == expected_labels


@pytest.mark.parametrize("undoable", [True, False])
def test_undo_restores_a_deleted_parent(client, model, x, undoable):
    client.add_model("Parent", model)
    parent_id = client.run.id
    client.dispatch(fine_tune_copy, x, 6)
    client.dispatch(delete_run, parent_id, undoable)
    np.testing.assert_equal(undo(client).model.parameters, model.parameters)
    assert (get_names(client), client.state.deleted_runs) == (["Parent"], ())


@pytest.mark.parametrize("is_restarted", [False, True])
def test_undo_restores_the_step_of_a_rewound_parent(client, restart_server, x, is_restarted):
    client.update_settings(epochs=4, learning_rate=0.5)
    client.train_run()
    client.update_state(rewind_step=(step := client.run.checkpoints[-2].step))
    expected_parameters = client.state.model.parameters
    assert client.dispatch(fine_tune_copy, x, 6).run.fine_tuning
    if is_restarted:
        client.context.save_all()
        client = restart_server()
    np.testing.assert_equal(undo(client).model.parameters, expected_parameters)
    assert client.state.displayed_step == step
    assert get_names(client) == (["Run 1", f"Run 1 at step {step}"] if is_restarted else ["Run 1"])
    assert not client.state.labeled_drawings


def test_undo_restores_the_step_and_accuracy_of_a_parent_that_has_trained_on(client, small, x):
    client.update_settings(epochs=20, learning_rate=0.5)
    client.dispatch(start_run)
    while client.run.step < 100 or client.run.source.curves[-1].step == client.run.step:
        client.advance_jobs()
    expected_model, step = client.state.model, client.run.step
    assert client.dispatch(fine_tune_copy, x, 6).run.fine_tuning
    client.finish_jobs()
    np.testing.assert_equal(undo(client).model.parameters, expected_model.parameters)
    assert (get_names(client), client.run.step) == (["Run 1", f"Run 1 at step {step}"], step)
    assert client.run.model.accuracy == np.mean(
        expected_model.predict(small.test_images) == small.test_labels
    )


def test_undo_keeps_a_descendant_which_can_itself_be_undone(client, model, small, x):
    client.add_model("Parent", model)
    first = client.dispatch(fine_tune_copy, x, 6).run
    second = client.dispatch(fine_tune_copy, x, 8).run
    client.dispatch(select_run, first.id)
    undo(client)
    assert get_names(client) == ["Parent", "Parent + 6 + 8"]
    client.dispatch(select_run, second.id)
    np.testing.assert_equal(undo(client).model.parameters, first.model.parameters)
    assert get_names(client) == ["Parent", "Parent + 6"]


@pytest.mark.parametrize("validation", [0.0, 0.2])
def test_a_taught_image_is_excluded_from_every_score(client, validation):
    client.update_settings(epochs=4, learning_rate=0.5, validation=validation)
    client.train_run()
    parent, examples = client.run.model, find_evaluation_set(client.state)
    index = np.flatnonzero(parent.predict(examples.images) != examples.labels)[0]
    client.dispatch(fine_tune_copy, examples.images[index] / np.float32(255), int(examples.labels[index]))
    before, after = (
        np.delete(version.predict(examples.images) == examples.labels, index).mean()
        for version in (parent, client.run.model)
    )
    record = client.run.fine_tuning
    assert (record.accuracy_before, record.accuracy_after, client.run.model.accuracy) == (
        before,
        after,
        after,
    )
    assert evaluate_model(client.state, find_evaluation_set(client.state)).accuracy == after


def test_a_taught_test_image_is_excluded_from_the_revealed_accuracy(client, small):
    client.update_settings(epochs=4, learning_rate=0.5, validation=0.2)
    client.train_run()
    index = np.flatnonzero(client.run.model.predict(small.test_images) != small.test_labels)[0]
    client.dispatch(fine_tune_copy, small.test_images[index] / np.float32(255), int(small.test_labels[index]))
    client.send_command("revealTestAccuracy", client.run.id)
    is_correct = client.run.model.predict(small.test_images) == small.test_labels
    assert is_correct[index]
    assert client.run.revealed_accuracy == np.delete(is_correct, index).mean()
