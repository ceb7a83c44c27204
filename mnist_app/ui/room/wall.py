"""Data for the wall: a room's drawings, scored by the selected model."""

from typing import TypedDict

import numpy as np

from mnist_app.formatting import format_count
from mnist_app.ui.common.component import encode_pixels
from mnist_app.ui.common.run_labels import describe_modifications
from mnist_app.workspace.commands.audience_commands import MAX_ROOM_DRAWINGS
from mnist_app.workspace.room import Room
from mnist_app.workspace.state import WorkspaceState
from mnist_core.dataset import scale_pixels
from mnist_core.network import Labels


class WallData(TypedDict):
    code: str
    modelLabel: str
    correctCount: int
    scoredCount: int
    notes: list[str]
    phones: str
    totalCount: int
    coveredCount: int
    olderCount: int  # drawings before this page
    tiles: list[tuple[int, int, int, str]]  # id, label, prediction, CSS class
    uncachedIds: list[int]
    pixels: str  # of `uncachedIds`
    canUndo: bool


def build_wall(state: WorkspaceState, room: Room) -> WallData:
    run, labels, predictions = state.run, room.rows["label"], _predict_drawings(state, room)
    training_ids = room.training_ids.get(run.source.dataset_name, frozenset())
    if run.fine_tuning:
        training_ids |= room.find_drawings(run.fine_tuning.drawings.label_by_pixels)
    scored_ids = np.setdiff1d(room.digit_ids, np.array(list(training_ids), int), assume_unique=True)

    def build_tile(index: int) -> tuple[int, int, int, str]:
        label, prediction = int(labels[index]), int(predictions[index])
        kind = "trained-on" if index in training_ids else "correct" if prediction == label else "incorrect"
        return index, label, prediction, "covered" if index in room.covered_ids else kind

    page_ids = room.page_ids.tolist()
    uncached_ids = [index for index in page_ids if index not in room.client_cached_ids]
    return WallData(
        code=room.code,
        modelLabel=", ".join([run.name, *describe_modifications(state)]),
        correctCount=int((predictions[scored_ids] == labels[scored_ids]).sum()),
        scoredCount=len(scored_ids),
        notes=_build_notes(state, room, len(scored_ids)),
        phones=format_count(len(np.unique(room.rows["phone"][room.wall_ids])), "phone"),
        totalCount=len(room.wall_ids),
        coveredCount=len(room.wall_ids) - len(room.digit_ids),
        olderCount=int(np.searchsorted(room.wall_ids, page_ids[0])) if page_ids else 0,
        tiles=list(map(build_tile, page_ids)),
        uncachedIds=uncached_ids,
        pixels=encode_pixels(scale_pixels(room.rows["pixels"][uncached_ids])),
        canUndo=bool(room.removals),
    )


def _predict_drawings(state: WorkspaceState, room: Room) -> Labels:
    """Return the prediction for every row. While the model is unchanged, only new rows are computed."""
    key, size = (state.model, room.code), max(MAX_ROOM_DRAWINGS, len(room.rows))
    predictions = state.cache.get_or_compute("wall predictions", key, lambda: np.full(size, -1, np.int8))
    if len(new_ids := np.flatnonzero(predictions[: len(room.rows)] < 0)):
        predictions[new_ids] = state.model.predict(room.rows["pixels"][new_ids])
    return predictions


def _build_notes(state: WorkspaceState, room: Room, scored_count: int) -> list[str]:
    """Return a reference accuracy, and the drawings that the score excludes."""
    model, notes = state.full_model, []
    if model.is_trained_on_mnist and model.test_accuracy is not None and not state.disabled_units:
        notes.append(f"{model.test_accuracy:.1%} of MNIST's test images")
    digit_count = len(room.digit_ids)
    counts = {"that it learned from": digit_count - scored_count, "covered": len(room.wall_ids) - digit_count}
    if excluded := ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count):
        notes.append(f"not counted: {excluded}")
    return notes
