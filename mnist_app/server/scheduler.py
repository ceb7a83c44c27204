"""The worker threads that train. They serve workspaces round-robin, however many jobs each one has."""

import contextlib
import os
import sys
import threading

from mnist_app.server.error_logging import log_exceptions, report_error
from mnist_app.server.job_queue import JobQueue
from mnist_app.server.registry import WorkspaceRecord, WorkspaceRegistry
from mnist_app.server.throttle import MAX_SUBMISSION_IDLE_RATIO, Throttle
from mnist_app.workspace.commands.job_commands import publish_job
from mnist_app.workspace.state import Job, WorkspaceState
from mnist_core.parallel import WORKER_COUNT, use_thread_pool

TIME_SLICE_SECONDS = 0.03  # A shorter slice is fairer, but switches more often.
# While its owner's pen is down, a job idles this many times as long as it worked. With fewer than four cores,
# the answers would otherwise queue behind training.
PEN_IDLE_RATIO = 2 * max(0, 4 - WORKER_COUNT)
WORKER_NICENESS = 5  # Requests then take priority, and training gets all the processor time that they leave.
MAX_IDLE_SECONDS = 1.0
PEN_TIMEOUT_SECONDS = 1.0  # The page may have been closed during a stroke.


class Scheduler:
    def __init__(self, registry: WorkspaceRegistry, throttle: Throttle) -> None:
        self._registry, self._throttle = registry, throttle
        self._condition = threading.Condition()
        self._queue = JobQueue(registry)
        self._runnable_count = 0
        self._running_jobs: set[Job] = set()
        self._last_slice_times: dict[WorkspaceRecord | Job, float] = {}
        self._wake_times: dict[Job, float] = {}

    def start_workers(self) -> None:
        for _ in range(WORKER_COUNT):
            threading.Thread(target=self._run_worker, name="training", daemon=True).start()

    def handle_jobs_change(self, state: WorkspaceState) -> None:
        with self._condition:
            for job, controls in state.jobs.items():
                self._wake_times.pop(job, None)
                if controls.stopping:
                    job.interrupt()
            self._condition.notify_all()

    def _run_worker(self) -> None:
        if sys.platform == "linux":  # Only there does a thread have a priority of its own.
            with contextlib.suppress(OSError):
                os.nice(WORKER_NICENESS)
        while True:
            with log_exceptions("Scheduling a job"):
                self._run_next_slice()

    def _run_next_slice(self) -> None:
        with self._condition:
            while isinstance(claim := self.claim_job(), float):
                self._condition.wait(claim)
            use_thread_pool.set(self._runnable_count < WORKER_COUNT)
        self.run_time_slice(*claim)

    def claim_job(self) -> tuple[WorkspaceRecord, Job] | float:
        """Claim the job that has waited longest, or return the seconds to wait for one."""
        now, records = self._registry.clock(), self._registry.records
        self._queue.admit_jobs(self._running_jobs)
        pending = [
            (record, job) for record in records for job in record.workspace.state.jobs if job.is_started
        ]
        times, self._runnable_count = self._last_slice_times, len(pending)
        self._last_slice_times = times = {key: times.get(key, -1.0) for pair in pending for key in pair}
        self._wake_times = {job: wake_time for job, wake_time in self._wake_times.items() if wake_time > now}
        busy_jobs = self._running_jobs | self._wake_times.keys()
        if not (ready := [(record, job) for record, job in pending if job not in busy_jobs]):
            return min(self._wake_times.values(), default=now + MAX_IDLE_SECONDS) - now
        # The sweep of a page that has gone away gets only the time that nobody else needs.
        record, job = min(
            ready, key=lambda pair: (self._registry.is_inactive(pair[0]), *map(times.get, pair))
        )
        times[record] = times[job] = now
        self._running_jobs.add(job)
        return record, job

    def run_time_slice(self, record: WorkspaceRecord, job: Job) -> None:
        """Advance a claimed job and publish its progress."""
        clock, workspace = self._registry.clock, record.workspace
        start, delay, controls = clock(), None, None
        self._throttle.training.add_event(record.key)
        try:
            while (controls := workspace.state.jobs.get(job)) and (
                delay := job.advance(controls, clock())
            ) == 0:
                if clock() - start >= TIME_SLICE_SECONDS:
                    break
        except Exception as error:  # The thread must survive to serve other jobs.
            job.abort()
            message = f"Training stopped: {report_error(error, 'A training step')}"
            workspace.dispatch(WorkspaceState.add_notification, message)
        state = workspace.dispatch(publish_job, job)

        elapsed = clock() - start
        idle_ratio = min(self._throttle.queued_submission_count, MAX_SUBMISSION_IDLE_RATIO)
        if state.canvas.active_stroke and clock() - record.last_seen < PEN_TIMEOUT_SECONDS:
            idle_ratio += PEN_IDLE_RATIO
        with self._condition:
            self._running_jobs.discard(job)
            if workspace.state.jobs.get(job) is not controls:  # `delay` was computed for the old controls.
                delay = None
            if delay := max(delay or 0, min(MAX_IDLE_SECONDS, idle_ratio * elapsed)):
                # With this minimum delay, a paced run takes several steps per slice.
                self._wake_times[job] = clock() + max(delay, TIME_SLICE_SECONDS / 3)
