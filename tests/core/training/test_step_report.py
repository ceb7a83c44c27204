import itertools
from dataclasses import replace

import numpy as np
import pytest

from mnist_core import Settings, Steering, training_steps


def test_report_matches_the_models_before_and_after_the_step(settings, small):
    run = training_steps(small, settings, Steering(settings.learning_rate, inspect=True))
    start, second, third = itertools.islice(run, 3)
    before, after, report = second.model(), third.model(), third.last_step
    assert start.last_step is None
    assert report.images.shape == (32, 784) and 0 <= report.images.min() < 0.9 < report.images.max() <= 1
    np.testing.assert_equal(report.guesses, before.forward(report.images).A2.argmax(axis=1))
    for change, old, new in zip(report.change, before.parameters, after.parameters, strict=True):
        np.testing.assert_allclose(change, new - old, atol=1e-5)
    assert report.rate == settings.learning_rate
    if settings.batch_size == 32:
        digits = report.labels != -1
        assert (report.size, report.right) == (digits.sum(), np.sum(report.labels == report.guesses))
        Y = np.where(digits[:, None], np.eye(10)[report.labels], 0.1)
        Y = Y * (1 - settings.label_smoothing) + settings.label_smoothing / 10
        costs = [-(Y * np.log(model.forward(report.images).A2)).sum() / 32 for model in (before, after)]
        assert [report.cost_before, report.cost_after] == pytest.approx(costs, abs=1e-4)
    else:
        assert 1100 < report.size < 1210  # a few of the 110 generated drawings are not digits


def test_report_has_unwhitened_images_their_labels_and_the_scheduled_rate(create_indexed_dataset):
    data, settings = (
        create_indexed_dataset(500),
        Settings(batch_size=50, whitening=16, schedule="linear", epochs=1),
    )
    report = list(training_steps(data, settings, Steering(0.1, inspect=True)))[6].last_step
    indices = (report.images[:, :2] * 255).round().astype(int) @ [256, 1]
    np.testing.assert_equal(report.labels, data.train_labels[indices])
    assert (report.size, len(set(indices)), report.rate) == (50, 32, pytest.approx(0.05))


def test_generated_non_digit_has_the_label_minus_one(small, tiny_settings):
    run = list(
        training_steps(small, replace(tiny_settings, styles=2.0, epochs=1), Steering(0.1, inspect=True))
    )
    assert set(np.concatenate([progress.last_step.labels for progress in run[1:]])) == set(range(-1, 10))
