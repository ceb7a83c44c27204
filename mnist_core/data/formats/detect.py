"""Detect a dataset's format from its content, not its filename, and call the matching reader."""

import gzip
import io
import os
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path, PurePath
from typing import IO, BinaryIO, cast

from mnist_core.data.formats.arrays import (
    IDX_MAGIC,
    find_idx_labels,
    open_idx,
    read_array_pair,
    read_idx_shape,
    read_npz_splits,
)
from mnist_core.data.formats.csv_file import check_csv_prefix, read_csv
from mnist_core.data.formats.image_files import (
    MAX_IMAGE_FILE_BYTES,
    is_hidden,
    is_image_path,
    list_images,
    read_image_splits,
)
from mnist_core.data.memory_tracking import MAX_ARRAY_BYTES, MAX_BUFFER_BYTES, MemoryTracker
from mnist_core.dataset import LabeledImages
from mnist_core.errors import InputError
from mnist_core.files import (
    MB,
    Source,
    StoredArray,
    check_size,
    create_memory_file,
    get_display_name,
    list_npz_arrays,
    measure_zip_directory,
    open_source,
    open_zip,
    peek_bytes,
    prefix_errors_with_filename,
)
lazy from mnist_core.data.formats.parquet_file import read_parquet

type Sources = Source | Sequence[Source]
type Content = StoredArray | list[LabeledImages]  # an IDX file's array, or another format's one or two splits

GZIP_MAGIC, PARQUET_MAGIC, ZIP_MAGIC = b"\x1f\x8b", b"PAR1", b"PK"
MAX_FILE_BYTES = 1200 * MB  # ten times MNIST's training CSV, or that file in np.savetxt's default format
BYTES_PER_PATH = 1500  # the Python objects for one file of a zip or directory, besides copies of its name


def read_splits(sources: Sources, memory: MemoryTracker) -> tuple[str, list[LabeledImages]]:
    """Return the name of the file that has the images, and its training set, its test set or both."""
    files = list(sources) if isinstance(sources, list | tuple) else [cast(Source, sources)]
    if not 1 <= len(files) <= 2:
        raise InputError(f"give one file, or an IDX images file and its labels file, not {len(files)} files")
    # `closing` hides an exception from `open_source`, which would prefix it with every open file's name.
    with closing(ExitStack()) as open_files:
        return _read_sources(files, open_files, memory)


def _read_sources(
    files: list[Source], open_files: ExitStack, memory: MemoryTracker
) -> tuple[str, list[LabeledImages]]:
    contents = [_read_source(file, open_files, memory) for file in files]
    if len(files) == 1:
        if isinstance(contents[0], list):
            return get_display_name(files[0]), contents[0]
        with prefix_errors_with_filename(files[0]):
            if len(contents[0].shape) == 1:
                raise InputError("it has labels but no images; give its IDX images file too")
            labels_path = find_idx_labels(Path(files[0])) if isinstance(files[0], str | os.PathLike) else None
            if not labels_path:
                raise InputError("it has images but no labels; give its IDX labels file too")
        files.append(labels_path)
        contents.append(_read_source(labels_path, open_files, memory))

    with prefix_errors_with_filename(" and ".join(map(get_display_name, files))):
        arrays = [content for content in contents if isinstance(content, StoredArray)]
        is_labels = [len(array.shape) == 1 for array in arrays]
        if sorted(is_labels) != [False, True]:
            raise InputError("two files must be an IDX images file and its labels file")
        images_index = is_labels.index(False)
        split = read_array_pair(arrays[images_index], arrays[1 - images_index], memory)
        return get_display_name(files[images_index]), [split]


def is_source_file(path: str, sources: Iterable[str]) -> bool:
    """Return whether loading `sources` reads `path`, including as an IDX labels file or from a directory."""
    files: list[Path | None] = []
    for source in map(Path, sources):
        if source.is_dir():
            files += map(source.joinpath, list_images(source))
        elif source.exists():
            files += [source, find_idx_labels(source)]
    return Path(path).exists() and any(file and file.samefile(path) for file in files)


def _read_source(source: Source, open_files: ExitStack, memory: MemoryTracker) -> Content:
    """`open_files` keeps an IDX file open, because it is read only once its pair has been validated."""
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):  # noqa: PTH112 - Path("") is "."
        with prefix_errors_with_filename(source):
            paths = list_images(Path(source))
            memory.hold(len(paths) * BYTES_PER_PATH)
            return read_image_splits(paths, Path(source).joinpath, memory)
    file = open_files.enter_context(open_source(source))
    with prefix_errors_with_filename(source):
        if peek_bytes(file, 2) == GZIP_MAGIC:
            file = _decompress_stream(gzip.GzipFile(fileobj=file, mode="rb"), open_files)
        return _read_file(file, open_files, memory)


def _read_file(
    file: BinaryIO, open_files: ExitStack, memory: MemoryTracker, allow_zip: bool = True
) -> Content:
    size, magic = file.seek(0, os.SEEK_END), peek_bytes(file, 4)
    check_size(size, MAX_FILE_BYTES)
    if magic.startswith(IDX_MAGIC):
        return open_idx(file)
    file.seek(max(0, size - 4))
    if magic == file.read(4) == PARQUET_MAGIC:  # Parquet has it at both ends; a CSV header may start with it.
        return [read_parquet(file, memory)]
    try:
        is_zip = allow_zip and zipfile.is_zipfile(file)
    except ValueError as error:  # A corrupt offset makes it seek before the start of an in-memory file.
        raise zipfile.BadZipFile from error
    return _read_zip(file, open_files, memory) if is_zip else [read_csv(file, memory)]


def _read_zip(file: BinaryIO, open_files: ExitStack, memory: MemoryTracker) -> Content:
    member_count, directory_bytes = measure_zip_directory(file)
    memory.hold(member_count * BYTES_PER_PATH + 4 * directory_bytes)
    with open_zip(file, MAX_FILE_BYTES) as archive:
        members = {
            PurePath(member.filename.replace("\\", "/")): member
            for member in archive.infolist()
            if not member.is_dir()
        }

        def extract_image(path: PurePath) -> BinaryIO:
            byte_count = members[path].file_size
            check_size(byte_count, MAX_IMAGE_FILE_BYTES, get_display_name(path))
            memory.reserve(3 * byte_count)  # zipfile copies the content while it decompresses.
            with archive.open(
                members[path]
            ) as stream:  # Without a size, `read` would ignore the declared one.
                return create_memory_file(stream.read(byte_count), str(path))

        paths = [path for path in members if not is_hidden(path)]
        if paths and all(path.suffix == ".npy" for path in paths):
            check_size(sum(member.file_size for member in members.values()), MAX_ARRAY_BYTES)
            return read_npz_splits(list_npz_arrays(archive), memory)
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise InputError("it is a spreadsheet or a document; save it as CSV")
        if image_paths := list(filter(is_image_path, paths)):
            return read_image_splits(image_paths, extract_image, memory)
        data_paths = [path for path in paths if path.suffix.lower() in (".csv", ".tsv")] or paths
        if len(data_paths) != 1:
            raise InputError(f"it holds {len(data_paths):,} data files; extract it and give one of them")
        decompressed = _decompress_stream(archive.open(members[data_paths[0]]), open_files)
    return _read_file(decompressed, open_files, memory, allow_zip=False)


def _decompress_stream(stream: IO[bytes] | gzip.GzipFile, open_files: ExitStack) -> BinaryIO:
    """Copy at most MAX_FILE_BYTES from `stream` to a file that can seek without decompressing again."""
    decompressed = open_files.enter_context(tempfile.SpooledTemporaryFile(MAX_BUFFER_BYTES))  # noqa: SIM115
    with stream:
        block = stream.read(MB)
        if len(block) == MB:  # The rest may take seconds to decompress.
            _check_prefix(block)
        while block:
            decompressed.write(block)
            check_size(decompressed.tell(), MAX_FILE_BYTES)
            block = stream.read(MB)
    return cast(BinaryIO, decompressed)


def _check_prefix(prefix: bytes) -> None:
    """Reject a file whose first bytes show that it is oversized or in no supported format."""
    if prefix.startswith(IDX_MAGIC):
        read_idx_shape(io.BytesIO(prefix))
    elif not prefix.startswith((PARQUET_MAGIC, ZIP_MAGIC)):
        check_csv_prefix(prefix)
