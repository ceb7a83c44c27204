"""Detect an image that is already normalized like MNIST. Normalizing it again would only lose detail."""

import numpy as np
from PIL import Image

from mnist_core.network import IMAGE_SIZE, Array
from mnist_core.recognition.strokes.rasterization import DIGIT_BOX_SIZE

# The tolerances allow for smoothing. Wider ones would let ordinary drawings skip segmentation.
MAX_BACKGROUND_INTENSITY, MIN_INK_INTENSITY, MIN_PEAK_INTENSITY = 0.02, 0.1, 0.9
MAX_SIZE_ERROR_PX, MAX_CENTER_ERROR_PX = 2, 0.6  # In MNIST pixels.
MAX_ASPECT_RATIO = 1.3  # In an enlarged image, wider ink may be two digits.


def extract_preprocessed_pixels(picture: Image.Image) -> Array | None:
    """Return (28, 28) pixels if `picture` is square with one digit of MNIST's size, centered by mass."""
    if picture.width != picture.height:
        return None
    gray = picture.convert("L").resize((IMAGE_SIZE, IMAGE_SIZE), Image.Resampling.BOX)
    pixels = np.asarray(gray, np.float32) / np.float32(255)
    if np.median(pixels) > 0.5:
        pixels = 1 - pixels
    if np.median(pixels) > MAX_BACKGROUND_INTENSITY or pixels.max() < MIN_PEAK_INTENSITY:
        return None
    rows, columns = np.nonzero(pixels > MIN_INK_INTENSITY)
    height, width = np.ptp(rows) + 1, np.ptp(columns) + 1
    centroid = np.average([rows, columns], axis=1, weights=pixels[rows, columns])
    is_scaled = abs(max(height, width) - DIGIT_BOX_SIZE) <= MAX_SIZE_ERROR_PX
    is_centered = np.abs(centroid - IMAGE_SIZE / 2).max() < MAX_CENTER_ERROR_PX
    is_single_digit = len(set(columns)) == width and width < MAX_ASPECT_RATIO * height
    return pixels if is_scaled and is_centered and (is_single_digit or picture.width == IMAGE_SIZE) else None
