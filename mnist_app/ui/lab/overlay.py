"""Data for the layer above the canvas: a hint, a static image, and a box around each digit."""

import base64
import io
from typing import TypedDict

from PIL import Image

from mnist_app.workspace.state import WorkspaceState
from mnist_core import Reading
from mnist_core.recognition.glyph import Ink
from mnist_core.recognition.strokes.ink import CANVAS_SIZE


class OverlayData(TypedDict):
    isBlank: bool
    caption: str
    imageUrl: str | None
    isPhoto: bool
    size: tuple[int, int]  # width and height, in the boxes' coordinates
    digitBoxes: list[list[float]]  # left, top, right, bottom, digit
    unreadBoxes: list[list[float]]
    selectedIndex: int


def build_overlay(state: WorkspaceState, reading: Reading) -> OverlayData:
    (strokes, image), (ink, error) = state.canvas.visible_content, state.detect_ink()
    has_boxes = state.canvas.normalize and (ink.picture or len(reading.digits) > 1)
    digits = reading.digits if has_boxes else ()
    return OverlayData(
        isBlank=not (strokes or image),
        caption=error or reading.doubt or (image.caption if image else ""),
        imageUrl=state.cache.get_or_compute("image url", image, lambda: _encode_url(ink) if image else None),
        isPhoto=bool(ink.picture),
        size=ink.picture.size if ink.picture else (CANVAS_SIZE, CANVAS_SIZE),
        digitBoxes=[[*map(float, digit.glyph.box), digit.value] for digit in digits],
        unreadBoxes=[list(map(float, box)) for box in ink.left_out],
        selectedIndex=state.canvas.selected_index,
    )


def _encode_url(ink: Ink) -> str:
    image_format, file = "jpeg" if ink.picture else "png", io.BytesIO()
    (ink.picture or Image.fromarray((ink.full_image * 255).astype("uint8"))).save(file, image_format)
    return f"data:image/{image_format};base64,{base64.b64encode(file.getvalue()).decode()}"
