"""Detect digits in an image, retrying with higher binarization thresholds if the confidence is low."""

import math
import statistics
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from mnist_core.recognition.glyph import Box
from mnist_core.recognition.images.background import ContrastMap, subtract_background
from mnist_core.recognition.images.component_filtering import find_writing
from mnist_core.recognition.images.connected_components import ConnectedComponent, find_tight_crop_components
from mnist_core.recognition.images.page_detection import find_page, has_light_ink
from mnist_core.recognition.images.ruled_lines import remove_ruled_lines
from mnist_core.recognition.images.skeletonization import extract_segments
from mnist_core.recognition.strokes.layout import Segment, get_width, measure_gap, merge_boxes
from mnist_core.recognition.strokes.segmentation import SegmentedDigit, segment_digits

WORKING_SIDE_RANGE_PX = 140, 600  # Of sqrt(area). A larger size resolves thinner lines, but is slower.
MIN_SIDE_PX, MAX_SIDE_PX = 16, 2000

MIN_WRITING_HEIGHT_PX = 40  # Smaller writing is cropped and processed again at a higher zoom.
ZOOM_MARGIN = 3  # On each side of that crop, in writing heights.
MIN_ZOOM_FACTOR = 1.3  # A smaller gain does not justify the second pass.
MIN_SPOT_TO_NOISE = 3  # On a page with no writing, a spot with this contrast is zoomed in on.

# Binarization thresholds, as fractions of the writing's contrast. The first keeps fading strokes, and the
# others separate the writing from a printed background pattern.
THRESHOLD_RATIO, RETRY_THRESHOLD_RATIOS = 0.27, (0.45, 0.6)

EARLY_EXIT_CONFIDENCE = 0.93  # Above this, there is no retry. A higher value finds more, but is slower.
MIN_RELIABLE_CONFIDENCE = 0.6  # Of a result or of a single digit.
MAX_RUNNER_UP_RATIO = 0.85  # Of the best confidence. A different reading above this causes rejection.


class Region(NamedTuple):
    """A region of interest, resized to the working resolution."""

    image: Image.Image
    box: Box  # In the picture's pixels.

    @property
    def scale(self) -> float:
        return self.image.width / get_width(self.box)

    def map_to_picture(self, box: Box) -> Box:
        """Convert `box` from the region's pixels to the picture's, clipped to the region."""
        x, y = (np.interp(box[axis::2], (0, self.image.size[axis]), self.box[axis::2]) for axis in (0, 1))
        return x[0], y[0], x[1], y[1]


class DetectionResult(NamedTuple):
    """The result of one detection attempt, in the pixels of `region`."""

    region: Region
    components: list[ConnectedComponent]
    digits: list[SegmentedDigit]
    unread: list[Segment]

    @property
    def values(self) -> list[int]:
        return [digit.value for digit in self.digits]

    @property
    def confidence(self) -> float:
        """The geometric mean of the digits' confidences, penalized for implausible digits and unread ink."""
        scores = [digit.confidence if digit.plausible else digit.confidence / 2 for digit in self.digits]
        penalties = [MIN_RELIABLE_CONFIDENCE / 2] * len(self.unread)
        return statistics.geometric_mean(scores + penalties) if scores else 0


def detect_digits(picture: Image.Image) -> DetectionResult:
    """Return the most confident result. Its digits are implausible if a different result comes close."""
    full_region = _crop_region(picture, (0, 0, *picture.size))
    region, page, components = _locate_writing(picture, full_region)
    first = _segment_components(region, components)
    results = [first]
    for result in _detect_tight_crops(full_region):
        if result.confidence > MIN_RELIABLE_CONFIDENCE or not first.digits:
            results.append(result)
    if components and first.confidence <= EARLY_EXIT_CONFIDENCE:
        retries = (_segment_components(region, find_writing(page, ratio)) for ratio in RETRY_THRESHOLD_RATIOS)
        results += [retry for retry in retries if _has_all_digits(retry, first)]
    best, *others = sorted(results, key=lambda result: -result.confidence)
    max_runner_up = MAX_RUNNER_UP_RATIO * best.confidence
    if any(other.values != best.values and other.confidence > max_runner_up for other in others):
        return best._replace(digits=[digit._replace(plausible=False) for digit in best.digits])
    return best


def _crop_region(picture: Image.Image, box: Box) -> Region:
    sides = np.subtract(box[2:], box[:2])
    mean_side = math.sqrt(sides.prod())
    scale = min(np.clip(mean_side, *WORKING_SIDE_RANGE_PX) / mean_side, MAX_SIDE_PX / sides.max())
    width, height = (max(MIN_SIDE_PX, round(side * scale)) for side in sides)
    return Region(picture.resize((width, height), Image.Resampling.BICUBIC, box, reducing_gap=1.2), box)


def _locate_writing(
    picture: Image.Image, full_region: Region
) -> tuple[Region, ContrastMap, list[ConnectedComponent]]:
    """Crop to the page, and then to the writing if it is small."""
    page_box = find_page(picture)
    region = full_region if page_box == full_region.box else _crop_region(picture, page_box)
    is_light_ink = has_light_ink(region.image)
    page = remove_ruled_lines(subtract_background(region.image, is_light_ink, region.scale))
    components = find_writing(page, THRESHOLD_RATIO)
    if zoom_box := _find_zoom_box(page, components):
        zoomed = _crop_region(picture, region.map_to_picture(zoom_box))
        if zoomed.scale > MIN_ZOOM_FACTOR * region.scale:
            zoomed_page = remove_ruled_lines(subtract_background(zoomed.image, is_light_ink, zoomed.scale))
            writing = find_writing(zoomed_page, THRESHOLD_RATIO)
            # A component that fills much of the zoomed region is only the corner of a larger object.
            if writing and max(component.height for component in writing) < zoomed.image.height / ZOOM_MARGIN:
                return zoomed, zoomed_page, writing
    return region, page, components


def _find_zoom_box(page: ContrastMap, components: list[ConnectedComponent]) -> Box | None:
    """Return a box around small writing, or around the highest-contrast spot of a page with no writing."""
    if components:
        box = merge_boxes([component.box for component in components])
        if (height := max(component.height for component in components)) >= MIN_WRITING_HEIGHT_PX:
            return None
    else:
        periphery = ndimage.maximum_filter(page.off_page, MIN_WRITING_HEIGHT_PX, mode="constant", cval=True)
        contrast = page.contrast * ~periphery
        y, x = ndimage.maximum_position(contrast)
        if contrast[y, x] < MIN_SPOT_TO_NOISE * page.noise_level:
            return None
        box, height = (x, y, x, y), MIN_WRITING_HEIGHT_PX // 2
    return tuple(np.add(box, np.multiply(ZOOM_MARGIN * height, (-1, -1, 1, 1))))


def _segment_components(region: Region, components: list[ConnectedComponent]) -> DetectionResult:
    return DetectionResult(region, components, *segment_digits(extract_segments(components)))


def _detect_tight_crops(region: Region) -> Iterator[DetectionResult]:
    """Read `region` as one digit in both polarities: with no margin, the background cannot be estimated."""
    for is_light_ink in False, True:
        result = _segment_components(region, find_tight_crop_components(region.image, is_light_ink))
        if len(result.digits) == 1 and result.digits[0].plausible:
            yield result


def _has_all_digits(retry: DetectionResult, first: DetectionResult) -> bool:
    """Return whether `retry` keeps each reliable digit of `first`. It must not win by losing a faint one."""
    return all(
        any(measure_gap(digit.segment.box, other.segment.box) < 0 for other in retry.digits)
        for digit in first.digits
        if digit.confidence > MIN_RELIABLE_CONFIDENCE
    )
