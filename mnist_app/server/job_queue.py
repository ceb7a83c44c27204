"""Admission control: a job waits in a queue until its memory fits, and is never refused."""

from collections.abc import Collection, Hashable, Iterable

from mnist_app.server.registry import WorkspaceRecord, WorkspaceRegistry
from mnist_app.workspace.commands.job_commands import set_queue_position, suspend_run
from mnist_app.workspace.state import Job, WorkspaceState
from mnist_app.workspace.training_job import TrainingJob
from mnist_core.parallel import WORKER_COUNT

JOB_BUDGET_BYTES = 150_000_000
JOB_QUOTA_BYTES = 75_000_000  # for one workspace, which may always start its first job
MIN_RUNNING_WORKSPACES = 2 * WORKER_COUNT  # However large their jobs are, so that one cannot block the rest.


def list_started_jobs(state: WorkspaceState) -> list[Job]:
    jobs = [*(run.job for run in state.retained_runs), state.sweep.job if state.sweep else None]
    return [job for job in jobs if job and job.is_started]


def count_job_bytes(jobs: Iterable[Job]) -> int:
    own_bytes = 0
    shared_inputs: dict[Hashable, int] = {}
    for job in jobs:
        own_bytes += job.own_bytes
        shared_inputs |= job.shared_inputs
    return own_bytes + sum(shared_inputs.values())


class JobQueue:
    """Not thread-safe: the scheduler calls it under its own lock."""

    def __init__(self, registry: WorkspaceRegistry) -> None:
        self._registry = registry
        self._positions: dict[Job, int] = {}  # in order of arrival

    def admit_jobs(self, running_jobs: Collection[Job]) -> None:
        """Start the waiting jobs that fit, first come first served, and publish the others' positions."""
        records = self._registry.records
        owners = {
            job: record for record in records for job in record.workspace.state.jobs if not job.is_started
        }
        records = [
            record for record in records if not self._registry.is_inactive(record)
        ]  # others are evictable
        previous_positions, self._positions = self._positions, {}
        is_full = False  # Once a job does not fit, smaller ones must not overtake it forever.
        for job in filter(owners.__contains__, previous_positions | owners):
            owner = owners[job]
            controls = owner.workspace.state.jobs.get(job)
            if controls and controls.stopping:  # It ends at once.
                job.is_started = True
            elif not is_full and _fit_job(job, [owner], running_jobs, JOB_QUOTA_BYTES, 1):
                job.is_started = _fit_job(
                    job, records, running_jobs, JOB_BUDGET_BYTES, MIN_RUNNING_WORKSPACES
                )
                is_full = not job.is_started
            position = 0
            if not job.is_started:
                position = self._positions[job] = len(self._positions) + 1
            if position != previous_positions.get(job):
                owner.workspace.dispatch(set_queue_position, job, position)


def _fit_job(
    job: Job, records: list[WorkspaceRecord], running_jobs: Collection[Job], limit: int, min_workspaces: int
) -> bool:
    """Return whether `job` fits beside the jobs of `records`. Suspends paused runs, largest user first."""
    while True:
        started = {record: list_started_jobs(record.workspace.state) for record in records}
        if count_job_bytes([job, *(other for jobs in started.values() for other in jobs)]) <= limit:
            return True
        paused = [
            (record, other)
            for record, jobs in started.items()
            for other in jobs
            if isinstance(other, TrainingJob) and other.progress and not other.is_timed
            if other not in running_jobs and other not in record.workspace.state.jobs
        ]
        if not paused:
            busy_count = sum(
                any(other.is_started for other in record.workspace.state.jobs) for record in records
            )
            return busy_count < min_workspaces
        record, largest = max(paused, key=lambda pair: (count_job_bytes(started[pair[0]]), pair[1].own_bytes))
        if largest in list_started_jobs(record.workspace.dispatch(suspend_run, largest)):
            return False  # It was resumed meanwhile. The next call looks again.
