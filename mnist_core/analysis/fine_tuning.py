"""Fine-tune a copy of a model on a few drawings, replaying training images to prevent forgetting."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from mnist_core.dataset import Dataset, Images
from mnist_core.errors import InputError
from mnist_core.evaluation import Evaluation, evaluate
from mnist_core.model import MetricsRecord, Model
from mnist_core.network import (
    PIXEL_COUNT,
    Array,
    Labels,
    backward_propagation,
    forward_propagation,
    one_hot_encode,
)
from mnist_core.parallel import limit_blas_threads
from mnist_core.settings import ALL, Settings
from mnist_core.training.batches import smooth_labels
from mnist_core.training.inputs import ImageSet, split_dataset

COVARIANCE_SAMPLE_SIZE = 4000  # training images from which the pixel covariance is estimated
REPLAY_BATCH_SIZE = 256  # training images per step; fewer add gradient noise that lowers accuracy
DRAWING_REPEAT_COUNT = 4  # copies of a drawing per batch; with fewer, the training images outweigh it
MIN_LEARNED_PROBABILITY = 0.7
COOLDOWN_STEPS = 50  # extra steps with a decaying rate, which restore the accuracy on the training images
MAX_STEPS = 400
# No fixed learning rate suits all models, so a step is scaled to change Z1 by this fraction of its mean norm.
RELATIVE_STEP_SIZE = 0.02
DAMPING = 0.01  # added to every pixel's variance, so that pixels that are always 0 get a finite step
MAX_ACCURACY_DROP = 0.002


def fine_tune(
    model: Model, data: Dataset, drawings: Array, labels: Sequence[int]
) -> tuple[Model, float, float]:
    """Return a copy that classifies `drawings` (n, 784) as `labels`, and the accuracy before and after.

    Both accuracies are measured on the set that `model.scored_on` names, without the images in `drawings`.
    """
    train_set, held_out = split_dataset(data, replace(model.settings or Settings(), train_images=ALL))
    images, taught_images = held_out.get_images(), np.round(drawings * 255).astype(np.uint8)
    with limit_blas_threads():
        tuned = _fit_drawings(model, train_set, drawings, labels)
    before, after = (
        evaluate_untaught(version, images, held_out.labels, taught_images) for version in (model, tuned)
    )
    if before.accuracy - after.accuracy > MAX_ACCURACY_DROP + 1e-9:
        raise InputError(
            f"Learning that would drop {model.scored_on} accuracy from {before.accuracy:.2%} to "
            f"{after.accuracy:.2%}, so the model is unchanged."
        )
    if model.curves:
        tuned = append_metrics(tuned, data, model.curves[-1].step, model.curves[-1].epoch, after)
    outcome = "stopped" if model.outcome == "training" else model.outcome
    tuned = replace(tuned, outcome=outcome, fine_tuned_labels=(*model.fine_tuned_labels, labels[-1]))
    return tuned, before.accuracy, after.accuracy


def find_untaught_indices(images: Images, taught_images: Iterable[Images]) -> Labels:
    """Return the indices of the `images` that are not in `taught_images`. Only those give a fair score."""
    if not (taught := {image.tobytes() for image in taught_images}):
        return np.arange(len(images))
    return np.flatnonzero([image.tobytes() not in taught for image in images])


def evaluate_untaught(
    model: Model, images: Images, labels: Labels, taught_images: Iterable[Images]
) -> Evaluation:
    """Evaluate `model` on the `images` that are not in `taught_images`."""
    if not len(indices := find_untaught_indices(images, taught_images)):
        raise InputError("No image is left to score the model on, because taught images do not count.")
    evaluation = evaluate(model, images, labels)
    return Evaluation(evaluation.probabilities[indices], labels[indices])


def append_metrics(
    model: Model, data: Dataset, step: int, epoch: float, held_out: Evaluation | None = None
) -> Model:
    """Add a curve point for the current parameters. `held_out` overrides the test or validation result."""
    train_set, held_out_set = split_dataset(data, model.settings or Settings())
    train = evaluate(model, train_set.get_images(), train_set.labels)
    held_out = held_out or evaluate(model, held_out_set.get_images(), held_out_set.labels)
    metrics = train.cost, train.accuracy, held_out.cost, held_out.accuracy
    return replace(model, curves=(*model.curves, MetricsRecord(step, epoch, *metrics, sampled=False)))


def _fit_drawings(model: Model, train_set: ImageSet, drawings: Array, labels: Sequence[int]) -> Model:
    rng = np.random.default_rng(0)
    sample = train_set.get_inputs(rng.integers(len(train_set), size=COVARIANCE_SAMPLE_SIZE))
    step_size = (
        RELATIVE_STEP_SIZE * np.linalg.norm(model.forward(sample[:REPLAY_BATCH_SIZE]).Z1, axis=1).mean()
    )
    # Preconditioning with the inverse pixel covariance directs the update at features that are rare in the
    # training images, so the predictions for those images barely change.
    covariance = sample.T @ sample / len(sample)
    preconditioner = np.linalg.inv(covariance + DAMPING * np.eye(PIXEL_COUNT, dtype=np.float32))
    smoothing = model.settings.label_smoothing if model.settings else 0
    drawings = drawings.repeat(DRAWING_REPEAT_COUNT, axis=0)
    targets = one_hot_encode(np.repeat(labels, DRAWING_REPEAT_COUNT))

    parameters, tuned, cooldown_step = model.parameters, None, 0
    for _ in range(MAX_STEPS):
        rows = rng.integers(len(train_set), size=REPLAY_BATCH_SIZE)
        X = np.vstack([drawings, train_set.get_inputs(rows)])
        cache = forward_propagation(X, parameters, model.activation)
        probabilities = cache.A2[: len(targets)]
        is_learned = (probabilities * targets).sum(axis=1, keepdims=True) >= MIN_LEARNED_PROBABILITY
        if is_learned.all():
            tuned = replace(model, parameters=parameters)
        drawing_Y = np.where(is_learned, probabilities, targets)  # a learned drawing adds no gradient
        Y = np.vstack([drawing_Y, smooth_labels(one_hot_encode(train_set.labels[rows]), smoothing)])
        dW1 = backward_propagation(X @ preconditioner, Y, cache, parameters.W2, model.activation).W1
        max_Z1_change = np.linalg.norm(X[: len(targets) + 32] @ dW1, axis=1).max()
        if tuned is not None:
            cooldown_step += 1
        if cooldown_step == COOLDOWN_STEPS or not max_Z1_change > 0:
            break
        learning_rate = step_size / max_Z1_change * (1 - cooldown_step / COOLDOWN_STEPS)
        parameters = parameters._replace(W1=parameters.W1 - learning_rate * dW1)
    if tuned is None:
        raise InputError(
            "The model is unchanged: it has too few working units to learn that,"
            " or its training images contradict the label."
        )
    return tuned
