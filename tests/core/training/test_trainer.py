import copy
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from mnist_core import (
    PRESETS,
    Settings,
    Steering,
    evaluate,
    train,
    training_steps,
)
from mnist_core.parallel import WORKER_COUNT, limit_blas_threads
from mnist_core.settings import SETTING_SPECS


def test_snapshots_are_immutable_and_share_curves_between_points(settings, small):
    copies = [(progress, copy.deepcopy(progress.parameters)) for progress in training_steps(small, settings)]
    *snapshots, last = (progress for progress, _ in copies)
    assert [progress.step for progress in snapshots] == list(range(last.steps + 1))
    assert (last.epoch, last.outcome) == (settings.epochs, "finished")
    for progress, parameters in copies:
        np.testing.assert_equal(progress.parameters, parameters)
    for before, progress in itertools.pairwise(snapshots):
        assert (progress.curves is not before.curves) == (progress.curves[-1].step == progress.step)
        assert progress.seconds > before.seconds and progress.last_step is None
    assert [point.sampled for point in last.curves] == [True] * (len(snapshots[-1].curves) - 1) + [False]
    rows = slice(settings.train_images)
    expected = evaluate(last.model(), small.train_images[rows], small.train_labels[rows])
    assert last.curves[-1][2:4] == pytest.approx((expected.cost, expected.accuracy), abs=1e-4)


def test_threads_and_inspection_do_not_change_the_result(settings, small):
    run = training_steps(small, settings, Steering(settings.learning_rate, inspect=True))
    with ThreadPoolExecutor(1) as first_pool, ThreadPoolExecutor(1) as second_pool:
        for pool in itertools.cycle([first_pool, second_pool]):
            if (progress := pool.submit(next, run).result()).outcome != "training":
                break
    expected = train(small, settings)
    np.testing.assert_equal(progress.model().parameters, expected.parameters)
    assert progress.curves == expected.curves


def test_interleaved_runs_restore_the_blas_thread_count(small, variants):
    with threadpool_limits(2):
        before = [pool["num_threads"] for pool in threadpool_info()]
        runs = (training_steps(small, replace(variants["distorted"], epochs=epochs)) for epochs in (1, 2))
        for _ in itertools.zip_longest(*runs):
            assert [pool["num_threads"] for pool in threadpool_info()] == before


def test_replaying_the_rate_changes_gives_the_same_weights(settings, small):
    steering = Steering(settings.learning_rate)
    for original in training_steps(small, settings, steering):
        steering.learning_rate = {1: 0.03, 3: 0.001}.get(original.step, steering.learning_rate)
    assert [change.learning_rate for change in original.rate_changes] == [0.03, 0.001]
    steering = Steering(settings.learning_rate)
    for replayed in training_steps(small, settings, steering):
        steering.learning_rate = dict(original.rate_changes).get(replayed.epoch, steering.learning_rate)
    np.testing.assert_equal(replayed.parameters, original.parameters)


@pytest.mark.parametrize("seed", range(16))
def test_random_settings_train_reproducibly_to_finite_weights(seed, small):
    rng = np.random.default_rng(seed)
    values = {
        name: spec.slider_values[rng.integers(len(spec.slider_values))]
        for name, spec in SETTING_SPECS.items()
    }
    image_count = int(rng.choice([1, 7, 60] if values["batch_size"] < 64 else [1, 7, 1500]))
    settings = Settings(**values | {"epochs": int(rng.integers(1, 3)), "train_images": image_count})
    first, second = train(small, settings), train(small, settings)
    assert all(np.isfinite(array).all() and array.dtype == np.float32 for array in first.parameters)
    assert np.isfinite(first.curves).all()
    assert first.parameters.W1.shape == (784, settings.hidden_units)
    assert not first.curves[-1].sampled
    np.testing.assert_equal(first.parameters, second.parameters)


@pytest.mark.parametrize("name", SETTING_SPECS)
def test_every_setting_changes_the_model(name, small):
    base = Settings(epochs=1, train_images=400)
    other_value = next(
        value for value in SETTING_SPECS[name].slider_values[1:] if value != getattr(base, name)
    )
    first, second = train(small, base), train(small, replace(base, **{name: other_value}))
    assert not np.array_equal(first.parameters.W2, second.parameters.W2)


def test_blas_thread_count_does_not_change_the_model(small):
    def train_parameters(thread_count):
        with threadpool_limits(thread_count):
            return train(small, PRESETS["fast"]).parameters

    np.testing.assert_equal(train_parameters(1), train_parameters(2))


def test_progress_supports_copy_replace(small, tiny_settings):
    progress = next(training_steps(small, tiny_settings))
    assert (copy.replace(progress, outcome="stopped").outcome, progress.outcome) == ("stopped", "training")


def test_suspended_runs_hold_no_threads(small, variants):
    thread_count = threading.active_count()
    with limit_blas_threads():  # enables prefetching, as in the app
        runs = [training_steps(small, variants["distorted"]) for _ in range(WORKER_COUNT + 1)]
        for run in runs:
            next(run), next(run)
        assert threading.active_count() <= thread_count + WORKER_COUNT
        for run in runs:
            run.close()
