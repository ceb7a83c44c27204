"""The Runs tab: compare runs, sweep settings, and run ready-made experiments."""

from functools import partial

import streamlit as st

from mnist_app.ui.common.bindings import render_view_switch
from mnist_app.ui.common.component import mount_component
from mnist_app.ui.common.run_controls import render_run_controls
from mnist_app.ui.common.widgets import create_card, create_row, render_button, render_note
from mnist_app.ui.runs.hand_in_menu import render_hand_in_menu
from mnist_app.ui.runs.sweep_panel import render_sweep_view
from mnist_app.workspace.commands.experiment_commands import select_experiment
from mnist_app.workspace.commands.run_commands import undelete_run
from mnist_app.workspace.state import RunsView, WorkspaceState
from mnist_app.workspace.workspace import Workspace
from mnist_core.training.experiments import EXPERIMENTS, Experiment


def render_runs_tab(workspace: Workspace) -> None:
    state = workspace.state
    with st.container(key="runs_tab"):
        with create_row("runs_bar"):
            render_view_switch(workspace, "runs_view", state.runs_view)
            with create_row("runs_tools"):
                if state.runs_view == RunsView.COMPARE:
                    _render_compare_tools(workspace)
                elif state.runs_view == RunsView.EXPERIMENTS and state.experiment_run_ids:
                    render_run_controls(workspace)
            if not state.is_presenting:
                render_hand_in_menu(workspace)
        with st.container(key=f"runs_{state.runs_view.lower()}"):
            if state.runs_view == RunsView.SWEEP:
                render_sweep_view(workspace)
            elif state.runs_view == RunsView.EXPERIMENTS:
                _render_experiments_view(workspace)
            else:
                with create_card("curves"):
                    mount_component("charts")
                with create_card("run_table"):
                    mount_component("run_table")


def _render_compare_tools(workspace: Workspace) -> None:
    state = workspace.state
    if state.deleted_runs:
        help_text = "Bring back the run that you deleted last; press again for the one before."
        render_button(workspace, "Undo delete", undelete_run, help=help_text)
    if state.controlled_runs and all(run.is_plotted for run in state.displayed_runs):
        render_note("", state.experiment.title if state.experiment else state.run.name, "controlled-run")
        render_run_controls(workspace)


def _switch_experiment(state: WorkspaceState, experiment: Experiment) -> WorkspaceState:
    return state if experiment is state.experiment else select_experiment(state, experiment)


def _render_experiments_view(workspace: Workspace) -> None:
    state = workspace.state
    render_option = partial(render_button, workspace, type="tertiary", width="stretch")
    with create_card("experiments"):
        for index, experiment in enumerate(EXPERIMENTS):
            key = f"selected_experiment_{index}" if experiment is state.experiment else f"experiment_{index}"
            render_option(experiment.title, _switch_experiment, experiment, key=key)
    with create_card("experiment"):
        if state.experiment is None:
            text = "Each asks a question, changes one thing, and trains real networks side by side."
            return render_note(text, "Pick an experiment.", "placeholder")
        mount_component("commentary")
        if state.experiment_run_ids:
            mount_component("charts")
            mount_component("run_table")
        else:
            render_run_controls(workspace)
