"""Alignment and reuse of buffers."""

import numpy as np

from stereo_proposals_ros import Params, Proposer
from stereo_proposals_ros.runtime.buffer_pool import BufferPool


def test_buffers_are_aligned_and_disjoint():
    pool = BufferPool()
    buffers = [pool.get_buffer(key, (5, 7), np.float32) for key in 'ab']
    assert [buffer.ctypes.data % 64 for buffer in buffers] == [0, 0]
    assert not np.shares_memory(*buffers)


def test_allocation_is_reused_for_a_smaller_buffer_and_replaced_for_a_larger_one():
    pool = BufferPool()
    original = pool.get_buffer('a', (5, 7), np.float32)
    assert np.shares_memory(pool.get_buffer('a', (3,), np.uint8), original)
    larger = pool.get_buffer('a', (50, 7), np.int16)
    assert (larger.shape, larger.dtype) == ((50, 7), np.int16)
    assert not np.shares_memory(larger, original)


def test_new_proposer_reuses_the_context_of_the_previous_one(rng):
    left, right = rng.integers(0, 256, (2, 48, 64), np.uint8)

    def get_context(thread_count):
        return Proposer(Params(threads=thread_count)).analyse_stereo(left, right).scene.context

    previous_context = get_context(thread_count=2)
    context = get_context(thread_count=1)
    assert context is previous_context
    assert context.executor.thread_count == 1
