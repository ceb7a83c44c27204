"""Data for a sweep's results: a curve for one setting, or a heatmap for two."""

from typing import TypedDict

from mnist_app.formatting import format_count, format_setting, format_value
from mnist_app.ui.common.run_labels import format_status
from mnist_app.workspace.run import RunStatus
from mnist_app.workspace.state import WorkspaceState
from mnist_core import PRESETS
from mnist_core.settings import SETTING_SPECS
from mnist_core.training.presets import find_nearest_preset
from mnist_core.training.sweeps import SweepCell


class CellData(TypedDict):
    label: str
    mean: float | None  # validation accuracy over the seeds that did not diverge
    range: tuple[float | None, float | None]
    trainedCount: int
    divergedCount: int
    isBest: bool
    isSelected: bool


class SweepChartData(TypedDict):
    status: str
    progress: float
    subtitle: str
    axes: list[tuple[str, list[str]]]  # label, ticks
    cells: list[CellData]


def format_sweep_cell(cell: SweepCell) -> str:
    return ", ".join(format_setting(name, value) for name, value in cell.values.items())


def build_sweep_chart(state: WorkspaceState) -> SweepChartData | None:
    if (sweep := state.sweep) is None:
        return None
    result, settings, best_settings = sweep.result, sweep.result.settings, sweep.result.best
    preset = find_nearest_preset(settings)
    changes = settings.get_changes_from(PRESETS[preset])
    parts = [f"{settings.validation:.0%} of {sweep.dataset_name} held out"]
    parts.append(f"other settings from preset {preset}")
    parts += [
        format_setting(*item) for item in changes.items() if item[0] not in (*result.vary, "validation")
    ]
    if result.seeds > 1:
        qualifier = "" if sweep.status == RunStatus.FINISHED else "up to "
        parts.append(f"mean and range of {qualifier}{result.seeds} seeds")
    parts += [f"code from {sweep.code_name}"] if sweep.code_name else []
    total = format_count(result.network_count, "network")
    return SweepChartData(
        status=f"{format_status(sweep)} · {len(result.rows)} of {total}",
        progress=round(result.fraction_done, 3),
        subtitle=" · ".join(parts),
        axes=[(SETTING_SPECS[name].label, [*map(format_value, result.vary[name])]) for name in result.vary],
        cells=[
            CellData(
                label=format_sweep_cell(cell),
                mean=cell.mean,
                range=(cell.lowest, cell.highest),
                trainedCount=cell.trained,
                divergedCount=cell.diverged,
                isBest=cell.settings == best_settings,
                isSelected=cell.settings == state.settings,
            )
            for cell in result.cells
        ],
    )
