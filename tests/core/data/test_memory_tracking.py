import gzip
import io
import struct
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

from mnist_core import InputError, load_dataset
from mnist_core.data import memory_tracking
from mnist_core.data.formats import parquet_file
from mnist_core.files import MB
from tests.core.data.sample_files import (
    FLOAT_ROWS,
    IMAGES,
    LABELS,
    PIXEL_NAMES,
    PNGS,
    ROWS,
    create_upload,
    encode_idx,
    encode_npz,
    encode_parquet,
    encode_png,
    encode_zip,
    format_csv,
)

# Prints the error, and then the sum of the peak resident sizes of the process and its worker, in kB.
MEASURE_REFUSAL = """
import pathlib, re, resource, sys
from mnist_core import InputError, load_dataset
try:
    load_dataset(sys.argv[1])
except InputError as error:
    print(error)
own_peak = int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
print(own_peak + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def encode_compact_parquet(**columns):
    buffer = io.BytesIO()
    parquet.write_table(pa.table(columns), buffer, compression="zstd", store_schema=False)
    return buffer.getvalue()


def create_long_list_parquet(row_count):
    """The first row has 30 million pixels. With 38,265 rows, the mean is a plausible 784."""
    offsets = np.r_[0, np.full(row_count, 30_000_000)].astype(np.int32)
    images = pa.ListArray.from_arrays(offsets, np.zeros(30_000_000, np.uint8))
    return encode_compact_parquet(image=images, label=np.zeros(row_count, np.uint8))


def create_dictionary_parquet():
    images = pa.DictionaryArray.from_arrays(np.zeros(8, np.int32), [bytes(80 * MB)])
    return encode_compact_parquet(image=images, label=LABELS[:8])


def create_understated_parquet():
    """The footer's total is 8,192 rows, but the row group has a million."""
    content = encode_compact_parquet(image=pa.nulls(10**6, pa.binary()), label=np.zeros(10**6, np.uint8))
    footer_start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    footer = content[footer_start:].replace(b"\x16\x80\x89\x7a", b"\x16\x80\x80\x01", 1)  # zigzag varints
    return content[:footer_start] + footer


def create_zeros_zip(name, header=b"", other_members=frozendict()):
    buffer = io.BytesIO(encode_zip(other_members))
    with (
        zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(name, "w") as file,
    ):
        file.write(header)
        for _ in range(400):
            file.write(bytes(784_000))
    return buffer.getvalue()


def create_understated_zip():
    content = bytearray(create_zeros_zip("7/a.png"))
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 100)  # the uncompressed size
    return content


def create_crowded_zip():
    content = encode_zip({"a": ""})
    start, end = content.index(b"PK\x01\x02"), content.index(b"PK\x05\x06")
    directory, end_record = content[start:end] * 500_000, bytearray(content[end:])
    struct.pack_into("<I", end_record, 12, len(directory))
    return gzip.compress(content[:start] + directory + end_record, 1)


def create_zeros_npz(shape, label):
    header, labels = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": shape})
    np.save(labels, np.full(shape[0], label, np.uint8))
    return create_zeros_zip("x_train.npy", header.getvalue(), {"y_train.npy": labels.getvalue()})


def create_zeros_gzip(header):
    return gzip.compress(header) + gzip.compress(bytes(784_000)) * 400


def encode_blank_image(side, file_format="PNG", **options):
    buffer = io.BytesIO()
    Image.new("RGB", (side, side), "white").save(buffer, file_format, **options)
    return buffer.getvalue()


EXPANDING_FILES = {
    "Parquet, long list": (lambda: create_long_list_parquet(1), "limit of 200 MB"),
    "Parquet, long list among empty lists": (lambda: create_long_list_parquet(38_265), "limit of 200 MB"),
    "Parquet, dictionary": (create_dictionary_parquet, "limit of 200 MB"),
    "Parquet, many rows": (
        lambda: encode_compact_parquet(image=pa.nulls(10**6), label=pa.nulls(10**6)),
        "limit of 500 MB",
    ),
    "Parquet, understated rows": (create_understated_parquet, "damaged"),
    "Parquet, large picture": (
        lambda: encode_parquet(image=[encode_png(np.zeros((8000, 8000), np.uint8), "1")], label=[7]),
        "row 1: it is larger than the limit",
    ),
    "gzip, zeros": (lambda: create_zeros_gzip(b""), "not a CSV"),
    "gzip, IDX without labels": (
        lambda: create_zeros_gzip(struct.pack(">4I", 0x803, 400_000, 28, 28)),
        "no labels",
    ),
    "gzip, zip with many members": (create_crowded_zip, "limit of 150,000"),
    "zip, long picture file": (lambda: create_zeros_zip("7/a.png"), "limit of 32 MB"),
    "zip, understated size": (create_understated_zip, "damaged"),
    "zip, progressive JPEG": (
        lambda: encode_zip({"7/a.jpg": encode_blank_image(8000, "JPEG", progressive=True)}),
        "limit of 200 MB",
    ),
    "zip, pictures within the limit before a damaged one": (
        lambda: encode_zip(
            {f"7/{side}.png": encode_blank_image(side) for side in (1400, 2189, 2190, 5000)} | {"8/a.png": ""}
        ),
        "empty",
    ),
    "zip, icon": (lambda: encode_zip({"7/a.png": encode_blank_image(16, "ICO")}), "ICO files"),
    "npz, shape": (lambda: create_zeros_npz((400, 784_000), 7), "not that of 28 x 28"),
    "npz, labels": (lambda: create_zeros_npz((400_000, 784), 10), "the label 10"),
    "npz, header": (lambda: create_zeros_zip("x_train.npy", b"\x93NUMPY\2\0\0\0\0\x12"), "damaged"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("name", EXPANDING_FILES)
def test_expanding_file_is_refused_within_300_mb(name, tmp_path, pytestconfig):
    create_content, cause = EXPANDING_FILES[name]
    (path := tmp_path / "upload").write_bytes(create_content())
    command = [sys.executable, "-c", MEASURE_REFUSAL, path]
    message, peak_kb = subprocess.check_output(command, text=True, cwd=pytestconfig.rootpath).splitlines()
    assert cause in message and int(peak_kb) * 1024 < 300 * MB


def tile_images(count):
    """Return transposed, inverted images that are sorted by label, which needs every correction's copy."""
    rows = np.argsort(LABELS).repeat(count // len(LABELS))
    return (255 - IMAGES.reshape(-1, 28, 28).mT)[rows], LABELS[rows]


def create_npz(convert, count):
    images, labels = tile_images(count)
    return [encode_npz(x_train=convert(images), y_train=labels)]


def create_list_parquet():
    images, labels = tile_images(18_000)
    return [
        encode_compact_parquet(image=pa.FixedSizeListArray.from_arrays(images.ravel(), 784), label=labels)
    ]


def create_photo_zip():
    photo = np.asarray(Image.fromarray(255 - IMAGES[0].reshape(28, 28)).resize((1500, 1400)))
    return [encode_zip({f"7/{index}.png": encode_png(photo) for index in range(3)})]


LARGE_FILES = {
    "CSV": lambda: [format_csv(ROWS) * 300],
    "gzip of float CSV": lambda: [gzip.compress(format_csv(FLOAT_ROWS).encode()) * 150],
    "IDX": lambda: list(map(encode_idx, tile_images(60_000))),
    "npz": lambda: create_npz(np.asarray, 30_000),
    "npz, column-major floats": lambda: create_npz(lambda images: np.asfortranarray(images / 99 - 1), 9000),
    "Parquet, lists": create_list_parquet,
    "Parquet, columns": lambda: [
        encode_compact_parquet(
            label=np.tile(LABELS, 150), **dict(zip(PIXEL_NAMES, np.tile(IMAGES.T / 255, 150), strict=True))
        )
    ],
    "Parquet, pictures": lambda: [encode_parquet(image=PNGS, label=LABELS)],
    "zip of pictures": lambda: [encode_zip({f"{LABELS[i % 60]}/{i}.png": PNGS[i % 60] for i in range(600)})],
    "zip of photos": create_photo_zip,
}


@pytest.mark.parametrize("name", LARGE_FILES)
def test_memory_is_reserved_before_it_is_allocated(name, monkeypatch):
    load_dataset(create_upload(encode_zip({"7/a.png": encode_blank_image(50)})))  # lazy imports
    monkeypatch.setattr(parquet_file, "MAX_WORKER_BYTES", 0)  # tracemalloc does not trace the worker.
    sources = list(map(create_upload, LARGE_FILES[name]()))
    totals, peaks = [memory_tracking.WORKING_BYTES], []

    def reserve_memory(total_bytes):
        peaks.append(tracemalloc.get_traced_memory()[1])
        totals.append(total_bytes)

    tracemalloc.start()
    try:
        load_dataset(sources, reserve_memory=reserve_memory)
        peaks.append(tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()
    assert totals == sorted(totals)
    assert all(peak <= total for peak, total in zip(peaks, totals, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        format_csv(ROWS),
        encode_npz(x_train=IMAGES, y_train=LABELS),
        encode_zip({"7/a.png": PNGS[0]}),
        encode_parquet(image=PNGS, label=LABELS),
    ],
    ids=["CSV", "npz", "zip", "Parquet"],
)
def test_refusal_reaches_the_caller_unchanged(content):
    refusal, totals = InputError("the server has no memory left"), []

    def refuse_second_call(total_bytes):
        totals.append(total_bytes)
        if len(totals) == 2:
            raise refusal

    with pytest.raises(InputError) as raised:
        load_dataset(create_upload(content), reserve_memory=refuse_second_call)
    assert raised.value is refusal
