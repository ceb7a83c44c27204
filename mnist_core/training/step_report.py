"""The details of one training step: its batch, and its effect on the cost and the weights."""

from typing import NamedTuple

import numpy as np

from mnist_core.network import Array, Labels, Parameters, compute_cost, forward_propagation
from mnist_core.parallel import map_parallel
from mnist_core.training.batches import Batch, Block, ChunkedBatch

MAX_REPORT_IMAGES = 32
NOT_A_DIGIT = -1


class StepReport(NamedTuple):
    images: Array  # (n, 784): the first images of the batch, from 0 to 1, distorted but not whitened
    labels: Labels  # (n,), with NOT_A_DIGIT for a generated non-digit
    guesses: Labels  # (n,), the predictions before the step
    size: int  # the number of digits in the whole batch
    right: int  # the number of those that were predicted correctly before the step
    cost_before: float  # of the whole batch
    cost_after: float
    rate: float  # the learning rate of this step, after the schedule
    change: Parameters  # the new parameters minus the old, for unwhitened pixels


def create_step_report(
    batch: Batch | ChunkedBatch, before: Parameters, after: Parameters, rate: float
) -> StepReport:
    block, rows = (batch.block, batch.rows) if isinstance(batch, Batch) else (batch[0], slice(None))
    activation, whitening = block.settings.activation, block.inputs.whitening

    def predict_chunk(chunk: Batch | Block) -> tuple[Array, ...]:
        X, Y, *_ = chunk if isinstance(chunk, Batch) else chunk.load()
        return Y, *(forward_propagation(X, parameters, activation).A2 for parameters in (before, after))

    results = [predict_chunk(batch)] if isinstance(batch, Batch) else map_parallel(predict_chunk, batch)
    Y, A2_before, A2_after = map(np.vstack, zip(*results, strict=True))
    # The target of a non-digit is uniform.
    labels = np.where(Y.max(axis=1) > Y.min(axis=1), Y.argmax(axis=1), NOT_A_DIGIT)
    predictions = A2_before.argmax(axis=1)
    change = Parameters(*map(np.subtract, after, before, strict=True))
    return StepReport(
        images=block.pixels[rows][:MAX_REPORT_IMAGES].copy(),
        labels=labels[:MAX_REPORT_IMAGES].copy(),
        guesses=predictions[:MAX_REPORT_IMAGES].copy(),
        size=int(np.sum(labels != NOT_A_DIGIT)),
        right=int(np.sum(labels == predictions)),
        cost_before=compute_cost(A2_before, Y),
        cost_after=compute_cost(A2_after, Y),
        rate=rate,
        change=whitening.fold(change) if whitening else change,
    )
