"""Call a student's functions on copies of the arguments, and validate the types and shapes of the results."""

import copy
import threading
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.random import RandomState

from mnist_core.network import DIGIT_COUNT, Array, Cache, Parameters
from mnist_core.student.script import Script

GRADIENT_NAMES = tuple(f"d{name}" for name in Parameters._fields)

_RANDOM_STATE_LOCK = threading.Lock()  # Concurrent runs share the global state of np.random.


def call_init_unvalidated(script: Script, input_size: int, hidden_size: int, rng: RandomState) -> Any:
    """Call init_weights with the global state of np.random temporarily set to the state of `rng`."""
    with _RANDOM_STATE_LOCK:
        saved_state = np.random.get_state()
        np.random.set_state(rng.get_state())
        try:
            return script.call_function("init_weights", input_size, hidden_size, DIGIT_COUNT, reload=True)
        finally:
            np.random.set_state(saved_state)


def call_init_weights(script: Script, input_size: int, hidden_size: int, rng: RandomState) -> Parameters:
    result = call_init_unvalidated(script, input_size, hidden_size, rng)
    return _validate_parameters(script, "init_weights", result, input_size, hidden_size)


def call_forward(script: Script, X: Array, parameters: Parameters) -> tuple[Array, Any]:
    """Return A2, and the cache in the script's own format."""
    result = script.call_function("forward_propagation", *copy.deepcopy((X, *parameters)))
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise script.create_error(
            "forward_propagation", f"must return A2, cache, not {_describe_value(result)}"
        )
    return validate_array(script, "forward_propagation", "A2", result[0], (len(X), DIGIT_COUNT)), result[1]


def call_cost(script: Script, A2: Array, Y: Array) -> float:
    result = script.call_function("compute_cost", A2.copy(), Y.copy())
    return float(validate_array(script, "compute_cost", "the cost", result, ()))


def call_backward(script: Script, X: Array, Y: Array, cache: Any, W2: Array) -> Parameters:
    result = script.call_function("backward_propagation", *copy.deepcopy((X, Y, cache, W2)))
    if not isinstance(result, Mapping) or not result.keys() >= set(GRADIENT_NAMES):
        expected, actual = _describe_value(dict.fromkeys(GRADIENT_NAMES)), _describe_value(result)
        raise script.create_error("backward_propagation", f"must return {expected}, not {actual}")
    arrays = [result[name] for name in GRADIENT_NAMES]
    return _validate_parameters(script, "backward_propagation", arrays, X.shape[1], len(W2))


def call_update(
    script: Script, parameters: Parameters, gradients: Parameters, learning_rate: float
) -> Parameters:
    arguments = *parameters, dict(zip(GRADIENT_NAMES, gradients, strict=True)), learning_rate
    result = script.call_function("update_parameters", *copy.deepcopy(arguments))
    return _validate_parameters(script, "update_parameters", result, len(parameters.W1), len(parameters.W2))


def extract_cache_arrays(cache: Any, m: int, hidden_size: int) -> dict[str, Array]:
    """Return those of Z1, A1, Z2 and A2 that `cache`, a 4-tuple or a dictionary, holds in the right shape."""
    if isinstance(cache, tuple | list) and len(cache) == len(Cache._fields):
        cache = dict(zip(Cache._fields, cache, strict=True))
    if not isinstance(cache, Mapping):
        return {}
    widths = zip(Cache._fields, (hidden_size, hidden_size, DIGIT_COUNT, DIGIT_COUNT), strict=True)
    return {name: cache[name] for name, width in widths if getattr(cache.get(name), "shape", 0) == (m, width)}


def validate_array(
    script: Script, function_name: str, name: str, value: Any, shape: tuple[int, ...]
) -> Array:
    """Return `value` as an array of `shape`. A bias may be 1-D, because it broadcasts like a row."""
    is_array_like = isinstance(value, np.ndarray | np.generic | int | float)
    if not is_array_like or (array := np.asarray(value)).dtype.kind not in "fiub":
        message = f"gives {_describe_value(value)} as {name}, where numbers are needed"
        raise script.create_error(function_name, message)
    is_bias = name.removeprefix("d") in ("b1", "b2")
    if array.shape == shape or (is_bias and array.shape == shape[1:]) or (not shape and array.size == 1):
        return array.reshape(shape)
    message = f"gives {name} the shape {array.shape} instead of {shape or 'one number'}."
    if array.shape == shape[::-1]:
        message += " It is transposed: here each row is a sample."
    elif is_bias and name in GRADIENT_NAMES:
        message += " Sum over the samples, with axis=0."
    raise script.create_error(function_name, message)


def _validate_parameters(
    script: Script, function_name: str, result: Any, input_size: int, hidden_size: int
) -> Parameters:
    names = GRADIENT_NAMES if function_name == "backward_propagation" else Parameters._fields
    if not isinstance(result, tuple | list) or len(result) != len(names):
        raise script.create_error(
            function_name, f"must return {', '.join(names)}, not {_describe_value(result)}"
        )
    shapes = (input_size, hidden_size), (1, hidden_size), (hidden_size, DIGIT_COUNT), (1, DIGIT_COUNT)
    return Parameters(
        *map(partial(validate_array, script, function_name), names, result, shapes, strict=True)
    )


def _describe_value(value: Any) -> str:
    if value is None or value is ...:
        return repr(value)
    if isinstance(value, Mapping):
        return f"a dictionary with the keys {', '.join(map(str, value))}"
    if isinstance(value, tuple | list):
        return f"{len(value)} values"
    return "one array" if isinstance(value, np.ndarray) else f"a {type(value).__name__}"
