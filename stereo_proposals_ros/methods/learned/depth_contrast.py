"""Depth contrast features, which distinguish an object from paint on a wall or a road."""

import numpy as np

from stereo_proposals_ros.geometry.ground_plane import (
    GroundPlane,
    get_disparity_tolerance,
    is_above_ground,
)
from stereo_proposals_ros.runtime.jit import FloatScalar, inline, kernel

# The columns of the features. The first three are fractions of the samples in a box.
DEPTH_CONTRAST_FEATURE_COUNT = 4
VALID_FRACTION = 0
ABOVE_GROUND_FRACTION = 1
FOREGROUND_FRACTION = 2  # nearer than the background to the left and right of the box
FRAME_ABOVE_GROUND = 3  # the square root of the frame's fraction above the ground, for every box

SAMPLES_PER_SIDE = 5
# The distance from a box's center to its background samples, in box widths.
SIDE_OFFSET = 0.75
# A foreground sample exceeds the background's disparity by this many disparity tolerances.
FOREGROUND_MARGIN = 2
FRAME_SAMPLE_STRIDE = 8  # in processing pixels


@inline
def _sample_disparity(disparity: np.ndarray, x: FloatScalar, y: FloatScalar) -> FloatScalar:
    """Return the value of the map `disparity` at (x, y), or NaN outside the image."""
    is_inside = 0 <= x < disparity.shape[1] and 0 <= y < disparity.shape[0]
    return disparity[int(y), int(x)] if is_inside else np.float32(np.nan)


@inline
def _estimate_above_ground_fraction(disparity: np.ndarray, ground: GroundPlane) -> float:
    """Return the fraction of a sparse grid of pixels in `disparity` that is above `ground`."""
    above_ground_count = sample_count = 0
    for y in range(FRAME_SAMPLE_STRIDE // 2, disparity.shape[0], FRAME_SAMPLE_STRIDE):
        for x in range(FRAME_SAMPLE_STRIDE // 2, disparity.shape[1], FRAME_SAMPLE_STRIDE):
            above_ground_count += is_above_ground(ground, x, y, disparity[y, x])
            sample_count += 1
    return above_ground_count / sample_count


@kernel
def compute_depth_contrast_features(
    boxes: np.ndarray, disparity: np.ndarray, ground: GroundPlane
) -> np.ndarray:
    """Return (N, DEPTH_CONTRAST_FEATURE_COUNT) features of (N, 4) `boxes` in a `disparity` map."""
    features = np.zeros((len(boxes), DEPTH_CONTRAST_FEATURE_COUNT), np.float32)
    frame_fraction = _estimate_above_ground_fraction(disparity, ground)
    sample_weight = np.float32(1 / SAMPLES_PER_SIDE**2)
    for i in range(len(boxes)):
        center_x = (boxes[i, 0] + boxes[i, 2]) / 2
        width = boxes[i, 2] - boxes[i, 0]
        height = boxes[i, 3] - boxes[i, 1]
        for row in range(SAMPLES_PER_SIDE):
            y = boxes[i, 1] + (row + 0.5) / SAMPLES_PER_SIDE * height
            left = _sample_disparity(disparity, center_x - SIDE_OFFSET * width, y)
            right = _sample_disparity(disparity, center_x + SIDE_OFFSET * width, y)
            if np.isnan(left):
                left = right
            elif np.isnan(right):
                right = left
            for column in range(SAMPLES_PER_SIDE):
                offset = (column + 0.5) / SAMPLES_PER_SIDE - 0.5
                x = center_x + offset * width
                value = _sample_disparity(disparity, x, y)
                # The disparity of a slanted wall is linear in x.
                background = left + (right - left) * (0.5 + offset / (2 * SIDE_OFFSET))
                margin = FOREGROUND_MARGIN * get_disparity_tolerance(value)
                is_above = is_above_ground(ground, x, y, value)
                features[i, VALID_FRACTION] += sample_weight * (not np.isnan(value))
                features[i, ABOVE_GROUND_FRACTION] += sample_weight * is_above
                features[i, FOREGROUND_FRACTION] += sample_weight * (value - background > margin)
        features[i, FRAME_ABOVE_GROUND] = np.sqrt(frame_fraction)
    return features
