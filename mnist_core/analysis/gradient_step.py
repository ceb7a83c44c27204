"""One gradient descent step on one image, with all intermediate values, for display."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mnist_core import network
from mnist_core.model import Model
from mnist_core.network import Array, Cache, Parameters
from mnist_core.training.loop import BUILTIN_FUNCTIONS, NetworkFunctions

LEARNING_RATES = (0.00001, 0.00003, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
MIN_PROBABILITY_GAIN = 0.15  # clearly visible in a chart; a larger value makes the step overshoot
MAX_TARGET_PROBABILITY = 0.7  # above this, a step towards the label changes too little to show


class WeightUpdate(NamedTuple):
    """The update of one weight of W1."""

    pixel: int
    old: float
    gradient: float
    new: float


class GradientStep(NamedTuple):
    x: Array  # (784,)
    learning_rate: float
    parameters: Parameters
    cache: Cache
    gradients: Parameters
    updated: Parameters
    after: Array  # (10,), the probabilities after the step
    cost_before: float
    cost_after: float

    @property
    def before(self) -> Array:
        return self.cache.A2[0]

    @property
    def steepest_unit(self) -> int:
        return int(np.abs(self.gradients.W1).max(axis=0).argmax())

    def find_steepest_weight(self, unit: int) -> WeightUpdate:
        pixel = int(np.abs(self.gradients.W1[:, unit]).argmax())
        matrices = self.parameters.W1, self.gradients.W1, self.updated.W1
        return WeightUpdate(pixel, *(float(matrix[pixel, unit]) for matrix in matrices))

    def is_gradient_proportional_to_input(self, unit: int) -> bool:
        """Return whether `dW1[:, unit] == x * db1[unit]`, which holds for a correct backward pass."""
        expected = self.x * self.gradients.b1[0, unit]
        return bool(np.allclose(self.gradients.W1[:, unit], expected, rtol=1e-3, atol=1e-12))

    def follows_update_rule(self, weight: WeightUpdate) -> bool:
        """Return whether `new == old - learning_rate * gradient`, which holds for a correct update."""
        delta = self.learning_rate * weight.gradient
        return abs(weight.old - delta - weight.new) <= 1e-5 * (abs(weight.old) + abs(delta))


def choose_target_label(probabilities: Array, true_label: int | None = None) -> int:
    """Return `true_label` (by default the prediction), or the runner-up if that label is already learned."""
    ranking = np.argsort(-probabilities, kind="stable").tolist()
    label = ranking[0] if true_label is None else true_label
    return ranking[1] if probabilities[label] > MAX_TARGET_PROBABILITY else label


def compute_gradient_step(
    model: Model,
    x: Array,
    label: int,
    learning_rate: float | None = None,
    functions: NetworkFunctions = BUILTIN_FUNCTIONS,
    compute_cost: Callable[[Array, Array], float] = network.compute_cost,
) -> GradientStep:
    """Compute one plain gradient descent step for the image `x` and `label`. `model` is not modified.

    If `learning_rate` is None, use the smallest of LEARNING_RATES that has a visible effect.
    """
    X, Y = x[None], network.one_hot_encode(np.array([label]))
    parameters, activation = model.parameters, model.activation
    with np.errstate(all="ignore"):  # a diverged model may overflow
        cache = functions.forward_propagation(X, parameters, activation)
        gradients = functions.backward_propagation(X, Y, cache, parameters.W2, activation)
        for rate in LEARNING_RATES if learning_rate is None else [learning_rate]:
            updated = functions.update_parameters(parameters, gradients, rate)
            A2 = functions.forward_propagation(X, updated, activation).A2
            before, after = cache.A2[0, label], A2[0, label]
            # The second condition is for incorrect student code, which can lower the probability.
            if after - before >= min(MIN_PROBABILITY_GAIN, (1 - before) / 2) or after < before / 2:
                break
        costs = compute_cost(cache.A2, Y), compute_cost(A2, Y)
    return GradientStep(x, rate, parameters, cache, gradients, updated, A2[0], *costs)
