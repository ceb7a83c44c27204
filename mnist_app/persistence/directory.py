"""One workspace's directory: its files, and the lock that gives one process the right to change them."""

import contextlib
import os
import re
from collections.abc import Collection
from pathlib import Path

import filelock

from mnist_app.persistence.schema import StoredIndex, parse_index

INDEX_FILE_NAME, LOCK_FILE_NAME = "index.json", ".lock"
DATA_FILE_NAME = re.compile(  # A file with any other name is not the app's, and is never deleted.
    r"run-\d+-step-\d+-[a-z]+\.npz|parent-\d+\.npz|room-[0-9A-Z]+-\d+-[0-9a-f]+\.npy"
    r"|drawings-[0-9a-f]{12}\.csv|canvas-[0-9a-f]{12}\.(json|npz)"
    r"|\.[0-9a-f]{16}\.tmp"  # from an interrupted `write_atomically`
)

type IndexVersion = tuple[int, int, int]  # modification time in nanoseconds, inode and size


class WorkspaceDirectory:
    def __init__(self, path: Path) -> None:
        self.path, self.workspace_id = path, path.name
        self._lock: filelock.BaseFileLock | None = None

    @property
    def is_locked(self) -> bool:
        """Whether this object holds the lock."""
        return self._lock is not None

    def acquire_lock(self) -> bool:
        """Return False if another process holds the lock. The system releases it when a process ends."""
        if self._lock is None:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.mkdir(exist_ok=True)
            lock = filelock.FileLock(self.path / LOCK_FILE_NAME, thread_local=False, blocking=False)
            with contextlib.suppress(filelock.Timeout):
                lock.acquire()
                self._lock = lock
        return self.is_locked

    def release_lock(self) -> None:
        if lock := self._lock:
            self._lock = None
            lock.release()

    def get_version(self) -> IndexVersion | None:
        """Return a value that changes with every save, or None if nothing is saved."""
        try:
            status = (self.path / INDEX_FILE_NAME).stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_ino, status.st_size

    def read_index(self) -> StoredIndex | None:
        try:
            return parse_index(self.read_file(INDEX_FILE_NAME))
        except FileNotFoundError, NotADirectoryError:
            return None

    def read_file(self, name: str) -> bytes:
        return (self.path / Path(name).name).read_bytes()

    def measure_data_files(self) -> dict[str, int]:
        """Return the size in bytes of each file that the app wrote, apart from the index, by name."""
        sizes = {}
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.path) as entries:
            for entry in entries:
                with contextlib.suppress(FileNotFoundError):
                    if DATA_FILE_NAME.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                        sizes[entry.name] = entry.stat().st_size
        return sizes

    def mark_used(self) -> None:
        with contextlib.suppress(OSError):
            os.utime(self.path)

    def delete_data_files(self, keep: Collection[str] = ()) -> None:
        for name in self.measure_data_files().keys() - keep:
            with contextlib.suppress(OSError):  # Windows cannot delete an open file. The next save retries.
                (self.path / name).unlink()

    def delete_workspace(self) -> bool:
        """Delete the app's files, and the directory if it is then empty. Return False if it is locked."""
        if not self.acquire_lock():
            return False
        try:
            self.delete_data_files()
            (self.path / INDEX_FILE_NAME).unlink(missing_ok=True)
        finally:
            self.release_lock()
        with contextlib.suppress(OSError):
            (self.path / LOCK_FILE_NAME).unlink(missing_ok=True)
            self.path.rmdir()
        return True
