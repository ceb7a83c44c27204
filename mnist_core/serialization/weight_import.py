"""Build a model from arrays that another program saved.

The shapes identify the arrays. What they leave ambiguous, such as the activation, is inferred by measuring
the accuracy of each candidate on a sample of MNIST's training images.
"""

import itertools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mnist_core.dataset import scale_pixels
from mnist_core.errors import InputError
from mnist_core.files import replace_unprintable
from mnist_core.mnist import load_mnist
from mnist_core.model import Model
from mnist_core.network import DIGIT_COUNT, PIXEL_COUNT, Parameters, predict

type AnyArray = NDArray[Any]

ARRAY_NAMES = ("W1", "b1", "W2", "b2")  # the keys in a model file
ACTIVATION_LABELS = frozendict(relu="ReLU", sigmoid="sigmoid", tanh="tanh")
DEFAULT_SCALING = "from 0 to 1"
INPUT_SCALINGS = {  # the common (mean, std) pairs, for a network trained on (pixel / 255 - mean) / std
    DEFAULT_SCALING: (0, 1),
    "standardised as in PyTorch's example": (0.1307, 0.3081),
    "from -1 to 1": (0.5, 0.5),
    "from 0 to 255": (0, 1 / 255),
}
SAMPLE_SIZE = 2000  # images per candidate: more is slower, and rarely changes the result
MIN_ACCURACY_GAIN = 0.005  # by which a less common candidate must exceed a more common one
MAX_ERROR_RATIO = 0.75  # a candidate that modifies the weights must also cut the error rate to this fraction
MIN_TRAINED_ACCURACY = 0.3  # below this, the differences between candidates are noise


class Candidate(NamedTuple):
    accuracy: float
    model: Model
    activation: str
    scaling: str


def enumerate_weight_layouts(arrays: dict[str, AnyArray]) -> list[Parameters]:
    """Return every assignment of `arrays` to a 784-H-10 network, with the most common layout first."""
    arrays = _select_weight_arrays(arrays)
    if tuple(arrays) == ARRAY_NAMES and (layout := _build_layout(*arrays.values())):
        return [layout]
    matrices = [array.squeeze() for array in arrays.values() if array.squeeze().ndim > 1]
    vectors = [array for array in arrays.values() if array.squeeze().ndim == 1]
    if len(matrices) > 2:
        raise InputError(f"it has {len(matrices)} layers, but only one hidden layer is supported")

    layouts: list[Parameters] = []
    # Most often the biases are in the same order as the matrices, and both matrices have one orientation.
    for direction in (1, -1) if len(matrices) == 2 else ():
        A, B = matrices[::direction]
        for W1, W2 in (A, B), (A.T, B.T), (A, B.T), (A.T, B):
            bias_pairs = _enumerate_bias_pairs(vectors[::direction], unit_count=len(W2))
            layouts += filter(None, (_build_layout(W1, b1, W2, b2) for b1, b2 in bias_pairs))
    if not layouts:
        shapes = [f"{replace_unprintable(name[:30])} {array.shape}" for name, array in arrays.items()]
        summary = ", ".join(shapes[:8]) or "missing"
        raise InputError(f"it is not a 784-H-10 network: its numeric arrays are {summary}")
    return layouts


def _select_weight_arrays(arrays: dict[str, AnyArray]) -> dict[str, AnyArray]:
    """Drop the arrays that cannot be weights or biases, such as text or a table of losses."""
    by_name = {name.lower(): array for name, array in arrays.items()}
    if {name for name in by_name if name.startswith("w")} == {"w1", "w2"} and {"b1", "b2"} <= {*by_name}:
        arrays = {name: by_name[name.lower()] for name in ARRAY_NAMES}
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "fiu"}
    input_shapes = [array.shape for array in numeric.values() if PIXEL_COUNT in array.shape]
    layer_sizes = {1, DIGIT_COUNT}.union(*input_shapes)  # 1 admits a bias stored as a row or a column
    return {name: array for name, array in numeric.items() if array.ndim != 2 or layer_sizes & {*array.shape}}


def _enumerate_bias_pairs(vectors: list[AnyArray], unit_count: int) -> list[tuple[AnyArray, ...]]:
    if not vectors:  # a network without biases
        return [(np.zeros(unit_count), np.zeros(DIGIT_COUNT))]
    biases = [vector for vector in vectors if vector.size in (unit_count, DIGIT_COUNT)]
    # Additional per-unit vectors indicate an unsupported layer, such as batch normalization.
    if len(biases) > 3 or sum(bias.size != DIGIT_COUNT for bias in biases) > 1:
        return []
    return list(itertools.permutations(biases, 2))


def _build_layout(W1: AnyArray, b1: AnyArray, W2: AnyArray, b2: AnyArray) -> Parameters | None:
    """Return the arrays as float32 parameters, or None if their shapes are incompatible."""
    if (W1.shape, W2.shape, b2.size) != ((PIXEL_COUNT, b1.size), (b1.size, DIGIT_COUNT), DIGIT_COUNT):
        return None
    arrays = W1, b1.reshape(1, -1), W2, b2.reshape(1, -1)
    return Parameters(*(np.ascontiguousarray(array, np.float32) for array in arrays))


def infer_model(layouts: list[Parameters], declared_activation: str) -> Model:
    """Return the most accurate candidate, with a note. An unknown `declared_activation` is inferred too."""
    mnist = load_mnist()
    X, y = scale_pixels(mnist.train_images[:SAMPLE_SIZE]), mnist.train_labels[:SAMPLE_SIZE]
    is_declared = declared_activation in ACTIVATION_LABELS
    activations = [declared_activation] if is_declared else list(ACTIVATION_LABELS)
    candidates = []
    for scaling, parameters, activation in itertools.product(INPUT_SCALINGS, layouts, activations):
        model = _convert_network(parameters, activation, scaling)
        accuracy = float(np.mean(predict(X, model.parameters, model.activation) == y))
        candidates.append(Candidate(accuracy, model, activation, scaling))

    unscaled = [candidate for candidate in candidates if candidate.scaling == DEFAULT_SCALING]
    unmodified = [candidate for candidate in unscaled if candidate.activation != "tanh"]
    best, best_overall = _select_best(unmodified or unscaled), _select_best(candidates)
    if 1 - best_overall.accuracy < MAX_ERROR_RATIO * (1 - best.accuracy) - MIN_ACCURACY_GAIN:
        best = best_overall
    return replace(best.model, note=_describe_inference(best, candidates, is_declared))


def _select_best(candidates: list[Candidate]) -> Candidate:
    """Return the first candidate whose accuracy is within MIN_ACCURACY_GAIN of the maximum."""
    max_accuracy = max(candidate.accuracy for candidate in candidates)
    threshold = max_accuracy - MIN_ACCURACY_GAIN if max_accuracy >= MIN_TRAINED_ACCURACY else 0
    return next(candidate for candidate in candidates if candidate.accuracy >= threshold)


def _describe_inference(best: Candidate, candidates: list[Candidate], is_declared: bool) -> str:
    label = ACTIVATION_LABELS[best.activation]
    note = f"The file names no activation, so {label} was taken."
    note = f"Its activation is {label}." if is_declared else note
    note += f" It reads {best.accuracy:.1%} of {SAMPLE_SIZE:,} training images"
    if best.activation == "tanh":
        note += ". It was converted to a sigmoid network that gives the same answers"
    elif not is_declared:
        other = "sigmoid" if best.activation == "relu" else "relu"
        same_scaling = [candidate for candidate in candidates if candidate.scaling == best.scaling]
        accuracy = max(candidate.accuracy for candidate in same_scaling if candidate.activation == other)
        note += f", against {accuracy:.1%} with {ACTIVATION_LABELS[other]}"
    if best.scaling != DEFAULT_SCALING:
        note += f". It expects pixels {best.scaling}, so that step was folded into W1 and b1"
    return note + "."


def _convert_network(parameters: Parameters, activation: str, scaling: str) -> Model:
    """Return the equivalent ReLU or sigmoid network for pixels from 0 to 1."""
    W1, b1, W2, b2 = parameters
    mean, std = INPUT_SCALINGS[scaling]
    W1 = W1 / std  # ((X - mean) / std) @ W1 equals X @ (W1 / std) minus a constant for each unit
    b1 = b1 - mean * W1.sum(axis=0)
    if activation == "tanh":  # tanh(Z) equals 2 * sigmoid(2 * Z) - 1
        return Model(Parameters(2 * W1, 2 * b1, 2 * W2, b2 - W2.sum(axis=0)), "sigmoid")
    return Model(Parameters(W1, b1, W2, b2), activation)
