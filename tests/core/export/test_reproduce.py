import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mnist_core import PRESETS, evaluate, load_model, save_model
from mnist_core.export import prediction_script, train_command, why_not_remakeable
from mnist_core.model import RateChange
from mnist_core.settings import ALL

SIGMOID_MODEL = load_model(Path(__file__).parents[2] / "fixtures" / "version-1.npz")


def test_command_lists_only_settings_that_differ_from_the_nearest_preset():
    assert (
        train_command(replace(SIGMOID_MODEL, settings=PRESETS["demo"])) == "digit-lab train --out model.npz"
    )
    model = replace(SIGMOID_MODEL, settings=replace(PRESETS["fast"], batch_size=ALL, seed=ALL))
    assert (
        train_command(model)
        == "digit-lab train --preset fast --batch-size all --seed 1000000 --out model.npz"
    )


@pytest.mark.parametrize(("data", "has_train_option"), [("MNIST", False), ("MNIST.csv", True), ("", True)])
def test_command_has_a_train_option_for_a_custom_dataset(data, has_train_option):
    assert (
        "--train TRAIN_FILE" in train_command(replace(SIGMOID_MODEL, dataset_name=data))
    ) == has_train_option


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"settings": None}, "does not say"),
        ({"fine_tuned_labels": (7,)}, "taught"),
        ({"rate_changes": (RateChange(1, 0.1),)}, "learning rate"),
        ({"outcome": "stopped"}, "stopped"),
        ({"outcome": "training"}, "not finished"),
        ({"outcome": "diverged"}, "diverged"),
    ],
)
def test_irreproducible_run_has_a_reason_and_no_command(change, reason):
    model = replace(SIGMOID_MODEL, **change)
    assert train_command(model) is None
    assert reason in why_not_remakeable(model)


@pytest.mark.parametrize("model", [load_model(), SIGMOID_MODEL], ids=["relu", "sigmoid"])
def test_prediction_script_matches_the_model(model, mnist, tmp_path, capsys):
    images, labels = mnist.test_images[:200], mnist.test_labels[:200]
    path = tmp_path / "Zoë's {model}.npz"
    save_model(model, path)
    (tmp_path / "predict.py").write_text(prediction_script(model, path), "ascii")
    script = runpy.run_path(str(tmp_path / "predict.py"))
    np.testing.assert_array_equal(script["predict"](images), evaluate(model, images, labels).guesses)
    assert capsys.readouterr().out == "1\n"


@pytest.mark.parametrize(
    ("change", "expected_option"),
    [
        ({"code_name": "mine.py"}, "--code mine.py"),
        ({"code_name": "mine (1).py"}, "--code CODE_FILE"),
        ({"code_name": "a.py; echo b"}, "--code CODE_FILE"),
        ({"dataset_name": "MNIST, tested on mine.csv (1a2b)"}, "--test TEST_FILE"),
        ({"settings": replace(PRESETS["demo"], validation=0.1)}, "--validation 0.1"),
    ],
)
def test_command_includes_code_test_set_and_validation(change, expected_option):
    model = replace(replace(SIGMOID_MODEL, settings=PRESETS["demo"], dataset_name="MNIST"), **change)
    assert train_command(model) == f"digit-lab train {expected_option} --out model.npz"
