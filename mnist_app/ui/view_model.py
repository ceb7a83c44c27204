"""The view model: data for the components that follow the pen and the weights without a Streamlit rerun."""

import itertools
import secrets
from typing import TypedDict

from mnist_app.server.context import AppContext
from mnist_app.ui.common.charts import ChartsData, build_charts
from mnist_app.ui.common.commentary import CommentaryData, build_commentary
from mnist_app.ui.common.run_labels import format_status
from mnist_app.ui.common.timeline import TimelineData, build_timeline
from mnist_app.ui.kiosk.kiosk_guide import KioskGuideData, build_kiosk_guide
from mnist_app.ui.lab.diagram import DiagramData, build_diagram, build_unit_images
from mnist_app.ui.lab.overlay import OverlayData, build_overlay
from mnist_app.ui.lab.step import StepData, build_step
from mnist_app.ui.room.wall import WallData, build_wall
from mnist_app.ui.runs.run_table import RunTableData, build_run_table
from mnist_app.ui.runs.sweep_chart import SweepChartData, build_sweep_chart
from mnist_app.workspace.commands.kiosk_commands import advance_kiosk
from mnist_app.workspace.run import RunStatus
from mnist_app.workspace.state import RunsView, Tab, WorkspaceState
from mnist_app.workspace.workspace import Workspace
from mnist_core.recognition.strokes.ink import CANVAS_SIZE, Stroke

FULL_SPEED_POLL_SECONDS = 0.25  # leaves the cores to a run at full speed
WALL_POLL_SECONDS = 0.25  # A shorter interval would show new drawings sooner, but load the server.
WALL_POLL_SECONDS_PER_DRAWING = 5e-5  # During training, every update classifies all drawings again.
QUEUED_POLL_SECONDS_PER_POSITION, MAX_QUEUED_POLL_SECONDS = 0.25, 4.0
KIOSK_POLL_SECONDS = 0.5  # how often an idle kiosk checks for its next example

_server_id, _nonces = secrets.token_hex(4), itertools.count()


class PenData(TypedDict):
    strokes: tuple[Stroke, ...]
    isPristine: bool
    canvasSize: int


class ViewModel(TypedDict, total=False):
    serverId: str  # View models arrive by two channels. The page orders those of one server by `revision`.
    revision: int
    nonce: int  # Streamlit would not deliver a reply that equals the previous one.
    ackedSequence: int
    layoutHash: str
    strokeIntervalSeconds: float  # between messages during a stroke
    pollIntervalSeconds: float | None  # between other messages; None if nothing changes by itself
    pen: PenData  # Each of the remaining parts is present only if the open tab shows it.
    overlay: OverlayData
    diagram: DiagramData
    unitImages: list[tuple[str, str]]  # separate from `diagram`, since they do not change during a stroke
    charts: ChartsData
    commentary: CommentaryData
    step: StepData | None
    timeline: TimelineData
    runTable: RunTableData
    sweepChart: SweepChartData | None
    wall: WallData
    kioskGuide: KioskGuideData


def build_view_model(context: AppContext, workspace: Workspace, is_partial: bool = False) -> ViewModel:
    """If `is_partial`, omit the Lab's parts that do not depend on the ink."""
    if workspace.state.kiosk:
        workspace.dispatch(advance_kiosk, context.registry.clock())
    state = workspace.state
    view_model = ViewModel(serverId=_server_id, revision=state.revision, nonce=next(_nonces))
    view_model |= {"ackedSequence": state.acked_sequence, "layoutHash": compute_layout_hash(state)}
    view_model["strokeIntervalSeconds"] = context.throttle.get_stroke_interval()
    view_model["pollIntervalSeconds"] = _get_poll_interval(context, state)
    if not is_partial:
        view_model["timeline"] = build_timeline(state)
    if state.kiosk:
        view_model["kioskGuide"] = build_kiosk_guide(state, state.kiosk)
    if state.tab == Tab.LAB:
        view_model |= _build_lab_parts(state, is_partial)
    elif state.tab == Tab.RUNS:
        view_model |= _build_runs_parts(state)
    elif state.tab == Tab.ROOM and state.room:
        view_model["wall"] = build_wall(state, state.room)
    return view_model


def _build_lab_parts(state: WorkspaceState, is_partial: bool) -> ViewModel:
    canvas, reading = state.canvas, state.read_canvas()
    pen = PenData(strokes=canvas.content.strokes, isPristine=canvas.is_pristine, canvasSize=CANVAS_SIZE)
    parts = ViewModel(pen=pen, overlay=build_overlay(state, reading), diagram=build_diagram(state, reading))
    if not is_partial:
        units = parts["diagram"]["units"]
        cursor_step = None if state.rewind_step is None else state.displayed_step
        parts |= {"unitImages": build_unit_images(state, units), "step": build_step(state, units)}
        parts["charts"] = build_charts(state.displayed_runs, cursor_step)
        parts["commentary"] = build_commentary(state)
    return parts


def _build_runs_parts(state: WorkspaceState) -> ViewModel:
    if state.runs_view == RunsView.SWEEP:
        return ViewModel(sweepChart=build_sweep_chart(state))
    if state.runs_view == RunsView.EXPERIMENTS:
        runs = state.experiment_runs
        table = build_run_table(state, runs, is_compact=True)
        return ViewModel(commentary=build_commentary(state), charts=build_charts(runs), runTable=table)
    table = build_run_table(
        state, [*reversed(state.user_runs), *(run for run in state.runs if run.is_builtin)]
    )
    return ViewModel(charts=build_charts([run for run in state.runs if run.is_plotted]), runTable=table)


def _get_poll_interval(context: AppContext, state: WorkspaceState) -> float | None:
    wall_rows = state.room.rows if state.room and state.tab == Tab.ROOM else None
    if not state.jobs:
        return KIOSK_POLL_SECONDS if state.kiosk else None if wall_rows is None else WALL_POLL_SECONDS
    queue_position = min(owner.queue_position for owner in state.job_owners if owner.job in state.jobs)
    return max(
        context.throttle.get_poll_interval(),
        min(MAX_QUEUED_POLL_SECONDS, QUEUED_POLL_SECONDS_PER_POSITION * queue_position),
        FULL_SPEED_POLL_SECONDS if state.full_speed else 0,
        0 if wall_rows is None else WALL_POLL_SECONDS_PER_DRAWING * len(wall_rows),
    )


def compute_layout_hash(state: WorkspaceState) -> str:
    """Hash the state that Streamlit's elements show. The page requests a rerun when the result changes."""
    run = state.run
    runs = tuple(
        (run.id, run.name, run.is_plotted, format_status(run), run.job is None) for run in state.runs
    )
    # The selected run is identified by index, because the built-in ids -1 and -2 have the same hash.
    values: list[object] = [runs, state.runs.index(run), state.rewind_step is None, state.experiment]
    values += [state.tab, state.is_presenting, state.notification, state.save_error, state.settings]
    if state.tab == Tab.RUNS:
        values += [state.runs_view, state.sweep and (state.sweep.status, state.sweep.is_runnable)]
    elif state.tab == Tab.ROOM:
        values += [state.room and state.room.is_open]
    elif state.tab != Tab.LAB:  # These tabs render the model and the drawing in Streamlit's elements.
        values += [state.rewind_step, state.disabled_units, state.canvas.content, run.is_initializing]
        values += [run.step if run.status == RunStatus.PAUSED else None]
    return str(hash(tuple(values)))
