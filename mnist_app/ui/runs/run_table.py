"""Data for the table of runs."""

from collections.abc import Sequence
from typing import TypedDict

from mnist_app.formatting import format_setting, format_value
from mnist_app.ui.common import run_labels
from mnist_app.ui.common.charts import get_run_color
from mnist_app.workspace.run import Run
from mnist_app.workspace.state import WorkspaceState
from mnist_core import PRESETS, Settings
from mnist_core.settings import SETTING_SPECS
from mnist_core.training.presets import find_nearest_preset

MAX_RATE_CHANGES = 3


class RunRow(TypedDict):
    id: int
    name: str
    color: str
    isPlotted: bool
    isBuiltin: bool
    isSelected: bool
    isBusy: bool
    progress: str
    settings: list[tuple[str, bool]]  # text, and whether it differs between the plotted runs
    hasSettings: bool
    remarks: list[str]
    validation: str
    test: str
    canReveal: bool
    time: str
    prediction: str
    diagnosis: tuple[str, str] | None  # title, advice


class RunTableData(TypedDict):
    rows: list[RunRow]
    isCompact: bool  # for an experiment: no controls, and only the settings that differ


def build_run_table(state: WorkspaceState, runs: Sequence[Run], is_compact: bool = False) -> RunTableData:
    plotted = [run.source.settings for run in runs if (run.is_plotted or is_compact) and run.source.settings]
    return RunTableData(
        rows=[_build_row(state, run, plotted, is_compact) for run in runs], isCompact=is_compact
    )


def _build_row(state: WorkspaceState, run: Run, plotted: list[Settings], is_compact: bool) -> RunRow:
    source, has_validation = run.source, run_labels.has_validation(run)
    accuracy = ""
    if source.curves:
        metrics = source.curves[-1]
        accuracy = f"≈{metrics.test_accuracy:.1%}" if metrics.sampled else f"{metrics.test_accuracy:.2%}"
    revealed_accuracy = "" if run.revealed_accuracy is None else f"{run.revealed_accuracy:.2%}"
    needs_reading = (run.is_plotted or is_compact) and state.detect_ink()[0].glyphs
    reading = state.read_canvas(run.model) if needs_reading else None
    remarks = [f"Data: {source.dataset_name}"] if run_labels.get_custom_dataset_name(run) else []
    remarks += [f"Code: {source.code_name}"] if source.code_name else []
    remarks += ["Taught afterwards"] if not run.job and run.model.fine_tuned_labels else []
    return RunRow(
        id=run.id,
        name=run.name,
        color=get_run_color(run),
        isPlotted=run.is_plotted,
        isBuiltin=run.is_builtin,
        isSelected=run.id == state.selected_run_id,
        isBusy=run.job is not None,
        progress=run_labels.format_progress(run),
        settings=_describe_settings(run, plotted, is_compact),
        hasSettings=source.settings is not None,
        remarks=remarks,
        validation=accuracy if has_validation else "",
        test=revealed_accuracy if has_validation else accuracy,
        canReveal=has_validation and not run.job and not revealed_accuracy,
        time=f"{source.seconds:,.1f} s" if source.seconds else "",
        prediction=f"{reading.text[:8]}{'' if reading.sure else '?'}" if reading and reading.text else "",
        diagnosis=run_labels.get_main_finding(state, run),
    )


def _describe_settings(run: Run, plotted: list[Settings], is_compact: bool) -> list[tuple[str, bool]]:
    """List the nearest preset and the changes to it."""
    if (settings := run.source.settings) is None:
        return [(f"hidden units {run.model.hidden_units:,}; the rest is unknown", False)]
    preset = find_nearest_preset(settings)
    peers = [other for other in plotted if is_compact or find_nearest_preset(other) == preset]
    differing = set(run_labels.find_differing_settings(peers) if settings in peers else ())
    differing -= set() if settings.validation else {"validation"}  # The columns already show that.
    differing |= {"learning_rate"} if run.source.rate_changes else set()
    listed = differing if is_compact else differing | set(settings.get_changes_from(PRESETS[preset]))
    parts = [(_format_run_setting(run, name), name in differing) for name in SETTING_SPECS if name in listed]
    return parts if is_compact else [(f"preset {preset}", run.is_plotted and peers != plotted), *parts]


def _format_run_setting(run: Run, name: str) -> str:
    text = format_setting(name, getattr(run.source.settings, name))
    changes = run.source.rate_changes if name == "learning_rate" else ()
    text += "".join(f", then {format_value(rate)}" for _, rate in changes[:MAX_RATE_CHANGES])
    return f"{text} and {len(changes) - MAX_RATE_CHANGES} more" if len(changes) > MAX_RATE_CHANGES else text
