"""Label and measure the connected components of a binarized image."""

from functools import cached_property

import numpy as np
from PIL import Image
from scipy import ndimage

from mnist_core.network import Array
from mnist_core.recognition.images.page_detection import measure_min_area_rectangle
from mnist_core.recognition.strokes.layout import merge_boxes
from mnist_core.recognition.strokes.rasterization import BoolArray

MAX_COMPONENTS = 1000  # The largest are kept.
MIN_DIGIT_HEIGHT_PX = MIN_AREA_PX = 8
EIGHT_CONNECTIVITY = np.ones((3, 3))
MIN_ELONGATION = 4  # Size / stroke width of a component that is clearly a drawn line.

# Frames around the writing.
MIN_FRAME_RECTANGULARITY = 0.93  # Filled area / area of the minimum bounding rectangle. An ellipse has 0.79.
# A ring is a frame if its content exceeds these fractions of its own values. Otherwise it is a smudged 0.
MIN_FRAMED_HEIGHT, MIN_FRAMED_CONTRAST = 0.2, 0.5

# A tight crop: an image of one digit with no margin.
MIN_CROP_CONTRAST, MAX_CROP_INK_FRACTION, MAX_CROP_COMPONENTS = 0.3, 0.7, 3
MIN_CROP_SPAN_FRACTION = 0.85  # Of the image's width and of its height.


class ConnectedComponent:
    def __init__(self, slices: tuple[slice, slice], pixels: Array) -> None:
        self.slices = rows, columns = slices  # Its bounding box in the image.
        self.pixels = pixels  # The contrast within that box. Pixels outside the component are 0.
        self.mask = pixels > 0
        self.height, self.width = pixels.shape
        self.size = max(pixels.shape)
        self.left, self.top, self.right, self.bottom = columns.start, rows.start, columns.stop, rows.stop
        self.box = self.left, self.top, self.right, self.bottom

    @cached_property
    def contrast(self) -> float:
        """The contrast at the stroke's centerline: a weighted mean that discounts its faint edges."""
        values = self.pixels[self.mask]
        return float((values**3).sum() / (values**2).sum())

    @cached_property
    def stroke_width(self) -> float:
        """Area / half the perimeter. Counting pixel edges overestimates a perimeter by a factor of 1.2."""
        mask = np.pad(self.mask, 1)
        perimeter = np.count_nonzero(mask[1:] != mask[:-1]) + np.count_nonzero(mask[:, 1:] != mask[:, :-1])
        return float(2 * 1.2 * np.count_nonzero(mask) / perimeter)

    def measure_overlap(self, region: BoolArray) -> float:
        """Return the fraction of the component's pixels that lie in `region`."""
        return float(region[self.slices][self.mask].mean())


def find_components(contrast: Array, foreground: BoolArray) -> list[ConnectedComponent]:
    """Return the components of `foreground` by decreasing area, excluding frames around the writing."""
    labels, count = ndimage.label(foreground, EIGHT_CONNECTIVITY)
    areas = np.bincount(labels[foreground], minlength=count + 1)[1:]
    slices = ndimage.find_objects(labels)
    largest = np.argsort(-areas)[: min(MAX_COMPONENTS, np.count_nonzero(areas >= MIN_AREA_PX))]
    components = [
        ConnectedComponent(slices[i], np.where(labels[slices[i]] == i + 1, contrast[slices[i]], 0))
        for i in largest
    ]
    return [component for component in components if not _is_frame(component, components)]


def find_tight_crop_components(picture: Image.Image, is_light_ink: bool) -> list[ConnectedComponent]:
    """Return the components of `picture` if it is one high-contrast digit with no margin, otherwise []."""
    gray = np.asarray(picture.convert("L"), np.float32) / 255
    contrast = gray - gray.min() if is_light_ink else gray.max() - gray
    foreground = contrast > max(MIN_CROP_CONTRAST, float(contrast.max()) / 2)
    corners = foreground[[0, 0, -1, -1], [0, -1, 0, -1]]  # Only the background can cover all four.
    if corners.all() or foreground.mean() > MAX_CROP_INK_FRACTION:
        return []
    components = find_components(contrast, foreground)
    if not 1 <= len(components) <= MAX_CROP_COMPONENTS:
        return []
    left, top, right, bottom = merge_boxes([component.box for component in components])
    span = min((right - left) / picture.width, (bottom - top) / picture.height)
    return components if span > MIN_CROP_SPAN_FRACTION else []


def _is_frame(outer: ConnectedComponent, components: list[ConnectedComponent]) -> bool:
    """Return whether `outer` is a rectangle, or a ring that encloses writing. An empty ring is a 0."""
    rows, columns = outer.height // 4, outer.width // 4
    if min(outer.mask.shape) < 2 * MIN_DIGIT_HEIGHT_PX or outer.mask[rows:-rows, columns:-columns].any():
        return False
    filled = ndimage.binary_fill_holes(outer.mask)
    return filled.sum() > MIN_FRAME_RECTANGULARITY * np.prod(measure_min_area_rectangle(filled)) or any(
        outer.left < inner.left < inner.right < outer.right
        and outer.top < inner.top < inner.bottom < outer.bottom
        and filled[inner.top - outer.top, (inner.left + inner.right) // 2 - outer.left]
        and inner.height > MIN_FRAMED_HEIGHT * outer.height
        and inner.size > MIN_ELONGATION * inner.stroke_width
        and inner.contrast > MIN_FRAMED_CONTRAST * outer.contrast
        for inner in components
    )
