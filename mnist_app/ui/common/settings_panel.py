"""The sliders. They configure the next run, and never change one that has started."""

from dataclasses import replace
from typing import Any

import streamlit as st

from mnist_app.formatting import format_value
from mnist_app.ui.common.bindings import bind_widget, render_dropdown
from mnist_app.ui.common.markdown import escape_markdown
from mnist_app.ui.common.widgets import render_heading, render_note
from mnist_app.workspace.state import WorkspaceState
from mnist_app.workspace.workspace import Workspace
from mnist_core import PRESETS
from mnist_core.settings import SETTING_SPECS

MAIN_SLIDER_COUNT = 4
PRESET_DESCRIPTIONS = {
    "textbook": "small and plain",
    "demo": "reads your writing",
    "fast": "98% soonest",
    "best": "the pretrained recipe",
    "original": "the first script",
}


def _set_setting(state: WorkspaceState, name: str, value: Any) -> WorkspaceState:
    return replace(state, settings=replace(state.settings, **{name: value}))


def _select_preset(state: WorkspaceState, name: str | None) -> WorkspaceState:
    return replace(state, preset=name, settings=PRESETS[name]) if name else state


def _render_setting(workspace: Workspace, name: str) -> None:
    state, spec = workspace.state, SETTING_SPECS[name]
    value, on_change = getattr(state.next_settings, name), workspace.make_callback(_set_setting, name)
    fixed_reason = state.config.code.fixed_reasons.get(name) if state.config.code else None
    help_text = fixed_reason or spec.help
    options: dict[str, Any] = {"disabled": fixed_reason is not None}
    if spec.value_type is str:
        return render_dropdown(
            spec.label, spec.slider_values, value, on_change, help_text, format_func=format_value, **options
        )
    options |= bind_widget(name, value, on_change) | {"help": escape_markdown(help_text)}
    if name == "seed":
        st.number_input(escape_markdown(spec.label), spec.slider_values[0], spec.slider_values[-1], **options)
    else:
        slider_values = sorted({*spec.slider_values, getattr(PRESETS[state.preset], name), value})
        st.select_slider(escape_markdown(spec.label), slider_values, format_func=format_value, **options)


def render_preset_picker(workspace: Workspace) -> None:
    state = workspace.state
    render_dropdown(
        "Preset",
        list(PRESET_DESCRIPTIONS),
        state.preset if state.settings == PRESETS[state.preset] else None,
        workspace.make_callback(_select_preset),
        format_func=lambda name: f"{name}: {PRESET_DESCRIPTIONS[name]}",
        placeholder=f"{state.preset}, changed",
        label_visibility="collapsed",
    )


def render_main_sliders(workspace: Workspace) -> None:
    with st.container(key="sliders"):
        for name in list(SETTING_SPECS)[:MAIN_SLIDER_COUNT]:
            _render_setting(workspace, name)


def render_other_settings(workspace: Workspace) -> None:
    render_heading("More settings for the next run")
    with st.container(key="more_sliders"):
        for name in list(SETTING_SPECS)[MAIN_SLIDER_COUNT:]:
            _render_setting(workspace, name)
    if count := workspace.state.next_settings.whitening:
        text = f"It learns faster from the images' {count} main patterns, evened out, than from pixels."
        render_note(text, "Inputs are whitened.")


def render_all_settings(workspace: Workspace) -> None:
    render_heading("Next network")
    render_preset_picker(workspace)
    render_main_sliders(workspace)
    render_other_settings(workspace)
