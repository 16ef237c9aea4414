"""Unoptimized reference implementations of the stereo kernels.

They import constants from the package, but no code.
"""

import math

import numpy as np

from stereo_proposals_ros.stereo.aggregation import (
    INVALID_DISPARITY,
    MAX_COST,
    TILE_OVERLAP,
    TILE_WIDTH,
)
from stereo_proposals_ros.stereo.census import CENSUS_RADIUS, NEIGHBOR_OFFSETS, STRIP_HEIGHT
from stereo_proposals_ros.stereo.filters import (
    FILTER_RADIUS_PX,
    MIN_NEIGHBOR_COUNT,
    SURFACE_TOLERANCE_PX,
)


def shift_image(image, dx, dy):
    """Return the image sampled at (x + dx, y + dy), with a replicated border."""
    height, width = image.shape[:2]
    rows = np.clip(np.arange(height) + dy, 0, height - 1)
    columns = np.clip(np.arange(width) + dx, 0, width - 1)
    return image[np.ix_(rows, columns)]


def compute_census_transform(gray):
    """Return (height, width, 24) booleans that are true where a neighbor is darker."""
    return np.dstack([shift_image(gray, dx, dy) < gray for dx, dy in NEIGHBOR_OFFSETS])


def _aggregate_path(costs, gray, top_row, dx, dy, penalties):
    """Evaluate Hirschmueller's SGM recurrence in the direction (dx, dy), within one strip."""
    height, width, disparity_count = costs.shape
    gradient = np.abs(gray.astype(int) - shift_image(gray, -dx, -dy))[top_row : top_row + height]
    p2 = np.where(gradient >= penalties.edge_threshold, penalties.p2_at_edge, penalties.p2)
    disparity_change = np.abs(np.arange(disparity_count)[:, None] - np.arange(disparity_count))
    p1_penalty = disparity_change * penalties.p1
    y = np.array([row for row in range(height) if 0 <= row - dy < height])
    tile_width = TILE_WIDTH if dx < 0 else width
    output = np.empty_like(costs)
    for tile_start in range(0, width, tile_width):
        tile_stop = tile_start + tile_width
        path_columns = range(tile_start, min(tile_stop + TILE_OVERLAP, width))[::dx]
        path_costs = costs.copy()
        for x in path_columns[1:]:
            previous = path_costs[y - dy, x - dx]
            penalty = np.where(disparity_change > 1, p2[y, x, None, None], p1_penalty)
            transition_costs = (previous[:, None] + penalty).min(axis=2)
            path_costs[y, x] += transition_costs - previous.min(axis=1)[:, None]
        output[:, tile_start:tile_stop] = path_costs[:, tile_start:tile_stop]
    return output


def _select_right_disparity(total_costs, right_x, min_disparity):
    """Return the disparity with the minimum cost for one pixel of the right image."""
    width, disparity_count = len(total_costs), len(total_costs[0])
    costs = []
    for d in range(disparity_count):
        left_x = right_x + min_disparity + d
        costs.append(total_costs[left_x][d] if 0 <= left_x < width else MAX_COST)
    return np.argmin(costs)


def _select_disparities(total_costs, min_disparity, uniqueness_margin):
    """Return one row's disparities minus `min_disparity`, from (width, disparity count) costs."""
    width, disparity_count = len(total_costs), len(total_costs[0])
    disparities = np.full(width, INVALID_DISPARITY, np.float32)
    for x, costs in enumerate(total_costs):
        best_cost = min(costs)
        best_index = costs.index(best_cost)
        non_adjacent_costs = [cost for d, cost in enumerate(costs) if abs(d - best_index) > 1]
        is_unique = min(non_adjacent_costs, default=MAX_COST) - best_cost >= uniqueness_margin
        disparity = best_index
        if 0 < best_index < disparity_count - 1:
            before, after = costs[best_index - 1], costs[best_index + 1]
            disparity += (before - after) / (2 * (max(before, after) - best_cost))
        rounded = math.floor(disparity + 0.5)
        right_x = x - min_disparity - rounded
        if is_unique and CENSUS_RADIUS <= right_x < width:
            right_disparity = _select_right_disparity(total_costs, right_x, min_disparity)
            if abs(right_disparity - rounded) <= 1:
                disparities[x] = disparity
    return disparities


def match_stereo_pair(left, right, search_range, penalties):
    """Run semi-global matching along six paths, a left-right check and a median filter."""
    height = len(left)
    padding = (0, -height % STRIP_HEIGHT), (0, 0)
    left = np.pad(left, padding, 'edge')
    right = np.pad(right, padding, 'edge')
    left_codes = compute_census_transform(left)
    right_codes = compute_census_transform(right)
    costs = np.dstack(
        [(left_codes != shift_image(right_codes, -d, 0)).sum(axis=2) for d in search_range]
    )
    total_costs = np.zeros_like(costs)
    for top_row in range(0, height, STRIP_HEIGHT):
        rows = slice(top_row, top_row + STRIP_HEIGHT)
        for dx in (-1, 1):
            for dy in (-1, 0, 1):
                total_costs[rows] += _aggregate_path(costs[rows], left, top_row, dx, dy, penalties)
    raw_disparity = [
        _select_disparities(row_costs, search_range.start, penalties.uniqueness_margin)
        for row_costs in total_costs[:height].clip(max=MAX_COST).tolist()
    ]
    return filter_median(np.array(raw_disparity), search_range.start)


def filter_median(raw_disparity, min_disparity):
    neighbors = [shift_image(raw_disparity, dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1)]
    median = np.median(neighbors, axis=0)
    return np.where(median < 0, np.nan, median + min_disparity)


def smooth_disparity(disparity):
    offsets = (-FILTER_RADIUS_PX, 0, FILTER_RADIUS_PX)
    windows = np.dstack([shift_image(disparity, dx, dy) for dy in offsets for dx in offsets])
    output = np.full(disparity.shape, np.nan)
    for y, x in np.ndindex(disparity.shape):
        left, center, right = windows[y, x, 3:6]
        is_hole = math.isnan(center)
        farther_neighbor = left if left < right else right
        surface = farther_neighbor if is_hole else center
        inliers = [value for value in windows[y, x] if abs(value - surface) < SURFACE_TOLERANCE_PX]
        if not is_hole or len(inliers) >= MIN_NEIGHBOR_COUNT:
            output[y, x] = sum(inliers) / len(inliers)
    return output
