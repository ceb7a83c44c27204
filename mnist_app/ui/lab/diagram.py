"""Data for the network diagram: the input, a column of hidden units, their contributions and the answer."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal, TypedDict
from weakref import WeakKeyDictionary

import numpy as np

from mnist_app.formatting import format_probability
from mnist_app.ui.common.component import encode_pixels
from mnist_app.ui.common.run_labels import describe_modifications
from mnist_app.workspace.state import WorkspaceState
from mnist_core import Model, Reading, load_mnist
from mnist_core.analysis import attribution
from mnist_core.network import Array
from mnist_core.recognition.normalization import resize_image
from mnist_core.recognition.reading import Digit

MAX_FULLY_SHOWN_UNITS = 16
ROW_COUNT = 7  # for a larger layer; more rows would shrink the images
HYSTERESIS = 1.3  # A unit keeps its row until another's score is this many times higher.
MAX_THUMBNAIL_PIXELS = 64
MIN_RELIABLE_ACCURACY = 0.9  # Below this, low confidence reflects the model instead of the drawing.

# Encoded weights and mean input by unit. Workspaces share it, since most of them use a built-in model.
_unit_images: WeakKeyDictionary[Model, dict[int, tuple[str, str]]] = WeakKeyDictionary()


class Answer(TypedDict):
    kind: Literal["blank", "confident", "uncertain", "rejected"]  # "rejected" if the ink resembles no digit
    text: str
    probabilities: list[float]  # of the last digit
    caption: str
    details: str


class ForwardPass(TypedDict):
    pixels: str
    activations: list[float]  # by row, from 0 to 1
    contributions: list[list[float]]  # by row and digit, from -1 to 1
    otherUnitsFraction: float | None  # of the positive contributions to the prediction
    probabilities: list[float]
    stages: list[tuple[str, int, str]]  # name, width and pixels of each normalization stage


class DiagramData(TypedDict):
    runName: str
    modifications: str
    unitCount: int
    units: list[int]  # by row
    disabledUnits: list[int]
    answer: Answer
    forwardPass: ForwardPass | None  # for the selected digit


def build_diagram(state: WorkspaceState, reading: Reading) -> DiagramData:
    digit = state.canvas.get_selected_digit(reading)
    units = select_units(state, digit)
    return DiagramData(
        runName=state.run.name,
        modifications=", ".join(describe_modifications(state)),
        unitCount=state.model.hidden_units,
        units=units,
        disabledUnits=[unit for unit in units if unit in state.disabled_units],
        answer=_build_answer(state, reading),
        forwardPass=_build_forward_pass(state, digit, units) if digit else None,
    )


@dataclass
class _RowAssignment:
    units: tuple[int, ...] = ()
    trigger: Hashable = None  # the input for which `units` were selected


def select_units(state: WorkspaceState, digit: Digit | None) -> list[int]:
    """Return each row's unit. Rows change only when a stroke ends or the run's status changes."""
    model, canvas, run = state.model, state.canvas, state.run
    if model.hidden_units <= MAX_FULLY_SHOWN_UNITS:
        return list(range(model.hidden_units))
    rows = state.cache.get_or_compute("diagram rows", (run.id, run.is_initializing), _RowAssignment)
    current, trigger = list(rows.units), (canvas.content, canvas.selected_index, canvas.normalize, run.status)
    if not current or (digit and not canvas.active_stroke and trigger != rows.trigger):
        if digit:
            scores = attribution.compute_unit_contributions(model, digit.glyph.pixels.ravel())
        else:
            scores = attribution.compute_unit_norms(model)
        scores[current] *= HYSTERESIS
        top_units = np.argsort(-scores, kind="stable")[:ROW_COUNT].tolist()
        new_units = (unit for unit in top_units if unit not in current)
        current = [unit if unit in top_units else next(new_units) for unit in current] or top_units
        rows.units, rows.trigger = tuple(current), None if canvas.active_stroke else trigger
    return current


def build_unit_images(state: WorkspaceState, units: list[int]) -> list[tuple[str, str]]:
    model = state.full_model
    images = _unit_images.setdefault(model, {})
    if missing_units := [unit for unit in units if unit not in images]:
        dataset = state.find_dataset(state.run) or load_mnist()
        mean_inputs = attribution.compute_mean_inputs(model, dataset.train_images, missing_units)
        for unit, mean_input in zip(missing_units, mean_inputs, strict=True):
            images[unit] = encode_pixels(model.parameters.W1[:, unit], signed=True), encode_pixels(mean_input)
    return [images[unit] for unit in units]


def _build_answer(state: WorkspaceState, reading: Reading) -> Answer:
    answer = Answer(kind="blank", text=reading.text, probabilities=[], caption="waiting for ink", details="")
    if not reading.digits:
        return answer
    answer["kind"] = "confident" if reading.sure else "uncertain"
    answer["probabilities"] = reading.digits[-1].probabilities.tolist()
    answer["caption"] = f"probability {format_probability(min(digit.confidence for digit in reading.digits))}"
    if (accuracy := state.model.accuracy) is not None and accuracy < MIN_RELIABLE_ACCURACY:
        answer["kind"] = "uncertain"
        answer["details"] = f"This network misreads {1 - accuracy:.0%} of digits."
    elif not reading.sure and state.model.outcome != "training":
        answer["kind"] = "rejected"
        answer["caption"] = f"best guess {' '.join(reading.text.splitlines())[:24]}"
    if other_runs := [run for run in state.experiment_runs if run is not state.run]:
        lines = (f"“{run.name}” reads {state.read_canvas(run.model).text[:8]}" for run in other_runs)
        answer["details"] = "\n".join(lines)
    return answer


def _build_forward_pass(state: WorkspaceState, digit: Digit, units: list[int]) -> ForwardPass:
    model, glyph, x = state.model, digit.glyph, digit.glyph.pixels.ravel()
    activations = model.forward(x[None]).A1[0]
    contributions = activations[units, None] * model.parameters.W2[units]
    support = attribution.compute_unit_contributions(model, x).clip(min=0)
    ink, _ = state.detect_ink()
    stages = {"ink": ink.full_image, "crop": glyph.crop, "scale": glyph.scaled, "centre": glyph.pixels}
    return ForwardPass(
        pixels=encode_pixels(x),
        activations=_round_values(activations[units] / max(activations.max(), 1.0)),
        contributions=_round_values(contributions / max(np.abs(contributions).max(), 1e-20)),
        otherUnitsFraction=float(1 - support[units].sum() / support.sum()) if support.any() else None,
        probabilities=_round_values(digit.probabilities, 4),
        stages=[_build_thumbnail(*stage) for stage in stages.items()] if state.canvas.show_steps else [],
    )


def _round_values(values: Array, decimals: int = 2) -> list[Any]:
    return values.astype(float).round(decimals).tolist()


def _build_thumbnail(name: str, image: Array) -> tuple[str, int, str]:
    scale = min(1, MAX_THUMBNAIL_PIXELS / max(image.shape))
    height, width = (max(1, round(length * scale)) for length in image.shape)
    return name, width, encode_pixels(resize_image(image.astype(np.float32), width, height))
