"""Rich display in Jupyter, without an import from the displayed classes to the plotting code."""

from collections.abc import Callable
from typing import Any, ClassVar


class NotebookDisplay:
    """Mixin for values that Jupyter shows as a figure. `mnist_core/__init__.py` sets the renderer."""

    render_png: ClassVar[Callable[[Any], bytes]]

    def _repr_png_(self) -> bytes:
        return NotebookDisplay.render_png(self)
