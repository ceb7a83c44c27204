"""The training loop. Every network in Digit Lab is trained by `run_gradient_descent`.

It is a generator that yields after every step, which is how the app can pause and single-step a run.
`trainer.py` creates its arguments and measures the learning curves.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mnist_core.model import Outcome
from mnist_core.network import (
    Array,
    Cache,
    Parameters,
    backward_propagation,
    forward_propagation,
    init_weights,
    update_parameters,
)
from mnist_core.settings import Settings
from mnist_core.training.batches import Batch, BatchLoader, ChunkedBatch
from mnist_core.training.optimizers import OPTIMIZERS, decay_weights, get_learning_rate_factor

# Logits normally stay below 100. A run does not recover from this value, but its weights are still finite.
MAX_LOGIT = 1e5


class NetworkFunctions(NamedTuple):
    """The four functions that training calls, with the signatures that they have in `network.py`."""

    init_weights: Callable[..., Parameters]
    forward_propagation: Callable[..., Cache]
    backward_propagation: Callable[..., Parameters]
    update_parameters: Callable[..., Parameters]
    author: str = ""  # the student's file name, or "" for the built-in functions


BUILTIN_FUNCTIONS = NetworkFunctions(
    init_weights, forward_propagation, backward_propagation, update_parameters
)


@dataclass
class Steering:
    """Controls that any thread may change during a run."""

    learning_rate: float
    stop: bool = False
    inspect: bool = False  # whether to attach a StepReport to every step; it does not affect the weights


class TrainingInterruptedError(Exception):
    """The current step was abandoned, and the run ends with `outcome`."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def run_gradient_descent(
    network: NetworkFunctions,
    parameters: Parameters,
    batches: BatchLoader,
    settings: Settings,
    steering: Steering,
) -> Iterator[tuple[Parameters, Batch | ChunkedBatch, float, float]]:
    """Take a step for every batch of every epoch. Yield the new parameters, the batch and the rates used."""

    def backpropagate(X: Array, Y: Array, parameters: Parameters) -> Parameters:
        """Return the gradient of the cost for the images X and the targets Y."""
        cache = network.forward_propagation(X, parameters, settings.activation)
        if steering.stop:
            raise TrainingInterruptedError("stopped")
        if not np.abs(cache.Z2).max() < MAX_LOGIT:  # also true for NaN
            raise TrainingInterruptedError("diverged")
        return network.backward_propagation(X, Y, cache, parameters.W2, settings.activation)

    optimizer = OPTIMIZERS[settings.optimiser](parameters)
    for step, batch in enumerate(batches):
        base_rate = float(steering.learning_rate)
        learning_rate = base_rate * get_learning_rate_factor(settings.schedule, step, len(batches))

        # Equivalent to backpropagate(batch.X, batch.Y, parameters), but a large batch is split into chunks.
        gradients = batches.compute_gradients(backpropagate, batch, parameters)
        parameters = decay_weights(parameters, learning_rate * settings.weight_decay)
        parameters = network.update_parameters(parameters, optimizer(gradients), learning_rate)
        yield parameters, batch, base_rate, learning_rate
