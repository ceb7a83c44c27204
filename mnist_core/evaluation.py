"""Accuracy, cost and the confusion matrix of a model on labeled images."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mnist_core.dataset import Images, check_labeled_images, scale_pixels
from mnist_core.display import NotebookDisplay
from mnist_core.model import Model
from mnist_core.network import DIGIT_COUNT, Array, Labels, compute_cost, one_hot_encode
from mnist_core.parallel import limit_blas_threads, map_parallel, split_range


@dataclass(frozen=True, eq=False)
class Evaluation(NotebookDisplay):
    probabilities: Array  # (n, 10)
    labels: Labels  # (n,)

    def __repr__(self) -> str:
        counts = f"{self.confusion.trace():,} of {len(self.labels):,} right"
        return f"<Evaluation: {counts}, accuracy {self.accuracy:.2%}, cost {self.cost:.3f}>"

    @property
    def guesses(self) -> Labels:
        return self.probabilities.argmax(axis=1)

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.guesses == self.labels))

    @property
    def cost(self) -> float:
        return compute_cost(self.probabilities, one_hot_encode(self.labels))

    @property
    def confusion(self) -> Labels:
        """The confusion matrix: the image count for each label (row) and prediction (column)."""
        cell_indices = self.labels.astype(int) * DIGIT_COUNT + self.guesses
        return np.bincount(cell_indices, minlength=DIGIT_COUNT**2).reshape(DIGIT_COUNT, DIGIT_COUNT)

    @property
    def digit_accuracies(self) -> list[float | None]:
        """The accuracy for each digit, or None for a digit that has no images."""
        return [
            float(row[digit] / row.sum()) if row.any() else None for digit, row in enumerate(self.confusion)
        ]

    def sort_by_confidence(self, cell: tuple[int, int] | None = None) -> Labels:
        """Return image indices, most confident first.

        They are those in the (label, prediction) `cell` of the confusion matrix, or else all errors.
        """
        predictions = self.guesses
        mask = (self.labels == cell[0]) & (predictions == cell[1]) if cell else self.labels != predictions
        indices = np.flatnonzero(mask)
        return indices[np.argsort(-self.probabilities[indices].max(axis=1), kind="stable")]


def evaluate_in_chunks(get_probabilities: Callable[[slice], Array], labels: Labels) -> Evaluation:
    return Evaluation(np.vstack(list(map_parallel(get_probabilities, split_range(len(labels))))), labels)


def evaluate(model: Model, images: Images, labels: Labels) -> Evaluation:
    check_labeled_images(images, labels)
    with limit_blas_threads():
        return evaluate_in_chunks(lambda rows: model.forward(scale_pixels(images[rows])).A2, labels)
