"""The images that a run is trained and evaluated on, and their conversion to network inputs."""

import threading
from collections.abc import Hashable
from weakref import WeakValueDictionary

import numpy as np

from mnist_core.dataset import Dataset, Images, scale_pixels
from mnist_core.errors import InputError
from mnist_core.network import Array, Labels
from mnist_core.parallel import map_parallel, split_range
from mnist_core.settings import Settings
from mnist_core.synthetic.generator import generate_drawings
from mnist_core.training.whitening import Whitening, fit_whitening

WHITENING_SAMPLE_SIZE = 2048  # images that the whitening is fitted on; more barely change it


class ImageSet:
    """The subset `indices` of an array of labeled images. The images are not copied. Thread-safe."""

    def __init__(
        self, images: Images, labels: Labels, indices: Labels, whitening: Whitening | None = None
    ) -> None:
        self._images, self._labels, self._indices, self._whitening = images, labels, indices, whitening
        self._cached_X: Array | None = None
        self._samples: dict[int, ImageSet] = {}
        self._cache_lock = threading.Lock()
        self.labels = labels[indices]

    def __len__(self) -> int:
        return len(self._indices)

    def get_images(self, rows: Labels | slice = slice(None)) -> Images:
        return self._images.take(self._indices[rows], axis=0)

    def get_inputs(self, rows: Labels | slice) -> Array:
        """Return `rows` as network inputs: whitened if the set has a whitening, else pixels from 0 to 1."""
        if self._cached_X is not None:
            return self._cached_X[rows] if isinstance(rows, slice) else self._cached_X.take(rows, axis=0)
        return self._compute_inputs(rows)

    def cache_whitened(self) -> None:
        """Whiten all images and cache the result, which saves time if they are used more than once."""
        with self._cache_lock:
            if self._whitening and self._cached_X is None:
                self._set_cache(np.vstack(list(map_parallel(self._compute_inputs, split_range(len(self))))))

    def sample(self, max_count: int) -> ImageSet:
        """Return up to `max_count` evenly spaced images, with their inputs cached for repeated evaluation."""
        with self._cache_lock:
            if max_count not in self._samples:
                rows = np.linspace(0, len(self) - 1, min(max_count, len(self))).round().astype(int)
                subset = ImageSet(self._images, self._labels, self._indices[rows], self._whitening)
                # Rows of `_cached_X` may round differently, and whether it exists depends on other runs.
                subset._set_cache(self._compute_inputs(rows))
                self._samples[max_count] = subset
            return self._samples[max_count]

    def _compute_inputs(self, rows: Labels | slice) -> Array:
        X = scale_pixels(self.get_images(rows))
        return self._whitening.apply(X) if self._whitening else X

    def _set_cache(self, X: Array) -> None:
        X.flags.writeable = False
        self._cached_X = X


def split_dataset(
    data: Dataset, settings: Settings, whitening: Whitening | None = None
) -> tuple[ImageSet, ImageSet]:
    """Return the training set, and the validation set or, if `settings.validation` is 0, the test set."""
    count = len(data.train_labels)
    indices = np.arange(count)
    if not settings.validation:
        scored = ImageSet(data.test_images, data.test_labels, np.arange(len(data.test_labels)), whitening)
    elif count < 2:
        raise InputError(f"validation needs at least 2 training images, to hold one out, but got {count}")
    else:
        # The split is random because a file may be sorted by label. It ignores `settings.seed`, so that all
        # runs with the same `validation` are compared on the same images.
        held_out = np.random.RandomState(0).permutation(count)[: max(1, round(count * settings.validation))]
        scored = ImageSet(data.train_images, data.train_labels, np.sort(held_out), whitening)
        indices = np.delete(indices, held_out)
    indices = indices[: settings.train_images].copy()  # A view would keep the unused indices in memory.
    return ImageSet(data.train_images, data.train_labels, indices, whitening), scored


class Inputs:
    """The split and the whitening of a run. Runs with equal values of `SETTING_NAMES` can share them."""

    SETTING_NAMES = ("train_images", "validation", "styles", "whitening")

    def __init__(self, data: Dataset, settings: Settings) -> None:
        self.name = data.name
        images, _ = split_dataset(data, settings)
        self.epoch_size = round(len(images) * (1 + settings.styles))  # real images plus generated drawings
        self.whitening = self._fit_whitening(images, settings.whitening) if settings.whitening else None
        self.train, self.evaluation_set = split_dataset(data, settings, self.whitening)
        self.description = f"{_format_count(len(images), 'image')} of {data.name}"
        if drawing_count := self.epoch_size - len(images):
            self.description += f", and {_format_count(drawing_count, 'generated drawing')} in each epoch"

    def _fit_whitening(self, images: ImageSet, component_count: int) -> Whitening:
        rng = np.random.default_rng(0)
        rows = rng.choice(self.epoch_size, min(WHITENING_SAMPLE_SIZE, self.epoch_size), replace=False)
        X = images.get_inputs(rows[rows < len(images)])
        if len(X) < len(rows):
            X = np.vstack([X, generate_drawings(len(rows) - len(X), rng)[0]])
        return fit_whitening(X, component_count, rng)


# Both hold weak references, so an entry is removed when the last run that uses it is freed.
_shared_inputs: WeakValueDictionary[Hashable, Inputs] = WeakValueDictionary()
_setup_locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
_setup_locks_guard = threading.Lock()


def get_inputs_key(data: Dataset, settings: Settings) -> Hashable:
    """Return a value that is equal for runs that can share their Inputs. Datasets compare by identity."""
    return data, *(getattr(settings, name) for name in Inputs.SETTING_NAMES)


def get_shared_inputs(data: Dataset, settings: Settings) -> Inputs:
    """Return a live run's Inputs with the same key, or create them. Only callers with that key wait."""
    key = get_inputs_key(data, settings)
    with _setup_locks_guard:
        setup_lock = _setup_locks.setdefault(key, threading.Lock())
    with setup_lock:
        if (inputs := _shared_inputs.get(key)) is None:
            inputs = _shared_inputs[key] = Inputs(data, settings)
        return inputs


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' if count > 1 else ''}"
