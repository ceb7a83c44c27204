"""Read paths and uploaded files within size limits, and write files atomically."""

import functools
import io
import math
import os
import shutil
import sys
import time
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from mnist_core.errors import InputError

Source = str | os.PathLike[str] | BinaryIO

MB = 1_000_000
MAX_NPZ_ARRAYS = 100
MAX_NPY_HEADER_BYTES = 16_384  # NumPy checks its own limit, 10,000, only after reading the declared length
MAX_ZIP_MEMBERS, MAX_ZIP_DIRECTORY_BYTES = 150_000, 24 * MB  # all of MNIST as files, with macOS's metadata
MAX_ZIP_TRAILER_BYTES = 66_000  # the end records and the comment, which follow the central directory
MAX_PIPE_BYTES = 200 * MB  # a pipe is not seekable, so its whole content is buffered in memory
REPLACE_RETRY_DELAYS_SECONDS = (0.01, 0.05, 0.1, 0.3, 0.5)  # about 1 s in total, to outlast a virus scan


def replace_unprintable(text: str, replacement: str = "?") -> str:
    return "".join(character if character.isprintable() else replacement for character in text)


def get_display_name(source: Source) -> str:
    """Return the path or name of `source` as one printable line."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", "unnamed file")
    return replace_unprintable(str(name))


@contextmanager
def prefix_errors_with_filename(source: Source) -> Iterator[None]:
    """Re-raise a file error as an InputError that starts with the filename and has it as `__cause__`."""
    try:
        yield
    except (EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{get_display_name(source)}: the file is truncated or damaged") from error
    except MemoryError as error:
        raise InputError(f"{get_display_name(source)}: there is not enough memory for it") from error
    except (InputError, OSError) as error:
        raise InputError(f"{get_display_name(source)}: {getattr(error, 'strerror', '') or error}") from error


@contextmanager
def open_source(source: Source) -> Iterator[BinaryIO]:
    """Yield `source` as a seekable binary file at offset 0. A file object that is passed in stays open."""
    with (
        prefix_errors_with_filename(source),
        Path(source).open("rb") if isinstance(source, str | os.PathLike) else nullcontext(source) as file,
    ):
        if isinstance(file, io.TextIOBase) or not hasattr(file, "seekable"):
            raise InputError(f"expected a path or a file opened in binary mode, got {type(file).__name__}")
        if not file.seekable():
            file = io.BytesIO(file.read(MAX_PIPE_BYTES + 1))
            check_size(file.seek(0, os.SEEK_END), MAX_PIPE_BYTES)
        if not peek_bytes(file, 1):
            raise InputError("the file is empty")
        yield file


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a temporary file and rename it to `path`, so that an interruption leaves the old file intact."""
    with _prepare_write(path) as (temporary_path, target_path):
        with temporary_path.open("wb") as file:
            with suppress(OSError):  # the target may be new, or its file system may have no permission bits
                shutil.copymode(target_path, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        # On Windows, the rename fails while another process has the target open.
        for delay in REPLACE_RETRY_DELAYS_SECONDS if sys.platform == "win32" else ():
            with suppress(PermissionError):
                temporary_path.replace(target_path)
                return
            time.sleep(delay)
        temporary_path.replace(target_path)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise the InputError that `write_atomically` would raise for `path`, without changing the file."""
    with _prepare_write(path) as (temporary_path, _):
        temporary_path.touch()


@contextmanager
def _prepare_write(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """Yield a temporary path, which is deleted on exit, and the resolved `path` in the same directory."""
    with prefix_errors_with_filename(path):
        target_path = Path(os.path.realpath(path))
        if not target_path.parent.is_dir():
            raise InputError("its directory does not exist")
        if os.fspath(path).endswith(("/", os.sep)) or (target_path.exists() and not target_path.is_file()):
            raise InputError("it is a directory or a device, not a file")
        if target_path.exists() and not os.access(target_path, os.W_OK):
            raise InputError("it is read-only")
        temporary_path = target_path.with_name(f".{os.urandom(8).hex()}.tmp")
        try:
            yield temporary_path, target_path
        finally:
            temporary_path.unlink(missing_ok=True)


def peek_bytes(file: BinaryIO, count: int) -> bytes:
    file.seek(0)
    prefix = file.read(count)
    file.seek(0)
    return prefix


def check_size(size: int, limit: int, subject: str = "it") -> None:
    if size > limit:
        raise InputError(f"{subject} is larger than the limit of {limit // MB:,} MB once unpacked")


def create_memory_file(content: bytes, name: str) -> BinaryIO:
    """Return an in-memory file whose `name` appears in error messages."""
    file = io.BytesIO(content)
    file.name = name
    return file


class _ZipReader(zipfile.ZipFile):
    """Raises BadZipFile for every corrupt member header, so that callers need not catch ValueError."""

    def open(self, *args: Any, **kwargs: Any) -> IO[bytes]:
        try:
            return super().open(*args, **kwargs)
        except (ValueError, NotImplementedError, OverflowError) as error:
            raise zipfile.BadZipFile from error


def measure_zip_directory(file: BinaryIO) -> tuple[int, int]:
    """Return a zip's member count and central directory size, within limits that ZipFile does not have."""
    try:  # zipfile has no public function that reads the end record without parsing every member.
        end_record = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    except zipfile.BadZipFile, ValueError:
        end_record = None  # ZipFile reports the damage.
    file_size = file.seek(0, os.SEEK_END)
    if not end_record or (byte_count := end_record[zipfile._ECD_SIZE]) > file_size:  # type: ignore[attr-defined]
        return 0, 0
    check_size(byte_count, MAX_ZIP_DIRECTORY_BYTES, "its list of files")
    file.seek(max(0, file_size - byte_count - MAX_ZIP_TRAILER_BYTES))
    member_count = file.read().count(b"PK\x01\x02")  # ZipFile ignores the count that the record declares.
    if member_count > MAX_ZIP_MEMBERS:
        raise InputError(f"it has {member_count:,} files, more than the limit of {MAX_ZIP_MEMBERS:,}")
    return member_count, byte_count


def open_zip(file: BinaryIO, limit: int, format_name: str = "zip") -> zipfile.ZipFile:
    """Open an unencrypted zip archive whose uncompressed size is at most `limit` bytes."""
    check_size(file.seek(0, os.SEEK_END), limit)
    measure_zip_directory(file)
    try:
        archive = _ZipReader(file)
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise InputError(f"it is not a {format_name} file, or it is truncated or damaged") from error
    members = archive.infolist()
    check_size(sum(member.file_size for member in members), limit)
    if any(member.flag_bits & 1 for member in members):
        raise InputError("it is encrypted; unpack it, or zip it again without a password")
    # zipfile does not bound the output of the other methods, whatever size the header declares.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError("its compression method is unsupported; unpack it, or zip it again with Deflate")
    return archive


class StoredArray(NamedTuple):
    """An array in an open file, whose header can be validated before `read` allocates the values."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[], NDArray[Any]]
    is_fortran_order: bool = False


def read_npz(file: BinaryIO, limit: int) -> dict[str, NDArray[Any]]:
    """Like `np.load`, but check every declared size before allocating an array."""
    with open_zip(file, limit, ".npz") as archive:
        return {name: array.read() for name, array in list_npz_arrays(archive).items()}


def list_npz_arrays(archive: zipfile.ZipFile) -> dict[str, StoredArray]:
    members = archive.infolist()
    if len(members) > MAX_NPZ_ARRAYS or not all(member.filename.endswith(".npy") for member in members):
        raise InputError("it is not a .npz file but another kind of zip; save the arrays with np.savez")
    return {member.filename.removesuffix(".npy"): _read_npy_header(archive, member) for member in members}


@contextmanager
def _open_npy(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with archive.open(member) as file:
        try:
            yield file
        except (ValueError, TypeError, RecursionError, SyntaxError, tokenize.TokenError) as error:
            raise zipfile.BadZipFile from error  # NumPy raises any of these for a corrupt header


def _read_npy_header(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> StoredArray:
    with _open_npy(archive, member) as file:
        header = io.BytesIO(file.read(MAX_NPY_HEADER_BYTES))
        is_version_1 = npy.read_magic(header) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        shape, is_fortran_order, dtype = read_header(header)
    if dtype.hasobject:
        raise InputError("it contains pickled objects, which could run code; save plain arrays instead")
    if math.prod(shape) * dtype.itemsize != member.file_size - header.tell():
        raise EOFError
    return StoredArray(shape, dtype, functools.partial(_read_npy, archive, member), is_fortran_order)


def _read_npy(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with _open_npy(archive, member) as file:
        return npy.read_array(file, allow_pickle=False)
