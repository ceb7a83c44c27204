"""Read digits from a photo, scan or screenshot. The pipeline is in `recognition/images/`."""

import copy

from PIL import Image

from mnist_core.model import Model
from mnist_core.recognition.glyph import Ink
from mnist_core.recognition.images.decoding import ImageSource, open_picture
from mnist_core.recognition.images.mnist_format import extract_preprocessed_pixels
from mnist_core.recognition.normalization import wrap_preprocessed_image
from mnist_core.recognition.reading import Reading, read_ink
lazy from mnist_core.recognition.images.detection import detect_digits  # SciPy is slow to import.
lazy from mnist_core.recognition.images.glyph_extraction import build_ink

MAX_PREVIEW_SIDE_PX = 640


def read_image(model: Model, source: ImageSource) -> Reading:
    """Read the digits in `source`, which is a path, a binary file or a Pillow image."""
    return read_ink(model, ink_from_picture(source))


def ink_from_picture(source: ImageSource) -> Ink:
    """Decode `source` and segment it into glyphs, without classifying them."""
    return find_ink(open_picture(source))


def find_ink(picture: Image.Image) -> Ink:
    """Segment an RGB image from `open_picture` into glyphs."""
    scale = min(1, MAX_PREVIEW_SIDE_PX / max(picture.size))
    width, height = (max(1, round(side * scale)) for side in picture.size)
    preview = picture.resize((width, height), Image.Resampling.HAMMING, reducing_gap=1)
    if (pixels := extract_preprocessed_pixels(picture)) is not None:
        glyph = copy.replace(wrap_preprocessed_image(pixels).glyphs[0], box=(0, 0, *preview.size))
        return Ink((glyph,), pixels, preview)
    return build_ink(detect_digits(picture), picture, preview)
