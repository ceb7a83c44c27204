"""Convert a `DetectionResult` to `Ink`: each digit's images, and its bounding box in the preview."""

import math

import numpy as np
from PIL import Image
from scipy import ndimage

from mnist_core.network import PIXEL_COUNT, Array
from mnist_core.recognition.glyph import MAX_DIGITS, Box, Ink
from mnist_core.recognition.images.detection import DetectionResult
from mnist_core.recognition.normalization import crop_to_ink, make_glyph, resize_image
from mnist_core.recognition.strokes.layout import Segment
from mnist_core.recognition.strokes.segmentation import SegmentedDigit, get_segmentation_model

SATURATION_RATIO = 0.9  # Pixels above this fraction of their component's contrast become 1.
MIN_THICK_STROKE_RATIO = 0.08  # Stroke width / digit size. Above it, the crop may beat the skeleton.
MIN_CONFLICT_CONFIDENCE = 0.8  # A digit is implausible if its crop and skeleton disagree, both above this.

type PixelBox = tuple[int, int, int, int]


def build_ink(result: DetectionResult, picture: Image.Image, preview: Image.Image) -> Ink:
    region = result.region
    ink = np.zeros(region.image.size[::-1], np.float32)
    for component in result.components:
        ink[component.slices] += np.minimum(component.pixels / (SATURATION_RATIO * component.contrast), 1)
    preview_scale = np.tile(np.divide(preview.size, picture.size), 2)

    def map_to_preview(box: Box) -> PixelBox:
        return _round_box(tuple(np.multiply(region.map_to_picture(box), preview_scale)), preview.size)

    def get_preview_box(segment: Segment) -> PixelBox:
        return map_to_preview(_pad_box(segment.box, segment.stroke_width / 2))

    glyphs = []
    for digit in result.digits[:MAX_DIGITS]:
        crop = _crop_near_skeleton(ink, digit.segment)
        glyphs.append(_select_clearer_image(digit, crop).create_glyph(get_preview_box(digit.segment), crop))
    unread = result.unread + [digit.segment for digit in result.digits[MAX_DIGITS:]]

    preview_ink = np.zeros(preview.size[::-1], np.float32)
    left, top, right, bottom = map_to_preview((0, 0, *region.image.size))
    preview_ink[top:bottom, left:right] = resize_image(ink, right - left, bottom - top).clip(0, 1)
    return Ink(tuple(glyphs), preview_ink, preview, tuple(map(get_preview_box, unread)))


def _select_clearer_image(digit: SegmentedDigit, crop: Array) -> SegmentedDigit:
    """Use `crop` if it is classified more confidently: thinning a thick stroke loses corners and loops."""
    if digit.segment.stroke_width < MIN_THICK_STROKE_RATIO * digit.segment.size:
        return digit
    pixels = make_glyph(crop, digit.segment.box).pixels
    (probabilities,) = get_segmentation_model().forward(pixels.reshape(1, PIXEL_COUNT)).A2
    value, confidence = probabilities.argmax(), probabilities.max()
    if value != digit.value and min(confidence, digit.confidence) > MIN_CONFLICT_CONFIDENCE:
        digit = digit._replace(plausible=False)
    return digit._replace(pixels=pixels) if confidence > digit.confidence else digit


def _crop_near_skeleton(ink: Array, skeleton: Segment) -> Array:
    """Return the ink within about one stroke width of `skeleton`, which excludes neighboring digits."""
    radius = skeleton.stroke_width + skeleton.spacing
    left, top, right, bottom = _round_box(_pad_box(skeleton.box, radius), ink.shape[::-1])
    background = np.ones((bottom - top, right - left), bool)
    background[skeleton.points.imag.astype(int) - top, skeleton.points.real.astype(int) - left] = False
    return crop_to_ink(ink[top:bottom, left:right] * (ndimage.distance_transform_edt(background) <= radius))


def _pad_box(box: Box, padding: float) -> Box:
    return box[0] - padding, box[1] - padding, box[2] + padding, box[3] + padding


def _round_box(box: Box, image_size: tuple[int, ...]) -> PixelBox:
    """Round `box` outward to at least 1 x 1 pixels, clipped to `image_size` (width, height)."""
    left, top = (min(max(int(box[axis]), 0), image_size[axis] - 1) for axis in (0, 1))
    right, bottom = (min(math.ceil(box[axis + 2]), image_size[axis]) for axis in (0, 1))
    return left, top, max(right, left + 1), max(bottom, top + 1)
