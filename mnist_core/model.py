"""A network's parameters and its training history."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from mnist_core.dataset import MNIST_NAME, Images, scale_pixels
from mnist_core.display import NotebookDisplay
from mnist_core.errors import InputError
from mnist_core.network import PIXEL_COUNT, Array, Cache, Labels, Parameters, forward_propagation
from mnist_core.parallel import limit_blas_threads, split_range
from mnist_core.settings import Settings

Outcome = Literal["training", "finished", "stopped", "diverged"]


class MetricsRecord(NamedTuple):
    """One point on the learning curves. Accuracies range from 0 to 1.

    In a run with `validation`, `test_cost` and `test_accuracy` are measured on the validation set.
    """

    step: int
    epoch: float
    train_cost: float
    train_accuracy: float
    test_cost: float
    test_accuracy: float
    sampled: bool  # True if estimated from a sample, False if measured on the full sets


class RateChange(NamedTuple):
    epoch: float
    learning_rate: float


@dataclass(frozen=True, eq=False)
class Model(NotebookDisplay):
    """The parameters always apply to pixels / 255, even if the training inputs were whitened."""

    parameters: Parameters
    activation: str = "relu"
    settings: Settings | None = None  # None for weights imported from another program
    curves: tuple[MetricsRecord, ...] = ()
    outcome: Outcome = "finished"
    seconds: float = 0.0  # training time, excluding pauses
    trained_on: str = ""  # a human-readable description of the training data
    rate_changes: tuple[RateChange, ...] = ()
    fine_tuned_labels: tuple[int, ...] = ()  # the labels of the drawings that it was fine-tuned on
    dataset_name: str = ""  # the name of the training dataset, or "" if unknown
    code_name: str = ""  # the name of the script that trained it, or "" for the built-in functions
    note: str = ""  # what `load_model` inferred, such as the activation of imported weights; not saved

    def __repr__(self) -> str:
        qualifier = "about " if self.curves and self.curves[-1].sampled else ""
        parts = [
            f"{PIXEL_COUNT}-{self.hidden_units}-10, {self.activation}",
            f"{self.scored_on} accuracy {qualifier}{self.accuracy:.2%}" if self.curves else "",
            self.outcome if self.outcome != "finished" else "",
            f"trained on {self.trained_on}" if self.trained_on else "",
            f"by {self.code_name}" if self.code_name else "",
            "taught drawings afterwards" if self.fine_tuned_labels else "",
        ]
        return f"<Model: {', '.join(filter(None, parts))}>"

    @property
    def hidden_units(self) -> int:
        return self.parameters.W1.shape[1]

    @property
    def is_trained_on_mnist(self) -> bool:
        return self.dataset_name == MNIST_NAME

    @property
    def scored_on(self) -> Literal["test", "validation"]:
        """The split on which `accuracy` and the curves' `test_` metrics were measured."""
        return "validation" if self.settings and self.settings.validation else "test"

    @property
    def accuracy(self) -> float | None:
        """The last recorded accuracy on the `scored_on` split, or None if there are no curves."""
        return self.curves[-1].test_accuracy if self.curves else None

    @property
    def test_accuracy(self) -> float | None:
        """None if the run did not use the test set; `evaluate` can measure it in that case."""
        return self.accuracy if self.scored_on == "test" else None

    def forward(self, X: Array) -> Cache:
        """Return every layer's values for X of shape (n, 784), with pixels from 0 to 1."""
        if np.asarray(X).dtype.kind in "iu":
            raise InputError("forward takes pixels from 0 to 1: divide by 255, or use model.predict(images)")
        return forward_propagation(X, self.parameters, self.activation)

    def predict(self, images: Images) -> Labels:
        """Return the predicted digit for each row of `images`, which has the format of a Dataset's."""
        if getattr(images, "dtype", None) != np.uint8 or images.shape[1:] != (PIXEL_COUNT,):
            raise InputError(f"images must be a uint8 array of shape (n, {PIXEL_COUNT}), with background 0")
        predictions = np.empty(len(images), int)
        with limit_blas_threads():
            for rows in split_range(len(images)):
                predictions[rows] = self.forward(scale_pixels(images[rows])).A2.argmax(axis=1)
        return predictions
