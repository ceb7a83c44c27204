"""Commands for the Sweep view, and the plan that its form describes."""

from dataclasses import replace
from typing import Any

from mnist_app.workspace.commands.run_commands import set_sliders
from mnist_app.workspace.commands.training_commands import start_run
from mnist_app.workspace.run import RunStatus
from mnist_app.workspace.state import Tab, WorkspaceState
from mnist_app.workspace.sweep_job import FROM_SLIDERS, SweepJob, SweepRun
from mnist_app.workspace.training_job import JobControls
from mnist_core import PRESETS, InputError, Settings
from mnist_core.settings import SETTING_SPECS
from mnist_core.training.presets import DEFAULT_PRESET
from mnist_core.training.sweeps import Sweep, plan_sweep


def list_sweepable_settings(state: WorkspaceState) -> list[str]:
    return [
        name for name in SETTING_SPECS if name not in ("seed", "validation", *state.config.fixed_settings)
    ]


def list_swept_settings(state: WorkspaceState) -> list[str]:
    form, allowed = state.sweep_form, list_sweepable_settings(state)
    first = form.first_setting if form.first_setting in allowed else allowed[0]
    return [first, form.second_setting] if form.second_setting in set(allowed) - {first} else [first]


def get_base_name(state: WorkspaceState) -> str:
    """The default preset is slow to sweep, so use `fast` until the sliders have been moved."""
    return state.sweep_form.base or ("fast" if state.settings == PRESETS[DEFAULT_PRESET] else FROM_SLIDERS)


def get_base_settings(state: WorkspaceState) -> Settings:
    return replace(PRESETS.get(get_base_name(state), state.settings), **state.config.fixed_settings)


def build_sweep_plan(state: WorkspaceState) -> Sweep:
    form, base = state.sweep_form, get_base_settings(state)
    values = {name: form.get_values(name, base) for name in list_swept_settings(state)}
    try:
        return plan_sweep(base, values, form.seeds)
    except InputError as error:
        raise InputError(f"Too large: {error}. Narrow a range, or use fewer seeds.") from None


def update_sweep_form(state: WorkspaceState, **changes: Any) -> WorkspaceState:
    return replace(state, sweep_form=replace(state.sweep_form, **changes))


def set_sweep_range(state: WorkspaceState, name: str, bounds: tuple[Any, Any]) -> WorkspaceState:
    return update_sweep_form(state, ranges=state.sweep_form.ranges | {name: bounds})


def start_sweep(state: WorkspaceState) -> WorkspaceState:
    if state.sweep and state.sweep.status == RunStatus.TRAINING:
        return state
    job = SweepJob(build_sweep_plan(state), state.dataset, state.config.network)
    sweep = SweepRun(job.progress, state.dataset.name, state.config.network.author, job)
    return update_sweep_form(replace(state, sweep=sweep), base=get_base_name(state))


def stop_sweep(state: WorkspaceState) -> WorkspaceState:
    return replace(state, sweep=state.sweep and replace(state.sweep, controls=JobControls(stopping=True)))


def select_sweep_cell(state: WorkspaceState, index: int) -> WorkspaceState:
    cells = state.sweep.result.cells if state.sweep else []
    return set_sliders(state, cells[index].settings) if 0 <= index < len(cells) else state


def train_selected_cell(state: WorkspaceState) -> WorkspaceState:
    if state.tab == Tab.LAB:  # the second click of a double click
        return state
    return replace(start_run(state), tab=Tab.LAB)
