"""Bind Streamlit's widgets to the workspace, which remains the single source of truth.

During drawing or training, messages with old widget values are always in flight from the browser, and one of
them would undo a change made on the server. So such a change gives the widget a new key.
"""

import contextlib
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import partial
from typing import Any

import streamlit as st

from mnist_app.server.streamlit_compat import discard_upload, get_session_id
from mnist_app.ui.common.markdown import escape_markdown
from mnist_app.workspace.workspace import AnyCommand, Workspace
from mnist_core import InputError

type ChangeHandler = Callable[[Any], object]


def get_widget_key(name: str) -> str:
    """The key includes the session id, because the browser still holds the previous session's values."""
    return f"{name}_{get_session_id()[:6]}_{st.session_state.get(f'{name}_version', 0)}"


def reset_widget_key(name: str) -> None:
    st.session_state[f"{name}_version"] = st.session_state.get(f"{name}_version", 0) + 1


def listen_to_widget(name: str, on_change: ChangeHandler) -> dict[str, Any]:
    """Return the arguments for a widget that reports changes until its key is reset."""
    key = get_widget_key(name)
    return {"key": key, "on_change": lambda: key == get_widget_key(name) and on_change(st.session_state[key])}


def bind_widget(name: str, value: Any, on_change: ChangeHandler, parameter: str = "value") -> dict[str, Any]:
    """Return the arguments for a widget that shows `value`, passed as `parameter`, and reports changes."""
    # Streamlit forgets a widget's value when a rerun is interrupted, so the last one is stored too.
    last_value = st.session_state.get(f"{name}_last", value)
    if st.session_state.get(get_widget_key(name), last_value) != value:
        reset_widget_key(name)
    st.session_state[f"{name}_last"] = value
    return listen_to_widget(name, on_change) | {parameter: value}


def render_dropdown(
    label: str, options: Sequence[Any], value: Any, on_change: ChangeHandler, help: str = "", **kwargs: Any
) -> None:
    """Render a bound select box. If `value` is None, it shows its placeholder."""
    arguments = bind_widget(label.lower(), value, on_change, "index")
    arguments["index"] = None if value is None else options.index(value)
    st.selectbox(
        escape_markdown(label), options, help=escape_markdown(help), filter_mode=None, **arguments, **kwargs
    )


def render_view_switch(workspace: Workspace, field_name: str, view: StrEnum) -> None:
    """Render a switch between the members of `view`'s enum, which sets the state's field `field_name`."""
    select_view = workspace.make_callback(
        lambda state, label: replace(state, **{field_name: type(view)(label)})
    )
    arguments = bind_widget(field_name, view, select_view, "default")
    st.segmented_control("View", list(type(view)), required=True, label_visibility="collapsed", **arguments)


def create_menu(label: str, help_text: str) -> Any:
    """Return a popover with an `open` attribute, to skip its content. Resetting its key closes it."""
    # The click may arrive in a fragment's rerun. Clearing the hash then triggers a full one.
    clear_hash = partial(st.session_state.update, layout_hash=None)
    return st.popover(
        escape_markdown(label),
        key=get_widget_key(label),
        on_change=clear_hash,
        help=escape_markdown(help_text),
    )


@contextlib.contextmanager
def consume_upload(name: str) -> Iterator[list[Any]]:
    """Yield an uploader's files, then free them. Streamlit would keep them until the tab is closed."""
    value = st.session_state.get(get_widget_key(name))
    files = value if isinstance(value, list) else [value] if value else []
    try:
        if not all(isinstance(file, io.BytesIO) for file in files):
            raise InputError("The server no longer has the uploaded file. Please choose it again.")
        yield files
    finally:
        reset_widget_key(name)
        for file in files:
            discard_upload(get_session_id(), file.file_id)


def bind_uploader(workspace: Workspace, name: str, menu_label: str, command: AnyCommand) -> dict[str, Any]:
    """Return the arguments for an uploader that dispatches `command` with its file and closes its menu."""

    def handle_upload(file: Any) -> None:
        if file:
            reset_widget_key(menu_label)
            with workspace.report_input_errors(), consume_upload(name):
                workspace.dispatch(command, file)
            st.rerun()

    return listen_to_widget(name, handle_upload)
