import errno
import io
import os
import stat
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from mnist_core import InputError, files
from mnist_core.files import MB, check_writable, open_source, open_zip, write_atomically


@pytest.fixture
def existing_path(tmp_path):
    path = tmp_path / "model.npz"
    path.write_bytes(b"old")
    return path


def read_directory(path):
    return [child.read_bytes() for child in path.iterdir()]


def make_zip():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.txt", "text")
    return file


def simulate_locked_target(monkeypatch, platform, failure_count):
    """Make the first `failure_count` renames fail on `platform`. Return the mock that replaces `sleep`."""
    original_replace, failures, sleep = Path.replace, iter(range(failure_count)), Mock()

    def replace(path, target):
        if next(failures, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied")
        return original_replace(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(files, "time", SimpleNamespace(sleep=sleep))
    return sleep


@pytest.mark.parametrize(
    ("failure", "expected_type"),
    [(KeyboardInterrupt, KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left"), InputError)],
)
def test_interrupted_write_leaves_the_old_file_intact(failure, expected_type, existing_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", Mock(side_effect=failure))
    with pytest.raises(expected_type):
        write_atomically(existing_path, b"new")
    assert read_directory(existing_path.parent) == [b"old"]


def test_failed_write_has_the_os_error_as_its_cause(existing_path, monkeypatch):
    failure = OSError(errno.ENOSPC, "No space left")
    monkeypatch.setattr(os, "fsync", Mock(side_effect=failure))
    with pytest.raises(InputError, match=r"model\.npz: No space left$") as raised:
        write_atomically(existing_path, b"new")
    assert raised.value.__cause__ is failure


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no POSIX permission bits")
@pytest.mark.parametrize("mode", [0o600, 0o666], ids=oct)
def test_write_preserves_permission_bits(mode, existing_path):
    existing_path.chmod(mode)
    write_atomically(existing_path, b"new")
    assert (existing_path.read_bytes(), stat.S_IMODE(existing_path.stat().st_mode)) == (b"new", mode)


def test_new_file_has_the_default_permission_bits(existing_path):
    write_atomically(existing_path.with_name("new.npz"), b"new")
    assert existing_path.with_name("new.npz").stat().st_mode == existing_path.stat().st_mode


def test_write_retries_a_locked_target_on_windows(existing_path, monkeypatch):
    sleep = simulate_locked_target(monkeypatch, "win32", failure_count=2)
    write_atomically(existing_path, b"new")
    assert (read_directory(existing_path.parent), sleep.call_count) == ([b"new"], 2)


@pytest.mark.parametrize(("platform", "failure_count"), [("win32", 100), ("linux", 1)])
def test_write_fails_when_no_retry_remains(platform, failure_count, existing_path, monkeypatch):
    simulate_locked_target(monkeypatch, platform, failure_count)
    with pytest.raises(InputError, match="Access is denied"):
        write_atomically(existing_path, b"new")
    assert read_directory(existing_path.parent) == [b"old"]


def test_check_writable_creates_no_file(tmp_path):
    check_writable(tmp_path / "model.npz")
    assert read_directory(tmp_path) == []


def test_open_zip_rejects_an_encrypted_member():
    content = bytearray(make_zip().getvalue())
    content[content.index(b"PK\x01\x02") + 8] |= 1  # the encryption flag in the central directory
    with pytest.raises(InputError, match="password"):
        open_zip(io.BytesIO(content), MB)


def test_programming_error_while_a_zip_is_open_is_not_reported_as_damage():
    with pytest.raises(TypeError, match="bug"), open_source(make_zip()) as file, open_zip(file, MB):
        raise TypeError("bug")
