import numpy as np

from mnist_core import network
from mnist_core.dataset import scale_pixels
from mnist_core.training.whitening import fit_whitening


def test_whitening_decorrelates_and_folds_into_the_first_layer(small, rng):
    X = scale_pixels(small.train_images)
    whitening = fit_whitening(X, 32, rng)
    parameters = network.init_weights(32, 20, 0.3, np.random.RandomState(0))
    on_whitened = network.forward_propagation(whitening.apply(X), parameters)
    on_pixels = network.forward_propagation(X, whitening.fold(parameters))
    np.testing.assert_allclose(on_pixels.Z2, on_whitened.Z2, atol=1e-4)
    np.testing.assert_allclose(np.corrcoef(whitening.apply(X).T), np.eye(32), atol=1e-3)
