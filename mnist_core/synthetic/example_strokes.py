"""Generate the demo strokes that kiosk mode plays, from the same templates as the training images."""

import numpy as np

from mnist_core.model import Model
from mnist_core.recognition.reading import read_strokes
from mnist_core.recognition.strokes.ink import CANVAS_SIZE, Stroke
from mnist_core.synthetic.generator import DIGIT_ASPECT_RATIO
from mnist_core.synthetic.perturbation import perturb_templates
from mnist_core.synthetic.templates import NON_DIGIT_LABEL, load_templates

DIGIT_SIZE = 0.68 * CANVAS_SIZE  # longer side, in canvas pixels
POINT_SPACING = 5  # canvas pixels; the page plays the points at a constant rate
MAX_ATTEMPTS = 5
MIN_PROBABILITY = 0.95  # that the model must assign to the template's label


def generate_example_strokes(model: Model, rng: np.random.Generator) -> list[Stroke]:
    """Return the strokes of a random digit. Some samples are illegible, so retry until `model` reads one."""
    points, pen_down, labels, probabilities = load_templates()
    weights = np.where(labels == NON_DIGIT_LABEL, 0, probabilities)
    for row in rng.choice(len(weights), MAX_ATTEMPTS, p=weights / weights.sum()):
        paths, masks = perturb_templates(points[[row]], pen_down[[row]], np.array([DIGIT_ASPECT_RATIO]), rng)
        strokes = _fit_to_canvas(paths[0], masks[0])
        digits = read_strokes(model, strokes).digits
        if len(digits) == 1 and digits[0].probabilities[labels[row]] > MIN_PROBABILITY:
            break
    return strokes


def _fit_to_canvas(path: np.ndarray, pen_down: np.ndarray) -> list[Stroke]:
    """Split `path` (k,), with points x + iy, where `pen_down` (k - 1,) is false. Center and resample it."""
    subpaths = [subpath for subpath in np.split(path, np.flatnonzero(~pen_down) + 1) if len(subpath) > 1]
    ink = np.concatenate(subpaths)
    corner, size = complex(ink.real.min(), ink.imag.min()), complex(np.ptp(ink.real), np.ptp(ink.imag))
    strokes: list[Stroke] = []
    for subpath in subpaths:
        points = (subpath - corner - size / 2) * DIGIT_SIZE / max(size.real, size.imag)
        points += CANVAS_SIZE * (0.5 + 0.5j)
        arc_lengths = np.r_[0, np.abs(np.diff(points)).cumsum()]
        sample_positions = np.linspace(0, arc_lengths[-1], 2 + int(arc_lengths[-1] / POINT_SPACING))
        resampled = np.interp(sample_positions, arc_lengths, points)
        strokes.append(np.c_[resampled.real, resampled.imag].round(1).tolist())
    return strokes
