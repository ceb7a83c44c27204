"""The output of segmentation: digit images that any model can classify. Background is 0 and ink is 1."""

from dataclasses import dataclass

from PIL import Image

from mnist_core.network import Array

type Box = tuple[float, float, float, float]  # Bounding box: left, top, right, bottom.

MAX_DIGITS = 500  # Per picture. Further digits go to `Ink.left_out`.


@dataclass(frozen=True, eq=False)
class Glyph:
    """One digit at each stage of normalization."""

    box: Box  # In the pixels of the canvas or of `Ink.picture`.
    crop: Array  # At the input's resolution.
    scaled: Array  # Slant-corrected and scaled to fit 20 x 20.
    pixels: Array  # (28, 28), centered by mass: the network's input.
    line: int = 0  # Index of its text line.
    plausible: bool = True  # False for a dot, a dash, a filled area or an ambiguous segmentation.
    sign: str = ""  # The "." or "-" that precedes it.


@dataclass(frozen=True, eq=False)
class Ink:
    glyphs: tuple[Glyph, ...]  # In reading order.
    full_image: Array  # All the ink before normalization, at the size of the canvas or of `picture`.
    picture: Image.Image | None = None  # An upright preview, if the input was a picture.
    left_out: tuple[Box, ...] = ()  # Writing that was detected but not read, in the coordinates of `box`.
