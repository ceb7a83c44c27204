"""Identify the label column and the pixel columns of a CSV or Parquet table."""

import re

import numpy as np

from mnist_core.data.conversion import Numbers, convert_arrays, is_digit
from mnist_core.dataset import LabeledImages
from mnist_core.errors import InputError
from mnist_core.network import PIXEL_COUNT

LABEL_NAME = re.compile(r"labels?|class|digit|target|y", re.IGNORECASE)
INDEX_NAME = re.compile(r"|index|(__index_)?level_0_*|(image|row)?[ _]?id|unnamed: [\d.]+", re.IGNORECASE)


def create_width_error(width: int) -> InputError:
    if width == PIXEL_COUNT:
        return InputError("it has 784 columns of pixels but no label column")
    return InputError(f"it has {width:,} column{'' if width == 1 else 's'}, not 785 (a label and 784 pixels)")


def select_columns(names: list[str]) -> tuple[list[int], bool]:
    """Return 785 column indices, and whether `names` identifies the label. If so, its index comes first."""
    columns = [column for column, name in enumerate(names) if not INDEX_NAME.fullmatch(name)]
    numbers = {column: tuple(map(float, re.findall("[0-9]+", names[column]))) for column in columns}
    unnumbered = [column for column in columns if not numbers[column]]
    label_columns = [column for column in unnumbered if LABEL_NAME.fullmatch(names[column])] or unnumbered
    if len(label_columns) != 1:
        if len(columns) != PIXEL_COUNT + 1:
            raise create_width_error(len(columns))
        return columns, False

    pixels = [column for column in columns if numbers[column]] or sorted({*columns} - {*label_columns})
    if len(pixels) != PIXEL_COUNT:
        raise InputError(f"it has {len(names):,} columns, and names {len(pixels):,} pixels instead of 784")
    # Undo lexicographic order (pixel10 before pixel2). Names such as x0y0, x1y0 are already row-major.
    name_patterns = {re.sub("[0-9]+", "", names[column]) for column in pixels}
    row_major_keys = [numbers[column][::-1] for column in pixels]
    if len(name_patterns) == 1 and row_major_keys != sorted(row_major_keys):
        pixels.sort(key=numbers.__getitem__)
    return label_columns + pixels, True


def convert_table(table: Numbers, is_label_first: bool, row_numbers: Numbers) -> LabeledImages:
    """Split `table` (n, 785). Unless `is_label_first`, detect whether the label is first or last."""
    first_score, last_score = _score_label(table[:, 0], table[:, 1]), _score_label(table[:, -1], table[:, -2])
    if not is_label_first and min(first_score, last_score) > max(first_score, last_score) / 2:
        raise InputError("the first or the last column could be the label; name it 'label' in a header")
    if not is_label_first and last_score > first_score:
        return convert_arrays(table[:, :-1], table[:, -1], row_numbers)
    data = convert_arrays(table[:, 1:], table[:, 0], row_numbers)
    if is_label_first or first_score:
        return data
    return data.append_note("Nothing shows which column is the label, so the first was taken.")


def _score_label(column: Numbers, adjacent_column: Numbers) -> float:
    """Score `column` as the label: a digit that, unlike a corner pixel, rarely equals the adjacent pixel."""
    return float(np.mean(np.where(is_digit(column), 1, 0.1) * (column != adjacent_column)))
