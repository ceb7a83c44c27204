import numpy as np
import pytest

from mnist_core import load_dataset
from tests.core.data.sample_files import (
    IMAGES,
    LABELS,
    PIXEL_NAMES,
    ROWS,
    assert_loads,
    create_upload,
    format_csv,
)


@pytest.mark.parametrize("seed", range(10))
def test_random_images_load_with_any_label_position_and_delimiter(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 30)
    images = (rng.integers(0, 256, (count, 784)) * (rng.random((count, 784)) < 0.3)).astype(np.uint8)
    labels = rng.integers(0, 10, count)
    pixels = (images, images * 1.0, images / 255)[rng.integers(3)].tolist()
    rows = [list(PIXEL_NAMES), *pixels]
    column = rng.choice([0, 300, 784])
    for row, label in zip(rows, ["label", *labels], strict=True):
        row.insert(column, label)
    assert_loads(
        create_upload(format_csv(rows, rng.choice(list(",;\t")), rng.choice(["\n", "\r\n"]))), images, labels
    )


def test_undetectable_label_column_is_reported_in_the_note():
    assert (
        "first was taken"
        in load_dataset(create_upload(format_csv([row for row in ROWS if row[0] == 0]))).note
    )


def test_columns_named_by_x_and_then_y_keep_their_order():
    names = [f"x{x}y{y}" for y in range(28) for x in range(28)]
    assert_loads(
        create_upload(format_csv([["label", *names], ROWS[0]])), IMAGES[:1], LABELS[:1]
    )  # no orientation fix
