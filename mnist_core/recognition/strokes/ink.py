"""Validate pen strokes and convert them to `Ink`. Each digit is rasterized at MNIST's size."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from mnist_core.dataset import scale_pixels
from mnist_core.errors import InputError
from mnist_core.network import IMAGE_SIZE, Array
from mnist_core.recognition.glyph import Box, Glyph, Ink
from mnist_core.recognition.rasterization import DIGIT_BOX_SIZE, EPSILON, Points, resample_paths
from mnist_core.recognition.strokes.layout import Segment, merge_boxes
from mnist_core.recognition.strokes.segmentation import MAX_SEGMENTS_PER_DIGIT, SegmentedDigit, segment_digits

type Stroke = Sequence[Sequence[float]]  # (x, y) points, with y downward.

CANVAS_SIZE, PEN_WIDTH = 280, 12  # Of the app's canvas, in the pixel unit of a `Stroke`.

MAX_STROKES = 500
MAX_POINTS = 50_000  # Several minutes of continuous drawing.
MAX_COORDINATE_PX = 1_000_000
MAX_RENDERED_POINTS = 2000  # A longer drawing is subsampled in `Ink.full_image`, for speed.
POINTS_PER_STROKE = 240  # After resampling, which removes the effect of pen speed.

# A digit may have SEGMENTATION_BUDGET / stroke count strokes, which bounds the time spent on a scribble.
SEGMENTATION_BUDGET = 200
STROKE_LIMIT_RANGE = 6, MAX_SEGMENTS_PER_DIGIT  # Clamps that quotient. Real digits have up to 5 strokes.

MIN_STROKE_SIZE_PX = PEN_WIDTH / 2  # A smaller stroke is a dot, with no shape.
MAX_INK_COVERAGE = 0.8  # A denser drawing is a filled area, which could otherwise be read as a row of 1s.
MIN_FILLED_SIDE_PX = 5 * PEN_WIDTH  # Exempts small writing, which can be equally dense.

_AXIS = np.arange(IMAGE_SIZE, dtype=np.float32) - IMAGE_SIZE / 2
_DOT_PIXELS = np.clip(DIGIT_BOX_SIZE / 2 - np.hypot(_AXIS, _AXIS[:, None]), 0, 1)  # A size-normalized dot.


def extract_ink(strokes: Sequence[Stroke]) -> Ink:
    """Segment `strokes` into glyphs. Points outside the canvas are read, but not in `Ink.full_image`."""
    paths = _parse_strokes(strokes)
    canvas = _render_canvas(paths)
    segments = [_create_segment(path) for path in paths]
    if not segments:
        return Ink((), canvas)
    if max(segment.size for segment in segments) < MIN_STROKE_SIZE_PX:  # Only dots: return a rejected glyph.
        dot = SegmentedDigit(segments[0], _DOT_PIXELS, plausible=False)
        return Ink((_create_glyph(dot, canvas),), canvas)
    stroke_limit = int(np.clip(SEGMENTATION_BUDGET / len(segments), *STROKE_LIMIT_RANGE))
    digits, unread = segment_digits(segments, stroke_limit)
    drawn_area = _crop_canvas(canvas, _get_canvas_box(segments))
    if min(drawn_area.shape) > MIN_FILLED_SIDE_PX and drawn_area.mean() > MAX_INK_COVERAGE:
        digits = [digit._replace(plausible=False) for digit in digits]
    glyphs = tuple(_create_glyph(digit, canvas) for digit in digits)
    return Ink(glyphs, canvas, left_out=tuple(_get_canvas_box([segment]) for segment in unread))


def _parse_strokes(strokes: Sequence[Stroke]) -> list[Points]:
    """Return the nonempty strokes as complex arrays, or raise `InputError`."""
    try:
        stroke_count, point_count = len(strokes), sum(map(len, strokes))
        is_too_long = stroke_count > MAX_STROKES or point_count > MAX_POINTS
        arrays = [] if is_too_long else [np.array(xy, float, order="C") for xy in strokes if len(xy)]
        if any(array.shape[1:] != (2,) for array in arrays):
            raise ValueError
    except TypeError, ValueError, OverflowError:
        raise InputError("strokes must be a list of strokes, each a list of (x, y) points.") from None
    if is_too_long:
        raise InputError(
            f"A drawing may have at most {MAX_STROKES:,} strokes and {MAX_POINTS:,} points,"
            f" got {stroke_count:,} and {point_count:,}."
        )
    for array in arrays:
        if (invalid := array[~(np.abs(array) <= MAX_COORDINATE_PX)]).size:  # The negation also selects NaN.
            limit = f"{MAX_COORDINATE_PX:,}"
            raise InputError(f"x and y must be numbers between -{limit} and {limit}, got {invalid[0]}.")
    return [array.round(3).view(complex)[:, 0] for array in arrays]


def _render_canvas(paths: list[Points]) -> Array:
    """Render the paths as the app's canvas displays them."""
    image = Image.new("L", (CANVAS_SIZE, CANVAS_SIZE))
    draw = ImageDraw.Draw(image)
    stride = 1 + sum(map(len, paths)) // MAX_RENDERED_POINTS
    for path in paths:
        points = [(point.real, point.imag) for point in [*path[::stride].tolist(), path[-1]]]
        draw.line(points, 255, PEN_WIDTH)
        for point in points:
            draw.circle(point, (PEN_WIDTH - 1) / 2, 255)
    return scale_pixels(np.asarray(image))


def _create_segment(path: Points) -> Segment:
    if (path == path[0]).all():
        return Segment(path[:1], EPSILON, PEN_WIDTH)
    points, spacing = resample_paths(path[None], np.ones((1, len(path) - 1), bool), POINTS_PER_STROKE)
    return Segment(points[0], spacing.item(), PEN_WIDTH)


def _get_canvas_box(segments: list[Segment]) -> Box:
    """Return the bounding box of `segments`, padded by the pen's radius and clipped to the canvas."""
    left, top, right, bottom = merge_boxes([segment.box for segment in segments])
    left, top = (int(min(max(edge - PEN_WIDTH / 2, 0), CANVAS_SIZE - 1)) for edge in (left, top))
    right, bottom = (int(min(max(edge + PEN_WIDTH / 2 + 1, 1), CANVAS_SIZE)) for edge in (right, bottom))
    return left, top, right, bottom


def _crop_canvas(canvas: Array, box: Box) -> Array:
    return canvas[slice(box[1], box[3]), slice(box[0], box[2])]


def _create_glyph(digit: SegmentedDigit, canvas: Array) -> Glyph:
    box = _get_canvas_box([digit.segment])
    return digit.create_glyph(box, _crop_canvas(canvas, box))
