from dataclasses import replace

import numpy as np
import pytest

from mnist_core import PRESETS, evaluate, load_model, train, training_steps
from mnist_core.serialization.model_file import MODELS_DIRECTORY


def test_original_preset_reproduces_the_costs_of_the_original_script(mnist):
    costs = {}
    for progress in training_steps(mnist, PRESETS["original"]):
        if progress.step in (0, 100):
            costs[progress.step] = evaluate(progress.model(), mnist.train_images, mnist.train_labels).cost
        if progress.step == 100:
            break
    assert costs == pytest.approx({0: 2.302688, 100: 1.082353}, abs=1e-4)


def test_bundled_models_match_their_presets_and_accuracies(mnist, pretrained):
    original = load_model(MODELS_DIRECTORY / "original.npz")
    assert (original.settings, pretrained.settings) == (PRESETS["original"], PRESETS["best"])
    sets = (mnist.train_images, mnist.train_labels), (mnist.test_images, mnist.test_labels)
    assert [evaluate(original, *subset).accuracy for subset in sets] == pytest.approx(
        [0.9214, 0.9246], abs=5e-4
    )
    assert evaluate(pretrained, mnist.test_images, mnist.test_labels).accuracy >= 0.993


def test_fast_preset_exceeds_98_percent_with_an_independent_forward_pass(mnist):
    X, accuracies = mnist.test_images / np.float32(255), []
    for seed in range(5):
        model = train(mnist, replace(PRESETS["fast"], seed=seed))
        W1, b1, W2, b2 = model.parameters
        predictions = (np.maximum(X @ W1 + b1, 0) @ W2 + b2).argmax(axis=1)
        accuracies.append(np.mean(predictions == mnist.test_labels))
        assert model.test_accuracy == pytest.approx(accuracies[-1], abs=1.5e-4)
    assert np.mean(accuracies) >= 0.981
    assert min(accuracies) >= 0.979


def test_textbook_preset_exceeds_93_percent_with_smooth_weights(mnist):
    settings = PRESETS["textbook"]
    assert (settings.hidden_units, settings.whitening, settings.optimiser) == (16, 0, "plain")
    model = train(mnist, settings)
    assert model.test_accuracy > 0.93

    def correlate_neighbors(W1):
        return np.corrcoef(W1[:-1].ravel(), W1[1:].ravel())[0, 1]

    assert correlate_neighbors(next(training_steps(mnist, settings)).parameters.W1) < 0.05
    assert correlate_neighbors(model.parameters.W1) > 0.75
