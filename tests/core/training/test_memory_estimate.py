import gc
import itertools
import tracemalloc
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from mnist_core import Dataset, Settings, parallel
from mnist_core.settings import ALL
from mnist_core.training.inputs import get_shared_inputs
from mnist_core.training.loop import Steering
from mnist_core.training.memory_estimate import estimate_run_bytes, estimate_shared_inputs
from mnist_core.training.metrics import CurveEvaluator
from mnist_core.training.presets import PRESETS
from mnist_core.training.trainer import training_steps

CASES = PRESETS | {
    "largest Adam": Settings(hidden_units=1024, optimiser="adam", batch_size=1),
    "one image": Settings(hidden_units=1, train_images=1, distortion=1.0, epochs=20),
    "distorted pixels": Settings(distortion=1.0, validation=0.5, batch_size=1000),
    "chunked drawings": Settings(styles=2.0, train_images=500, batch_size=ALL, whitening=256),
    "whitened validation": Settings(whitening=256, validation=0.3, train_images=5000),
}
SLACK_BYTES = 500_000


@pytest.fixture(scope="module")
def data(mnist):
    arrays = mnist.train_images, mnist.train_labels, mnist.test_images, mnist.test_labels
    dataset = Dataset(*(array[: len(array) // 4] for array in arrays))
    list(training_steps(dataset, Settings(train_images=50, distortion=1.0, styles=1.0)))  # lazy imports
    return dataset


@pytest.fixture(autouse=True)
def complete_prefetching(monkeypatch):
    """Run pool tasks on submission, which is the worst case: every prefetched block is in memory."""

    def submit(function, item):
        future = Future()
        future.set_result(function(item))
        return future

    monkeypatch.setattr(parallel, "_get_executor", lambda: SimpleNamespace(submit=submit))
    with parallel.limit_blas_threads():  # as in the server, where it enables prefetching
        yield


@contextmanager
def trace_held_bytes():
    gc.collect()
    tracemalloc.start()
    try:
        yield lambda: tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def fill_shared_inputs(data, settings):
    """Return Inputs with every cache that a run or a sweep with these settings' key can fill."""
    inputs = get_shared_inputs(data, settings)
    CurveEvaluator(inputs, settings.activation)
    inputs.evaluation_set.cache_whitened()
    if not settings.styles:
        inputs.train.cache_whitened()
    return inputs


@pytest.mark.parametrize("name", CASES)
def test_shared_estimate_is_a_tight_upper_bound(name, data):
    with trace_held_bytes() as get_held_bytes:
        _inputs = fill_shared_inputs(data, CASES[name])
        held_bytes = get_held_bytes()
    assert held_bytes <= estimate_shared_inputs(data, CASES[name])[1] <= 1.5 * held_bytes + SLACK_BYTES


@pytest.mark.parametrize("inspect", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_run_estimate_is_a_tight_upper_bound(name, inspect, data):
    settings = CASES[name]
    _inputs = fill_shared_inputs(data, settings)
    steps = training_steps(data, settings, Steering(settings.learning_rate, inspect=inspect))
    with trace_held_bytes() as get_held_bytes, closing(steps):
        held_bytes = max(get_held_bytes() for _ in itertools.islice(steps, 4))
    assert held_bytes <= estimate_run_bytes(data, settings, inspect=inspect) <= 1.5 * held_bytes + SLACK_BYTES


def test_key_depends_on_the_dataset_object_and_the_input_settings(data):
    key, byte_count = estimate_shared_inputs(data, Settings(whitening=16))
    other_settings = Settings(whitening=16, hidden_units=8, seed=3, distortion=1.0)
    assert estimate_shared_inputs(data, other_settings) == (key, byte_count)
    assert estimate_shared_inputs(data, Settings(whitening=32))[0] != key
    assert estimate_shared_inputs(replace(data), Settings(whitening=16))[0] != key
