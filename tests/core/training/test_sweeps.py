import itertools
import json
from dataclasses import replace

import numpy as np
import pytest

from mnist_core import PRESETS, InputError, Settings, sweep, train
from mnist_core.training import inputs, sweeps
from mnist_core.training.loop import BUILTIN_FUNCTIONS
from mnist_core.training.sweeps import Sweep, iter_sweep_progress

SETTINGS = Settings(epochs=1, hidden_units=16, train_images=1000, batch_size=32, init_scale=0.1, seed=5)


@pytest.mark.parametrize(
    "vary",
    [
        {"hidden_units": [4, 16], "learning_rate": [0.03, 0.3]},
        {"distortion": [0.0, 1.0], "whitening": [0, 16]},
        {"train_images": [200, 500], "styles": [0.0, 0.5]},
    ],
)
def test_row_matches_a_separate_run(vary, small):
    result = sweep(small, replace(SETTINGS, whitening=32), seeds=2, **vary)
    expected = sorted(itertools.product(*vary.values(), [5, 6]))
    assert sorted(tuple(row[name] for name in (*vary, "seed")) for row in result.rows) == expected
    for row in json.loads(json.dumps(result.rows)):
        values = {"whitening": 32, "validation": 0.1} | {name: row[name] for name in (*vary, "seed")}
        last = train(small, replace(SETTINGS, **values)).curves[-1]
        assert (row["validation_accuracy"], row["validation_cost"]) == (last.test_accuracy, last.test_cost)


def test_test_set_does_not_affect_the_rows(small):
    mislabeled = replace(small, test_images=small.test_images[:9], test_labels=np.zeros(9, int))
    assert sweep(mislabeled, SETTINGS, epochs=[1, 2]).rows == sweep(small, SETTINGS, epochs=[1, 2]).rows


def test_whitening_is_fitted_once_per_component_count(small, monkeypatch):
    component_counts, fit = [], inputs.fit_whitening
    monkeypatch.setattr(
        inputs, "fit_whitening", lambda *arguments: component_counts.append(arguments[1]) or fit(*arguments)
    )
    sweep(small, SETTINGS, seeds=2, hidden_units=[2, 4], whitening=[16, 32])
    assert component_counts == [16, 32]


def test_every_image_is_whitened_once(small, monkeypatch):
    counts, apply = [], inputs.Whitening.apply
    monkeypatch.setattr(inputs.Whitening, "apply", lambda self, X: counts.append(len(X)) or apply(self, X))
    sweep(small, PRESETS["fast"], seeds=2, hidden_units=[2, 4])
    assert sum(counts) == len(small.train_images)


def test_best_has_the_highest_mean_without_divergence():
    scores = {1: [0.5, 0.9], 2: [0.8, 0.7], 3: [0.99, None], 4: [None, None], 5: []}
    rows = [
        {"epochs": epochs, "validation_accuracy": accuracy, "diverged": accuracy is None}
        for epochs, accuracies in scores.items()
        for accuracy in accuracies
    ]
    result = Sweep(SETTINGS, {"epochs": list(scores)}, 2, tuple(rows))
    assert result.best == replace(SETTINGS, epochs=2)
    assert [cell[2:] for cell in result.cells] == [
        (0.7, 0.5, 0.9, 2, 0),
        (0.75, 0.7, 0.8, 2, 0),
        (0.99, 0.99, 0.99, 2, 1),
        (None, None, None, 2, 2),
        (None, None, None, 0, 0),
    ]
    assert repr(result).splitlines()[1:] == [
        "1       70.00% (50.00% to 90.00%)",
        "2       75.00% (70.00% to 80.00%)  best",
        "3       99.00%, 1 of 2 diverged",
        "4       diverged",
        "5       not trained",
    ]


def test_diverged_network_is_marked_and_the_sweep_continues(small):
    result = sweep(small, PRESETS["fast"], learning_rate=[100, 0.1])
    assert [(row["diverged"], row["validation_accuracy"] is None) for row in result.rows] == [
        (True, True),
        (False, False),
    ]
    assert (result.best.learning_rate, result.best.validation, result.fraction_done) == (0.1, 0.1, 1)


def test_snapshots_are_yielded_during_a_run_and_are_immutable(small, monkeypatch):
    monkeypatch.setattr(sweeps, "TIME_SLICE_SECONDS", -1)
    snapshots = [
        (state, len(state.rows)) for state in iter_sweep_progress(small, SETTINGS, {"epochs": [1, 2]})
    ]
    fractions = [state.fraction_done for state, _ in snapshots]
    assert (
        fractions == sorted(fractions) and (fractions[0], fractions[-1]) == (0, 1) and fractions.count(1) == 1
    )
    assert len(snapshots) > 32 + 64
    assert all(len(state.rows) == count for state, count in snapshots)


def test_sweep_uses_the_network_argument(small):
    frozen_functions = BUILTIN_FUNCTIONS._replace(update_parameters=lambda parameters, *_: parameters)
    assert sweep(small, SETTINGS, network=frozen_functions, epochs=[4]).cells[0].mean < 0.25
    assert sweep(small, SETTINGS, epochs=[4]).cells[0].mean > 0.5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "needs a setting"),
        ({"layers": [1]}, "no setting called 'layers'"),
        ({"epochs": []}, "epochs needs a list"),
        ({"epochs": 3}, "epochs needs a list"),
        ({"activation": "relu"}, "activation needs a list"),
        ({"epochs": [1, 0]}, "epochs must be"),
        ({"seed": [1, 2]}, "number of seeds"),
        ({"validation": [0.1, 0.2]}, "same images"),
        ({"epochs": [1], "seeds": 0}, "seeds must be"),
        ({"epochs": [1], "seeds": 1.5}, "seeds must be"),
        ({"epochs": itertools.count(1)}, "at most 200"),
        ({"epochs": range(1, 68), "seeds": 3}, "201 networks.*at most 200"),
    ],
)
def test_invalid_arguments_are_rejected_with_the_cause(arguments, cause, small):
    with pytest.raises(InputError, match=cause):
        sweep(small, SETTINGS, **arguments)


def test_values_are_converted_and_deduplicated(small):
    state = next(iter_sweep_progress(small, SETTINGS, {"epochs": np.array([2, 1, 2])}, seeds=100))
    assert json.dumps(state.vary) == '{"epochs": [2, 1]}'
