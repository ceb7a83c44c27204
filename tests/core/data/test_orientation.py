import numpy as np
import pytest
from scipy import ndimage

from mnist_core import load_dataset
from mnist_core.data.loading import load_test_set
from mnist_core.mnist import load_mnist_test_set
from tests.core.data.sample_files import create_upload, encode_npz

IMAGES, LABELS = load_mnist_test_set().images[:300].reshape(-1, 28, 28), load_mnist_test_set().labels[:300]


def create_file(images, labels=LABELS):
    return create_upload(encode_npz(x_train=images, y_train=labels[: len(images)]))


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_every_orientation_and_polarity_is_corrected_and_reported(quarter_turns, mirrored, inverted):
    stored = np.rot90(np.flip(IMAGES, 2) if mirrored else IMAGES, quarter_turns, axes=(1, 2))
    loaded = load_test_set(create_file(255 - stored if inverted else stored))
    np.testing.assert_array_equal(loaded.images, IMAGES.reshape(-1, 784))
    assert ("dark on light" in loaded.note) == inverted
    assert bool(loaded.note) == bool(quarter_turns or mirrored or inverted)


@pytest.mark.parametrize("small_split", ["train", "test"])
def test_small_split_gets_the_orientation_of_the_large_split(small_split):
    sizes = {"train": 100, "test": 100, small_split: 3}
    data = load_dataset(*(create_file(255 - IMAGES[:size].mT) for size in sizes.values()))
    np.testing.assert_array_equal(data.train_images, IMAGES[: sizes["train"]].reshape(-1, 784))
    np.testing.assert_array_equal(data.test_images, IMAGES[: sizes["test"]].reshape(-1, 784))


def test_upright_test_set_is_unchanged_when_the_training_set_is_transposed():
    data = load_dataset(create_file(IMAGES.mT), create_file(IMAGES[:50]))
    np.testing.assert_array_equal(data.test_images, IMAGES[:50].reshape(-1, 784))


@pytest.mark.parametrize("seed", range(6))
def test_non_digit_images_are_unchanged(seed):
    rng = np.random.default_rng(seed)
    count = (3, 10, 300)[seed % 3]
    shapes = ndimage.gaussian_filter(rng.normal(size=(10, 28, 28)), (0, 2, 2), mode="constant") > 0.1
    images = (shapes[LABELS[:count]] * rng.integers(200, 256, (count, 28, 28))).astype(np.uint8)
    images = 255 - images if seed % 2 else images
    loaded = load_test_set(create_file(images))
    np.testing.assert_array_equal(loaded.images, images.reshape(-1, 784))
    assert ("used as they are" in loaded.note) == bool(seed % 2)


def test_small_mislabeled_set_is_not_rotated_to_match_its_labels():
    sixes = IMAGES[LABELS == 6][:4]
    loaded = load_test_set(create_file(sixes, np.full(4, 9)))
    np.testing.assert_array_equal(loaded.images, sixes.reshape(-1, 784))
