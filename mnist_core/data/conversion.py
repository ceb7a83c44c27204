"""Validate a file's numbers, and convert them to pixels from 0 to 255 and labels from 0 to 9."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mnist_core.dataset import Images, LabeledImages
from mnist_core.errors import InputError
from mnist_core.network import DIGIT_COUNT
from mnist_core.parallel import split_range

type Numbers = NDArray[Any]

# A pixel more than this many median ranges outside the median range is an error. A lower factor would reject
# datasets in which some images have much less contrast than others.
OUTLIER_FACTOR = 3
MIN_BACKGROUND_FRACTION = 0.25  # of all pixels; about 0.8 in MNIST
MAX_OVERSHOOT_FRACTION = 0.3  # of the range, beyond the background; a higher limit would clip dark photos
SAMPLE_SIZE = 1000  # images used to estimate the background


def convert_arrays(values: Numbers, labels: Numbers, row_numbers: Numbers | None = None) -> LabeledImages:
    """Convert `values` (n, 784), on any scale, and `labels` (n,). Errors cite `row_numbers`, if given."""

    def create_error(index: np.integer, problem: str) -> InputError:
        return InputError(f"{_format_location(index, row_numbers)} has {problem}")

    check_labels(labels, row_numbers)
    labels = labels.astype(np.uint8)
    minima, maxima = values.min(axis=1).astype(float), values.max(axis=1).astype(float)  # both (n,)
    for index in np.flatnonzero(~(np.maximum(-minima, maxima) < 1e30)):  # NaN fails every comparison.
        raise create_error(index, f"the pixel {np.abs(values[index]).max():g}")

    low, high = _estimate_range(minima, maxima)
    if low < 0 and not _has_flat_background(values, axis=None) and (result := _flatten_background(values)):
        return LabeledImages(result[0], labels, note=result[1])

    gray_step = (high - low) / 255
    range_text = f"pixels here run from {low:.4g} to {high:.5g}"
    for index in np.flatnonzero((minima < low - gray_step / 2) | (maxima > high + gray_step / 2)):
        outlier = maxima[index] if maxima[index] > high else minima[index]
        raise create_error(index, f"the pixel {outlier:g}, but {range_text}")
    for index in np.flatnonzero((minima >= 0) & (maxima <= 1) & (maxima < 2 * gray_step)):
        if low == 0 and high > 1 and (values[index] % 1).any():  # Rescaling would make this image blank.
            raise create_error(index, f"pixels from 0 to 1, but other {range_text}")
    note = f"The pixels ran from {low:.4g} to {high:.5g}, so they were rescaled to 0 to 255."
    return LabeledImages(_rescale(values, low, high), labels, "" if low == 0 and high in (1, 255) else note)


def check_labels(labels: Numbers, row_numbers: Numbers | None = None) -> None:
    for index in np.flatnonzero(~is_digit(labels)):
        location = _format_location(index, row_numbers)
        raise InputError(f"{location} has the label {labels[index]:g}, not a digit from 0 to 9")


def _format_location(index: np.integer, row_numbers: Numbers | None) -> str:
    return f"image {index + 1:,}" if row_numbers is None else f"row {row_numbers[index]:,}"


def is_digit(values: Numbers) -> NDArray[np.bool_]:
    return np.isin(values, np.arange(DIGIT_COUNT))


def downcast_losslessly(values: Numbers) -> Numbers:
    """Return `values` as uint8, a quarter of the size of float32, if that changes none of them."""
    with np.errstate(invalid="ignore"):
        downcast = values.astype(np.uint8)
    return downcast if np.array_equal(downcast, values) else values


def _estimate_range(minima: Numbers, maxima: Numbers) -> tuple[float, float]:
    """Return the values that map to 0 and to 255, given the minimum and maximum of every image."""
    has_ink = maxima > minima
    if not has_ink.any():
        return 0, 255
    low, high = np.median(minima[has_ink]), np.median(maxima[has_ink])  # Medians are robust to outliers.
    for full_scale in 1, 255:
        if low >= 0 and full_scale / 2 < high < full_scale * 1.001:  # Float resampling overshoots slightly.
            return 0, full_scale
    tolerance = OUTLIER_FACTOR * (high - low)
    return minima[minima >= low - tolerance].min(), maxima[maxima <= high + tolerance].max()


def _has_flat_background(values: Numbers, axis: int | None) -> bool:
    """Return whether enough pixels equal the minimum or the maximum along `axis` to be a background."""
    sample = values[:SAMPLE_SIZE]
    extremes = sample.min(axis=axis, keepdims=True), sample.max(axis=axis, keepdims=True)
    return any(np.mean(sample == extreme) > MIN_BACKGROUND_FRACTION for extreme in extremes)


def _flatten_background(values: Numbers) -> tuple[Images, str] | None:
    """Undo standardization or overshoot, whose gray background would count as ink. Also return a note."""
    for axis, unit in (1, "image"), (0, "pixel"):
        if _has_flat_background(values, axis):
            pixels = _rescale(values, values.min(axis, keepdims=True), values.max(axis, keepdims=True))
            return pixels, f"Each {unit} had a scale of its own, and was stretched to run from 0 to 255."
    sample = values[:SAMPLE_SIZE].astype(float)
    low, background, high = np.median(sample.min(axis=1)), np.median(sample), np.median(sample.max(axis=1))
    if min(background - low, high - background) >= MAX_OVERSHOOT_FRACTION * (high - low):
        return None  # There is no background, as in photos of objects.
    low, high = (background, high) if background - low < high - background else (low, background)
    note = (
        f"The pixels overshoot, as after noise or resizing, so they were clipped at {low:.2f} and {high:.2f}."
    )
    return _rescale(values, low, high), note


def _rescale(values: Numbers, low: float | Numbers, high: float | Numbers) -> Images:
    """Map `low` to 0 and `high` to 255, in chunks to limit peak memory."""
    if values.dtype == np.uint8 and (low, high) == (0, 255):
        return np.ascontiguousarray(values)
    span = np.subtract(high, low, dtype=float)
    offset, gain, _ = np.broadcast_arrays(np.float64(low), 255 / np.where(span, span, 1), values)
    pixels = np.empty(values.shape, np.uint8)
    for rows in split_range(len(values)):
        pixels[rows] = np.rint((values[rows] - offset[rows]) * gain[rows]).clip(0, 255)
    return pixels
