"""The background thread that saves workspaces, enforces the memory budget and frees unused resources."""

import math
import time

from mnist_app.server.error_logging import log_exceptions
from mnist_app.server.memory import free_memory
from mnist_app.server.registry import INACTIVITY_TIMEOUT_SECONDS, WorkspaceRecord, WorkspaceRegistry
from mnist_app.server.uploads import UploadExpiry
from mnist_app.workspace.commands.job_commands import pause_unattended_runs
from mnist_app.workspace.state import Tab

MAINTENANCE_INTERVAL_SECONDS = 0.5  # At most this much work is lost if the server is killed.
MAX_CANVAS_SAVES = 3  # per interval, so that the cost of saving does not grow with the number of pens
EXPIRY_INTERVAL_SECONDS = 3600.0
TRAINING_SAVE_INTERVAL_SECONDS = 3.0
MAX_TRAINING_SAVES_PER_SECOND = 3  # over all workspaces; each save evaluates and writes the current weights
SAVE_RETRY_SECONDS = 5.0
EMPTY_EVICTION_SECONDS, EVICTION_SECONDS = 3600.0, 24 * 3600.0  # of inactivity, without and with work
MAX_INACTIVE_WORKSPACES = 100  # in memory; each holds a canvas and its undo history


def run_maintenance_loop(registry: WorkspaceRegistry) -> None:
    last_expiry, upload_expiry = -math.inf, UploadExpiry()
    while True:
        if registry.clock() - last_expiry > EXPIRY_INTERVAL_SECONDS:
            last_expiry = registry.clock()
            with log_exceptions("Deleting expired work"):
                delete_expired_workspaces(registry)
        time.sleep(MAINTENANCE_INTERVAL_SECONDS)
        run_maintenance(registry)
        with log_exceptions("Discarding uploads"):
            session_ids = {
                record.session_id for record in registry.records if record.workspace.state.tab == Tab.DATA
            }
            upload_expiry.discard_expired(registry.clock(), session_ids)


def run_maintenance(registry: WorkspaceRegistry) -> None:
    records = sorted(registry.records, key=lambda record: record.last_save_attempt)
    drawing_records = [record for record in records if record.has_unsaved_canvas]
    canvas_records = [record for record in drawing_records if not record.workspace.state.jobs][
        :MAX_CANVAS_SAVES
    ]
    training_count = sum(bool(record.workspace.state.jobs) for record in records)
    training_interval = max(TRAINING_SAVE_INTERVAL_SECONDS, training_count / MAX_TRAINING_SAVES_PER_SECOND)
    for record in records:
        with log_exceptions("Maintaining a workspace"):
            _maintain_workspace(registry, record, training_interval, include_canvas=record in canvas_records)
    with log_exceptions("Freeing memory"):
        free_memory(registry)
        for record in registry.list_evictable_records()[:-MAX_INACTIVE_WORKSPACES]:
            registry.evict_workspace(record)


def _maintain_workspace(
    registry: WorkspaceRegistry, record: WorkspaceRecord, training_interval: float, include_canvas: bool
) -> None:
    if registry.is_inactive(record):
        record.workspace.dispatch(pause_unattended_runs)
    state, now = record.workspace.state, registry.clock()
    save_interval = SAVE_RETRY_SECONDS if record.has_save_failed else training_interval if state.jobs else 0
    if now - record.last_save_attempt >= save_interval:
        # A workspace with jobs saves rarely in any case, so it does not wait for a turn as well.
        registry.save_workspace(record, include_canvas or bool(state.jobs))
    registry.update_lock(record)
    timeout = EVICTION_SECONDS if record.is_costly_to_evict else EMPTY_EVICTION_SECONDS
    if now - record.last_seen > (INACTIVITY_TIMEOUT_SECONDS if state.kiosk else timeout):
        registry.evict_workspace(record)


def delete_expired_workspaces(registry: WorkspaceRegistry) -> None:
    for record in registry.records:  # An open workspace is in use, however long ago it changed.
        record.directory.mark_used()
    registry.store.delete_expired()
