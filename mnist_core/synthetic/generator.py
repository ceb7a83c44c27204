"""Generate training images: digits in styles that MNIST lacks, and non-digits with uniform targets."""

import numpy as np

from mnist_core.network import DIGIT_COUNT, PIXEL_COUNT, Array
from mnist_core.parallel import split_range
from mnist_core.recognition.strokes.rasterization import (
    PATH_SAMPLE_COUNT,
    RASTER_BATCH_SIZE,
    STROKE_WIDTH,
    rasterize_points,
    resample_paths,
)
from mnist_core.synthetic.perturbation import generate_scribbles, join_pairs, perturb_templates
from mnist_core.synthetic.templates import NON_DIGIT_LABEL, load_templates

SCRIBBLE_FRACTION = 0.25  # of the non-digits; these follow no template
PAIR_FRACTION = 0.1  # of the digits; a pair is a non-digit, so more lowers the confidence on wide digits
EXTRA_WEIGHT_OF_ONES = 5  # as the neighbor in a pair, because a pair with a 1 is as narrow as a single digit
DIGIT_ASPECT_RATIO, NON_DIGIT_ASPECT_RATIO = 0.7, 0.9  # median width / height
LOG_STROKE_WIDTH_STD = 0.12  # A higher value covers more pens, but lowers the accuracy on MNIST.

_TARGETS = np.vstack([np.eye(DIGIT_COUNT), np.full(DIGIT_COUNT, 1 / DIGIT_COUNT)], dtype=np.float32)


def generate_drawings(count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return images X (count, 784) and targets Y (count, 10): one-hot for a digit, otherwise uniform."""
    templates = load_templates()
    rows = rng.choice(len(templates.labels), count, p=templates.probabilities)
    points, pen_down, labels = templates.points[rows], templates.pen_down[rows], templates.labels[rows]

    is_scribble = (labels == NON_DIGIT_LABEL) & (rng.random(count) < SCRIBBLE_FRACTION)
    scribble_count = int(is_scribble.sum())
    points[is_scribble], pen_down[is_scribble] = generate_scribbles(scribble_count, points.shape[1], rng)
    aspect_ratios = np.where(labels == NON_DIGIT_LABEL, NON_DIGIT_ASPECT_RATIO, DIGIT_ASPECT_RATIO)
    paths, pen_down = perturb_templates(points, pen_down, aspect_ratios, rng)
    points, spacing = resample_paths(paths, pen_down, PATH_SAMPLE_COUNT)

    digits = np.flatnonzero(labels != NON_DIGIT_LABEL)
    paired = digits[rng.random(len(digits)) < PAIR_FRACTION]
    candidates = np.r_[digits, np.flatnonzero(labels == 1).repeat(EXTRA_WEIGHT_OF_ONES)]
    neighbors = rng.choice(candidates, len(paired))
    points[paired] = join_pairs(points[neighbors], points[paired], rng)
    spacing[paired] += spacing[neighbors]
    labels[paired] = NON_DIGIT_LABEL

    widths = (STROKE_WIDTH * rng.lognormal(0, LOG_STROKE_WIDTH_STD, count)).astype(np.float32)
    X = np.empty((count, PIXEL_COUNT), np.float32)
    for batch in split_range(count, RASTER_BATCH_SIZE):
        X[batch] = rasterize_points(points[batch], spacing[batch], widths[batch]).reshape(-1, PIXEL_COUNT)
    return X, _TARGETS[labels]
