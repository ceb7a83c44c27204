"""Commands for the ready-made experiments. Each shows a question, then its runs, then a conclusion."""

from dataclasses import replace
from enum import Enum, auto

from mnist_app.workspace.canvas import CanvasContent
from mnist_app.workspace.commands.canvas_commands import set_canvas_content
from mnist_app.workspace.commands.run_commands import add_runs, delete_run, select_run, update_runs
from mnist_app.workspace.commands.training_commands import create_training_run, update_controls
from mnist_app.workspace.run import Run, RunStatus
from mnist_app.workspace.state import RunsView, Tab, WorkspaceState
from mnist_core import load_mnist
from mnist_core.training.experiments import EXPERIMENTS, Experiment
from mnist_core.training.loop import BUILTIN_FUNCTIONS


class ExperimentPhase(Enum):
    QUESTION = auto()
    RUNNING = auto()
    INTERRUPTED = auto()
    CONCLUSION = auto()


def get_experiment_phase(state: WorkspaceState) -> ExperimentPhase | None:
    if (experiment := state.experiment) is None:
        return None
    if not (runs := state.experiment_runs):
        return ExperimentPhase.QUESTION
    if any(run.job for run in runs):
        return ExperimentPhase.RUNNING
    timed_runs = runs[1:] if experiment.equal_time else []  # These stop by design.
    was_stopped = any(
        run.status == RunStatus.STOPPED and not (run in timed_runs and run.step) for run in runs
    )
    is_complete = len(runs) == len(experiment.runs) and not was_stopped
    return ExperimentPhase.CONCLUSION if is_complete else ExperimentPhase.INTERRUPTED


def select_experiment(state: WorkspaceState, experiment: Experiment | None) -> WorkspaceState:
    """Show the question of `experiment`, or with None return to the pretrained model."""
    state = update_controls(state, state.experiment_runs, stopping=True)
    state = select_run(state, state.config.pretrained_run.id)
    if experiment and experiment.drawing:
        state = set_canvas_content(state, CanvasContent(experiment.drawing))
    runs_view = RunsView.EXPERIMENTS if experiment else RunsView.COMPARE
    return replace(state, experiment=experiment, last_experiment=experiment, runs_view=runs_view)


def start_experiment(state: WorkspaceState, experiment: Experiment) -> WorkspaceState:
    """Start the experiment's runs, replacing any from an earlier start."""
    paced = not (state.full_speed or experiment.equal_time)
    runs: list[Run] = []
    for name, settings in experiment.runs.items():
        budget_source = runs[0].job if runs and experiment.equal_time else None
        run = create_training_run(name, load_mnist(), settings, BUILTIN_FUNCTIONS, paced, budget_source)
        runs.append(replace(run, from_experiment=True))
    for run in state.user_runs:
        if run.from_experiment and run.name in experiment.runs:
            state = delete_run(state, run.id, undoable=False)
    state = add_runs(update_runs(state, [run.id for run in state.runs], is_plotted=False), *runs)
    run_ids = tuple(run.id for run in state.runs[-len(runs) :])
    state = replace(state, experiment=experiment, experiment_run_ids=run_ids, runs_view=RunsView.EXPERIMENTS)
    return select_run(state, run_ids[0])


def show_next_experiment(state: WorkspaceState) -> WorkspaceState:
    if state.experiment and not state.experiment_run_ids:
        return start_experiment(state, state.experiment)
    return _move_by(state, 1)


def show_previous_experiment(state: WorkspaceState) -> WorkspaceState:
    return _move_by(state, -1 if state.experiment or not state.last_experiment else 0)


def _move_by(state: WorkspaceState, offset: int) -> WorkspaceState:
    cycle = [None, *EXPERIMENTS]  # The pretrained model comes between the last and the first.
    state = replace(state, tab=Tab.RUNS if state.tab == Tab.RUNS else Tab.LAB)
    return select_experiment(state, cycle[(cycle.index(state.last_experiment) + offset) % len(cycle)])
