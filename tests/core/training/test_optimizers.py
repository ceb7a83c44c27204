import numpy as np
import pytest

from mnist_core.network import Parameters
from mnist_core.training.optimizers import (
    create_adam,
    create_momentum,
    decay_weights,
    get_learning_rate_factor,
)


def fill_parameters(value):
    return Parameters(*(np.full((1, 1), value, np.float32) for _ in range(4)))


def test_momentum_adds_the_decayed_previous_direction():
    compute_direction = create_momentum(fill_parameters(0))
    assert [compute_direction(fill_parameters(g)).W1.item() for g in (1, 2, -1)] == pytest.approx(
        [1, 2.9, 1.61]
    )


def test_adam_follows_the_published_formula(rng):
    compute_direction, m, v = create_adam(fill_parameters(0)), 0, 0
    for t, g in enumerate(rng.normal(size=20), start=1):
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        expected = m / (1 - 0.9**t) / (v / (1 - 0.999**t)) ** 0.5
        assert compute_direction(fill_parameters(g)).W2.item() == pytest.approx(expected, abs=1e-4)


def test_weight_decay_does_not_change_the_biases():
    assert [array.item() for array in decay_weights(fill_parameters(2), 0.25)] == [1.5, 2, 1.5, 2]


@pytest.mark.parametrize("step_count", [1, 2, 7, 1000])
def test_falling_schedule_factor_is_positive_and_at_most_1(step_count):
    assert all(0 < get_learning_rate_factor("falling", step, step_count) <= 1 for step in range(step_count))
