"""The buffers and threads that are used to process one frame."""

from stereo_proposals_ros.runtime.buffer_pool import BufferPool
from stereo_proposals_ros.runtime.thread_pool import ParallelExecutor


class ComputeContext:
    """A buffer pool and an executor. It must not be used for two frames concurrently."""

    def __init__(self, thread_count: int = 1) -> None:
        self.buffer_pool = BufferPool()
        self.executor = ParallelExecutor(thread_count)
