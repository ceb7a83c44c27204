"""Data for the text beside the curves: the run or experiment that they show, and its interpretation."""

from dataclasses import replace
from typing import NotRequired, TypedDict

from mnist_app.formatting import format_count, format_setting
from mnist_app.ui.common.run_labels import find_differing_settings, get_main_finding
from mnist_app.workspace.commands.experiment_commands import ExperimentPhase, get_experiment_phase
from mnist_app.workspace.state import WorkspaceState
from mnist_core import PRESETS
from mnist_core.training.experiments import Experiment

PRETRAINED_TEXT = (
    "How it learned. The cost says how wrong it is, on the images it trains on and on test images that "
    "it never learns from. Press Train to watch a new one."
)
SHORTCUTS_TEXT = (
    "Space trains a new network, S takes one step, C clears, and PageDown goes through the experiments."
)
QUEUED_TEXT = "The server is busy with other runs. This one starts by itself when its turn comes."
TRAINING_TEXT = "It began with random weights. Each step changes them a little, to lower the cost."


class CommentaryData(TypedDict):
    title: str
    subtitle: str
    text: str
    plannedRuns: NotRequired[list[tuple[str, str]]]  # name and settings, until an experiment starts
    unitCount: NotRequired[int]  # of the selected run, outside an experiment


def build_commentary(state: WorkspaceState) -> CommentaryData:
    if experiment := state.experiment:
        phase = get_experiment_phase(state)
        if phase == ExperimentPhase.CONCLUSION:
            return {"title": experiment.title, "subtitle": experiment.question, "text": experiment.conclusion}
        runs = _describe_runs(experiment) if phase == ExperimentPhase.QUESTION else []
        return {"title": experiment.title, "subtitle": "", "text": experiment.question, "plannedRuns": runs}
    run, source = state.run, state.run.source
    unit_count = source.parameters.b1.size
    parts = [format_count(unit_count, "unit")]
    parts += [format_count(source.settings.epochs, "epoch")] if source.settings else []
    parts += filter(None, [source.dataset_name, source.code_name and f"code from {source.code_name}"])
    if run.id == state.config.pretrained_run.id:
        text = SHORTCUTS_TEXT if state.is_presenting else PRETRAINED_TEXT
    elif finding := get_main_finding(state, run):
        text = f"{finding.title}. {finding.advice}"
    elif run.queue_position and run.is_runnable:
        text = QUEUED_TEXT
    else:
        text = TRAINING_TEXT if run.job else run.model.note
    return {"title": run.name, "subtitle": " · ".join(parts), "text": text, "unitCount": unit_count}


def _describe_runs(experiment: Experiment) -> list[tuple[str, str]]:
    """Describe each run by its preset, or else by the settings that differ between the runs."""
    names = find_differing_settings(experiment.runs.values())
    presets = {replace(settings, seed=0): f"the preset {name}" for name, settings in PRESETS.items()}
    descriptions = []
    for run_name, settings in experiment.runs.items():
        differences = ", ".join(format_setting(name, getattr(settings, name)) for name in names)
        descriptions.append((run_name, presets.get(replace(settings, seed=0), differences)))
    return descriptions
