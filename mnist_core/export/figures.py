"""PNG figures for the hand-in and for Jupyter. Import this module lazily: Matplotlib loads slowly."""

import io
import textwrap
import threading
import warnings
from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, LogLocator, NullLocator

from mnist_core.evaluation import Evaluation
from mnist_core.files import replace_unprintable
from mnist_core.model import Model
from mnist_core.network import DIGIT_COUNT, IMAGE_SIZE
from mnist_core.recognition.reading import Reading
from mnist_core.settings import SETTING_SPECS
from mnist_core.training.sweeps import Sweep, SweepCell

# Okabe and Ito's color-blind-safe palette. The marker changes each time the colors repeat.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = "osD^vPX*"
ACCURACY_ASYMPTOTE = 1.003  # of the accuracy scale: above 1, so that 100% is finite; lower stretches it more
MAX_ERROR_MULTIPLE = 8  # the accuracy axis extends down to this multiple of the worst final error rate
ACCURACY_TICKS = (0, 0.5, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.96, 0.97, 0.98, 0.985, 0.99, 0.995, 0.998, 1)
MAX_PLOTTED_UNITS, MAX_PLOTTED_DIGITS = 16, 12  # per figure; more would be too small to read

_MATPLOTLIB_LOCK = threading.Lock()  # Matplotlib is not thread-safe, and the app has a thread per session


def render_png(value: Model | Evaluation | Reading | Sweep) -> bytes:
    """Return the figure that Jupyter shows for `value`."""
    match value:
        case Model():
            return _render(_plot_history if value.curves else _plot_weights, value)
        case Evaluation():
            return _render(_plot_confusion_matrix, value)
        case Reading():
            return _render(_plot_reading, value)
        case Sweep():
            return _render(_plot_sweep, value)


def render_comparison_charts(models: Mapping[str, Model]) -> dict[str, bytes]:
    """Return a hand-in's PNG charts by name. A run without curves is omitted but keeps its number."""
    runs = {
        _format_run_label(number, name, model): model
        for number, (name, model) in enumerate(models.items(), start=1)
        if model.curves
    }
    if not runs:
        return {}
    charts = {metric: _render(_plot_comparison, runs, metric) for metric in ("accuracy", "cost")}
    return charts | {"results": _render(_plot_final_accuracies, runs)}


def _render[*Arguments](plot: Callable[[*Arguments], Figure], *arguments: *Arguments) -> bytes:
    buffer = io.BytesIO()
    with _MATPLOTLIB_LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the run's number still identifies it
        plot(*arguments).savefig(buffer, format="png", facecolor="white", bbox_inches="tight")
    return buffer.getvalue()


def _format_run_label(number: int, name: str, model: Model) -> str:
    short_name = replace_unprintable(name[:40], " ") + ("…" if len(name) > 40 else "")
    outcome = f", {model.outcome}" if model.outcome != "finished" else ""
    fine_tuning = ", taught afterwards" if model.fine_tuned_labels else ""
    return _escape_mathtext(f"{number}. {short_name} ({model.scored_on}{outcome}{fine_tuning})")


def _escape_mathtext(text: str) -> str:
    return text.replace("$", r"\$")  # Matplotlib parses text between dollar signs as a formula


def _get_style(index: int) -> tuple[str, str]:
    return COLORS[index % len(COLORS)], MARKERS[index // len(COLORS) % len(MARKERS)]


def _plot_comparison(runs: Mapping[str, Model], metric: str) -> Figure:
    figure = Figure((8, 5.5), dpi=130)
    axes = figure.subplots()
    _draw_curves(axes, runs, metric)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + len(runs) // 26)
    return figure


def _draw_curves(axes: Axes, runs: Mapping[str, Model], metric: str) -> None:
    for index, (label, model) in enumerate(runs.items()):
        epochs, train_values, test_values = np.transpose(
            [(record.epoch, record.train_cost, record.test_cost) for record in model.curves]
            if metric == "cost"
            else [(record.epoch, record.train_accuracy, record.test_accuracy) for record in model.curves]
        )
        color, marker = _get_style(index)
        axes.plot(epochs, train_values, ":", color=color, linewidth=1)
        axes.plot(epochs, test_values, color=color, marker=marker, markevery=[-1], label=label)
    axes.plot([], [], ":", color="grey", label="train")  # for the legend
    axes.set_xlabel("Epoch (the line is estimated from a sample)")
    axes.grid(alpha=0.3)
    if metric == "cost":
        axes.set(yscale="log", ylabel="Cost (log scale)")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(lambda cost, _: f"{cost:g}")
    else:
        _configure_accuracy_axis(axes, list(runs.values()))
    axes.yaxis.set_minor_locator(NullLocator())


def _scale_accuracy(accuracy: np.ndarray) -> np.ndarray:
    """Map accuracy to a log scale on which halving the error rate is about the same distance everywhere."""
    return -np.log(np.maximum(ACCURACY_ASYMPTOTE - accuracy, 1e-9))


def _configure_accuracy_axis(axes: Axes, models: list[Model]) -> None:
    axes.set_yscale("function", functions=(_scale_accuracy, lambda y: ACCURACY_ASYMPTOTE - np.exp(-y)))
    records = [record for model in models for record in model.curves]
    best = max(max(record.train_accuracy, record.test_accuracy) for record in records)
    worst = min(min(model.curves[-1].test_accuracy, model.curves[-1].train_accuracy) for model in models)
    bottom = max(-0.05, 1 - MAX_ERROR_MULTIPLE * (ACCURACY_ASYMPTOTE - worst))
    axes.set_ylim(bottom, best + (ACCURACY_ASYMPTOTE - best) / 5)
    axes.set_ylabel("Accuracy (stretched towards 100%)")
    ticks = ACCURACY_TICKS if best > 0.6 else np.arange(0, 1, 0.1).tolist()
    axes.yaxis.set_major_locator(FixedLocator(ticks))
    axes.yaxis.set_major_formatter(_format_percent)


def _format_percent(fraction: float, _position: float) -> str:
    return f"{100 * fraction:.5g}%" if -1e-9 <= fraction <= 1 + 1e-9 else ""


def _plot_final_accuracies(runs: Mapping[str, Model]) -> Figure:
    """Plot dots instead of bars, so that the axis need not start at zero."""
    figure = Figure((7, 1 + 0.35 * len(runs)), dpi=130)
    axes = figure.subplots()
    for index, model in enumerate(runs.values()):
        record, (color, marker) = model.curves[-1], _get_style(index)
        axes.plot(record.test_accuracy, index, color=color, marker=marker)
        label = f"{'about ' if record.sampled else ''}{record.test_accuracy:.2%}"
        axes.annotate(label, (record.test_accuracy, index), (8, 0), textcoords="offset points", va="center")
    axes.set_yticks(range(len(runs)), list(runs))
    axes.set(xlabel="Final test or validation accuracy", ylim=(len(runs) - 0.5, -0.5))
    axes.margins(x=0.2)
    axes.xaxis.set_major_formatter(_format_percent)
    axes.grid(alpha=0.3)
    return figure


def _create_titled_figure(value: object, width: float, height: float) -> Figure:
    """Use `repr(value)` as the title, because Jupyter shows the figure instead of that text."""
    figure = Figure((width, height), dpi=100, layout="constrained")
    figure.suptitle(_escape_mathtext(textwrap.fill(repr(value)[1:-1], int(width * 11))), fontsize="medium")
    return figure


def _plot_history(model: Model) -> Figure:
    figure = _create_titled_figure(model, 9, 3.8)
    for axes, metric in zip(figure.subplots(1, 2), ("cost", "accuracy"), strict=True):
        _draw_curves(axes, {model.scored_on: model}, metric)
        axes.legend()
    return figure


def _plot_weights(model: Model) -> Figure:
    figure = _create_titled_figure(model, 8, 2.8)
    figure.supxlabel("The first hidden units' weights: blue is positive and red is negative", size="medium")
    grid = figure.subplots(2, MAX_PLOTTED_UNITS // 2)
    for axes, weights in zip(grid.flat, model.parameters.W1.T, strict=False):
        axes.imshow(weights.reshape(IMAGE_SIZE, IMAGE_SIZE), cmap="RdBu", norm=CenteredNorm())
    for axes in grid.flat:
        axes.set_axis_off()
    return figure


def _plot_reading(reading: Reading) -> Figure:
    """Plot each digit's network input above its ten probabilities."""
    digits = reading.digits[:MAX_PLOTTED_DIGITS]
    if not digits:
        return _create_titled_figure(reading, 3, 0.4)
    figure = _create_titled_figure(reading, max(3, 1 + 1.5 * len(digits)), 3.4)
    image_row, bar_row = figure.subplots(2, len(digits), squeeze=False, sharey="row")
    for image_axes, bar_axes, digit in zip(image_row, bar_row, digits, strict=True):
        image_axes.imshow(digit.glyph.pixels, cmap="gray_r", vmin=0, vmax=1)
        image_axes.set(xticks=[], yticks=[], title=f"{digit.value} ({digit.confidence:.0%})")
        bar_axes.bar(range(DIGIT_COUNT), digit.probabilities, color=COLORS[0])
        bar_axes.set(xticks=range(DIGIT_COUNT), ylim=(0, 1), xlabel="Digit")
    bar_row[0].set_ylabel("Probability")
    if len(digits) < len(reading.digits):
        figure.supxlabel(f"The first {len(digits)} of {len(reading.digits)} digits")
    return figure


def _plot_confusion_matrix(evaluation: Evaluation) -> Figure:
    """Color only the errors, because the diagonal would dominate the color scale."""
    figure = _create_titled_figure(evaluation, 6.2, 5.4)
    axes, counts = figure.subplots(), evaluation.confusion
    error_counts = counts * (1 - np.eye(DIGIT_COUNT))
    axes.imshow(error_counts, cmap="Oranges", vmin=0, vmax=1.5 * max(1, error_counts.max()))
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, str(count or ""), ha="center", va="center", fontsize="small")
    axes.set(xticks=range(DIGIT_COUNT), yticks=range(DIGIT_COUNT), xlabel="Read as", ylabel="True digit")
    return figure


def _plot_sweep(sweep: Sweep) -> Figure:
    """Plot a heat map with a column per value of the last setting and a row per combination of the others."""
    *row_settings, column_setting = sweep.vary
    column_spec, cells, best = SETTING_SPECS[column_setting], sweep.cells, sweep.best
    column_labels = list(map(column_spec.format_value, sweep.vary[column_setting]))
    width = len(column_labels)
    row_labels = [
        ", ".join(SETTING_SPECS[name].format_value(cell.values[name]) for name in row_settings)
        for cell in cells[::width]
    ]
    figure = Figure((2 + min(1.4 * width, 60), 1.2 + 0.6 * len(row_labels)), dpi=100, layout="constrained")
    axes = figure.subplots()
    levels = _scale_accuracy(np.array([cell.mean for cell in cells], float).reshape(-1, width))
    low, high = np.nanmin(levels, initial=np.inf), np.nanmax(levels, initial=0)
    span = max(high - low, 0.1)  # `vmax` excludes the darkest blues, so that black text stays legible
    axes.imshow(levels, cmap="Blues", aspect="auto", vmin=high - 1.1 * span, vmax=high + 0.7 * span)
    for index, cell in enumerate(cells):
        weight = "bold" if cell.settings == best else "normal"
        axes.text(index % width, index // width, _format_cell(cell), ha="center", va="center", weight=weight)
    axes.set_xticks(range(width), column_labels)
    axes.set_yticks(range(len(row_labels)), row_labels)
    axes.set(xlabel=column_spec.label, ylabel=", ".join(SETTING_SPECS[name].label for name in row_settings))
    averaging = f", mean of {sweep.seeds} seeds" if sweep.seeds > 1 else ""
    figure.suptitle(f"Validation accuracy{averaging}; the best is in bold", fontsize="medium")
    return figure


def _format_cell(cell: SweepCell) -> str:
    if cell.mean is None:
        return "diverged" if cell.diverged else ""
    if cell.diverged:
        return f"{cell.mean:.2%}\n{cell.diverged} diverged"
    return f"{cell.mean:.2%}" + (f"\n{cell.lowest:.1%}–{cell.highest:.1%}" if cell.trained > 1 else "")
