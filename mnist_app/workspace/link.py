"""Convert between a workspace and a URL query such as `?preset=fast&epochs=5&tab=inside&view=present`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mnist_app.workspace.state import Tab, WorkspaceState
from mnist_core import PRESETS, InputError
from mnist_core.settings import SETTING_SPECS
from mnist_core.training.presets import DEFAULT_PRESET


def build_settings_query(state: WorkspaceState) -> dict[str, str]:
    """The preset is always named, so that the link overrides the recipient's own settings."""
    changes = state.settings.get_changes_from(PRESETS[state.preset])
    return {"preset": state.preset} | {name: str(value) for name, value in changes.items()}


def build_page_query(state: WorkspaceState) -> dict[str, str]:
    """The default preset is omitted, so that a reload or a bookmark does not reset saved settings."""
    query = build_settings_query(state)
    if state.preset == DEFAULT_PRESET:
        del query["preset"]
    query |= {} if state.tab == Tab.LAB else {"tab": state.tab.lower()}
    return query | {"view": "present"} if state.is_presenting else query


def apply_query(state: WorkspaceState, query: Mapping[str, str]) -> WorkspaceState:
    """Apply a link. One without settings keeps the current ones, and invalid parameters are reported."""
    preset, invalid_names = None, []
    changes: dict[str, Any] = {}
    state = replace(state, tab=Tab.LAB, is_presenting=False)
    for name, text in query.items():
        if name == "preset" and text in PRESETS:
            preset = text
        elif name == "tab" and text.capitalize() in state.tabs:
            state = replace(state, tab=Tab(text.capitalize()))
        elif (name, text) == ("tab", "room"):  # The room page links here, also in a tab that has no room.
            continue
        elif (name, text) == ("view", "present"):
            state = replace(state, is_presenting=True)
        elif name in SETTING_SPECS:
            try:
                changes[name] = SETTING_SPECS[name].parse(text)
            except InputError:
                invalid_names.append(name)
        else:
            invalid_names.append(name)
    if preset or changes:
        preset = preset or DEFAULT_PRESET
        state = replace(state, preset=preset, settings=replace(PRESETS[preset], **changes))
    if invalid_names:
        names = ", ".join(name[:24] for name in invalid_names[:5])
        state = state.add_notification(f"Invalid parameters in this link were ignored ({names}).")
    return state
