"""Commands that edit the canvas."""

import random
from dataclasses import replace
from typing import Any, BinaryIO

from mnist_app.workspace.canvas import CanvasContent, StaticImage
from mnist_app.workspace.evaluation_set import EvaluationSet, get_test_set
from mnist_app.workspace.state import WorkspaceState
from mnist_app.workspace.workspace import BoundCommand, SlowCommand
from mnist_core.dataset import Images, scale_pixels
from mnist_core.recognition.normalization import wrap_preprocessed_image
from mnist_core.recognition.strokes.ink import Stroke
lazy from mnist_core.pictures import ink_from_picture


def update_canvas(state: WorkspaceState, **changes: Any) -> WorkspaceState:
    return replace(state, canvas=replace(state.canvas, **changes))


def set_canvas_content(state: WorkspaceState, content: CanvasContent) -> WorkspaceState:
    return replace(state, canvas=state.canvas.set_content(content))


def add_stroke(state: WorkspaceState, stroke: Stroke) -> WorkspaceState:
    content = CanvasContent((*state.canvas.content.strokes, stroke))
    return update_canvas(set_canvas_content(state, content), active_stroke=None)


def clear_canvas(state: WorkspaceState) -> WorkspaceState:
    return set_canvas_content(state, CanvasContent())


def undo_canvas_edit(state: WorkspaceState) -> WorkspaceState:
    return replace(state, canvas=state.canvas.undo_edit())


def select_digit(state: WorkspaceState, index: int) -> WorkspaceState:
    return update_canvas(state, selected_index=max(-1, index))


def show_image(state: WorkspaceState, pixels: Images, label: int, caption: str) -> WorkspaceState:
    image = StaticImage(wrap_preprocessed_image(scale_pixels(pixels)), caption, label)
    return set_canvas_content(state, CanvasContent(image=image))


def show_example(
    state: WorkspaceState, examples: EvaluationSet | None = None, index: int | None = None
) -> WorkspaceState:
    """Put a labeled image on the canvas: by default, a random test image."""
    examples = examples or get_test_set(state)
    index = random.randrange(len(examples.labels)) if index is None else index
    label = int(examples.labels[index])
    caption = f"{examples.split.capitalize()} image {index:,} · true label {label}"
    return show_image(state, examples.images[index], label, caption)


@SlowCommand
def load_picture(_: WorkspaceState, file: BinaryIO) -> BoundCommand:
    ink = ink_from_picture(file)
    image = StaticImage(ink, "" if ink.glyphs else "No ink found in this picture")
    return lambda state: set_canvas_content(state, CanvasContent(image=image))
