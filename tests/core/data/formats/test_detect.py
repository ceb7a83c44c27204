import gzip
import io
import tracemalloc

import numpy as np
import pytest

from mnist_core import InputError, load_dataset
from mnist_core.data.formats import arrays, csv_file, detect
from tests.core.data.sample_files import (
    FLOAT_ROWS,
    HEADER,
    IMAGES,
    LABEL_LAST_ROWS,
    LABELS,
    PIXEL_NAMES,
    PNGS,
    ROWS,
    assert_loads,
    create_upload,
    encode_idx,
    encode_npz,
    encode_parquet,
    encode_zip,
    format_csv,
)


def add_index(rows):
    return [[1000 - index, *row] for index, row in enumerate(rows)]


def format_with_pandas_header(rows=ROWS):
    """Return the CSV that pandas writes after reading the first row as a header."""
    counts = {}
    names = []
    for value in map(str, rows[0]):
        names.append(f"{value}.{counts[value]}" if value in counts else value)
        counts[value] = counts.get(value, 0) + 1
    return format_csv([names, *rows[1:]])


def format_with_savetxt(**options):
    buffer = io.StringIO()
    np.savetxt(buffer, ROWS, **options)
    return buffer.getvalue()


def replace_cell(row, column, cell, rows=ROWS):
    rows = [list(cells) for cells in rows]
    rows[row - 1][column : column + 1] = [] if cell is None else [cell]
    return format_csv(rows)


VALID_FILES = {
    "no header": format_csv(ROWS),
    "header": format_csv([HEADER, *ROWS]),
    "1x1 header": format_csv([["label", *(f"{y}x{x}" for y in range(1, 29) for x in range(1, 29))], *ROWS]),
    "numbered header": format_csv([range(785), *ROWS]),
    "partly numbered header": format_csv([["label", *range(784)], *ROWS]),
    "R header, label last": format_csv([[f"V{index}" for index in range(1, 786)], *LABEL_LAST_ROWS]),
    "label last": format_csv(LABEL_LAST_ROWS),
    "label last, header": format_csv([[*PIXEL_NAMES, "class"], *LABEL_LAST_ROWS]),
    "columns sorted by name": format_csv([[row[i] for i in np.argsort(HEADER)] for row in [HEADER, *ROWS]]),
    "index": format_csv([["", *HEADER], *add_index(ROWS)]),
    "index, numbered header": format_csv([["", *range(785)], *add_index(LABEL_LAST_ROWS)]),
    "index twice": format_csv([["", "Unnamed: 0", *HEADER], *add_index(add_index(ROWS))]),
    "index, no header": format_csv(add_index(ROWS)),
    "column of file names": format_csv([["file", *HEADER], *(["a.png", *row] for row in ROWS)]),
    "first image saved as header": format_with_pandas_header(),
    "semicolons": format_csv(ROWS, ";"),
    "tabs": format_csv([HEADER, *ROWS], "\t"),
    "spaces": format_csv(ROWS, " "),
    "spaces after commas": format_csv([HEADER, *ROWS], ", "),
    "trailing commas": format_csv([HEADER, *ROWS], end=",\n"),
    "BOM and CRLF": "\ufeff" + format_csv(ROWS, end="\r\n"),
    "CR": format_csv(ROWS, end="\r"),
    "doubled CR": format_csv(ROWS, end="\r\r\n"),
    "no last line break": format_csv(ROWS).strip(),
    "quotes": format_csv([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]]),
    "blank rows": "\n" + format_csv(ROWS, end="\n \n" + "," * 784 + "\n"),
    "title": format_csv([["Digits, class of 2024"], [], HEADER, *ROWS]),
    "padded title, no header": format_csv([["Digits", *[""] * 784], *ROWS]),
    "joined files": format_csv([HEADER, *ROWS[:30], HEADER, *ROWS[30:]]),
    "floats": format_csv([[f"{value:.18e}" for value in row] for row in ROWS]),
    "0 to 1": format_csv(FLOAT_ROWS),
    "decimal commas": format_csv(FLOAT_ROWS, ";").replace(".", ","),
    "gzip": gzip.compress(format_csv(ROWS).encode()),
    "floats, first image saved as header": format_with_pandas_header((np.array(ROWS) * 1.0).tolist()),
    "0 to 1, first image saved as header": format_with_pandas_header(FLOAT_ROWS),
    "savetxt, header": format_with_savetxt(header=" ".join(HEADER)),
    "savetxt, header with commas": format_with_savetxt(header=",".join(HEADER), fmt="%d"),
    "savetxt, comments": format_with_savetxt(
        header="60 785\nDigits", footer="The end", delimiter=",", fmt="%d"
    ),
    "savetxt, padded": format_with_savetxt(fmt="%5.1f"),
    "savetxt, padded with commas": format_with_savetxt(fmt="%4d", delimiter=",", header=",".join(HEADER)),
    "R's write.table": format_csv(
        [[f'"{name}"' for name in HEADER], *([f'"{index}"', *row] for index, row in enumerate(ROWS))], " "
    ),
    "Excel's Unicode text": format_csv([HEADER, *ROWS], "\t", "\r\n").encode("utf-16"),
    "column of mostly empty remarks": format_csv(
        [[*HEADER, "remark"], [*ROWS[0], '"odd, faint"'], *([*row, ""] for row in ROWS[1:])]
    ),
    "zip": encode_zip(
        {"a/digits.csv": format_csv(ROWS), "a/README.txt": "Hello", "__MACOSX/a/._digits.csv": "\0"}
    ),
    "Parquet, Hugging Face layout": encode_parquet(
        image=[{"bytes": content, "path": None} for content in PNGS], label=LABELS
    ),
    "Parquet, encoded images": encode_parquet(label=LABELS, image=PNGS),
    "Parquet, lists": encode_parquet(image=(IMAGES / 255).tolist(), label=LABELS),
    "Parquet, lists of rows": encode_parquet(image=IMAGES.reshape(-1, 28, 28).tolist(), label=LABELS),
    "Parquet, one column per pixel": encode_parquet(
        **dict(zip(PIXEL_NAMES, IMAGES.T, strict=True)), y=LABELS.astype(str)
    ),
    "npz of test images alone": encode_npz(x_test=IMAGES, y_test=LABELS),
}
INVALID_FILES = {
    "row 5 has the label -1": replace_cell(5, 0, -1),
    "row 1 has the label 3.7": replace_cell(1, 0, 3.7),
    "row 60 has the label 10": replace_cell(60, 784, 10, LABEL_LAST_ROWS),
    "row 1 has the label 17": format_csv([[*row[:-1], row[-1] + 10] for row in LABEL_LAST_ROWS]),
    "row 1 has 784 cells instead of 785": replace_cell(1, 9, None),
    "row 1 has 3 cells": format_csv([[5, 0, 0], *ROWS]),
    "row 58 has 786 cells": replace_cell(58, 9, "0,0"),
    "row 60 has 735 cells": format_csv(ROWS)[:-101],
    "row 9, column 101 is empty": replace_cell(7, 100, "").replace("\n", "\n\n\n", 1),
    "row 1, column 1 holds 'seven'": replace_cell(1, 0, "seven"),
    "row 8, column 785 is empty": replace_cell(8, 784, ""),
    "row 1 has the label nan": format_csv([["nan"] * 785, *ROWS]),
    "row 2, column 1 holds '-'": format_csv([HEADER, ["-"] * 785, *ROWS]),
    "row 61 has 1 cell": format_csv(ROWS) + "1\n" * 999,
    "784 columns, and names 783 pixels": format_csv([row[:-1] for row in [HEADER, *ROWS]]),
    "row 55 has a quote": replace_cell(55, 3, '"0'),
    "row 3 has the pixel 256": replace_cell(3, 400, 256),
    "row 4 has the pixel -3": replace_cell(4, 784, -3),
    "row 6 has the pixel nan": replace_cell(6, 400, "nan"),
    "row 2 has the pixel 3, but pixels here run from 0 to 1": replace_cell(2, 400, 3, FLOAT_ROWS),
    "row 60 has pixels from 0 to 1": format_csv([*ROWS[:-1], FLOAT_ROWS[-1]]),
    "784 columns of pixels but no label": format_csv(IMAGES.tolist()),
    "no label column": format_csv([["", *PIXEL_NAMES], *add_index(IMAGES[:5].tolist())]),
    "first or the last column could be the label": format_csv([[*row[:-1], 9 - row[0]] for row in ROWS]),
    "it has 795 columns": format_csv([[*row, *[0] * 10] for row in ROWS]),
    "no rows of numbers": format_csv([HEADER]),
    "it has 2 columns": "name,age\nAda,36\n",
    "it has 65 columns": format_csv([row[:65] for row in ROWS], " "),
    "it has 3 columns": encode_parquet(a=[1], b=[2], c=[3]),
    "not a CSV, IDX": PNGS[0],
    "row 7 has the pixel 900, but pixels here run from -1 to 1": replace_cell(
        7, 400, 900, np.column_stack([LABELS, IMAGES / 127.5 - 1])
    ),
    "row 2 is longer than the limit": format_csv([HEADER, ROWS[0] * 100]),
    "holds 2 data files": encode_zip({"a.csv": format_csv(ROWS), "b.csv": format_csv(ROWS)}),
    "save it as CSV": encode_zip({"[Content_Types].xml": "", "xl/workbook.xml": ""}),
    "cats/1a.png has no label": encode_zip({"cats/1a.png": PNGS[0]}),
    "7/a.png: damaged": encode_zip({"7/a.png": PNGS[0][:60]}),
    "an image column but no label column": encode_parquet(image=PNGS),
    "row 2 holds no picture": encode_parquet(image=[PNGS[0], None], label=[7, 2]),
    "image 2 has the label nan": encode_parquet(image=PNGS[:2], label=[7, None]),
    "numeric lists of equal length": encode_parquet(image=[[1], [1, 2]], label=[7, 2]),
    "is empty": "",
    "truncated": gzip.compress(format_csv(ROWS).encode())[:-50],
    "images but no labels": encode_idx(IMAGES.reshape(-1, 28, 28)),
    "labels but no images": encode_idx(LABELS),
    "does not match the 60 items": encode_idx(IMAGES.reshape(-1, 28, 28))[:-1],
    "not that of 28 x 28": encode_idx(np.zeros((3, 32, 32), np.uint8)),
    "no numeric array named y_train": encode_npz(x_train=IMAGES),
    "60 images but 59 labels": encode_npz(x_train=IMAGES, y_train=LABELS[1:]),
    "image 1 has the label -7": encode_npz(x_train=IMAGES, y_train=-LABELS.astype(int)),
    "pickled": encode_npz(x_train=np.array([{}]), y_train=LABELS),
}


@pytest.mark.parametrize("file_format", VALID_FILES)
def test_every_format_loads_the_same_arrays(file_format):
    assert_loads(create_upload(VALID_FILES[file_format]))


@pytest.mark.parametrize("cause", INVALID_FILES)
def test_invalid_file_error_names_the_file_row_and_cause(cause):
    with pytest.raises(InputError, match=rf"^digits\.csv: .*{cause}"):
        load_dataset(create_upload(INVALID_FILES[cause]))


@pytest.mark.parametrize(
    "file_format", ["header", "CR", "BOM and CRLF", "label last", "0 to 1", "blank rows"]
)
def test_csv_block_size_does_not_change_the_arrays(file_format, monkeypatch):
    monkeypatch.setattr(csv_file, "BLOCK_ROWS", 7)
    assert_loads(create_upload(VALID_FILES[file_format]))


@pytest.mark.parametrize("cell", ["", 300])
def test_csv_row_numbers_continue_across_blocks(cell, monkeypatch):
    monkeypatch.setattr(csv_file, "BLOCK_ROWS", 7)
    with pytest.raises(InputError, match=r"row 59\b"):
        load_dataset(create_upload("Title\n\n" + replace_cell(57, 100, cell)))


@pytest.mark.parametrize("name", ["PK", "PKey", "PAR1", "BM", "GIF", "RIFF", "BZh", "NUMPY", "%PDF"])
@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: gzip.compress(text.encode(), 1)], ids=["plain", "gzip"]
)
def test_csv_header_may_start_with_another_formats_magic_bytes(name, encode):
    header = [name, *HEADER] if name != "PAR1" else [name, *(f"PAR{number}" for number in range(2, 786))]
    rows = ROWS[:20] if name == "PAR1" else add_index(ROWS[:20])
    assert_loads(create_upload(encode(format_csv([header, *rows]))), IMAGES[:20], LABELS[:20])


@pytest.mark.parametrize("fraction", [0.02, 0.5, 0.999])
@pytest.mark.parametrize("file_format", ["zip", "npz of test images alone", "Parquet, lists", "gzip"])
def test_truncated_binary_file_is_reported_as_truncated(file_format, fraction):
    content = VALID_FILES[file_format]
    with pytest.raises(InputError, match="truncated or damaged"):
        load_dataset(create_upload(content[: int(fraction * len(content))]))


def test_zip_with_corrupt_directory_size_is_reported_as_damaged():
    content = bytearray(VALID_FILES["zip"])
    content[-7] = 0x7F  # most significant byte of the central directory's size
    with pytest.raises(InputError, match="damaged"):
        load_dataset(create_upload(content))


@pytest.mark.parametrize("file_format", ["csv", "gzip", "npz", "idx", "zip", "images"])
def test_random_corruption_loads_or_raises_a_one_line_error(file_format):
    rng = np.random.default_rng(0)
    original = {
        "csv": format_csv([HEADER, *ROWS[:2]]).encode(),
        "gzip": gzip.compress(format_csv(ROWS[:2]).encode(), mtime=0),
        "npz": encode_npz(x_train=IMAGES[:2], y_train=LABELS[:2]),
        "idx": encode_idx(IMAGES[:1].reshape(-1, 28, 28)),
        "zip": encode_zip({"a.csv": format_csv(ROWS[:2])}),
        "images": encode_zip({"7/a.png": PNGS[0]}),
    }[file_format]
    error_count = 0
    for _ in range(80):
        damaged = bytearray(original[: rng.choice([len(original), rng.integers(1, len(original))])])
        damaged[rng.integers(min(len(damaged), rng.choice([16, 10**6])))] = rng.integers(256)
        try:
            data = load_dataset(
                [create_upload(damaged), create_upload(encode_idx(LABELS[:1]))]
                if file_format == "idx"
                else create_upload(damaged)
            )
            assert data.train_images.shape == (len(data.train_labels), 784)
        except InputError as error:
            error_count += 1
            assert str(error).startswith("digits.csv") and str(error).isprintable()
    assert error_count > 20


def test_idx_pair_loads_in_either_order_and_stays_open():
    pair = [
        create_upload(encode_idx(IMAGES.reshape(-1, 28, 28)), "a"),
        create_upload(gzip.compress(encode_idx(LABELS)), "b"),
    ]
    assert_loads(pair)
    assert_loads(pair[::-1])
    assert load_dataset(pair[::-1]).name.startswith("a (")


def test_idx_labels_are_found_in_the_same_directory(tmp_path):
    (tmp_path / "t10k-images.idx3-ubyte").write_bytes(encode_idx(IMAGES.reshape(-1, 28, 28)))
    (tmp_path / "t10k-labels.idx1-ubyte.gz").write_bytes(gzip.compress(encode_idx(LABELS)))
    assert_loads(tmp_path / "t10k-images.idx3-ubyte")


def test_two_csv_files_are_rejected_as_an_idx_pair():
    with pytest.raises(InputError, match=r"a\.csv and b\.csv: two files must be an IDX"):
        load_dataset([create_upload(format_csv(ROWS), "a.csv"), create_upload(format_csv(ROWS), "b.csv")])


@pytest.mark.parametrize("file_format", ["csv", "idx", "npz", "zip"])
def test_oversized_content_is_rejected_with_bounded_memory(file_format, monkeypatch):
    monkeypatch.setattr(detect, "MAX_FILE_BYTES", 10**7)
    monkeypatch.setattr(detect, "MAX_ARRAY_BYTES", 10**7)
    monkeypatch.setattr(arrays, "MAX_ARRAY_BYTES", 10**7)
    monkeypatch.setattr(detect, "MAX_BUFFER_BYTES", 10**6)
    zeros = np.zeros((15_000, 28, 28), np.uint8)
    if file_format == "npz":
        file = create_upload(encode_npz(x_train=zeros))
    elif file_format == "zip":
        file = create_upload(encode_zip({"a.csv": zeros.tobytes()}))
    else:
        file = create_upload(
            gzip.compress(encode_idx(zeros) if file_format == "idx" else format_csv(ROWS).encode() * 200, 1)
        )
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit of 10 MB"):
            load_dataset(file)
        assert tracemalloc.get_traced_memory()[1] < 8e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("prefix", "filler", "cause"),
    [
        (b"", b"\0", "not a CSV"),
        (b"", b"0,", "longer than the limit"),
        (b"", b"a,b\n", "it has 2 columns"),
        (b"\0\0\x08\x01\xff\xff\xff\xff", b"\0", "limit of 500 MB"),
    ],
)
def test_gzip_is_rejected_from_its_first_block(prefix, filler, cause):
    truncated = gzip.compress(prefix + filler * 3_000_000, 1)[:-20]  # Reading to the end would report this.
    with pytest.raises(InputError, match=cause):
        load_dataset(create_upload(truncated))


def test_size_limit_covers_all_gzip_members(monkeypatch):
    monkeypatch.setattr(detect, "MAX_FILE_BYTES", 10**6)
    with pytest.raises(InputError, match="limit of 1 MB"):
        load_dataset(create_upload(gzip.compress(format_csv(ROWS).encode(), 1) * 20))


@pytest.mark.parametrize("source", [io.StringIO("0,0"), b"0,0", IMAGES[0]], ids=["text", "bytes", "array"])
def test_source_that_is_not_a_binary_file_is_rejected(source):
    with pytest.raises(InputError, match="binary mode"):
        load_dataset(source)
