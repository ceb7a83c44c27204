"""The Lab tab. The top row reads a drawing, and the bottom row trains a network."""

import streamlit as st

from mnist_app.ui.common import settings_panel
from mnist_app.ui.common.component import mount_component
from mnist_app.ui.common.run_controls import render_experiment_navigation, render_run_controls
from mnist_app.ui.common.widgets import create_row, render_button, render_heading, render_note
from mnist_app.ui.lab.canvas_tools import render_canvas, render_canvas_tools
from mnist_app.workspace.commands.experiment_commands import select_experiment
from mnist_app.workspace.workspace import Workspace


def render_lab_tab(workspace: Workspace) -> None:
    state = workspace.state
    with st.container(key="lab"):
        render_canvas()
        render_canvas_tools(workspace)
        mount_component("diagram")
        controls_area, curves_area = st.container(key="training_panel"), st.container(key="curves_panel")
    shows_question = state.experiment and not state.experiment_run_ids
    shows_sliders = not (state.experiment or state.is_presenting)
    with curves_area if shows_sliders or shows_question else controls_area:
        mount_component("commentary")
    with controls_area:
        if shows_sliders:
            with create_row("settings_header"):
                render_heading("Next network")
                settings_panel.render_preset_picker(workspace)
            settings_panel.render_main_sliders(workspace)
            render_run_controls(workspace, settings_panel.render_other_settings)
        else:
            if shows_question:
                render_note("What do you expect? Decide before you run it.", css_class="body-text")
            render_run_controls(workspace, None if state.experiment else settings_panel.render_all_settings)
        if state.experiment and not state.is_presenting:
            with create_row("experiment_navigation"):
                render_experiment_navigation(workspace)
                help_text = "Go back to the pretrained model and the sliders."
                render_button(workspace, "Leave", select_experiment, None, help=help_text)
    with curves_area:
        for name in "charts", "step", "timeline":
            mount_component(name)
