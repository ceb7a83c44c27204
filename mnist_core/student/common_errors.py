"""Diagnose a wrong array by reproducing common errors and finding the one that gives the same values."""

from collections.abc import Sequence

import numpy as np

from mnist_core.network import ACTIVATIONS, DERIVATIVES, DIGIT_COUNT, Parameters, sigmoid, softmax
from mnist_core.student.example import SAMPLE_COUNT, AnyArray, Example

type KnownErrors = Sequence[tuple[str, AnyArray]]  # Each error's message, and the array that it produces.

TOLERANCE = 1e-4  # Relative to the largest entry. Allows for float32 and for an epsilon inside a logarithm.

_FACTOR_MESSAGES = {
    -1: "The sign is flipped.",
    SAMPLE_COUNT: "It is m times too large: is `/ m` missing?",
    -SAMPLE_COUNT: "The sign is flipped, and `/ m` seems to be missing.",
    1 / SAMPLE_COUNT: "It is m times too small: is it divided by m twice?",
    1 / DIGIT_COUNT: "It is 10 times too small: divide by the m samples, not by the number of all entries.",
    SAMPLE_COUNT / DIGIT_COUNT: "It is divided by 10 instead of by m, which is the number of rows: shape[0].",
}


def is_close(actual: AnyArray, expected: AnyArray) -> bool:
    max_error = TOLERANCE * np.abs(expected).max()
    return actual.shape == expected.shape and bool(np.abs(actual - expected).max() <= max_error)


def diagnose_mismatch(actual: AnyArray, expected: AnyArray, known_errors: KnownErrors) -> str:
    """Name one of `known_errors`, a constant factor, or both. Otherwise, name the largest difference."""
    if not np.isfinite(actual).all():
        return "It contains NaN or infinity."
    for message, array in known_errors:
        if is_close(actual, array):
            return message
    if not actual.any():
        return "It is all zeros."
    for message, array in [("", expected), *known_errors]:
        factor = float(np.sum(actual * array) / (np.sum(array * array) or 1))  # Least-squares fit.
        if is_close(actual, factor * array):
            for known_factor, factor_message in _FACTOR_MESSAGES.items():
                if np.isclose(factor, known_factor, rtol=TOLERANCE):
                    return f"{message} {factor_message}".strip()
            if not message and actual.size > 1:  # A scalar is always a multiple of the expected scalar.
                return f"Every entry is {factor:.4g} times what it should be."
    index = np.unravel_index(np.abs(actual - expected).argmax(), expected.shape)
    subject = f"At {list(map(int, index))} it" if index else "It"
    return f"{subject} is {actual[index]:.6g} instead of {expected[index]:.6g}."


def list_softmax_errors(Z: AnyArray) -> KnownErrors:
    errors = [
        ("The softmax is missing.", Z),
        ("This is a sigmoid, where a softmax is needed.", sigmoid(Z)),
        ("The softmax subtracts each column's maximum: use axis=1.", softmax(Z - Z.max(axis=0))),
    ]
    for shift in (0, Z.max(axis=1, keepdims=True), Z.max(axis=0)):
        exponentials = np.exp(Z - shift)
        errors.append(("The softmax's exponentials are not divided by their sum.", exponentials))
        for axis, direction in (0, "down the columns"), (None, "over the whole batch"):
            message = f"The softmax sums {direction}, the wrong axis: each row must sum to 1, so use axis=1."
            errors.append((message, exponentials / exponentials.sum(axis=axis, keepdims=True)))
    return errors


def list_forward_errors(example: Example, activation: str) -> dict[str, KnownErrors]:
    """Return the known errors for each of Z1, A1, Z2 and A2. An error propagates to the later arrays."""
    (_, b1, W2, b2), (Z1, _, Z2, _) = example.parameters, example.compute_cache(activation)
    Z1_errors = [("The bias b1 is not added.", Z1 - b1), ("The bias b1 is subtracted.", Z1 - 2 * b1)]
    A1_errors = [(message, ACTIVATIONS[activation](Z)) for message, Z in Z1_errors]
    A1_errors.append(("The activation is left out: compute A1 from Z1, and Z2 from A1.", Z1))
    Z2_errors = [(message, A @ W2 + b2) for message, A in A1_errors]
    Z2_errors += [("The bias b2 is not added.", Z2 - b2), ("The bias b2 is subtracted.", Z2 - 2 * b2)]
    A2_errors = [(message, softmax(Z)) for message, Z in Z2_errors]
    return {"Z1": Z1_errors, "A1": A1_errors, "Z2": Z2_errors, "A2": [*A2_errors, *list_softmax_errors(Z2)]}


def list_cost_errors(A2: AnyArray, Y: AnyArray) -> KnownErrors:
    terms = {
        "It uses log10: take the natural logarithm, np.log.": -Y * np.log10(A2),
        "It uses log2: take the natural logarithm, np.log.": -Y * np.log2(A2),
        "The logarithm is missing.": -Y * A2,
        "The logarithms are not multiplied by Y.": -np.log(A2),
        "This is the squared error, not the cross-entropy.": (A2 - Y) ** 2,
        "This is the binary cross-entropy: remove the (1 - Y) term.": -np.log(np.where(Y, A2, 1 - A2)),
    }
    return [(message, np.asarray(term.sum() / len(Y))) for message, term in terms.items()]


def list_backward_errors(example: Example, activation: str) -> dict[str, Parameters]:
    """Return the four gradients that each known error produces, by message."""
    X, Y, (_, _, W2, _) = example
    Z1, A1, Z2, A2 = example.compute_cache(activation)
    correct_terms = {"dZ2": A2 - Y, "A1": A1, "W2_T": W2.T, "derivative": DERIVATIVES[activation](A1)}
    errors: list[tuple[str, AnyArray, str]] = [  # The term, its wrong value and the message.
        ("derivative", np.ones_like(A1), "The activation's derivative is forgotten: dZ1 is dA1 times it."),
        ("derivative", A1, "dA1 is multiplied by the activation instead of by its derivative."),
        ("derivative", Z1, "dA1 is multiplied by Z1 instead of by the activation's derivative."),
        ("A1", Z1, "It uses Z1 where A1 is needed."),
        ("W2_T", W2.reshape(W2.T.shape), "W2 is reshaped where it must be transposed: use W2.T."),
        ("dZ2", A2, "dZ2 must be A2 - Y, but Y is not subtracted."),
        ("dZ2", Z2 - Y, "dZ2 must be A2 - Y, not Z2 - Y."),
        ("dZ2", (A2 - Y) * A2 * (1 - A2), "dZ2 is just A2 - Y, with no further derivative."),
    ]
    derivative_errors: dict[str, KnownErrors] = {
        "relu": [
            ("It uses the sigmoid's derivative, but the forward pass uses ReLU.", A1 * (1 - A1)),
            ("The derivative is applied to dA1, but it must be applied to Z1.", (A2 - Y) @ W2.T > 0),
        ],
        "sigmoid": [
            ("It uses ReLU's derivative, but the forward pass uses the sigmoid.", Z1 > 0),
            ("The derivative a * (1 - a) is given Z1, but it needs A1.", Z1 * (1 - Z1)),
            ("The sigmoid is applied twice: its derivative is A1 * (1 - A1).", sigmoid(A1) * sigmoid(-A1)),
        ],
    }
    errors += [("derivative", value, message) for message, value in derivative_errors[activation]]

    def compute_gradients(dZ2: AnyArray, A1: AnyArray, W2_T: AnyArray, derivative: AnyArray) -> Parameters:
        dZ1 = dZ2 @ W2_T * derivative
        sums = X.T @ dZ1, dZ1.sum(axis=0, keepdims=True), A1.T @ dZ2, dZ2.sum(axis=0, keepdims=True)
        return Parameters(*(total / len(X) for total in sums))

    return {message: compute_gradients(**correct_terms | {term: value}) for term, value, message in errors}
