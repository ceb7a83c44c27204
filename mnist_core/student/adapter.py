"""Adapt a student's functions to the signatures in `network.py`, so that the training loop can call them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import RandomState

from mnist_core import network
from mnist_core.errors import InputError
from mnist_core.network import Array, Cache, Parameters
from mnist_core.settings import Settings, SettingValue
from mnist_core.student import calls
from mnist_core.student.checks import MAIN_FUNCTIONS, UNSUPPORTED_ACTIVATIONS, Checker
from mnist_core.student.example import HIDDEN_SIZE
from mnist_core.student.fixed_settings import find_fixed_settings, has_reproducible_weights
from mnist_core.student.script import Script
from mnist_core.training.loop import BUILTIN_FUNCTIONS, NetworkFunctions

# These are appended to the filename in `Model.code`, so that they are saved with the model.
WRONG_FORWARD_SUFFIX = ", with a wrong forward pass"
UNSEEDED_SUFFIX = ", from unseeded weights"

ADAPTED_FUNCTIONS = ("init_weights", "forward_propagation", "backward_propagation", "update_parameters")


@dataclass(frozen=True, eq=False, repr=False)
class StudentCode:
    name: str
    network: NetworkFunctions  # A built-in function replaces each function that the file lacks.
    sources: dict[str, str]  # The source text of the main functions and their helpers, by name.
    fixed_settings: dict[str, SettingValue]  # The settings that the code hard-codes.
    fixed_reasons: dict[str, str]  # The reason for each entry in `fixed_settings`.
    has_errors: bool  # Whether a main function does not pass the check.
    notes: tuple[str, ...]  # Warnings to show with the results of a run.
    _script: Script

    def __repr__(self) -> str:
        return f"<StudentCode: {self.name}, with {', '.join(self.sources)}>"

    def compute_cost(self, A2: Array, Y: Array) -> float:
        """Call the file's compute_cost, or the built-in function if the file has none."""
        if "compute_cost" in self._script.function_names:
            return calls.call_cost(self._script, A2, Y)
        return network.compute_cost(A2, Y)

    def get_source(self, function_name: str) -> str | None:
        """Return the source text of the student's function, or None if the built-in function runs."""
        if function_name in self.sources:
            return self.sources[function_name]
        if function_name in MAIN_FUNCTIONS and function_name in self._script.function_names:
            return f"# {self.name} gets {function_name} from elsewhere, so there is no text to show."
        return None

    def settings(self, preset: Settings, overrides: Mapping[str, SettingValue] | None = None) -> Settings:
        """Apply `overrides` and `fixed_settings` to `preset`. Raise InputError if the two conflict."""
        changes: dict[str, Any] = dict(overrides or {})
        for name, value in self.fixed_settings.items():
            if changes.get(name, value) != value:
                raise InputError(f"{name} must be {value} with {self.name}: {self.fixed_reasons[name]}")
        return replace(preset, **changes | self.fixed_settings)


def load_code(path: str | os.PathLike[str]) -> StudentCode:
    """Load a script for training, even if its results are wrong. Raise InputError if one step cannot run."""
    script = Script(path, quiet=True)  # A debugging print would run at every step.
    defined_names = [name for name in ADAPTED_FUNCTIONS if name in script.function_names]
    if not defined_names:
        raise InputError(f"{script.name}: to train with it, it needs one of {', '.join(ADAPTED_FUNCTIONS)}")
    checker = Checker(script)
    activation = checker.activation
    if activation in UNSUPPORTED_ACTIVATIONS:
        raise script.create_error("forward_propagation", f"uses {activation}; use ReLU or the sigmoid")

    adapter = _Adapter(script, activation)
    functions = BUILTIN_FUNCTIONS._replace(**{name: getattr(adapter, name) for name in defined_names})
    X, Y, parameters = checker.example  # Run one step, so that errors are raised before training starts.
    cache = functions.forward_propagation(X, parameters, activation)
    gradients = functions.backward_propagation(X, Y, cache, parameters.W2, activation)
    functions.update_parameters(parameters, gradients, 0.1)
    fixed_settings, fixed_reasons = {}, {}
    for name, value, reason in find_fixed_settings(script, functions, activation):
        fixed_settings[name], fixed_reasons[name] = value, reason

    author, notes = script.name, []
    if missing_names := [name for name in ADAPTED_FUNCTIONS if name not in defined_names]:
        notes.append(f"{script.name} has no {' or '.join(missing_names)}, so Digit Lab's own code is used.")
    main_names = [name for name in MAIN_FUNCTIONS if name in script.function_names]
    if failed_names := [name for name in main_names if not checker.is_correct(name)]:
        notes.append(f"The check does not pass {' or '.join(failed_names)}. `digit-lab check` says why.")
    if "forward_propagation" in failed_names:
        author += WRONG_FORWARD_SUFFIX
        notes.append(
            "Training uses this forward pass, but the curves, accuracies and answers use the built-in one, "
            "as they do for any saved model. The script itself would print different figures."
        )
    if not has_reproducible_weights(functions, int(fixed_settings.get("hidden_units", HIDDEN_SIZE))):
        author += UNSEEDED_SUFFIX
        notes.append("init_weights ignores the seed, so runs are not reproducible. Use np.random.randn.")
    return StudentCode(
        name=script.name,
        network=functions._replace(author=author),
        sources=script.get_sources(MAIN_FUNCTIONS),
        fixed_settings=fixed_settings,
        fixed_reasons=fixed_reasons,
        has_errors=bool(failed_names),
        notes=tuple(notes),
        _script=script,
    )


class _ExtendedCache(Cache):
    """A standard cache that also carries the script's own cache to the script's backward pass."""

    script_cache: Any


@dataclass(frozen=True)
class _Adapter:
    script: Script
    activation: str

    def init_weights(self, input_size: int, hidden_size: int, scale: float, rng: RandomState) -> Parameters:
        return _cast_to_float32(calls.call_init_weights(self.script, input_size, hidden_size, rng))

    def forward_propagation(self, X: Array, parameters: Parameters, activation: str | None = None) -> Cache:
        self._check_activation(activation)
        A2, script_cache = calls.call_forward(self.script, X, parameters)
        arrays = calls.extract_cache_arrays(script_cache, len(X), len(parameters.W2)) | {"A2": A2}
        if len(arrays) < len(Cache._fields):  # The built-in forward pass supplies the missing arrays.
            with np.errstate(all="ignore"):
                arrays = network.forward_propagation(X, parameters, self.activation)._asdict() | arrays
        cache = _ExtendedCache(**{name: np.asarray(array, X.dtype) for name, array in arrays.items()})
        cache.script_cache = script_cache
        return cache

    def backward_propagation(
        self, X: Array, Y: Array, cache: Cache, W2: Array, activation: str | None = None
    ) -> Parameters:
        self._check_activation(activation)
        script_cache = cache.script_cache if isinstance(cache, _ExtendedCache) else tuple(cache)
        return _cast_to_float32(calls.call_backward(self.script, X, Y, script_cache, W2))

    def update_parameters(
        self, parameters: Parameters, gradients: Parameters, learning_rate: float
    ) -> Parameters:
        return _cast_to_float32(calls.call_update(self.script, parameters, gradients, learning_rate))

    def _check_activation(self, activation: str | None) -> None:
        """Prevent a model from being trained with one activation and evaluated with another."""
        if activation not in (None, self.activation):
            raise InputError(
                f"activation must be {self.activation} with {self.script.name}, not {activation}"
            )


def _cast_to_float32(arrays: Parameters) -> Parameters:
    with np.errstate(over="ignore"):  # An overflow gives infinity, which ends the run as diverged.
        return Parameters(*(np.asarray(array, np.float32) for array in arrays))
