"""All saved workspaces: a catalog of their directories, and the limits on their size."""

import errno
import hashlib
import math
import os
import re
import threading
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import platformdirs

from mnist_app.formatting import format_count
from mnist_app.persistence.directory import INDEX_FILE_NAME, IndexVersion, WorkspaceDirectory
from mnist_app.persistence.schema import StoredIndex
from mnist_app.persistence.snapshot import Snapshot
from mnist_core.files import MB, write_atomically

MAX_STORE_BYTES = 2000 * MB
MAX_WORKSPACE_BYTES = 400 * MB  # 50 runs of 1,024 units take 165 MB, or twice that if all are fine-tuned.
RESERVED_BYTES = 200 * MB  # the last part of MAX_STORE_BYTES, which only small workspaces may use
SMALL_WORKSPACE_BYTES = 10 * MB
SCAN_INTERVAL_SECONDS = 30.0  # how long another process's changes can go unnoticed
FULL_SCAN_INTERVAL_SECONDS = 1.0  # the same, before a save is rejected
WORKSPACE_ID = re.compile("[0-9a-f]{32}")


class StorageLimitError(OSError):
    """A save would exceed a limit. `strerror` tells the user what to do."""


class SavedWorkspace(NamedTuple):
    workspace_id: str
    saved_at: float  # POSIX time
    description: str
    has_work: bool
    room_code: str = ""
    byte_count: int = 0
    version: IndexVersion | None = None
    is_readable: bool = True


def get_default_root() -> Path:
    base = os.environ.get("DIGIT_LAB_DATA") or platformdirs.user_data_dir("digit-lab", appauthor=False)
    return Path(base) / "work"


def get_workspace_id(key: str) -> str:
    """Return the directory's name. It is a hash, so a key cannot be recovered from the disk."""
    return hashlib.sha256(key.encode()).hexdigest()[:32]


def summarize_index(workspace_id: str, index: StoredIndex, saved_at: float) -> SavedWorkspace:
    parts = []
    if names := [run.name for run in index.runs]:
        examples = ", ".join(names) if len(names) <= 2 else f"latest: {names[-1]}"
        parts.append(f"{format_count(len(names), 'run')} ({examples})")
    parts += ["labelled drawings"] if index.drawings else []
    parts += ["a sweep"] if index.sweep else []
    parts += [f"room {index.room.code}"] if index.room else []
    description = ", ".join(parts) or "only the canvas and settings"
    room_code = index.room.code if index.room else ""
    return SavedWorkspace(workspace_id, saved_at, description, index.has_work, room_code)


class WorkspaceStore:
    def __init__(self, root: Path, retention_days: int | None = None) -> None:
        """With `retention_days`, `delete_expired` deletes the workspaces that were unused for that long."""
        self.root, self.retention_days = root, retention_days
        self._catalog: dict[str, SavedWorkspace] = {}
        self._scan_lock, self._last_scan = threading.Lock(), -math.inf

    def get_directory(self, key: str) -> Path:
        return self.root / get_workspace_id(key)

    def open_directory(self, workspace_id: str) -> WorkspaceDirectory:
        if not WORKSPACE_ID.fullmatch(workspace_id):
            raise ValueError(f"workspace_id must be 32 hexadecimal digits, got {workspace_id!r}")
        return WorkspaceDirectory(self.root / workspace_id)

    def list_workspaces(self, max_age_seconds: float = 0) -> list[SavedWorkspace]:
        """Return the catalog, newest first. Scan the disk unless that was done within `max_age_seconds`."""
        self._refresh_catalog(max_age_seconds)
        return sorted(self._catalog.copy().values(), key=lambda saved: saved.saved_at, reverse=True)

    def find_room(self, code: str) -> SavedWorkspace | None:
        self._refresh_catalog(SCAN_INTERVAL_SECONDS)
        matches = [saved for saved in self._catalog.copy().values() if code and saved.room_code == code]
        return max(matches, key=lambda saved: saved.saved_at, default=None)

    def _refresh_catalog(self, max_age_seconds: float) -> None:
        with self._scan_lock:
            if time.monotonic() - self._last_scan >= max_age_seconds:
                names = {path.name for path in self.root.glob("*")} | self._catalog.copy().keys()
                for workspace_id in filter(WORKSPACE_ID.fullmatch, names):
                    self.find_workspace(workspace_id)
                self._last_scan = time.monotonic()

    def find_workspace(self, workspace_id: str) -> SavedWorkspace | None:
        """Update and return a catalog entry. A directory that the app did not write has none."""
        directory = self.open_directory(workspace_id)
        version, saved = directory.get_version(), self._catalog.get(workspace_id)
        if saved is None or saved.version != version:
            saved = _read_summary(directory, version) if version and not directory.path.is_symlink() else None
            if saved:
                self._catalog[workspace_id] = saved
            else:
                self._catalog.pop(workspace_id, None)
        return saved

    def write_snapshot(
        self, directory: WorkspaceDirectory, snapshot: Snapshot, saved_names: Collection[str] = ()
    ) -> None:
        """Write new files first and the index last, so that an interruption leaves a consistent state.

        The caller holds the directory's lock. `saved_names` are the files that its current index lists.
        """
        sizes = directory.measure_data_files()
        old_sizes = {name: size for name, size in sizes.items() if name in saved_names}
        old_byte_count = sum(old_sizes.values())
        byte_count = sum(size for name, size in old_sizes.items() if name in snapshot.files)
        try:
            for name, build_file in snapshot.files.items():
                if name not in old_sizes:
                    byte_count += len(content := build_file())
                    if byte_count > old_byte_count:  # A workspace may always shrink.
                        self._check_limits(directory.workspace_id, byte_count)
                    write_atomically(directory.path / name, content)
            index_json = snapshot.contents.model_dump_json(indent=1)
            write_atomically(directory.path / INDEX_FILE_NAME, index_json.encode())
        except Exception:
            directory.delete_data_files(keep=saved_names)
            raise
        directory.delete_data_files(keep=snapshot.files)
        self.find_workspace(directory.workspace_id)

    def _check_limits(self, workspace_id: str, byte_count: int) -> None:
        if byte_count > MAX_WORKSPACE_BYTES:
            cause = f"it takes more than the {MAX_WORKSPACE_BYTES // MB:,} MB that one tab may save"
            raise StorageLimitError(errno.ENOSPC, f"{cause}. Delete some runs on the Runs tab")
        limit = MAX_STORE_BYTES - (RESERVED_BYTES if byte_count > SMALL_WORKSPACE_BYTES else 0)
        for max_age_seconds in SCAN_INTERVAL_SECONDS, FULL_SCAN_INTERVAL_SECONDS:
            self._refresh_catalog(max_age_seconds)
            others = (saved for saved in self._catalog.copy().values() if saved.workspace_id != workspace_id)
            if sum(saved.byte_count for saved in others) + byte_count <= limit:
                return
        advice = (
            "Delete runs or older saved work, or ask the server's operator to run “digit-lab work delete”"
        )
        raise StorageLimitError(errno.ENOSPC, f"the space for saved work is used up. {advice}")

    def delete_workspace(self, directory: WorkspaceDirectory) -> bool:
        """Return False, and delete nothing, if another process has the workspace open."""
        if self.find_workspace(directory.workspace_id) is None:
            return True
        is_deleted = directory.delete_workspace()
        self.find_workspace(directory.workspace_id)
        return is_deleted

    def delete_expired(self) -> None:
        if self.retention_days is None:
            return
        for saved in self.list_workspaces():
            directory = self.open_directory(saved.workspace_id)
            unused_days = (time.time() - directory.path.stat().st_mtime) / (24 * 3600)
            if saved.is_readable and unused_days > self.retention_days:
                self.delete_workspace(directory)


def _read_summary(directory: WorkspaceDirectory, version: IndexVersion) -> SavedWorkspace | None:
    workspace_id, saved_at, sizes = directory.workspace_id, version[0] / 1e9, {}
    try:
        sizes = directory.measure_data_files()
        index = directory.read_index()
    except OSError, ValueError:
        index = None
    if index:
        saved = summarize_index(workspace_id, index, saved_at)
    elif sizes:
        description = "damaged, or saved by a newer Digit Lab"
        saved = SavedWorkspace(workspace_id, saved_at, description, has_work=True, is_readable=False)
    else:
        return None
    return saved._replace(byte_count=version[2] + sum(sizes.values()), version=version)
