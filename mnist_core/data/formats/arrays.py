"""Read datasets that are stored as arrays: IDX files, and .npz files such as Keras's mnist.npz."""

import math
import os
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mnist_core.data.conversion import Numbers, check_labels, convert_arrays
from mnist_core.data.memory_tracking import CONVERSION_BYTES_PER_VALUE, MAX_ARRAY_BYTES, MemoryTracker
from mnist_core.dataset import LabeledImages
from mnist_core.errors import InputError
from mnist_core.files import StoredArray, check_size
from mnist_core.network import IMAGE_SIZE, PIXEL_COUNT

IDX_MAGIC = b"\0\0\x08"  # 0x08 is the type code of uint8. The next byte is the number of dimensions.
SQUARE_SHAPE = IMAGE_SIZE, IMAGE_SIZE
IMAGE_SHAPES = (PIXEL_COUNT,), SQUARE_SHAPE, (*SQUARE_SHAPE, 1), (1, *SQUARE_SHAPE)


def read_idx_shape(file: BinaryIO) -> tuple[int, ...]:
    file.seek(0)
    try:
        (ndim,) = struct.unpack("3xB", file.read(4))
        shape = struct.unpack(f">{ndim}I", file.read(4 * ndim))
    except struct.error:
        raise EOFError from None
    if not 1 <= ndim <= 4 or not all(shape):
        raise InputError(f"it holds no images or labels: its IDX header has the shape {shape!s:.60}")
    check_size(math.prod(shape), MAX_ARRAY_BYTES)
    return shape


def open_idx(file: BinaryIO) -> StoredArray:
    """Validate the header of a file of images (n, ...) or labels (n,)."""
    shape, offset = read_idx_shape(file), file.tell()
    if math.prod(shape) != file.seek(0, os.SEEK_END) - offset:
        raise InputError(f"its length does not match the {shape[0]:,} items in its header; is it truncated?")
    if len(shape) > 1:
        check_image_shape(shape, "it")

    def read_values() -> Numbers:
        file.seek(offset)
        return np.frombuffer(file.read(math.prod(shape)), np.uint8).reshape(shape)

    return StoredArray(shape, np.dtype(np.uint8), read_values)


def find_idx_labels(images_path: Path) -> Path | None:
    """Given train-images-idx3-ubyte, find train-labels-idx1-ubyte or its .gz in the same directory."""
    images_name = images_path.name.removesuffix(".gz")
    labels_name = images_name.replace("images", "labels").replace("idx3", "idx1")
    candidates = (images_path.with_name(labels_name + suffix) for suffix in ("", ".gz"))
    return next(filter(Path.is_file, candidates), None) if labels_name != images_name else None


def read_npz_splits(arrays: dict[str, StoredArray], memory: MemoryTracker) -> list[LabeledImages]:
    """Return the training set, the test set, or both in that order."""
    arrays = {key.lower(): array for key, array in arrays.items()}
    key_pairs = [keys for keys in (("x_train", "y_train"), ("x_test", "y_test")) if arrays.keys() & keys]
    pairs = []
    for x_key, y_key in key_pairs or [("x_train", "y_train")]:
        for key in x_key, y_key:
            if key not in arrays or arrays[key].dtype.kind not in "biuf":
                raise InputError(f"it is not a data set: it has no numeric array named {key}")
        images, labels = arrays[x_key], arrays[y_key]
        if not labels.shape or labels.shape[1:] not in ((), (1,)):
            raise InputError(f"{y_key} has the shape {labels.shape}, not one label per image")
        check_image_shape(images.shape, x_key)
        pairs.append((images, labels))
    return [read_array_pair(images, labels, memory) for images, labels in pairs]


def read_array_pair(images: StoredArray, labels: StoredArray, memory: MemoryTracker) -> LabeledImages:
    """Read the images last, so that they do not expand if the labels are invalid."""
    if images.shape[0] != labels.shape[0]:
        raise InputError(f"there are {images.shape[0]:,} images but {labels.shape[0]:,} labels")
    copy_count = 2 if images.is_fortran_order else 1  # `reshape` copies a column-major array.
    value_count = math.prod(images.shape)
    memory.reserve(value_count * (copy_count * images.dtype.itemsize + CONVERSION_BYTES_PER_VALUE))
    label_values = labels.read().ravel()
    check_labels(label_values)
    return memory.hold_split(convert_arrays(images.read().reshape(-1, PIXEL_COUNT), label_values))


def check_image_shape(shape: tuple[int, ...], name: str) -> None:
    if shape[1:] not in IMAGE_SHAPES or not shape[0]:
        raise InputError(f"{name} has the shape {shape}, not that of 28 x 28 images")
