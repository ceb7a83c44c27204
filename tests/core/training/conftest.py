from dataclasses import replace

import numpy as np
import pytest

from mnist_core import Dataset, Settings, network, train
from mnist_core.settings import ALL
from mnist_core.training.loop import BUILTIN_FUNCTIONS

TINY = Settings(hidden_units=8, epochs=2, train_images=300, batch_size=32, init_scale=0.1)
VARIANTS = {
    "plain": TINY,
    "sparse": replace(TINY, hidden_units=128, optimiser="momentum", weight_decay=0.01),
    "whitened": replace(TINY, whitening=16, schedule="falling", label_smoothing=0.5),
    "distorted": replace(
        TINY, whitening=16, distortion=1.0, styles=1.0, optimiser="adam", learning_rate=0.01
    ),
    "chunked": replace(TINY, train_images=1100, batch_size=ALL, epochs=4, styles=0.1),
}


@pytest.fixture
def tiny_settings():
    return TINY


@pytest.fixture
def variants():
    """Settings for every code path of the batch loader, by name."""
    return VARIANTS


@pytest.fixture(params=VARIANTS)
def settings(request):
    return VARIANTS[request.param]


@pytest.fixture
def create_indexed_dataset():
    def create_dataset(count):
        """Encode an image's index in its first two pixels. The labels are sorted, as in some users' files."""
        images = np.zeros((count, 784), np.uint8)
        images[:, 0], images[:, 1] = np.divmod(np.arange(count), 256)
        labels = np.arange(count) * 10 // count
        return Dataset(images, labels, images[:5], labels[:5])

    return create_dataset


@pytest.fixture
def record_batches():
    def record_run(data, settings):
        """Train on an indexed dataset, and return every batch's image indices, targets and learning rate."""
        indices, targets, rates = [], [], []

        def record_backward(X, Y, *arguments):
            indices.append((X[:, :2] * 255).round().astype(int) @ [256, 1])
            targets.append(Y)
            return network.backward_propagation(X, Y, *arguments)

        def record_update(parameters, gradients, rate):
            rates.append(rate)
            return parameters

        functions = BUILTIN_FUNCTIONS._replace(
            backward_propagation=record_backward, update_parameters=record_update
        )
        train(data, settings, functions)
        return indices, targets, rates

    return record_run
