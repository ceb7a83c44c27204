import numpy as np
import pytest

from mnist_app.workspace.commands.room_commands import delete_room, train_with_room
from mnist_app.workspace.commands.training_commands import stop_runs
from mnist_core import InputError
from tests.app.phone import ONE, SCRIBBLE, draw_seven


def find_drawing_ids(rows, images):
    return [index for index, pixels in enumerate(rows["pixels"]) if (images == pixels).all(axis=1).any()]


def test_training_needs_two_drawings(client, audience):
    audience.submit_drawing()
    with pytest.raises(InputError, match="two drawings"):
        client.dispatch(train_with_room)


@pytest.mark.parametrize("phone_count", [1, 2, 5])
def test_no_drawing_and_no_phone_is_in_both_the_training_and_the_test_set(client, audience, phone_count):
    for index in range(9):
        audience.submit_drawing(7, draw_seven(index), phone=1 + index % phone_count)
    audience.submit_drawing(3, SCRIBBLE, phone=1)
    client.send_command("removeFromWall", 0)
    dataset, rows = client.dispatch(train_with_room).run.custom_dataset, client.state.room.rows
    train_ids, test_ids = (
        find_drawing_ids(rows, images) for images in (dataset.train_images, dataset.test_images)
    )
    assert train_ids and test_ids and sorted(train_ids + test_ids) == list(range(1, 9))
    assert phone_count == 1 or set(rows["phone"][train_ids]).isdisjoint(rows["phone"][test_ids])
    is_copy = (dataset.train_images == rows["pixels"][train_ids[0]]).all(axis=1)
    assert set(dataset.train_labels[is_copy]) == {7}
    assert client.state.room.training_ids == {dataset.name: set(train_ids)}


def test_two_clicks_start_one_run_even_if_both_are_prepared_first(client, audience):
    for _ in range(2):
        audience.submit_drawing()
    for command in [client.workspace.prepare_command(train_with_room) for _ in range(2)]:
        client.dispatch(command)
    assert len(client.dispatch(train_with_room).user_runs) == 1


def test_new_phones_do_not_change_the_split_and_the_held_out_half_is_the_test_set(client, audience, rng):
    client.update_settings(validation=0.1, hidden_units=2)
    first_phone, *other_phones = (1 + rng.permutation(8)).tolist()
    audience.submit_drawing(phone=first_phone)
    for drawing_count, phone in enumerate(other_phones, start=2):
        audience.submit_drawing(phone=phone)
        client.dispatch(train_with_room)
        client.dispatch(stop_runs)
        client.finish_jobs()
        assert client.state.room.training_ids[client.run.model.dataset_name] == set(
            range(0, drawing_count, 2)
        )
        assert client.run.model.scored_on == "test"


def test_a_wall_drawing_opens_in_the_lab(client, audience):
    audience.submit_drawing(1, ONE)
    client.send_command("showWallDrawing", 0)
    assert (client.state.tab, client.state.read_canvas().text) == ("Lab", "1")


def test_ink_with_two_digits_becomes_one_covered_drawing(client, audience):
    audience.submit_drawing(7, [[(20, 60), (110, 60), (50, 220)], [(170, 60), (260, 60), (200, 220)]])
    pixels = np.reshape(client.state.room.rows["pixels"], (28, 28))
    assert client.state.room.covered_ids == {0}
    assert pixels[:, :8].any() and pixels[:, -8:].any()


@pytest.mark.parametrize(
    "command",
    [
        *((name, 0) for name in ("uncoverDrawing", "removeFromWall", "showWallDrawing", "turnWallPage")),
        *((name,) for name in ("undoRemoval", "removeCoveredDrawings")),
    ],
)
def test_a_click_on_a_deleted_room_is_ignored(client, audience, command):
    client.dispatch(delete_room)
    client.send_command(*command)
    assert (client.state.room, client.state.tab, client.state.notification) == (None, "Lab", "")
