"""MNIST's size normalization: crop, scale to fit 20 x 20, and center by mass in 28 x 28."""

import numpy as np
from PIL import Image

from mnist_core.network import IMAGE_SIZE, Array
from mnist_core.recognition.glyph import Box, Glyph, Ink
from mnist_core.recognition.rasterization import DIGIT_BOX_SIZE, EPSILON


def resize_image(ink: Array, width: int, height: int) -> Array:
    return np.asarray(Image.fromarray(ink).resize((width, height), Image.Resampling.BOX))


def crop_to_ink(ink: Array) -> Array:
    """Crop to the bounding box of the nonzero pixels. A blank image is returned unchanged."""
    rows, columns = np.nonzero(ink)
    return ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1] if len(rows) else ink


def scale_to_fit(crop: Array) -> Array:
    """Resize `crop` so that its longer side is `DIGIT_BOX_SIZE` pixels."""
    height, width = (max(1, round(side * DIGIT_BOX_SIZE / max(crop.shape))) for side in crop.shape)
    return resize_image(crop, width, height)


def center_by_mass(scaled: Array) -> Array:
    """Pad `scaled` to 28 x 28 so that its center of mass is as near the center as fits."""
    padding = []
    for profile in scaled.sum(axis=1), scaled.sum(axis=0):
        centroid = profile @ np.arange(len(profile)) / max(profile.sum(), EPSILON)
        offset = int(np.clip(round(IMAGE_SIZE / 2 - centroid), 0, IMAGE_SIZE - len(profile)))
        padding.append((offset, IMAGE_SIZE - len(profile) - offset))
    return np.pad(scaled.astype(np.float32), padding)


def make_glyph(crop: Array, box: Box) -> Glyph:
    """Normalize the size of `crop` and scale its maximum to 1, without redrawing or slant correction."""
    scaled = scale_to_fit(crop)
    scaled = scaled / max(float(scaled.max()), EPSILON)
    return Glyph(box, crop, scaled, center_by_mass(scaled))


def wrap_preprocessed_image(pixels: Array) -> Ink:
    """Wrap a 28 x 28 image that needs no normalization, such as an MNIST sample."""
    pixels = pixels.reshape(IMAGE_SIZE, IMAGE_SIZE)
    return Ink((Glyph((0, 0, IMAGE_SIZE, IMAGE_SIZE), pixels, pixels, pixels),), pixels)


def skip_normalization(ink: Ink) -> Ink:
    """Resize the whole input to one 28 x 28 glyph, to demonstrate why cropping and centering matter."""
    if not ink.glyphs:
        return ink
    resized = resize_image(ink.full_image, IMAGE_SIZE, IMAGE_SIZE)
    return Ink(wrap_preprocessed_image(resized).glyphs, ink.full_image, ink.picture)
