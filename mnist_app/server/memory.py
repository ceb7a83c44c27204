"""One memory budget for all workspaces. A finished run is never discarded to meet it.

Part of it is set aside for jobs (see `job_queue.py`). `check_memory` only reads, so a command can call it
under its workspace's lock. It admits what fits without the reclaimable memory, which maintenance then frees.
"""

from mnist_app.server.job_queue import JOB_BUDGET_BYTES, count_job_bytes, list_started_jobs
from mnist_app.server.registry import WorkspaceRecord, WorkspaceRegistry
from mnist_app.workspace.commands.job_commands import drop_checkpoint, forget_deleted_runs
from mnist_core import InputError

BUDGET = 600_000_000  # bytes
MAX_RUN_BYTES = 100_000_000
USEFUL_CHECKPOINT_COUNT = 12  # With fewer the timeline jumps, so inactive workspaces are evicted first.
MIN_CHECKPOINT_COUNT = 2


def count_used_bytes(registry: WorkspaceRegistry) -> int:
    jobs = (job for record in registry.records for job in list_started_jobs(record.workspace.state))
    stored_bytes = sum(map(_count_workspace_bytes, registry.records))
    return stored_bytes + count_job_bytes(jobs) + sum(registry.config.reservations.copy().values())


def _count_workspace_bytes(record: WorkspaceRecord) -> int:
    return record.workspace.state.count_bytes(include_reclaimable=True)


def check_memory(registry: WorkspaceRegistry, required_bytes: int) -> None:
    pinned_bytes = sum(registry.config.reservations.copy().values())
    for record in registry.records:
        if not registry.is_inactive(record) or record.workspace.state.save_error:
            pinned_bytes += record.workspace.state.count_bytes()
    if pinned_bytes + required_bytes > BUDGET - JOB_BUDGET_BYTES:
        raise InputError(
            "The server's memory is full just now. Delete some runs or data, or try again later."
        )


def free_memory(registry: WorkspaceRegistry) -> None:
    """Release the least valuable things first, and the largest user's first, until the budget is met."""
    for record in registry.records:
        for run in record.workspace.state.retained_runs:
            excess_count = -((MAX_RUN_BYTES - run.total_bytes) // max(1, run.bytes_per_checkpoint))
            for _ in range(min(excess_count, len(run.checkpoints) - USEFUL_CHECKPOINT_COUNT)):
                record.workspace.dispatch(drop_checkpoint, run.id)
    _drop_checkpoints(registry, USEFUL_CHECKPOINT_COUNT)
    for record in registry.list_evictable_records():
        if count_used_bytes(registry) <= BUDGET:
            return
        registry.evict_workspace(record)
    _drop_checkpoints(registry, MIN_CHECKPOINT_COUNT)
    for record in sorted(registry.records, key=_count_workspace_bytes, reverse=True):
        if count_used_bytes(registry) <= BUDGET:
            return
        record.workspace.dispatch(forget_deleted_runs)


def _drop_checkpoints(registry: WorkspaceRegistry, min_count: int) -> None:
    """Thin the largest workspace's largest run, until the budget is met or all are down to `min_count`."""
    if (excess_bytes := count_used_bytes(registry) - BUDGET) <= 0:
        return
    sizes = {record: _count_workspace_bytes(record) for record in registry.records}
    while excess_bytes > 0 and sizes:
        record = max(sizes, key=sizes.__getitem__)
        if runs := [run for run in record.workspace.state.retained_runs if len(run.checkpoints) > min_count]:
            run = max(runs, key=lambda run: run.total_bytes)
            record.workspace.dispatch(drop_checkpoint, run.id)
            sizes[record] -= run.bytes_per_checkpoint
            excess_bytes -= run.bytes_per_checkpoint
        else:
            del sizes[record]
