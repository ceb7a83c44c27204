import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
lazy import nbclient
lazy import nbformat

from mnist_core import Model, Settings, read_strokes, train, training_steps
from mnist_core.evaluation import Evaluation

ROOT = Path(__file__).parents[2]
TINY_SETTINGS = Settings(hidden_units=3, epochs=1, train_images=200, batch_size=10)
SEVEN_STROKE = [(80, 60), (200, 60), (120, 240)]


def test_repr_is_one_line_with_the_main_attributes(small, pretrained):
    model = train(small, replace(TINY_SETTINGS, validation=0.1))
    evaluation = Evaluation(np.eye(10, dtype=np.float32)[[1, 2, 3, 3]], np.array([1, 2, 3, 4]))
    for value, expected in [
        (model, f"784-3-10, relu, validation accuracy {model.curves[-1].test_accuracy:.2%}"),
        (replace(model, outcome="diverged"), "diverged"),
        (replace(model, code_name="mine.py"), "by mine.py"),
        (Model(model.parameters), "<Model: 784-3-10, relu>"),
        (read_strokes(pretrained, [SEVEN_STROKE]), "'7', sure"),
        (evaluation, "3 of 4 right, accuracy 75.00%"),
        (small, "3,000 training and 500 test images"),
        (next(training_steps(small, TINY_SETTINGS)), "step 0 of 20"),
    ]:
        assert expected in repr(value)
        assert len(repr(value)) < 160 and "\n" not in repr(value)


def test_example_notebook_has_no_stored_outputs_and_runs(monkeypatch, tmp_path):
    if not os.environ.get("CI"):
        pytest.importorskip("nbclient", reason="install requirements-test.txt")
    notebook = nbformat.read(ROOT / "docs" / "example.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    figure_reprs = [output.data["text/plain"] for output in outputs if "image/png" in output.get("data", ())]
    assert [text.split()[0] for text in figure_reprs] == [
        "<Model:",
        "hidden_units",
        "<Evaluation:",
        "<Reading:",
    ]
    assert "'7'" in figure_reprs[-1]
