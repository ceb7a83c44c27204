"""Every use of Streamlit's private Python API. requirements.txt allows only the tested versions."""

import re
from collections.abc import Mapping
from typing import Any

import streamlit as st
from starlette.datastructures import MutableHeaders
from streamlit import config, net_util
from streamlit.components.v2.bidi_component import serialization
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.state import SafeSessionState
from streamlit.web.server.starlette.starlette_app_utils import generate_xsrf_token_string
from streamlit.web.server.starlette.starlette_server_config import XSRF_COOKIE_NAME
from streamlit.web.server.starlette.starlette_websocket import _is_origin_allowed

UPLOAD_PATH = re.compile(r"/_stcore/upload_file/(?P<session_id>[^/]+)/[^/]+/?$")

_run_callbacks = SafeSessionState.on_script_will_rerun


def patch_streamlit() -> None:
    # Streamlit has no option to skip asking an outside service for the public IP address.
    net_util.get_external_ip = lambda: None  # type: ignore[assignment]
    # No component receives a data frame, and the check would make the first page wait for pandas to load.
    serialization.is_dataframe_like = lambda obj: False


def patch_rerun_interruption() -> None:
    """Disable `runner.fastReruns` and suppress yield points during widget callbacks.

    Otherwise a newer rerun drops an unhandled click whenever a slow network delivers two clicks together.
    """
    config.set_option("runner.fastReruns", False)
    SafeSessionState.on_script_will_rerun = _run_callbacks_uninterrupted  # type: ignore[method-assign]


def _run_callbacks_uninterrupted(self: Any, *args: Any, **kwargs: Any) -> None:
    attributes = vars(self)  # Normal attribute assignment would write to the session state.
    yield_callback, attributes["_yield_callback"] = attributes["_yield_callback"], lambda: None
    try:
        _run_callbacks(self, *args, **kwargs)
    finally:
        attributes["_yield_callback"] = yield_callback


def get_lan_address() -> str:
    """Return this computer's address on its network, or 127.0.0.1. No packet is sent."""
    return net_util.get_internal_ip() or "127.0.0.1"


def add_xsrf_token(headers: MutableHeaders) -> None:
    """Streamlit expects the same random token in a cookie and in a header."""
    token = generate_xsrf_token_string()
    headers["x-xsrftoken"] = token
    headers["cookie"] = f"{headers.get('cookie', '')}; {XSRF_COOKIE_NAME}={token}"  # The last one wins.


def is_origin_allowed(headers: Mapping[str, str]) -> bool:
    """Apply the Origin and Host checks of Streamlit's own WebSocket."""
    return _is_origin_allowed(headers.get("origin"), headers.get("host"))


def get_runtime() -> Any:
    return st.runtime.get_instance()


def get_session_id() -> str:
    context: Any = get_script_run_ctx()
    return context.session_id


def is_session_connected(session_id: str) -> bool:
    return get_runtime().is_active_session(session_id)


def get_upload_sizes() -> dict[tuple[str, str], int]:
    """Return the size of each uploaded file in memory, by session id and file id."""
    if not st.runtime.exists():
        return {}
    manager = get_runtime().uploaded_file_mgr
    with manager._lock:
        return {
            (session_id, file_id): len(file.data)
            for session_id, files in manager.file_storage.items()
            for file_id, file in files.items()
        }


def discard_upload(session_id: str, file_id: str) -> None:
    """Streamlit would keep the file until its session ends."""
    get_runtime().uploaded_file_mgr.remove_file(session_id, file_id)


def close_if_disconnected(session_id: str) -> None:
    """Streamlit keeps a disconnected session in case its page returns, including its uploaders' files."""
    runtime = get_runtime()

    def close_session() -> None:
        if not is_session_connected(session_id) and (
            info := runtime._session_mgr.get_session_info(session_id)
        ):
            runtime.close_session(session_id)
            info.session.session_state.clear()  # frees the files without waiting for garbage collection

    runtime._get_async_objs().eventloop.call_soon_threadsafe(close_session)
