"""The Share menu: open a room, or copy a link to the current settings."""

from urllib.parse import urlencode

import streamlit as st

from mnist_app.ui.common.sharing import get_public_url, render_qr_code
from mnist_app.ui.common.widgets import render_button, render_note
from mnist_app.workspace.commands.room_commands import open_room
from mnist_app.workspace.link import build_settings_query
from mnist_app.workspace.workspace import Workspace


def render_share_menu(workspace: Workspace) -> None:
    state = workspace.state
    label = "Show the room" if state.room and state.room.is_open else "Open a room"
    help_text = "Let an audience send digits from their phones to a wall on this page."
    render_button(workspace, label, open_room, close_menu="Share", type="primary", help=help_text)
    render_note(
        "This link opens Digit Lab with the sliders as you have them. Drawings and runs stay with you."
    )
    if state.run.source.settings != state.settings and state.run.id != state.config.pretrained_run.id:
        text = f"These are not the settings of {state.run.name}, which is in use."
        render_note(text, css_class="body-text")
    url = f"{get_public_url()}?{urlencode(build_settings_query(state))}"
    st.code(url, None, wrap_lines=True)
    render_qr_code(url, "Only this computer can open it.")
