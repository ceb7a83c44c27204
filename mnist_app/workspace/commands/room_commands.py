"""The presenter's commands for a room. Each does nothing if the room has been deleted."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from mnist_app.workspace.commands.canvas_commands import show_image
from mnist_app.workspace.commands.training_commands import start_run
from mnist_app.workspace.room import WALL_PAGE_SIZE, DrawingIds, Room
from mnist_app.workspace.state import Tab, WorkspaceState
from mnist_app.workspace.workspace import BoundCommand, SlowCommand
from mnist_core import Dataset, InputError

# The room's drawings are repeated until they make up this fraction of the training set, to have an effect.
ROOM_DATA_FRACTION = 0.1
MAX_COPIES = 50  # More copies of a drawing only make the network memorize it.


def update_room(state: WorkspaceState, **changes: Any) -> WorkspaceState:
    return replace(state, room=replace(state.room, **changes)) if state.room else state


def open_room(state: WorkspaceState) -> WorkspaceState:
    return replace(state, room=replace(state.room or Room(), is_open=True), tab=Tab.ROOM)


def close_room(state: WorkspaceState) -> WorkspaceState:
    return update_room(state, is_open=False)


def delete_room(state: WorkspaceState) -> WorkspaceState:
    return replace(state, room=None, tab=Tab.LAB)


def uncover_drawing(state: WorkspaceState, drawing_id: int) -> WorkspaceState:
    return update_room(state, covered_ids=state.room.covered_ids - {drawing_id}) if state.room else state


def remove_from_wall(state: WorkspaceState, *drawing_ids: int) -> WorkspaceState:
    if state.room is None or not (ids := np.intersect1d(state.room.wall_ids, drawing_ids).tolist()):
        return state
    return update_room(state, removals=(*state.room.removals, tuple(ids)))


def remove_covered_drawings(state: WorkspaceState) -> WorkspaceState:
    return remove_from_wall(state, *state.room.covered_ids) if state.room else state


def undo_removal(state: WorkspaceState) -> WorkspaceState:
    """Restore the drawings that the most recent click removed."""
    return update_room(state, removals=state.room.removals[:-1]) if state.room else state


def turn_wall_page(state: WorkspaceState, page_offset: int) -> WorkspaceState:
    if (room := state.room) is None or not len(ids := room.wall_ids):
        return state
    end = max(0, int(np.searchsorted(ids, room.page_ids[-1])) + 1 + page_offset * WALL_PAGE_SIZE)
    return update_room(state, page_end_id=int(ids[end]) if max(end, WALL_PAGE_SIZE) < len(ids) else None)


def show_wall_drawing(state: WorkspaceState, drawing_id: int) -> WorkspaceState:
    if state.room is None or not 0 <= drawing_id < len(state.room.rows):
        return state
    row = state.room.rows[drawing_id]
    state = show_image(state, row["pixels"], int(row["label"]), f"From the room · asked for {row['label']}")
    return replace(state, tab=Tab.LAB)


def split_room(room: Room) -> tuple[DrawingIds, DrawingIds]:
    """Return the training and test ids. Every second phone is held out, so test writers are unseen.

    With only one phone, every second drawing is held out.
    """
    ids = room.digit_ids
    phones = room.rows["phone"][ids].tolist()
    ranks = {phone: rank for rank, phone in enumerate(dict.fromkeys(phones))}  # stable as new phones join
    is_test = np.array([ranks[phone] for phone in phones] if len(ranks) > 1 else range(len(ids))) % 2 == 1
    return ids[~is_test], ids[is_test]


def _name_dataset(room: Room, training_ids: frozenset[int], base_name: str) -> str:
    """The wall finds a run's training drawings by its dataset's name, so each split needs its own name."""
    name = f"room {room.code}, {len(training_ids):,} mixed into {base_name}"
    candidates = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
    return next(name for name in candidates if room.training_ids.get(name, training_ids) == training_ids)


@SlowCommand
def train_with_room(state: WorkspaceState) -> BoundCommand:
    """Start a run on the loaded training set plus half of the room's drawings, and test on the other half."""
    if (room := state.room) is None or state.controlled_runs:  # the second click of a double click
        return lambda state: state
    train_ids, test_ids = split_room(room)
    if not len(test_ids):
        raise InputError("The room needs two drawings at least: one to learn from, and one to hold back.")
    base, images, labels = state.dataset, room.rows["pixels"], room.rows["label"]
    copy_count = int(np.clip(ROOM_DATA_FRACTION * len(base.train_labels) / len(train_ids), 1, MAX_COPIES))
    repeated_ids = np.tile(train_ids, copy_count)
    state.check_memory(base.train_images.nbytes + images[repeated_ids].nbytes)
    # Spread the copies evenly, because the setting `train_images` takes only the first rows.
    positions = np.linspace(0, len(base.train_labels), len(repeated_ids), dtype=int)
    training_ids = frozenset(train_ids.tolist())
    dataset = Dataset(
        np.insert(base.train_images, positions, images[repeated_ids], axis=0),
        np.insert(base.train_labels, positions, labels[repeated_ids]),
        images[test_ids],
        labels[test_ids],
        _name_dataset(room, training_ids, base.name),
    )

    def start(state: WorkspaceState) -> WorkspaceState:
        if state.controlled_runs:  # Another command started a run while the dataset was being built.
            return state
        state = update_room(state, training_ids=room.training_ids | {dataset.name: training_ids})
        return start_run(state, dataset, replace(state.next_settings, validation=0))

    return start
