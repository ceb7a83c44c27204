"""Group commit: requests that must wait for the disk share one save of their workspace."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

from mnist_app.server.registry import WorkspaceRecord, WorkspaceRegistry

# The delay after a save, as a multiple of its duration. A longer one leaves more processor time to training
# and to the wall, but makes the requests wait longer.
SAVE_DELAY_FACTOR = 3
MAX_SAVE_DELAY_SECONDS = 1.0


class SaveQueue:
    def __init__(self, registry: WorkspaceRegistry) -> None:
        self._registry, self._executor = registry, ThreadPoolExecutor(1, "save")
        self._queued_saves: dict[WorkspaceRecord, Future[bool]] = {}  # those that have not started
        self._lock = threading.Lock()
        self._next_save_time = 0.0

    def request_save(self, record: WorkspaceRecord) -> Future[bool]:
        """Return a future for whether all changes that were dispatched before this call are on disk."""
        with self._lock:
            if record not in self._queued_saves:
                self._queued_saves[record] = self._executor.submit(self._save_record, record)
            return self._queued_saves[record]

    def _save_record(self, record: WorkspaceRecord) -> bool:
        time.sleep(max(0, self._next_save_time - time.monotonic()))
        with self._lock:
            del self._queued_saves[record]
        start_time = time.monotonic()
        is_saved = self._registry.save_workspace(record)
        delay = min(SAVE_DELAY_FACTOR * (time.monotonic() - start_time), MAX_SAVE_DELAY_SECONDS)
        self._next_save_time = time.monotonic() + delay
        return is_saved
