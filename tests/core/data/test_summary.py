from dataclasses import replace

import numpy as np
import pytest

from mnist_core.data.summary import compute_mean_digits, count_digits


def test_missing_digits_have_zero_counts_and_means(small):
    images = np.array([[0] * 784, [255] * 784, [51] * 784], np.uint8)
    data = replace(small, train_images=images, train_labels=np.array([2, 2, 9]))
    assert count_digits(data) == [0, 0, 2, 0, 0, 0, 0, 0, 0, 1]
    assert compute_mean_digits(data)[:, 0] == pytest.approx([0, 0, 0.5, 0, 0, 0, 0, 0, 0, 0.2])
