"""Locate the page within an image and determine the polarity of the ink, both from thumbnails."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageFilter
from scipy import ndimage

from mnist_core.network import Array
from mnist_core.recognition.glyph import Box
from mnist_core.recognition.strokes.rasterization import BoolArray

# Page detection. Gray levels are from 0 to 255.
MAX_THUMBNAIL_SIDE_PX = 160
MEDIAN_WINDOW_PX = 5  # Removes the writing and ruled lines.
GRAY_RANGE_QUANTILES = 0.03, 0.97
MIN_ASPECT_RATIO = 1 / 3  # The page's shorter side / its longer side.
MIN_SIDE_FRACTION = 1 / 4  # The page's shorter side / the image's shorter side.
MIN_RECTANGULARITY = 0.85  # Area / area of the minimum bounding rectangle. A thick 0 has less.
MIN_BLANK_FRACTION = 0.7  # Of the page's area.
MIN_EDGE_STEP_GRAY = 25  # A lower value finds a page on a lighter table, but also patches of light.
MIN_EDGE_FRACTION = 0.7  # Of the perimeter, which is about three sides, must have that step.
EDGE_WINDOWS_PX = 3, 7  # The step is measured in the bands between these two dilations and erosions.

# Polarity.
VOTING_SIDE_PX, BACKGROUND_SIDE_PX = 200, 24  # Thumbnail sizes for the votes and the background estimate.
BACKGROUND_RADIUS_PX = 8  # Of the median filter. A smaller value treats a thick stroke as background.
GRADIENT_WINDOW_PX = 5
GRADIENT_NOISE_QUANTILE = 0.2
MAX_DARK_BACKGROUND_GRAY = 150
# Dark ink is more common, so light ink must win the vote by these factors.
MIN_ODDS_ON_DARK, MIN_ODDS_ON_LIGHT = 1.5, 6


def find_page(picture: Image.Image) -> Box:
    """Return the box of a sheet on a table, a board on a wall or a canvas in a window, or the full image."""
    scale = min(1, MAX_THUMBNAIL_SIDE_PX / max(picture.size))
    width, height = (max(1, round(side * scale)) for side in picture.size)
    thumbnail = picture.resize((width, height), Image.Resampling.BOX, reducing_gap=2).convert("L")
    gray = np.asarray(thumbnail.filter(ImageFilter.MedianFilter(MEDIAN_WINDOW_PX)), np.float32)
    low, high = np.quantile(gray, GRAY_RANGE_QUANTILES)
    # The page may be the light region, the dark region, or the lightest region if the table is also light.
    for mask in gray > (low + high) / 2, gray < (low + high) / 2, gray > (low + 2 * high) / 3:
        mask = ndimage.grey_opening(mask, 3)  # Removes thin streaks, such as wood grain.
        labels, count = ndimage.label(mask)
        if count and _is_page(region := labels == np.bincount(labels[mask]).argmax(), gray):
            rows, columns = ndimage.find_objects(np.uint8(region))[0]
            x, y = np.divide(picture.size, thumbnail.size)
            return (columns.start + 1) * x, (rows.start + 1) * y, (columns.stop - 1) * x, (rows.stop - 1) * y
    return 0, 0, picture.width, picture.height


def _is_page(region: BoolArray, gray: Array) -> bool:
    """Return whether `region` is a large, solid rectangle with a brightness step on at least three sides."""
    if sum(side.any() for side in (region[0], region[-1], region[:, 0], region[:, -1])) > 1:
        return False
    filled = ndimage.binary_fill_holes(region)
    near, far = EDGE_WINDOWS_PX
    outer = ndimage.maximum_filter(filled, far) & ~ndimage.maximum_filter(filled, near)
    inner = ndimage.minimum_filter(filled, near) & ~ndimage.minimum_filter(filled, far)
    if not (outer.any() and inner.any()):
        return False
    short_side, long_side = measure_min_area_rectangle(filled)
    return bool(
        short_side > max(MIN_ASPECT_RATIO * long_side, MIN_SIDE_FRACTION * min(gray.shape))
        and filled.sum() > MIN_RECTANGULARITY * short_side * long_side
        and region.sum() > MIN_BLANK_FRACTION * filled.sum()
        and np.mean(np.abs(gray[outer] - np.median(gray[inner])) > MIN_EDGE_STEP_GRAY) > MIN_EDGE_FRACTION
    )


def measure_min_area_rectangle(mask: BoolArray) -> list[float]:
    """Return the shorter and the longer side of the smallest rotated rectangle that contains `mask`."""
    rows, columns = np.nonzero(mask & ~ndimage.binary_erosion(mask))
    rotated = (columns + 1j * rows)[:, None] * np.exp(1j * np.radians(range(90)))
    sides = np.stack([np.ptp(rotated.real, axis=0), np.ptp(rotated.imag, axis=0)]) + 1
    return sorted(sides[:, sides.prod(axis=0).argmin()])


def has_light_ink(picture: Image.Image) -> bool:
    """Ink covers less area than paper, so each edge votes for its side that differs from the local median."""
    small = picture.reduce(max(1, round(np.sqrt(picture.width * picture.height) / VOTING_SIDE_PX)))
    coarse = small.reduce(max(1, round(np.sqrt(small.width * small.height) / BACKGROUND_SIDE_PX)))
    padded = np.pad(np.asarray(coarse), [(BACKGROUND_RADIUS_PX,) * 2] * 2 + [(0, 0)], "edge")
    windows = sliding_window_view(padded, (2 * BACKGROUND_RADIUS_PX + 1,) * 2, axis=(0, 1))[..., ::2, ::2]
    medians = np.median(windows, axis=(3, 4)).astype(np.uint8)
    background = np.asarray(Image.fromarray(medians).resize(small.size, Image.Resampling.BILINEAR))
    pixels = np.asarray(small, np.float32)
    gradient = ndimage.morphological_gradient(pixels, (GRADIENT_WINDOW_PX, GRADIENT_WINDOW_PX, 1))
    gradient = np.maximum(gradient - 2 * float(np.quantile(gradient[::3, ::3], GRADIENT_NOISE_QUANTILE)), 0)
    votes = np.clip(pixels - background, -gradient, gradient)
    y, x = (np.hanning(side + 2)[1:-1] for side in pixels.shape[:2])  # Weights that favor the center.
    cubes = votes * votes * votes
    light, dark = ((x @ np.tensordot(y, np.maximum(sign * cubes, 0), 1)).sum() for sign in (1, -1))
    min_odds = MIN_ODDS_ON_LIGHT if np.median(medians) > MAX_DARK_BACKGROUND_GRAY else MIN_ODDS_ON_DARK
    return bool(light > min_odds * dark)
