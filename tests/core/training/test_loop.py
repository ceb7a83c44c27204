from dataclasses import replace

import numpy as np
import pytest

from mnist_core import PRESETS, Settings, Steering, network, train, training_steps
from mnist_core.analysis.diagnosis import diagnose
from mnist_core.training.loop import BUILTIN_FUNCTIONS


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        ("constant", {0: 1, 50: 1, 99: 1}),
        ("linear", {0: 1, 50: 0.5, 99: 0.01}),
        ("falling", {0: 1 / 8, 3: 0.5, 7: 1, 8: 1, 54: 0.5, 99: 1 / 92}),
    ],
)
def test_learning_rate_follows_the_schedule(schedule, factors, create_indexed_dataset, record_batches):
    *_, rates = record_batches(
        create_indexed_dataset(50), Settings(epochs=2, batch_size=1, schedule=schedule)
    )
    assert {step: rates[step] / 0.1 for step in factors} == pytest.approx(factors)


def test_weight_decay_shrinks_weights_by_rate_times_decay(small, tiny_settings):
    first, *_, last = training_steps(small, replace(tiny_settings, learning_rate=0.3, weight_decay=0.1))
    corner = 0  # this pixel is 0 in every image, so its gradient is 0
    np.testing.assert_allclose(last.parameters.W1[corner], first.parameters.W1[corner] * 0.97**20, rtol=1e-5)


def test_stop_interrupts_a_chunked_batch(small, variants):
    steering = Steering(0.1)

    def forward_and_stop(*arguments):
        steering.stop = True
        return network.forward_propagation(*arguments)

    functions = BUILTIN_FUNCTIONS._replace(forward_propagation=forward_and_stop)
    first, last = training_steps(small, variants["chunked"], steering, functions)
    assert (last.outcome, last.step, last.parameters is first.parameters) == ("stopped", 0, True)


def test_diverged_run_retains_its_curves_and_finite_weights(small):
    model = train(small, replace(PRESETS["fast"], learning_rate=100.0))
    assert model.outcome == "diverged"
    assert len(model.curves) > 1
    assert np.isfinite(model.forward(np.ones((1, 784), np.float32)).A2).all()
    assert "Lower the learning rate" in diagnose(model)[0].advice


def test_steering_changes_the_learning_rate_and_stops_the_run(small):
    steering, weights = Steering(0.1), []
    for progress in training_steps(small, Settings(batch_size=100), steering):
        weights.append(progress.parameters.W2)
        steering.learning_rate = 0.1 if progress.step < 15 else 0.00001
        steering.stop = progress.step == 20
    assert (progress.outcome, progress.step, progress.rate_changes) == ("stopped", 20, ((0.5, 0.00001),))
    assert np.abs(weights[16] - weights[15]).max() < np.abs(weights[15] - weights[14]).max() / 1000
