"""Randomly perturb templates to simulate handwriting. A point is the complex number x + iy."""

import numpy as np
from numpy.typing import NDArray

from mnist_core.recognition.strokes.rasterization import BoolArray, Points

# Lengths are in digit heights. Larger deviations cover more writers, until digits become ambiguous.
JITTER_STD = 0.033  # of every point
STROKE_OFFSET_STD = 0.04  # of a stroke relative to the previous stroke
WARP_AMPLITUDE_STD = 0.05  # of every sine wave in the smooth warp
WARP_WAVE_COUNT, WARP_FREQUENCY_STD = 3, 3.0  # radians per digit height; higher values bend smaller features
TAPER_STD = 0.3  # enlarges the top relative to the bottom, or the left relative to the right
LOG_WIDTH_STD = 0.22
SLANT_MEAN, SLANT_STD = 0.1, 0.22
ROTATION_STD = 0.08  # radians
HOOK_STD, HOOK_PROBABILITY = 0.09, 0.15  # a short extra segment at the start or the end of the path
JOIN_PROBABILITY = 0.04  # that the pen stays down between strokes
UNIFORM_SCRIBBLE_FRACTION = 0.35  # scribbles through uniformly random points; the others are random walks
WALK_BIAS_STD, WALK_TURN_STD = 0.8, 1.2  # radians per step: a random walk's constant turn and its noise
MIN_SCRIBBLE_SEGMENTS = 9  # A shorter scribble often resembles a digit by chance.
PAIR_GAP_RANGE = -0.05, 0.25  # between two adjacent digits; a negative gap is an overlap
PAIR_SCALE_RANGE = 0.65, 1.15  # size of the second digit relative to the first
_T = np.linspace(0, 1, 3, endpoint=False, dtype=np.float32)  # spline parameter values sampled per segment


def perturb_templates(
    points: Points, pen_down: BoolArray, aspect_ratios: NDArray, rng: np.random.Generator
) -> tuple[Points, BoolArray]:
    """Return pen paths for the templates `points` (n, k). `aspect_ratios` (n,) is median width / height."""
    count = len(points)
    points = points + _sample_noise(JITTER_STD, points.shape, rng)
    points[:, 1:] += (_sample_noise(STROKE_OFFSET_STD, pen_down.shape, rng) * ~pen_down).cumsum(axis=1)
    points, pen_down = _add_hooks(points, pen_down, rng)
    for _ in range(WARP_WAVE_COUNT):
        phase = (points * _sample_noise(WARP_FREQUENCY_STD, (count, 1), rng)).real
        phase = phase + 2 * np.pi * rng.random((count, 1), np.float32)
        points = points + _sample_noise(WARP_AMPLITUDE_STD, (count, 1), rng) * np.sin(phase)

    x, y = points.real, points.imag
    # The three terms vary the width with y, the horizontal scale with x, and the vertical scale with y.
    taper = TAPER_STD * rng.standard_normal((3, count, 1), np.float32)
    x, y = x * (1 + taper[0] * y) + taper[1] * x**2 / 2, y + taper[2] * y**2
    x *= aspect_ratios[:, None] * rng.lognormal(0, LOG_WIDTH_STD, (count, 1))
    x -= y * rng.normal(SLANT_MEAN, SLANT_STD, (count, 1))
    rotations = np.exp(1j * rng.normal(0, ROTATION_STD, (count, 1))).astype(np.complex64)
    return _interpolate_spline((x + 1j * y) * rotations, pen_down)


def generate_scribbles(count: int, length: int, rng: np.random.Generator) -> tuple[Points, BoolArray]:
    """Return `count` random templates of `length` points."""
    uniform_points = rng.random((count, length)) + 1j * rng.random((count, length))
    turns = rng.normal(rng.normal(0, WALK_BIAS_STD, (count, 1)), WALK_TURN_STD, (count, length))
    headings = turns.cumsum(axis=1) + rng.uniform(0, 2 * np.pi, (count, 1))
    random_walks = (rng.uniform(0.5, 1.5, (count, length)) * np.exp(1j * headings)).cumsum(axis=1)
    points = np.where(rng.random((count, 1)) < UNIFORM_SCRIBBLE_FRACTION, uniform_points, random_walks)
    points -= points.mean(axis=1, keepdims=True)
    pen_down = np.arange(length - 1) < rng.integers(MIN_SCRIBBLE_SEGMENTS, length, (count, 1))
    return points * 0.6 / np.abs(points).max(axis=1, keepdims=True), pen_down


def join_pairs(left: Points, right: Points, rng: np.random.Generator) -> Points:
    """Position digits (n, k) side by side. Every second point is dropped, so the result is (n, k) too."""
    left, right = left[:, ::2], right[:, ::2] * rng.uniform(*PAIR_SCALE_RANGE, (len(left), 1))
    x_offsets = left.real.max(axis=1) - right.real.min(axis=1) + rng.uniform(*PAIR_GAP_RANGE, len(left))
    y_offsets = rng.normal(0, 2 * STROKE_OFFSET_STD, len(left))
    return np.hstack([left, right + (x_offsets + 1j * y_offsets)[:, None]])


def _sample_noise(std: float, shape: tuple[int, ...], rng: np.random.Generator) -> Points:
    return std * rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def _add_hooks(points: Points, pen_down: BoolArray, rng: np.random.Generator) -> tuple[Points, BoolArray]:
    """Add a hook point at both ends of every path, and join the strokes of a random subset of the paths."""
    rows = np.arange(len(points))
    last = pen_down.shape[1] - pen_down[:, ::-1].argmax(axis=1)  # index of the last point before the padding
    is_unpadded = np.arange(pen_down.shape[1]) < last[:, None]
    is_joined = is_unpadded & (rng.random((len(rows), 1)) < JOIN_PROBABILITY)
    points, pen_down = np.pad(points, ((0, 0), (1, 1))), np.pad(pen_down | is_joined, ((0, 0), (1, 1)))
    hooks = _sample_noise(HOOK_STD, (2, len(rows)), rng)
    points[:, 0], points[rows, last + 2] = points[:, 1] + hooks[0], points[rows, last + 1] + hooks[1]
    pen_down[:, 0], pen_down[rows, last + 1] = rng.random((2, len(rows))) < HOOK_PROBABILITY
    return points, pen_down


def _interpolate_spline(points: Points, pen_down: BoolArray) -> tuple[Points, BoolArray]:
    """Sample a cubic Hermite spline whose tangent at a point runs from the previous point to the next."""
    segments = np.diff(points)
    drawn_segments = np.pad(segments * pen_down, ((0, 0), (1, 1)))
    tangents = drawn_segments[:, :-1] + drawn_segments[:, 1:]
    tangents /= np.abs(tangents) + 1e-6
    start_tangents, end_tangents = tangents[:, :-1] * np.abs(segments), tangents[:, 1:] * np.abs(segments)
    coefficients = np.stack([points[:, :-1], segments, start_tangents, end_tangents], -1)  # (n, k - 1, 4)
    basis = np.stack([_T**0, _T**2 * (3 - 2 * _T), _T * (1 - _T) ** 2, _T**2 * (_T - 1)])
    paths = (coefficients.reshape(-1, 4) @ basis).reshape(len(points), pen_down.shape[1] * len(_T))
    return np.hstack([paths, points[:, -1:]]), pen_down.repeat(len(_T), axis=1)
