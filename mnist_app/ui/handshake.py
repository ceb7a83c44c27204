"""Find a page's workspace after a first visit, a reload, a reconnection or a server restart.

The key to a workspace stays in the browser tab's storage, and never appears in a link.
"""

from dataclasses import replace
from typing import Annotated, NotRequired, TypedDict
from urllib.parse import urlsplit

import streamlit as st
from pydantic import Field, TypeAdapter

from mnist_app.server.context import AppContext
from mnist_app.server.registry import WorkspaceRecord, WorkspaceRegistry
from mnist_app.server.request_checks import is_local_request, is_loopback
from mnist_app.server.streamlit_compat import get_session_id, is_session_connected
from mnist_app.ui.common.component import mount_component
from mnist_app.workspace.commands.canvas_commands import update_canvas
from mnist_app.workspace.commands.kiosk_commands import enter_kiosk
from mnist_app.workspace.link import apply_query
from mnist_app.workspace.state import WorkspaceState
from mnist_core.recognition.strokes.ink import CANVAS_SIZE

type RandomId = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
type Key = Annotated[str, Field(pattern="^[0-9a-f]{32}(:[0-9a-f]{32})?$")]  # permanent, or temporary


class Handshake(TypedDict):
    key: Key
    clientId: RandomId  # identifies this load of the page
    previousClientId: NotRequired[str]  # that of the page before a reload
    recentKeys: NotRequired[list[Key]]  # from all of this browser's tabs, most recent first
    isOfferDismissed: NotRequired[bool]
    address: NotRequired[str]  # In a frame, `st.context.url` may be the parent page's address instead.


HANDSHAKE = TypeAdapter(Handshake)


def receive_handshake(use_storage: bool = True) -> Handshake | None:
    """Return None until the browser has answered. Streamlit repeats the answer to every later session."""
    has_canvas = st.session_state.setdefault("opens_on_lab", not {"tab", "view"} & st.query_params.keys())
    data = {"remember": use_storage, "hasCanvas": has_canvas, "canvasSize": CANVAS_SIZE}
    value = mount_component("handshake", data, handshake=lambda _: None).get("handshake")
    st.session_state.client = handshake = value and HANDSHAKE.validate_python(value)
    return handshake


def can_access_all_work(context: AppContext) -> bool:
    """Return whether this page is on the server's computer, and no other computer can load the app."""
    headers = st.context.headers
    return (
        (context.room_only or is_loopback(st.get_option("server.address") or ""))
        and is_local_request(headers, st.context.ip_address or "127.0.0.1")  # It is None for loopback.
        and is_loopback(urlsplit(headers.get("origin", "//localhost")).hostname or "")  # A proxy keeps this.
    )


def resolve_workspace(context: AppContext) -> WorkspaceRecord | None:
    if (handshake := receive_handshake()) is None:
        return None
    previous = st.session_state.get("record")
    key = previous.key if previous else handshake["key"]
    workspace_id, _, token = key.partition(":")
    if token and can_access_all_work(context):
        record = context.registry.open_record_by_id(workspace_id)
    else:
        record = context.registry.open_record(key)
    if (client_id := record.workspace.state.client_id) != handshake["clientId"]:
        if client_id != handshake.get("previousClientId") and is_displayed(record):
            record = context.registry.copy_record(record)
        record.workspace.dispatch(_attach_client, handshake["clientId"], 0)
        if previous is None:  # The page has just been loaded.
            st.session_state.link_query = st.query_params.to_dict()
            record.workspace.dispatch(apply_query, st.session_state.link_query)
    record.session_id, st.session_state.record = get_session_id(), record
    return record


def resolve_kiosk_workspace(context: AppContext) -> WorkspaceRecord | None:
    """Each page load gets a new workspace, which is separate from any work that the browser tab has."""
    if (handshake := receive_handshake(use_storage=False)) is None:
        return None
    record = context.registry.open_record(f"kiosk-{handshake['clientId']}")
    record.workspace.dispatch(enter_kiosk, handshake["clientId"])
    return record


def switch_workspace(registry: WorkspaceRegistry, record: WorkspaceRecord) -> WorkspaceRecord:
    """Show `record` in this page, or a copy if another page shows it. Return the one that is shown."""
    previous: WorkspaceRecord = st.session_state.record
    if record is not previous:
        record = registry.copy_record(record) if is_displayed(record) else record
        client_id = st.session_state.client["clientId"]
        record.workspace.dispatch(_attach_client, client_id, previous.workspace.state.acked_sequence)
        previous.workspace.dispatch(_attach_client, "", 0)
        previous.session_id, record.session_id, st.session_state.record = "", get_session_id(), record
    return record


def is_displayed(record: WorkspaceRecord | None) -> bool:
    return bool(record and record.session_id and is_session_connected(record.session_id))


def _attach_client(state: WorkspaceState, client_id: str, acked_sequence: int) -> WorkspaceState:
    # The new client's strokes belong to another workspace, so they must not replace a saved canvas.
    is_pristine = state.canvas.is_pristine and not any(state.canvas.content)
    state = update_canvas(state, active_stroke=None, is_pristine=is_pristine)
    return replace(state, client_id=client_id, acked_sequence=acked_sequence)
