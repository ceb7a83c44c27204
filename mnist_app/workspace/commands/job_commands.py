"""Commands with which the scheduler and maintenance update runs."""

from dataclasses import replace
from typing import Any

from mnist_app.workspace.commands.run_commands import delete_run, update_runs
from mnist_app.workspace.commands.training_commands import update_controls
from mnist_app.workspace.run import RunStatus
from mnist_app.workspace.state import Job, WorkspaceState
from mnist_app.workspace.sweep_job import SweepJob
from mnist_app.workspace.workspace import BoundCommand, SlowCommand


@SlowCommand
def publish_job(_: WorkspaceState, job: Job) -> BoundCommand:
    """Copy the job's progress into the state. Only the thread that holds `job` may dispatch this."""
    if isinstance(job, SweepJob):
        return lambda state: _publish_sweep(state, job)
    changes: dict[str, Any] = {"job": None if job.is_done else job}
    checkpoints = []
    if job.replay_target:  # The run shows its saved model until the replay reaches it.
        changes["source"] = job.replay_target[0]
    elif progress := job.progress:
        changes |= {"source": progress.model() if job.is_done else progress, "step": progress.step}
        changes |= {"step_count": progress.steps, "completed_steps": job.completed_steps}
        checkpoints = job.pop_checkpoints()

    def publish_run(state: WorkspaceState) -> WorkspaceState:
        if (run := next((run for run in state.retained_runs if run.job is job), None)) is None:
            return state
        if job.is_done and "source" not in changes:  # Initialization failed, so there are no weights.
            return delete_run(state, run.id, undoable=False)
        by_step = {checkpoint.step: checkpoint for checkpoint in (*run.checkpoints, *checkpoints)}
        return update_runs(state, [run.id], checkpoints=tuple(map(by_step.get, sorted(by_step))), **changes)

    return publish_run


def _publish_sweep(state: WorkspaceState, job: SweepJob) -> WorkspaceState:
    if state.sweep is None or state.sweep.job is not job:
        return state
    return replace(state, sweep=replace(state.sweep, result=job.progress, job=None if job.is_done else job))


def set_queue_position(state: WorkspaceState, job: Job, position: int) -> WorkspaceState:
    if state.sweep and state.sweep.job is job:
        return replace(state, sweep=replace(state.sweep, queue_position=position))
    return update_runs(
        state, [run.id for run in state.retained_runs if run.job is job], queue_position=position
    )


def suspend_run(state: WorkspaceState, job: Job) -> WorkspaceState:
    """Release the memory of a paused run's job. Resuming replays its steps, which gives the same weights."""
    run = next((run for run in state.retained_runs if run.job is job), None)
    if run is None or run.job is None or job in state.jobs or run.is_initializing:
        return state
    replay = run.job.create_replay(run.model, run.step)
    return update_runs(state, [run.id], source=run.model, job=replay, is_suspended=True)


def drop_checkpoint(state: WorkspaceState, run_id: int) -> WorkspaceState:
    """Drop the checkpoint whose neighbors are closest together, but never the first or the last."""
    run = next((run for run in state.retained_runs if run.id == run_id), None)
    if run is None or len(checkpoints := run.checkpoints) < 3:
        return state
    positions = [len(checkpoint.curves) for checkpoint in checkpoints]
    index = min(range(1, len(positions) - 1), key=lambda index: positions[index + 1] - positions[index - 1])
    return update_runs(state, [run_id], checkpoints=checkpoints[:index] + checkpoints[index + 1 :])


def forget_deleted_runs(state: WorkspaceState) -> WorkspaceState:
    return replace(state, deleted_runs=()) if state.deleted_runs else state


def pause_unattended_runs(state: WorkspaceState) -> WorkspaceState:
    for run in state.user_runs:
        if run.status == RunStatus.TRAINING:
            message = f"{run.name} was paused while the page was away. Press Resume to continue."
            state = update_controls(state, [run], paused=True).add_notification(message)
    return state
