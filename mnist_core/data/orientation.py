"""Correct digits that were stored rotated, mirrored or inverted (dark on light).

Files do not record their orientation, so the pretrained model classifies a sample in every orientation, and
the most accurate one is selected. Images that are not digits score low in all of them and stay unchanged.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from mnist_core.dataset import Images, LabeledImages, scale_pixels
from mnist_core.network import IMAGE_SIZE, PIXEL_COUNT
from mnist_core.serialization.model_file import load_model

UPRIGHT = "upright"
CORRECTIONS: dict[str, Callable[[Images], Images]] = {  # stored orientation -> its inverse, on (n, 28, 28)
    UPRIGHT: lambda images: images,
    "transposed": lambda images: images.mT,
    "mirrored": lambda images: images[:, :, ::-1],
    "flipped from top to bottom": lambda images: images[:, ::-1],
    "upside down": lambda images: images[:, ::-1, ::-1],
    "turned to the left": lambda images: images.mT[:, :, ::-1],
    "turned to the right": lambda images: images.mT[:, ::-1],
    "transposed and upside down": lambda images: images.mT[:, ::-1, ::-1],
}
SAMPLE_SIZE = 200  # images classified per orientation; more is slower and rarely changes the result
# Thresholds for applying a correction. Lower values would correct smaller or noisier datasets, but would
# sometimes rotate a dataset by chance.
MIN_ACCURACY, MIN_ACCURACY_GAIN, MIN_GAINED_IMAGES = 0.7, 0.3, 5


def has_light_background(images: Images) -> NDArray[np.bool_]:
    """Test the top and bottom rows of every image (n, 28, 28), because they are mostly background."""
    return images[:, [0, -1]].mean(axis=(1, 2)) > 127


def correct_orientation(splits: list[LabeledImages]) -> list[LabeledImages]:
    """Return `splits` upright and light on dark. The largest split's orientation is the other's default."""
    corrected, orientation = list(splits), UPRIGHT
    for index in sorted(range(len(splits)), key=lambda index: -len(splits[index].labels)):
        corrected[index], orientation = _correct_split(splits[index], orientation)
    return corrected


def _correct_split(split: LabeledImages, default: str) -> tuple[LabeledImages, str]:
    """Return the corrected split and its stored orientation. `default` only has to outscore upright."""
    model = load_model()
    images = split.images.reshape(-1, IMAGE_SIZE, IMAGE_SIZE)
    rows = np.random.default_rng(0).permutation(len(images))[:SAMPLE_SIZE]

    def compute_accuracy(sample: Images) -> float:
        predictions = model.forward(scale_pixels(sample.reshape(-1, PIXEL_COUNT))).A2.argmax(axis=1)
        return float(np.mean(predictions == split.labels[rows]))

    stored_accuracy = compute_accuracy(images[rows])
    if stored_accuracy > 1 - MIN_ACCURACY_GAIN and default == UPRIGHT:
        return split, UPRIGHT
    is_light = has_light_background(images[rows]).mean() > 0.5
    sample = 255 - images[rows] if is_light else images[rows]
    accuracies = {name: compute_accuracy(correct(sample)) for name, correct in CORRECTIONS.items()}
    orientation = max(accuracies, key=accuracies.__getitem__)
    min_gain = max(MIN_ACCURACY_GAIN, MIN_GAINED_IMAGES / len(rows))
    if accuracies[orientation] < max(MIN_ACCURACY, accuracies[UPRIGHT] + min_gain):
        orientation = default if accuracies[default] > accuracies[UPRIGHT] else UPRIGHT
    if is_light and accuracies[orientation] < max(MIN_ACCURACY, stored_accuracy + MIN_ACCURACY_GAIN):
        note = "The images look dark on light, unlike MNIST's; they are used as they are."
        return split.append_note(note), UPRIGHT
    defects = (["dark on light"] if is_light else []) + ([orientation] if orientation != UPRIGHT else [])
    if not defects:
        return split, UPRIGHT
    note = (
        f"The images were {' and '.join(defects)}, so they were put right: the pretrained network reads "
        f"{accuracies[orientation]:.0%} of a sample that way, and {stored_accuracy:.0%} as they were stored."
    )
    images = CORRECTIONS[orientation](255 - images if is_light else images)
    return split._replace(images=images.reshape(-1, PIXEL_COUNT)).append_note(note), orientation
