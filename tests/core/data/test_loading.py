from dataclasses import replace

import numpy as np
import pytest

from mnist_core import PRESETS, load_dataset, load_mnist, train
from mnist_core.data.loading import load_mnist_with_test_set
from mnist_core.mnist import load_mnist_test_set
from tests.core.data.sample_files import (
    IMAGES,
    LABEL_LAST_ROWS,
    LABELS,
    ROWS,
    create_upload,
    encode_idx,
    encode_npz,
    format_csv,
)


@pytest.mark.parametrize("scale", [np.uint8(1), 1 / 255])
def test_keras_file_provides_both_splits(scale):
    x = IMAGES.reshape(-1, 28, 28) * scale
    content = encode_npz(x_train=x[:40], y_train=LABELS[:40], x_test=x[40:], y_test=LABELS[40:])
    data = load_dataset(create_upload(content, "mnist.npz"))
    np.testing.assert_array_equal(data.train_images, IMAGES[:40])
    np.testing.assert_array_equal(data.test_labels, LABELS[40:])
    assert data.name.startswith("mnist.npz") and not data.note


def test_holdout_depends_on_the_seed_and_loses_no_image():
    data, same, other = (load_dataset(create_upload(format_csv(ROWS)), seed=seed) for seed in (1, 1, 2))
    assert "10 of the 60" in data.note
    np.testing.assert_array_equal(data.test_images, same.test_images)
    assert not np.array_equal(data.test_images, other.test_images)
    splits = [(data.train_labels, data.train_images), (data.test_labels, data.test_images)]
    assert sorted(np.vstack([np.column_stack(split) for split in splits]).tolist()) == sorted(ROWS)


@pytest.mark.parametrize("file_format", ["csv", "idx", "npz"])
def test_holdout_preserves_the_row_order(file_format):
    images, labels = load_mnist_test_set().images[:1100], load_mnist_test_set().labels[:1100]
    files = {
        "csv": [format_csv(np.column_stack([images, labels]).tolist())],
        "idx": [encode_idx(images), encode_idx(labels)],
        "npz": [encode_npz(x_train=np.asfortranarray(images), y_train=labels)],
    }
    data = load_dataset([create_upload(content) for content in files[file_format]])
    assert len(data.test_labels) == 110
    test_images = {image.tobytes() for image in data.test_images}
    is_train = [image.tobytes() not in test_images for image in images]
    np.testing.assert_array_equal(data.train_images, images[is_train])
    np.testing.assert_array_equal(data.train_labels, labels[is_train])


def test_a_file_sorted_by_label_is_shuffled():
    data = load_dataset(
        create_upload(format_csv(sorted(LABEL_LAST_ROWS, key=lambda row: row[-1]))),
        create_upload(format_csv(ROWS)),
    )
    assert len(set(data.train_labels[:10])) > 3 and "shuffled" in data.note
    assert sorted(np.column_stack([data.train_labels, data.train_images]).tolist()) == sorted(ROWS)


@pytest.mark.parametrize("count", [1, 2, 49])
def test_tiny_dataset_is_used_for_both_training_and_testing(count):
    data = load_dataset(create_upload(format_csv(ROWS[:count]).strip()))
    assert "too few" in data.note and len(data.train_labels) == len(data.test_labels) == count
    model = train(data, replace(PRESETS["original"], epochs=200))
    assert model.test_accuracy > 0.9


def test_name_depends_on_the_content():
    def load_names():
        first_file, second_file = create_upload(format_csv(ROWS[:55])), create_upload(format_csv(ROWS[5:]))
        datasets = [
            load_dataset(first_file),
            load_dataset(first_file, seed=1),
            load_dataset(second_file),
            load_dataset(first_file, second_file),
        ]
        return [
            data.name
            for data in (
                *datasets,
                load_mnist_with_test_set(first_file),
                load_mnist_with_test_set(second_file),
                load_mnist(),
            )
        ]

    assert len(set(load_names())) == 7 and load_names() == load_names()
    assert load_names()[4].startswith("MNIST, tested on digits.csv")
