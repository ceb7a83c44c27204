"""The images on which the Inside and Mistakes tabs evaluate the selected model."""

from dataclasses import dataclass
from typing import Literal

from mnist_app.workspace.labeled_drawings import LabeledDrawings
from mnist_app.workspace.run import Run
from mnist_app.workspace.state import WorkspaceState
from mnist_core import Dataset, Settings
from mnist_core.analysis.fine_tuning import evaluate_untaught, find_untaught_indices
from mnist_core.dataset import Images
from mnist_core.evaluation import Evaluation
from mnist_core.network import Labels
from mnist_core.training.inputs import split_dataset


@dataclass(frozen=True, eq=False)
class EvaluationSet:
    images: Images
    labels: Labels
    dataset_name: str
    split: Literal["test", "validation"]


@dataclass(frozen=True)
class SplitSelection:
    reveal_test: bool = False


def set_test_revealed(state: WorkspaceState, reveal_test: bool) -> WorkspaceState:
    return state.update_selection(SplitSelection, state.run.id, reveal_test=reveal_test)


def get_test_set(state: WorkspaceState) -> EvaluationSet:
    dataset = state.dataset
    test_set = EvaluationSet(dataset.test_images, dataset.test_labels, dataset.name, "test")
    return state.cache.get_or_compute("test set", dataset, lambda: test_set)


def find_evaluation_set(state: WorkspaceState) -> EvaluationSet | None:
    """Return the test set, or for a run with validation its validation set (None if that is not loaded)."""
    settings = state.run.source.settings
    if (
        not (settings and settings.validation)
        or state.get_selection(SplitSelection, state.run.id).reveal_test
    ):
        return get_test_set(state)
    return find_held_out_set(state)


def find_held_out_set(state: WorkspaceState) -> EvaluationSet | None:
    """Return the images behind the selected run's own accuracy, or None if its dataset is not loaded."""
    if (dataset := state.find_dataset(state.run)) is None:
        return None
    key = dataset, state.run.source.settings
    return state.cache.get_or_compute("held-out set", key, lambda: _build_held_out_set(*key))


def _build_held_out_set(dataset: Dataset, settings: Settings | None) -> EvaluationSet:
    if not (settings and settings.validation):
        return EvaluationSet(dataset.test_images, dataset.test_labels, dataset.name, "test")
    _, held_out = split_dataset(dataset, settings)
    return EvaluationSet(held_out.get_images(), held_out.labels, dataset.name, "validation")


def get_taught_images(run: Run) -> Images:
    return (run.fine_tuning.drawings if run.fine_tuning else LabeledDrawings()).images


def find_scored_indices(state: WorkspaceState, examples: EvaluationSet) -> Labels:
    """Return the index in `examples` of each row of `evaluate_model`'s result."""
    return find_untaught_indices(examples.images, get_taught_images(state.run))


def evaluate_model(state: WorkspaceState, examples: EvaluationSet, all_units: bool = False) -> Evaluation:
    """Evaluate the selected model on `examples`, excluding any images that it was fine-tuned on."""
    model = state.full_model if all_units else state.model
    name = "evaluation" if model is state.full_model else "ablated evaluation"
    return state.cache.get_or_compute(
        name,
        (model, examples),
        lambda: evaluate_untaught(model, examples.images, examples.labels, get_taught_images(state.run)),
    )
