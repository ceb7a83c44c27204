"""The Train and Step buttons, whose effect depends on what is displayed."""

from dataclasses import replace

from mnist_app.workspace.commands.experiment_commands import start_experiment
from mnist_app.workspace.commands.run_commands import update_runs
from mnist_app.workspace.commands.training_commands import start_run, update_controls
from mnist_app.workspace.state import RunsView, Tab, WorkspaceState


def get_train_button_label(state: WorkspaceState) -> str:
    if runs := state.controlled_runs:
        return "Resume" if runs[0].controls.paused else "Pause"
    if state.experiment:
        return "Run again" if state.experiment_run_ids else "Run it"
    return "Train"


def toggle_training(state: WorkspaceState, expected_label: str | None = None) -> WorkspaceState:
    """Start, pause or resume. Do nothing if the button's label is no longer `expected_label`."""
    label = get_train_button_label(state)
    if expected_label not in (None, label):
        return state
    if _has_hidden_runs(state):
        return _show_hidden_runs(state)
    state = _ensure_started(state)
    return update_controls(state, state.controlled_runs, paused=label == "Pause")


def request_step(state: WorkspaceState) -> WorkspaceState:
    if _has_hidden_runs(state):
        return _show_hidden_runs(state)
    state = _ensure_started(state)
    for run in state.controlled_runs:
        state = update_controls(state, [run], paused=True, requested_steps=run.controls.requested_steps + 1)
    return state


def _ensure_started(state: WorkspaceState) -> WorkspaceState:
    if not state.controlled_runs:
        state = start_experiment(state, state.experiment) if state.experiment else start_run(state)
    return replace(state, rewind_step=None)


def _has_hidden_runs(state: WorkspaceState) -> bool:
    """On the Runs tab, a shortcut key must not control a run that is unticked or behind another view."""
    if state.tab != Tab.RUNS or (state.experiment and state.runs_view == RunsView.EXPERIMENTS):
        return False
    is_visible = state.runs_view == RunsView.COMPARE and all(run.is_plotted for run in state.displayed_runs)
    return bool(state.controlled_runs) and not is_visible


def _show_hidden_runs(state: WorkspaceState) -> WorkspaceState:
    state = update_runs(state, [run.id for run in state.displayed_runs], is_plotted=True)
    return replace(state, runs_view=RunsView.COMPARE)
