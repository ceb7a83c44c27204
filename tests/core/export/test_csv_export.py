import csv
import io
from pathlib import Path

import numpy as np
import pytest

from mnist_core import load_dataset, load_model
from mnist_core.export import curves_csv, dataset_csv

VERSION_1 = Path(__file__).parents[2] / "fixtures" / "version-1.npz"


def test_curves_csv_has_a_row_per_record_and_escapes_formulas():
    escaped_names = {"=1+1": "'=1+1", " @a": "' @a", "a;-2": "a;'-2", 'rate-0.1, "b"\n': 'rate-0.1, "b"\n'}
    models = dict.fromkeys(escaped_names, load_model(VERSION_1))
    rows = list(csv.DictReader(io.StringIO(curves_csv(models))))
    assert [row["run"] for row in rows] == [name for name in escaped_names.values() for _ in range(31)]
    assert rows[-1]["test_accuracy"] == "0.7999"


@pytest.mark.parametrize("rows", [slice(200), slice(3, 4)], ids=["200 images", "single image with label 0"])
def test_dataset_csv_round_trips(rows, mnist):
    images, labels = mnist.test_images[rows], mnist.test_labels[rows]
    file = io.BytesIO(dataset_csv(images, labels).encode())
    dataset = load_dataset(file, file)
    np.testing.assert_array_equal(dataset.train_images, images)
    np.testing.assert_array_equal(dataset.train_labels, labels)
