"""Data for the learning curves: cost and accuracy on training and held-out images."""

import functools
import re
from collections.abc import Sequence
from typing import TypedDict

from mnist_app.ui.common.run_labels import format_series_label, has_validation
from mnist_app.workspace.run import Run
from mnist_core.model import MetricsRecord

FALLBACK_COLOR = "#8492a6"


class Series(TypedDict):
    label: str
    color: str
    epochs: float  # the extent of the x axis
    split: str  # "test" or "validation"
    points: list[list[float]]  # step, epoch, train cost, train accuracy, test cost, test accuracy, is sampled
    rateChanges: Sequence[tuple[float, float]]  # epoch, learning rate


class ChartsData(TypedDict):
    series: list[Series]
    cursorStep: int | None  # marks a step of the first series
    placeholder: str  # shown if `series` is empty


def build_charts(runs: Sequence[Run], cursor_step: int | None = None) -> ChartsData:
    placeholder = "Train a run, or try an experiment, and its curves appear here."
    if runs:
        placeholder = "" if any(run.is_initializing for run in runs) else "This model came without curves."
    series = [_build_series(run, runs) for run in runs if run.source.curves]
    return ChartsData(series=series, cursorStep=cursor_step, placeholder=placeholder)


def get_run_color(run: Run) -> str:
    """The color comes from saved work and is inserted into SVG and CSS, where other text could load a URL."""
    return run.color if re.fullmatch("#[0-9a-fA-F]{6}", run.color) else FALLBACK_COLOR


def _build_series(run: Run, runs: Sequence[Run]) -> Series:
    settings, curves = run.source.settings, run.source.curves
    return Series(
        label=format_series_label(run, runs),
        color=get_run_color(run),
        epochs=settings.epochs if settings and run.is_active else curves[-1].epoch,
        split="validation" if has_validation(run) else "test",
        points=_round_curves(curves),
        rateChanges=run.source.rate_changes,
    )


@functools.lru_cache(maxsize=64)  # Every stroke requests the curves, which have rarely changed.
def _round_curves(curves: tuple[MetricsRecord, ...]) -> list[list[float]]:
    return [[round(value, 5) for value in record] for record in curves]
