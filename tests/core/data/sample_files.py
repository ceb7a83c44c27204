"""Sixty MNIST images, and functions that encode them in every dataset format."""

import io
import struct
import zipfile

import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import parquet

from mnist_core.data.loading import load_test_set
from mnist_core.mnist import load_mnist_test_set

IMAGES, LABELS = load_mnist_test_set().images[:60], load_mnist_test_set().labels[:60]
PIXEL_NAMES = [f"pixel{index}" for index in range(784)]
HEADER = ["label", *PIXEL_NAMES]
ROWS = np.column_stack([LABELS, IMAGES]).tolist()
LABEL_LAST_ROWS = [[*row[1:], row[0]] for row in ROWS]


def create_upload(content, name="digits.csv"):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    file.name = name
    return file


def format_csv(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(map(str, row)) + end for row in rows)


def encode_idx(array):
    return struct.pack(f">3B B {array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


def encode_npz(**arrays):
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def encode_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def encode_parquet(**columns):
    buffer = io.BytesIO()
    parquet.write_table(pa.table(columns), buffer, row_group_size=25)
    return buffer.getvalue()


def encode_png(pixels, mode="L"):
    buffer = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(buffer, "PNG")
    return buffer.getvalue()


def assert_loads(source, images=IMAGES, labels=LABELS):
    loaded = load_test_set(source)
    assert loaded.images.dtype == np.uint8
    np.testing.assert_array_equal(loaded.images, images)
    np.testing.assert_array_equal(loaded.labels, labels)


PNGS = [
    encode_png(image.reshape(28, 28), ("L", "RGB", "RGBA")[index % 3]) for index, image in enumerate(IMAGES)
]
FLOAT_ROWS = [[row[0], *(f"{value / 255:.4f}" for value in row[1:])] for row in ROWS]
