"""Report the memory that loading a dataset needs before it is allocated, and keep it low until then."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from mnist_core.data.conversion import Numbers
from mnist_core.dataset import LabeledImages
from mnist_core.errors import InputError
from mnist_core.files import MB, check_size

MAX_ARRAY_BYTES = 500 * MB  # 637,000 images as uint8, or all of MNIST as float64
MAX_BUFFER_BYTES = 4 * MB  # Larger intermediate content goes to an anonymous temporary file.
WORKING_BYTES = 32 * MB  # buffers, the pretrained model, and the temporary arrays for one chunk of images
CONVERSION_BYTES_PER_VALUE = 1.2  # the uint8 pixels, plus every image's label, range and row number


class _ReservationRefusedError(Exception):
    """Carries the callback's InputError past the handlers that would reword it."""


class MemoryTracker:
    """Calls `reserve_memory` with the total bytes needed, whenever that total reaches a new maximum."""

    def __init__(self, reserve_memory: Callable[[int], None] | None = None) -> None:
        self._reserve_memory = reserve_memory
        self._held_bytes, self._peak_bytes = WORKING_BYTES, 0

    def hold(self, byte_count: int) -> None:
        """Reserve `byte_count` for the rest of the load, or release it if it is negative."""
        self._held_bytes += byte_count
        self.reserve(0)

    def hold_split(self, split: LabeledImages) -> LabeledImages:
        self.hold(split.images.nbytes + split.labels.nbytes)
        return split

    def reserve(self, byte_count: float) -> None:
        """Reserve `byte_count`, besides the held bytes, until the next call."""
        total_bytes = self._held_bytes + round(byte_count)
        if self._reserve_memory and total_bytes > self._peak_bytes:
            self._peak_bytes = total_bytes
            try:
                self._reserve_memory(total_bytes)
            except InputError as error:
                raise _ReservationRefusedError(error) from None


@contextmanager
def track_memory(reserve_memory: Callable[[int], None] | None) -> Iterator[MemoryTracker]:
    """Yield a tracker. An InputError from `reserve_memory` leaves the block unchanged."""
    try:
        yield MemoryTracker(reserve_memory)
    except _ReservationRefusedError as refusal:
        raise refusal.args[0] from None


def concatenate_blocks(blocks: Iterable[Numbers], memory: MemoryTracker) -> Numbers:
    """Return all values as a 1-D array, and reserve the memory to convert them.

    The blocks are buffered on disk, so a file that is oversized or malformed never expands in memory.
    """
    layouts = []
    value_count, dtype = 0, np.dtype(np.uint8)
    with tempfile.SpooledTemporaryFile(MAX_BUFFER_BYTES) as buffer:
        for block in blocks:
            value_count, dtype = value_count + block.size, np.promote_types(dtype, block.dtype)
            check_size(value_count * dtype.itemsize, MAX_ARRAY_BYTES)
            buffer.write(block.tobytes())
            layouts.append((block.nbytes, block.dtype))
        memory.reserve(value_count * (dtype.itemsize + CONVERSION_BYTES_PER_VALUE))
        values, start = np.empty(value_count, dtype), 0
        buffer.seek(0)
        for byte_count, block_dtype in layouts:
            block = np.frombuffer(buffer.read(byte_count), block_dtype)
            values[start : start + block.size] = block
            start += block.size
    return values
