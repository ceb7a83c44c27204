import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from mnist_core import InputError, Settings, evaluate, train
from mnist_core.parallel import limit_blas_threads
from mnist_core.training import inputs
from mnist_core.training.sweeps import iter_sweep_progress
from mnist_core.training.trainer import training_steps

WHITENED = Settings(hidden_units=8, epochs=1, whitening=16, validation=0.1)
TIMEOUT_SECONDS = 30


def test_validation_split_covers_all_digits_and_ignores_the_seed(create_indexed_dataset, record_batches):
    data = create_indexed_dataset(1000)
    settings = Settings(epochs=1, validation=0.2, init_scale=1.0)
    train_indices = [
        set(np.concatenate(record_batches(data, replace(settings, seed=seed))[0])) for seed in (0, 1)
    ]
    held_out = sorted(set(range(1000)) - train_indices[0])
    assert train_indices[0] == train_indices[1] and len(held_out) == 200
    assert np.bincount(data.train_labels[held_out]).min() >= 10

    model = train(data, settings)
    expected = evaluate(model, data.train_images[held_out], data.train_labels[held_out])
    assert (model.accuracy, model.curves[-1].test_cost) == pytest.approx((expected.accuracy, expected.cost))
    assert (model.scored_on, model.test_accuracy) == ("validation", None)
    assert model.trained_on == "800 images of own data"


def test_validation_needs_two_images(create_indexed_dataset):
    assert train(create_indexed_dataset(2), Settings(validation=0.05)).trained_on == "1 image of own data"
    with pytest.raises(InputError, match="at least 2"):
        train(create_indexed_dataset(1), Settings(validation=0.5))


def test_live_runs_and_sweeps_share_inputs_until_the_last_is_freed(small, monkeypatch):
    monkeypatch.setattr(inputs, "fit_whitening", fit_whitening := Mock(wraps=inputs.fit_whitening))
    generators = [training_steps(small, replace(WHITENED, seed=seed)) for seed in (0, 1)]
    generators.append(iter_sweep_progress(small, WHITENED, {"hidden_units": [4, 8]}))
    gc.disable()
    try:
        for generator in generators * 2:
            next(generator)
        reference = weakref.ref(inputs.get_shared_inputs(small, WHITENED))
        assert fit_whitening.call_count == 1
        for generator in generators:
            assert reference() is not None
            generator.close()
        assert reference() is None
    finally:
        gc.enable()


def test_concurrent_requests_compute_once_and_do_not_block_other_keys(small, monkeypatch):
    started, released, original_fit = threading.Event(), threading.Event(), inputs.fit_whitening

    def fit_after_release(*arguments):
        started.set()
        assert released.wait(TIMEOUT_SECONDS)
        return original_fit(*arguments)

    monkeypatch.setattr(inputs, "fit_whitening", fit_whitening := Mock(wraps=fit_after_release))
    with ThreadPoolExecutor(6) as pool:
        futures = [pool.submit(inputs.get_shared_inputs, small, WHITENED) for _ in range(6)]
        assert started.wait(TIMEOUT_SECONDS)
        assert inputs.get_shared_inputs(small, Settings()).whitening is None
        released.set()
    assert len({future.result() for future in futures}) == fit_whitening.call_count == 1


@pytest.mark.parametrize("distortion", [0.0, 1.0])
def test_caches_filled_by_another_run_do_not_change_the_result(distortion, small):
    settings = replace(WHITENED, distortion=distortion)
    expected = train(replace(small), settings)
    with limit_blas_threads():
        shared_inputs = inputs.get_shared_inputs(small, settings)
        shared_inputs.train.cache_whitened()
        shared_inputs.evaluation_set.cache_whitened()
    model = train(small, settings)
    assert model.curves == expected.curves
    np.testing.assert_equal(tuple(model.parameters), tuple(expected.parameters))
