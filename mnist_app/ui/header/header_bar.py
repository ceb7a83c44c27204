"""The header: the model list, the File and Share menus, and the switch to presenter mode."""

from dataclasses import replace
from typing import Any

from mnist_app.ui.common.bindings import create_menu, render_dropdown
from mnist_app.ui.common.component import mount_component
from mnist_app.ui.common.run_controls import render_experiment_navigation
from mnist_app.ui.common.run_labels import format_run_option
from mnist_app.ui.common.widgets import create_row, render_button
from mnist_app.workspace.commands.run_commands import select_run
from mnist_app.workspace.state import WorkspaceState
from mnist_app.workspace.workspace import Workspace
lazy from mnist_app.ui.header.file_menu import render_file_menu
lazy from mnist_app.ui.header.share_menu import render_share_menu


def _set_presenting(state: WorkspaceState, is_presenting: bool) -> WorkspaceState:
    return replace(state, is_presenting=is_presenting)


def create_header() -> Any:
    header = create_row("header")
    header.html('<h1 class="brand">Digit <span>Lab</span></h1>')
    return header


def render_header(workspace: Workspace) -> None:
    state = workspace.state
    run_ids = {format_run_option(state, run): run.id for run in state.runs}
    with create_header():
        mount_component("clipboard", {})
        if state.is_presenting:
            render_experiment_navigation(workspace)
        render_dropdown(
            "Model",
            list(run_ids),
            format_run_option(state, state.run),
            lambda label: workspace.dispatch(select_run, run_ids[label]),
            label_visibility="collapsed",
            width=230,
        )
        if state.is_presenting:
            return render_button(workspace, "Exit", _set_presenting, False, key="exit")
        if (menu := create_menu("File", "Download this model, or upload one.")).open:
            with menu:
                render_file_menu(workspace)
        help_text = "A room for an audience's drawings, or a link that holds these settings."
        if (menu := create_menu("Share", help_text)).open:
            with menu:
                render_share_menu(workspace)
        help_text = "Fill the screen with large text, for a projector."
        render_button(workspace, "Present", _set_presenting, True, key="present", help=help_text)
