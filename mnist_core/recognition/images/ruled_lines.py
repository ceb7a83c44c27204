"""Remove printed straight lines: ruled and squared paper, page edges and window borders.

The helpers handle lines within 45 degrees of horizontal. Vertical lines use the transposed image.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage

from mnist_core.network import Array
from mnist_core.recognition.images.background import ContrastMap
from mnist_core.recognition.strokes.rasterization import BoolArray

# Line detection.
SAMPLE_COUNT = 40  # Evenly spaced columns in which ridges are detected.
MIN_VOTE_FRACTION = 0.75  # Of those on the page. Less finds broken lines, but also long pen strokes.
MAX_BEND_FRACTION, MAX_THICKNESS_FRACTION = 1 / 250, 1 / 22  # Of the image's width.
MAX_LINES = 120
PAGE_EDGE_WINDOW_PX = 9  # Blur hides a line this close to the edge of the page.
MIN_RIDGE_TO_NOISE = 0.6
MIN_RELATIVE_RIDGE = 0.25  # To the line's upper quartile, so that noise does not extend a pen stroke.
MIN_DUPLICATE_FRACTION = 0.4  # Two lines that coincide in this fraction of the samples are one line.

# Which lines are printed.
MAX_SLOPE_DIFFERENCE = 0.06  # Between parallel lines.
MIN_ISOLATED_COVERAGE = 0.65  # For a line without parallels.
FEW_LINES, MANY_LINES = 2, 4  # Parallels that suffice for a line that crosses the page, and for any line.
MIN_BANNER_ASPECT_RATIO = 1.9  # In a wider image, a few full-height lines are the stems of digits.
# If this quantile of the contrast falls below this fraction of the maximum, the line was the only writing.
RESIDUAL_QUANTILE, MIN_RESIDUAL_FRACTION = 0.998, 0.3

# Erasing.
ERASE_RADIUS_FRACTION = 1 / 40  # Of the image's width, on each side of a line.
WINDOW_COUNT, WINDOW_FRACTION = 9, 1 / 5  # A line's contrast is measured in windows along its length.
LEVEL_QUANTILES, MAX_LEVEL_RATIO = (0.25, 0.7), 1.6  # Its level is min(upper quantile, ratio * lower).
THICKNESS_THRESHOLD = 0.7  # The fraction of that level at which its thickness is measured.
MIN_CROSSING_RATIO = 1.4  # Contrast above this multiple of the line's is a stroke that crosses it.


class StraightLine(NamedTuple):
    rows: NDArray[np.integer]  # Its row in each column.
    slope: float
    coverage: float  # The fraction of the image's width in which it is visible.
    open_end_count: int  # How many of its ends reach the edge of the page.


def remove_ruled_lines(page: ContrastMap) -> ContrastMap:
    contrast, noise_level = page.contrast, page.noise_level
    off_page = ndimage.maximum_filter(page.off_page, PAGE_EDGE_WINDOW_PX)
    horizontal = _select_printed_lines(_detect_lines(contrast, off_page, noise_level), crossing_count=1)
    vertical = _select_printed_lines(_detect_lines(contrast.T, off_page.T, noise_level), len(horizontal))
    if len(vertical) <= MANY_LINES and contrast.shape[1] > MIN_BANNER_ASPECT_RATIO * contrast.shape[0]:
        vertical = []
    cleaned = _erase_lines(_erase_lines(contrast, horizontal).T, vertical).T
    has_single_line = not horizontal and len(vertical) == 1
    if has_single_line and np.quantile(cleaned, RESIDUAL_QUANTILE) < MIN_RESIDUAL_FRACTION * contrast.max():
        return page  # A vertical line on an otherwise blank page is a 1.
    return page._replace(contrast=cleaned)


def _select_printed_lines(lines: list[StraightLine], crossing_count: int) -> list[StraightLine]:
    """Keep lines that span the page or have parallels. A line with no crossing lines may be a 1."""

    def is_printed(line: StraightLine) -> bool:
        parallel_count = sum(abs(line.slope - other.slope) < MAX_SLOPE_DIFFERENCE for other in lines) - 1
        is_long = line.coverage > MIN_ISOLATED_COVERAGE
        if line.open_end_count == 2:
            return is_long or parallel_count >= FEW_LINES
        if line.open_end_count == 1 and crossing_count:
            return parallel_count > 0 or (is_long and crossing_count > FEW_LINES)
        return parallel_count >= MANY_LINES

    return list(filter(is_printed, lines))


def _detect_lines(contrast: Array, off_page: BoolArray, noise_level: float) -> list[StraightLine]:
    """Hough transform: for each slope and intercept, count the sampled columns that have a thin ridge."""
    height, width = contrast.shape
    columns = np.linspace(1, width - 2, SAMPLE_COUNT).astype(int)
    tolerance = max(1, round(MAX_BEND_FRACTION * width))
    on_page = ~off_page[:, columns].T  # (samples, height), as are the next four arrays.
    profiles = sum(contrast[:, columns + offset].T for offset in (-1, 0, 1)) / 3
    max_thickness = max(5, int(MAX_THICKNESS_FRACTION * width)) | 1
    ridges = ndimage.white_tophat(profiles, (1, max_thickness), mode="constant")
    peaks = ridges * (ridges == ndimage.maximum_filter(ridges, (1, 2 * tolerance + 1))) * on_page
    dilated_peaks = ndimage.maximum_filter(peaks, (1, 2 * tolerance + 1))

    slopes = np.linspace(-1, 1, 2 * (width // (2 * tolerance)) + 1)
    row_offsets = np.rint(np.outer(slopes, columns - width / 2)).astype(int)  # (slopes, samples)
    margin = width // 8  # An intercept is the row at the center column, and may lie outside the image.

    def count_votes(mask: BoolArray) -> NDArray[np.uint8]:  # (slopes, intercepts)
        padded = np.pad(mask, ((0, 0), (width + margin, width + margin)))
        shifted = sliding_window_view(padded, height + 2 * margin, axis=1)
        return shifted[range(SAMPLE_COUNT), row_offsets + width].sum(axis=1, dtype=np.uint8)

    min_ridge = MIN_RIDGE_TO_NOISE * noise_level
    votes = count_votes(dilated_peaks > min_ridge)
    slope_indices, intercepts = np.nonzero(votes >= _get_min_votes(count_votes(on_page)))
    intercepts -= margin
    rows = intercepts[:, None] + row_offsets[slope_indices]  # (candidates, samples)
    indices = np.arange(SAMPLE_COUNT), rows.clip(0, height - 1)
    inside = on_page[indices] & (rows == indices[1])
    strength = dilated_peaks[indices] * inside
    upper_quartiles = np.sort(strength)[:, [-SAMPLE_COUNT // 4]]
    visible = strength > np.maximum(min_ridge, MIN_RELATIVE_RIDGE * upper_quartiles)
    scores = (ndimage.gaussian_filter1d(peaks, tolerance)[indices] * visible).sum(axis=1)
    remaining = np.flatnonzero(visible.sum(axis=1) >= _get_min_votes(inside.sum(axis=1)))

    lines: list[StraightLine] = []
    while len(remaining) and len(lines) < MAX_LINES:  # Non-maximum suppression.
        best = remaining[scores[remaining].argmax()]
        slope, hits = slopes[slope_indices[best]], visible[best, inside[best]]
        line_rows = np.rint(intercepts[best] + slope * (np.arange(width) - width / 2)).astype(int)
        lines.append(StraightLine(line_rows, slope, hits.sum() / SAMPLE_COUNT, int(hits[0]) + int(hits[-1])))
        overlaps = (np.abs(rows[remaining] - rows[best]) <= 2 * tolerance).mean(axis=1)
        remaining = remaining[overlaps < MIN_DUPLICATE_FRACTION]
    return lines


def _get_min_votes(on_page_counts: NDArray[np.integer]) -> NDArray[np.floating]:
    return np.maximum(MIN_VOTE_FRACTION * on_page_counts, SAMPLE_COUNT / 4)


def _erase_lines(contrast: Array, lines: list[StraightLine]) -> Array:
    """Clear pixels that are neither darker nor thicker than their line, then close the gaps in strokes."""
    if not lines:
        return contrast
    height, width = contrast.shape
    columns = np.arange(width)
    radius, window = max(3, int(ERASE_RADIUS_FRACTION * width)), int(WINDOW_FRACTION * width)
    starts = np.linspace(0, width - window, WINDOW_COUNT).astype(int)
    nearest_window = np.abs(columns[:, None] - starts - window // 2).argmin(axis=1)
    line_contrast, thicknesses = np.zeros_like(contrast), []
    for line in lines:
        rows = (line.rows + np.arange(-radius, radius + 1)[:, None]).clip(0, height - 1)
        windows = sliding_window_view(contrast[rows, columns], window, axis=1)[:, starts, ::3]
        medians = np.sort(windows)[..., windows.shape[2] // 2]  # (2 * radius + 1, WINDOW_COUNT)
        low, high = np.quantile(medians.max(axis=0), LEVEL_QUANTILES)
        level = min(high, MAX_LEVEL_RATIO * low)  # Excludes a stroke that runs along the line.
        thicknesses.append(np.median((medians > THICKNESS_THRESHOLD * level).sum(axis=0)))
        profiles = ndimage.maximum_filter(np.minimum(medians, level), 3)
        line_contrast[rows, columns] = np.maximum(line_contrast[rows, columns], profiles[:, nearest_window])
    kernel_size = (int(np.median(thicknesses)) + 2) | 1  # Odd, and larger than the lines' thickness.
    is_thicker = ndimage.grey_opening(contrast, kernel_size) > THICKNESS_THRESHOLD * line_contrast
    cleared = contrast * (is_thicker | (contrast > MIN_CROSSING_RATIO * line_contrast))
    return np.minimum(contrast, ndimage.grey_closing(cleared, (2 * kernel_size + 3, 3)))
