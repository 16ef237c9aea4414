"""Box fitting: each side of a box moves to the boundary of a labeled region.

This is the "adaptive transformation" of Huang et al., Algorithm 1.
"""

import numpy as np

from stereo_proposals_ros.methods.common.integral_histogram import (
    CELL_SIZE,
    count_label,
    find_dominant_label,
)
from stereo_proposals_ros.runtime.jit import inline, kernel

# One pass is not enough, because moving a side changes the length of the two adjacent sides.
PASS_COUNT = 2
MIN_SIDE_CELLS = 2


def fit_boxes_to_regions(
    seed_boxes: np.ndarray, histogram: np.ndarray, fill_fraction: float, min_cell_count: int = 1
) -> np.ndarray:
    """Fit each seed box to the region of its dominant bin in the integral `histogram`.

    A row or column of the box belongs to the region if at least `fill_fraction` of its cells,
    and at least `min_cell_count` cells, are in that bin (the paper's threshold Tt). A box is
    dropped if it contains no labeled cell or if a side shrinks below MIN_SIDE_CELLS.
    """
    boxes = np.empty_like(seed_boxes)
    box_count = _fit_boxes(seed_boxes, histogram, fill_fraction, min_cell_count, boxes)
    return boxes[:box_count]


def deduplicate_boxes(boxes: np.ndarray) -> np.ndarray:
    """Return the unique boxes, sorted by position. Coordinates must be integers below 2**16."""
    keys = np.sort(boxes.astype(np.uint16).view(np.uint64).ravel())
    # This is faster than np.unique.
    keys = np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])
    return keys.view(np.uint16).reshape(-1, 4).astype(np.float32)


@inline
def convert_box_to_cells(box: np.ndarray, histogram: np.ndarray) -> tuple[int, int, int, int]:
    """Round `box` to cell coordinates inside `histogram`, with at least one cell per side."""
    row_count = histogram.shape[0] - 1
    column_count = histogram.shape[1] - 1
    x1 = min(max(int(box[0] / CELL_SIZE + 0.5), 0), column_count - 1)
    y1 = min(max(int(box[1] / CELL_SIZE + 0.5), 0), row_count - 1)
    x2 = min(max(int(box[2] / CELL_SIZE + 0.5), x1 + 1), column_count)
    y2 = min(max(int(box[3] / CELL_SIZE + 0.5), y1 + 1), row_count)
    return x1, y1, x2, y2


@inline
def _fit_axis(
    histogram: np.ndarray,
    label: int,
    is_x_axis: bool,
    low: int,
    high: int,
    line_start: int,
    line_stop: int,
    threshold: float,
) -> tuple[int, int]:
    """Move the opposite sides `low` and `high` of a box along one axis, and return them.

    The box spans `line_start` to `line_stop` on the other axis. A line is a column or row of that
    span, and it is filled if at least `threshold` of its cells have `label`.
    """

    def is_filled(line: int) -> bool:
        if is_x_axis:
            cell_count = count_label(histogram, label, line, line_start, line + 1, line_stop)
            return cell_count >= threshold
        cell_count = count_label(histogram, label, line_start, line, line_stop, line + 1)
        return cell_count >= threshold

    line_count = histogram.shape[1] - 1 if is_x_axis else histogram.shape[0] - 1
    if is_filled(low):
        while low > 0 and is_filled(low - 1):
            low -= 1
    else:
        while low < high and not is_filled(low):
            low += 1
    if is_filled(high - 1):
        while high < line_count and is_filled(high):
            high += 1
    else:
        while high > low and not is_filled(high - 1):
            high -= 1
    return low, high


@kernel
def _fit_boxes(
    seed_boxes: np.ndarray,
    histogram: np.ndarray,
    fill_fraction: float,
    min_cell_count: int,
    boxes: np.ndarray,
) -> int:
    """Fit the (N, 4) `seed_boxes` to the integral `histogram`, and return how many remain.

    The fitted boxes are written to the first rows of the (N, 4) array `boxes`.
    """
    box_count = 0
    for seed_index in range(len(seed_boxes)):
        x1, y1, x2, y2 = convert_box_to_cells(seed_boxes[seed_index], histogram)
        label = find_dominant_label(histogram, x1, y1, x2, y2)
        if label < 0:
            continue
        for _ in range(PASS_COUNT):
            threshold = max(fill_fraction * (y2 - y1), min_cell_count)
            x1, x2 = _fit_axis(histogram, label, True, x1, x2, y1, y2, threshold)
            if x2 - x1 < MIN_SIDE_CELLS:
                break
            threshold = max(fill_fraction * (x2 - x1), min_cell_count)
            y1, y2 = _fit_axis(histogram, label, False, y1, y2, x1, x2, threshold)
            if y2 - y1 < MIN_SIDE_CELLS:
                break
        else:
            boxes[box_count, 0] = x1 * CELL_SIZE
            boxes[box_count, 1] = y1 * CELL_SIZE
            boxes[box_count, 2] = x2 * CELL_SIZE
            boxes[box_count, 3] = y2 * CELL_SIZE
            box_count += 1
    return box_count
