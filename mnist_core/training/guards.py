"""Isolate a run from a student's functions, which may modify their arguments or return invalid arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mnist_core.network import Parameters
from mnist_core.training.loop import NetworkFunctions, TrainingInterruptedError

MAX_WEIGHT = 1e10  # far above any useful weight, but too small to overflow the weighted sums


def wrap_user_functions(network: NetworkFunctions) -> NetworkFunctions:
    """Return functions that receive copies of their arguments, and whose results are validated."""
    return network._replace(
        init_weights=partial(_call_and_validate, network.init_weights),
        forward_propagation=partial(_call_with_copies, network.forward_propagation),
        backward_propagation=partial(_call_and_validate, _call_with_copies, network.backward_propagation),
        update_parameters=partial(_call_and_validate, _call_with_copies, network.update_parameters),
    )


def _copy_arrays(value: Any) -> Any:
    if isinstance(value, Parameters):
        return Parameters(*map(np.copy, value))
    return value.copy() if isinstance(value, np.ndarray) else value


def _call_with_copies[R](function: Callable[..., R], *arguments: Any) -> R:
    with np.errstate(all="ignore"):  # an overflow is reported as a diverged run
        return function(*map(_copy_arrays, arguments))


def _call_and_validate(function: Callable[..., Parameters], *arguments: Any) -> Parameters:
    arrays = function(*arguments)
    if not all(np.abs(array).max() < MAX_WEIGHT for array in arrays):  # also true for NaN
        raise TrainingInterruptedError("diverged")
    return Parameters(*(np.array(array, np.float32) for array in arrays))
