"""The small network and batch on which a student's functions are checked, and their reference gradients."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mnist_core.network import DIGIT_COUNT, PIXEL_COUNT, Cache, Parameters, compute_cost, forward_propagation

type AnyArray = NDArray[Any]  # The example is float64, because finite differences need that precision.

# All dimensions differ, so that a transposed array fails and a wrong factor can be identified.
SAMPLE_COUNT, HIDDEN_SIZE = 7, 4
LABELS = np.array([3, 0, 9, 4, 1, 3, 8])
LEARNING_RATE = 0.37  # Unlikely to equal a hard-coded learning rate.
EPSILON = 1e-5  # The finite-difference step. Smaller adds rounding error, and larger adds truncation error.


class Example(NamedTuple):
    X: AnyArray
    Y: AnyArray
    parameters: Parameters

    def compute_cache(self, activation: str) -> Cache:
        return forward_propagation(self.X, self.parameters, activation)


def create_example() -> Example:
    """Return the same example on every call. Its biases are nonzero, so that an omitted bias is detected."""
    rng = np.random.default_rng(0)
    X = rng.random((SAMPLE_COUNT, PIXEL_COUNT))
    W1, b1 = rng.normal(0, 0.1, (PIXEL_COUNT, HIDDEN_SIZE)), rng.normal(0, 0.5, (1, HIDDEN_SIZE))
    W1 -= W1.mean(axis=0)  # Makes each unit active for part of the batch and inactive for the rest.
    W2, b2 = rng.normal(0, 0.5, (HIDDEN_SIZE, DIGIT_COUNT)), rng.normal(0, 0.5, (1, DIGIT_COUNT))
    return Example(X, np.eye(DIGIT_COUNT)[LABELS], Parameters._make([W1, b1, W2, b2]))


@functools.cache
def compute_numerical_gradients(activation: str) -> Parameters:
    """Return central finite differences: (cost(w + EPSILON) - cost(w - EPSILON)) / (2 * EPSILON)."""
    example = create_example()
    gradients = Parameters(*map(np.zeros_like, example.parameters))
    for array, gradient in zip(example.parameters, gradients, strict=True):
        for index, value in np.ndenumerate(array.copy()):
            for sign in (1, -1):
                array[index] = value + sign * EPSILON
                cost = compute_cost(example.compute_cache(activation).A2, example.Y)
                gradient[index] += sign * cost / (2 * EPSILON)
            array[index] = value
    return gradients
