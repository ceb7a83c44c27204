"""Commands that start runs, and that pause, step and stop the displayed ones."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from mnist_app.workspace.commands.run_commands import add_and_select_run, update_runs
from mnist_app.workspace.run import Run
from mnist_app.workspace.state import RunsView, WorkspaceState
from mnist_app.workspace.training_job import JobControls, TrainingJob
from mnist_core import Dataset, Model, Settings
from mnist_core.dataset import MNIST_NAME
from mnist_core.network import DIGIT_COUNT, PIXEL_COUNT, Parameters
from mnist_core.training.loop import NetworkFunctions


def create_training_run(
    name: str,
    dataset: Dataset,
    settings: Settings,
    network: NetworkFunctions,
    paced: bool,
    time_budget_source: TrainingJob | None = None,
) -> Run:
    """Create a run with all-zero placeholder weights. The scheduler does the expensive initialization."""
    units = settings.hidden_units
    shapes = (PIXEL_COUNT, units), (1, units), (units, DIGIT_COUNT), (1, DIGIT_COUNT)
    zeros = Parameters(*(np.zeros(shape, np.float32) for shape in shapes))
    return Run(
        name,
        Model(
            zeros,
            settings.activation,
            settings,
            outcome="training",
            dataset_name=dataset.name,
            code_name=network.author,
        ),
        step=0,
        custom_dataset=None if dataset.name == MNIST_NAME else dataset,
        job=TrainingJob(dataset, settings, network, time_budget_source),
        controls=JobControls(settings.learning_rate, paced),
    )


def start_run(
    state: WorkspaceState, dataset: Dataset | None = None, settings: Settings | None = None, name: str = ""
) -> WorkspaceState:
    """Start and select a run: by default, on the loaded dataset with the sliders' settings."""
    dataset, count = dataset or state.dataset, state.trained_count + 1
    settings, name = settings or state.next_settings, name or f"Run {count}"
    run = create_training_run(name, dataset, settings, state.config.network, paced=not state.full_speed)
    if (room := state.room) and run.custom_dataset and dataset.name not in room.training_ids:
        # The dataset may be an export of the wall, whose drawings must then not count as a test.
        training_ids = room.training_ids | {
            dataset.name: room.find_drawings(map(bytes, dataset.train_images))
        }
        state = replace(state, room=replace(room, training_ids=training_ids))
    return replace(add_and_select_run(state, run), trained_count=count, runs_view=RunsView.COMPARE)


def update_controls(state: WorkspaceState, runs: Iterable[Run], **changes: Any) -> WorkspaceState:
    for run in runs:
        state = update_runs(state, [run.id], controls=replace(run.controls, **changes))
    return state


def stop_runs(state: WorkspaceState) -> WorkspaceState:
    return update_controls(state, state.controlled_runs, stopping=True)


def set_learning_rate(state: WorkspaceState, run_id: int, learning_rate: float) -> WorkspaceState:
    return update_controls(state, filter(None, [state.find_run(run_id)]), learning_rate=learning_rate)


def set_full_speed(state: WorkspaceState, full_speed: bool) -> WorkspaceState:
    runs = [run for run in state.controlled_runs if run.job and not run.job.time_budget_source]
    return replace(update_controls(state, runs, paced=not full_speed), full_speed=full_speed)
