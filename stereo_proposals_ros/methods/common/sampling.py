"""Seed boxes: quasi-random boxes whose centers follow a grid of sampling weights.

These are the "initial proposals" of Huang et al., III-B.
"""

import functools

import numpy as np

from stereo_proposals_ros.geometry.ground_plane import GroundPlane, compute_ground_residual
from stereo_proposals_ros.runtime.jit import kernel

MIN_SNAPPED_HALF_HEIGHT = 3  # in processing pixels
# The length of the guide table, which shortens the search in the cumulative weights.
_GUIDE_TABLE_SIZE = 2048
# The columns of the quasi-random sequence.
_PATCH, _X_OFFSET, _Y_OFFSET, _SIZE, _ASPECT_RATIO = range(5)


@functools.lru_cache(maxsize=8)
def generate_quasi_random_sequence(count: int) -> np.ndarray:
    """Return (`count`, 5) values in 0..1 from a deterministic low-discrepancy sequence."""
    return np.arange(1, count + 1)[:, None] * np.sqrt([2, 3, 5, 7, 11]) % 1


@functools.lru_cache(maxsize=8)
def sample_box_sizes(
    count: int, min_side: float, max_side: float, max_aspect_ratio: float, skew: float = 1.0
) -> np.ndarray:
    """Return (`count`, 2) log-uniform widths and heights.

    Their geometric mean is between `min_side` and `max_side`, and the longer is at most
    `max_aspect_ratio` times the shorter. A `skew` above 1 favors small sizes.
    """
    sequence = generate_quasi_random_sequence(count)
    sides = min_side * (max_side / min_side) ** sequence[:, _SIZE] ** skew
    width_scales = max_aspect_ratio ** (sequence[:, _ASPECT_RATIO] - 0.5)
    return np.column_stack([sides * width_scales, sides / width_scales])


def sample_candidate_boxes(
    sampling_weights: np.ndarray, sizes: np.ndarray, image_shape: tuple[int, ...]
) -> np.ndarray:
    """Return one box per row of `sizes`, or no boxes if all `sampling_weights` are 0.

    `sampling_weights` is a grid of patches over the image. A box's center is drawn in a patch
    with a probability proportional to its weight (eq. 2), and the box is shifted into the image.
    """
    cumulative_weights = np.cumsum(sampling_weights, dtype=np.float64)
    box_count = len(sizes) if cumulative_weights[-1] > 0 else 0
    boxes = np.empty((box_count, 4), np.float32)
    sequence = generate_quasi_random_sequence(len(sizes))
    height, width = image_shape[:2]
    column_count = sampling_weights.shape[1]
    _sample_boxes(cumulative_weights, column_count, sequence, sizes, height, width, boxes)
    return boxes


@kernel
def _sample_boxes(
    cumulative_weights: np.ndarray,
    column_count: int,
    sequence: np.ndarray,
    sizes: np.ndarray,
    height: int,
    width: int,
    boxes: np.ndarray,
) -> None:
    """Fill the (N, 4) `boxes` by inverse transform sampling in a `height` x `width` image.

    `cumulative_weights` runs in row-major order over a grid with `column_count` columns.
    `sequence` is (N, 5) quasi-random values, and `sizes` is (N, 2) widths and heights.
    """
    patch_count = len(cumulative_weights)
    total_weight = cumulative_weights[-1]
    # The first patch to test for each quantile of the total weight.
    guide_table = np.empty(_GUIDE_TABLE_SIZE, np.intp)
    patch = 0
    for i in range(_GUIDE_TABLE_SIZE):
        quantile_weight = i / _GUIDE_TABLE_SIZE * total_weight
        while patch + 1 < patch_count and cumulative_weights[patch] <= quantile_weight:
            patch += 1
        guide_table[i] = patch
    for i in range(len(boxes)):
        target_weight = sequence[i, _PATCH] * total_weight
        patch = guide_table[int(sequence[i, _PATCH] * _GUIDE_TABLE_SIZE)]
        while patch + 1 < patch_count and cumulative_weights[patch] <= target_weight:
            patch += 1
        row_count = patch_count // column_count
        center_x = (patch % column_count + sequence[i, _X_OFFSET]) * width / column_count
        center_y = (patch // column_count + sequence[i, _Y_OFFSET]) * height / row_count
        box_width = min(sizes[i, 0], width)
        box_height = min(sizes[i, 1], height)
        x1 = min(max(center_x - box_width / 2, 0), width - box_width)
        y1 = min(max(center_y - box_height / 2, 0), height - box_height)
        boxes[i, 0] = x1
        boxes[i, 1] = y1
        boxes[i, 2] = x1 + box_width
        boxes[i, 3] = y1 + box_height


@kernel
def snap_boxes_to_ground(boxes: np.ndarray, disparity: np.ndarray, ground: GroundPlane) -> None:
    """Scale each of the (N, 4) `boxes` in place about its center, so that it ends on the ground.

    The bottom moves to the row where `ground` has the value of the `disparity` map at the box's
    center. A box is unchanged unless that row is more than MIN_SNAPPED_HALF_HEIGHT and less than
    half of the image height below the center.
    """
    height, width = disparity.shape
    for box in boxes:
        x = (box[0] + box[2]) / 2
        y = (box[1] + box[3]) / 2
        half_height = compute_ground_residual(ground, x, y, disparity[int(y), int(x)]) / ground.b
        if MIN_SNAPPED_HALF_HEIGHT < half_height < height / 2:
            half_width = half_height * (box[2] - box[0]) / (box[3] - box[1])
            box[0] = max(x - half_width, 0.0)
            box[1] = max(y - half_height, 0.0)
            box[2] = min(x + half_width, width)
            box[3] = min(y + half_height, height)
