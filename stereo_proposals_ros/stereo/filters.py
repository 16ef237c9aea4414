"""Post-filters for disparity maps. They process LANES pixels at a time, the minimum width."""

from collections.abc import Callable

import cv2
import numpy as np

from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.runtime.jit import FloatScalar, inline, kernel
from stereo_proposals_ros.runtime.simd import (
    LANES,
    Vector,
    broadcast_float32,
    load,
    maximum,
    minimum,
    select,
    store,
)

# The distance to the neighbors that `smooth_disparity` averages, and the padding of both filters.
FILTER_RADIUS_PX = 4
SURFACE_TOLERANCE_PX = 2.5  # two pixels with a smaller disparity difference are on one surface
MIN_NEIGHBOR_COUNT = 6  # of the eight neighbors, on one surface, to fill a hole
_BAND_PIXEL_COUNT = 2**18  # per parallel job


def apply_filter[*Arguments](
    filter_kernel: Callable[[np.ndarray, np.ndarray, *Arguments], None],
    disparity: np.ndarray,
    context: ComputeContext,
    *filter_arguments: *Arguments,
) -> np.ndarray:
    """Apply `filter_median` or `smooth_disparity` in parallel, with a replicated border."""
    height, width = disparity.shape
    radius = FILTER_RADIUS_PX
    padded_shape = height + 2 * radius, width + 2 * radius
    padded = context.buffer_pool.get_buffer('padded_disparity', padded_shape, np.float32)
    cv2.copyMakeBorder(disparity, radius, radius, radius, radius, cv2.BORDER_REPLICATE, padded)
    output = np.empty_like(disparity)
    band_height = max(1, _BAND_PIXEL_COUNT // width)

    def filter_band(top_row: int, _thread_index: int) -> None:
        filter_kernel(padded[top_row:], output[top_row : top_row + band_height], *filter_arguments)

    context.executor.map_parallel(filter_band, range(0, height, band_height))
    return output


@inline
def _compute_median(a: Vector, b: Vector, c: Vector) -> Vector:
    return maximum(minimum(a, b), minimum(maximum(a, b), c))


@inline
def _sort_column(padded: np.ndarray, index: int) -> tuple[Vector, Vector, Vector]:
    """Return the minimum, median and maximum of the pixels above, at and below a flat `index`."""
    stride = padded.shape[1]
    a = load(padded, index - stride, LANES)
    b = load(padded, index, LANES)
    c = load(padded, index + stride, LANES)
    return minimum(minimum(a, b), c), _compute_median(a, b, c), maximum(maximum(a, b), c)


@kernel
def filter_median(padded: np.ndarray, output: np.ndarray, min_disparity: FloatScalar) -> None:
    """Apply a 3x3 median filter and add `min_disparity`.

    padded: the input, padded by FILTER_RADIUS_PX. Negative values are invalid.
    output: (height, width) float32, receives the result. Invalid values are NaN.
    """
    height, width = output.shape
    for y in range(height):
        for block_start in range(0, width, LANES):
            x = min(block_start, width - LANES)
            index = (y + FILTER_RADIUS_PX) * padded.shape[1] + x + FILTER_RADIUS_PX
            left_min, left_median, left_max = _sort_column(padded, index - 1)
            center_min, center_median, center_max = _sort_column(padded, index)
            right_min, right_median, right_max = _sort_column(padded, index + 1)
            median = _compute_median(
                maximum(maximum(left_min, center_min), right_min),
                _compute_median(left_median, center_median, right_median),
                minimum(minimum(left_max, center_max), right_max),
            )
            is_invalid = median < broadcast_float32(0)
            disparity = median + broadcast_float32(min_disparity)
            store(output, y * width + x, select(is_invalid, broadcast_float32(np.nan), disparity))


@kernel
def smooth_disparity(padded: np.ndarray, output: np.ndarray) -> None:
    """Average each pixel with its neighbors on the same surface, and fill holes in surfaces.

    padded: the input, padded by FILTER_RADIUS_PX. Invalid values are NaN.
    output: (height, width) float32, receives the result.
    """
    height, width = output.shape
    stride = padded.shape[1]
    for y in range(height):
        for block_start in range(0, width, LANES):
            x = min(block_start, width - LANES)
            index = (y + FILTER_RADIUS_PX) * stride + x + FILTER_RADIUS_PX
            center = load(padded, index, LANES)
            is_valid = center == center  # false for NaN
            # A hole is assigned to the farther of the surfaces to its left and right.
            left = load(padded, index - FILTER_RADIUS_PX, LANES)
            right = load(padded, index + FILTER_RADIUS_PX, LANES)
            surface = select(is_valid, center, minimum(left, right))
            total = count = broadcast_float32(0)
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    neighbor = load(padded, index + FILTER_RADIUS_PX * (dy * stride + dx), LANES)
                    difference = maximum(neighbor - surface, surface - neighbor)
                    is_on_surface = difference < broadcast_float32(SURFACE_TOLERANCE_PX)
                    total = select(is_on_surface, total + neighbor, total)
                    count = select(is_on_surface, count + broadcast_float32(1), count)
            has_value = is_valid | (broadcast_float32(MIN_NEIGHBOR_COUNT) <= count)
            smoothed = select(has_value, total / count, broadcast_float32(np.nan))
            store(output, y * width + x, smoothed)
