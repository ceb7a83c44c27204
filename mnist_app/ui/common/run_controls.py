"""The buttons that start and control runs."""

from collections.abc import Callable

import streamlit as st

from mnist_app.formatting import format_value
from mnist_app.ui.common.bindings import bind_widget, create_menu, render_dropdown
from mnist_app.ui.common.widgets import create_row, render_button
from mnist_app.workspace.commands.experiment_commands import show_next_experiment, show_previous_experiment
from mnist_app.workspace.commands.playback_commands import (
    get_train_button_label,
    request_step,
    toggle_training,
)
from mnist_app.workspace.commands.training_commands import set_full_speed, set_learning_rate, stop_runs
from mnist_app.workspace.workspace import Workspace
from mnist_core.settings import SETTING_SPECS


def render_run_controls(
    workspace: Workspace, render_settings: Callable[[Workspace], None] | None = None
) -> None:
    """`render_settings` adds its widgets to the Options menu."""
    state = workspace.state
    run, label = state.run, get_train_button_label(state)
    with create_row("controls"):
        help_text = "Start a new network from random weights; then pause or resume it."
        render_button(workspace, label, toggle_training, label, key="train", type="primary", help=help_text)
        help_text = "Learn from one batch of images, and wait."
        render_button(workspace, "Step", request_step, key="step_button", help=help_text)
        with st.container(key="stop", width="content"):
            if state.controlled_runs:
                render_button(workspace, "Stop", stop_runs, help="End the run and keep what it has learned.")
        menu = create_menu("Options", "The pace, and the other settings.")
    if not menu.open:
        return
    with menu:
        if run.is_active and run.source.settings:
            rate, set_rate = run.controls.learning_rate, workspace.make_callback(set_learning_rate, run.id)
            rates = {*SETTING_SPECS["learning_rate"].slider_values, run.source.settings.learning_rate, rate}
            help_text = "Changes the learning rate of the selected run from its next step on."
            render_dropdown(
                "Rate of this run", sorted(rates), rate, set_rate, format_func=format_value, help=help_text
            )
        arguments = bind_widget("full_speed", state.full_speed, workspace.make_callback(set_full_speed))
        help_text = "A short run is otherwise spread over ten seconds; the result is the same."
        st.toggle("Full speed", help=help_text, **arguments)
        if render_settings:
            render_settings(workspace)


def render_experiment_navigation(workspace: Workspace) -> None:
    if has_started := bool(workspace.state.last_experiment):
        help_text = "The experiment before."
        render_button(workspace, "Previous", show_previous_experiment, key="previous", help=help_text)
    help_text = "Ask the next experiment's question, or run the one that is asked."
    label = "Next" if has_started else "Experiments"
    render_button(workspace, label, show_next_experiment, key="next", help=help_text)
