import pytest

from mnist_core import Dataset, InputError, evaluate
from tests.core.data.sample_files import IMAGES, LABELS


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        (IMAGES / 255, LABELS),
        (IMAGES.reshape(-1, 28, 28), LABELS),
        (IMAGES[:0], LABELS[:0]),
        (IMAGES, LABELS[:, None]),
        (IMAGES, LABELS[:5]),
        (IMAGES, list(LABELS)),
        (IMAGES, LABELS + 0.5),
        (IMAGES, LABELS + 1),
    ],
)
def test_invalid_image_or_label_arrays_are_rejected(images, labels, pretrained):
    with pytest.raises(InputError, match="must be"):
        evaluate(pretrained, images, labels)
    with pytest.raises(InputError, match="must be"):
        Dataset(images, labels, IMAGES, LABELS)
