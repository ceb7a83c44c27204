import numpy as np
import pytest

from mnist_core import PRESETS, train
from mnist_core.dataset import scale_pixels
from mnist_core.synthetic.generator import generate_drawings


@pytest.mark.parametrize("count", [0, 1, 65, 500])
def test_images_and_targets_are_valid_for_any_count(count, rng):
    X, Y = generate_drawings(count, rng)
    assert (X.shape, Y.shape, X.dtype, Y.dtype) == ((count, 784), (count, 10), np.float32, np.float32)
    assert np.all((X >= 0) & (X <= 1)) and np.all(X.sum(axis=1) > 10)
    assert np.allclose(Y.sum(axis=1), 1)


def test_seed_determines_the_drawings():
    first, repeated, other = (generate_drawings(20, np.random.default_rng(seed))[0] for seed in (1, 1, 2))
    assert np.array_equal(first, repeated) and not np.array_equal(first, other)


def test_digits_are_balanced_and_non_digits_have_uniform_targets(rng):
    Y = generate_drawings(4000, rng)[1]
    is_digit = Y.max(axis=1) == 1
    assert 0.1 < 1 - is_digit.mean() < 0.35
    assert np.allclose(Y[~is_digit], 0.1)
    assert np.allclose(Y[is_digit].mean(axis=0), 0.1, atol=0.02)


def test_digit_pairs_are_labeled_as_non_digits(rng):
    X, Y = generate_drawings(4000, rng)
    column_has_ink = X.reshape(-1, 28, 28).max(axis=1) > 0.5
    has_gap = (np.diff(column_has_ink.astype(int)) == 1).sum(axis=1) > 1  # two separate runs of columns
    assert has_gap.sum() > 20 and np.mean(Y[has_gap].max(axis=1) == 1) < 0.3


def test_size_centroid_and_total_intensity_match_mnist(small, rng):
    def compute_statistics(X):
        images = X.reshape(-1, 28, 28)
        rows, columns = images.sum(axis=2), images.sum(axis=1)
        size = np.maximum((rows > 0.5).sum(axis=1), (columns > 0.5).sum(axis=1))
        centroids = [profile @ np.arange(28) / X.sum(axis=1) for profile in (rows, columns)]
        return np.median([size, *centroids, X.sum(axis=1) / 20], axis=1)

    assert np.allclose(
        compute_statistics(generate_drawings(500, rng)[0]),
        compute_statistics(scale_pixels(small.train_images)),
        atol=1,
    )


def test_model_trained_on_mnist_predicts_the_majority_of_every_digit(small, rng):
    X, Y = generate_drawings(2000, rng)
    predictions = train(small, PRESETS["fast"]).forward(X).A2.argmax(axis=1)
    for digit in range(10):
        assert np.bincount(predictions[Y[:, digit] == 1]).argmax() == digit
