import numpy as np
import pytest
from scipy import special

from mnist_core import network
from mnist_core.network import Parameters


@pytest.mark.parametrize("activation", network.ACTIVATIONS)
def test_gradients_match_finite_differences(activation, rng):
    X, Y = rng.random((5, 6)), rng.dirichlet(np.ones(10), 5)
    parameters = Parameters(*(rng.normal(0, 0.5, shape) for shape in [(6, 4), (1, 4), (4, 10), (1, 10)]))
    cache = network.forward_propagation(X, parameters, activation)
    gradients = network.backward_propagation(X, Y, cache, parameters.W2, activation)
    for array, gradient in zip(parameters, gradients, strict=True):
        for index in np.ndindex(array.shape):
            costs = []
            for delta in 1e-6, -2e-6:
                array[index] += delta
                costs.append(
                    network.compute_cost(network.forward_propagation(X, parameters, activation).A2, Y)
                )
            array[index] += 1e-6
            assert gradient[index] == pytest.approx((costs[0] - costs[1]) / 2e-6, abs=1e-5)


def test_sigmoid_and_softmax_match_scipy_without_overflow(rng):
    Z = (rng.normal(size=(50, 10)) * np.logspace(-2, 6, 50)[:, None]).astype(np.float32)
    with np.errstate(all="raise"):
        sigmoid, softmax = network.sigmoid(Z), network.softmax(Z)
    np.testing.assert_allclose(sigmoid, special.expit(Z), atol=1e-6)
    np.testing.assert_allclose(softmax, special.softmax(Z, axis=1), atol=1e-6)


@pytest.mark.parametrize("activation", network.ACTIVATIONS)
def test_step_preserves_float32_and_does_not_mutate_parameters(activation, rng):
    parameters = network.init_weights(784, 3, 0.1, np.random.RandomState(0))
    copies = [array.copy() for array in parameters]
    X, Y = rng.random((4, 784), np.float32), network.one_hot_encode(np.arange(4))
    cache = network.forward_propagation(X, parameters, activation)
    gradients = network.backward_propagation(X, Y, cache, parameters.W2, activation)
    updated = network.update_parameters(parameters, gradients, 0.1)
    assert {array.dtype for array in (*cache, *gradients, *updated)} == {np.dtype("float32")}
    np.testing.assert_equal(list(parameters), copies)


@pytest.mark.parametrize("label", [-1, 10])
def test_one_hot_encode_rejects_an_out_of_range_label(label):
    with pytest.raises(ValueError, match="0 to 9"):
        network.one_hot_encode(np.array([3, label]))
