"""Multi-core helpers whose results do not depend on thread scheduling.

BLAS threads busy-wait, which makes training several times slower when another process needs the CPU.
BLAS is therefore limited to one thread, and whole chunks of work run on one shared thread pool.
"""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
lazy from concurrent.futures import Future, ThreadPoolExecutor, wait

lazy from threadpoolctl import ThreadpoolController

WORKER_COUNT = min(4, os.process_cpu_count() or 1)
CHUNK_SIZE = 1024  # rows per task; larger chunks are barely faster, use more memory and delay Stop

# A thread clears this while other threads keep every core busy. The pool would then only add GIL contention.
use_thread_pool = ContextVar("use_thread_pool", default=True)


@functools.cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController()


@functools.cache
def _get_executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(WORKER_COUNT, thread_name_prefix="mnist_core")


class limit_blas_threads:
    """Limit BLAS to one thread in the whole process: for a `with` block, or permanently if only called.

    The limit is reference-counted, so blocks may nest, or overlap on different threads.
    """

    reference_count = 0
    _lock = threading.RLock()  # reentrant, because garbage collection of a generator can call __exit__
    _limit = ExitStack()

    def __init__(self) -> None:
        with self._lock:
            if not self.reference_count:
                self._limit.enter_context(_get_blas_controller().limit(limits=1, user_api="blas"))
            limit_blas_threads.reference_count += 1

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            limit_blas_threads.reference_count -= 1
            if not self.reference_count:
                self._limit.close()


def split_range(count: int, size: int = CHUNK_SIZE) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def map_parallel[T, R](function: Callable[[T], R], items: Sequence[T]) -> Generator[R]:
    """Like `map`, on the shared pool. Closing it cancels queued tasks and waits for running tasks."""
    if len(items) == 1:
        yield function(items[0])
    else:
        yield from prefetch_results(function, items, 4 * WORKER_COUNT, wait_on_close=True)


def prefetch_results[T, R](
    function: Callable[[T], R],
    items: Iterable[T],
    buffer_size: int = WORKER_COUNT,
    wait_on_close: bool = False,
) -> Generator[R]:
    """Like `map`, but the pool computes up to `buffer_size` results ahead. Closing cancels queued tasks."""
    pending: deque[tuple[Future[R], T]] = deque()

    def pop_result() -> R:
        # A task that no worker has started runs on the calling thread. No thread ever waits for a queued
        # task, so nested calls cannot deadlock the pool, and a busy pool cannot block another caller.
        future, item = pending.popleft()
        return function(item) if future.cancel() else future.result()

    try:
        for item in items:
            is_pooled = use_thread_pool.get()
            pending.append((_get_executor().submit(function, item) if is_pooled else Future(), item))
            while len(pending) > (buffer_size if is_pooled else 0):
                yield pop_result()
        while pending:
            yield pop_result()
    finally:
        running = [future for future, _ in pending if not future.cancel()]
        if wait_on_close:
            wait(running)
