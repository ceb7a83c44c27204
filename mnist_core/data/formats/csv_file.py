"""Read a CSV file with one image per row. The first rows determine the layout; `np.loadtxt` parses the data.

pyarrow's CSV reader is faster on large files, but its peak memory is higher at every file size.
"""

import array
import csv
import io
import itertools
import json
import re
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

import numpy as np

from mnist_core.data.conversion import Numbers, downcast_losslessly
from mnist_core.data.formats.columns import convert_table, create_width_error, select_columns
from mnist_core.data.memory_tracking import MemoryTracker, concatenate_blocks
from mnist_core.dataset import LabeledImages
from mnist_core.errors import InputError
from mnist_core.files import peek_bytes
from mnist_core.network import PIXEL_COUNT

DELIMITERS = "\t;|, "  # in order of priority; a comma may also be a decimal separator
NUMBER = re.compile(r"[-+]?(([0-9]+([.,][0-9]*)?|[.,][0-9]+)(e[-+]?[0-9]+)?|nan|inf)", re.IGNORECASE)
SAMPLE_ROWS = 20  # rows used to detect the layout
BLOCK_ROWS = 256  # rows parsed per call; more uses more memory and is no faster
MAX_ROW_CHARACTERS = 100_000  # np.savetxt writes 20,000
MAX_ROWS = 2_000_000  # including blank rows

type Row = tuple[int, str]  # 1-based line number, text


class Layout(NamedTuple):
    delimiter: str
    width: int  # cells per row
    columns: list[int]  # indices of the label and the 784 pixels


def read_csv(file: BinaryIO, memory: MemoryTracker) -> LabeledImages:
    with _open_text(file) as text:
        return memory.hold_split(_read_rows(_iter_nonblank_rows(text), memory))


def check_csv_prefix(prefix: bytes) -> None:
    """Raise the error that `read_csv` would raise if a file that starts with `prefix` is not a wide table."""
    with _open_text(io.BytesIO(prefix)) as text:
        lines = [line for _, line in itertools.islice(_iter_nonblank_rows(text), SAMPLE_ROWS + 1)]
    if len(lines) > SAMPLE_ROWS:  # The last line may be incomplete.
        _detect_delimiter(lines[:-1])


@contextmanager
def _open_text(file: BinaryIO) -> Iterator[io.TextIOWrapper]:
    encoding = json.detect_encoding(peek_bytes(file, 4))  # UTF-8, or UTF-16 for Excel's "Unicode text"
    text = io.TextIOWrapper(file, encoding, errors="replace")
    try:
        yield text
    finally:
        text.detach()  # Leave the caller's file open.


def _iter_nonblank_rows(text: io.TextIOWrapper) -> Iterator[Row]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_CHARACTERS + 1), ""), start=1):
        if number <= SAMPLE_ROWS and "\0" in line:  # binary data that no other reader recognized
            raise InputError("it is truncated or damaged, or it is not a CSV, IDX, .npz, Parquet or zip file")
        if number > MAX_ROWS:
            raise InputError(f"it has more than the limit of {MAX_ROWS:,} rows")
        if len(line) > MAX_ROW_CHARACTERS:
            raise InputError(f"row {number:,} is longer than the limit of {MAX_ROW_CHARACTERS:,} characters")
        if (line := line.strip(" \n\ufeff")).lstrip(DELIMITERS + '"'):
            yield number, re.sub("  +", " ", line) if " " in line else line


def _read_rows(rows: Iterator[Row], memory: MemoryTracker) -> LabeledImages:
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    delimiter = _detect_delimiter([line for _, line in sample])
    sample = [(number, _remove_pandas_suffixes(line, delimiter)) for number, line in sample]
    sample_cells = [_split_cells(line, delimiter) for _, line in sample]
    start = next((index for index, cells in enumerate(sample_cells) if _is_data_row(cells)), None)
    if start is None:
        raise InputError("it has no rows of numbers")
    # The data may be preceded by titles, which have few non-empty cells, and by a header.
    header = None
    for index in range(start):
        if sum(map(bool, sample_cells[index])) > PIXEL_COUNT / 2:
            header, start = sample[index][1], index + 1
            break
    layout, is_label_first = _detect_layout(header, sample_cells[start:], delimiter)

    # Concatenated files repeat the header, and np.savetxt starts its footer with "# ".
    rows = (row for row in itertools.chain(sample[start:], rows) if row[1] != header and row[1][:2] != "# ")
    row_numbers = array.array("q")  # a fifth of the size of a list

    def parse_blocks() -> Iterator[Numbers]:
        for block in itertools.batched(rows, BLOCK_ROWS, strict=False):
            row_numbers.extend(number for number, _ in block)
            yield _parse_block(block, layout)

    table = concatenate_blocks(parse_blocks(), memory).reshape(-1, len(layout.columns))
    if not len(table):
        raise InputError("it has no rows of numbers")
    return convert_table(table, is_label_first, np.array(row_numbers))


def _detect_delimiter(lines: list[str]) -> str:
    """Use the last full-width line, because a title or a header may have a different delimiter."""
    if not lines:
        raise InputError("it has no rows of numbers")
    for line, delimiter in itertools.product(reversed(lines), DELIMITERS):
        if line.count(delimiter) >= PIXEL_COUNT - 1:
            return delimiter
    delimiter = next((delimiter for delimiter in DELIMITERS if delimiter in lines[-1]), ",")
    raise create_width_error(len(_split_cells(lines[-1], delimiter)))


def _detect_layout(header: str | None, data_rows: list[list[str]], delimiter: str) -> tuple[Layout, bool]:
    """Return the layout, and whether the label is known to be the first of its `columns`."""
    width = statistics.mode(map(len, data_rows))
    first_cells = [cells[0] for cells in data_rows]
    has_index = len(set(first_cells)) == len(first_cells) or not any(first_cells)  # Labels would repeat.
    if header:
        names = _split_cells(header.lstrip("# "), delimiter)  # np.savetxt prefixes its header with "# ".
        if has_index and width == len(names) + 1:  # R writes no header cell for the index column.
            names.insert(0, "")
        columns, is_label_first = select_columns(names)
        return Layout(delimiter, len(names), columns), is_label_first
    if width == PIXEL_COUNT + 1 or (has_index and width == PIXEL_COUNT + 2):
        return Layout(delimiter, width, list(range(width - PIXEL_COUNT - 1, width))), False
    raise create_width_error(width)


def _split_cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line.rstrip(delimiter)], delimiter=delimiter))]


def _is_data_row(cells: list[str]) -> bool:
    """Accept short or malformed numeric rows too, so that they raise an error instead of being skipped."""
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell) or cell == "NA"]
    is_range_header = set(map(str, range(1, PIXEL_COUNT))) <= set(numbers)  # pandas' default header
    is_comment = bool(cells) and cells[0][:2] in ("#", "# ")
    return len(numbers) > sum(map(bool, cells)) / 2 and not is_range_header and not is_comment


def _remove_pandas_suffixes(line: str, delimiter: str) -> str:
    """Restore a data row that pandas read as a header, which renames duplicates: 0,0,0 becomes 0,0.1,0.2."""
    cells = _split_cells(line, delimiter)
    if len(set(cells)) < len(cells):  # An image row has duplicate cells; a pandas header has none.
        return line
    duplicate_counts: dict[str, int] = {}
    for index, cell in enumerate(cells):
        value, _, suffix = cell.rpartition(".")
        if value and value in duplicate_counts and suffix == str(duplicate_counts[value] + 1):
            cells[index] = value
            duplicate_counts[value] += 1
        else:
            duplicate_counts[cell] = 0
    return delimiter.join(cells) if any(duplicate_counts.values()) else line


def _parse_block(block: Sequence[Row], layout: Layout) -> Numbers:
    """Return the selected columns, (len(block), 785), as uint8 if that is lossless and else as float32."""
    delimiter, width, columns = layout
    lines = [line if delimiter == "," else line.replace(",", ".") for _, line in block]
    table: Numbers = np.empty(0)
    for dtype in np.uint8, np.float32:  # Integers parse faster.
        with suppress(ValueError):
            table = np.loadtxt(lines, dtype, None, delimiter, usecols=columns, quotechar='"', ndmin=2)
            break
    # np.loadtxt ignores extra cells, and its errors do not use the file's line numbers.
    for number, line in block:
        if len(table) != len(block) or line.rstrip(delimiter).count(delimiter) != width - 1:
            _check_row(number, line, layout)
    if len(table) != len(block):
        raise InputError(f"row {block[0][0]:,} or one soon after it holds something other than plain numbers")
    return downcast_losslessly(table)


def _check_row(number: int, line: str, layout: Layout) -> None:
    delimiter, width, columns = layout
    cells = _split_cells(line, delimiter)
    if line.count('"') % 2:
        raise InputError(f"row {number:,} has a quote that is never closed")
    if line.count(delimiter) >= width - 1:
        cells += [""] * (width - len(cells))  # _split_cells strips trailing empty cells.
    if len(cells) != width:
        noun = "cell" if len(cells) == 1 else "cells"
        raise InputError(f"row {number:,} has {len(cells):,} {noun} instead of {width:,}")
    invalid_cells = {cell for cell in set(cells) if not NUMBER.fullmatch(cell)}
    for column in columns:
        if (cell := cells[column]) in invalid_cells:
            cause = f"holds {cell[:20]!r}, which is not a number" if cell else "is empty"
            raise InputError(f"row {number:,}, column {column + 1} {cause}")
