"""Labeled images, and a dataset that consists of a training set and a test set."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mnist_core.errors import InputError
from mnist_core.network import DIGIT_COUNT, PIXEL_COUNT, Array, Labels

type Images = NDArray[np.uint8]  # (n, 784); 0 is background and 255 is ink

MNIST_NAME = "MNIST"  # Dataset.name of the bundled dataset; the loader gives it to no other dataset.


class LabeledImages(NamedTuple):
    images: Images
    labels: Labels
    note: str = ""

    def append_note(self, *sentences: str) -> LabeledImages:
        return self._replace(note=" ".join([self.note, *sentences]).strip())

    def select_rows(self, rows: NDArray[np.integer | np.bool_]) -> LabeledImages:
        return LabeledImages(self.images[rows], self.labels[rows], self.note)


@dataclass(frozen=True, eq=False)
class Dataset:
    train_images: Images
    train_labels: Labels
    test_images: Images
    test_labels: Labels
    name: str = "own data"
    note: str = ""  # Tells the user about changes made during loading, such as holding out test images.

    def __post_init__(self) -> None:
        check_labeled_images(self.train_images, self.train_labels)
        check_labeled_images(self.test_images, self.test_labels)

    def __repr__(self) -> str:
        counts = f"{len(self.train_labels):,} training and {len(self.test_labels):,} test images"
        return f"<Dataset: {self.name}, {counts}{f'. {self.note}' if self.note else ''}>"


def check_labeled_images(images: Images, labels: Labels) -> None:
    """Reject arrays that would silently give wrong results, such as float pixels or labels shaped (n, 1)."""
    if getattr(images, "dtype", None) != np.uint8 or images.shape[1:] != (PIXEL_COUNT,) or not len(images):
        raise InputError(f"images must be a uint8 array of shape (n, 784), got {_format_type(images)}")
    if getattr(labels, "shape", None) != (len(images),) or labels.dtype.kind not in "iu":
        raise InputError(
            f"labels must be an integer array of shape ({len(images)},), got {_format_type(labels)}"
        )
    if not 0 <= labels.min() <= labels.max() < DIGIT_COUNT:
        raise InputError(f"labels must be digits from 0 to 9, got {labels.min()} to {labels.max()}")


def _format_type(value: object) -> str:
    return f"{value.dtype} of shape {value.shape}" if isinstance(value, np.ndarray) else type(value).__name__


def scale_pixels(images: Images) -> Array:
    """Return the network's input X: float32 pixels from 0 to 1."""
    X = images.astype(np.float32)
    X *= 1 / 255
    return X
