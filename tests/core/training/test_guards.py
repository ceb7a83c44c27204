from dataclasses import replace

import numpy as np
import pytest

from mnist_core import InputError, network, train, training_steps
from mnist_core.training.loop import BUILTIN_FUNCTIONS


def test_float64_results_and_modified_arguments_do_not_affect_the_run(settings, small):
    def backward_in_place(X, Y, cache, W2, activation):
        gradients = network.backward_propagation(X, Y, cache, W2, activation)
        X[:], Y[:], W2[:] = 0, 0, 0
        return network.Parameters(*(array.astype(float) for array in gradients))

    def update_in_place(parameters, gradients, rate):
        for array, gradient in zip(parameters, gradients, strict=True):
            array -= rate * gradient
            gradient[:] = 0
        return network.Parameters(*(array.astype(float) for array in parameters))

    functions = BUILTIN_FUNCTIONS._replace(
        backward_propagation=backward_in_place, update_parameters=update_in_place, author="mine.py"
    )
    first, *_, last = training_steps(small, settings, network=functions)
    assert (last.model().code_name, last.model().dataset_name) == ("mine.py", "own data")
    np.testing.assert_equal(first.parameters, next(training_steps(small, settings)).parameters)
    for array, expected in zip(last.model().parameters, train(small, settings).parameters, strict=True):
        np.testing.assert_allclose(array, expected, atol=1e-4, strict=True)


@pytest.mark.parametrize("name", ["backward_propagation", "update_parameters"])
@pytest.mark.parametrize("factor", [np.nan, np.inf, 1e30])
def test_non_finite_results_end_the_run_with_the_last_finite_weights(name, factor, small, tiny_settings):
    def scale_result(*arguments):
        return network.Parameters(*(factor * array for array in getattr(network, name)(*arguments)))

    model = train(
        small, replace(tiny_settings, optimiser="adam"), BUILTIN_FUNCTIONS._replace(**{name: scale_result})
    )
    assert model.outcome == "diverged"
    np.testing.assert_equal(model.parameters, next(training_steps(small, tiny_settings)).parameters)


def test_nan_initial_weights_are_rejected(small, tiny_settings):
    functions = BUILTIN_FUNCTIONS._replace(
        init_weights=lambda input_size, units, _, rng: network.init_weights(input_size, units, np.nan, rng)
    )
    with pytest.raises(InputError, match="init_weights"):
        train(small, tiny_settings, functions)
