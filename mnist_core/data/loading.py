"""Build a Dataset from a user's files: correct the orientation, hold out test images, and assign a name."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mnist_core.data.formats.detect import Sources, read_splits
from mnist_core.data.memory_tracking import MemoryTracker, track_memory
from mnist_core.data.orientation import correct_orientation
from mnist_core.dataset import MNIST_NAME, Dataset, LabeledImages
from mnist_core.mnist import load_mnist
from mnist_core.network import Labels

HOLDOUT_DIVISOR = 10  # One image in this many is held out.
MIN_HOLDOUT_IMAGES = 10  # With fewer, one image would change the test accuracy by more than ten points.
MIN_IMAGES_TO_SPLIT = 50  # A smaller dataset would have too few training images left.
MAX_NAME_LENGTH = 100


def load_dataset(
    train: Sources,
    test: Sources | None = None,
    seed: int = 0,
    *,
    reserve_memory: Callable[[int], None] | None = None,
) -> Dataset:
    """Load any format listed in docs/files.md. If there is no test set, `seed` selects a holdout set.

    `reserve_memory` is called before large allocations with the total bytes that loading will hold, whenever
    that total grows. It may raise an InputError, which is propagated unchanged.
    """
    with track_memory(reserve_memory) as memory:
        name, splits = _read_train_and_test(train, test, memory)
        _reserve_copies(splits, memory)
    rng = np.random.default_rng(seed)
    splits = correct_orientation(splits)
    train_set, test_set = splits if len(splits) == 2 else _split_holdout(splits[0], rng)
    if _is_grouped(train_set.labels):  # Training on the first N images would otherwise omit some digits.
        train_set = train_set.select_rows(rng.permutation(len(train_set.labels)))
        train_set = train_set.append_note("The images were grouped by digit, so they have been shuffled.")

    arrays = train_set.images, train_set.labels, test_set.images, test_set.labels
    for array in arrays:
        array.flags.writeable = False
    if test_set.note not in train_set.note:
        train_set = train_set.append_note(f"Test images: {test_set.note}")
    return Dataset(*arrays, f"{name} ({_compute_checksum(train_set, test_set)})", train_set.note)


def load_test_set(source: Sources) -> LabeledImages:
    """Load all images in `source`, or only its test set if it also has a training set."""
    return correct_orientation(read_splits(source, MemoryTracker())[1][-1:])[0]


def load_mnist_with_test_set(
    test: Sources, *, reserve_memory: Callable[[int], None] | None = None
) -> Dataset:
    """Combine MNIST's training set with the test set in `test`. For `reserve_memory`, see `load_dataset`."""
    with track_memory(reserve_memory) as memory:
        name, splits = read_splits(test, memory)
        _reserve_copies(splits[-1:], memory)
    [test_set] = correct_orientation(splits[-1:])
    name = f"{MNIST_NAME}, tested on {_shorten_name(name)} ({_compute_checksum(test_set)})"
    images, labels, note = test_set
    return replace(load_mnist(), test_images=images, test_labels=labels, name=name, note=note)


def _read_train_and_test(
    train: Sources, test: Sources | None, memory: MemoryTracker
) -> tuple[str, list[LabeledImages]]:
    name, splits = read_splits(train, memory)
    if not test:
        return _shorten_name(name), splits
    test_name, test_splits = read_splits(test, memory)
    return f"{_shorten_name(name)}, tested on {_shorten_name(test_name)}", [splits[0], test_splits[-1]]


def _reserve_copies(splits: list[LabeledImages], memory: MemoryTracker) -> None:
    """Inverting and rotating make two copies of the images, as do holding out and shuffling."""
    memory.reserve(2 * sum(split.images.nbytes for split in splits))


def _split_holdout(data: LabeledImages, rng: np.random.Generator) -> tuple[LabeledImages, LabeledImages]:
    image_count = len(data.labels)
    if image_count < MIN_IMAGES_TO_SPLIT:
        note = (
            "There are too few images to hold any out, so the test images are the training images: "
            "the test accuracy shows only how well they were memorised."
        )
        return data.append_note(note), data
    is_test = np.zeros(image_count, bool)
    is_test[rng.permutation(image_count)[: max(image_count // HOLDOUT_DIVISOR, MIN_HOLDOUT_IMAGES)]] = True
    note = f"With no test file, {is_test.sum():,} of the {image_count:,} images are held out to test on."
    return data.select_rows(~is_test).append_note(note), data.select_rows(is_test)


def _is_grouped(labels: Labels) -> bool:
    """Return whether consecutive labels differ much less often than they would in a random order."""
    frequencies = np.bincount(labels) / len(labels)
    expected_changes = (len(labels) - 1) * (1 - frequencies @ frequencies)
    return bool(np.count_nonzero(np.diff(labels)) < 0.6 * expected_changes)


def _shorten_name(name: str) -> str:
    return (Path(name).name or name)[:MAX_NAME_LENGTH]


def _compute_checksum(*splits: LabeledImages) -> str:
    """Return six hex digits of the content's CRC-32, which distinguish files that have the same name."""
    checksum = 0
    for images, labels, _ in splits:
        checksum = zlib.crc32(labels.tobytes(), zlib.crc32(np.ascontiguousarray(images).data, checksum))
    return f"{checksum:08x}"[:6]
