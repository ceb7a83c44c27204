"""Saved work on the page: the offer to reopen it, the menu that lists it, and the notice of a failed save."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import streamlit as st

from mnist_app.formatting import format_count
from mnist_app.persistence.store import SavedWorkspace, get_workspace_id
from mnist_app.server.context import AppContext
from mnist_app.server.registry import WorkspaceRecord
from mnist_app.ui.common.bindings import get_widget_key, reset_widget_key
from mnist_app.ui.common.widgets import create_row, render_heading, render_note
from mnist_app.ui.handshake import can_access_all_work, is_displayed, switch_workspace
from mnist_app.workspace.state import WorkspaceState
from mnist_app.workspace.workspace import Workspace
from mnist_core.settings import SETTING_SPECS

MAX_RECENT_KEYS = 100  # that a browser remembers
MENU_LABEL = "Saved work"
MENU_PAGE_SIZE = 10
SAVE_ERROR_POLL_SECONDS = 2
TIME_UNITS = (("day", 24 * 3600), ("hour", 3600), ("minute", 60))


def render_save_error(workspace: Workspace) -> None:
    if not (save_error := workspace.state.save_error):
        return

    @st.fragment(run_every=SAVE_ERROR_POLL_SECONDS)
    def render_fragment() -> None:
        if workspace.state.save_error != save_error:
            st.rerun()
        render_note(f"{save_error} Keep this tab open.", "Your work is not saved:", css_class="save-error")

    render_fragment()


def is_offer_dismissed() -> bool:
    return bool(st.session_state.get("is_offer_dismissed") or st.session_state.client.get("isOfferDismissed"))


def render_reopen_offer(context: AppContext, record: WorkspaceRecord) -> None:
    """Offer the most recent work to a newly loaded page that has none."""
    state = record.workspace.state
    if state.has_work or state.is_presenting or is_offer_dismissed():
        st.session_state.offers = []
    elif "offers" not in st.session_state:
        st.session_state.offers = [saved for saved in _list_other_work(context, record) if saved.is_readable]
    if not (offers := st.session_state.offers):
        return
    with create_row("reopen_offer"):
        text = f"{offers[0].description}, {format_age(time.time() - offers[0].saved_at)}."
        more = f" The {MENU_LABEL} menu has {len(offers) - 1:,} more." if offers[1:] else ""
        render_note(text + more, "Saved work:", css_class="body-text")
        help_text = "Carry on where you left off."
        st.button("Reopen", type="primary", help=help_text, on_click=_open_work, args=(context, offers[0]))
        help_text = f"The work is kept, in the {MENU_LABEL} menu."
        st.button(
            "Not now", help=help_text, on_click=lambda: st.session_state.update(is_offer_dismissed=True)
        )


def render_saved_work_menu(context: AppContext, record: WorkspaceRecord) -> None:
    def reset_menu() -> None:
        st.session_state.update(layout_hash=None, pending_deletion=None, listed_count=MENU_PAGE_SIZE)

    with st.container(key="saved_work", width="content"):
        key, help_text = get_widget_key(MENU_LABEL), "Open or delete earlier work."
        menu = st.popover(
            MENU_LABEL, icon=":material/history:", key=key, on_change=reset_menu, help=help_text
        )
    if not menu.open:
        return
    with menu, st.container(key="saved_work_list", gap="xsmall"):
        render_heading(
            f"Saved work {'on this computer' if can_access_all_work(context) else 'of this browser'}"
        )
        work, count = _list_other_work(context, record), st.session_state.get("listed_count", MENU_PAGE_SIZE)
        render_note(
            f"This tab's work is saved automatically.{'' if work else ' There is no other work yet.'}"
        )
        for saved in work[:count]:
            _render_row(context, saved)
        if work[count:]:
            st.button("Show older", on_click=lambda: st.session_state.update(listed_count=2 * count))


def format_age(seconds: float) -> str:
    for unit, unit_seconds in TIME_UNITS:
        if seconds >= unit_seconds:
            return f"{format_count(int(seconds // unit_seconds), unit)} ago"
    return "just now"


def _render_row(context: AppContext, saved: SavedWorkspace) -> None:
    def render_button(label: str, on_click: Callable[[], None], **kwargs: Any) -> None:
        st.button(label, key=f"{label}_{saved.workspace_id}", on_click=on_click, **kwargs)

    is_open = is_displayed(context.registry.find_record_by_id(saved.workspace_id))
    with create_row(f"saved_row_{saved.workspace_id}"):
        if st.session_state.get("pending_deletion") == saved.workspace_id:
            render_note(saved.description, "Delete permanently?", css_class="body-text")
            render_button("Yes, delete", lambda: _delete_work(context, saved), type="primary")
            render_button("Keep", lambda: st.session_state.update(pending_deletion=None))
            return
        title = "Open in another tab" if is_open else f"Saved {format_age(time.time() - saved.saved_at)}"
        render_note(saved.description, title, css_class="body-text")
        label = "Open a copy" if is_open else "Open"
        render_button(label, lambda: _open_work(context, saved), disabled=not saved.is_readable)
        if not is_open:
            render_button("Delete", lambda: st.session_state.update(pending_deletion=saved.workspace_id))


def _get_known_keys() -> dict[str, str]:
    """Return the keys that this browser holds, by workspace id."""
    keys = st.session_state.client.get("recentKeys", [])[:MAX_RECENT_KEYS]
    return {get_workspace_id(key): key for key in keys}


def _list_other_work(context: AppContext, record: WorkspaceRecord) -> list[SavedWorkspace]:
    work = context.registry.list_saved_work(None if can_access_all_work(context) else _get_known_keys())
    return [saved for saved in work if saved.workspace_id != record.workspace_id]


def _open_work(context: AppContext, saved: SavedWorkspace) -> None:
    previous_state, registry = st.session_state.record.workspace.state, context.registry
    if key := _get_known_keys().get(saved.workspace_id):
        record = registry.open_record(key)
    elif can_access_all_work(context):
        record = registry.open_record_by_id(saved.workspace_id)
    else:
        return
    record = switch_workspace(registry, record)
    link_query = st.session_state.pop("link_query", {})
    if not previous_state.has_work:
        record.workspace.dispatch(_keep_link, previous_state, set(link_query))
    st.session_state.offers = []
    reset_widget_key(MENU_LABEL)


def _keep_link(state: WorkspaceState, linked: WorkspaceState, parameter_names: set[str]) -> WorkspaceState:
    """Carry over from `linked` whatever the page's link specified."""
    if parameter_names & {"preset", *SETTING_SPECS}:
        state = replace(state, preset=linked.preset, settings=linked.settings)
    return replace(state, tab=linked.tab) if "tab" in parameter_names else state


def _delete_work(context: AppContext, saved: SavedWorkspace) -> None:
    st.session_state.pending_deletion = None
    st.session_state.pop("offers", None)
    registry, message = context.registry, ""
    try:
        is_open = is_displayed(registry.find_record_by_id(saved.workspace_id))
        if is_open or not registry.delete_workspace(saved.workspace_id):
            message = "That work was not deleted, because another tab or server has it open."
    except OSError as error:
        message = f"That work could not be deleted: {error.strerror}."
    st.session_state.record.workspace.dispatch(WorkspaceState.add_notification, message)
