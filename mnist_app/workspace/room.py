"""A room: the drawings that an audience has submitted from their phones."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mnist_core.network import PIXEL_COUNT

CODE_ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"  # omits characters that look alike
CODE_LENGTH = 6
WALL_PAGE_SIZE = 200  # More drawings would be too small to see from the back row.

# The phone picks `phone` and `serial` at random: one per phone, and one per drawing to detect a retry.
ROW_DTYPE = np.dtype([("pixels", "u1", PIXEL_COUNT), ("label", "u1"), ("phone", "<u8"), ("serial", "<u8")])
type DrawingIds = NDArray[np.intp]  # A drawing's id is its row index, which never changes.


def generate_room_code() -> str:
    return "".join(secrets.choice(CODE_ALPHABET) for _ in range(CODE_LENGTH))


@dataclass(frozen=True, eq=False)
class Room:
    code: str = field(default_factory=generate_room_code)
    is_open: bool = True
    rows: NDArray[Any] = field(default_factory=lambda: np.zeros(0, ROW_DTYPE))
    covered_ids: frozenset[int] = frozenset()  # hidden, because they did not look like a digit
    removals: tuple[tuple[int, ...], ...] = ()  # the ids that each click removed, most recent last
    training_ids: frozendict[str, frozenset[int]] = field(default_factory=frozendict)  # by dataset name
    page_end_id: int | None = None  # The wall's page ends before this id, or else with the newest drawing.
    client_cached_ids: range = range(0)  # drawings whose pixels the presenter's page already has
    join_count: int = 0

    @cached_property
    def wall_ids(self) -> DrawingIds:
        """All drawings that have not been removed."""
        return np.delete(np.arange(len(self.rows)), [index for ids in self.removals for index in ids])

    @cached_property
    def digit_ids(self) -> DrawingIds:
        """The uncovered drawings on the wall. Only these are scored, trained on or downloaded."""
        return np.setdiff1d(self.wall_ids, np.array(list(self.covered_ids), int), assume_unique=True)

    @property
    def page_ids(self) -> DrawingIds:
        """The drawings on the wall's current page, oldest first."""
        ids = self.wall_ids
        end = len(ids) if self.page_end_id is None else int(np.searchsorted(ids, self.page_end_id))
        return ids[: max(end, WALL_PAGE_SIZE)][-WALL_PAGE_SIZE:]

    def has_drawing(self, phone: int, serial: int) -> bool:
        return bool(np.any((self.rows["phone"] == phone) & (self.rows["serial"] == serial)))

    def find_drawings(self, images: Iterable[bytes]) -> frozenset[int]:
        """Return the ids of the drawings whose pixels equal one of `images`."""
        drawings = [pixels.tobytes() for pixels in self.rows["pixels"]]
        matches = set(drawings).intersection(images)
        return frozenset(index for index, drawing in enumerate(drawings) if drawing in matches)
