"""Rebuild a workspace's state from saved files. A damaged file loses only its own part."""

import contextlib
import functools
import io
import logging
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from mnist_app.persistence import schema
from mnist_app.persistence.canvas_file import parse_canvas
from mnist_app.workspace.canvas import Canvas
from mnist_app.workspace.commands.run_commands import select_run
from mnist_app.workspace.labeled_drawings import LabeledDrawings
from mnist_app.workspace.room import ROW_DTYPE, Room
from mnist_app.workspace.run import FineTuneRecord, Run, RunStatus
from mnist_app.workspace.state import Tab, WorkspaceState
from mnist_app.workspace.sweep_job import SweepRun
from mnist_app.workspace.training_job import JobControls, TrainingJob
from mnist_core import PRESETS, Model, load_model
from mnist_core.training.experiments import EXPERIMENTS
from mnist_core.training.loop import BUILTIN_FUNCTIONS
from mnist_core.training.sweeps import plan_sweep

type FileReader = Callable[[str], bytes]
type ModelReader = Callable[[str], Model]

UNFINISHED_STATUSES = (RunStatus.TRAINING, RunStatus.PAUSED)

logger = logging.getLogger(__name__)


def restore_state(
    state: WorkspaceState, index: schema.StoredIndex, read: FileReader
) -> tuple[WorkspaceState, bool]:
    """Fill a new `state`, with a notification for anything missing. Also return whether it is intact."""
    damaged_parts: list[str] = []

    @contextlib.contextmanager
    def skip_if_damaged(part_name: str) -> Iterator[None]:
        try:
            yield
        except OSError, ValueError:
            logger.warning("Could not restore %r.", part_name, exc_info=True)
            damaged_parts.append(part_name)

    state = replace(
        state,
        settings=index.settings,
        preset=index.preset if index.preset in PRESETS else state.preset,
        full_speed=index.full_speed,
        trained_count=index.trained,
        last_run_id=index.last_id,
        is_presenting=index.view == "present",
        last_experiment=next((item for item in EXPERIMENTS if item.title == index.last_experiment), None),
    )
    with skip_if_damaged("your labelled drawings"):
        state = replace(state, labeled_drawings=_restore_drawings(index.drawings, read))
    with skip_if_damaged("your sweep"):
        state = replace(state, sweep=_restore_sweep(index.sweep) if index.sweep else None)
    with skip_if_damaged("your room"):
        state = replace(state, room=_restore_room(index.room, read) if index.room else None)
    if index.canvas:
        with skip_if_damaged("your canvas"):
            state = replace(state, canvas=Canvas(parse_canvas(index.canvas, read(index.canvas))))
    runs = {}
    read_model = functools.cache(lambda file_name: load_model(io.BytesIO(read(file_name))))
    for stored_run in index.runs:
        with skip_if_damaged(stored_run.name):
            runs[stored_run.id] = run = _restore_run(state, stored_run, read_model)
            if stored_run.taught:
                record = _restore_fine_tuning(stored_run.taught, read, read_model)
                runs[stored_run.id] = replace(run, fine_tuning=record)
    builtin_runs = (replace(run, is_plotted=not runs) for run in state.runs)
    state = replace(
        state,
        runs=(*builtin_runs, *runs.values()),
        tab=Tab(index.tab) if index.tab in state.tabs else Tab.LAB,
    )

    for message in _describe_losses(index, runs, damaged_parts):
        state = state.add_notification(message)
    return select_run(state, index.in_use), not damaged_parts


def _describe_losses(
    index: schema.StoredIndex, runs: dict[int, Run], damaged_parts: list[str]
) -> Iterator[str]:
    if index.sweep and index.sweep.state == RunStatus.TRAINING:
        yield "The sweep was cut short, and is back with the results that it had."
    ended_runs = [stored for stored in index.runs if stored.id in runs and not runs[stored.id].job]
    for stored in ended_runs:
        if stored.state in UNFINISHED_STATUSES:
            yield f"{stored.name} was cut short, and is back as it was last saved, at step {stored.step:,}."
    for stored in index.runs:
        if stored.state == RunStatus.TRAINING and stored.id in runs and runs[stored.id].job:
            yield f"{stored.name} was interrupted at step {stored.step:,}. It is paused, and can be resumed."
    if names := [stored.name for stored in ended_runs if stored.rewindable]:
        yield f"Checkpoints are not saved, so {_join_names(names)} can no longer be rewound."
    if index.data:
        yield f"{index.data} is no longer loaded, so new runs use MNIST until you load it again."
    if damaged_parts:
        yield f"The saved file of {_join_names(damaged_parts)} is damaged or missing."


def _join_names(names: list[str]) -> str:
    return " and ".join(names) if len(names) < 3 else f"{names[0]} and {len(names) - 1} others"


def _restore_drawings(file_name: str | None, read: FileReader) -> LabeledDrawings:
    if file_name is None:
        return LabeledDrawings()
    rows = np.loadtxt(io.BytesIO(read(file_name)), np.uint8, delimiter=",", skiprows=1, ndmin=2)
    return LabeledDrawings(frozendict((row[1:].tobytes(), int(row[0])) for row in rows))


def _restore_fine_tuning(
    stored: schema.StoredFineTuning, read: FileReader, read_model: ModelReader
) -> FineTuneRecord:
    drawings = _restore_drawings(stored.drawings, read)
    parent = read_model(stored.parent_file) if stored.parent_file else None
    return FineTuneRecord(stored.parent, drawings, stored.before, stored.after, parent, stored.previous_label)


def _restore_run(state: WorkspaceState, stored: schema.StoredRun, read_model: ModelReader) -> Run:
    model = read_model(stored.file)
    run = replace(
        Run.from_model(stored.name, model),
        id=stored.id,
        step=stored.step,
        color=stored.colour,
        is_plotted=stored.shown,
        from_experiment=stored.from_experiment,
        revealed_accuracy=stored.revealed,
    )
    network, dataset = state.config.network if model.code_name else BUILTIN_FUNCTIONS, state.find_dataset(run)
    if not (
        stored.state in UNFINISHED_STATUSES
        and model.settings
        and dataset
        and network.author == model.code_name
    ):
        return run
    # Training is deterministic, so an unfinished run resumes by replaying its steps.
    job = TrainingJob(dataset, model.settings, network, replay_target=(model, stored.step))
    if (learning_rate := stored.learning_rate) is None:  # Version 1 has only the rates that were used.
        learning_rate = (model.rate_changes[-1] if model.rate_changes else model.settings).learning_rate
    controls = JobControls(learning_rate, not state.full_speed, paused=True)
    return replace(run, source=model, job=job, controls=controls)


def _restore_sweep(stored: schema.StoredSweep) -> SweepRun:
    plan = plan_sweep(stored.settings, stored.vary, stored.seeds)
    columns = {*plan.vary, "seed", "validation_accuracy", "validation_cost", "diverged"}
    if any(row.keys() != columns for row in stored.rows):
        raise ValueError(f"sweep.rows must have the keys {sorted(columns)}")
    result = replace(plan, rows=tuple(stored.rows), fraction_done=len(stored.rows) / plan.network_count)
    return SweepRun(result, stored.data, stored.code)


def _restore_room(stored: schema.StoredRoom, read: FileReader) -> Room:
    blocks = [np.lib.format.read_array(io.BytesIO(read(name))) for name in stored.files]
    max_removed_id = max((drawing_id for ids in stored.removed for drawing_id in ids), default=-1)
    if any(block.dtype != ROW_DTYPE for block in blocks) or max_removed_id >= sum(map(len, blocks)):
        raise ValueError("room.files does not hold the drawings that the index lists")
    return Room(
        stored.code,
        stored.open,
        np.concatenate([np.zeros(0, ROW_DTYPE), *blocks]),
        frozenset(stored.covered),
        tuple(map(tuple, stored.removed)),
        frozendict((name, frozenset(ids)) for name, ids in stored.learned.items()),
    )
