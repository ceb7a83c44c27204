"""Data for the result of the Step button: the batch, the weight changes, and the cost before and after."""

from typing import TypedDict

import numpy as np

from mnist_app.formatting import format_count
from mnist_app.ui.common.component import encode_pixels
from mnist_app.workspace.run import RunStatus
from mnist_app.workspace.state import WorkspaceState
from mnist_core import Model
from mnist_core.training.step_report import NOT_A_DIGIT

MAX_IMAGES, MAX_UNITS = 16, 6


class StepData(TypedDict):
    title: str
    score: str
    images: str
    labels: list[int]
    predictions: list[int]
    costs: list[str]  # before and after
    costTrend: str
    weightChanges: str


def build_step(state: WorkspaceState, units: list[int]) -> StepData | None:
    run = state.run
    report = None if isinstance(run.source, Model) else run.source.last_step
    if report is None or run.status != RunStatus.PAUSED or state.rewind_step is not None:
        return None
    indices = np.flatnonzero(report.labels != NOT_A_DIGIT)[:MAX_IMAGES]
    shown_note = f"; {len(indices)} are shown" if len(indices) < report.size else ""
    before, after = report.cost_before, report.cost_after
    decimals = next((n for n in range(2, 6) if abs(after - before) >= 10 ** (1 - n)), 6)  # shows the change
    changes = report.change.W1[:, units].T
    return StepData(
        title=f"Step {run.step:,} of {run.name}",
        score=f"{report.right:,} of its {format_count(report.size, 'digit')} right{shown_note}.",
        images=encode_pixels(report.images[indices]),
        labels=report.labels[indices].tolist(),
        predictions=report.guesses[indices].tolist(),
        costs=[f"{cost:.{decimals}f}" for cost in (before, after)],
        costTrend="Cost falls" if after < before else "Cost rises" if after > before else "Cost stays",
        weightChanges=encode_pixels(changes[abs(changes).max(axis=1).argsort()[::-1][:MAX_UNITS]], True),
    )
