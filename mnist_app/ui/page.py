"""The page from top to bottom: the handshake, the header, and the open tab."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from mnist_app.server.context import AppContext
from mnist_app.server.streamlit_compat import patch_rerun_interruption
from mnist_app.server.uploads import UPLOAD_ERRORS
from mnist_app.ui.common.bindings import ChangeHandler, bind_widget
from mnist_app.ui.common.component import load_stylesheet, mount_component
from mnist_app.ui.common.widgets import create_row, render_button, render_note
from mnist_app.ui.connection import render_connection
from mnist_app.ui.handshake import resolve_kiosk_workspace, resolve_workspace
from mnist_app.ui.header.header_bar import create_header, render_header
from mnist_app.ui.lab.canvas_tools import render_canvas
from mnist_app.ui.lab.lab_tab import render_lab_tab
from mnist_app.ui.saved_work import (
    MAX_RECENT_KEYS,
    is_offer_dismissed,
    render_reopen_offer,
    render_save_error,
    render_saved_work_menu,
)
from mnist_app.workspace.link import build_page_query
from mnist_app.workspace.state import Tab, WorkspaceState
from mnist_app.workspace.workspace import Workspace
lazy from mnist_app.ui.data.data_tab import render_data_tab
lazy from mnist_app.ui.inside.inside_tab import render_inside_tab
lazy from mnist_app.ui.kiosk.kiosk_page import render_kiosk_page
lazy from mnist_app.ui.mistakes.mistakes_tab import render_mistakes_tab
lazy from mnist_app.ui.room.room_tab import render_room_tab, render_unrouted_room_page
lazy from mnist_app.ui.runs.runs_tab import render_runs_tab

ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">'
    '<rect width="32" height="32" rx="7" fill="#0b7f74"/>'
    '<path d="M9 9h14l-9 16" fill="none" stroke="#fff" stroke-width="4" stroke-linecap="round"/></svg>'
)
PRESENTER_KEYS = {  # The values are names in `CLIENT_COMMANDS`.
    " ": "toggleTraining",
    "t": "toggleTraining",
    "s": "requestStep",
    "c": "clearCanvas",
    "pagedown": "showNextExperiment",
    "pageup": "showPreviousExperiment",
    "escape": "exitPresenterMode",
}
UPLOAD_FAILED_MESSAGE = "The file did not reach the server. Check the connection, and try again."


def render_page(context: AppContext) -> None:
    patch_rerun_interruption()
    st.set_page_config("Digit Lab", ICON, layout="wide")
    st.html(f"<style>{load_stylesheet()}</style>")
    if "room" in st.query_params:
        return render_unrouted_room_page()
    is_kiosk = st.query_params.get("view") == "stand"
    with st.container(key="hidden"):
        if record := resolve_kiosk_workspace(context) if is_kiosk else resolve_workspace(context):
            render_connection(context, record)
        if record and not is_kiosk:
            _mount_shortcuts(record.workspace.state, record.key)
            upload_errors = {str(status): message for status, message in UPLOAD_ERRORS.items()}
            mount_component("upload_errors", upload_errors | {"other": UPLOAD_FAILED_MESSAGE})
    if is_kiosk:
        return render_kiosk_page()
    save_error, top_bar = st.container(key="save_error"), create_row("top_bar")
    notifications = st.container(key="notifications")
    if record is None:  # The canvas needs no workspace, so it loads and takes strokes during the handshake.
        if st.session_state.opens_on_lab:
            with top_bar:
                create_header()  # so that the canvas does not move later
            with (
                _create_tabs(WorkspaceState.create(context.registry.config), lambda _: None),
                st.container(key="lab"),
            ):
                render_canvas()
        return
    workspace = record.workspace
    with save_error:
        render_save_error(workspace)
    with top_bar:
        render_header(workspace)
        if not workspace.state.is_presenting:
            render_saved_work_menu(context, record)
    with notifications:
        if notification := workspace.state.notification:
            with create_row("notification"):
                render_note(notification, css_class="alert")
                render_button(workspace, "OK", WorkspaceState.dismiss_notification)
        render_reopen_offer(context, record)
    _render_open_tab(context, workspace)


def _mount_shortcuts(state: WorkspaceState, key: str) -> None:
    data = {
        "keys": PRESENTER_KEYS,
        "isPresenting": state.is_presenting,
        "query": urlencode(build_page_query(state)),
    }
    data |= {"workKey": key if state.has_work else None, "maxRecentKeys": MAX_RECENT_KEYS}
    mount_component(
        "shortcuts", data | {"isUnsaved": bool(state.save_error), "isOfferDismissed": is_offer_dismissed()}
    )


def _create_tabs(state: WorkspaceState, on_change: ChangeHandler) -> Any:
    """Render the tab bar, and return the open tab's container."""
    arguments = bind_widget("tab", state.tab.value, on_change, "default")
    # Unlike other widgets, tabs are reset when their default changes, so each key keeps its first default.
    arguments["default"] = st.session_state.setdefault(f"first_{arguments['key']}", state.tab.value)
    with st.container(key="tab"):
        return st.tabs([tab.value for tab in state.tabs], **arguments)[state.tabs.index(state.tab)]


def _render_open_tab(context: AppContext, workspace: Workspace) -> None:
    state = workspace.state
    with _create_tabs(state, workspace.make_callback(lambda state, label: replace(state, tab=Tab(label)))):
        match state.tab:
            case Tab.LAB:
                render_lab_tab(workspace)
            case Tab.INSIDE:
                render_inside_tab(context, workspace)
            case Tab.MISTAKES:
                render_mistakes_tab(workspace)
            case Tab.RUNS:
                render_runs_tab(workspace)
            case Tab.DATA:
                render_data_tab(workspace)
            case Tab.ROOM:
                render_room_tab(workspace)
