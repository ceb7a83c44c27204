"""Which image and which hidden unit the Inside tab inspects."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

from mnist_app.workspace.evaluation_set import EvaluationSet, find_evaluation_set, get_test_set
from mnist_app.workspace.run import RunStatus
from mnist_app.workspace.state import InsideView, Tab, WorkspaceState
from mnist_core.dataset import scale_pixels
from mnist_core.network import Array


class Sample(NamedTuple):
    """One input image with the selected model's output."""

    x: Array  # (784,)
    probabilities: Array  # (10,)
    label: int | None  # the true digit, if known
    caption: str
    is_on_canvas: bool

    @property
    def prediction(self) -> int:
        return int(self.probabilities.argmax())


def get_example_set(state: WorkspaceState) -> EvaluationSet:
    return find_evaluation_set(state) or get_test_set(state)


def get_sample(state: WorkspaceState) -> Sample:
    """Return the selected digit on the canvas, or a dataset image if the canvas has none."""
    image, reading = state.canvas.content.image, state.read_canvas()
    if digit := state.canvas.get_selected_digit(reading):
        caption = image.caption if image else "Your drawing"
        if len(reading.digits) > 1:
            caption += f", digit {reading.digits.index(digit) + 1} of {len(reading.digits)}"
        label = image.label if image else None
        return Sample(digit.glyph.pixels.ravel(), digit.probabilities, label, caption, True)
    examples = get_example_set(state)
    x, caption = (
        scale_pixels(examples.images[0]),
        f"You have drawn no digit, so here is a {examples.split} image.",
    )
    return Sample(x, state.model.forward(x[None]).A2[0], int(examples.labels[0]), caption, False)


def get_sample_scope(state: WorkspaceState, sample: Sample) -> Hashable:
    """Identify the image, model and step. The step is omitted during training, so selections survive it."""
    is_changing = state.run.status == RunStatus.TRAINING and state.rewind_step is None
    return (
        sample.x.tobytes(),
        state.run.id,
        state.disabled_units,
        None if is_changing else state.displayed_step,
    )


@dataclass(frozen=True)
class UnitSelection:
    unit: int | None = None  # None for the unit that contributes most
    page: int | None = None  # None for the gallery page that contains `unit`
    sort_count: int = 0  # clicks on Sort


def get_unit_scope(state: WorkspaceState) -> Hashable:
    """A unit stays open for one drawing only, because it may be inactive for the next."""
    return state.canvas.content, state.canvas.selected_index, state.run.id


def open_unit(state: WorkspaceState, unit: int) -> WorkspaceState:
    if not 0 <= unit < state.run.source.parameters.b1.size:
        return state
    state = state.update_selection(UnitSelection, get_unit_scope(state), unit=unit, page=None)
    return replace(state, tab=Tab.INSIDE, inside_view=InsideView.UNITS)
