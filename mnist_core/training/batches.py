"""Shuffled mini-batches, with distortion and generated drawings if the settings enable them."""

import functools
import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mnist_core.dataset import scale_pixels
from mnist_core.network import DIGIT_COUNT, Array, Labels, Parameters, one_hot_encode
from mnist_core.parallel import CHUNK_SIZE, limit_blas_threads, map_parallel, prefetch_results, split_range
from mnist_core.settings import Settings
from mnist_core.synthetic.generator import generate_drawings
from mnist_core.training.augmentation import distort_images
from mnist_core.training.inputs import Inputs

BLOCK_SIZE = 2048  # images that are loaded together and then sliced into batches; more use more memory
COOLDOWN_FRACTION = 0.1  # this last part of a run has half the distortion, so it ends on realistic digits
MIN_SPARSE_HIDDEN_UNITS = 96  # with fewer, finding the blank pixels takes longer than multiplying them

type GradientFunction = Callable[[Array, Array, Parameters], Parameters]  # (X, Y, parameters) -> gradients
type ChunkedBatch = list[Block]  # a batch that may not fit in memory, so its blocks are loaded on demand


class Batch(NamedTuple):
    X: Array  # (m, 784), or (m, component_count) if whitened
    Y: Array  # (m, 10)
    block: Block  # the block that contains these images
    rows: slice  # their position in that block


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive images of a shuffled epoch. Loading is deterministic, on any thread and in any order."""

    inputs: Inputs
    settings: Settings
    indices: Labels  # into the training set; an index beyond its end stands for a generated drawing
    epoch: int
    start: int  # the position of the first image in the epoch

    def load(self) -> Batch:
        train, whitening = self.inputs.train, self.inputs.whitening
        if is_augmented(self.inputs, self.settings):
            X, Y, order = self._augment()
            X, Y = (whitening.apply(X) if whitening else X)[order], Y[order]
        else:
            X, Y = train.get_inputs(self.indices), one_hot_encode(train.labels[self.indices])
        return Batch(X, smooth_labels(Y, self.settings.label_smoothing), self, slice(None))

    @functools.cached_property
    def pixels(self) -> Array:
        """The images before whitening. `load` omits them: they are large, and only step reports use them."""
        X, _, order = self._augment()
        return X[order] if is_augmented(self.inputs, self.settings) else X

    def _augment(self) -> tuple[Array, Array, Labels]:
        """Return X and Y for the distorted images followed by the drawings, and a permutation to mix them."""
        settings, train = self.settings, self.inputs.train
        rng = np.random.default_rng([settings.seed, self.epoch + 1, self.start])
        real_indices = self.indices[self.indices < len(train)]
        X, Y = scale_pixels(train.get_images(real_indices)), one_hot_encode(train.labels[real_indices])
        if settings.distortion and len(X):
            elapsed_epochs = self.epoch + self.start / self.inputs.epoch_size
            is_cooldown = elapsed_epochs >= (1 - COOLDOWN_FRACTION) * settings.epochs
            X = distort_images(X, settings.distortion * (0.5 if is_cooldown else 1), rng)
        if drawing_count := len(self.indices) - len(X):
            drawings, targets = generate_drawings(drawing_count, rng)
            X, Y = np.vstack([X, drawings]), np.vstack([Y, targets])
        return X, Y, rng.permutation(len(X))


class BatchLoader:
    """Iterates once over all batches of all epochs. `close` cancels its background work."""

    def __init__(self, inputs: Inputs, settings: Settings, allow_sparse: bool) -> None:
        batch_size = min(settings.batch_size, inputs.epoch_size)
        self._batch_count = math.ceil(inputs.epoch_size / batch_size) * settings.epochs
        self._batches = _iter_batches(inputs, settings, batch_size)
        has_raw_pixels = not (is_augmented(inputs, settings) or settings.whitening)
        self._is_sparse = allow_sparse and has_raw_pixels and settings.hidden_units >= MIN_SPARSE_HIDDEN_UNITS
        if not is_augmented(inputs, settings):
            inputs.train.cache_whitened()

    def __len__(self) -> int:
        return self._batch_count

    def __iter__(self) -> Iterator[Batch | ChunkedBatch]:
        return self._batches

    def close(self) -> None:
        self._batches.close()

    def compute_gradients(
        self, backpropagate: GradientFunction, batch: Batch | ChunkedBatch, parameters: Parameters
    ) -> Parameters:
        if not isinstance(batch, Batch):
            return _accumulate_gradients(backpropagate, batch, parameters)
        if not self._is_sparse:
            return backpropagate(batch.X, batch.Y, parameters)
        # Skip pixels that are 0 in the whole batch (a third, on MNIST): they add 0 to Z1 and have gradient 0.
        columns = np.flatnonzero(batch.X.max(axis=0))
        gradients = backpropagate(
            batch.X[:, columns], batch.Y, parameters._replace(W1=parameters.W1[columns])
        )
        dW1 = np.zeros(parameters.W1.shape, np.float32)
        dW1[columns] = gradients.W1
        return gradients._replace(W1=dW1)


def _accumulate_gradients(
    backpropagate: GradientFunction, batch: ChunkedBatch, parameters: Parameters
) -> Parameters:
    """Return the weighted mean of the blocks' gradients, without storing their images or activations."""

    def backpropagate_block(block: Block) -> Parameters:
        chunk = block.load()
        return backpropagate(chunk.X, chunk.Y, parameters)

    sizes = [len(block.indices) for block in batch]
    totals = [np.zeros_like(array) for array in parameters]
    with closing(map_parallel(backpropagate_block, batch)) as results:
        for size, gradients in zip(sizes, results, strict=True):
            for total, gradient in zip(totals, gradients, strict=True):
                total += size * gradient
    return Parameters(*(total / sum(sizes) for total in totals))


def _iter_batches(inputs: Inputs, settings: Settings, batch_size: int) -> Generator[Batch | ChunkedBatch]:
    if batch_size > CHUNK_SIZE:
        for block in _iter_blocks(inputs, settings, batch_size):
            yield [
                Block(inputs, settings, block.indices[rows], block.epoch, block.start + rows.start)
                for rows in split_range(len(block.indices))
            ]
        return
    blocks = _iter_blocks(inputs, settings, BLOCK_SIZE // batch_size * batch_size)
    # Only augmentation is slow enough to be worth prefetching. It continues between steps, so it needs a BLAS
    # limit besides the current step's own; with more BLAS threads it would round differently.
    can_prefetch = is_augmented(inputs, settings) and limit_blas_threads.reference_count > 1
    loaded_blocks = (
        prefetch_results(Block.load, blocks) if can_prefetch else (block.load() for block in blocks)
    )
    with closing(loaded_blocks):
        for X, Y, block, _ in loaded_blocks:
            for rows in split_range(len(X), batch_size):
                yield Batch(X[rows], Y[rows], block, rows)


def _iter_blocks(inputs: Inputs, settings: Settings, block_size: int) -> Iterator[Block]:
    rng = np.random.default_rng(settings.seed)
    for epoch in range(settings.epochs):
        order = rng.permutation(inputs.epoch_size)
        for rows in split_range(len(order), block_size):
            yield Block(inputs, settings, order[rows], epoch, rows.start)


def is_augmented(inputs: Inputs, settings: Settings) -> bool:
    return settings.distortion > 0 or inputs.epoch_size > len(inputs.train)


def smooth_labels(Y: Array, smoothing: float) -> Array:
    """Label smoothing: spread the fraction `smoothing` of every target evenly over the ten digits."""
    return Y * (1 - smoothing) + smoothing / DIGIT_COUNT
