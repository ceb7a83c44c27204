import threading

import pytest

from mnist_core.parallel import WORKER_COUNT, _get_executor, map_parallel, prefetch_results, use_thread_pool

TIMEOUT_SECONDS = 60


def test_nested_calls_keep_their_order_and_do_not_deadlock():
    def sum_products(factor):
        return sum(map_parallel(lambda value: factor * value, range(5)))

    assert list(map_parallel(sum_products, range(40))) == list(range(0, 400, 10))


def test_task_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(map_parallel(lambda value: 1 / value, [2, 1, 0, 3]))


def test_closing_cancels_queued_tasks():
    executor, release, started = _get_executor(), threading.Event(), []
    for _ in range(WORKER_COUNT):  # occupy all workers, so that the generator's tasks stay queued
        executor.submit(release.wait, TIMEOUT_SECONDS)
    results = prefetch_results(started.append, range(100), buffer_size=20)
    next(results)
    results.close()
    release.set()
    barrier = threading.Barrier(WORKER_COUNT, timeout=TIMEOUT_SECONDS)  # passed once the queue is empty
    list(executor.map(lambda _: barrier.wait(), range(WORKER_COUNT)))
    assert started == [0]


def test_results_stay_in_order_and_move_to_the_calling_thread_when_the_pool_is_switched_off():
    results = prefetch_results(lambda item: (item, threading.get_ident()), range(40), buffer_size=2)
    first_results = [next(results) for _ in range(5)]
    with use_thread_pool.set(False):
        items, thread_ids = zip(*first_results, *results, strict=True)
    assert items == tuple(range(40))
    assert set(thread_ids[10:]) == {threading.get_ident()}
