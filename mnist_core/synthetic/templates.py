"""Parse the style notation of `digit_shapes.py` into arrays."""

import functools
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mnist_core.network import DIGIT_COUNT, Labels
from mnist_core.recognition.strokes.rasterization import BoolArray, Points
from mnist_core.synthetic.digit_shapes import DIGIT_STYLES
from mnist_core.synthetic.non_digit_shapes import NON_DIGIT_STYLES

NON_DIGIT_LABEL = DIGIT_COUNT
NON_DIGIT_FRACTION = 0.17  # A higher value lowers the model's confidence on letters, but on digits too.

_GRID = {f"{x}{y}": complex(x / 9 - 0.5, y / 9 - 0.5) for x in range(10) for y in range(10)}


class Templates(NamedTuple):
    """Every variant of every style, padded to the same number of points."""

    points: Points  # (n, k), in a unit square centered on 0
    pen_down: BoolArray  # (n, k - 1), per segment
    labels: Labels  # (n,)
    probabilities: NDArray[np.float64]  # (n,), uniform over the digits and over a digit's styles


def expand_variants(style: str) -> list[str]:
    """Return one path per combination of the bracketed alternatives."""
    match = re.search(r"\[(.*?)\]", style)
    if not match:
        return [style]
    prefix, suffix = style[: match.start()], style[match.end() :]
    return [path for option in match[1].split("|") for path in expand_variants(prefix + option + suffix)]


def parse_path(path: str) -> tuple[list[complex], list[bool]]:
    """Return the points, and whether the segment that ends at each is drawn. A corner is a repeated point."""
    points, pen_down = [], []
    for stroke in path.split("/"):
        grid_keys = [key for token in stroke.split() for key in [token[:2]] * (2 if "," in token else 1)]
        points += [_GRID[key] for key in grid_keys]
        pen_down += [False] + [True] * (len(grid_keys) - 1)
    return points, pen_down


@functools.cache
def load_templates() -> Templates:
    rows = []
    for label, styles in {**DIGIT_STYLES, NON_DIGIT_LABEL: NON_DIGIT_STYLES}.items():
        fraction = NON_DIGIT_FRACTION if label == NON_DIGIT_LABEL else (1 - NON_DIGIT_FRACTION) / DIGIT_COUNT
        for paths in map(expand_variants, styles.values()):
            rows += [(*parse_path(path), label, fraction / len(styles) / len(paths)) for path in paths]
    points, pen_down, labels, probabilities = zip(*rows, strict=True)
    max_length = max(map(len, points))
    return Templates(
        np.array([row + row[-1:] * (max_length - len(row)) for row in points], np.complex64),
        np.array([row[1:] + [False] * (max_length - len(row)) for row in pen_down]),
        np.array(labels),
        np.array(probabilities),
    )
