"""Small elements that several views share. All of them display their text literally."""

from html import escape
from typing import Any

import streamlit as st

from mnist_app.ui.common.bindings import reset_widget_key
from mnist_app.ui.common.markdown import escape_markdown
from mnist_app.workspace.workspace import AnyCommand, Workspace


def render_heading(text: str) -> None:
    st.html(f"<h3>{escape(text)}</h3>")


def render_note(text: str, title: str = "", css_class: str = "note") -> None:
    """Render literal text. Streamlit's own elements would interpret it as Markdown."""
    st.html(f'<p class="{css_class}"><b>{escape(title)}</b> {escape(text)}</p>')


def render_button(
    workspace: Workspace,
    label: str,
    command: AnyCommand,
    *args: Any,
    close_menu: str = "",
    help: str = "",
    **kwargs: Any,
) -> None:
    """Render a button that dispatches `command` with `args`. `kwargs` go to `st.button`."""

    def handle_click() -> None:
        with workspace.report_input_errors():
            workspace.dispatch(command, *args)
        if close_menu:
            reset_widget_key(close_menu)

    st.button(escape_markdown(label), help=escape_markdown(help), on_click=handle_click, **kwargs)


def render_download(label: str, content: bytes | str, filename: str, help: str = "", **kwargs: Any) -> None:
    """Render a download whose content is built in advance and whose click causes no rerun.

    After any session's rerun, Streamlit discards every file that no button references. That would lose a
    file that was built on click, or whose button was being redrawn.
    """
    st.download_button(
        escape_markdown(label), content, filename, help=escape_markdown(help), on_click="ignore", **kwargs
    )


def create_card(key: str) -> Any:
    return st.container(key=f"card_{key}", gap="xsmall")


def create_row(key: str | None = None) -> Any:
    return st.container(key=key, horizontal=True, vertical_alignment="center", gap="xsmall")
