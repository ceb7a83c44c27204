"""Read a Parquet file that has `image` and `label` columns (as on Hugging Face) or one column per pixel.

Arrow decodes it in a subprocess, `parquet_worker.py`. A corrupt file can make Arrow abort its process. Also,
a few bytes can encode one cell of gigabytes, which neither the metadata nor a batch size reliably limits.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Generator
from contextlib import closing, suppress
from typing import IO, Any, BinaryIO, Literal, NamedTuple, cast

import numpy as np

from mnist_core.data.conversion import check_labels, convert_arrays
from mnist_core.data.formats.columns import convert_table
from mnist_core.data.formats.image_files import read_images
from mnist_core.data.memory_tracking import MemoryTracker, concatenate_blocks
from mnist_core.dataset import LabeledImages
from mnist_core.errors import InputError
from mnist_core.files import MB, create_memory_file
from mnist_core.network import PIXEL_COUNT

WORKER_MODULE = "mnist_core.data.formats.parquet_worker"
MAX_WORKER_BYTES = 200 * MB  # about half is Python and the libraries; the rest limits a page or a batch
EXCEPTION_EXIT_CODE, MEMORY_EXIT_CODE = 1, 75


class Header(NamedTuple):
    """The worker's first message. Then come 785 columns, or the labels followed by the images."""

    layout: Literal["columns", "lists", "image files"]
    row_count: int
    is_label_first: bool = True


def read_parquet(file: BinaryIO, memory: MemoryTracker) -> LabeledImages:
    with closing(_iter_worker_messages(file, memory)) as messages:
        layout, row_count, is_label_first = next(messages)
        if layout == "columns":
            table = concatenate_blocks(messages, memory).reshape(-1, row_count).T
            return memory.hold_split(convert_table(table, is_label_first, np.arange(row_count) + 1))
        check_labels(labels := next(messages))
        if layout == "lists":
            values = concatenate_blocks(messages, memory).reshape(row_count, PIXEL_COUNT)
            return memory.hold_split(convert_arrays(values, labels))
        sources = (create_memory_file(content, f"row {row:,}") for row, content in enumerate(messages, 1))
        return read_images(sources, labels, memory)


def _iter_worker_messages(file: BinaryIO, memory: MemoryTracker) -> Generator[Any]:
    memory.hold(MAX_WORKER_BYTES)
    with tempfile.TemporaryFile() as stdin:  # `file` may have no file descriptor, and a pipe cannot seek.
        file.seek(0)
        shutil.copyfileobj(file, stdin)
        stdin.seek(0)
        # The worker imports the same packages as this process. Arrow's default allocator retains more memory.
        overrides = {"PYTHONPATH": os.pathsep.join(sys.path), "ARROW_DEFAULT_MEMORY_POOL": "system"}
        command = [sys.executable, "-P", "-m", WORKER_MODULE]
        with subprocess.Popen(
            command, stdin=stdin, stdout=subprocess.PIPE, env=os.environ | overrides
        ) as worker:
            try:
                with suppress(EOFError, pickle.UnpicklingError):  # The worker has exited.
                    while not isinstance(message := pickle.load(cast(IO[bytes], worker.stdout)), InputError):
                        yield message
                    raise message
                exit_code = worker.wait()
            finally:
                worker.kill()
    memory.hold(-MAX_WORKER_BYTES)
    if exit_code == EXCEPTION_EXIT_CODE:
        raise RuntimeError(f"{WORKER_MODULE} raised an exception; its traceback is on stderr")
    if exit_code == MEMORY_EXIT_CODE:
        raise InputError(
            f"decoding it needs more than the limit of {MAX_WORKER_BYTES // MB} MB; "
            "save it with one image per row and with smaller row groups"
        )
    if exit_code:
        raise InputError("the file is truncated or damaged")
