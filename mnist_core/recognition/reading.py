"""Classify segmented glyphs with a model. The app and the command line both use this module."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mnist_core.display import NotebookDisplay
from mnist_core.model import Model
from mnist_core.network import Array
from mnist_core.recognition.glyph import MAX_DIGITS, Glyph, Ink
from mnist_core.recognition.strokes.ink import Stroke, extract_ink

MIN_SURE_CONFIDENCE = 0.7  # A higher value rejects more letters, but also more real digits.


@dataclass(frozen=True, eq=False)
class Digit:
    glyph: Glyph
    probabilities: Array  # (10,)

    @property
    def value(self) -> int:
        return int(self.probabilities.argmax())

    @property
    def confidence(self) -> float:
        return float(self.probabilities.max())

    @property
    def sure(self) -> bool:
        return self.glyph.plausible and self.confidence >= MIN_SURE_CONFIDENCE


@dataclass(frozen=True, eq=False)
class Reading(NotebookDisplay):
    digits: tuple[Digit, ...]
    doubt: str = ""  # Why `sure` is False, if the cause is writing in `Ink.left_out`.

    def __repr__(self) -> str:
        return f"<Reading: {self.text!r}, {'sure' if self.sure else 'not sure'}>"

    @property
    def text(self) -> str:
        """The most probable text, such as "-1.5", even if `sure` is False. Empty if there is no ink."""
        lines = itertools.groupby(self.digits, key=lambda digit: digit.glyph.line)
        return "\n".join("".join(f"{digit.glyph.sign}{digit.value}" for digit in line) for _, line in lines)

    @property
    def sure(self) -> bool:
        return bool(self.digits) and not self.doubt and all(digit.sure for digit in self.digits)


def read_ink(model: Model, ink: Ink) -> Reading:
    """Classify all the glyphs of `ink` in one forward pass."""
    doubt = ""
    if ink.left_out and len(ink.glyphs) == MAX_DIGITS:
        doubt = f"Only the first {MAX_DIGITS} digits were read."
    elif ink.left_out:
        doubt = "Some of the writing was not read."
    if not ink.glyphs:
        return Reading((), doubt)
    X = np.stack([glyph.pixels.ravel() for glyph in ink.glyphs])
    return Reading(tuple(map(Digit, ink.glyphs, model.forward(X).A2, strict=True)), doubt)


def read_strokes(model: Model, strokes: Sequence[Stroke]) -> Reading:
    """Read pen strokes, each a list of (x, y) points in canvas pixels."""
    return read_ink(model, extract_ink(strokes))
