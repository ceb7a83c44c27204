"""The two commands that a phone can trigger: joining a room, and submitting a drawing."""

from collections.abc import Sequence

import numpy as np

from mnist_app.workspace.commands.room_commands import update_room
from mnist_app.workspace.labeled_drawings import quantize_pixels
from mnist_app.workspace.room import ROW_DTYPE, Room
from mnist_app.workspace.state import WorkspaceState
from mnist_app.workspace.workspace import BoundCommand, SlowCommand
from mnist_core import InputError
from mnist_core.recognition.normalization import crop_to_ink, make_glyph
from mnist_core.recognition.reading import read_ink
from mnist_core.recognition.strokes.ink import CANVAS_SIZE, Stroke, extract_ink

MAX_ROOM_DRAWINGS, MAX_DRAWINGS_PER_PHONE = 10_000, 100
MAX_DRAWING_STROKES, MAX_DRAWING_POINTS = 30, 2000
ROOM_CLOSED_MESSAGE = "This room is closed."


class SubmissionRejectedError(InputError):
    """The drawing is valid, but the room cannot accept it."""


def join_room(state: WorkspaceState) -> WorkspaceState:
    return update_room(state, join_count=state.room.join_count + 1) if state.room else state


def check_room_capacity(room: Room | None, phone: int) -> Room:
    if room is None or not room.is_open:
        raise SubmissionRejectedError(ROOM_CLOSED_MESSAGE)
    if len(room.rows) >= MAX_ROOM_DRAWINGS:
        raise SubmissionRejectedError(f"The wall is full: it holds {MAX_ROOM_DRAWINGS:,} drawings.")
    if np.count_nonzero(room.rows["phone"] == phone) >= MAX_DRAWINGS_PER_PHONE:
        raise SubmissionRejectedError(
            f"You have sent the maximum of {MAX_DRAWINGS_PER_PHONE} drawings. Thank you!"
        )
    return room


@SlowCommand
def submit_drawing(
    state: WorkspaceState, phone: int, serial: int, label: int, strokes: Sequence[Stroke]
) -> BoundCommand:
    """Add a drawing. It is covered unless the pretrained model reads it as one digit with confidence."""
    if len(strokes) > MAX_DRAWING_STROKES or sum(map(len, strokes)) > MAX_DRAWING_POINTS:
        raise InputError("That is too much ink for one digit. Clear it, and draw it again.")
    ink = extract_ink(strokes)
    if not (ink.glyphs and ink.full_image.any()):
        raise InputError("There is nothing on the canvas.")
    try:
        state.check_memory(ROW_DTYPE.itemsize)
    except InputError:
        raise SubmissionRejectedError("The server's memory is full just now. Try again later.") from None
    is_single = len(ink.glyphs) == 1  # Otherwise all the ink becomes one image, since one was requested.
    glyph = (
        ink.glyphs[0]
        if is_single
        else make_glyph(crop_to_ink(ink.full_image), (0, 0, CANVAS_SIZE, CANVAS_SIZE))
    )
    is_digit = is_single and read_ink(state.config.pretrained_run.model, ink).sure
    row = np.array([(quantize_pixels(glyph.pixels), label, phone, serial)], ROW_DTYPE)

    def append_row(state: WorkspaceState) -> WorkspaceState:
        room = check_room_capacity(state.room, phone)
        covered_ids = room.covered_ids if is_digit else room.covered_ids | {len(room.rows)}
        return update_room(state, rows=np.concatenate([room.rows, row]), covered_ids=covered_ids)

    return append_row
