"""Commands for "Teach it": fine-tune a copy of the selected model on a labeled drawing, and undo that."""

import re
from dataclasses import replace

import numpy as np

from mnist_app.formatting import format_probability
from mnist_app.workspace.commands import run_commands
from mnist_app.workspace.commands.dataset_commands import label_drawing, relabel_drawing, remove_drawing
from mnist_app.workspace.labeled_drawings import LabeledDrawings, quantize_pixels
from mnist_app.workspace.run import FineTuneRecord, Run
from mnist_app.workspace.state import WorkspaceState
from mnist_app.workspace.workspace import BoundCommand, SlowCommand
from mnist_core import Dataset, InputError, Model
from mnist_core.analysis.fine_tuning import MIN_LEARNED_PROBABILITY, append_metrics, fine_tune
from mnist_core.dataset import scale_pixels
from mnist_core.network import Array

COPY_NAME_SUFFIX = re.compile(r" \+ \d( \(\d+\))?$")  # the label, and any number that makes the name unique


@SlowCommand
def fine_tune_copy(state: WorkspaceState, x: Array, label: int, run_id: int | None = None) -> BoundCommand:
    """Label `x`, and add and select a copy, with all units enabled, that reads `x` as `label`.

    `run_id` is the run that the page showed. By the second click of a double click, it is no longer selected.
    """
    parent, probabilities = state.run, state.full_model.forward(x[None]).A2[0]
    if run_id not in (None, parent.id):
        return lambda state: state
    try:
        if probabilities[label] >= MIN_LEARNED_PROBABILITY:
            units = " with all its units on" if state.disabled_units else ""
            raise InputError(f"{parent.name} already reads this as {label}{units}, so it needs no teaching.")
        copy = _build_copy(state, x, label)
    except InputError as error:
        message = f"{error} The label is kept on the Data tab."
        return lambda state: label_drawing(state, x, label).add_notification(message)
    message = ""
    if probabilities.argmax() == label:
        probability = format_probability(probabilities[label])
        message = f"{parent.name} already read this as {label}, but at {probability}. The copy is surer."
    return lambda state: run_commands.add_and_select_run(
        label_drawing(state, x, label).add_notification(message), copy
    )


def _build_copy(state: WorkspaceState, x: Array, label: int) -> Run:
    parent = state.run
    run_commands.check_run_limit(state, 1)
    state.check_memory(parent.base_bytes)
    dataset = run_commands.require_dataset(state, parent)
    drawings = (parent.fine_tuning.drawings if parent.fine_tuning else LabeledDrawings()).add(x, label)
    parent_model = _measure_displayed_model(state, dataset)
    model, before, after = fine_tune(
        parent_model, dataset, scale_pixels(drawings.images), drawings.labels.tolist()
    )
    previous_label = state.labeled_drawings.label_by_pixels.get(quantize_pixels(x).tobytes())
    return replace(
        Run.from_model(f"{parent.name} + {label}", model),
        custom_dataset=dataset if dataset is state.custom_dataset else parent.custom_dataset,
        fine_tuning=FineTuneRecord(parent.id, drawings, before, after, parent_model, previous_label),
    )


def _measure_displayed_model(state: WorkspaceState, dataset: Dataset) -> Model:
    """Return `state.full_model` with curves that end at its step, which may lie between two curve points."""
    model, source = state.full_model, state.run.source
    if isinstance(source, Model) or not model.curves or model.curves[-1].step == state.displayed_step:
        return model
    progress = source if state.rewind_step is None else state.run.find_checkpoint(state.rewind_step)
    return append_metrics(model, dataset, progress.step, progress.epoch)


def can_undo_fine_tuning(state: WorkspaceState) -> bool:
    record = state.run.fine_tuning
    return record is not None and bool(record.parent_model or state.find_run(record.parent_id))


def undo_fine_tuning(state: WorkspaceState, run_id: int) -> WorkspaceState:
    """Replace the selected copy by the model that it was made from, and withdraw its label."""
    copy = state.run
    if run_id != copy.id or (record := copy.fine_tuning) is None or not can_undo_fine_tuning(state):
        return state
    state = _withdraw_label(run_commands.delete_run(state, run_id, undoable=False), record)
    if (model := record.parent_model) is None:  # Work that an older version saved has only the id.
        return run_commands.select_run(state, record.parent_id)
    parent = next((run for run in (*state.runs, *state.deleted_runs) if run.id == record.parent_id), None)
    if parent and _has_equal_parameters(parent.model, model):
        return _select_parent(state, parent)
    if parent and parent.checkpoints:
        checkpoint = parent.find_checkpoint(copy.step)
        if _has_equal_parameters(checkpoint.model(), model):
            return run_commands.rewind_run(_select_parent(state, parent), checkpoint.step)
    name = parent.name if parent else COPY_NAME_SUFFIX.sub("", copy.name)
    if model.outcome == "training":
        name += f" at step {copy.step:,}"
    run = replace(Run.from_model(name, model), custom_dataset=copy.custom_dataset)
    if model.fine_tuned_labels:  # Its own parent is lost, but its drawings must stay out of its scores.
        drawings = record.drawings.remove(_get_newest_drawing(record)[0])
        run = replace(
            run, fine_tuning=FineTuneRecord(0, drawings, record.accuracy_before, record.accuracy_before)
        )
    return run_commands.add_and_select_run(state, run)


def _get_newest_drawing(record: FineTuneRecord) -> tuple[bytes, int]:
    return list(record.drawings.label_by_pixels.items())[-1]


def _withdraw_label(state: WorkspaceState, record: FineTuneRecord) -> WorkspaceState:
    """A label that the user has changed since the fine-tuning is left unchanged."""
    if not record.drawings:
        return state
    pixels, label = _get_newest_drawing(record)
    if state.labeled_drawings.label_by_pixels.get(pixels) != label:
        return state
    if record.previous_label is None:
        return remove_drawing(state, pixels)
    return relabel_drawing(state, pixels, record.previous_label)


def _has_equal_parameters(first: Model, second: Model) -> bool:
    return all(map(np.array_equal, first.parameters, second.parameters, strict=True))


def _select_parent(state: WorkspaceState, parent: Run) -> WorkspaceState:
    if parent in state.deleted_runs:
        deleted_runs = tuple(run for run in state.deleted_runs if run is not parent)
        state = run_commands.add_runs(replace(state, deleted_runs=deleted_runs), parent)
    return run_commands.select_run(state, parent.id)
