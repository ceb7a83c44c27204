"""The subprocess that decodes the Parquet file on its stdin, and writes pickled messages to its stdout.

The messages are a Header followed by the content. An InputError may replace any message, and is the last.
"""

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NoReturn

import pyarrow as pa
from pyarrow import parquet

from mnist_core.data.conversion import Numbers, downcast_losslessly
from mnist_core.data.formats.arrays import check_image_shape
from mnist_core.data.formats.columns import LABEL_NAME, select_columns
from mnist_core.data.formats.image_files import MAX_IMAGE_FILE_BYTES
from mnist_core.data.formats.parquet_file import MAX_WORKER_BYTES, MEMORY_EXIT_CODE, Header
from mnist_core.data.memory_tracking import MAX_ARRAY_BYTES
from mnist_core.errors import InputError
from mnist_core.files import check_size
from mnist_core.network import PIXEL_COUNT

COLUMN_BATCH_ROWS, LIST_BATCH_ROWS, IMAGE_FILE_BATCH_ROWS = 65_536, 256, 4  # more use more memory
READ_BUFFER_BYTES = 65_536  # Without a buffer, Arrow reads a row group's whole column at once.
MAX_FOOTER_LIST_LENGTH = 100_000  # row groups or columns; Arrow allocates a list from its declared length
POLL_INTERVAL_SECONDS = 0.002  # Arrow can fill about 10 MB in this time.


def iter_messages(file: BinaryIO) -> Iterator[object]:
    try:
        reader = parquet.ParquetFile(
            file,
            buffer_size=READ_BUFFER_BYTES,
            pre_buffer=False,
            thrift_container_size_limit=MAX_FOOTER_LIST_LENGTH,
        )
        yield from _iter_content(reader)
    except InputError as error:
        yield error
    except MemoryError:  # ArrowMemoryError is also an ArrowException.
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = "".join(filter(str.isprintable, str(error)[:100]))
        yield InputError(f"it is damaged, or its columns do not hold images and labels ({cause})")


def _iter_content(reader: parquet.ParquetFile) -> Iterator[object]:
    row_count, names = reader.metadata.num_rows, reader.schema_arrow.names
    if row_count <= 0:
        raise InputError("it has no rows")
    check_size(row_count * PIXEL_COUNT, MAX_ARRAY_BYTES)
    image_column = next((name for name in names if name.lower() in ("image", "img")), None)
    if image_column is None:
        columns, is_label_first = select_columns(names)
        yield Header("columns", row_count, is_label_first)
        for column in columns:  # Reading all columns together would hold a decompressed page for every one.
            yield downcast_losslessly(_read_numbers(reader, names[column]))
        return

    if not (label_column := next(filter(LABEL_NAME.fullmatch, names), None)):
        raise InputError(f"it has an {image_column} column but no label column")
    has_lists = hasattr(reader.schema_arrow.field(names.index(image_column)).type, "value_type")
    yield Header("lists" if has_lists else "image files", row_count)
    yield _read_numbers(reader, label_column)
    if has_lists:
        for batch in _iter_batches(reader, image_column, LIST_BATCH_ROWS):
            yield _flatten_lists(batch, image_column, row_count)
    else:
        cells = (
            cell for batch in _iter_batches(reader, image_column, IMAGE_FILE_BATCH_ROWS) for cell in batch
        )
        for row_number, cell in enumerate(cells, start=1):
            yield _get_image_file(cell, image_column, row_number)


def _iter_batches(reader: parquet.ParquetFile, column: str, batch_rows: int) -> Iterator[pa.Array]:
    """Yield the cells of `column`, and check that their number is the one that the footer declares."""
    remaining_rows = reader.metadata.num_rows
    for batch in reader.iter_batches(batch_rows, columns=[column], use_threads=False):
        if batch.num_columns != 1:
            raise InputError(f"it has {batch.num_columns} columns named {column[:40]!r}")
        if (remaining_rows := remaining_rows - len(batch)) < 0:
            break
        yield batch[0]
    if remaining_rows:
        raise InputError("the file is truncated or damaged")


def _read_numbers(reader: parquet.ParquetFile, column: str) -> Numbers:
    """Also parse numeric strings. A null becomes NaN, which `convert_arrays` reports with its row."""
    batches = [batch.cast(pa.float32()) for batch in _iter_batches(reader, column, COLUMN_BATCH_ROWS)]
    return pa.concat_arrays(batches).to_numpy(zero_copy_only=False)


def _flatten_lists(cells: pa.Array, column: str, row_count: int) -> Numbers:
    """Return the pixels of `cells`, which are lists of 784 pixels or of 28 rows."""
    shape = [row_count]
    cells = getattr(cells, "storage", cells)  # A tensor is an extension type that is stored as a list.
    while hasattr(cells.type, "value_field"):
        lengths = cells.value_lengths().unique()
        if len(lengths) != 1 or cells.null_count:
            raise InputError(f"its {column} column must hold numeric lists of equal length")
        shape.append(lengths[0].as_py())
        cells = cells.flatten()
    check_image_shape(tuple(shape), f"its {column} column")
    return downcast_losslessly(cells.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False))


def _get_image_file(cell: pa.Scalar, column: str, row_number: int) -> bytes:
    """Return the encoded image in `cell`, which is either binary or a struct with a `bytes` field."""
    cell = cell.get("bytes") if isinstance(cell, pa.StructScalar) else cell
    content = cell.as_py() if isinstance(cell, pa.BinaryScalar) else None
    if not isinstance(content, bytes):
        raise InputError(f"row {row_number:,} holds no picture in its {column} column")
    check_size(len(content), MAX_IMAGE_FILE_BYTES, f"row {row_number:,}")
    return content


def _enforce_memory_limit() -> NoReturn:
    """Poll Arrow's allocator and, on Linux, the resident size, which also includes the parsed footer."""
    statm_path = Path("/proc/self/statm")
    while pa.total_allocated_bytes() <= MAX_WORKER_BYTES:
        if sys.platform == "linux":
            resident_pages = int(statm_path.read_text().split()[1])
            if resident_pages * os.sysconf("SC_PAGE_SIZE") > MAX_WORKER_BYTES:
                break
        time.sleep(POLL_INTERVAL_SECONDS)
    os._exit(MEMORY_EXIT_CODE)


def main() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C, and kills this process.
    threading.Thread(target=_enforce_memory_limit, daemon=True).start()
    try:
        for message in iter_messages(sys.stdin.buffer):
            pickle.dump(message, sys.stdout.buffer)
            sys.stdout.flush()
    except MemoryError:
        os._exit(MEMORY_EXIT_CODE)
    os._exit(0)  # Finalizing the interpreter would only delay the parent.


if __name__ == "__main__":
    main()
