"""Background estimation: measure the contrast of ink against paper of any color under uneven lighting."""

import functools
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from mnist_core.network import Array
from mnist_core.recognition.strokes.rasterization import BoolArray

# Closing windows, as fractions of the image's side. A dark region that the small window fills is ink.
SMALL_WINDOW_FRACTION, LARGE_WINDOW_FRACTION = 1 / 30, 0.45  # The large window is the widest stroke.
MIN_WINDOW_PX = 8  # Before resizing.
DENOISE_SIGMA_PX = 0.7  # A larger value removes more sensor noise, but fades thin lines.
WHITE_QUANTILE = 0.8  # Of the background in the image's center: the brightness of well-lit paper.
MIN_PAGE_BRIGHTNESS = 0.6  # Relative to well-lit paper. Anything darker is probably off the page.
NOISE_QUANTILES, NOISE_FACTOR = (0.1, 0.4), 2.5  # Noise level = factor * the range between the quantiles.
MIN_NOISE_LEVEL = 0.025

# Dark regions that only the large window fills.
MIN_REGION_DEPTH, MIN_RELATIVE_DEPTH = 0.08, 0.4  # Absolute, and relative to the deepest region.
MIN_EDGE_GRADIENT = 0.3  # Times 1 / sqrt(side). A lower value accepts blurred strokes, but also shadows.
MIN_SHARP_FRACTION = 0.6  # Of the perimeter. A region with fewer sharp edge pixels is a shadow.
MAX_BORDER_FRACTION = 0.55  # Of the perimeter. A region with more on the image's border is the table.
MAX_THICKNESS_RATIO = 0.36  # Thickness / length. A thicker region is an object, such as a thumb.


class ContrastMap(NamedTuple):
    contrast: Array  # (background - brightness) / background, for each pixel.
    noise_level: float  # Contrast up to this value is paper texture or sensor noise.
    off_page: BoolArray  # The table, or a deep shadow.


def subtract_background(picture: Image.Image, is_light_ink: bool, scale: float) -> ContrastMap:
    """Compute the contrast of `picture`, which has been resized to `scale` times its original size."""
    brightness = _compute_brightness(picture, is_light_ink)
    background, table = _estimate_background(brightness, scale)
    height, width = background.shape
    center = background[height // 4 : -height // 4 : 3, width // 4 : -width // 4 : 3]
    min_brightness = MIN_PAGE_BRIGHTNESS * float(np.quantile(center, WHITE_QUANTILE))
    off_page = table | (background < min_brightness)
    contrast = (background - brightness) / np.maximum(background, min_brightness + 1 / 255)
    # Most pixels are paper, so the lower quantiles measure noise regardless of the amount of ink.
    sample = contrast[::3, ::3][~off_page[::3, ::3]]
    low, typical = map(float, np.quantile(sample, NOISE_QUANTILES)) if sample.size else (0, 0)
    noise_level = max(MIN_NOISE_LEVEL, NOISE_FACTOR * (typical - low))
    return ContrastMap(np.maximum(contrast - typical, 0), noise_level, off_page)


def _compute_brightness(picture: Image.Image, is_light_ink: bool) -> Array:
    """For each pixel, use the RGB channel furthest below its median, so that ink of any color is dark."""
    bands = (ImageOps.invert(picture) if is_light_ink else picture).split()
    channels = [np.asarray(band, np.float32) / 255 for band in bands]
    medians = [np.median(channel[::4, ::4]) for channel in channels]
    differences = [channel - median for channel, median in zip(channels, medians, strict=True)]
    white = 1 if is_light_ink else max(medians)  # A blackboard is dark even when it is well lit.
    return ndimage.gaussian_filter(np.minimum.reduce(differences) + white, DENOISE_SIGMA_PX, radius=2)


def _estimate_background(brightness: Array, scale: float) -> tuple[Array, BoolArray]:
    """Return the brightness without ink, by grayscale closing, and a mask of the table.

    A region that only the large window fills is a thick stroke, unless it is a shadow, table or object.
    """
    side = np.sqrt(brightness.size)
    window = int(max(SMALL_WINDOW_FRACTION * side, MIN_WINDOW_PX * scale)) | 1
    background = ndimage.grey_closing(brightness, window)
    large_closing = ndimage.grey_closing(background, int(LARGE_WINDOW_FRACTION * side) | 1)
    depth = large_closing - background
    regions = depth > max(MIN_REGION_DEPTH, MIN_RELATIVE_DEPTH * depth.max())
    labels, region_count = ndimage.label(regions)
    count_by_label = functools.partial(np.bincount, minlength=region_count + 1)

    boundary = regions & ~ndimage.minimum_filter(regions, 3)
    perimeters = count_by_label(labels[boundary])
    gradient = np.hypot(*(derivative[boundary] for derivative in np.gradient(background)))
    sharp_counts = count_by_label(labels[boundary][gradient > MIN_EDGE_GRADIENT / np.sqrt(side)])
    is_sharp = sharp_counts > MIN_SHARP_FRACTION * perimeters
    border_counts = count_by_label(np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    is_on_border = border_counts > MAX_BORDER_FRACTION * perimeters
    lengths = np.array([0, *(max(labels[slices].shape) for slices in ndimage.find_objects(labels))])
    thicknesses = 2 * count_by_label(labels[regions]) / np.maximum(perimeters, 1)
    is_object = thicknesses > np.maximum(MAX_THICKNESS_RATIO * lengths, 2 * window)
    is_stroke = is_sharp & ~is_on_border & ~is_object
    if is_stroke.any():
        near_stroke = ndimage.maximum_filter(is_stroke[labels], 2 * window + 1)
        background = np.where(near_stroke, large_closing, background)
    return background, (is_sharp & is_on_border)[labels]
