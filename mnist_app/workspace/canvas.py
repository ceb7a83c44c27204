"""The canvas: pen strokes or a static image, with an undo history."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from mnist_core import InputError, Reading
from mnist_core.recognition.glyph import Ink
from mnist_core.recognition.reading import Digit
from mnist_core.recognition.strokes.ink import Stroke, extract_ink

MAX_UNDO_STEPS = 100
MAX_UNDO_PHOTOS = 5  # Each photo holds a few megabytes.


@dataclass(frozen=True, eq=False)
class StaticImage:
    """A dataset image or a photo. It stays on the canvas until a stroke replaces it."""

    ink: Ink
    caption: str
    label: int | None = None


class CanvasContent(NamedTuple):
    strokes: tuple[Stroke, ...] = ()
    image: StaticImage | None = None

    def detect_ink(self) -> tuple[Ink, str]:
        try:
            return self.image.ink if self.image else extract_ink(self.strokes), ""
        except InputError as error:
            return extract_ink([]), str(error)


@dataclass(frozen=True)
class Canvas:
    content: CanvasContent = field(default_factory=CanvasContent)
    history: tuple[CanvasContent, ...] = ()
    active_stroke: Stroke | None = None  # the unfinished stroke, while the pen is down
    is_pristine: bool = True  # Unedited since the server started, so an open page may have newer strokes.
    normalize: bool = True
    show_steps: bool = False
    selected_index: int = -1  # which digit of a number the diagram shows

    @property
    def visible_content(self) -> CanvasContent:
        strokes = self.content.strokes
        return CanvasContent((*strokes, self.active_stroke)) if self.active_stroke else self.content

    def get_selected_digit(self, reading: Reading) -> Digit | None:
        return reading.digits[min(self.selected_index, len(reading.digits) - 1)] if reading.digits else None

    def set_content(self, content: CanvasContent) -> Self:
        history = self.history if content == self.content else (*self.history, self.content)[-MAX_UNDO_STEPS:]
        while sum(bool(image and image.ink.picture) for _, image in history) > MAX_UNDO_PHOTOS:
            history = history[1:]
        return replace(self, content=content, history=history, is_pristine=False, selected_index=-1)

    def undo_edit(self) -> Self:
        if not self.history:
            return self
        return replace(self, content=self.history[-1], history=self.history[:-1], selected_index=-1)
