"""Drawings that the user has labeled."""

from dataclasses import dataclass, field

import numpy as np

from mnist_core.dataset import Images
from mnist_core.network import PIXEL_COUNT, Array, Labels


def quantize_pixels(x: Array) -> Images:
    """Convert pixels from the range 0 to 1 to a flat uint8 array."""
    return np.round(x.ravel().clip(0, 1) * 255).astype(np.uint8)


@dataclass(frozen=True)
class LabeledDrawings:
    label_by_pixels: frozendict[bytes, int] = field(default_factory=frozendict)  # oldest first

    def __len__(self) -> int:
        return len(self.label_by_pixels)

    def add(self, x: Array, label: int) -> LabeledDrawings:
        pixels = quantize_pixels(x).tobytes()
        return LabeledDrawings(self.remove(pixels).label_by_pixels | {pixels: label})

    def relabel(self, pixels: bytes, label: int) -> LabeledDrawings:
        changes = {pixels: label} if pixels in self.label_by_pixels else {}
        return LabeledDrawings(self.label_by_pixels | changes)

    def remove(self, pixels: bytes) -> LabeledDrawings:
        return LabeledDrawings(frozendict(item for item in self.label_by_pixels.items() if item[0] != pixels))

    @property
    def images(self) -> Images:
        return np.frombuffer(b"".join(self.label_by_pixels), np.uint8).reshape(-1, PIXEL_COUNT)

    @property
    def labels(self) -> Labels:
        return np.array(list(self.label_by_pixels.values()), np.uint8)
