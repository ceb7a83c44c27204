import base64
import io

import numpy as np
import pytest

from mnist_app.persistence import snapshot
from mnist_app.ui.room.wall import build_wall
from mnist_app.workspace.commands.dataset_commands import import_dataset
from mnist_app.workspace.commands.fine_tuning_commands import fine_tune_copy
from mnist_app.workspace.commands.room_commands import remove_from_wall, train_with_room
from mnist_app.workspace.commands.training_commands import start_run, stop_runs
from mnist_core.export import dataset_csv
from tests.app.client import PRETRAINED_ID
from tests.app.phone import ONE, SCRIBBLE, SEVEN, draw_seven


def get_wall(client):
    return build_wall(client.state, client.state.room)


def get_tile_kinds(client):
    return [kind for *_, kind in get_wall(client)["tiles"]]


def get_score(client):
    return get_wall(client)["correctCount"], get_wall(client)["scoredCount"]


@pytest.fixture
def submit_four_drawings(audience):
    for label, strokes, phone in (7, SEVEN, 1), (2, SEVEN, 2), (3, SCRIBBLE, 3), (1, ONE, 1):
        assert audience.submit_drawing(label, strokes, phone) == 204


@pytest.fixture
def use_four_tiles_per_page(monkeypatch):
    for module in "room", "commands.room_commands":
        monkeypatch.setattr(f"mnist_app.workspace.{module}.WALL_PAGE_SIZE", 4)


def test_the_wall_marks_covers_and_counts_drawings(client, submit_four_drawings):
    assert get_wall(client)["tiles"][:2] == [(0, 7, 7, "correct"), (1, 2, 7, "incorrect")]
    assert get_tile_kinds(client)[2:] == ["covered", "correct"]
    assert (get_score(client), get_wall(client)["phones"]) == ((2, 3), "3 phones")


def test_the_score_follows_uncovering_removal_and_undo(client, submit_four_drawings):
    client.send_command("uncoverDrawing", 2)
    for _ in range(2):
        client.send_command("removeFromWall", 0)
    assert (get_tile_kinds(client), get_score(client)) == (["incorrect", "incorrect", "correct"], (1, 3))
    client.send_command("undoRemoval")
    assert (get_score(client), get_wall(client)["canUndo"]) == ((2, 4), False)


def test_undo_restores_everything_that_one_click_removed(client, submit_four_drawings):
    client.send_command("removeFromWall", 0)
    client.dispatch(remove_from_wall, 1, 3)
    for expected_count in 3, 4:
        client.send_command("undoRemoval")
        assert get_wall(client)["totalCount"] == expected_count


def test_undo_restores_each_click_in_order_after_a_restart(client, submit_four_drawings, restart_server):
    for drawing_ids in [2], [1, 3], [0]:
        client.dispatch(remove_from_wall, *drawing_ids)
    client.run_maintenance()
    restarted = restart_server()
    for expected_ids in [0], [0, 1, 3], [0, 1, 2, 3]:
        restarted.send_command("undoRemoval")
        assert restarted.state.room.wall_ids.tolist() == expected_ids


def test_clicks_on_undo_before_any_reply_restore_the_latest_removals(client, submit_four_drawings):
    for drawing_id in 3, 0, 1:
        client.send_command("removeFromWall", drawing_id)
    client.send_message(client.build_message(["undoRemoval"], ["undoRemoval"]))
    assert client.state.room.wall_ids.tolist() == [0, 1, 2]


def test_all_drawings_that_are_covered_at_the_click_are_removed_together(client, audience):
    for strokes in SCRIBBLE, SEVEN, SCRIBBLE:
        audience.submit_drawing(7, strokes)
    assert get_wall(client)["coveredCount"] == 2
    for _ in range(2):
        client.send_command("removeCoveredDrawings")
    assert (client.state.room.removals, get_wall(client)["coveredCount"]) == (((0, 2),), 0)


@pytest.mark.parametrize("seed", range(3))
def test_the_page_receives_every_visible_drawing_once(client, audience, use_four_tiles_per_page, seed):
    rng, cache, cached_wall = np.random.default_rng(seed), {}, None
    for name in rng.choice(["submit"] * 3 + ["turnWallPage"] * 2 + ["removeFromWall", "undoRemoval"], 80):
        if name == "submit":
            audience.submit_drawing(strokes=draw_seven(int(rng.integers(12))))
        else:
            choices = [-1, 1] if name == "turnWallPage" else 1 + len(client.state.room.rows)
            arguments = [] if name == "undoRemoval" else [int(rng.choice(choices))]
            client.send_message(client.build_message((name, *arguments), cachedWall=cached_wall))
        for _ in range(3):  # messages, as wall.js sends them; a restored drawing needs all three
            wall = get_wall(client)
            ids = [tile[0] for tile in wall["tiles"]]
            assert name == "undoRemoval" or cache.keys().isdisjoint(wall["uncachedIds"])
            pixels = np.frombuffer(base64.b64decode(wall["pixels"]), np.uint8).reshape(-1, 784)
            cache |= dict(zip(wall["uncachedIds"], pixels, strict=True))
            cache = {index: cache[index] for index in ids if index in cache}
            cached_wall = [wall["code"], ids[0], ids[-1]] if ids and len(cache) == len(ids) else None
            client.send_message(client.build_message(cachedWall=cached_wall))
        assert len(ids) == min(4, wall["totalCount"])
        assert all(
            np.allclose(cache[index], client.state.room.rows["pixels"][index], atol=1) for index in ids
        )


def test_paging_reaches_every_drawing_and_returns_to_the_newest(client, audience, use_four_tiles_per_page):
    for _ in range(10):
        audience.submit_drawing()
    first_ids = []
    for page_offset in -1, -1, -1, 1, 1:
        client.send_command("turnWallPage", page_offset)
        first_ids.append(get_wall(client)["tiles"][0][0])
    audience.submit_drawing()
    assert (first_ids, get_wall(client)["tiles"][-1][0]) == ([2, 0, 0, 4, 6], 10)


def test_the_wall_follows_training_and_rewinding(client, audience):
    for label in range(10):
        audience.submit_drawing(label, ONE)
    client.update_settings(epochs=8, init_scale=0.0001, learning_rate=0.5)
    client.dispatch(start_run)
    client.advance_jobs()
    initial_kinds = get_tile_kinds(client)
    client.finish_jobs()
    assert get_tile_kinds(client).index("correct") == 1 != initial_kinds.index("correct")
    client.send_command("rewindRun", 0)
    assert get_tile_kinds(client) == initial_kinds


def test_a_run_is_not_scored_on_its_own_training_drawings(client, audience):
    for index in range(5):
        audience.submit_drawing(7, draw_seven(index))
    client.dispatch(train_with_room)
    assert [kind == "trained-on" for kind in get_tile_kinds(client)] == [True, False, True, False, True]
    assert get_wall(client)["scoredCount"] == 2
    client.send_command("selectRun", PRETRAINED_ID)
    assert get_wall(client)["scoredCount"] == 5


def test_two_runs_whose_splits_have_the_same_size_are_each_scored_on_their_own(client, audience):
    for index in range(4):
        audience.submit_drawing(7, draw_seven(index), phone=1)
    first_run_id = client.dispatch(train_with_room).run.id
    client.dispatch(stop_runs)
    client.finish_jobs()
    client.send_command("removeFromWall", 0)
    client.dispatch(train_with_room)
    assert [kind == "trained-on" for kind in get_tile_kinds(client)] == [True, False, True]
    client.send_command("selectRun", first_run_id)
    assert [kind == "trained-on" for kind in get_tile_kinds(client)] == [False, True, False]


def test_a_run_is_not_scored_on_drawings_that_it_got_from_an_exported_file(client, audience):
    for index in range(4):
        audience.submit_drawing(7, draw_seven(index))
    rows = client.state.room.rows[:3]
    client.dispatch(import_dataset, [io.BytesIO(dataset_csv(rows["pixels"], rows["label"]).encode())], [])
    client.dispatch(start_run)
    assert (get_tile_kinds(client)[:3], get_wall(client)["scoredCount"]) == (["trained-on"] * 3, 1)


def test_a_fine_tuned_copy_is_not_scored_on_its_drawing(client, audience):
    client.update_settings(epochs=8)
    client.train_run()
    audience.submit_drawing(7, ONE)  # A drawing that is already read correctly would not be taught.
    audience.submit_drawing()
    client.send_command("showWallDrawing", 0)
    client.dispatch(fine_tune_copy, client.state.read_canvas().digits[0].glyph.pixels.ravel(), 7)
    assert (get_tile_kinds(client)[0], get_wall(client)["scoredCount"]) == ("trained-on", 1)


def test_the_wall_is_unchanged_after_a_restart(client, audience, restart_server, monkeypatch):
    monkeypatch.setattr(snapshot, "ROOM_BLOCK_SIZE", 2)
    for strokes in SEVEN, SCRIBBLE, ONE, SCRIBBLE, SEVEN:
        audience.submit_drawing(7, strokes)
        client.run_maintenance()
    client.send_command("removeFromWall", 2)
    client.send_command("uncoverDrawing", 3)
    client.dispatch(train_with_room)
    client.finish_jobs()
    client.run_maintenance()
    assert get_wall(restart_server()) == get_wall(client)
