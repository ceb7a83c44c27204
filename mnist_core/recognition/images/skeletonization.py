"""Thin connected components to skeletons, so that an image can be segmented like pen strokes."""

import functools
import itertools

import numpy as np
from PIL import Image
from scipy import ndimage

from mnist_core.recognition.images.connected_components import EIGHT_CONNECTIVITY, ConnectedComponent
from mnist_core.recognition.strokes.layout import Segment, estimate_slant
from mnist_core.recognition.strokes.rasterization import BoolArray, Points

THINNING_HEIGHT_PX = 56  # Components are resized to this. More keeps smaller loops open, but is slower.
MAX_THINNING_WIDTH_RATIO = 12  # Relative to that height.
MAX_MARK_HEIGHT_RATIO = 0.3  # Of the tallest component. A mark is scaled as if this tall, and is never cut.
BLUR_SIGMA = 0.07  # In stroke widths. More gives fewer spurs on rough edges, but rounds corners.
LOCAL_THRESHOLD, LOCAL_WINDOW_PX = 0.6, 5  # Of the local maximum. A higher value opens blurred loops.
GLOBAL_THRESHOLD = 0.15  # Of the component's maximum.
SKELETON_SPACING_PX = 1.15  # The mean distance between adjacent skeleton pixels, including diagonal steps.

# Over-segmentation of touching digits. Lengths are relative to the component's height.
MIN_CUT_WIDTH = 0.8  # A narrower component is one digit.
MIN_CUT_SPACING = 0.22  # A smaller value gives more candidates, but is slower.
PROFILE_SIGMA_PX = 1.5  # Smooths the projection profile, so that cuts ignore spurious minima.
# A profile peak above this height, in a component above this width, may be a stroke that two digits share.
MIN_SHARED_PEAK, MIN_SHARED_WIDTH = 0.06, 1.2
SHARED_OVERLAP_PX = 3  # On each side of a shared stroke. These pixels belong to both slices.

_NEIGHBOR_BITS = np.array([[8, 4, 2], [16, 0, 1], [32, 64, 128]])  # Counterclockwise from the right.


def extract_segments(components: list[ConnectedComponent]) -> list[Segment]:
    """Return the components' skeletons. A wide one is cut into slices, which segmentation may merge again."""
    min_height = MAX_MARK_HEIGHT_RATIO * max((component.height for component in components), default=0)
    return [segment for component in components for segment in _split_component(component, min_height)]


def _split_component(component: ConnectedComponent, min_height: float) -> list[Segment]:
    scale = THINNING_HEIGHT_PX / max(component.height, min_height, component.width / MAX_THINNING_WIDTH_RATIO)
    width, height = max(1, round(component.width * scale)), max(1, round(component.height * scale))
    pixels = np.asarray(Image.fromarray(component.pixels).resize((width, height), Image.Resampling.BILINEAR))
    pixels = ndimage.gaussian_filter(pixels, BLUR_SIGMA * component.stroke_width * scale, mode="constant")
    threshold = LOCAL_THRESHOLD * ndimage.maximum_filter(pixels, LOCAL_WINDOW_PX)
    rows, columns = np.nonzero(skeletonize(pixels > np.maximum(threshold, GLOBAL_THRESHOLD * pixels.max())))
    x, y = (columns + 0.5) * component.width / width, (rows + 0.5) * component.height / height
    points = component.left + x + 1j * (component.top + y)
    skeleton = Segment(points, SKELETON_SPACING_PX / scale, component.stroke_width)
    if component.height < min_height:
        return [skeleton]

    segments = []
    for in_slice in _cut_into_slices(columns + 1j * rows, height):
        mask = np.zeros((height, width), bool)
        mask[rows[in_slice], columns[in_slice]] = True
        labels, count = ndimage.label(mask, EIGHT_CONNECTIVITY)
        for label in range(1, count + 1):  # Disconnected curves within a slice are separate segments.
            curve = points[in_slice][labels[mask] == label]
            segments.append(Segment(curve, skeleton.spacing, skeleton.stroke_width, skeleton.box))
    return segments or [skeleton]


def _cut_into_slices(points: Points, height: int) -> list[BoolArray]:
    """Return a mask of `points` for each slice, or [] if the skeleton is narrow. Cuts follow the slant."""
    x = points.real + estimate_slant(points, height) * points.imag
    columns = (x - x.min()).astype(int)
    profile = ndimage.gaussian_filter1d(np.bincount(columns).astype(float), PROFILE_SIGMA_PX)
    width, spacing = len(profile), MIN_CUT_SPACING * height
    if width < MIN_CUT_WIDTH * height:
        return []

    cuts: dict[int, int] = {}  # Maps a cut's column to the distance that its slices extend past it.
    if width > MIN_SHARED_WIDTH * height:  # Two touching 0s thin to one shared stroke, which both need.
        is_peak = profile == ndimage.maximum_filter(profile, 2 * round(spacing) + 1)
        peaks = np.flatnonzero(is_peak & (profile > MIN_SHARED_PEAK * height)).tolist()
        cuts = {peak: SHARED_OVERLAP_PX for peak in peaks if 2 * spacing < peak < width - 2 * spacing}
    for column in np.argsort(profile, kind="stable").tolist():  # The other cuts cross the least ink.
        is_spaced = all(abs(column - cut) >= spacing - 2 * overlap for cut, overlap in cuts.items())
        if is_spaced and spacing / 2 < column < width - spacing / 2:
            cuts[column] = 0
    boundaries = sorted({0: 0, **cuts, width: 0}.items())
    return [
        (columns >= start - start_overlap) & (columns < stop + stop_overlap)
        for (start, start_overlap), (stop, stop_overlap) in itertools.pairwise(boundaries)
    ]


def skeletonize(mask: BoolArray) -> BoolArray:
    """Delete boundary pixels until every stroke is one pixel wide (Guo and Hall, 1989)."""
    while True:
        previous = mask
        for deletable in _build_deletion_tables():
            mask = mask & ~deletable[ndimage.correlate(mask.view(np.uint8), _NEIGHBOR_BITS, mode="constant")]
        if np.array_equal(mask, previous):
            return mask


@functools.cache
def _build_deletion_tables() -> list[BoolArray]:
    """For each of the two subiterations, return which of the 256 neighborhoods allow deleting the pixel."""
    bits = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(bool)  # (8, 256), as in `_NEIGHBOR_BITS`.
    sides, corners = bits[::2], bits[1::2]
    next_sides = np.roll(sides, -1, axis=0)
    keeps_connectivity = (~sides & (corners | next_sides)).sum(axis=0) == 1
    neighbor_count = np.minimum((sides | corners).sum(axis=0), (corners | next_sides).sum(axis=0))
    is_deletable = keeps_connectivity & (neighbor_count >= 2) & (neighbor_count <= 3)  # An endpoint has 1.
    return [is_deletable & ~((bits[i + 1] | bits[i + 2] | ~bits[i - 1]) & bits[i]) for i in (0, 4)]
