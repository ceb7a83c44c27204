"""The Room tab: the invitation, the wall of the audience's drawings, and the training controls."""

from functools import partial
from html import escape

import streamlit as st

from mnist_app.ui.common.bindings import create_menu
from mnist_app.ui.common.component import mount_component
from mnist_app.ui.common.run_controls import render_run_controls
from mnist_app.ui.common.settings_panel import render_all_settings
from mnist_app.ui.common.sharing import get_public_url, is_reachable_by_others, render_qr_code
from mnist_app.ui.common.widgets import create_row, render_button, render_heading, render_note
from mnist_app.workspace.commands import room_commands
from mnist_app.workspace.room import Room
from mnist_app.workspace.workspace import Workspace


def render_room_tab(workspace: Workspace) -> None:
    if (room := workspace.state.room) is None:
        return
    with st.container(key="room"):
        with st.container(key="invitation"):
            _render_invitation(workspace, room)
        with st.container(key="room_controls"):
            render_run_controls(workspace, render_all_settings)
            with create_row("room_buttons"):
                render_button(
                    workspace,
                    "Train with the room",
                    room_commands.train_with_room,
                    key="train_with_room",
                    help="Train a new network with half of the room's drawings, and score it on the others.",
                    disabled=bool(workspace.state.controlled_runs),
                )
                if (menu := create_menu("Manage", "Download the drawings, or close the room.")).open:
                    with menu:
                        _render_manage_menu(workspace, room)
        mount_component("wall")
        mount_component("timeline")


def _render_invitation(workspace: Workspace, room: Room) -> None:
    if not room.is_open:
        render_heading("The room is closed")
        render_note("Phones can send nothing more. The wall stays until you delete it.")
        return render_button(workspace, "Open it again", room_commands.open_room, help="Take drawings again.")
    base_url = get_public_url(is_room_link=True)
    render_heading("Scan, and draw a digit" if is_reachable_by_others(base_url) else "Draw a digit")
    render_qr_code(url := f"{base_url}?room={room.code}", "Only this computer can join.", is_room_link=True)
    text = f"{escape(base_url.partition('://')[2])}<span>?room=<b>{escape(room.code)}</b></span>"
    st.html(
        f'<p class="address" data-testid="room-link"><a href="{escape(url)}" target="_blank">{text}</a></p>'
    )


def _render_manage_menu(workspace: Workspace, room: Room) -> None:
    render_menu_button = partial(render_button, workspace, close_menu="Manage")
    mount_component("wall_actions", {"code": room.code})
    if room.is_open:
        help_text = "Take no more drawings. The wall stays."
        render_menu_button("Close the room", room_commands.close_room, help=help_text)
    else:
        is_confirmed = not len(room.rows) or st.checkbox("I no longer need these drawings")
        help_text = "Delete the room and all its drawings, for good."
        render_menu_button(
            "Delete the wall", room_commands.delete_room, help=help_text, disabled=not is_confirmed
        )


def render_unrouted_room_page() -> None:
    """For a host on which `?room=` reaches Streamlit's page instead of `server/room_endpoint.py`."""
    render_heading("This host cannot join you to a room")
    render_note(
        "It does not pass a room's link on to Digit Lab. Tell the presenter, who can start Digit Lab"
        " on their own computer with: digit-lab serve --room-only"
    )
    st.html('<p><a href="?" target="_self">Open Digit Lab, and draw there by yourself</a></p>')
