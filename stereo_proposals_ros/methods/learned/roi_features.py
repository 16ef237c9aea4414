"""The inputs of a box network: a patch sampled over a box and its context, and box features.

Depth is relative to the box's center and in units of the box's size, and size is in camera
heights. No feature therefore depends on the metric scale, the baseline or a calibration.
The gains and offsets that bring the features to about -1..1 are part of the trained model.
"""

import math
from typing import NamedTuple

import numpy as np

from stereo_proposals_ros.geometry.ground_plane import compute_ground_residual
from stereo_proposals_ros.methods.learned.feature_pyramid import (
    CHANNEL_COUNT,
    COLOR_CHANNEL_COUNT,
    DISPARITY,
    DISPARITY_SCALE,
    EDGE_X,
    EDGE_Y,
    GROUND_RESIDUAL,
    LEVEL_OFFSET,
    LEVEL_WIDTH,
    LUMINANCE,
    VALIDITY,
    VALIDITY_SCALE,
    FeaturePyramid,
)
from stereo_proposals_ros.runtime.jit import FloatScalar, inline, kernel
from stereo_proposals_ros.runtime.simd import (
    absolute,
    add_halves,
    convert,
    load,
    multiply_add,
    splat,
    store,
)

# The columns of the box features, which describe a box as a whole. The last is padding.
BOX_FEATURE_COUNT = 16
LOG_ASPECT_RATIO = 0
LOG_SIZE = 1  # in processing pixels
LOG_DISPARITY = 2  # the median of the center cells
VALID_FRACTION = 3  # of the center cells
MEAN_LUMINANCE = 4  # of the center cells
HAS_GROUND = 5  # this and the next seven are 0 without a ground plane or a center disparity
GROUND_NORMAL_Y = 6
GROUND_NORMAL_X = 7
LOG_WORLD_WIDTH = 8  # in camera heights
LOG_WORLD_HEIGHT = 9  # in camera heights
BOTTOM_ELEVATION = 10  # above the ground, in camera heights
TOP_ELEVATION = 11  # above the ground, in camera heights
RELATIVE_BOTTOM_ELEVATION = 12  # above the ground, in box heights
HORIZONTAL_POSITION = 13  # from the image center, in focal lengths
LOG_CONTRAST_GAIN = 14

LOG_SIZE_OFFSET = 3.3
LOG_DISPARITY_OFFSET = 2.5
MIN_GROUND_FEATURE_DISPARITY = 0.1
# A patch is sampled from the first level in which a cell covers at most this many pixels.
MAX_CELL_AREA = 3
# A center cell counts as valid if more than this fraction of its pixels is valid.
MIN_CELL_VALIDITY = 0.25
# The unit of the disparity channel is the expected depth of an object, which is about its width,
# and that of the ground residual is a fraction of its size. Each includes the matcher's noise.
DEPTH_TO_SIZE_RATIO = 0.6
DISPARITY_NOISE = 0.3
ELEVATION_TO_SIZE_RATIO = 0.3
GROUND_RESIDUAL_NOISE = 0.15
# Colors and edges are scaled by CONTRAST_SCALE / (the center's edge response + CONTRAST_OFFSET),
# so that a low-contrast object has the same features as a high-contrast one.
CONTRAST_SCALE = 200
CONTRAST_OFFSET = 50

_CENTER_SIDE = 4  # in cells
_CENTER_CELL_COUNT = _CENTER_SIDE**2
# The gains of the two depth channels depend on the box.
_CHANNEL_GAINS = np.array(
    [1 / 300, 1 / 150, 1 / 150, 1 / 150, 1 / 150, 1 / VALIDITY_SCALE, 0, 0], np.float32
)
# A cell outside the image has -1 in the VALIDITY channel and 0 in the others.
_PADDING_VALUES = np.array([0, 0, 0, 0, 0, -1, 0, 0], np.float32)
# One vector holds the channels of two horizontally adjacent pixels.
_PAIR_LANE_COUNT = 2 * CHANNEL_COUNT
_RIGHT_PIXEL_MASK = np.repeat(np.array([0, 1], np.float32), CHANNEL_COUNT)

# The rows of the scratch array. Its row length is the maximum grid size.
_SCRATCH_ROW_COUNT = 8
_SCRATCH_ROW_SIZE = 32
_CENTER_MEAN_ROW = 0  # per channel
_CENTER_DISPARITY_ROW = 1  # per center cell
_GAIN_ROW = 2  # per channel
_DISPARITY_OFFSET_ROW = 3  # per channel, for each unit of VALIDITY
_X_ROW, _Y_ROW = 4, 5  # the level coordinates of each grid column and row
_X_COVERAGE_ROW, _Y_COVERAGE_ROW = 6, 7  # the fraction of each that is inside the image


class SamplingGrid(NamedTuple):
    """A patch's layout. It is in Z order, so each aligned run of 4, 16 or 64 cells is a square."""

    order: np.ndarray  # (grid_size, grid_size) each cell's index in the patch
    context_scale: float  # the grid's side relative to the box's


def build_z_order_grid(grid_size: int, context_scale: float) -> SamplingGrid:
    """Return a grid whose cell indices interleave the bits of the row and the column."""
    indices = np.arange(grid_size)
    dilated_indices = sum((indices >> bit & 1) << 2 * bit for bit in range(grid_size.bit_length()))
    order = np.add.outer(2 * dilated_indices, dilated_indices)
    return SamplingGrid(order.astype(np.intp), context_scale)


@inline
def _apply_softsign(value: float) -> float:
    return value / (1 + abs(value))


@inline
def _sample_patch(
    pyramid: FeaturePyramid,
    grid: SamplingGrid,
    box: np.ndarray,
    patch: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Fill `patch` for `box` by bilinear interpolation in the level that matches the cell size.

    This also fills the coordinate and coverage rows of `scratch`.
    """
    grid_size = len(grid.order)
    levels = pyramid.levels
    cell_area = (box[2] - box[0]) * (box[3] - box[1]) * (grid.context_scale / grid_size) ** 2
    level = 0
    while level + 1 < len(levels) and cell_area > (MAX_CELL_AREA << 2 * level):
        level += 1
    level_scale = np.float32(1 / (1 << level))
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    for axis in range(2):
        cell_size = np.float32((box[2 + axis] - box[axis]) * grid.context_scale / grid_size)
        first_center = np.float32((box[axis] + box[2 + axis] - cell_size * (grid_size - 1)) / 2)
        image_length = np.float32(levels[0, LEVEL_WIDTH - axis])
        # Interpolation also reads the next pixel, so coordinates stay below the last one.
        max_coordinate = np.float32(levels[level, LEVEL_WIDTH - axis] - 1.001)
        for i in range(grid_size):
            center = first_center + np.float32(i) * cell_size
            coordinate = center * level_scale - half
            coverage = min(center, image_length - center) / cell_size + half
            scratch[_X_ROW + axis, i] = min(max(coordinate, zero), max_coordinate)
            scratch[_X_COVERAGE_ROW + axis, i] = min(max(coverage, zero), one)

    row_stride = levels[level, LEVEL_WIDTH] * CHANNEL_COUNT
    right_mask = load(_RIGHT_PIXEL_MASK, 0, _PAIR_LANE_COUNT)
    left_mask = splat(one, _PAIR_LANE_COUNT) - right_mask
    for row in range(grid_size):
        y = np.intp(scratch[_Y_ROW, row])
        y_fraction = splat(scratch[_Y_ROW, row] - np.float32(y), _PAIR_LANE_COUNT)
        row_offset = levels[level, LEVEL_OFFSET] + y * row_stride
        for column in range(grid_size):
            x = np.intp(scratch[_X_ROW, column])
            x_fraction = splat(scratch[_X_ROW, column] - np.float32(x), _PAIR_LANE_COUNT)
            top_offset = row_offset + x * CHANNEL_COUNT
            bottom_offset = top_offset + row_stride
            top = convert(load(pyramid.values, top_offset, _PAIR_LANE_COUNT), np.float32)
            bottom = convert(load(pyramid.values, bottom_offset, _PAIR_LANE_COUNT), np.float32)
            pair = multiply_add(bottom - top, y_fraction, top)
            pair_weights = multiply_add(right_mask - left_mask, x_fraction, left_mask)
            store(patch, grid.order[row, column] * CHANNEL_COUNT, add_halves(pair * pair_weights))


@inline
def _summarize_center(
    grid: SamplingGrid, patch: np.ndarray, scratch: np.ndarray
) -> tuple[FloatScalar, float]:
    """Return the median disparity and the valid fraction of the center cells of `patch`.

    The median is 0 if no cell is valid. The cells' mean is written to `scratch`.
    """
    start = (len(grid.order) - _CENTER_SIDE) // 2
    total = splat(np.float32(0), CHANNEL_COUNT)
    valid_count = 0
    for i in range(_CENTER_CELL_COUNT):
        cell_index = grid.order[start + i // _CENTER_SIDE, start + i % _CENTER_SIDE]
        offset = np.uint64(cell_index * CHANNEL_COUNT)
        total = total + load(patch, offset, CHANNEL_COUNT)
        validity = patch[offset + np.uint64(VALIDITY)]
        is_valid = validity > MIN_CELL_VALIDITY * VALIDITY_SCALE
        disparity = patch[offset + np.uint64(DISPARITY)]
        scratch[_CENTER_DISPARITY_ROW, i] = (
            disparity / validity if is_valid else np.float32(np.inf)
        )
        valid_count += is_valid
    mean = total * splat(np.float32(1 / _CENTER_CELL_COUNT), CHANNEL_COUNT)
    store(scratch, _CENTER_MEAN_ROW * _SCRATCH_ROW_SIZE, mean)

    # The median is the largest value that exceeds at most half of the valid values.
    median = np.float32(0)
    for i in range(_CENTER_CELL_COUNT):
        value = scratch[_CENTER_DISPARITY_ROW, i]
        smaller_count = np.int32(0)
        for j in range(_CENTER_CELL_COUNT):
            smaller_count += np.int32(scratch[_CENTER_DISPARITY_ROW, j] < value)
        median = max(median, value if 2 * smaller_count <= valid_count else np.float32(0))
    median_disparity = median * (VALIDITY_SCALE / DISPARITY_SCALE) if valid_count else 0.0
    return median_disparity, valid_count / _CENTER_CELL_COUNT


@inline
def _compute_geometry_features(
    pyramid: FeaturePyramid, box: np.ndarray, disparity: FloatScalar, features: np.ndarray
) -> None:
    """Write the size, position and ground columns of `features` for `box` at `disparity`."""
    width = box[2] - box[0]
    height = box[3] - box[1]
    log_width = math.log(width)
    log_height = math.log(height)
    log_disparity = math.log(disparity + 0.5)
    image_width = pyramid.levels[0, LEVEL_WIDTH]
    features[LOG_ASPECT_RATIO] = log_width - log_height
    features[LOG_SIZE] = (log_width + log_height) / 2 - LOG_SIZE_OFFSET
    features[LOG_DISPARITY] = log_disparity - LOG_DISPARITY_OFFSET
    features[HORIZONTAL_POSITION] = (box[0] + box[2] - image_width) / pyramid.focal_length / 2

    ground = pyramid.ground
    baseline_ratio = ground.baseline_height_ratio
    if baseline_ratio > 0 and disparity > MIN_GROUND_FEATURE_DISPARITY:
        center_x = (box[0] + box[2]) / 2
        # The size of a pixel at the box's depth, in camera heights.
        log_pixel_size = math.log(baseline_ratio) - log_disparity
        bottom_residual = compute_ground_residual(ground, center_x, box[3], disparity)
        top_residual = compute_ground_residual(ground, center_x, box[1], disparity)
        scaled_elevation = 2 * bottom_residual / (baseline_ratio * height)
        features[HAS_GROUND] = 1
        features[GROUND_NORMAL_Y] = ground.b / baseline_ratio
        features[GROUND_NORMAL_X] = ground.a / baseline_ratio
        features[LOG_WORLD_WIDTH] = log_width + log_pixel_size + 0.5
        features[LOG_WORLD_HEIGHT] = log_height + log_pixel_size + 0.5
        features[BOTTOM_ELEVATION] = 2 * _apply_softsign(3 * bottom_residual / disparity)
        features[TOP_ELEVATION] = 2 * _apply_softsign(top_residual / disparity) - 1
        features[RELATIVE_BOTTOM_ELEVATION] = 2 * _apply_softsign(scaled_elevation)


@inline
def _compute_channel_gains(
    pyramid: FeaturePyramid,
    box: np.ndarray,
    disparity: FloatScalar,
    contrast_gain: float,
    scratch: np.ndarray,
) -> None:
    """Write the gain of each channel, for `box` at `disparity`, to its row of `scratch`."""
    size = math.sqrt((box[2] - box[0]) * (box[3] - box[1]))
    baseline_ratio = pyramid.ground.baseline_height_ratio
    disparity_unit = (
        DEPTH_TO_SIZE_RATIO * disparity * size / pyramid.focal_length + DISPARITY_NOISE
    )
    residual_unit = ELEVATION_TO_SIZE_RATIO * baseline_ratio * size + GROUND_RESIDUAL_NOISE
    store(scratch, _GAIN_ROW * _SCRATCH_ROW_SIZE, load(_CHANNEL_GAINS, 0, CHANNEL_COUNT))
    scratch[_GAIN_ROW, DISPARITY] = 1 / (DISPARITY_SCALE * disparity_unit)
    scratch[_GAIN_ROW, GROUND_RESIDUAL] = (baseline_ratio > 0) / (DISPARITY_SCALE * residual_unit)
    for channel in range(LUMINANCE, EDGE_Y + 1):
        scratch[_GAIN_ROW, channel] *= contrast_gain


@inline
def _normalize_patch(
    grid: SamplingGrid, disparity: FloatScalar, patch: np.ndarray, scratch: np.ndarray
) -> None:
    """Subtract the center's color and `disparity` from `patch`, and scale it into -1..1.

    `scratch` holds the center's mean, the gains and the coverage. Cells outside the image are
    blended with _PADDING_VALUES.
    """
    scaled_disparity = disparity * (DISPARITY_SCALE / VALIDITY_SCALE)
    for channel in range(CHANNEL_COUNT):
        scratch[_DISPARITY_OFFSET_ROW, channel] = scaled_disparity if channel == DISPARITY else 0
        scratch[_CENTER_MEAN_ROW, channel] *= channel < COLOR_CHANNEL_COUNT
    mean_color = load(scratch, _CENTER_MEAN_ROW * _SCRATCH_ROW_SIZE, CHANNEL_COUNT)
    gains = load(scratch, _GAIN_ROW * _SCRATCH_ROW_SIZE, CHANNEL_COUNT)
    disparity_offset = load(scratch, _DISPARITY_OFFSET_ROW * _SCRATCH_ROW_SIZE, CHANNEL_COUNT)
    one = splat(np.float32(1), CHANNEL_COUNT)
    padding = load(_PADDING_VALUES, 0, CHANNEL_COUNT)
    for row in range(len(grid.order)):
        for column in range(len(grid.order)):
            offset = grid.order[row, column] * CHANNEL_COUNT
            validity = splat(patch[np.uint64(offset + VALIDITY)], CHANNEL_COUNT)
            cell = load(patch, offset, CHANNEL_COUNT)
            scaled = (cell - mean_color - disparity_offset * validity) * gains
            bounded = scaled / (one + absolute(scaled))
            coverage = scratch[_X_COVERAGE_ROW, column] * scratch[_Y_COVERAGE_ROW, row]
            blended = multiply_add(bounded - padding, splat(coverage, CHANNEL_COUNT), padding)
            store(patch, offset, blended)


@inline
def extract_roi_features(
    pyramid: FeaturePyramid,
    grid: SamplingGrid,
    box: np.ndarray,
    patch: np.ndarray,
    features: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Fill the flat `patch` and the BOX_FEATURE_COUNT `features` of one `box`.

    `scratch` is (_SCRATCH_ROW_COUNT, _SCRATCH_ROW_SIZE) float32.
    """
    _sample_patch(pyramid, grid, box, patch, scratch)
    disparity, valid_fraction = _summarize_center(grid, patch, scratch)
    edge_response = scratch[_CENTER_MEAN_ROW, EDGE_X] + scratch[_CENTER_MEAN_ROW, EDGE_Y]
    contrast_gain = CONTRAST_SCALE / (edge_response + CONTRAST_OFFSET)

    for column in range(BOX_FEATURE_COUNT):
        features[column] = 0
    features[VALID_FRACTION] = valid_fraction
    features[MEAN_LUMINANCE] = scratch[_CENTER_MEAN_ROW, LUMINANCE] / 700 - 1.5
    features[LOG_CONTRAST_GAIN] = math.log(contrast_gain)
    _compute_geometry_features(pyramid, box, disparity, features)

    _compute_channel_gains(pyramid, box, disparity, contrast_gain, scratch)
    _normalize_patch(grid, disparity, patch, scratch)


@kernel
def extract_batch_roi_features(
    pyramid: FeaturePyramid,
    grid: SamplingGrid,
    boxes: np.ndarray,
    patches: np.ndarray,
    box_features: np.ndarray,
) -> None:
    """Fill one row of `patches` and of `box_features` for each of the (N, 4) `boxes`.

    A row of `patches` has CHANNEL_COUNT values per cell of `grid`, and a row of `box_features`
    has BOX_FEATURE_COUNT values.
    """
    scratch = np.zeros((_SCRATCH_ROW_COUNT, _SCRATCH_ROW_SIZE), np.float32)
    for i in range(len(boxes)):
        extract_roi_features(pyramid, grid, boxes[i], patches[i], box_features[i], scratch)
