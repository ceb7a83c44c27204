"""Layout analysis from geometry alone: bounding boxes, text lines, slant and punctuation marks."""

import math
from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property

import numpy as np

from mnist_core.recognition.glyph import Box
from mnist_core.recognition.strokes.rasterization import Points

MAX_SAMPLED_POINTS = 80  # Per segment, for distances and slant. More is more accurate, but slower.
MERGED_POINT_COUNT = 256  # Per candidate digit. Fewer would render a dotted line.

# Text lines.
MIN_LINE_OVERLAP = 0.25  # Vertical overlap of neighbors / the smaller height. Less would merge two lines.
LOOKBACK_COUNT = 3  # A box is compared with this many of a line's last boxes.
# A component such as a bar or a comma joins the line of a taller one if it is within these fractions of
# that component's height.
MAX_ATTACHED_HEIGHT, MAX_ATTACHED_GAP = 0.5, 0.8
# Two lines within these multiples of their height may be the two loops of an 8.
MAX_STACKED_WIDTH, MAX_STACKED_GAP = 1.8, 0.5

SLANT_CANDIDATES = np.array([0, 0.15, -0.15, 0.3, 0.45, 0.6, 0.8, 1.0])  # In dx/dy.
SLANT_BINS_PER_HEIGHT = 10  # The resolution of the projection profile.

# Marks. Lengths are in digit heights, and a depth is 0 at a digit's top and 1 at its baseline.
MAX_DOT_SIZE = 0.3  # A larger value would classify a small 0 as a dot.
MAX_SPECK_STROKE_WIDTHS = 1.3  # A larger dot may be small writing, so it is not ignored...
MAX_STRAIGHT_SPECK_SIZE = 0.12  # ...unless it is straight and smaller than this.
MAX_STRAIGHT_LENGTH_RATIO = 1.8  # Arc length / size of a comma or a dash.
MAX_DASH_HEIGHT_RATIO = 0.55  # Height / width.
MIN_DASH_WIDTH = 0.15
MINUS_DEPTH_RANGE = 0.2, 1.2  # A higher dash is more likely the top of a 7.
MAX_MINUS_OVERLAP = 0.1  # Horizontal overlap with the first digit.
MAX_COMMA_HEIGHT, MIN_COMMA_DEPTH = 0.6, 0.8
POINT_DEPTH_RANGE = 0.35, 1.5
MAX_RAISED_POINT_DEPTH = 0.65  # A higher point is a raised one, as in 3·5.
MIN_RAISED_POINT_GAP = 0.25  # To both digits. Less accepts more stray dots as raised points.
MIN_POINT_GAP = 0.12  # From the bottom of the preceding digit to a point on the baseline.
MAX_LEADING_POINT_GAP = 0.5  # A dot this close before a number may belong to it.


class Segment:
    """The unit of segmentation: a pen stroke, or a piece of a connected component's skeleton.

    `points` lie on the centerline, `spacing` apart. `component_box` is the bounding box of the connected
    component that the segment was cut from. A pen stroke counts as its own component.
    """

    def __init__(
        self, points: Points, spacing: float, stroke_width: float, component_box: Box | None = None
    ) -> None:
        self.points, self.spacing, self.stroke_width = points, spacing, stroke_width
        self.left, self.right = float(points.real.min()), float(points.real.max())
        self.top, self.bottom = float(points.imag.min()), float(points.imag.max())
        self.box: Box = self.left, self.top, self.right, self.bottom
        self.component_box = component_box or self.box
        self.component_height = get_height(self.component_box)
        self.width, self.height = self.right - self.left, self.bottom - self.top
        self.size = max(self.width, self.height)
        self.center = complex(self.left + self.right, self.top + self.bottom) / 2
        self.length = len(points) * spacing

    @cached_property
    def sampled_points(self) -> Points:
        return self.points[:: math.ceil(len(self.points) / MAX_SAMPLED_POINTS)]

    def measure_distance(self, other: Segment) -> float:
        """Return the distance between the closest points of the two segments."""
        return float(np.abs(self.sampled_points[:, None] - other.sampled_points).min())


class Mark(StrEnum):
    """A class of ink that is not a digit. The network has no outputs for these."""

    POINT = "."
    MINUS = "-"
    IGNORED = "ignored"  # An underline or a speck.
    UNKNOWN = "unknown"  # Any other writing.


def get_width(box: Box) -> float:
    return box[2] - box[0]


def get_height(box: Box) -> float:
    return box[3] - box[1]


def measure_gap(first: Box, second: Box) -> float:
    """Return the larger of the horizontal and vertical gaps. It is negative if the boxes overlap."""
    return max(first[0] - second[2], second[0] - first[2], first[1] - second[3], second[1] - first[3])


def merge_boxes(boxes: Sequence[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def merge_segments(segments: Sequence[Segment]) -> Segment:
    """Concatenate `segments` and resample the result at equal arc lengths."""
    points = np.concatenate([segment.points for segment in segments])
    point_counts = [len(segment.points) for segment in segments]
    arc_lengths = np.repeat([segment.spacing for segment in segments], point_counts).cumsum()
    spacing = arc_lengths[-1] / MERGED_POINT_COUNT
    indices = arc_lengths.searchsorted(np.arange(0.5, MERGED_POINT_COUNT) * spacing)
    return Segment(points[indices], spacing, segments[0].stroke_width)


def group_by_component(segments: Sequence[Segment]) -> list[list[Segment]]:
    components: dict[Box, list[Segment]] = {}
    for segment in segments:
        components.setdefault(segment.component_box, []).append(segment)
    return list(components.values())


def estimate_slant(points: Points, height: float) -> float:
    """Return the rightward slant whose removal gives the sharpest vertical projection profile."""
    sheared_x = (points.real + SLANT_CANDIDATES[:, None] * points.imag) * (SLANT_BINS_PER_HEIGHT / height)
    profiles = [np.unique(np.floor(x - x.min()), return_counts=True)[1] for x in sheared_x]
    return float(SLANT_CANDIDATES[np.argmax([profile @ profile for profile in profiles])])


def find_reading_order(boxes: Sequence[Box]) -> list[list[int]]:
    """Return text lines from top to bottom, as indices into `boxes` from left to right. Lines may slope."""

    def measure_overlap(first: Box, second: Box) -> float:
        overlap = min(first[3], second[3]) - max(first[1], second[1])
        return overlap / (min(get_height(first), get_height(second)) or 1)

    lines: list[list[int]] = []
    for index, box in sorted(enumerate(boxes), key=lambda item: item[1][0] + item[1][2]):
        overlaps = [max(measure_overlap(boxes[i], box) for i in line[-LOOKBACK_COUNT:]) for line in lines]
        if max(overlaps, default=0) > MIN_LINE_OVERLAP:
            lines[overlaps.index(max(overlaps))].append(index)
        else:
            lines.append([index])
    return sorted(lines, key=lambda line: sum(boxes[i][1] + boxes[i][3] for i in line) / len(line))


def split_into_lines(segments: Sequence[Segment]) -> list[list[Segment]]:
    """Group `segments` into provisional text lines that keep each digit and its marks together."""
    components = group_by_component(segments)
    boxes = np.array([component[0].component_box for component in components])
    heights = boxes[:, 3] - boxes[:, 1]
    gaps = np.maximum(boxes[:, None, :2] - boxes[:, 2:], boxes[:, :2] - boxes[:, None, 2:]).max(axis=2)
    attaches_to = (heights[:, None] < MAX_ATTACHED_HEIGHT * heights) & (gaps < MAX_ATTACHED_GAP * heights)
    anchors = np.flatnonzero(~attaches_to.any(axis=1))  # The components that define the lines.

    lines: list[list[int]] = []
    for line in find_reading_order(boxes[anchors].tolist()):
        indices = anchors[line].tolist()
        if lines and _is_stacked(boxes[lines[-1]].tolist(), boxes[indices].tolist()):
            lines[-1] += indices
        else:
            lines.append(indices)
    line_by_index = {index: line for line in lines for index in line}
    for index in np.flatnonzero(attaches_to.any(axis=1)).tolist():
        line_by_index[anchors[gaps[index, anchors].argmin()]].append(index)
    return [[segment for index in line for segment in components[index]] for line in lines]


def _is_stacked(upper_line: list[Box], lower_line: list[Box]) -> bool:
    """Return whether two text lines are narrow and close enough to be one digit."""
    upper, lower = merge_boxes(upper_line), merge_boxes(lower_line)
    height, width = max(get_height(upper), get_height(lower)), get_width(merge_boxes([upper, lower]))
    return width < MAX_STACKED_WIDTH * height and measure_gap(upper, lower) < MAX_STACKED_GAP * height


def classify_mark(mark: Segment, digits: Sequence[Segment], digit_height: float) -> Mark:
    """Classify a small or flat segment by its size and its position among the `digits` of its line."""
    is_straight = mark.length < MAX_STRAIGHT_LENGTH_RATIO * mark.size
    is_dot = mark.size < MAX_DOT_SIZE * digit_height
    is_tick = is_straight and mark.size < MAX_STRAIGHT_SPECK_SIZE * digit_height
    is_speck = is_dot and (is_tick or mark.size < MAX_SPECK_STROKE_WIDTHS * mark.stroke_width)
    default = Mark.IGNORED if is_speck else Mark.UNKNOWN
    if not digits:
        return default
    digits = sorted(digits, key=lambda digit: digit.center.real)
    nearest = min(digits, key=lambda digit: measure_gap(digit.box, mark.box))
    depth = (mark.center.imag - nearest.top) / (nearest.height or 1)

    is_flat = mark.height < MAX_DASH_HEIGHT_RATIO * mark.width
    if is_straight and is_flat and mark.width > MIN_DASH_WIDTH * digit_height:
        overlap = mark.right - min(digit.left for digit in digits)
        if overlap < MAX_MINUS_OVERLAP * digit_height and MINUS_DEPTH_RANGE[0] < depth < MINUS_DEPTH_RANGE[1]:
            return Mark.MINUS
        if not is_dot:
            is_underline = depth > 1 and mark.left < nearest.center.real < mark.right
            return Mark.IGNORED if is_underline else Mark.UNKNOWN

    is_comma = is_straight and mark.height < MAX_COMMA_HEIGHT * digit_height and depth > MIN_COMMA_DEPTH
    if (is_dot or is_comma) and POINT_DEPTH_RANGE[0] < depth < POINT_DEPTH_RANGE[1]:
        index = sum(digit.center.real < mark.center.real for digit in digits)
        if 0 < index < len(digits) and _is_between(mark, digits[index - 1], digits[index], depth):
            return Mark.POINT
        is_leading = 0 < digits[0].left - mark.right < MAX_LEADING_POINT_GAP * digit_height
        if is_leading and depth > MAX_RAISED_POINT_DEPTH and len(digits) > 1:
            return Mark.UNKNOWN  # Ambiguous: either ".25" or a stray dot before "25".
    return default


def _is_between(dot: Segment, first: Segment, second: Segment, depth: float) -> bool:
    """Return whether `dot` separates two digits. One that touches, or lies in or under, a digit is noise."""
    x, height = dot.center.real, max(first.height, second.height)
    if depth < MAX_RAISED_POINT_DEPTH:
        gap = min(dot.measure_distance(first), dot.measure_distance(second))
        return gap > MIN_RAISED_POINT_GAP * height and first.right < x < second.left
    min_gap = MIN_POINT_GAP * height
    if dot.height > min_gap and depth > 1:  # A comma may curve under its digit.
        return True
    # The top of a digit may overhang a point, so only the lower halves are compared.
    left_x, right_x = (digit.points.real[digit.points.imag >= digit.center.imag] for digit in (first, second))
    bottom_x = first.points.real[first.points.imag.argmax()]
    is_past_bottom = x > bottom_x + min_gap and dot.measure_distance(first) > min_gap
    return bool((x > left_x.max() + min_gap / 3 or is_past_bottom) and x < right_x.min())
