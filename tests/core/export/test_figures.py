"""Each test renders a real PNG, and asserts on the Matplotlib figure from which it was saved."""

import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from mnist_core import Model, Reading, Settings, read_strokes
from mnist_core.evaluation import Evaluation
from mnist_core.export.figures import render_comparison_charts
from mnist_core.model import MetricsRecord
from mnist_core.network import init_weights
from mnist_core.settings import ALL
from mnist_core.training.sweeps import Sweep

pytestmark = pytest.mark.filterwarnings("error")

PARAMETERS = init_weights(784, 3, 0.1, np.random.RandomState(0))
CURVES = (
    MetricsRecord(0, 0, 2.3, 0.1, 2.4, 0.15, True),
    MetricsRecord(5, 0.5, 0.7, 0.8, 0.9, 0.75, True),
    MetricsRecord(10, 1, 0.2, 0.99, 0.3, 0.978, False),
)
MODEL = Model(PARAMETERS, curves=CURVES)
SEVEN_STROKE = [(80, 60), (200, 60), (120, 240)]


@pytest.fixture
def saved_figures(monkeypatch):
    figures, original_savefig = [], Figure.savefig

    def savefig(figure, *args, **kwargs):
        figures.append(figure)
        original_savefig(figure, *args, **kwargs)

    monkeypatch.setattr(Figure, "savefig", savefig)
    return figures


@pytest.fixture
def render_figure(saved_figures):
    """Display a value as Jupyter does, and return its figure."""

    def render(value):
        with Image.open(io.BytesIO(value._repr_png_()), formats=["PNG"]) as image:
            assert np.ptp(np.asarray(image.convert("L"))) > 200
        return saved_figures[-1]

    return render


def get_lines(axes):
    """Return the line style and the points of each non-empty line."""
    return [
        (line.get_linestyle(), line.get_xydata().tolist()) for line in axes.lines if len(line.get_xdata())
    ]


def get_strings(texts):
    return [text.get_text() for text in texts]


def test_model_figure_plots_cost_and_accuracy_by_epoch(render_figure):
    figure = render_figure(replace(MODEL, settings=Settings(validation=0.1)))
    cost, accuracy = figure.axes
    assert figure.get_suptitle() == "Model: 784-3-10, relu, validation accuracy 97.80%"
    assert get_lines(cost) == [
        (":", [[0, 2.3], [0.5, 0.7], [1, 0.2]]),
        ("-", [[0, 2.4], [0.5, 0.9], [1, 0.3]]),
    ]
    assert get_lines(accuracy) == [
        (":", [[0, 0.1], [0.5, 0.8], [1, 0.99]]),
        ("-", [[0, 0.15], [0.5, 0.75], [1, 0.978]]),
    ]
    assert (cost.get_yscale(), cost.get_ylabel()) == ("log", "Cost (log scale)")
    assert get_strings(accuracy.get_legend().texts) == ["validation", "train"]


def test_model_figure_accepts_a_single_record_and_special_characters(render_figure):
    figure = render_figure(Model(PARAMETERS, curves=CURVES[:1], trained_on=r"$\bad$ 数"))
    assert figure.get_suptitle().endswith(r"about 15.00%, trained on \$\bad\$ 数")
    assert get_lines(figure.axes[1]) == [(":", [[0, 0.1]]), ("-", [[0, 0.15]])]


def test_model_figure_shows_the_full_range_of_a_diverged_run(render_figure):
    curves = (CURVES[0], MetricsRecord(1, 0.1, 18.4, 0.0, 17.0, 0.09, False))
    cost, accuracy = render_figure(Model(PARAMETERS, curves=curves, outcome="diverged")).axes
    assert cost.get_ylim()[1] > 18.4
    assert accuracy.get_ylim()[0] < 0 and accuracy.get_ylim()[1] > 0.15


def test_model_without_curves_shows_each_hidden_units_weights(render_figure):
    images = [image for axes in render_figure(Model(PARAMETERS)).axes for image in axes.images]
    np.testing.assert_array_equal([image.get_array() for image in images], PARAMETERS.W1.T.reshape(3, 28, 28))
    assert [image.norm(0) for image in images] == [0.5] * 3


def test_reading_figure_shows_the_network_input_and_probabilities(render_figure, pretrained):
    reading = read_strokes(pretrained, [SEVEN_STROKE])
    image_axes, bar_axes = render_figure(reading).axes
    heights = [bar.get_height() for bar in bar_axes.patches]
    np.testing.assert_array_equal(image_axes.images[0].get_array(), reading.digits[0].glyph.pixels)
    np.testing.assert_array_equal(heights, reading.digits[0].probabilities)
    assert np.argmax(heights) == 7 and image_axes.get_title().startswith("7 (")


def test_reading_figure_is_limited_to_12_digits(render_figure, pretrained):
    figure = render_figure(Reading(read_strokes(pretrained, [SEVEN_STROKE]).digits * 13))
    assert (len(figure.axes), figure.get_supxlabel()) == (24, "The first 12 of 13 digits")


def test_empty_reading_has_only_a_title(render_figure):
    figure = render_figure(Reading(()))
    assert (figure.axes, figure.get_suptitle()) == ([], "Reading: '', not sure")


@pytest.mark.parametrize(
    ("labels", "predictions", "expected_texts", "expected_errors"),
    [
        ([1, 1, 4, 4, 4], [1, 1, 9, 9, 4], {(1, 1): "2", (4, 4): "1", (4, 9): "2"}, [[4, 9]]),
        ([7], [7], {(7, 7): "1"}, []),
    ],
)
def test_confusion_matrix_labels_counts_and_colors_only_errors(
    render_figure, labels, predictions, expected_texts, expected_errors
):
    (axes,) = render_figure(Evaluation(np.eye(10, dtype=np.float32)[predictions], np.array(labels))).axes
    texts = {text.get_position()[::-1]: text.get_text() for text in axes.texts if text.get_text()}
    assert texts == expected_texts
    assert np.argwhere(axes.images[0].get_array()).tolist() == expected_errors
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("True digit", "Read as")


def test_sweep_figure_labels_each_cell_and_emphasizes_the_best(render_figure):
    accuracies = {(1, 10): (0.8, 0.9), (1, ALL): (0.95, None), (2, 10): (0.9, 0.92), (2, ALL): (None, None)}
    rows = tuple(
        {"epochs": epochs, "batch_size": size, "validation_accuracy": accuracy, "diverged": accuracy is None}
        for (epochs, size), pair in accuracies.items()
        for accuracy in pair
    )
    (axes,) = render_figure(Sweep(Settings(), {"epochs": [1, 2], "batch_size": [10, ALL]}, 2, rows)).axes
    assert [(text.get_position(), text.get_text(), text.get_weight()) for text in axes.texts] == [
        ((0, 0), "85.00%\n80.0%–90.0%", "normal"),
        ((1, 0), "95.00%\n1 diverged", "normal"),
        ((0, 1), "91.00%\n90.0%–92.0%", "bold"),
        ((1, 1), "diverged", "normal"),
    ]
    assert (axes.get_xlabel(), get_strings(axes.get_xticklabels())) == ("Batch size", ["10", "all"])
    assert (axes.get_ylabel(), get_strings(axes.get_yticklabels())) == ("Epochs", ["1", "2"])
    levels = axes.images[0].get_array()
    assert levels[0, 0] < levels[1, 0] < levels[0, 1] and levels.mask[1, 1]


def test_sweep_without_results_has_empty_cells(render_figure):
    (axes,) = render_figure(Sweep(Settings(), {"epochs": [1, 2]}, 1)).axes
    assert get_strings(axes.texts) == ["", ""] and axes.images[0].get_array().mask.all()


def test_comparison_charts_distinguish_numbered_runs_half_a_point_apart(saved_figures):
    better = replace(MODEL, curves=(*CURVES[:2], CURVES[2]._replace(test_accuracy=0.983)), outcome="stopped")
    charts = render_comparison_charts({"a": MODEL, "no curves": Model(PARAMETERS), "b": better})
    accuracy, cost, results = (figure.axes[0] for figure in saved_figures)
    labels = ["1. a (test)", "3. b (test, stopped)"]
    assert list(charts) == ["accuracy", "cost", "results"]
    assert get_strings(accuracy.get_legend().texts) == [*labels, "train"]
    assert [points[-1][1] for _, points in get_lines(accuracy)] == [0.99, 0.978, 0.99, 0.983]
    assert [points[-1][1] for _, points in get_lines(cost)] == [0.2, 0.3, 0.2, 0.3]
    assert [points for _, points in get_lines(results)] == [[[0.978, 0]], [[0.983, 1]]]
    assert get_strings(results.get_yticklabels()) == labels
    lower_pixel, upper_pixel = accuracy.transData.transform([(1, 0.978), (1, 0.983)])[:, 1]
    assert upper_pixel - lower_pixel > 20
