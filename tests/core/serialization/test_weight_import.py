"""Networks trained by an independent implementation give the same probabilities after import."""

import functools
import io

import numpy as np
import pytest
from scipy.special import expit, softmax
from threadpoolctl import threadpool_limits

from mnist_core import InputError, load_mnist, load_model
from mnist_core.serialization.model_file import serialize_model

ACTIVATIONS = {  # the function, and its derivative in terms of its output
    "relu": (lambda Z: np.maximum(Z, 0), lambda A: A > 0),
    "sigmoid": (expit, lambda A: A * (1 - A)),
    "tanh": (np.tanh, lambda A: 1 - A * A),
}


@functools.cache
def load_samples():
    mnist = load_mnist()
    return mnist.train_images[-6000:] / np.float32(255), np.eye(10)[mnist.train_labels[-6000:]]


@functools.cache
@threadpool_limits.wrap(limits=1)  # BLAS's threads slow small matrix products on a busy machine
def train_reference(activation, unit_count, mean, std):
    """Return the four parameter arrays and their probabilities for the first 50 images."""
    X, Y = load_samples()
    rng, inputs, (function, derivative) = np.random.default_rng(0), (X - mean) / std, ACTIVATIONS[activation]
    W1, b1 = rng.normal(0, 0.05 * std, (784, unit_count)), rng.normal(0, 1, unit_count)
    W2, b2 = rng.normal(0, 0.2, (unit_count, 10)), rng.normal(0, 1, 10)
    rate = 1 if activation == "sigmoid" else 0.2
    for rows in rng.integers(len(X), size=(600, 32)):
        A = function(inputs[rows] @ W1 + b1)
        dZ2 = (softmax(A @ W2 + b2, axis=1) - Y[rows]) * rate / 32
        dZ1 = dZ2 @ W2.T * derivative(A)
        W1, b1 = W1 - inputs[rows].T @ dZ1 * std**2, b1 - dZ1.sum(axis=0)
        W2, b2 = W2 - A.T @ dZ2, b2 - dZ2.sum(axis=0)
    return (W1, b1, W2, b2), softmax(function(inputs[:50] @ W1 + b1) @ W2 + b2, axis=1)


def import_arrays(arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return load_model(file)


def make_state_dict(W1, b1, W2, b2):
    return {"fc1.weight": W1.T, "fc1.bias": b1, "fc2.weight": W2.T, "fc2.bias": b2}


LAYOUTS = {
    "PyTorch": make_state_dict,
    "columns": lambda W1, b1, W2, b2: {"w1": W1.T, "b1": b1[:, None], "w2": W2.T, "b2": b2[:, None]},
    "weights first": lambda W1, b1, W2, b2: {"arr_0": W1, "arr_1": W2, "arr_2": b1, "arr_3": b2},
    "backwards": lambda W1, b1, W2, b2: {"d": b2, "c": W2, "b": b1, "a": W1},
    "mixed": lambda W1, b1, W2, b2: {"a": W1, "b": b1, "c": W2.T, "d": b2},
    "with extras": lambda *arrays: (
        make_state_dict(*arrays) | {"rate": 0.1, "by": "me", "losses": np.ones(10), "log": np.ones((30, 3))}
    ),
}


@pytest.mark.parametrize("unit_count", [10, 24])  # With 10, the shapes do not show whether W2 is transposed.
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_is_inferred_for_any_array_names_and_orientation(layout, unit_count):
    arrays, expected = train_reference("relu", unit_count, 0, 1)
    model = import_arrays(LAYOUTS[layout](*arrays))
    np.testing.assert_allclose(model.forward(load_samples()[0][:50]).A2, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("activation", "mean", "std", "expected_note"),
    [
        ("relu", 0, 1, "ReLU was taken"),
        ("sigmoid", 0, 1, "sigmoid was taken"),
        ("tanh", 0, 1, "tanh was taken"),
        ("relu", 0.1307, 0.3081, "standardised"),
        ("relu", 0.5, 0.5, "from -1 to 1"),
        ("sigmoid", 0, 1 / 255, "from 0 to 255"),
    ],
)
def test_activation_and_input_scaling_are_inferred_reported_and_saved(activation, mean, std, expected_note):
    arrays, expected = train_reference(activation, 24, mean, std)
    model = import_arrays(make_state_dict(*arrays))
    reloaded = load_model(io.BytesIO(serialize_model(model)))
    assert expected_note in model.note and not reloaded.note
    for candidate in model, reloaded:
        np.testing.assert_allclose(candidate.forward(load_samples()[0][:50]).A2, expected, atol=1e-4)


def test_declared_activation_overrides_inference():
    assert (
        import_arrays(
            make_state_dict(*train_reference("sigmoid", 24, 0, 1)[0]) | {"activation": "ReLU"}
        ).activation
        == "relu"
    )


def test_network_without_biases_loads():
    W1, _, W2, _ = train_reference("relu", 24, 0, 1)[0]
    model = import_arrays({"first": W1, "second": W2})
    X = load_samples()[0][:50]
    np.testing.assert_allclose(model.forward(X).Z2, np.maximum(X @ W1, 0) @ W2, atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_untrained_weights_are_not_modified(seed):
    rng = np.random.default_rng(seed)
    arrays = [rng.normal(size=shape).astype(np.float32) for shape in ((784, 10), (10,), (10, 10), (10,))]
    model = import_arrays(make_state_dict(*arrays))
    assert model.activation == "relu"
    for actual, expected in zip(model.parameters, arrays, strict=True):
        np.testing.assert_array_equal(actual.squeeze(), expected)


@pytest.mark.parametrize(
    ("extra_arrays", "cause"),
    [
        ({"fc3.weight": np.ones((10, 10)), "fc3.bias": np.ones(10)}, "3 layers"),
        ({"conv.weight": np.ones((16, 1, 3, 3))}, "3 layers"),
        ({"norm.weight": np.ones(24), "norm.bias": np.ones(24)}, "not a 784-H-10 network"),
    ],
)
def test_network_with_additional_layers_is_rejected(extra_arrays, cause):
    with pytest.raises(InputError, match=cause):
        import_arrays(make_state_dict(*train_reference("relu", 24, 0, 1)[0]) | extra_arrays)
