import numpy as np
import pytest

from mnist_core.dataset import scale_pixels
from mnist_core.training.augmentation import distort_images


@pytest.fixture
def X(small):
    return scale_pixels(small.train_images[:100])


def test_zero_strength_is_the_identity(X, rng):
    assert np.allclose(distort_images(X, 0, rng), X, atol=0.002)


@pytest.mark.parametrize("count", [1, 31, 32, 33, 100])
def test_warped_image_is_nearest_to_its_original(X, count, rng):
    warped = distort_images(X[:count], 0.25, rng)
    assert warped.shape == (count, 784) and warped.dtype == np.float32
    assert warped.min() >= 0 and warped.max() <= 1 + 1e-6
    nearest = np.linalg.norm(warped[:, None] - X, axis=2).argmin(axis=1)
    assert np.mean(nearest == np.arange(count)) > 0.9


def test_change_increases_with_strength(X, rng):
    changes = [np.abs(distort_images(X, strength, rng, group_size=1) - X).mean() for strength in (0.25, 1, 2)]
    assert changes[0] < changes[1] < changes[2]


def test_images_in_a_group_get_the_same_warp(X, rng):
    warped = distort_images(X[[0] * 4], 1, rng, group_size=2)
    assert np.array_equal(warped[0], warped[1]) and not np.allclose(warped[1], warped[2])
