"""Integral histograms of label maps: one integral image per depth or color bin.

They give the number of cells of each bin in any box in constant time (Huang et al., III-C).
"""

import numpy as np

from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.runtime.jit import IntScalar, inline, kernel
from stereo_proposals_ros.runtime.simd import load, splat, store

# The side of a label map's cell in processing pixels. It keeps every count within 16 bits.
CELL_SIZE = 2
BIN_COUNT = 32
NO_LABEL = 255  # counted in no bin
WILDCARD_LABEL = 254  # counted in every bin


def build_bin_lookup(radius: int = 0, stride: int = 1) -> np.ndarray:
    """Return a (256, BIN_COUNT) table that is 1 where a bin counts a label, and 0 elsewhere.

    Bin i counts the labels within `radius` of `stride` * i.
    """
    labels = np.arange(256)[:, None]
    is_counted = np.abs(labels - stride * np.arange(BIN_COUNT)) <= radius
    return (is_counted | (labels == WILDCARD_LABEL)).astype(np.uint16)


IDENTITY_BIN_LOOKUP = build_bin_lookup()


def build_integral_histogram(
    labels: np.ndarray,
    context: ComputeContext,
    buffer_name: str,
    bin_lookup: np.ndarray = IDENTITY_BIN_LOOKUP,
) -> np.ndarray:
    """Return the (rows + 1, columns + 1, BIN_COUNT) cumulative counts of the uint8 `labels`."""
    row_count, column_count = labels.shape
    shape = row_count + 1, column_count + 1, BIN_COUNT
    histogram = context.buffer_pool.get_buffer(buffer_name, shape, np.uint16)
    _accumulate_counts(labels, bin_lookup, histogram)
    return histogram


@kernel
def _accumulate_counts(labels: np.ndarray, bin_lookup: np.ndarray, histogram: np.ndarray) -> None:
    """Fill `histogram` from the label map `labels`. Row i of `bin_lookup` is label i's counts."""
    row_count, column_count = labels.shape
    row_stride = (column_count + 1) * BIN_COUNT
    zero = splat(np.uint16(0), BIN_COUNT)
    for x in range(column_count + 1):
        store(histogram, x * BIN_COUNT, zero)
    for y in range(row_count):
        row_sum = zero
        store(histogram, (y + 1) * row_stride, zero)
        for x in range(column_count):
            row_sum = row_sum + load(bin_lookup, np.intp(labels[y, x]) * BIN_COUNT, BIN_COUNT)
            offset = y * row_stride + (x + 1) * BIN_COUNT
            store(histogram, offset + row_stride, row_sum + load(histogram, offset, BIN_COUNT))


@inline
def count_label(
    histogram: np.ndarray, label: int, x1: int, y1: int, x2: int, y2: int
) -> IntScalar:
    """Return the count of bin `label` of the integral `histogram` in a box of cells."""
    left, top, right, bottom = np.uint64(x1), np.uint64(y1), np.uint64(x2), np.uint64(y2)
    bin_index = np.uint64(label)
    cell_count = (
        histogram[bottom, right, bin_index]
        - histogram[top, right, bin_index]
        - histogram[bottom, left, bin_index]
        + histogram[top, left, bin_index]
    )
    return np.intp(np.uint16(cell_count))


@inline
def find_dominant_label(histogram: np.ndarray, x1: int, y1: int, x2: int, y2: int) -> IntScalar:
    """Return the bin with the highest count in a box of cells, or -1 if all counts are 0.

    A tie goes to the highest bin index.
    """
    max_key = np.uint32(0)
    for label in range(BIN_COUNT):
        key = np.uint32(count_label(histogram, label, x1, y1, x2, y2) * BIN_COUNT + label)
        max_key = max(max_key, key)
    return np.intp(max_key % BIN_COUNT) if max_key >= BIN_COUNT else -1
