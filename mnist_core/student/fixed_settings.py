"""Detect the settings that a student's code hard-codes, by varying each one and comparing the results."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.random import RandomState

from mnist_core.network import PIXEL_COUNT, Parameters
from mnist_core.settings import SETTING_SPECS, SettingValue
from mnist_core.student.calls import call_init_unvalidated
from mnist_core.student.example import HIDDEN_SIZE, LEARNING_RATE, create_example
from mnist_core.student.script import CodeError, Script
from mnist_core.training.loop import NetworkFunctions

PROBE_HIDDEN_SIZE = 64  # Gives enough weights to estimate their standard deviation within 1%.
PROBE_INPUT_SIZE = 16  # Any size except 784, as with whitened inputs.

type FixedSettings = Iterator[tuple[str, SettingValue, str]]  # Each setting's name, its value and the reason.


def find_fixed_settings(script: Script, network: NetworkFunctions, activation: str) -> FixedSettings:
    hidden_size = _find_fixed_hidden_size(script)
    yield from _probe_propagation(script, network, activation, hidden_size or HIDDEN_SIZE)
    yield from _probe_update(network)
    if "init_weights" in script.function_names:
        yield from _probe_initialization(script, network, hidden_size or PROBE_HIDDEN_SIZE)
    if hidden_size:
        yield "hidden_units", hidden_size, "its init_weights ignores the hidden_size argument"


def has_reproducible_weights(network: NetworkFunctions, hidden_size: int) -> bool:
    first, second = (_create_weights(network, hidden_size, seed=0) for _ in range(2))
    return _is_equal(first, second)


def _find_fixed_hidden_size(script: Script) -> int | None:
    """Return the hidden size that init_weights uses, if it is not the requested size."""
    if "init_weights" in script.function_names:
        match call_init_unvalidated(script, PIXEL_COUNT, HIDDEN_SIZE, RandomState(0)):
            case [np.ndarray(shape=(height, width)), *_] if height == PIXEL_COUNT and width != HIDDEN_SIZE:
                return width if SETTING_SPECS["hidden_units"].is_valid(width) else None
    return None


def _probe_initialization(script: Script, network: NetworkFunctions, hidden_size: int) -> FixedSettings:
    parameters = _create_weights(network, hidden_size, seed=0)
    std = float(np.nan_to_num(parameters.W1).std(dtype=float))
    yield "init_scale", _clip_and_round("init_scale", std, 1), "its init_weights sets the scale"
    if std and _is_equal(parameters, _create_weights(network, hidden_size, seed=1)):
        reason = "its init_weights sets its own seed; delete that call to choose a seed"
        yield "seed", _find_seed(script), reason


def _probe_propagation(
    script: Script, network: NetworkFunctions, activation: str, hidden_size: int
) -> FixedSettings:
    if {"forward_propagation", "backward_propagation"} & set(script.function_names):
        yield "activation", activation, "its functions hard-code that activation"

    X, Y, parameters = create_example()
    cache = network.forward_propagation(X, parameters, activation)
    gradients = network.backward_propagation(X, Y, cache, parameters.W2, activation)
    smoothed_gradients = network.backward_propagation(X, 0.9 * Y + 0.01, cache, parameters.W2, activation)
    if gradients.b2.any() and _is_equal(gradients, smoothed_gradients):
        yield "label_smoothing", 0.0, "its backward_propagation uses only the argmax of Y"

    try:
        X = X[:, :PROBE_INPUT_SIZE]
        parameters = network.init_weights(PROBE_INPUT_SIZE, hidden_size, 0.01, RandomState(0))
        cache = network.forward_propagation(X, parameters, activation)
        gradients = network.backward_propagation(X, Y, cache, parameters.W2, activation)
        network.update_parameters(parameters, gradients, LEARNING_RATE)
    except CodeError:
        yield "whitening", 0, "its functions work only with 784 inputs"


def _probe_update(network: NetworkFunctions) -> FixedSettings:
    parameters = create_example().parameters
    zeros, ones = Parameters(*map(np.zeros_like, parameters)), Parameters(*map(np.ones_like, parameters))
    step = network.update_parameters(zeros, ones, LEARNING_RATE)
    if step.W2.any() and _is_equal(step, network.update_parameters(zeros, ones, 2 * LEARNING_RATE)):
        reason = "its update_parameters ignores the learning_rate argument"
        yield "learning_rate", _clip_and_round("learning_rate", abs(float(step.W2.mean())), 4), reason
        yield "schedule", "constant", reason


def _create_weights(network: NetworkFunctions, hidden_size: int, seed: int) -> Parameters:
    return network.init_weights(PIXEL_COUNT, hidden_size, 0.01, RandomState(seed))


def _is_equal(first: Parameters, second: Parameters) -> bool:
    return all(np.array_equal(a, b, equal_nan=True) for a, b in zip(first, second, strict=True))


def _clip_and_round(setting_name: str, value: float, significant_digits: int) -> float:
    slider_values = SETTING_SPECS[setting_name].slider_values
    return float(f"{np.clip(value, slider_values[0], slider_values[-1]):.{significant_digits}g}")


def _find_seed(script: Script) -> int:
    """Return the argument of a call such as np.random.seed(42) or default_rng(SEED), or else 0."""
    source = "\n".join([*script.get_sources(["init_weights"]).values(), script.source])
    match = re.search(r"(?:seed|default_rng|RandomState)\((?:seed=)?(\w+)\)", source)
    seed = match and (int(match[1]) if match[1].isdecimal() else script.namespace.get(match[1]))
    return seed if isinstance(seed, int) and SETTING_SPECS["seed"].is_valid(seed) else 0
