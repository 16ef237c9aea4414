"""A thread pool that parallelizes the work within one frame.

Kernels release the GIL, so Python threads are sufficient. Unlike numba's threading layers, this
pool sleeps when idle and can be used by several threads concurrently. Threads start on first use.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import cast

_MAX_POOL_THREAD_COUNT = 64
_CALLING_THREAD_ID = 0  # as os.sched_getaffinity and os.sched_setaffinity interpret it

_POOL_THREADS: list[threading.Thread] = []
_THREAD_POOL = ThreadPoolExecutor(
    max_workers=_MAX_POOL_THREAD_COUNT,
    thread_name_prefix='stereo_proposals',
    initializer=lambda: _POOL_THREADS.append(threading.current_thread()),
)
_get_current_cpu = ctypes.PyDLL(None).sched_getcpu if sys.platform == 'linux' else None


class ParallelExecutor:
    """Runs jobs on the calling thread and up to `thread_count` - 1 pool threads."""

    def __init__(self, thread_count: int = 1) -> None:
        self.thread_count = thread_count

    def map_parallel[Item, Result](
        self, job: Callable[[Item, int], Result], items: Sequence[Item]
    ) -> list[Result]:
        """Return `job(item, thread_index)` for each item, in the order of `items`.

        Concurrent calls have different thread indices, so the index can select scratch buffers.
        """
        results: list[Result | None] = [None] * len(items)
        # All threads consume this one iterator, which balances the load.
        pending_items = enumerate(items)

        def process_items(thread_index: int) -> None:
            for item_index, item in pending_items:
                results[item_index] = job(item, thread_index)

        futures = _submit_workers(process_items, range(1, min(self.thread_count, len(items))))
        try:
            process_items(0)
        finally:
            for future in futures:
                if not future.cancel():
                    future.result()
        return cast(list[Result], results)

    def run_parallel[First, Second](
        self, first_job: Callable[[], First], second_job: Callable[[], Second]
    ) -> tuple[First, Second]:
        """Run two independent jobs concurrently and return their results."""
        results = self.map_parallel(lambda job, _: job(), [first_job, second_job])
        return cast(tuple[First, Second], tuple(results))


def _submit_workers(worker: Callable[[int], None], thread_indices: range) -> list[Future[None]]:
    """Submit `worker(thread_index)` for each index, and return the futures that were accepted."""
    caller_cpus = _exclude_caller_cpu() if thread_indices else set()

    def run_worker(thread_index: int) -> None:
        _set_affinity(_CALLING_THREAD_ID, caller_cpus)
        worker(thread_index)

    futures = []
    # After the main thread has exited, the pool rejects jobs and the caller processes every item.
    with suppress(RuntimeError):
        for thread_index in thread_indices:
            futures.append(_THREAD_POOL.submit(run_worker, thread_index))
    return futures


def _exclude_caller_cpu() -> set[int]:
    """Remove the caller's current CPU from the pool's affinity, and return the caller's affinity.

    Linux often schedules a woken thread on the CPU of the thread that woke it. With jobs of about
    a millisecond, it then waits until the caller finishes, although another CPU is idle.
    """
    if _get_current_cpu is None:
        return set()
    caller_cpus = os.sched_getaffinity(_CALLING_THREAD_ID)
    other_cpus = caller_cpus - {_get_current_cpu()}
    for thread in _POOL_THREADS:
        # In a forked child, the parent's threads are listed but not alive.
        if thread.is_alive() and thread.native_id:
            _set_affinity(thread.native_id, other_cpus or caller_cpus)
    return caller_cpus


def _set_affinity(thread_id: int, cpus: set[int]) -> None:
    if cpus:
        # A sandbox may deny the system call.
        with suppress(OSError):
            os.sched_setaffinity(thread_id, cpus)
