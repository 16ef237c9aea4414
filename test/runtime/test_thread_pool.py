"""`ParallelExecutor`: concurrency, error propagation, CPU affinity, fork and shutdown."""

import os
import sys
import threading

import pytest

from stereo_proposals_ros.runtime.thread_pool import ParallelExecutor

BARRIER_TIMEOUT_SECONDS = 60
PROPOSE_AFTER_FORK_AND_MAIN_THREAD_EXIT = """
import os
import threading

from stereo_proposals_ros import Proposer
from support.planar_scene import create_scene

def compute_top_box():
    return proposer.from_stereo(frame.left, frame.right).boxes[0].tolist()

def compare_after_main_thread_exit():
    threading.main_thread().join()
    print(compute_top_box() == expected_box)

frame = create_scene()
proposer = Proposer()
expected_box = compute_top_box()
if os.fork() == 0:
    os._exit(compute_top_box() != expected_box)
_, child_status = os.wait()
assert child_status == 0
threading.Thread(target=compare_after_main_thread_exit).start()
"""


def test_map_parallel_runs_jobs_concurrently_and_preserves_order():
    barrier = threading.Barrier(3, timeout=BARRIER_TIMEOUT_SECONDS)

    def run_job(item, thread_index):
        barrier.wait()
        return item, thread_index

    results = ParallelExecutor(3).map_parallel(run_job, range(6))
    items, thread_indices = zip(*results, strict=True)
    assert items == tuple(range(6))
    assert sorted(thread_indices) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize('thread_count', [1, 2])
def test_run_parallel_returns_results_in_argument_order(thread_count):
    assert ParallelExecutor(thread_count).run_parallel(lambda: 'a', lambda: 2) == ('a', 2)


@pytest.mark.parametrize('failing_thread_index', [0, 1])
def test_exception_in_any_thread_propagates_to_the_caller(failing_thread_index):
    barrier = threading.Barrier(2, timeout=BARRIER_TIMEOUT_SECONDS)

    def run_job(_item, thread_index):
        barrier.wait()
        return 1 / (thread_index - failing_thread_index)

    with pytest.raises(ZeroDivisionError):
        ParallelExecutor(2).map_parallel(run_job, range(2))


@pytest.mark.skipif(sys.platform != 'linux', reason='only Linux has thread affinity')
@pytest.mark.parametrize('max_cpu_count', [1, None])
def test_pool_threads_run_with_the_affinity_of_the_caller(max_cpu_count):
    original_cpus = os.sched_getaffinity(0)
    allowed_cpus = set(sorted(original_cpus)[:max_cpu_count])
    barrier = threading.Barrier(2, timeout=BARRIER_TIMEOUT_SECONDS)

    def get_affinity():
        barrier.wait()
        return os.sched_getaffinity(0)

    os.sched_setaffinity(0, allowed_cpus)
    try:
        for _ in range(3):
            affinities = ParallelExecutor(2).run_parallel(get_affinity, get_affinity)
            assert affinities == (allowed_cpus, allowed_cpus)
    finally:
        os.sched_setaffinity(0, original_cpus)


def test_proposer_works_after_fork_and_after_the_main_thread_exits(python_runner):
    assert python_runner(PROPOSE_AFTER_FORK_AND_MAIN_THREAD_EXIT) == 'True'
