"""Convert the canvas to and from a file: JSON for strokes, and .npz for a dataset image or a photo.

A photo is stored with its segmentation, because only a reduced preview of the original is kept in memory.
"""

import hashlib
import io
from typing import Any

import numpy as np
from PIL import Image
from pydantic import TypeAdapter

from mnist_app.persistence.schema import StoredGlyph, StoredImage, StoredStrokes
from mnist_app.workspace.canvas import CanvasContent, StaticImage
from mnist_core.files import prefix_errors_with_filename
from mnist_core.recognition.glyph import Glyph, Ink

STROKES = TypeAdapter[Any](StoredStrokes)
GLYPH_ARRAYS = ("crop", "scaled", "pixels")


def get_canvas_file_name(content: CanvasContent) -> str:
    if image := content.image:
        identity = image.ink.full_image.tobytes() + _describe_image(image).encode()
    else:
        identity = STROKES.dump_json(content.strokes)
    return f"canvas-{hashlib.sha256(identity).hexdigest()[:12]}.{'npz' if image else 'json'}"


def serialize_canvas(content: CanvasContent) -> bytes:
    if (image := content.image) is None:
        return STROKES.dump_json(content.strokes)
    arrays = {"metadata": np.array(_describe_image(image)), "whole": image.ink.full_image}
    if image.ink.picture:
        arrays["picture"] = np.asarray(image.ink.picture)
    for index, glyph in enumerate(image.ink.glyphs):
        arrays |= {f"{name}_{index}": getattr(glyph, name) for name in GLYPH_ARRAYS}
    np.savez_compressed(file := io.BytesIO(), allow_pickle=False, **arrays)
    return file.getvalue()


def parse_canvas(file_name: str, content: bytes) -> CanvasContent:
    """Raises ValueError if the file is damaged."""
    if file_name.endswith(".json"):
        return CanvasContent(STROKES.validate_json(content))
    with prefix_errors_with_filename(file_name), np.lib.npyio.NpzFile(io.BytesIO(content)) as arrays:
        try:
            stored = StoredImage.model_validate_json(str(arrays["metadata"]))
            glyphs = []
            for index, glyph in enumerate(stored.glyphs):
                crop, scaled, pixels = (arrays[f"{name}_{index}"] for name in GLYPH_ARRAYS)
                glyphs.append(Glyph(glyph.box, crop, scaled, pixels, glyph.line, glyph.plausible, glyph.sign))
            picture = Image.fromarray(arrays["picture"]) if "picture" in arrays else None
            ink = Ink(tuple(glyphs), arrays["whole"], picture, stored.left_out)
        except KeyError as error:
            raise ValueError(f"{file_name} lacks an array: {error}") from error
    return CanvasContent(image=StaticImage(ink, stored.caption, stored.label))


def _describe_image(image: StaticImage) -> str:
    glyphs = [
        StoredGlyph(box=glyph.box, line=glyph.line, plausible=bool(glyph.plausible), sign=glyph.sign)
        for glyph in image.ink.glyphs
    ]
    stored = StoredImage(caption=image.caption, label=image.label, glyphs=glyphs, left_out=image.ink.left_out)
    return stored.model_dump_json()
