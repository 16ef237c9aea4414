"""Semi-global matching (SGM) of one strip of rows: cost aggregation and disparity selection.

One vector holds one column of the strip, so all operations apply per lane. A horizontal path is a
sweep along x, and a diagonal path is the same sweep with its costs shifted by one lane per column.
The suffixes 0, 1 and 2 denote the horizontal, downward and upward path of a sweep.

Disparities in this module are relative to `Strip.min_disparity`.
"""

from typing import NamedTuple

import numpy as np

from stereo_proposals_ros.runtime.jit import inline, kernel
from stereo_proposals_ros.runtime.simd import (
    Vector,
    add_saturated,
    convert,
    load,
    maximum,
    minimum,
    popcount,
    select,
    shift,
    splat,
    store,
)
from stereo_proposals_ros.stereo.census import CENSUS_BYTE_COUNT, CENSUS_RADIUS, STRIP_HEIGHT

INVALID_DISPARITY = -1.0
MAX_COST = 255
PATHS_PER_SWEEP = 3
MAX_LEFT_RIGHT_DIFFERENCE_PX = 1
# The leftward sweep runs one tile at a time, so that its sums stay in the CPU cache. It starts
# TILE_OVERLAP columns to the right of each tile.
TILE_WIDTH = 208
TILE_OVERLAP = 48
_TRANSPOSE_BLOCK_WIDTH = 16

type _PathMinima = tuple[Vector, Vector, Vector]


class Penalties(NamedTuple):
    """The SGM parameters. Costs are in census bits.

    The sum of three paths must fit in a uint8, so `p2` and `p2_at_edge` are at most 61.
    """

    p1: int  # the penalty for a disparity change of 1 along a path
    p2: int  # the penalty for any larger change
    p2_at_edge: int  # replaces p2 at intensity edges, where depth discontinuities are likely
    edge_threshold: int  # the minimum intensity difference of an edge
    uniqueness_margin: int  # the minimum cost gap from the best to any non-adjacent disparity


class Strip(NamedTuple):
    """The inputs and scratch buffers for matching one strip.

    Each buffer also has a last axis of length STRIP_HEIGHT. D is the number of disparities.
    """

    left_image: np.ndarray  # the entire left image, from `transpose_and_pad`
    top_row: int
    min_disparity: int
    penalties: Penalties
    left_codes: np.ndarray  # (width, CENSUS_BYTE_COUNT) census codes
    right_codes: np.ndarray
    leftward_sums: np.ndarray  # (TILE_WIDTH, D) sums of the leftward paths
    leftward_path_costs: np.ndarray  # (D + 1, PATHS_PER_SWEEP) costs at the previous column
    rightward_path_costs: np.ndarray
    total_costs: np.ndarray  # (D,) sums of all six paths at the current column
    right_min_costs: np.ndarray  # (width,) the minimum total cost of each right pixel so far
    right_disparities: np.ndarray  # (width,) the disparities with those costs
    left_disparities: np.ndarray  # (width,) subpixel disparities before the left-right check


@inline
def _broadcast_uint8(value: int) -> Vector:
    return splat(np.uint8(value), STRIP_HEIGHT)


@inline
def _broadcast_uint16(value: int) -> Vector:
    return splat(np.uint16(value), STRIP_HEIGHT)


@inline
def _compute_path_cost(
    matching_cost: Vector,
    lower: Vector,
    same: Vector,
    higher: Vector,
    previous_min: Vector,
    p1: Vector,
    p2: Vector,
) -> Vector:
    """Evaluate the SGM recurrence for one pixel and disparity d.

    `lower`, `same` and `higher` are the path costs of the previous pixel at d - 1, d and d + 1,
    and `previous_min` is their minimum over all disparities.
    """
    adjacent = add_saturated(minimum(lower, higher), p1)
    return matching_cost + minimum(minimum(same, adjacent) - previous_min, p2)


@inline
def _compute_adaptive_p2(strip: Strip, x: int, dx: int, dy: int) -> Vector:
    """Return P2 for a path that reaches column x in the direction (dx, dy)."""
    penalties = strip.penalties
    stride = strip.left_image.shape[1]
    index = (x + CENSUS_RADIUS) * stride + strip.top_row + CENSUS_RADIUS
    current = load(strip.left_image, index, STRIP_HEIGHT)
    previous = load(strip.left_image, index - dx * stride - dy, STRIP_HEIGHT)
    difference = maximum(current, previous) - minimum(current, previous)
    is_smooth = difference < _broadcast_uint8(penalties.edge_threshold)
    return select(
        is_smooth, _broadcast_uint8(penalties.p2), _broadcast_uint8(penalties.p2_at_edge)
    )


@inline
def _aggregate_column(
    strip: Strip,
    path_costs: np.ndarray,
    x: int,
    dx: int,
    previous_minima: _PathMinima,
    sums: np.ndarray,
    sums_offset: int,
) -> _PathMinima:
    """Advance the three paths of the sweep in direction `dx` to column x; return their minima.

    path_costs: the sweep's costs at the previous column, which are updated in place.
    sums: receives the sum of the three paths per disparity, from the flat index `sums_offset`.
    """
    right_codes = strip.right_codes
    max_x = len(right_codes) - 1
    min_disparity = strip.min_disparity
    p1 = _broadcast_uint8(strip.penalties.p1)
    p2_0 = _compute_adaptive_p2(strip, x, dx, 0)
    p2_1 = _compute_adaptive_p2(strip, x, dx, 1)
    p2_2 = _compute_adaptive_p2(strip, x, dx, -1)
    left_index = x * CENSUS_BYTE_COUNT * STRIP_HEIGHT
    first_byte = load(strip.left_codes, left_index, STRIP_HEIGHT)
    middle_byte = load(strip.left_codes, left_index + STRIP_HEIGHT, STRIP_HEIGHT)
    last_byte = load(strip.left_codes, left_index + 2 * STRIP_HEIGHT, STRIP_HEIGHT)
    lower0 = lower1 = lower2 = min0 = min1 = min2 = _broadcast_uint8(MAX_COST)
    same0 = load(path_costs, 0, STRIP_HEIGHT)
    same1 = load(path_costs, STRIP_HEIGHT, STRIP_HEIGHT)
    same2 = load(path_costs, 2 * STRIP_HEIGHT, STRIP_HEIGHT)
    for d in range(len(strip.total_costs)):
        right_index = min(max(x - min_disparity - d, 0), max_x) * CENSUS_BYTE_COUNT * STRIP_HEIGHT
        # The matching cost is the Hamming distance between the census codes.
        cost = (
            popcount(first_byte ^ load(right_codes, right_index, STRIP_HEIGHT))
            + popcount(middle_byte ^ load(right_codes, right_index + STRIP_HEIGHT, STRIP_HEIGHT))
            + popcount(last_byte ^ load(right_codes, right_index + 2 * STRIP_HEIGHT, STRIP_HEIGHT))
        )
        path_index = PATHS_PER_SWEEP * d * STRIP_HEIGHT
        higher_index = path_index + PATHS_PER_SWEEP * STRIP_HEIGHT
        higher0 = load(path_costs, higher_index, STRIP_HEIGHT)
        higher1 = load(path_costs, higher_index + STRIP_HEIGHT, STRIP_HEIGHT)
        higher2 = load(path_costs, higher_index + 2 * STRIP_HEIGHT, STRIP_HEIGHT)
        cost0 = _compute_path_cost(cost, lower0, same0, higher0, previous_minima[0], p1, p2_0)
        cost1 = _compute_path_cost(cost, lower1, same1, higher1, previous_minima[1], p1, p2_1)
        cost2 = _compute_path_cost(cost, lower2, same2, higher2, previous_minima[2], p1, p2_2)
        store(path_costs, path_index, cost0)
        store(path_costs, path_index + STRIP_HEIGHT, shift(cost1, 1))
        store(path_costs, path_index + 2 * STRIP_HEIGHT, shift(cost2, -1))
        store(sums, sums_offset + d * STRIP_HEIGHT, cost0 + cost1 + cost2)
        min0 = minimum(min0, cost0)
        min1 = minimum(min1, cost1)
        min2 = minimum(min2, cost2)
        lower0, lower1, lower2 = same0, same1, same2
        same0, same1, same2 = higher0, higher1, higher2
    return min0, shift(min1, 1), shift(min2, -1)


@inline
def _reset_paths(path_costs: np.ndarray) -> _PathMinima:
    """Zero the path costs and return their minima. The extra disparity is a MAX_COST sentinel."""
    sentinel_index = path_costs.size - PATHS_PER_SWEEP * STRIP_HEIGHT
    for index in range(0, path_costs.size, STRIP_HEIGHT):
        store(path_costs, index, _broadcast_uint8(0 if index < sentinel_index else MAX_COST))
    zero = _broadcast_uint8(0)
    return zero, zero, zero


@inline
def _select_disparities(strip: Strip, x: int) -> None:
    """Select the left disparities of column x, and update the best matches of the right pixels.

    On entry, `strip.total_costs` holds the sums of the rightward paths only.
    """
    total_costs = strip.total_costs
    disparity_count = len(total_costs)
    min_disparity = strip.min_disparity
    tile_offset = x % TILE_WIDTH * disparity_count
    best_cost = _broadcast_uint8(MAX_COST)
    best_disparity = _broadcast_uint16(0)
    for d in range(disparity_count):
        rightward_sum = load(total_costs, d * STRIP_HEIGHT, STRIP_HEIGHT)
        leftward_sum = load(strip.leftward_sums, (tile_offset + d) * STRIP_HEIGHT, STRIP_HEIGHT)
        cost = add_saturated(rightward_sum, leftward_sum)
        store(total_costs, d * STRIP_HEIGHT, cost)
        disparity = _broadcast_uint16(d)
        best_disparity = select(cost < best_cost, disparity, best_disparity)
        best_cost = minimum(cost, best_cost)
        right_x = x - min_disparity - d
        if 0 <= right_x < len(strip.right_codes):
            right_index = right_x * STRIP_HEIGHT
            right_cost = load(strip.right_min_costs, right_index, STRIP_HEIGHT)
            right_disparity = load(strip.right_disparities, right_index, STRIP_HEIGHT)
            right_disparity = select(cost < right_cost, disparity, right_disparity)
            store(strip.right_disparities, right_index, right_disparity)
            store(strip.right_min_costs, right_index, minimum(cost, right_cost))

    # Find the costs at the two disparities adjacent to the best one, and the minimum of the rest.
    second_best_cost = cost_before = cost_after = _broadcast_uint8(MAX_COST)
    is_before_best = best_disparity == _broadcast_uint16(0)
    is_best = best_disparity < best_disparity  # false in every lane
    for d in range(disparity_count):
        cost = load(total_costs, d * STRIP_HEIGHT, STRIP_HEIGHT)
        is_after_best = is_best
        is_best = is_before_best
        is_before_best = best_disparity == _broadcast_uint16(d + 1)
        cost_before = select(is_before_best, cost, cost_before)
        cost_after = select(is_after_best, cost, cost_after)
        is_near_best = is_after_best | is_best | is_before_best
        second_best_cost = select(is_near_best, second_best_cost, minimum(second_best_cost, cost))

    # Equiangular (V-shaped) subpixel interpolation fits census costs better than a parabola.
    max_increase = maximum(cost_before, cost_after) - best_cost
    slope = convert(maximum(max_increase, _broadcast_uint8(1)), np.float32)
    offset = (convert(cost_before, np.float32) - convert(cost_after, np.float32)) / (slope + slope)
    is_first = best_disparity == _broadcast_uint16(0)
    is_last = best_disparity == _broadcast_uint16(disparity_count - 1)
    integer_disparity = convert(best_disparity, np.float32)
    subpixel_disparity = select(is_first | is_last, integer_disparity, integer_disparity + offset)

    uniqueness_margin = _broadcast_uint8(strip.penalties.uniqueness_margin)
    is_ambiguous = second_best_cost - best_cost < uniqueness_margin
    invalid = splat(np.float32(INVALID_DISPARITY), STRIP_HEIGHT)
    result = select(is_ambiguous, invalid, subpixel_disparity)
    store(strip.left_disparities, x * STRIP_HEIGHT, result)


@inline
def _apply_left_right_check(strip: Strip, output: np.ndarray) -> None:
    """Transpose the left disparities into `output`, and invalidate the inconsistent ones."""
    left_disparities = strip.left_disparities
    right_disparities = strip.right_disparities
    min_disparity = strip.min_disparity
    width = len(left_disparities)
    for block_start in range(0, width, _TRANSPOSE_BLOCK_WIDTH):
        block_stop = min(block_start + _TRANSPOSE_BLOCK_WIDTH, width)
        for y in range(len(output)):
            for x in range(np.uint64(block_start), np.uint64(block_stop)):
                disparity = left_disparities[x, y]
                rounded = int(disparity + np.float32(0.5))
                right_x = int(np.intp(x)) - min_disparity - rounded
                # Census codes at the left border include replicated pixels, so they are similar
                # in both images. Matches there are rejected.
                clamped_x = min(max(right_x, CENSUS_RADIUS), width - 1)
                difference = abs(np.intp(right_disparities[np.uint64(clamped_x), y]) - rounded)
                is_valid = (difference <= MAX_LEFT_RIGHT_DIFFERENCE_PX) & (clamped_x == right_x)
                output[y, x] = disparity if is_valid else np.float32(INVALID_DISPARITY)


@kernel
def aggregate_costs(strip: Strip, output: np.ndarray) -> None:
    """Compute the disparities of one strip from its census codes.

    output: (at most STRIP_HEIGHT, width) float32, receives each pixel's disparity minus
        `strip.min_disparity`, or INVALID_DISPARITY.
    """
    width = len(strip.left_codes)
    disparity_count = len(strip.total_costs)
    # np.intp values, unlike literals, let both sweeps share one compiled `_aggregate_column`.
    leftward, rightward = np.intp(-1), np.intp(1)
    for x in range(width):
        store(strip.right_min_costs, x * STRIP_HEIGHT, _broadcast_uint8(MAX_COST))
        store(strip.right_disparities, x * STRIP_HEIGHT, _broadcast_uint16(0))
    rightward_minima = _reset_paths(strip.rightward_path_costs)
    for tile_start in range(0, width, TILE_WIDTH):
        leftward_minima = _reset_paths(strip.leftward_path_costs)
        overlap_stop = min(tile_start + TILE_WIDTH + TILE_OVERLAP, width)
        for x in range(overlap_stop - 1, tile_start - 1, -1):
            # Overlap columns write to the sums of the tile's last column, which overwrites them.
            sums_offset = min(x - tile_start, TILE_WIDTH - 1) * disparity_count * STRIP_HEIGHT
            leftward_minima = _aggregate_column(
                strip,
                strip.leftward_path_costs,
                x,
                leftward,
                leftward_minima,
                strip.leftward_sums,
                sums_offset,
            )
        for x in range(tile_start, min(tile_start + TILE_WIDTH, width)):
            rightward_minima = _aggregate_column(
                strip,
                strip.rightward_path_costs,
                x,
                rightward,
                rightward_minima,
                strip.total_costs,
                np.intp(0),
            )
            _select_disparities(strip, x)
    _apply_left_right_check(strip, output)
