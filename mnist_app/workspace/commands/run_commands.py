"""Commands that add, edit, select and delete runs. They take ids, so a late click cannot hit another run."""

import itertools
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from mnist_app.formatting import format_count, format_value
from mnist_app.workspace.evaluation_set import get_taught_images
from mnist_app.workspace.run import Run
from mnist_app.workspace.state import KeyedCache, RunsView, Tab, WorkspaceState
from mnist_app.workspace.workspace import BoundCommand, SlowCommand
from mnist_core import Dataset, InputError, Settings, load_model
from mnist_core.analysis.fine_tuning import evaluate_untaught
from mnist_core.training.presets import find_nearest_preset
lazy from mnist_core.export import read_hand_in

MAX_RUNS = 50  # also the length of the undo history for deleted runs
MAX_PLOTTED_RUNS = 5  # Adding a run removes older ones from the charts, but not from the list.
MAX_NAME_LENGTH = 40

# Mostly from Okabe and Ito's color-blind-safe palette. All are visible on the light and the dark theme.
BUILTIN_RUN_COLORS = ("#0f9d8f", "#8492a6", "#a1743b")
RUN_COLORS = ("#8a63e8", "#d55e00", "#2f80ed", "#cc79a7", "#c9a000", "#56b4e9", "#4c9a2a")


def update_runs(state: WorkspaceState, run_ids: Collection[int], **changes: Any) -> WorkspaceState:
    def update(runs: tuple[Run, ...]) -> tuple[Run, ...]:
        return tuple(replace(run, **changes) if run.id in run_ids else run for run in runs)

    return replace(state, runs=update(state.runs), deleted_runs=update(state.deleted_runs))


def select_run(state: WorkspaceState, run_id: int) -> WorkspaceState:
    if state.find_run(run_id) is None:
        return state
    if run_id not in state.experiment_run_ids:
        state = replace(state, experiment=None, experiment_run_ids=())
    return replace(restore_model(state), selected_run_id=run_id)


def restore_model(state: WorkspaceState) -> WorkspaceState:
    return replace(state, rewind_step=None, disabled_units=frozenset())


def rewind_run(state: WorkspaceState, step: int | None) -> WorkspaceState:
    return replace(state, rewind_step=step if state.run.checkpoints else None)


def check_run_limit(state: WorkspaceState, added_count: int) -> None:
    if len(state.user_runs) + added_count > MAX_RUNS:
        raise InputError(f"The list holds {MAX_RUNS} runs at most. Delete some on the Runs tab first.")


def add_runs(state: WorkspaceState, *runs: Run) -> WorkspaceState:
    check_run_limit(state, len(runs))
    state.check_memory(sum(run.base_bytes for run in runs))
    for run in runs:
        # Built-in runs are plotted only until the user has a run.
        older_ids = [other.id for other in state.user_runs if other.is_plotted][: 1 - MAX_PLOTTED_RUNS]
        hidden_ids = older_ids if state.user_runs else [other.id for other in state.runs]
        state = update_runs(state, hidden_ids, is_plotted=False)
        if not run.id:
            state = replace(state, last_run_id=state.last_run_id + 1)
            run = replace(run, id=state.last_run_id, color=_choose_color(state))
        ordered_runs = sorted([*state.runs, run], key=lambda run: max(run.id, 0))
        state = rename_run(replace(state, runs=tuple(ordered_runs)), run.id, run.name)
    return state


def add_and_select_run(state: WorkspaceState, run: Run) -> WorkspaceState:
    state = add_runs(state, run)
    return select_run(state, state.last_run_id)


def _choose_color(state: WorkspaceState) -> str:
    """Return the color with the fewest plotted runs, and among those the fewest runs."""
    colors = [run.color for run in state.user_runs]
    plotted_colors = [run.color for run in state.user_runs if run.is_plotted]
    return min(RUN_COLORS, key=lambda color: (plotted_colors.count(color), colors.count(color)))


def rename_run(state: WorkspaceState, run_id: int, name: str) -> WorkspaceState:
    """Names are made unique, because they are used as column headings and file names."""
    if (run := state.find_run(run_id)) is None or run.is_builtin:
        return state
    name = name.encode(errors="replace").decode()  # An unpaired surrogate could not be saved as JSON.
    name = " ".join(name.split())[:MAX_NAME_LENGTH] or run.name
    used_names = {other.name for other in state.runs if other is not run}
    candidates = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
    return update_runs(state, [run_id], name=next(name for name in candidates if name not in used_names))


def set_run_plotted(state: WorkspaceState, run_id: int, is_plotted: bool) -> WorkspaceState:
    return update_runs(state, [run_id], is_plotted=is_plotted)


def delete_run(state: WorkspaceState, run_id: int, undoable: bool = True) -> WorkspaceState:
    if (run := state.find_run(run_id)) is None or run.is_builtin:
        return state
    if undoable:
        paused_run = replace(run, controls=replace(run.controls, paused=True))
        state = replace(state, deleted_runs=(*state.deleted_runs, paused_run)[-MAX_RUNS:])
    remaining_ids = tuple(other_id for other_id in state.experiment_run_ids if other_id != run_id)
    runs = tuple(other for other in state.runs if other is not run)
    state = replace(state, runs=runs, experiment_run_ids=remaining_ids, cache=KeyedCache())
    fallback_id = remaining_ids[0] if remaining_ids else state.config.pretrained_run.id
    return select_run(state, fallback_id) if state.selected_run_id == run_id else state


def undelete_run(state: WorkspaceState) -> WorkspaceState:
    return add_runs(replace(state, deleted_runs=state.deleted_runs[:-1]), *state.deleted_runs[-1:])


def set_sliders(state: WorkspaceState, settings: Settings) -> WorkspaceState:
    return replace(state, preset=find_nearest_preset(settings), settings=settings)


def copy_run_settings(state: WorkspaceState, run_id: int) -> WorkspaceState:
    if (run := state.find_run(run_id)) is None or (settings := run.source.settings) is None:
        return state
    # Leave any experiment, because it hides the sliders.
    state = replace(set_sliders(state, settings), experiment=None, experiment_run_ids=(), tab=Tab.LAB)
    if run.source.rate_changes:
        rate = format_value(settings.learning_rate)
        message = f"The rate of {run.name} was changed while it ran. The slider has its first, {rate}."
        state = state.add_notification(message)
    if run.source.dataset_name not in ("", state.dataset.name):
        message = (
            f"{run.name} learned from {run.source.dataset_name}, but a new run will use {state.dataset.name}."
        )
        state = state.add_notification(message)
    return state


def require_dataset(state: WorkspaceState, run: Run) -> Dataset:
    if (dataset := state.find_dataset(run)) is None:
        raise InputError(
            f"{run.name} learned from {run.source.dataset_name}. Load that on the Data tab first."
        )
    return dataset


@SlowCommand
def reveal_test_accuracy(state: WorkspaceState, run_id: int) -> BoundCommand:
    """Evaluate a run with validation on the test set, which it has not seen until now."""
    if (run := state.find_run(run_id)) is None or run.job:
        return lambda state: state
    dataset = require_dataset(state, run)
    taught_images = get_taught_images(run)
    accuracy = evaluate_untaught(run.model, dataset.test_images, dataset.test_labels, taught_images).accuracy
    return lambda state: update_runs(state, [run_id], revealed_accuracy=accuracy)


@SlowCommand
def import_model(_: WorkspaceState, file: BinaryIO) -> BoundCommand:
    run = Run.from_model(Path(file.name).stem or "Uploaded", load_model(file))
    return lambda state: add_and_select_run(state, run).add_notification(run.model.note)


@SlowCommand
def import_hand_in(_: WorkspaceState, file: BinaryIO) -> BoundCommand:
    runs = [Run.from_model(name.strip() or "Uploaded", model) for name, model in read_hand_in(file).items()]
    message = f"Brought back {format_count(len(runs), 'run')}."
    return lambda state: replace(add_runs(state, *runs), runs_view=RunsView.COMPARE).add_notification(message)
