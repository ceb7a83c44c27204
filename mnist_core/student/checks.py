"""Run each of a student's functions on a small example, and report its errors."""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from mnist_core import network
from mnist_core.network import ACTIVATIONS, DIGIT_COUNT, PIXEL_COUNT, Cache, Parameters
from mnist_core.student import calls, common_errors
from mnist_core.student.common_errors import KnownErrors, is_close
from mnist_core.student.example import (
    HIDDEN_SIZE,
    LABELS,
    LEARNING_RATE,
    AnyArray,
    compute_numerical_gradients,
    create_example,
)
from mnist_core.student.script import CodeError, FunctionNotImplementedError, Script

type Messages = Iterator[str]

# These are recognized in a script, but a model file cannot store them.
UNSUPPORTED_ACTIVATIONS: dict[str, Callable] = {
    "tanh": np.tanh,
    "leaky ReLU": lambda Z: np.maximum(Z, 0.01 * Z),
}
# Digit Lab calls these directly. The other functions are helpers, whose signatures may differ.
MAIN_FUNCTIONS = (
    "init_weights",
    "forward_propagation",
    "compute_cost",
    "backward_propagation",
    "update_parameters",
)
MAX_INIT_STD = 0.5  # With a larger standard deviation in W1, the sums over 784 pixels saturate the softmax.


class CheckStatus(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"
    NOT_WRITTEN = "not written yet"
    NOT_CHECKED = "not checked"


FAILING_STATUSES = CheckStatus.WRONG, CheckStatus.NOT_WRITTEN


class CheckResult(NamedTuple):
    status: CheckStatus
    messages: tuple[str, ...] = ()


class _SkipCheck(Exception):
    """A function cannot be checked until another function is fixed."""


class Checker:
    """Checks a script. Each `_check_<function name>` method yields one message for each error."""

    def __init__(self, script: Script) -> None:
        self.script = script
        self.example = create_example()
        self.activation = self._detect_activation()
        self._results: dict[str, CheckResult] = {}

    def get_result(self, function_name: str) -> CheckResult:
        """Check a function on first use, and cache the result."""
        if function_name not in self._results:
            self._results[function_name] = self._run_check(function_name)
        return self._results[function_name]

    def is_correct(self, name: str) -> bool:
        return name in self.script.function_names and self.get_result(name).status is CheckStatus.RIGHT

    def _detect_activation(self) -> str:
        """Infer the activation from the output of the forward pass, or else from the names of its helpers."""
        X, _, parameters = self.example
        if "forward_propagation" in self.script.function_names:
            with suppress(CodeError):
                A2, _ = calls.call_forward(self.script, X, parameters)
                Z1 = self.example.compute_cache("relu").Z1
                for name, activate in (ACTIVATIONS | UNSUPPORTED_ACTIVATIONS).items():
                    if is_close(A2, network.softmax(activate(Z1) @ parameters.W2 + parameters.b2)):
                        return name
        for function_name in "forward_propagation", "backward_propagation":
            helper_names = " ".join(self.script.get_sources([function_name]))
            if matches := [name for name in ACTIVATIONS if name in helper_names]:
                return matches[0]
        return "relu"

    def _run_check(self, name: str) -> CheckResult:
        if name not in MAIN_FUNCTIONS and not self.script.has_expected_signature(name):
            return CheckResult(CheckStatus.NOT_CHECKED, ("Its parameters differ from the usual signature.",))
        try:
            messages = list(getattr(self, f"_check_{name}")())
        except _SkipCheck as reason:
            return CheckResult(CheckStatus.NOT_CHECKED, (str(reason),))
        except CodeError as error:
            if isinstance(error, FunctionNotImplementedError) and error.function_name == name:
                return CheckResult(CheckStatus.NOT_WRITTEN)
            is_at_definition = error.line_number == self.script.get_line_number(name)
            messages = [error.message if is_at_definition else f"Line {error.line_number}: {error.message}"]
        if messages and name in MAIN_FUNCTIONS:
            for helper in sorted(self.script.get_sources([name]).keys() & self.script.function_names):
                if helper not in MAIN_FUNCTIONS and self.get_result(helper).status in FAILING_STATUSES:
                    messages.append(f"It uses {helper}, so fix that first.")
        return CheckResult(CheckStatus.WRONG if messages else CheckStatus.RIGHT, tuple(messages))

    def _compare_helper(
        self, name: str, argument: AnyArray, expected: AnyArray, known_errors: KnownErrors = ()
    ) -> Messages:
        result = self.script.call_function(name, argument.copy())
        actual = calls.validate_array(self.script, name, "its result", result, expected.shape)
        yield from _compare_arrays("Its result", actual.astype(float), expected, known_errors)

    def _find_mutated_arguments(self, function_name: str, **arguments: object) -> Messages:
        """Report arrays that are modified in place. A training loop passes them again at the next step."""
        copies = copy.deepcopy(arguments)
        self.script.call_function(function_name, *copies.values())
        for name, array in arguments.items():
            if isinstance(array, np.ndarray) and not np.array_equal(np.asarray(copies[name]), array):
                yield f"It changes its argument {name}, which the caller still needs. Create a new array."

    def _check_one_hot_encode(self) -> Messages:
        return self._compare_helper("one_hot_encode", LABELS, self.example.Y)

    def _check_relu(self) -> Messages:
        Z, A, _, _ = self.example.compute_cache("relu")
        return self._compare_helper("relu", Z, A, [("It keeps the negative side.", np.minimum(Z, 0))])

    def _check_relu_derivative(self) -> Messages:
        Z, A, _, _ = self.example.compute_cache("relu")
        known_errors = [
            ("This is ReLU itself, not its derivative.", A),
            ("The comparison is reversed.", (Z < 0).astype(float)),
        ]
        return self._compare_helper("relu_derivative", Z, (Z > 0).astype(float), known_errors)

    def _check_sigmoid(self) -> Messages:
        Z, A, _, _ = self.example.compute_cache("sigmoid")
        return self._compare_helper("sigmoid", Z, A, [("The sign inside exp is flipped.", 1 - A)])

    def _check_sigmoid_derivative(self) -> Messages:
        """Accept a function of either Z or A, because textbooks use both conventions."""
        Z, A, _, _ = self.example.compute_cache("sigmoid")
        if any(self._compare_helper("sigmoid_derivative", Z, A * (1 - A))):
            yield from self._compare_helper("sigmoid_derivative", A, A * (1 - A))

    def _check_softmax(self) -> Messages:
        _, _, Z, A = self.example.compute_cache("relu")
        return self._compare_helper("softmax", Z, A, common_errors.list_softmax_errors(Z))

    def _check_init_weights(self) -> Messages:
        parameters = calls.call_init_weights(self.script, PIXEL_COUNT, HIDDEN_SIZE, np.random.RandomState(0))
        for name, array in parameters._asdict().items():
            if not np.isfinite(array).all():
                yield f"{name} contains NaN or infinity."
        if not np.ptp(parameters.W1, axis=1).any():
            yield "W1 is the same for every hidden unit, so they all learn alike. Use small random numbers."
        elif (std := parameters.W1.std()) > MAX_INIT_STD:
            yield f"W1 has a standard deviation of {std:.2g}, which is too large. Scale it by about 0.01."

    def _check_forward_propagation(self) -> Messages:
        X, _, parameters = self.example
        A2, cache = calls.call_forward(self.script, X, parameters)
        if self.activation in UNSUPPORTED_ACTIVATIONS:
            yield f"A1 is made with {self.activation}, but Digit Lab's networks use ReLU or the sigmoid."
            return
        expected = self.example.compute_cache(self.activation)._asdict()
        actual = calls.extract_cache_arrays(cache, len(X), HIDDEN_SIZE)
        if not is_close(A2, expected["A2"]):
            actual["A2"] = A2
            # Report only the first wrong array, because the later ones are computed from it.
            name = next(name for name in actual if not is_close(actual[name], expected[name]))
            known_errors = common_errors.list_forward_errors(self.example, self.activation)[name]
            yield from _compare_arrays(name, actual[name], expected[name], known_errors)
            return
        yield from self._find_mutated_arguments("forward_propagation", X=X, **parameters._asdict())
        is_standard = all(name in actual and is_close(actual[name], expected[name]) for name in ("A1", "A2"))
        if is_standard or not isinstance(cache, tuple | list):
            return
        if "backward_propagation" in self.script.function_names:
            # Accept a custom cache if the script's backward pass computes correct gradients from it.
            with suppress(CodeError):
                if not any(self._compare_gradients(cache)):
                    return
            if len(cache) != len(expected):
                return  # The error may be in the backward pass, whose own check reports it.
        yield "A2 is right, but the cache must be (Z1, A1, Z2, A2), in that order."

    def _check_compute_cost(self) -> Messages:
        A2, Y = self.example.compute_cache("relu").A2, self.example.Y
        actual, expected = (
            np.array(calls.call_cost(self.script, A2, Y)),
            np.array(network.compute_cost(A2, Y)),
        )
        yield from _compare_arrays("The cost", actual, expected, common_errors.list_cost_errors(A2, Y))
        yield from self._find_mutated_arguments("compute_cost", A2=A2, Y=Y)

    def _check_backward_propagation(self) -> Messages:
        """Use the reference cache if the forward pass is wrong, so that the two checks are independent."""
        X, Y, parameters = self.example
        if self.activation in UNSUPPORTED_ACTIVATIONS:
            raise _SkipCheck("Fix forward_propagation first.")
        cache: object = tuple(self.example.compute_cache(self.activation))
        if self.is_correct("forward_propagation"):
            _, cache = calls.call_forward(self.script, X, parameters)
        elif "forward_propagation" in self.script.function_names:
            with suppress(CodeError):
                _, script_cache = calls.call_forward(self.script, X, parameters)
                if not isinstance(script_cache, tuple | list) or len(script_cache) != len(Cache._fields):
                    raise _SkipCheck("It needs the cache of forward_propagation, so fix that first.")
        yield from self._compare_gradients(cache)
        yield from self._find_mutated_arguments(
            "backward_propagation", X=X, Y=Y, cache=cache, W2=parameters.W2
        )

    def _compare_gradients(self, cache: object) -> Messages:
        X, Y, parameters = self.example
        actual = calls.call_backward(self.script, X, Y, cache, parameters.W2)
        expected = compute_numerical_gradients(self.activation)
        errors = common_errors.list_backward_errors(self.example, self.activation)
        for index in 2, 3, 0, 1:  # Backpropagation order: dW2, db2, dW1, db1.
            known_errors = [
                (message, gradients[index])
                for message, gradients in errors.items()
                if not is_close(gradients[index], expected[index])
            ]
            yield from _compare_arrays(
                calls.GRADIENT_NAMES[index], actual[index], expected[index], known_errors
            )

    def _check_update_parameters(self) -> Messages:
        parameters, rng = self.example.parameters, np.random.default_rng(1)
        gradients = Parameters._make(rng.normal(size=array.shape) for array in parameters)
        updated = calls.call_update(self.script, parameters, gradients, LEARNING_RATE)
        for name, old, new, gradient in zip(Parameters._fields, parameters, updated, gradients, strict=True):
            step = -LEARNING_RATE * gradient
            known_errors: KnownErrors = [
                (f"{name} is returned unchanged.", np.zeros_like(step)),
                ("The sign is flipped, so the cost increases: subtract the step.", -step),
                ("The gradient is not multiplied by learning_rate.", -gradient),
                (f"The step replaces {name} instead of being subtracted from it.", step - old),
            ]
            yield from _compare_arrays(f"The step in {name}", new - old, step, known_errors)

    def _check_predict(self) -> Messages:
        if not self.is_correct("forward_propagation"):
            raise _SkipCheck("It needs a forward_propagation that is right.")
        X, _, parameters = self.example
        try:
            result = self.script.call_function("predict", X.copy(), copy.deepcopy(parameters._asdict()))
        except CodeError as error:  # The script may store its parameters in a tuple, not a dictionary.
            try:
                result = self.script.call_function("predict", X.copy(), copy.deepcopy(parameters))
            except CodeError:
                raise error from None
        if np.shape(result) == (DIGIT_COUNT,):
            yield "It gives one answer for each digit, not for each sample: take the argmax with axis=1."
            return
        expected = self.example.compute_cache(self.activation).A2.argmax(axis=1)
        actual = calls.validate_array(self.script, "predict", "its result", result, expected.shape)
        yield from _compare_arrays("Its result", actual, expected)


def _compare_arrays(
    name: str, actual: AnyArray, expected: AnyArray, known_errors: KnownErrors = ()
) -> Messages:
    if not is_close(actual, expected):
        yield f"{name} is wrong. {common_errors.diagnose_mismatch(actual, expected, known_errors)}"
