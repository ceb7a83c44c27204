"""Binarize a page and keep the handwritten components, discarding smudges, punch holes and page edges.

The most digit-like component is the seed, and the others are kept if their ink resembles the seed's.
`strokes/segmentation.py` later decides which of them form digits.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from mnist_core.recognition.images.background import ContrastMap
from mnist_core.recognition.images.connected_components import (
    MIN_DIGIT_HEIGHT_PX,
    MIN_ELONGATION,
    ConnectedComponent,
    find_components,
)
from mnist_core.recognition.strokes.layout import measure_gap
from mnist_core.recognition.strokes.rasterization import BoolArray

# Adaptive binarization.
LOCAL_THRESHOLD = 0.38  # Of the local maximum. A lower value gives thicker strokes, which merge more often.
FIRST_PASS_WINDOW_PX, SECOND_PASS_WINDOW_PX = 15, 5

# Requirements for the seed.
MIN_SIGNAL_TO_NOISE = 2  # Contrast / noise level.
MIN_SIGNAL_SIZE_PX = 60  # That ratio times the size. A lower value reads fainter ink, but also specks.
MAX_ASPECT_RATIO = 8  # A higher value accepts longer joined numbers, but also stray lines.
MAX_DOT_ELONGATION = 2.5  # Size / stroke width. The seed must not be a dot.
MIN_PERIPHERAL_CONTRAST = 0.3  # In the margin or off the page, where line stubs and wood grain occur.
MARGIN_FRACTION = 0.06  # Of the image's side.
EDGE_BAND_FRACTION = 1 / 60  # Of the image's side: the band along the page's edge, where its shadow lies.
# Only large writing reaches that band. Rows are (min height fraction, min width fraction, max overlap).
EDGE_OVERLAP_LIMITS = (0.6, 0.3, 0.7), (0.25, 0, 0.35), (0, 0, 0.05)
CENTER_BIAS = 1.5  # How strongly the score favors the image's center.
MAX_UNPENALIZED_ASPECT_RATIO = 1.3

# Requirements for the other components, relative to the seed.
MIN_CONTRAST_RATIO = 0.5  # A lower value keeps more faint strokes, but also more bleed-through.
MIN_ALIGNED_CONTRAST_RATIO = 0.35  # Suffices for a component that is aligned with the writing.
MAX_STROKE_WIDTH_RATIO = MAX_HEIGHT_RATIO = 2.5
SIMILAR_HEIGHT_RATIO = 0.7  # A taller component is a digit anywhere. A shorter one must be curved.
MIN_CURVED_LENGTH_RATIO = 1.4  # Arc length / its own size. The stub of a ruled line has 1.
MAX_EXTRA_EDGE_OVERLAP = 0.3  # Unless the seed exceeds the next limit, which means that there is no margin.
MAX_SEED_HEIGHT_FRACTION = 0.9  # Of the image's height.
MIN_DIGIT_HEIGHT_RATIO = 0.4  # A shorter component is a mark, such as a bar, a point or a minus sign.
MIN_ALIGNED_OVERLAP = 0.8  # The fraction of a digit's rows that its neighbor also occupies.
MAX_MARK_GAP, MAX_MARK_VERTICAL_GAP = 0.8, 0.3  # From a digit, in that digit's heights.
MAX_FRAGMENT_GAP = 0.7  # Between fragments of a broken stroke, relative to the fragment's size.


class BorderMasks(NamedTuple):
    periphery: BoolArray  # Off the page, or near the edge of the page or of the image.
    edge_band: BoolArray  # The periphery without the area that is far off the page.


def find_writing(page: ContrastMap, threshold_ratio: float) -> list[ConnectedComponent]:
    """Return the handwritten components, binarized at `threshold_ratio` times the seed's contrast."""
    contrast, noise_level, off_page = page
    band_width = max(3, int(EDGE_BAND_FRACTION * np.sqrt(contrast.size))) | 1
    periphery = ndimage.maximum_filter(off_page, band_width, mode="constant", cval=True)
    edge_band = periphery & ~ndimage.minimum_filter(off_page, band_width, mode="constant")
    border = BorderMasks(periphery, edge_band)

    def select_seed(components: list[ConnectedComponent]) -> ConnectedComponent | None:
        candidates = [component for component in components if _can_be_seed(component, noise_level, border)]
        return max(candidates, key=lambda component: _score_seed(component, border), default=None)

    def binarize(min_threshold: float, window: int) -> list[ConnectedComponent]:
        threshold = np.maximum(min_threshold, LOCAL_THRESHOLD * ndimage.maximum_filter(contrast, window))
        return find_components(contrast, contrast > threshold)

    # The first pass measures the writing's contrast. The second uses it to exclude fainter features.
    if (seed := select_seed(binarize(noise_level, FIRST_PASS_WINDOW_PX))) is None:
        return []
    components = binarize(max(noise_level, threshold_ratio * seed.contrast), SECOND_PASS_WINDOW_PX)
    min_contrast = MIN_ALIGNED_CONTRAST_RATIO * seed.contrast
    components = [component for component in components if component.contrast > min_contrast]
    if (seed := select_seed(components)) is None:
        return []

    has_margin = seed.height <= MAX_SEED_HEIGHT_FRACTION * len(contrast)
    max_overlap = seed.measure_overlap(edge_band) + MAX_EXTRA_EDGE_OVERLAP if has_margin else 1
    writing: list[ConnectedComponent] = []
    remaining: list[ConnectedComponent] = []
    for component in components:
        is_thin = component.stroke_width < MAX_STROKE_WIDTH_RATIO * seed.stroke_width
        if is_thin and component.measure_overlap(edge_band) <= max_overlap:
            is_digit = component is seed or _is_digit(component, seed, border)
            (writing if is_digit else remaining).append(component)
    for accepted in writing:  # Breadth-first search: `writing` grows during the loop.
        neighbors = [component for component in remaining if _is_attached(component, accepted, seed, border)]
        writing += neighbors
        remaining = [component for component in remaining if component not in neighbors]
    return writing


def _can_be_seed(component: ConnectedComponent, noise_level: float, border: BorderMasks) -> bool:
    height, width = border.edge_band.shape
    max_overlap = next(
        limit
        for min_height, min_width, limit in EDGE_OVERLAP_LIMITS
        if component.height / height > min_height and component.width / width > min_width
    )
    is_in_margin = component.right < MARGIN_FRACTION * width or component.left > (1 - MARGIN_FRACTION) * width
    peripheral_fraction = 1 if is_in_margin else component.measure_overlap(border.periphery)
    return (
        component.height >= max(MIN_DIGIT_HEIGHT_PX, component.width / MAX_ASPECT_RATIO)
        and component.contrast > noise_level * max(MIN_SIGNAL_TO_NOISE, MIN_SIGNAL_SIZE_PX / component.size)
        and component.contrast > MIN_PERIPHERAL_CONTRAST * peripheral_fraction
        and component.measure_overlap(border.edge_band) < max_overlap
        and component.size > MAX_DOT_ELONGATION * component.stroke_width
    )


def _score_seed(component: ConnectedComponent, border: BorderMasks) -> float:
    """Favor a component that is high in contrast, tall, elongated, central and away from the page's edge."""
    (height, width), (left, top, right, bottom) = border.edge_band.shape, component.box
    center_distance = np.hypot((left + right) / width - 1, (top + bottom) / height - 1)
    aspect_score = min(1, MAX_UNPENALIZED_ASPECT_RATIO * component.height / component.width)
    elongation_score = min(1, component.size / component.stroke_width / MIN_ELONGATION)
    score = component.contrast * component.height * (aspect_score * elongation_score) ** 2
    if component.measure_overlap(border.periphery):
        score *= (1 - component.measure_overlap(border.edge_band)) ** 4 / 2
    return score * np.exp(-CENTER_BIAS * center_distance**2)


def _is_digit(component: ConnectedComponent, seed: ConnectedComponent, border: BorderMasks) -> bool:
    """Return whether `component` is a digit in the seed's ink. The periphery requires a closer match."""
    height_ratio = component.height / seed.height
    is_flat = component.width > MAX_ASPECT_RATIO / 2 * component.height
    if is_flat or component.contrast < MIN_CONTRAST_RATIO * seed.contrast:
        return False
    if component.measure_overlap(border.periphery):
        has_similar_height = SIMILAR_HEIGHT_RATIO < height_ratio < 1 / SIMILAR_HEIGHT_RATIO
        return has_similar_height and component.stroke_width > seed.stroke_width / 2
    if height_ratio > SIMILAR_HEIGHT_RATIO:
        return height_ratio < MAX_HEIGHT_RATIO
    height, width = border.edge_band.shape
    margin = min(component.left, component.top, width - component.right, height - component.bottom)
    min_height = max(MIN_DIGIT_HEIGHT_PX, component.width / 2, MIN_ELONGATION * component.stroke_width)
    return (
        component.mask.sum() / component.stroke_width > MIN_CURVED_LENGTH_RATIO * component.size
        and component.height > min_height
        # A small ring in the margin is a punch hole.
        and (height_ratio > MIN_DIGIT_HEIGHT_RATIO or margin > MARGIN_FRACTION * min(height, width))
    )


def _is_attached(
    component: ConnectedComponent, accepted: ConnectedComponent, seed: ConnectedComponent, border: BorderMasks
) -> bool:
    """Return whether `component` is a digit aligned with `accepted`, a mark beside it or a fragment of it."""
    gap, height = measure_gap(component.box, accepted.box), component.height
    if max(gap, height) > MAX_HEIGHT_RATIO * seed.height:
        return False
    row_overlap = min(component.bottom, accepted.bottom) - max(component.top, accepted.top)  # < 0 for a gap.
    min_digit_height = MIN_DIGIT_HEIGHT_RATIO * seed.height
    is_near_digit = accepted.height > min_digit_height
    is_peripheral = component.measure_overlap(border.periphery) > 0
    is_aligned = row_overlap > MIN_ALIGNED_OVERLAP * height
    if is_near_digit and is_aligned and height > MIN_DIGIT_HEIGHT_RATIO * accepted.height:
        return gap < accepted.height or (height > min_digit_height and not is_peripheral)
    if component.contrast < MIN_CONTRAST_RATIO * seed.contrast or component.size < seed.stroke_width:
        return False
    if is_peripheral and not accepted.measure_overlap(border.periphery) and row_overlap < height:
        return False  # Part of the table in a corner of the image is not a minus sign.
    is_close = gap < MAX_MARK_GAP * accepted.height and row_overlap > -MAX_MARK_VERTICAL_GAP * accepted.height
    return (is_near_digit and is_close) or (
        gap < min(MAX_FRAGMENT_GAP * component.size, MAX_MARK_VERTICAL_GAP * seed.height)
        and component.size > MAX_DOT_ELONGATION * component.stroke_width
    )
