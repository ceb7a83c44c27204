"""When and how the learning curves are measured."""

import functools

import numpy as np

from mnist_core.evaluation import Evaluation, evaluate_in_chunks
from mnist_core.model import MetricsRecord
from mnist_core.network import Parameters, forward_propagation
from mnist_core.parallel import limit_blas_threads
from mnist_core.training.inputs import ImageSet, Inputs

CURVE_SAMPLE_SIZE = 1000  # images per set for a point during the run: fast, and accurate to about 1%
CURVE_SPACING_EXPONENT = 2.5  # larger values put more points near the start, where the curves change most


@functools.lru_cache
def get_measured_steps(step_count: int, epochs: int) -> frozenset[int]:
    """Return the steps after which a curve point is measured."""
    fractions = np.linspace(0, 1, min(200, 30 + 3 * epochs)) ** CURVE_SPACING_EXPONENT
    return frozenset(round(fraction * step_count) for fraction in fractions)


class CurveEvaluator:
    def __init__(self, inputs: Inputs, activation: str) -> None:
        self._activation = activation
        self._sets = [inputs.train, inputs.evaluation_set]
        self._samples = [images.sample(CURVE_SAMPLE_SIZE) for images in self._sets]

    def measure(self, parameters: Parameters, step: int, epoch: float, sampled: bool) -> MetricsRecord:
        """Evaluate `parameters` on the fixed samples if `sampled`, and otherwise on the whole sets."""
        sets = self._samples if sampled else self._sets
        train, test = (evaluate_parameters(images, parameters, self._activation) for images in sets)
        return MetricsRecord(step, epoch, train.cost, train.accuracy, test.cost, test.accuracy, sampled)


def evaluate_parameters(images: ImageSet, parameters: Parameters, activation: str) -> Evaluation:
    """Evaluate with the built-in forward pass, as a saved model does, even if a student's code trains."""
    with limit_blas_threads():
        return evaluate_in_chunks(
            lambda rows: forward_propagation(images.get_inputs(rows), parameters, activation).A2,
            images.labels,
        )


def append_record(curves: tuple[MetricsRecord, ...], record: MetricsRecord) -> tuple[MetricsRecord, ...]:
    """Return `curves` with `record` at the end. It replaces an existing record of the same step."""
    return (*(earlier for earlier in curves if earlier.step < record.step), record)
