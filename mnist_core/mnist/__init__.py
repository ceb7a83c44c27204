"""Load the bundled copy of MNIST."""

import functools
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from mnist_core.dataset import MNIST_NAME, Dataset, Images, LabeledImages
from mnist_core.network import PIXEL_COUNT

_load_lock = threading.Lock()  # Without it, concurrent first calls would each decompress their own copy.


def load_mnist() -> Dataset:
    """Return MNIST's 60,000 training and 10,000 test images. The arrays are read-only and cached."""
    with _load_lock:
        return _read_dataset()


@functools.cache
def load_mnist_test_set() -> LabeledImages:
    """Return MNIST's 10,000 test images, without decompressing the training images."""
    return _read_split("t10k", 10_000)


@functools.cache
def _read_dataset() -> Dataset:
    with ThreadPoolExecutor(1) as pool:  # zlib releases the GIL, so the splits decompress in parallel.
        test_future = pool.submit(load_mnist_test_set)
        train_set, test_set = _read_split("train", 60_000), test_future.result()
    return Dataset(train_set.images, train_set.labels, test_set.images, test_set.labels, MNIST_NAME)


def _read_split(prefix: str, image_count: int) -> LabeledImages:
    images = _read_idx(f"{prefix}-images-idx3-ubyte.gz", 16, image_count * PIXEL_COUNT)
    labels = _read_idx(f"{prefix}-labels-idx1-ubyte.gz", 8, image_count)
    return LabeledImages(images.reshape(image_count, PIXEL_COUNT), labels)


def _read_idx(filename: str, header_bytes: int, data_bytes: int) -> Images:
    compressed = Path(__file__).with_name(filename).read_bytes()
    # wbits=31 selects the gzip container. The exact bufsize avoids a second copy of the output.
    content = zlib.decompress(compressed, wbits=31, bufsize=header_bytes + data_bytes)
    return np.frombuffer(content, np.uint8, offset=header_bytes)
