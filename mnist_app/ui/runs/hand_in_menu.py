"""The Hand in menu: download all runs as one zip, or import such a zip."""

import streamlit as st

from mnist_app.formatting import format_count
from mnist_app.ui.common.bindings import bind_uploader, create_menu
from mnist_app.ui.common.widgets import create_row, render_download, render_note
from mnist_app.workspace.commands.run_commands import import_hand_in
from mnist_app.workspace.state import WorkspaceState
from mnist_app.workspace.workspace import Workspace
from mnist_core import InputError, Model
from mnist_core.files import MB
lazy from mnist_core.export import curves_csv, hand_in_zip
lazy from mnist_core.export.hand_in import MAX_HAND_IN_BYTES


def render_hand_in_menu(workspace: Workspace) -> None:
    menu = create_menu("Hand in", "Download all your runs in one file, or open such a file.")
    if not menu.open:
        st.session_state.pop("hand_in", None)
        return
    with menu:
        downloads = st.container(gap="xsmall")  # filled last, so that the uploader need not wait for the zip
        st.file_uploader(
            "Bring runs back from a hand-in (.zip)",
            max_upload_size=MAX_HAND_IN_BYTES // MB,
            help="Its runs join your list.",
            **bind_uploader(workspace, "hand_in_upload", "Hand in", import_hand_in),
        )
        with downloads:
            _render_downloads(workspace.state)


def _render_downloads(state: WorkspaceState) -> None:
    if models := {run.name: run.model for run in state.user_runs if not run.job}:
        text = "The zip holds a table of their settings and figures, the curves, charts, models and commands."
        render_note(text, f"{format_count(len(models), 'run')}.", "body-text")
    else:
        render_note("Train a run in the Lab, and you can hand it in here.")
    if unfinished_names := [run.name for run in state.user_runs if run.job]:
        text = f"Left out until finished or stopped: {', '.join(unfinished_names)}."
        render_note(text, css_class="error-message")
    with create_row():
        try:
            if models:
                content, help_text = _build_zip(state, models), "One file with all your runs."
                render_download("Download zip", content, "hand-in.zip", type="primary", help=help_text)
        except InputError as error:
            render_note(str(error), "The zip cannot be made:", "error-message")
        builtin_models = {run.name: run.model for run in state.runs if run.is_builtin and run.is_plotted}
        help_text = "Only the curves, with those of any ticked shipped model, as CSV."
        render_download("Download curves", curves_csv(models | builtin_models), "curves.csv", help=help_text)


def _build_zip(state: WorkspaceState, models: dict[str, Model]) -> bytes:
    """Drawing the charts is slow, so the zip is cached while the menu stays open."""
    if st.session_state.get("hand_in", [None])[0] != models:
        byte_count = sum(array.nbytes for model in models.values() for array in model.parameters)
        state.check_memory(byte_count)
        with st.spinner("Drawing the charts…"):
            st.session_state.hand_in = models, hand_in_zip(models)
    return st.session_state.hand_in[1]
