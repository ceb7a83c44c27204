"""The Sweep view: configure a sweep, watch its results, and train one of its networks in the Lab."""

import csv
import io
from collections.abc import Sequence
from functools import partial
from typing import Any

import streamlit as st

from mnist_app.formatting import format_count, format_value
from mnist_app.ui.common.bindings import bind_widget, render_dropdown
from mnist_app.ui.common.component import mount_component
from mnist_app.ui.common.markdown import escape_markdown
from mnist_app.ui.common.widgets import create_card, create_row, render_button, render_download, render_note
from mnist_app.ui.runs.sweep_chart import format_sweep_cell
from mnist_app.workspace.commands import sweep_commands
from mnist_app.workspace.run import RunStatus
from mnist_app.workspace.sweep_job import FROM_SLIDERS, SweepRun
from mnist_app.workspace.workspace import Workspace
from mnist_core import PRESETS, InputError
from mnist_core.settings import SETTING_SPECS

SEED_COUNTS = (1, 3, 5, 10)


def render_sweep_view(workspace: Workspace) -> None:
    with create_card("sweep_form"):
        _render_form(workspace)
        _render_start_or_stop(workspace)
    with create_card("sweep"):
        mount_component("sweep_chart")
        if sweep := workspace.state.sweep:
            with create_row("sweep_actions"):
                _render_result_actions(workspace, sweep)


def _render_form(workspace: Workspace) -> None:
    def render_field(label: str, field_name: str, options: Sequence[Any], value: Any, **kwargs: Any) -> None:
        def set_field(value: Any) -> None:
            workspace.dispatch(sweep_commands.update_sweep_form, **{field_name: value})

        render_dropdown(label, options, value, set_field, **kwargs)

    state = workspace.state
    names = sweep_commands.list_sweepable_settings(state)
    labels = {"": "Nothing else"} | {name: SETTING_SPECS[name].label for name in names}
    first, second, *_ = *sweep_commands.list_swept_settings(state), ""
    help_text = "One network is trained for each slider position in the range below."
    render_field("Vary", "first_setting", names, first, format_func=labels.get, help=help_text)
    _render_range(workspace, first)
    other_names = [name for name in labels if name != first]
    help_text = "With a second setting, every pair of values is trained."
    render_field("And also", "second_setting", other_names, second, format_func=labels.get, help=help_text)
    if second:
        _render_range(workspace, second)
    with st.container(key="sweep_extras"):
        bases = {FROM_SLIDERS: "the Lab's sliders"} | {name: f"preset {name}" for name in PRESETS}
        base = sweep_commands.get_base_name(state)
        help_text = "Where the settings that do not vary come from."
        render_field("Other settings", "base", list(bases), base, format_func=bases.get, help=help_text)
        help_text = "Repeat each network from other random weights, to see how much is luck."
        render_field("Seeds", "seeds", SEED_COUNTS, state.sweep_form.seeds, help=help_text)


def _render_range(workspace: Workspace, name: str) -> None:
    state, spec = workspace.state, SETTING_SPECS[name]
    values = state.sweep_form.get_values(name, sweep_commands.get_base_settings(state))
    if spec.value_type is str:
        return render_note(", ".join(map(format_value, values)))
    set_range = workspace.make_callback(sweep_commands.set_sweep_range, name)
    arguments = bind_widget(f"range_{name}", (values[0], values[-1]), set_range)
    arguments |= {"format_func": format_value, "label_visibility": "collapsed"}
    st.select_slider(escape_markdown(f"{spec.label} to try"), spec.slider_values, **arguments)


def _render_start_or_stop(workspace: Workspace) -> None:
    render_wide_button = partial(render_button, workspace, width="stretch")
    if (sweep := workspace.state.sweep) and sweep.status == RunStatus.TRAINING:
        help_text = "End the sweep, and keep the results so far."
        return render_wide_button("Stop", sweep_commands.stop_sweep, key="stop_sweep", help=help_text)
    try:
        plan = sweep_commands.build_sweep_plan(workspace.state)
    except InputError as error:
        return render_note(str(error), css_class="error-message")
    label = f"Train {format_count(plan.network_count, 'network')}"
    help_text = "Start the sweep. It takes the place of the last one."
    render_wide_button(label, sweep_commands.start_sweep, key="start_sweep", type="primary", help=help_text)


def _render_result_actions(workspace: Workspace, sweep: SweepRun) -> None:
    state = workspace.state
    if cell := next((cell for cell in sweep.result.cells if cell.settings == state.settings), None):
        dataset_name = state.dataset.name
        warning = "" if sweep.dataset_name == dataset_name else f" A new run will use {dataset_name}."
        render_note(f"The sliders now hold {format_sweep_cell(cell)}.{warning}", css_class="body-text")
        help_text = "Start a run with these settings, and watch it learn."
        command = sweep_commands.train_selected_cell
        render_button(workspace, "Train it in the Lab", command, type="primary", help=help_text)
    else:
        render_note("★ marks the best. Click any result to load its settings.")
    if sweep.status != RunStatus.TRAINING and sweep.result.rows and not state.is_presenting:
        writer = csv.DictWriter(text := io.StringIO(), sweep.result.rows[0])
        writer.writeheader()
        writer.writerows(sweep.result.rows)
        render_download("Download CSV", text.getvalue(), "sweep.csv", help="One row for each network.")
