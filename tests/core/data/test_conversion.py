import io

import numpy as np
import pytest
from scipy import ndimage

from mnist_core import evaluate
from mnist_core.data.loading import load_test_set
from mnist_core.mnist import load_mnist_test_set

IMAGES, LABELS = load_mnist_test_set().images[:300].reshape(-1, 28, 28), load_mnist_test_set().labels[:300]


def create_file(images, labels=LABELS, file_format="npz"):
    file = io.BytesIO()
    if file_format == "npz":
        np.savez(file, x_train=images, y_train=labels[: len(images)])
    else:
        np.savetxt(file, np.column_stack([images.reshape(-1, 784), labels[: len(images)]]), "%.6g", ",")
    return file


def standardize_images(axis):
    return (IMAGES - IMAGES.mean(axis, keepdims=True)) / (IMAGES.std(axis, keepdims=True) + 1e-9)


SCALES = {
    "PyTorch's": (IMAGES / 255 - 0.1307) / 0.3081,
    "-1 to 1": IMAGES / 127.5 - 1,
    "0 to 16": IMAGES / 255 * 16,
    "0 to 100": IMAGES / 2.55,
    "16 bits": IMAGES.astype(np.uint16) * 257,
    "signed bytes": (IMAGES.astype(int) - 128).astype(np.int8),
    "standardized, dark on light and transposed": (0.87 - IMAGES.mT / 255) / 0.31,
}


@pytest.mark.parametrize("file_format", ["npz", "csv"])
@pytest.mark.parametrize("scale", SCALES)
def test_linear_scale_is_restored_exactly(scale, file_format):
    loaded = load_test_set(create_file(SCALES[scale][:60], file_format=file_format))
    np.testing.assert_array_equal(loaded.images, IMAGES[:60].reshape(-1, 784))
    assert "rescaled" in loaded.note


LOSSY_SCALES = {
    "integers up to 15": IMAGES // 16,
    "black and white": IMAGES > 127,
    "standardized per pixel": standardize_images(axis=0),
    "standardized per image": standardize_images(axis=(1, 2)),
    "cubic overshoot": ndimage.shift(IMAGES / 255, (0, 0.5, 0.5)),
    "unclipped noise, dark on light": np.random.default_rng(0).normal(255 - IMAGES, 8),
}


@pytest.mark.parametrize("scale", LOSSY_SCALES)
def test_lossy_scale_keeps_accuracy_above_90_percent(scale, pretrained):
    images, labels, _ = load_test_set(create_file(LOSSY_SCALES[scale]))
    assert images.max() == 255 and np.median(images) <= 1
    assert evaluate(pretrained, images, labels).accuracy > 0.9
