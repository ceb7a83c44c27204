"""Text that describes a run in the header, the charts and the table."""

from collections.abc import Collection, Sequence

from mnist_app.formatting import format_count
from mnist_app.workspace.run import Run, RunStatus
from mnist_app.workspace.state import WorkspaceState
from mnist_app.workspace.sweep_job import SweepRun
from mnist_core import Settings
from mnist_core.analysis.diagnosis import Finding, diagnose
from mnist_core.dataset import MNIST_NAME
from mnist_core.settings import SETTING_SPECS


def has_validation(run: Run) -> bool:
    return bool(run.source.settings and run.source.settings.validation)


def get_custom_dataset_name(run: Run) -> str:
    return "" if run.source.dataset_name == MNIST_NAME else run.source.dataset_name


def describe_modifications(state: WorkspaceState) -> list[str]:
    """Describe how `state.model` differs from the selected run's stored model."""
    phrases = [] if state.rewind_step is None else [f"rewound to step {state.displayed_step:,}"]
    if state.disabled_units:
        phrases.append(f"{format_count(len(state.disabled_units), 'unit')} switched off")
    return phrases


def format_status(owner: Run | SweepRun) -> str:
    return "Queued" if owner.queue_position and owner.status == RunStatus.TRAINING else owner.status


def format_run_option(state: WorkspaceState, run: Run) -> str:
    """Label `run` in the model list. An accuracy is shown only for an unmodified model, with its dataset."""
    if run.id == state.selected_run_id and describe_modifications(state):
        return f"{run.name} · {'units off' if state.disabled_units else 'rewound'}"
    parts = [run.name] if run.status == RunStatus.FINISHED else [run.name, format_status(run).lower()]
    if not run.job and (accuracy := run.model.accuracy) is not None:
        split = "validation" if has_validation(run) else ""
        images = ", ".join(filter(None, [split, get_custom_dataset_name(run)]))
        parts.append(f"{accuracy:.1%} on {images}" if images else f"{accuracy:.1%}")
    return " · ".join(parts)


def format_series_label(run: Run, runs: Sequence[Run]) -> str:
    """Label `run` in a chart, with any reason why its accuracy is not comparable with those of `runs`."""
    has_mixed_datasets = len({other.source.dataset_name for other in runs} - {""}) > 1
    qualifiers = [
        run.status.lower() if run.status in (RunStatus.STOPPED, RunStatus.DIVERGED) else "",
        "validation" if has_validation(run) and not all(map(has_validation, runs)) else "",
        get_custom_dataset_name(run) if has_mixed_datasets else "",
    ]
    return f"{run.name} ({', '.join(filter(None, qualifiers))})" if any(qualifiers) else run.name


def format_progress(run: Run) -> str:
    """Return the status and position of `run`, or "" if it has finished."""
    if run.status == RunStatus.FINISHED:
        return ""
    if not ((settings := run.source.settings) and run.source.curves):
        return format_status(run)
    epoch = run.source.curves[-1].epoch
    position = f"epoch {epoch:,.2f} of {settings.epochs:,}" if epoch >= 0.1 else f"step {run.step:,}"
    return f"{format_status(run)} at {position}"


def find_differing_settings(all_settings: Collection[Settings]) -> list[str]:
    return [name for name in SETTING_SPECS if len({getattr(settings, name) for settings in all_settings}) > 1]


def get_main_finding(state: WorkspaceState, run: Run) -> Finding | None:
    """Return the most serious diagnosis of a run that has ended."""

    def diagnose_run() -> Finding | None:
        dataset = state.find_dataset(run)
        return next(iter(diagnose(run.model, dataset.train_images if dataset else None)), None)

    return None if run.job else state.cache.get_or_compute(f"finding {run.id}", run.model, diagnose_run)
