"""Data for the slider that shows a run's progress and rewinds it."""

from typing import TypedDict

from mnist_app.workspace.state import WorkspaceState


class TimelineData(TypedDict):
    status: str
    checkpointSteps: list[int]
    rewindStep: int | None
    latestStep: int
    maxStep: int


def build_timeline(state: WorkspaceState) -> TimelineData:
    run = state.run
    return TimelineData(
        status=_format_status(state),
        checkpointSteps=[checkpoint.step for checkpoint in run.checkpoints],
        rewindStep=state.rewind_step,
        latestStep=run.step,
        maxStep=max(run.step_count, run.step) if run.job else run.step,
    )


def _format_status(state: WorkspaceState) -> str:
    run, step, settings = state.run, state.displayed_step, state.run.source.settings
    if run.is_builtin or run.fine_tuning or not settings or not (run.job or run.source.curves):
        return ""
    if run.queue_position and run.is_runnable:
        return f"Queued · number {run.queue_position:,} in line"
    text = f"{run.status if state.rewind_step is None else 'Rewound'} · step {step:,}"
    if not run.step_count:
        return text
    epoch = step / run.step_count * settings.epochs
    return f"{text} of {run.step_count:,}" + (f" · epoch {epoch:,.1f}" if epoch >= 0.1 else "")
