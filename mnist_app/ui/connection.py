"""Keep the page up to date without rerunning all of it."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from mnist_app.server.context import AppContext
from mnist_app.server.protocol import CLIENT_MESSAGE, handle_client_message
from mnist_app.server.registry import WorkspaceRecord
from mnist_app.ui.common.component import mount_component
from mnist_app.ui.view_model import build_view_model, compute_layout_hash
from mnist_app.workspace.workspace import Workspace

# Streamlit reruns a page after a lost connection only if the page has a timer like this one.
HEARTBEAT_INTERVAL_SECONDS = 20
FRAGMENT_INTERVAL_FACTOR = 2.5  # A fragment costs more than a view model, so it refreshes less often.


def render_connection(context: AppContext, record: WorkspaceRecord) -> None:
    """Send the page its view model, and receive its messages whenever the WebSocket is unavailable."""
    st.session_state.layout_hash = compute_layout_hash(record.workspace.state)

    def handle_message(message: Any) -> None:
        handle_client_message(context, record, CLIENT_MESSAGE.validate_python(message))

    @st.fragment(run_every=HEARTBEAT_INTERVAL_SECONDS)
    def render_fragment() -> None:
        if context.registry.find_record(record.key) is not record:  # evicted while the page was asleep
            st.rerun()
        data = {"key": record.key, "layoutHash": st.session_state.layout_hash}
        data["viewModel"] = build_view_model(context, record.workspace)
        mount_component("connection", data, message=handle_message, rerun=lambda _: None)
        _rerun_if_stale(record.workspace)

    render_fragment()
    mount_component("connection_status", {})


def render_live(context: AppContext, workspace: Workspace, render: Callable[[Workspace], None]) -> None:
    """Call `render` now, whenever one of its own widgets changes, and periodically during training."""
    interval = FRAGMENT_INTERVAL_FACTOR * context.throttle.get_poll_interval()

    @st.fragment(run_every=interval if workspace.state.jobs else None)
    def render_fragment() -> None:
        render(workspace)
        _rerun_if_stale(workspace)

    render_fragment()


def _rerun_if_stale(workspace: Workspace) -> None:
    if compute_layout_hash(workspace.state) != st.session_state.layout_hash:
        st.rerun()
