"""The whole network: 784 pixels -> H hidden units -> 10 digits.

Rows are samples. For m samples, the inputs X are (m, 784) and the targets Y are (m, 10). Z is a layer's
weighted sum, A is its activation, and dZ is the gradient of the cost with respect to Z. No function mutates
its arguments, so another thread can read the parameters during training.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Labels = NDArray[np.integer]

IMAGE_SIZE = 28
PIXEL_COUNT = IMAGE_SIZE * IMAGE_SIZE
DIGIT_COUNT = 10


class Parameters(NamedTuple):
    """The weights and biases, or arrays of the same shapes, such as their gradients."""

    W1: Array  # (784, H)
    b1: Array  # (1, H)
    W2: Array  # (H, 10)
    b2: Array  # (1, 10)


class Cache(NamedTuple):
    """The values that the forward pass computes and the backward pass reuses."""

    Z1: Array  # (m, H)
    A1: Array  # (m, H)
    Z2: Array  # (m, 10), the logits: one unnormalized score per digit
    A2: Array  # (m, 10), one probability per digit


def one_hot_encode(y: Labels) -> Array:
    """Convert labels to target rows: 3 becomes [0, 0, 0, 1, 0, 0, 0, 0, 0, 0]."""
    if y.size and not 0 <= y.min() <= y.max() < DIGIT_COUNT:
        raise ValueError(f"labels must be digits from 0 to 9, got values from {y.min()} to {y.max()}")
    return np.eye(DIGIT_COUNT, dtype=np.float32)[y]


def init_weights(input_size: int, hidden_size: int, scale: float, rng: np.random.RandomState) -> Parameters:
    """Return zero biases and small random weights, which break the symmetry between hidden units."""
    W1 = rng.randn(input_size, hidden_size) * scale
    W2 = rng.randn(hidden_size, DIGIT_COUNT) * scale
    b1 = np.zeros((1, hidden_size))
    b2 = np.zeros((1, DIGIT_COUNT))
    return Parameters(*(array.astype(np.float32) for array in (W1, b1, W2, b2)))


def relu(Z: Array) -> Array:
    return np.maximum(Z, np.zeros(Z.shape[-1], Z.dtype))  # a row of zeros is faster than the scalar 0


def relu_derivative(A: Array) -> NDArray[np.bool_]:
    return A > 0


def sigmoid(Z: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * Z)  # equals 1 / (1 + exp(-Z)), and cannot overflow


def sigmoid_derivative(A: Array) -> Array:
    return A * (1 - A)


# Both derivatives take the activation A, not the weighted sum Z.
ACTIVATIONS = {"relu": relu, "sigmoid": sigmoid}
DERIVATIVES: dict[str, Callable] = {"relu": relu_derivative, "sigmoid": sigmoid_derivative}


def softmax(Z: Array) -> Array:
    """Convert each row of logits to probabilities that sum to 1."""
    # Subtracting the largest logit changes no probability and prevents overflow in exp.
    # Clipping at -50 avoids subnormal floats, which processors handle slowly.
    exponentials = np.exp(np.maximum(Z - Z.max(axis=1, keepdims=True), -50))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def forward_propagation(X: Array, parameters: Parameters, activation: str = "relu") -> Cache:
    """Compute each layer's values, from the pixels to the probabilities."""
    W1, b1, W2, b2 = parameters
    Z1 = X @ W1
    Z1 += b1
    A1 = ACTIVATIONS[activation](Z1)
    Z2 = A1 @ W2 + b2
    A2 = softmax(Z2)
    return Cache(Z1, A1, Z2, A2)


def compute_cost(A2: Array, Y: Array) -> float:
    """Return the mean cross-entropy: 0 for perfect predictions, and log(10) = 2.3 for uniform ones."""
    return float(-np.sum(Y * np.log(A2 + 1e-8)) / len(Y))  # 1e-8 avoids log(0)


def backward_propagation(X: Array, Y: Array, cache: Cache, W2: Array, activation: str = "relu") -> Parameters:
    """Return the gradient of the cost for every parameter, by the chain rule from output to input.

    docs/maths.md derives each line.
    """
    dZ2 = (cache.A2 - Y) / len(X)
    dW2 = cache.A1.T @ dZ2
    db2 = dZ2.sum(axis=0, keepdims=True)

    dZ1 = dZ2 @ W2.T
    dZ1 *= DERIVATIVES[activation](cache.A1)
    dW1 = np.dot(X.T, dZ1)  # equivalent to @, which is slow for a batch size of 1
    db1 = dZ1.sum(axis=0, keepdims=True)
    return Parameters(dW1, db1, dW2, db2)


def update_parameters(parameters: Parameters, gradients: Parameters, learning_rate: float) -> Parameters:
    """Return the parameters after one step of gradient descent."""
    W1, b1, W2, b2 = parameters
    dW1, db1, dW2, db2 = gradients
    step = -learning_rate  # the cost decreases in the direction opposite to the gradient
    return Parameters(W1 + step * dW1, b1 + step * db1, W2 + step * dW2, b2 + step * db2)


def predict(X: Array, parameters: Parameters, activation: str = "relu") -> Labels:
    """Return the most probable digit for each row of X."""
    return forward_propagation(X, parameters, activation).A2.argmax(axis=1)
