import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from mnist_app.workspace.commands.canvas_commands import load_picture, show_example
from mnist_app.workspace.commands.fine_tuning_commands import fine_tune_copy
from mnist_app.workspace.commands.playback_commands import request_step, toggle_training
from mnist_app.workspace.commands.run_commands import add_and_select_run
from mnist_app.workspace.commands.training_commands import set_learning_rate, start_run, stop_runs
from mnist_app.workspace.labeled_drawings import LabeledDrawings
from mnist_app.workspace.run import FineTuneRecord, Run
from mnist_core import Settings, load_model
from mnist_core.serialization.model_file import serialize_model
from tests.app.client import KEY, PRETRAINED_ID

SETTINGS = Settings(epochs=2, train_images=1000, hidden_units=8, optimiser="momentum", distortion=0.5)


@pytest.fixture(autouse=True)
def use_mnist(client):
    client.update_state(settings=SETTINGS, custom_dataset=None)


@pytest.fixture
def directory(client):
    return client.registry.store.get_directory(KEY)


@pytest.fixture
def paused_parameters(client):
    """Save a run that is paused at step 6 and had its learning rate changed."""
    for learning_rate in [0.1] * 3 + [0.3] * 3:
        client.dispatch(set_learning_rate, client.dispatch(request_step).run.id, learning_rate)
        client.finish_jobs()
    client.run_maintenance()
    return client.run.model.parameters


def test_runs_settings_and_drawings_are_restored(client, restart_server, mnist):
    for name in "<b>Ünï</b>/..", "Second":
        client.train_run()
        client.send_command("renameRun", client.run.id, name)
    client.send_command("selectRun", PRETRAINED_ID)
    client.dispatch(fine_tune_copy, mnist.train_images[0] / np.float32(255), 3)
    client.send_command("selectRun", 1)
    client.run_maintenance()
    original, restored = client.state, restart_server().state
    assert (restored.settings, restored.run.name) == (SETTINGS, "<b>Ünï</b>/..")
    assert restored.labeled_drawings == original.labeled_drawings
    assert restored.user_runs[2].fine_tuning
    for expected, run in zip(original.user_runs, restored.user_runs, strict=True):
        assert (run.name, run.color) == (expected.name, expected.color)
        assert (run.fine_tuning or ())[:4] == (expected.fine_tuning or ())[:4]
        assert (run.status, run.model.curves) == ("Finished", expected.model.curves)
        np.testing.assert_equal(run.model.parameters, expected.model.parameters)
    assert "can no longer be rewound" in restored.notification


def test_run_names_and_ids_continue_after_a_restart(client, restart_server):
    client.train_run()
    client.add_model("Uploaded", client.run.model)
    client.run_maintenance()
    run = restart_server().dispatch(start_run).run
    assert (run.name, run.id) == ("Run 2", 3)


def test_a_training_run_is_restored_as_paused_and_reaches_the_same_result(client, restart_server):
    client.dispatch(start_run)
    client.advance_jobs(6)
    client.run_maintenance()
    restored = restart_server()
    assert (restored.run.status, restored.run.step) == ("Paused", 5)
    assert "Run 1 was interrupted at step 5" in restored.state.notification
    restored.dispatch(toggle_training, "Resume")
    for owner in client, restored:
        owner.finish_jobs()
    assert restored.run.status == "Finished"
    np.testing.assert_equal(restored.run.model.parameters, client.run.model.parameters)


@pytest.mark.parametrize("whitening", [0, 32])
def test_a_run_between_curve_points_has_the_step_and_accuracy_of_its_weights(
    client, restart_server, mnist, whitening
):
    images, labels = mnist.test_images[:500], mnist.test_labels[:500]
    dataset = replace(mnist, name="mine.csv", test_images=images, test_labels=labels)
    settings = Settings(epochs=1, train_images=2000, batch_size=4, init_scale=0.3, whitening=whitening)
    client.dispatch(start_run, dataset, settings)
    client.advance_jobs(69)
    assert client.run.source.curves[-1].step < client.run.step == 68
    client.run_maintenance()
    model = restart_server().run.model
    assert (model.curves[-1].step, model.curves[-1].epoch) == (68, 68 / 500)
    assert model.accuracy == np.mean(model.predict(images) == labels) != client.run.model.accuracy


def test_a_learning_rate_that_no_step_has_used_is_restored(client, paused_parameters, restart_server):
    client.dispatch(set_learning_rate, client.run.id, 0.02)
    client.run_maintenance()
    restored = restart_server()
    restored.dispatch(request_step)
    restored.finish_jobs()
    assert [change.learning_rate for change in restored.run.model.rate_changes][-2:] == [0.3, 0.02]


@pytest.mark.parametrize(("is_parent_deleted", "expected_file_count"), [(False, 0), (True, 1)])
def test_the_parent_of_a_fine_tuning_is_restored_and_stored_once(
    client, restart_server, directory, pretrained, is_parent_deleted, expected_file_count
):
    client.train_run()
    parent = client.run
    record = FineTuneRecord(parent.id, LabeledDrawings(), 0.5, 0.6, parent.model, previous_label=0)
    client.dispatch(add_and_select_run, replace(Run.from_model("Taught", pretrained), fine_tuning=record))
    if is_parent_deleted:
        client.send_command("deleteRun", parent.id)
    client.run_maintenance()
    restored = restart_server().run.fine_tuning
    assert (restored.previous_label, len(list(directory.glob("parent-*")))) == (0, expected_file_count)
    np.testing.assert_equal(restored.parent_model.parameters, parent.model.parameters)


@pytest.mark.parametrize("kind", ["strokes", "example", "photo"])
def test_the_canvas_is_restored(client, restart_server, mnist, kind):
    if kind == "strokes":
        client.send_command("addStroke", [(80, 60.5), (200, 60), (120, 240)])
    elif kind == "example":
        client.dispatch(show_example, index=0)
    else:
        paper = np.pad(255 - np.hstack(mnist.test_images[:2].reshape(2, 28, 28)), 20, constant_values=255)
        Image.fromarray(paper).resize((480, 340)).save(photo := io.BytesIO(), "png")
        client.dispatch(load_picture, photo)
    client.run_maintenance()
    original, restored = client.state, restart_server().state
    assert restored.read_canvas().text == ("72" if kind == "photo" else "7")
    assert restored.canvas.content.strokes == original.canvas.content.strokes
    if expected := original.canvas.content.image:
        image = restored.canvas.content.image
        assert (image.caption, image.label) == (expected.caption, expected.label)
        np.testing.assert_equal(np.asarray(image.ink.picture), np.asarray(expected.ink.picture))
        np.testing.assert_equal(*([vars(glyph) for glyph in ink.glyphs] for ink in (image.ink, expected.ink)))


def test_a_truncated_canvas_file_loses_only_the_canvas(client, restart_server, directory, pretrained):
    client.add_model("Mine", pretrained)
    client.dispatch(show_example)
    client.run_maintenance()
    (path,) = directory.glob("canvas-*")
    path.write_bytes(path.read_bytes()[:200])
    restored = restart_server()
    assert "your canvas is damaged" in restored.state.notification
    assert restored.run.name == "Mine"


def test_a_training_run_without_its_dataset_is_restored_as_stopped(client, restart_server, small):
    client.update_state(custom_dataset=replace(small, name="mine.csv"))
    client.dispatch(start_run)
    client.advance_jobs(6)
    client.run_maintenance()
    restored = restart_server().state
    assert (restored.run.status, restored.run.step, restored.jobs) == ("Stopped", 5, {})
    assert "Run 1 was cut short" in restored.notification
    np.testing.assert_equal(restored.model.parameters, client.state.model.parameters)


def test_a_paused_run_resumes_after_a_restart_with_the_same_result(client, paused_parameters, restart_server):
    restored = restart_server()
    assert (restored.run.status, restored.run.step) == ("Paused", 6)
    for owner in client, restored:
        owner.dispatch(toggle_training, "Resume")
        owner.finish_jobs()
    assert restored.run.status == "Finished"
    np.testing.assert_equal(restored.run.model.parameters, client.run.model.parameters)


def test_a_run_that_is_stopped_during_its_replay_keeps_its_saved_weights(paused_parameters, restart_server):
    restored = restart_server()
    restored.advance_jobs(3)
    restored.dispatch(stop_runs)
    restored.finish_jobs()
    assert (restored.run.status, restored.run.step) == ("Stopped", 6)
    np.testing.assert_equal(restored.run.model.parameters, paused_parameters)


def test_a_run_whose_replay_differs_stops_with_its_saved_weights(
    paused_parameters, restart_server, directory
):
    (path,) = directory.glob("run-*")
    path.write_bytes(serialize_model(replace(load_model(path), rate_changes=())))
    restored = restart_server()
    restored.finish_jobs()
    assert restored.run.status == "Stopped"
    np.testing.assert_equal(restored.run.model.parameters, paused_parameters)


def test_the_notification_names_a_dataset_that_is_no_longer_loaded(client, restart_server, small):
    client.update_state(custom_dataset=replace(small, name="mine.csv"))
    client.run_maintenance()
    assert "mine.csv is no longer loaded" in restart_server().state.notification


@pytest.mark.parametrize(
    ("fault", "expected_text", "expected_names"),
    [("model", "Run 1 is damaged", ["Run 2"]), ("index", "damaged", []), ("version", "newer", [])],
)
def test_damaged_files_are_reported_and_never_overwritten(
    client, restart_server, directory, fault, expected_text, expected_names
):
    for _ in range(2):
        client.train_run()
    client.run_maintenance()
    index = json.loads((directory / "index.json").read_text())
    name, content = {
        "model": (index["runs"][0]["file"], "PK"),
        "index": ("index.json", "{"),
        "version": ("index.json", json.dumps(index | {"format_version": 9})),
    }[fault]
    (directory / name).write_text(content)
    expected_files = {path: path.read_bytes() for path in directory.iterdir()}

    restored = restart_server()
    assert expected_text in restored.state.notification
    assert [run.name for run in restored.state.user_runs] == expected_names
    restored.update_state(full_speed=not restored.state.full_speed)
    restored.run_maintenance()
    assert {path: path.read_bytes() for path in directory.iterdir()} == expected_files


@pytest.mark.parametrize("length", [0, 5, 100, 500])
def test_a_truncated_room_file_is_reported(client, audience, restart_server, directory, length):
    audience.submit_drawing()
    client.run_maintenance()
    (path,) = directory.glob("room-*")
    path.write_bytes(path.read_bytes()[:length])
    restored = restart_server().state
    assert "your room is damaged" in restored.notification
    assert (restored.room, restored.tab) == (None, "Lab")
