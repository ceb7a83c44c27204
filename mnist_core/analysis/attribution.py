"""Attribute a prediction to hidden units and pixels. `x` is always a single image of shape (784,)."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mnist_core.dataset import Images, scale_pixels
from mnist_core.model import Model
from mnist_core.network import ACTIVATIONS, Array, Labels, Parameters
from mnist_core.parallel import split_range

MEAN_INPUT_SAMPLE_SIZE = 1000  # more images give a slightly smoother mean, but slow every live update
INACTIVE_THRESHOLD = 0.005  # a smaller activation is displayed as 0.00


class LogitAttribution(NamedTuple):
    total: float  # the difference between two logits, equal to `pixels.sum() + bias`
    pixels: Array  # (784,)
    bias: float


def attribute_logit_difference(model: Model, x: Array, digit: int, other_digit: int) -> LogitAttribution:
    """Decompose the logit of `digit` minus that of `other_digit` into a contribution per pixel.

    For a fixed image, every activation can be written as A = intercept + slope * Z. That makes the network
    affine and the decomposition exact. For ReLU, the intercept is 0 and the slope is 0 or 1.
    """
    W1, b1, W2, b2 = model.parameters
    (Z1,), (A1,), (Z2,), _ = model.forward(x[None])
    intercepts = ACTIVATIONS[model.activation](np.zeros_like(Z1))
    slopes = np.divide(A1 - intercepts, Z1, out=np.zeros_like(Z1), where=Z1 != 0)
    weights = W2[:, digit] - W2[:, other_digit]
    bias = (intercepts + slopes * b1[0]) @ weights + b2[0, digit] - b2[0, other_digit]
    return LogitAttribution(float(Z2[digit] - Z2[other_digit]), x * (W1 @ (slopes * weights)), float(bias))


class UnitResponse(NamedTuple):
    products: Array  # (784,), weight times pixel
    weighted_sum: float  # the sum of `products`, plus the bias
    activation: float
    logit_contributions: Array  # (10,)


def compute_unit_response(model: Model, x: Array, unit: int) -> UnitResponse:
    W1, _, W2, _ = model.parameters
    (Z1,), (A1,), _, _ = model.forward(x[None])
    return UnitResponse(x * W1[:, unit], float(Z1[unit]), float(A1[unit]), A1[unit] * W2[unit])


def compute_unit_contributions(model: Model, x: Array) -> Array:
    """Return every unit's contribution to the predicted digit's logit minus the mean logit: (H,)."""
    cache, W2 = model.forward(x[None]), model.parameters.W2
    return cache.A1[0] * (W2[:, cache.A2.argmax()] - W2.mean(axis=1))


def rank_units(model: Model, x: Array) -> Labels:
    """Return the unit indices by descending contribution to the prediction, with inactive units last."""
    is_inactive = model.forward(x[None]).A1[0] < INACTIVE_THRESHOLD
    return np.lexsort((-compute_unit_contributions(model, x), is_inactive))


def compute_unit_norms(model: Model) -> Array:
    """Return every unit's input weight norm times its output weight norm, a measure of its importance."""
    return np.linalg.norm(model.parameters.W1, axis=0) * np.linalg.norm(model.parameters.W2, axis=1)


def compute_mean_inputs(model: Model, images: Images, units: list[int]) -> Array:
    """Return the mean image for each of `units`, weighted by its activation cubed: (len(units), 784).

    Cubing lets the most strongly activating images dominate. A unit that is never active gets zeros.
    """
    X = scale_pixels(images[:MEAN_INPUT_SAMPLE_SIZE])
    W1, b1, _, _ = model.parameters
    A1 = ACTIVATIONS[model.activation](X @ W1[:, units] + b1[:, units])
    sums = ((A1 / np.maximum(A1.max(axis=0), 1e-20)) ** 3).T @ X
    return sums / np.maximum(sums.max(axis=1, keepdims=True), 1e-20)


def find_top_activating_images(model: Model, images: Images, unit: int, count: int) -> Labels:
    """Return the indices of the `count` images with the largest weighted sums in `unit`."""
    weights = np.ascontiguousarray(model.parameters.W1[:, unit])
    sums = np.concatenate([scale_pixels(images[rows]) @ weights for rows in split_range(len(images))])
    return np.argsort(-sums)[:count]


def ablate_units(model: Model, units: Collection[int]) -> Model:
    """Return a copy of `model` in which the activations of `units` are always 0."""
    if not units:
        return model
    W1, b1, W2, b2 = (array.copy() for array in model.parameters)
    indices = list(units)
    W1[:, indices], b1[:, indices], W2[indices] = 0, -50, 0  # ReLU and the sigmoid both return 0 at -50
    return replace(model, parameters=Parameters(W1, b1, W2, b2))
