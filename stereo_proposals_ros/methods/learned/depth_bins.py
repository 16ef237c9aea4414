"""Log-spaced depth labels of the cells off the ground, and the weights for sampling seed boxes."""

import numpy as np

from stereo_proposals_ros.core.scene import Scene, estimate_quantiles
from stereo_proposals_ros.geometry.ground_plane import (
    GroundPlane,
    compute_ground_residual,
    is_above_ground,
)
from stereo_proposals_ros.methods.common.integral_histogram import (
    BIN_COUNT,
    CELL_SIZE,
    NO_LABEL,
    build_bin_lookup,
)
from stereo_proposals_ros.runtime.jit import FloatScalar, inline, kernel

LABELS_PER_BIN = 2
LABEL_COUNT = LABELS_PER_BIN * BIN_COUNT
# The bins overlap and each counts several adjacent labels, so that a deep object is one region.
DEPTH_BIN_LOOKUP = build_bin_lookup(radius=3, stride=LABELS_PER_BIN)
# The labels span these quantiles of the disparity, whose ratio is limited to MAX_DEPTH_RATIO.
FAR_QUANTILE = 0.02
NEAR_QUANTILE = 0.995
MAX_DEPTH_RATIO = 32
MIN_OCTAVES_PER_LABEL = 0.035
# A cell more than this many camera heights below the ground plane is labeled too.
MIN_BELOW_GROUND_DISTANCE = 0.2

PATCH_SIDE_CELLS = 4  # of the patches that the sampling weights are summed over
# The sampling weight of a cell on a horizontal surface, such as a sidewalk.
HORIZONTAL_SURFACE_WEIGHT = 0.15
# The vertical disparity gradient is measured this many pixels above and below a cell.
GRADIENT_RADIUS = 3
# Horizontal surfaces are detected only if the ground's unit normal has this vertical component.
MIN_GROUND_NORMAL_Y = 0.3
# The sampling weight of a cell at least OVERHEAD_ELEVATION camera heights above the ground.
# Objects are rare there.
OVERHEAD_WEIGHT = 0.12
OVERHEAD_ELEVATION = 1.1
# The sampling weight grows with the square root of the distance, up to this factor.
MAX_DISTANCE_WEIGHT = 2


def compute_depth_bins(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's depth label and each patch's sampling weight.

    A cell on the ground or with an invalid disparity has NO_LABEL and a weight of 0.
    """
    far, near = estimate_quantiles(scene.disparity, FAR_QUANTILE, NEAR_QUANTILE)
    far = max(far, near / MAX_DEPTH_RATIO)
    octaves_per_label = max(np.log2(near / far) / (LABEL_COUNT - 1), MIN_OCTAVES_PER_LABEL)
    row_count, column_count = (length // CELL_SIZE for length in scene.disparity.shape)
    labels = np.empty((row_count, column_count), np.uint8)
    grid_shape = -(-row_count // PATCH_SIDE_CELLS), -(-column_count // PATCH_SIDE_CELLS)
    sampling_weights = np.zeros(grid_shape, np.float32)
    _assign_depth_labels(
        scene.disparity,
        scene.ground,
        np.float32(far),
        np.float32(octaves_per_label),
        labels,
        sampling_weights,
    )
    return labels, sampling_weights


@inline
def _estimate_log2(value: float) -> FloatScalar:
    """Approximate log2(`value`) plus a constant by reading the float's bits as an integer."""
    return np.float32(np.float32(value).view(np.int32)) * np.float32(2.0**-23)


@kernel
def _assign_depth_labels(
    disparity: np.ndarray,
    ground: GroundPlane,
    far_disparity: float,
    octaves_per_label: float,
    labels: np.ndarray,
    sampling_weights: np.ndarray,
) -> None:
    """Fill the per-cell `labels` from the per-pixel `disparity`; label 0 is at `far_disparity`.

    Each cell's weight is added to its patch in `sampling_weights`, which must start at 0.
    """
    center_disparity = np.float32(far_disparity * 2 ** (octaves_per_label * LABEL_COUNT / 2))
    # A surface is horizontal if its vertical gradient exceeds half of the ground's.
    is_ground_upright = ground.b > MIN_GROUND_NORMAL_Y * ground.baseline_height_ratio
    horizontal_threshold = np.float32(
        max(GRADIENT_RADIUS * ground.b, 0.0) if is_ground_upright else np.inf
    )
    column_weights = np.zeros(sampling_weights.shape[1] * PATCH_SIDE_CELLS, np.float32)
    for row in range(len(labels)):
        y = row * CELL_SIZE
        label_row = labels[row]
        disparity_row = disparity[y]
        upper_row = disparity[max(y - GRADIENT_RADIUS, 0)]
        lower_row = disparity[min(y + GRADIENT_RADIUS, len(disparity) - 1)]
        for column in range(len(label_row)):
            x = column * CELL_SIZE
            value = disparity_row[x]
            residual = compute_ground_residual(ground, x, y, value)
            is_below_ground = residual < np.float32(-MIN_BELOW_GROUND_DISTANCE) * value
            is_off_ground = is_above_ground(ground, x, y, value) | is_below_ground

            octaves = _estimate_log2(value) - _estimate_log2(far_disparity)
            label = max(octaves / octaves_per_label, np.float32(0))
            label = min(label, np.float32(LABEL_COUNT - 1))
            label_row[column] = np.int32(label) if is_off_ground else np.int32(NO_LABEL)

            is_low = residual < np.float32(OVERHEAD_ELEVATION) * value
            weight = np.float32(1 if is_low else OVERHEAD_WEIGHT)
            is_horizontal = lower_row[x] - upper_row[x] > horizontal_threshold
            weight *= np.float32(HORIZONTAL_SURFACE_WEIGHT if is_horizontal else 1)
            weight *= min(np.sqrt(center_disparity / value), np.float32(MAX_DISTANCE_WEIGHT))
            column_weights[column] += weight if is_off_ground else np.float32(0)
        if row % PATCH_SIDE_CELLS == PATCH_SIDE_CELLS - 1 or row == len(labels) - 1:
            patch_row = row // PATCH_SIDE_CELLS
            for column in range(len(column_weights)):
                sampling_weights[patch_row, column // PATCH_SIDE_CELLS] += column_weights[column]
                column_weights[column] = 0
