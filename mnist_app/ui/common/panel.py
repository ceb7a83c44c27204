"""A part of the page that a Jinja template lays out. Values are escaped, and macros.html has shared parts."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import streamlit as st
from pydantic import TypeAdapter

from mnist_app import formatting
from mnist_app.ui.common.component import encode_pixels, mount_component
from mnist_app.workspace.workspace import AnyCommand, Workspace
from mnist_core.network import Array

type PanelCommands = Mapping[str, AnyCommand]

CLICKS = TypeAdapter(list[tuple[int, list[int | bool | str]]])  # sequence number, then name and arguments


def _compute_relative_sizes(values: Array) -> list[float]:
    magnitudes = np.abs(np.nan_to_num(values))
    return (magnitudes / np.maximum(magnitudes.max(), 1e-20)).tolist()


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "format_count": formatting.format_count,
    "format_fixed": formatting.format_fixed,
    "format_probability": formatting.format_probability,
    "format_significant": formatting.format_significant,
    "format_value": formatting.format_value,
    "encode_pixels": lambda values, signed: encode_pixels(np.nan_to_num(values), signed),
    "relative_sizes": _compute_relative_sizes,
}


def render_panel(workspace: Workspace, template: str, commands: PanelCommands, **values: Any) -> None:
    """Render `template` with `values`. Each of its buttons names one of `commands`, and the arguments."""
    key = Path(template).stem
    acked_key = f"{key}_acked_sequence"  # The page resends each click until it is acknowledged.

    def handle_clicks(clicks: Any) -> None:
        for sequence, (name, *args) in CLICKS.validate_python(clicks):
            if sequence > st.session_state.get(acked_key, 0):
                st.session_state[acked_key] = sequence
                if command := commands.get(str(name)):  # The button may have been removed since the click.
                    with workspace.report_input_errors():
                        workspace.dispatch(command, *args)

    data = {
        "html": _templates.get_template(template).render(values),
        "ackedSequence": st.session_state.get(acked_key, 0),
    }
    mount_component("panel", data, key, clicks=handle_clicks)


def make_selection_command(selection_type: type, scope: Hashable, field_name: str) -> AnyCommand:
    """Return a command that sets one field of a view's selection to the button's argument."""
    return lambda state, value: state.update_selection(selection_type, scope, **{field_name: value})
