"""Optimizers, which turn gradients into an update direction; learning rate schedules; and weight decay."""

from collections.abc import Callable

import numpy as np

from mnist_core.network import Parameters

type Optimizer = Callable[[Parameters], Parameters]  # gradients -> update direction

MOMENTUM = 0.9  # the decay per step of the velocity, and of Adam's first moment
ADAM_BETA2 = 0.999  # the decay per step of Adam's second moment
WARMUP_FRACTION = 0.08  # of a run with the "falling" schedule; a shorter warm-up risks early divergence


class _ExponentialMovingSum:
    """`totals = decay * totals + terms`, for arrays with the shapes of `parameters`."""

    def __init__(self, parameters: Parameters, decay: float) -> None:
        self.totals = Parameters(*map(np.zeros_like, parameters))
        self.decay = decay
        self.count = 0

    def add(self, terms: Parameters) -> Parameters:
        self.count += 1
        for total, term in zip(self.totals, terms, strict=True):
            total *= self.decay
            total += term
            if self.count % 100 == 0:
                total[np.abs(total) < 1e-25] = 0  # prevents subnormal numbers, which are slow
        return self.totals

    @property
    def total_weight(self) -> float:
        """The divisor that turns the sum into a weighted mean."""
        return (1 - self.decay**self.count) / (1 - self.decay)


def create_sgd(parameters: Parameters) -> Optimizer:
    """Return plain gradient descent, whose direction is the gradient."""
    return lambda gradients: gradients


def create_momentum(parameters: Parameters) -> Optimizer:
    """Return SGD with momentum: `velocity = MOMENTUM * velocity + gradients`."""
    return _ExponentialMovingSum(parameters, MOMENTUM).add


def create_adam(parameters: Parameters) -> Optimizer:
    """Return Adam: the mean gradient divided by its root mean square (Kingma and Ba, 2015)."""
    sums, squares = _ExponentialMovingSum(parameters, MOMENTUM), _ExponentialMovingSum(parameters, ADAM_BETA2)

    def compute_direction(gradients: Parameters) -> Parameters:
        pairs = zip(sums.add(gradients), squares.add(Parameters(*map(np.square, gradients))), strict=True)
        scale = sums.total_weight / squares.total_weight**0.5
        return Parameters(*(total / (np.sqrt(square) * scale + 1e-8) for total, square in pairs))

    return compute_direction


OPTIMIZERS = frozendict(plain=create_sgd, momentum=create_momentum, adam=create_adam)


def get_learning_rate_factor(schedule: str, step: int, step_count: int) -> float:
    """Return the factor by which `schedule` multiplies the learning rate at `step`, which counts from 0."""
    if schedule == "constant":
        return 1.0
    if schedule == "linear":
        return 1 - step / step_count
    warmup_factor = (step + 1) / (WARMUP_FRACTION * step_count)
    return min(1.0, warmup_factor, (step_count - step) / ((1 - WARMUP_FRACTION) * step_count))


def decay_weights(parameters: Parameters, fraction: float) -> Parameters:
    """Shrink the weights, but not the biases, by `fraction`."""
    if not fraction:
        return parameters
    factor = max(0.0, 1 - fraction)
    return parameters._replace(W1=parameters.W1 * factor, W2=parameters.W2 * factor)
