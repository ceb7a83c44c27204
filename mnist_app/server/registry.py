"""The workspaces in memory. Each browser tab holds the secret key to one of them.

A Streamlit session ends with its connection. A workspace outlives it, here and on disk. Its id is the hash of
its key, so a workspace that is opened by id gets a temporary key, `id:token`, that only its record accepts.
"""

import contextlib
import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from mnist_app.persistence.directory import IndexVersion, WorkspaceDirectory
from mnist_app.persistence.restore import restore_state
from mnist_app.persistence.schema import StoredIndex
from mnist_app.persistence.snapshot import Snapshot, create_snapshot
from mnist_app.persistence.store import (
    SavedWorkspace,
    StorageLimitError,
    WorkspaceStore,
    get_workspace_id,
    summarize_index,
)
from mnist_app.workspace.canvas import CanvasContent
from mnist_app.workspace.room import generate_room_code
from mnist_app.workspace.state import WorkspaceConfig, WorkspaceState
from mnist_app.workspace.workspace import Workspace
from mnist_core import InputError

INACTIVITY_TIMEOUT_SECONDS = 90.0  # Must exceed the heartbeat interval, which browsers stretch to a minute.
COPY_MESSAGE = "This is a copy of the work in another {}. From here on they are separate."

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class WorkspaceRecord:
    """A workspace with the server's bookkeeping for it."""

    key: str
    directory: WorkspaceDirectory
    workspace: Workspace
    last_seen: float
    session_id: str = ""  # the Streamlit session that displays it
    saved_index: StoredIndex | None = None  # what is on disk
    saved_version: IndexVersion | None = None  # differs from the directory's if another process changed it
    saved_canvas: CanvasContent = field(default_factory=CanvasContent)
    saved_revision: int = -1
    last_save_attempt: float = -math.inf
    has_save_failed: bool = False
    save_lock: threading.RLock = field(default_factory=threading.RLock)  # guards `directory` and `saved_*`

    @property
    def workspace_id(self) -> str:
        return self.directory.workspace_id

    @property
    def has_unsaved_canvas(self) -> bool:
        state = self.workspace.state
        return not state.kiosk and state.canvas.content is not self.saved_canvas

    @property
    def is_costly_to_evict(self) -> bool:
        """Eviction loses checkpoints and the loaded dataset, which are not saved."""
        return self.workspace.state.has_work or self.workspace.state.custom_dataset is not None


class WorkspaceRegistry:
    def __init__(
        self,
        config: WorkspaceConfig,
        store: WorkspaceStore,
        clock: Callable[[], float],
        on_jobs_change: Callable[[WorkspaceState], None],
    ) -> None:
        self.config, self.store, self.clock, self._on_jobs_change = config, store, clock, on_jobs_change
        self._records: dict[str, WorkspaceRecord] = {}  # by workspace id
        self._lock = threading.RLock()  # held while a record is added or removed; precedes any `save_lock`
        self._blank_index = create_snapshot(WorkspaceState.create(config)).contents

    # Finding

    @property
    def records(self) -> list[WorkspaceRecord]:
        return list(self._records.values())

    def find_record(self, key: str) -> WorkspaceRecord | None:
        """Return the record if it is in memory, and mark it as active."""
        record = self._records.get(key.partition(":")[0])
        if record := record if record and record.key == key else self._records.get(get_workspace_id(key)):
            record.last_seen = self.clock()
        return record

    def find_record_by_id(self, workspace_id: str) -> WorkspaceRecord | None:
        return self._records.get(workspace_id)

    def find_room_record(self, code: str) -> WorkspaceRecord | None:
        """Return the workspace that holds the room, without marking it as active. May read from disk."""

        def find_in_memory() -> WorkspaceRecord | None:
            rooms = ((record.workspace.state.room, record) for record in self.records)
            return next((record for room, record in rooms if room and room.code == code), None)

        if (record := find_in_memory()) or (saved := self.store.find_room(code)) is None:
            return record
        with self._lock:
            directory = self.store.open_directory(saved.workspace_id)
            if not (saved.workspace_id in self._records or find_in_memory()) and _lock_if_saved(directory):
                record = self._load_record(directory, _generate_temporary_key(saved.workspace_id))
                record.last_seen -= INACTIVITY_TIMEOUT_SECONDS + 1
            return find_in_memory()

    def has_record(self, record: WorkspaceRecord) -> bool:
        """Return whether `record` is in memory. Blocks until a running save or eviction finishes."""
        with record.save_lock:
            return self._records.get(record.workspace_id) is record

    def is_inactive(self, record: WorkspaceRecord) -> bool:
        return self.clock() - record.last_seen > INACTIVITY_TIMEOUT_SECONDS

    def list_evictable_records(self) -> list[WorkspaceRecord]:
        inactive_records = filter(self.is_inactive, self.records)
        return sorted(inactive_records, key=lambda record: (record.is_costly_to_evict, record.last_seen))

    def list_saved_work(self, workspace_ids: Collection[str] | None = None) -> list[SavedWorkspace]:
        """Return those of `workspace_ids`, or of all workspaces, that hold work, newest first."""
        if workspace_ids is None:
            entries = {saved.workspace_id: saved for saved in self.store.list_workspaces()}
        else:
            found = filter(None, map(self.store.find_workspace, workspace_ids))
            entries = {saved.workspace_id: saved for saved in found}
        for record in self.records:  # Work that is not on disk yet must be reachable too.
            state, workspace_id = record.workspace.state, record.workspace_id
            is_listed = workspace_ids is None or workspace_id in workspace_ids
            is_saved = not record.has_save_failed and record.saved_index and record.saved_index.has_work
            if is_listed and state.has_work and not state.kiosk and not is_saved:
                index = create_snapshot(state).contents
                entries[workspace_id] = summarize_index(workspace_id, index, time.time())
        work = (saved for saved in entries.values() if saved.has_work)
        return sorted(work, key=lambda saved: saved.saved_at, reverse=True)

    # Opening

    def open_record(self, key: str) -> WorkspaceRecord:
        """Return the workspace from memory or disk, or create it."""
        with self._lock:
            if record := self.find_record(key):
                record.key = key  # It may have been opened by id.
                return record
            return self._load_record(self.store.open_directory(get_workspace_id(key)), key)

    def open_record_by_id(self, workspace_id: str) -> WorkspaceRecord:
        """Open a workspace without its key. The caller must check that the user may see all saved work."""
        with self._lock:
            if record := self._records.get(workspace_id):
                record.last_seen = self.clock()
                return record
            directory = self.store.open_directory(workspace_id)
            return self._load_record(directory, _generate_temporary_key(workspace_id))

    def _load_record(self, directory: WorkspaceDirectory, key: str) -> WorkspaceRecord:
        """Work that is damaged, or open in another server, is left untouched and opens under a new key."""
        state, index, is_intact = WorkspaceState.create(self.config), None, True
        is_available = _lock_if_saved(directory)
        version = directory.get_version()
        try:
            if index := directory.read_index():
                directory.mark_used()
                state = replace(state, client_id=index.page)
                state, is_intact = restore_state(state, index, directory.read_file)
        except (OSError, ValueError) as error:
            logger.warning("Could not open saved work: %s", error)
            cause = error if isinstance(error, InputError) else "its files are damaged"
            state, is_intact = state.add_notification(f"Your saved work could not be opened: {cause}."), False
        if not is_available:
            return self._add_record(_renew_room_code(state).add_notification(COPY_MESSAGE.format("server")))
        if not is_intact:
            directory.release_lock()
            return self._add_record(state)
        record = WorkspaceRecord(key, directory, Workspace(state, self._on_jobs_change), self.clock())
        record.saved_index, record.saved_version, record.saved_canvas = index, version, state.canvas.content
        return self._register_record(record)

    def copy_record(self, original: WorkspaceRecord) -> WorkspaceRecord:
        """Copy a workspace under a new key, for a second tab."""
        source, state = original.workspace.state, WorkspaceState.create(self.config)
        try:
            self.config.check_memory(sum(run.base_bytes for run in source.user_runs))
        except InputError:
            message = "The server has no memory for a copy of your work. It is in your other tab."
        else:
            index, files = create_snapshot(source)
            state, _ = restore_state(
                replace(state, custom_dataset=source.custom_dataset), index, lambda name: files[name]()
            )
            state, message = _renew_room_code(state), COPY_MESSAGE.format("tab")
        return self._add_record(replace(state, notification=message))

    def _add_record(self, state: WorkspaceState) -> WorkspaceRecord:
        directory = self.store.open_directory(get_workspace_id(key := generate_key()))
        workspace = Workspace(state, self._on_jobs_change)
        return self._register_record(WorkspaceRecord(key, directory, workspace, self.clock()))

    def _register_record(self, record: WorkspaceRecord) -> WorkspaceRecord:
        self._records[record.workspace_id] = record
        self._on_jobs_change(record.workspace.state)
        return record

    # Saving

    def save_workspace(self, record: WorkspaceRecord, include_canvas: bool = True) -> bool:
        """Save any changes, and return whether the current state is on disk. Any thread may call this.

        Unless `include_canvas`, a change to only the canvas is left for a later call.
        """
        with record.save_lock:
            if not self.has_record(record):
                return False
            state = record.workspace.state
            if state.kiosk or state.revision == record.saved_revision:
                return True
            snapshot, save_error = create_snapshot(state), ""
            saved_index = record.saved_index or self._blank_index.model_copy(update={"page": state.client_id})
            if snapshot.contents != saved_index:
                if not include_canvas and snapshot.contents == saved_index.model_copy(
                    update={"canvas": snapshot.contents.canvas}
                ):
                    return False
                record.last_save_attempt = self.clock()
                try:
                    self._write_snapshot(record, snapshot)
                except (OSError, InputError) as error:
                    save_error = _describe_save_error(error)
            record.has_save_failed = bool(save_error)
            if not save_error:
                record.saved_revision, record.saved_canvas = state.revision, state.canvas.content
            record.workspace.dispatch(_set_save_error, save_error)
            return not save_error

    def _write_snapshot(self, record: WorkspaceRecord, snapshot: Snapshot) -> None:
        if not (record.directory.acquire_lock() and record.directory.get_version() == record.saved_version):
            self._move_to_new_key(record)
            record.directory.acquire_lock()
        saved_names = record.saved_index.file_names if record.saved_index else ()
        self.store.write_snapshot(record.directory, snapshot, saved_names)
        record.saved_index, record.saved_version = snapshot.contents, record.directory.get_version()

    def _move_to_new_key(self, record: WorkspaceRecord) -> None:
        """Leave the directory to the process that has locked or changed it."""
        old_directory, key = record.directory, generate_key()
        old_directory.release_lock()
        record.key, record.directory = key, self.store.open_directory(get_workspace_id(key))
        record.saved_index = record.saved_version = None
        self._records[record.workspace_id] = record
        del self._records[old_directory.workspace_id]
        if old_directory.get_version():
            record.workspace.dispatch(WorkspaceState.add_notification, COPY_MESSAGE.format("server"))

    def update_lock(self, record: WorkspaceRecord) -> None:
        """Hold the directory's lock only while a page is open, so that other processes can use it later."""
        with record.save_lock:
            if record.saved_version is None or not self.has_record(record):
                return
            is_outdated = not record.directory.is_locked and (
                record.directory.get_version() != record.saved_version
            )
            if not self.is_inactive(record):
                if not is_outdated:
                    _lock_if_saved(record.directory)
                return
            record.directory.release_lock()
        if is_outdated:  # Another process changed or deleted it, so the next visit must read the disk.
            self.evict_workspace(record)

    # Removing

    def delete_workspace(self, workspace_id: str) -> bool:
        """Return False, and delete nothing, if another server has the workspace open."""
        with self._lock:
            if (record := self._records.get(workspace_id)) is None:
                return self.store.delete_workspace(self.store.open_directory(workspace_id))
            with record.save_lock:
                if is_deleted := self.store.delete_workspace(record.directory):
                    self._remove_record(record)
                return is_deleted

    def evict_workspace(self, record: WorkspaceRecord) -> None:
        """Remove an inactive workspace from memory, unless that would lose unsaved work."""
        with self._lock, record.save_lock:
            if not (self.has_record(record) and self.is_inactive(record)):
                return
            if self.save_workspace(record) or not record.workspace.state.has_work:
                record.directory.mark_used()
                self._remove_record(record)

    def close_workspace(self, record: WorkspaceRecord) -> None:
        """Save a workspace for the last time, and remove it from memory even if that fails."""
        with self._lock, record.save_lock:
            if self.has_record(record):
                self.save_workspace(record)
                self._remove_record(record)

    def _remove_record(self, record: WorkspaceRecord) -> None:
        del self._records[record.workspace_id]
        record.directory.release_lock()
        # Streamlit may keep the closed page's callbacks, and so the workspace, for a long time.
        record.workspace.dispatch(lambda _: WorkspaceState.create(self.config))


def generate_key() -> str:
    return secrets.token_hex(16)


def _generate_temporary_key(workspace_id: str) -> str:
    return f"{workspace_id}:{generate_key()}"


def _lock_if_saved(directory: WorkspaceDirectory) -> bool:
    """Return False only if another process holds the lock. A read-only disk has none, and can be read."""
    with contextlib.suppress(OSError):
        return directory.get_version() is None or directory.acquire_lock()
    return True


def _renew_room_code(state: WorkspaceState) -> WorkspaceState:
    """Phones must keep sending their drawings to the original of a copied room."""
    return replace(state, room=state.room and replace(state.room, code=generate_room_code()))


def _describe_save_error(error: OSError | InputError) -> str:
    cause = error.__cause__ or error
    reason = cause.strerror if isinstance(cause, OSError) and cause.strerror else str(cause)
    if isinstance(error, StorageLimitError):
        return f"{reason}."
    return f"the server's disk reports “{reason}”. Free some space or check the data directory's permissions."


def _set_save_error(state: WorkspaceState, save_error: str) -> WorkspaceState:
    save_error = save_error if state.has_work else ""
    return state if save_error == state.save_error else replace(state, save_error=save_error)
