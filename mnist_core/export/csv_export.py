"""CSV files of runs, learning curves and images. docs/files.md documents the columns."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict

import numpy as np

from mnist_core.dataset import Images
from mnist_core.model import MetricsRecord, Model
from mnist_core.network import PIXEL_COUNT, Labels
from mnist_core.settings import SETTING_SPECS

type Row = dict[str, object]

RUN_COLUMNS = ("run", "data", "trained_on", "code", "outcome", "seconds", "rate_changes", "taught_drawings")
METRIC_COLUMNS = ("epoch", "train_cost", "train_accuracy", "test_cost", "test_accuracy")
VALIDATION_COLUMNS = ("validation_cost", "validation_accuracy")


def format_runs_csv(models: Mapping[str, Model]) -> str:
    """Return a row per model with its dataset, final metrics and settings. Unknown values are empty."""
    rows = (
        {
            "run": _escape_formula(name),
            "data": _escape_formula(model.dataset_name),
            "trained_on": _escape_formula(model.trained_on),
            "code": _escape_formula(model.code_name),
            "outcome": model.outcome,
            "seconds": round(model.seconds, 3),
            "rate_changes": " ".join(f"{rate:g}@{epoch:g}" for epoch, rate in model.rate_changes),
            "taught_drawings": len(model.fine_tuned_labels),
            "hidden_units": model.hidden_units,
            "activation": model.activation,
            **(asdict(model.settings) if model.settings else {}),
            **(_get_metric_cells(model, model.curves[-1]) if model.curves else {}),
        }
        for name, model in models.items()
    )
    return _format_csv((*RUN_COLUMNS, *METRIC_COLUMNS, *VALIDATION_COLUMNS, "sampled", *SETTING_SPECS), rows)


def curves_csv(models: Mapping[str, Model]) -> str:
    """Return a row per record in each model's learning curves."""
    rows = (
        {"run": _escape_formula(name), **_get_metric_cells(model, record)}
        for name, model in models.items()
        for record in model.curves
    )
    return _format_csv(("run", "step", *METRIC_COLUMNS, "sampled", *VALIDATION_COLUMNS), rows)


def _get_metric_cells(model: Model, record: MetricsRecord) -> Row:
    """A run with validation never used the test set, so it leaves the `test_` columns empty."""
    return {
        "step": record.step,
        "epoch": record.epoch,
        "train_cost": record.train_cost,
        "train_accuracy": record.train_accuracy,
        f"{model.scored_on}_cost": record.test_cost,
        f"{model.scored_on}_accuracy": record.test_accuracy,
        "sampled": record.sampled,
    }


def dataset_csv(images: Images, labels: Labels) -> str:
    """Return a row per image, with pixels from 0 to 255, as `load_dataset` and the original script expect."""
    # There are millions of cells but few distinct values, so each value is formatted only once.
    values = np.unique(images)
    cells = np.array([f",{value}" for value in values.tolist()], bytes)  # padded with null bytes
    rows = (cells[values.searchsorted(image)].tobytes().translate(None, b"\0").decode() for image in images)
    header = ",".join(f"pixel{index}" for index in range(PIXEL_COUNT))
    lines = (f"{int(label)}{row}\r\n" for label, row in zip(labels, rows, strict=True))
    return f"label,{header}\r\n" + "".join(lines)


def _escape_formula(text: str) -> str:
    """Insert an apostrophe wherever a spreadsheet could start a formula, even if it splits at semicolons."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@])", r"\1'", text)


def _format_csv(columns: tuple[str, ...], rows: Iterable[Row]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerows([columns, *(map(row.get, columns) for row in rows)])
    return buffer.getvalue()
