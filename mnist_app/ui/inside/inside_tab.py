"""The Inside tab: three views of how the selected model reads one image."""

import numpy as np
import streamlit as st

from mnist_app.server.context import AppContext
from mnist_app.ui.common.bindings import render_view_switch
from mnist_app.ui.common.component import mount_component
from mnist_app.ui.common.model_summary import summarize_model
from mnist_app.ui.common.panel import PanelCommands, render_panel
from mnist_app.ui.common.run_controls import render_run_controls
from mnist_app.ui.common.widgets import create_row
from mnist_app.ui.connection import render_live
from mnist_app.ui.inside.attribution_view import render_attribution_view
from mnist_app.ui.inside.units_view import render_units_view
from mnist_app.workspace.commands.canvas_commands import show_example
from mnist_app.workspace.commands.run_commands import restore_model
from mnist_app.workspace.inspection import get_example_set, get_sample
from mnist_app.workspace.state import InsideView
from mnist_app.workspace.workspace import Workspace
lazy from mnist_app.ui.inside.gradient_step_view import render_gradient_step_view


def render_inside_tab(context: AppContext, workspace: Workspace) -> None:
    with st.container(key="inside"):
        with create_row("inside_bar"):
            render_view_switch(workspace, "inside_view", workspace.state.inside_view)
            render_run_controls(workspace)
        render_live(context, workspace, render_inside_panels)
        mount_component("timeline")


@np.errstate(all="ignore")  # A diverged network may overflow.
def render_inside_panels(workspace: Workspace) -> None:
    state = workspace.state  # All panels show this one snapshot, even while training continues.
    sample = get_sample(state)
    commands: PanelCommands = {
        "restore": restore_model,
        "example": lambda state: show_example(state, get_example_set(state)),
    }
    with st.container(key="inside_panels"):
        render_panel(workspace, "inside/sample.html", commands, sample=sample, summary=summarize_model(state))
        if state.inside_view == InsideView.UNITS:
            render_units_view(workspace, state, sample)
        elif state.inside_view == InsideView.ATTRIBUTION:
            render_attribution_view(workspace, state, sample)
        else:
            render_gradient_step_view(workspace, state, sample)
