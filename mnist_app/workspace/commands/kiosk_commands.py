"""Kiosk mode (`?view=stand`). After `IDLE_TIMEOUT_SECONDS` without input, reset and play example strokes."""

from dataclasses import replace

import numpy as np

from mnist_app.workspace.canvas import Canvas
from mnist_app.workspace.commands.run_commands import delete_run, select_run
from mnist_app.workspace.commands.training_commands import start_run
from mnist_app.workspace.state import Kiosk, WorkspaceState
from mnist_core import PRESETS
from mnist_core.recognition.strokes.ink import Stroke
lazy from mnist_core.synthetic.example_strokes import generate_example_strokes

IDLE_TIMEOUT_SECONDS = 20.0
EXAMPLE_INTERVAL_SECONDS = 5.0  # Drawing an example takes about two; the rest is for reading the answer.
KIOSK_SETTINGS = PRESETS["textbook"]  # small enough for the diagram to show every unit


def enter_kiosk(state: WorkspaceState, client_id: str) -> WorkspaceState:
    if state.kiosk:
        return state
    return replace(state, kiosk=Kiosk(), settings=KIOSK_SETTINGS, client_id=client_id)


def record_activity(state: WorkspaceState) -> WorkspaceState:
    """Restart the idle timer. Strokes do not restart it, because the examples arrive as strokes too."""
    return replace(state, kiosk=Kiosk())


def advance_kiosk(state: WorkspaceState, now: float) -> WorkspaceState:
    if (kiosk := state.kiosk) is None:
        return state
    if kiosk.idle_deadline is None or state.jobs:  # Watching a run does not count as idle.
        return replace(state, kiosk=replace(kiosk, idle_deadline=now + IDLE_TIMEOUT_SECONDS))
    if now < kiosk.idle_deadline:
        return state
    kiosk = Kiosk(now + EXAMPLE_INTERVAL_SECONDS, is_demo=True, example=_generate_example(state))
    return replace(_discard_runs(state), canvas=Canvas(is_pristine=False), kiosk=kiosk)


def start_kiosk_run(state: WorkspaceState) -> WorkspaceState:
    example = () if state.canvas.content.strokes else _generate_example(state)  # The run needs ink to read.
    state = replace(state, kiosk=Kiosk(example=example))
    return state if state.jobs else start_run(_discard_runs(state), name="New network")


def _discard_runs(state: WorkspaceState) -> WorkspaceState:
    for run in state.user_runs:
        state = delete_run(state, run.id, undoable=False)
    return select_run(state, state.config.initial_run_id).dismiss_notification()


def _generate_example(state: WorkspaceState) -> tuple[Stroke, ...]:
    return tuple(generate_example_strokes(state.config.pretrained_run.model, np.random.default_rng()))
