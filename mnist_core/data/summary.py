"""Per-digit statistics of a training set."""

import numpy as np

from mnist_core.dataset import Dataset
from mnist_core.network import DIGIT_COUNT, Array


def count_digits(data: Dataset) -> list[int]:
    return np.bincount(data.train_labels, minlength=DIGIT_COUNT).tolist()


def compute_mean_digits(data: Dataset) -> Array:
    """Return the mean training image per digit, (10, 784). A digit with no images gets zeros."""
    sums = [
        data.train_images[data.train_labels == digit].sum(axis=0, dtype=np.uint32)
        for digit in range(DIGIT_COUNT)
    ]
    return (sums / np.maximum(count_digits(data), 1)[:, None] / 255).astype(np.float32)
