"""Convert a workspace's state to files. A file's name identifies its content, so it is written only once."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mnist_app.persistence import schema
from mnist_app.persistence.canvas_file import get_canvas_file_name, serialize_canvas
from mnist_app.workspace.labeled_drawings import LabeledDrawings
from mnist_app.workspace.room import Room
from mnist_app.workspace.run import Run
from mnist_app.workspace.state import WorkspaceState
from mnist_app.workspace.sweep_job import SweepRun
from mnist_core import Model
from mnist_core.serialization.model_file import serialize_model
from mnist_core.training.inputs import get_shared_inputs
from mnist_core.training.metrics import CurveEvaluator, append_record
lazy from mnist_core.export import dataset_csv

ROOM_BLOCK_SIZE = 250  # drawings per file, so that a new drawing rewrites only the last file

type FileBuilders = dict[str, Callable[[], bytes]]  # by file name; called only if the file is needed


class Snapshot(NamedTuple):
    contents: schema.StoredIndex
    files: FileBuilders


def create_snapshot(state: WorkspaceState) -> Snapshot:
    files: FileBuilders = {}
    runs = [run for run in state.user_runs if not run.is_initializing]
    model_files = {id(run.source): _get_run_file_name(run) for run in runs}
    index = schema.StoredIndex(
        format_version=schema.FORMAT_VERSION,
        preset=state.preset,
        full_speed=state.full_speed,
        trained=state.trained_count,
        tab=state.tab,
        view="present" if state.is_presenting else "",
        settings=state.settings,
        runs=[_store_run(state, run, files, model_files) for run in runs],
        last_id=state.last_run_id,
        in_use=state.selected_run_id,
        drawings=_store_drawings(state.labeled_drawings, files),
        data=state.custom_dataset.name if state.custom_dataset else None,
        last_experiment=state.last_experiment.title if state.last_experiment else None,
        sweep=_store_sweep(state.sweep) if state.sweep else None,
        room=_store_room(state.room, files) if state.room else None,
        page=state.client_id,
        canvas=_store_canvas(state, files),
    )
    return Snapshot(index, files)


def _store_canvas(state: WorkspaceState, files: FileBuilders) -> str | None:
    content = state.canvas.content
    if not (content.strokes or content.image):
        return None
    name = state.cache.get_or_compute("canvas file", content, partial(get_canvas_file_name, content))
    files[name] = partial(serialize_canvas, content)
    return name


def _store_drawings(drawings: LabeledDrawings, files: FileBuilders) -> str | None:
    if not drawings:
        return None
    digest = hashlib.sha256(drawings.images.tobytes() + drawings.labels.tobytes()).hexdigest()[:12]
    files[name := f"drawings-{digest}.csv"] = lambda: dataset_csv(drawings.images, drawings.labels).encode()
    return name


def _get_run_file_name(run: Run) -> str:
    return f"run-{run.id}-step-{run.step}-{run.source.outcome}.npz"


def _measure_current_step(state: WorkspaceState, run: Run) -> Model:
    """Return the run's model. Between two curve points, add one that describes its current weights."""
    model, settings = run.model, run.model.settings
    is_between_points = run.step_count and model.curves and model.curves[-1].step < run.step
    if not (is_between_points and settings and (dataset := state.find_dataset(run))):
        return model
    inputs = get_shared_inputs(dataset, replace(settings, whitening=0))  # A Model takes plain pixels.
    epoch = run.step / (run.step_count // settings.epochs)
    record = CurveEvaluator(inputs, model.activation).measure(model.parameters, run.step, epoch, sampled=True)
    return replace(model, curves=append_record(model.curves, record))


def _store_run(
    state: WorkspaceState, run: Run, files: FileBuilders, model_files: dict[int, str]
) -> schema.StoredRun:
    """`model_files` has file names by the `id` of their model, so that a shared parent is stored once."""
    files[name := _get_run_file_name(run)] = lambda: serialize_model(_measure_current_step(state, run))
    fine_tuning = None
    if record := run.fine_tuning:
        if (parent := record.parent_model) and id(parent) not in model_files:
            model_files[id(parent)] = f"parent-{run.id}.npz"
            files[model_files[id(parent)]] = partial(serialize_model, parent)
        fine_tuning = schema.StoredFineTuning(
            parent=record.parent_id,
            drawings=_store_drawings(record.drawings, files),
            before=record.accuracy_before,
            after=record.accuracy_after,
            parent_file=model_files[id(parent)] if parent else None,
            previous_label=record.previous_label,
        )
    return schema.StoredRun(
        id=run.id,
        name=run.name,
        colour=run.color,
        shown=run.is_plotted,
        from_experiment=run.from_experiment,
        file=name,
        step=run.step,
        state=run.status,
        rewindable=bool(run.checkpoints),
        taught=fine_tuning,
        revealed=run.revealed_accuracy,
        learning_rate=run.controls.learning_rate if run.is_active else None,
    )


def _store_sweep(sweep: SweepRun) -> schema.StoredSweep:
    return schema.StoredSweep(
        settings=sweep.result.settings,
        vary=sweep.result.vary,
        seeds=sweep.result.seeds,
        rows=list(sweep.result.rows),
        data=sweep.dataset_name,
        code=sweep.code_name,
        state=sweep.status,
    )


def _store_room(room: Room, files: FileBuilders) -> schema.StoredRoom:
    names = []
    for start in range(0, len(room.rows), ROOM_BLOCK_SIZE):
        block = room.rows[start : start + ROOM_BLOCK_SIZE]
        # With the last serial in the name, a file orphaned by a crash cannot be mistaken for this block.
        names.append(f"room-{room.code}-{start + len(block)}-{block['serial'][-1]:x}.npy")
        files[names[-1]] = partial(_serialize_array, block)
    return schema.StoredRoom(
        code=room.code,
        open=room.is_open,
        files=names,
        covered=sorted(room.covered_ids),
        removed=[list(ids) for ids in room.removals],
        learned={name: sorted(ids) for name, ids in room.training_ids.items()},
    )


def _serialize_array(array: np.ndarray) -> bytes:
    np.save(file := io.BytesIO(), array)
    return file.getvalue()
