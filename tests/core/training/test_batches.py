import itertools
import tracemalloc
from dataclasses import replace

import numpy as np

from mnist_core import Settings, Steering, network, train, training_steps
from mnist_core.dataset import scale_pixels
from mnist_core.settings import ALL
from mnist_core.training import batches
from mnist_core.training.loop import BUILTIN_FUNCTIONS


def test_epoch_is_a_new_permutation_of_the_labeled_images(create_indexed_dataset, record_batches):
    data = create_indexed_dataset(2500)
    indices, targets, _ = record_batches(data, Settings(epochs=2, batch_size=300, label_smoothing=0.1))
    assert list(map(len, indices)) == ([300] * 8 + [100]) * 2
    first, second = np.concatenate(indices).reshape(2, -1)
    assert sorted(first) == sorted(second) == list(range(2500))
    assert np.mean(first == second) < 0.01
    expected = np.where(data.train_labels[np.concatenate(indices), None] == np.arange(10), 0.91, 0.01)
    np.testing.assert_allclose(np.vstack(targets), expected, atol=1e-6)


def test_last_tenth_of_a_run_has_half_the_distortion(small, monkeypatch, tiny_settings):
    strengths = []
    monkeypatch.setattr(batches, "distort_images", lambda X, strength, rng: strengths.append(strength) or X)
    monkeypatch.setattr(batches, "BLOCK_SIZE", 10)
    list(training_steps(small, replace(tiny_settings, batch_size=10, distortion=1.5)))
    assert strengths == [1.5] * 54 + [0.75] * 6


def test_every_epoch_has_new_distortions_and_drawings(small, tiny_settings):
    settings = replace(tiny_settings, train_images=10, distortion=1.0, styles=1.0, epochs=3)
    run = list(training_steps(small, settings, Steering(0.1, inspect=True)))
    assert len(np.unique(np.vstack([progress.last_step.images for progress in run[1:-1]]), axis=0)) == 60
    assert run[-1].trained_on == "10 images of own data, and 10 generated drawings in each epoch"


def test_skipping_blank_pixels_gives_the_same_weights(small, variants):
    dense_functions = BUILTIN_FUNCTIONS._replace(author="mine.py")  # a student's code gets all pixels
    blank = replace(small, train_images=np.zeros_like(small.train_images))
    for data in small, blank:
        sparse, dense = (
            train(data, variants["sparse"], functions) for functions in (BUILTIN_FUNCTIONS, dense_functions)
        )
        for array, expected in zip(sparse.parameters, dense.parameters, strict=True):
            np.testing.assert_allclose(array, expected, atol=1e-5)


def test_chunked_batch_takes_the_same_step_as_an_unchunked_batch(small):
    settings = Settings(batch_size=ALL, epochs=1, init_scale=0.1)
    start = network.init_weights(784, 64, 0.1, np.random.RandomState(0))
    X, Y = scale_pixels(small.train_images), network.one_hot_encode(small.train_labels)
    gradients = network.backward_propagation(X, Y, network.forward_propagation(X, start), start.W2)
    for actual, array, gradient in zip(train(small, settings).parameters, start, gradients, strict=True):
        np.testing.assert_allclose(actual, array - 0.1 * gradient, atol=1e-6)


def test_chunking_bounds_the_peak_memory(mnist):
    tracemalloc.start()
    list(itertools.islice(training_steps(mnist, Settings(hidden_units=1024, batch_size=ALL)), 2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # the activations of the whole batch would take 246 MB
