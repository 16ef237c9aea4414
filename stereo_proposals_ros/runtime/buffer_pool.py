"""Cache-line-aligned buffers that are reused between frames."""

import math
from collections.abc import Hashable

import numpy as np
from numpy.typing import DTypeLike

_CACHE_LINE_BYTES = 64


class BufferPool:
    """Holds one allocation per key. It must not be used for two frames concurrently."""

    def __init__(self) -> None:
        self._allocations: dict[Hashable, np.ndarray] = {}
        self._buffers: dict[Hashable, np.ndarray] = {}

    def get_buffer(self, key: Hashable, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        """Return the buffer for `key`. Its contents are not initialized or cleared."""
        buffer = self._buffers.get(key)
        if buffer is None or buffer.shape != shape or buffer.dtype != dtype:
            byte_count = math.prod(shape) * np.dtype(dtype).itemsize
            if key not in self._allocations or len(self._allocations[key]) < byte_count:
                self._allocations[key] = _allocate_aligned_bytes(byte_count)
            buffer = self._allocations[key][:byte_count].view(dtype).reshape(shape)
            self._buffers[key] = buffer
        return buffer


def _allocate_aligned_bytes(byte_count: int) -> np.ndarray:
    unaligned = np.empty(byte_count + _CACHE_LINE_BYTES, np.uint8)
    return unaligned[-unaligned.ctypes.data % _CACHE_LINE_BYTES :]
