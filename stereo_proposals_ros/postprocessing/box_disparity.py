"""Estimate the disparity of the object in a box, excluding the background and occluders."""

import math

import numpy as np

from stereo_proposals_ros.geometry.ground_plane import (
    GroundPlane,
    compute_ground_residual,
    get_disparity_tolerance,
)
from stereo_proposals_ros.runtime.jit import inline, kernel

# Samples per axis inside a box. One more at each end forms a ring that samples the surroundings.
GRID_SIZE = 12
RING_SAMPLE_COUNT = 4 * GRID_SIZE + 4
# The ring's distance from the box, as a fraction of the side plus pixels. It clears the border
# that stereo matching adds to a foreground object.
RING_MARGIN_RATIO = 0.12
RING_MARGIN_PX = 2

# A sample is on the ground if its residual is at most this many disparity tolerances.
MAX_GROUND_RESIDUAL_RATIO = 1.5
# The weight of such a sample. It is nonzero so that a flat object still gets a position.
GROUND_SAMPLE_WEIGHT = 0.05

# The fraction of the image width, on the left, in which near objects are outside the right image.
OCCLUSION_BAND_FRACTION = 1 / 6
# A box in that band needs this weighted fraction of valid samples.
MIN_VALID_FRACTION = 0.4

# An object's depth extent is assumed to be proportional to its size in the image plane. The
# relative extent is that extent divided by the object's depth.
DEPTH_EXTENT_PER_SIZE = 0.6
MIN_RELATIVE_EXTENT = 0.05
MAX_RELATIVE_EXTENT = 0.3
WINDOW_BINS_PER_RELATIVE_EXTENT = 12
MIN_INLIER_RADIUS_PX = 0.3

# The terms of a histogram bin's score.
CENTER_BIN_WEIGHT = 0.2
RING_PENALTY_GAIN = 2
RING_PENALTY_OFFSET = 1.02
GROUND_CONTACT_GAIN = 4.0
GROUND_CONTACT_MARGIN_BINS = 2

_HANN_WINDOW = np.hanning(GRID_SIZE + 4)[2:-2]
_AXIS_WEIGHTS = _HANN_WINDOW / _HANN_WINDOW.sum()

# The exponent and the 4 leading mantissa bits of a float32 approximate its logarithm, with 16 bins
# per octave. The first bin starts at a disparity of 2**-6.
_BIN_COUNT = 256
_BIN_SHIFT = 19
_BIN_OFFSET = int(np.float32(2.0**-6).view(np.int32)) >> _BIN_SHIFT


@kernel
def estimate_box_disparity(
    boxes: np.ndarray, disparity: np.ndarray, ground: GroundPlane, focal_length: float
) -> np.ndarray:
    """Return (N, 2): the mean and the standard deviation of each object's disparity, or NaN.

    `boxes` is (N, 4) x1 y1 x2 y2 in pixels of `disparity`, which is (H, W) and NaN where invalid.

    The object has the disparity that is most frequent in the box and least frequent in the ring
    around it. The background and occluders both extend beyond the box, so neither is selected even
    if it covers more of the box. The ground's disparity at the bottom edge resolves ambiguities.

    A mostly invalid box in the occlusion band gets NaN: its object is unmatched, and its valid
    samples belong to the background.
    """
    height, width = disparity.shape
    output = np.empty((len(boxes), 2), np.float32)
    sample_xs = np.empty(GRID_SIZE + 2, np.intp)
    samples = np.empty(GRID_SIZE * GRID_SIZE, np.float32)
    weights = np.empty(GRID_SIZE * GRID_SIZE, np.float32)
    box_histogram = np.empty(_BIN_COUNT, np.float32)
    ring_histogram = np.empty(_BIN_COUNT, np.float32)
    for i in range(len(boxes)):
        box_width = boxes[i, 2] - boxes[i, 0]
        box_height = boxes[i, 3] - boxes[i, 1]
        center_x = boxes[i, 0] + box_width / 2

        for bin_index in range(_BIN_COUNT):
            box_histogram[bin_index] = ring_histogram[bin_index] = 0
        sample_count = 0
        min_bin, max_bin = _BIN_COUNT, -1
        valid_fraction = 0.0
        for column in range(-1, GRID_SIZE + 1):
            sample_xs[column + 1] = math.floor(boxes[i, 0] + _get_sample_offset(column, box_width))
        for row in range(-1, GRID_SIZE + 1):
            y = math.floor(boxes[i, 1] + _get_sample_offset(row, box_height))
            for column in range(-1, GRID_SIZE + 1):
                x = sample_xs[column + 1]
                if not (0 <= x < width and 0 <= y < height and disparity[y, x] > 0):
                    continue
                sample = disparity[y, x]
                bin_index = _get_bin_index(sample)
                residual = compute_ground_residual(ground, x, y, sample)
                max_residual = MAX_GROUND_RESIDUAL_RATIO * get_disparity_tolerance(sample)
                weight = 1.0 if residual > max_residual else GROUND_SAMPLE_WEIGHT
                if 0 <= row < GRID_SIZE and 0 <= column < GRID_SIZE:
                    spatial_weight = _AXIS_WEIGHTS[row] * _AXIS_WEIGHTS[column]
                    valid_fraction += spatial_weight
                    weight *= spatial_weight
                    box_histogram[bin_index] += weight
                    samples[sample_count] = sample
                    weights[sample_count] = weight
                    sample_count += 1
                    min_bin = min(min_bin, bin_index)
                    max_bin = max(max_bin, bin_index)
                else:
                    ring_histogram[bin_index] += weight / RING_SAMPLE_COUNT
        if valid_fraction < MIN_VALID_FRACTION and center_x < OCCLUSION_BAND_FRACTION * width:
            output[i, 0] = output[i, 1] = np.nan
            continue

        relative_extent = DEPTH_EXTENT_PER_SIZE * math.sqrt(box_width * box_height) / focal_length
        relative_extent = min(max(relative_extent, MIN_RELATIVE_EXTENT), MAX_RELATIVE_EXTENT)
        window_radius = max(1, int(relative_extent * WINDOW_BINS_PER_RELATIVE_EXTENT))
        ground_disparity = -compute_ground_residual(ground, center_x, boxes[i, 3], 0.0)
        ground_bin = _get_bin_index(max(ground_disparity, 0.0))
        peak_bin = _find_peak_bin(
            box_histogram, ring_histogram, min_bin, max_bin, window_radius, ground_bin
        )
        center = _compute_window_mean(samples, weights, sample_count, peak_bin, window_radius)
        inlier_radius = max(relative_extent * center, MIN_INLIER_RADIUS_PX)
        output[i, 0], output[i, 1] = _compute_inlier_statistics(
            samples, weights, sample_count, center, inlier_radius
        )
    return output


@inline
def _get_bin_index(disparity: float) -> int:
    leading_bits = int(np.float32(disparity).view(np.int32)) >> _BIN_SHIFT
    return min(max(leading_bits - _BIN_OFFSET, 0), _BIN_COUNT - 1)


@inline
def _get_sample_offset(index: int, side_length: float) -> float:
    """Return a sample's offset along a box side. Indices -1 and GRID_SIZE are on the ring."""
    if 0 <= index < GRID_SIZE:
        return (index + 0.5) * side_length / GRID_SIZE
    if index < 0:
        return -RING_MARGIN_PX - RING_MARGIN_RATIO * side_length
    return (1 + RING_MARGIN_RATIO) * side_length + RING_MARGIN_PX


@inline
def _find_peak_bin(
    box_histogram: np.ndarray,
    ring_histogram: np.ndarray,
    min_bin: int,
    max_bin: int,
    window_radius: int,
    ground_bin: int,
) -> int:
    """Return the nonempty bin whose window has a high weight in the box and a low one in the ring.

    Both histograms hold sample weights by bin. Bins near `ground_bin` are preferred, since a box
    at that disparity touches the ground.
    """
    peak_bin, peak_score = 0, -np.inf
    for bin_index in range(min_bin, max_bin + 1):
        box_weight = ring_weight = 0.0
        window_start = max(bin_index - window_radius, 0)
        window_stop = min(bin_index + window_radius + 1, _BIN_COUNT)
        for j in range(window_start, window_stop):
            box_weight += box_histogram[j]
            ring_weight += ring_histogram[j]
        score = box_weight + CENTER_BIN_WEIGHT * box_histogram[bin_index]
        score *= RING_PENALTY_OFFSET - min(RING_PENALTY_GAIN * ring_weight, 1.0)
        if abs(bin_index - ground_bin) <= window_radius + GROUND_CONTACT_MARGIN_BINS:
            score *= GROUND_CONTACT_GAIN
        if box_histogram[bin_index] > 0 and score > peak_score:
            peak_bin, peak_score = bin_index, score
    return peak_bin


@inline
def _compute_window_mean(
    samples: np.ndarray, weights: np.ndarray, sample_count: int, peak_bin: int, window_radius: int
) -> float:
    """Return the weighted mean of the `samples` within `window_radius` bins of `peak_bin`."""
    weight_sum = sample_sum = 0.0
    for i in range(sample_count):
        if abs(_get_bin_index(samples[i]) - peak_bin) <= window_radius:
            weight_sum += weights[i]
            sample_sum += weights[i] * samples[i]
    return sample_sum / weight_sum


@inline
def _compute_inlier_statistics(
    samples: np.ndarray, weights: np.ndarray, sample_count: int, center: float, radius: float
) -> tuple[float, float]:
    """Return the weighted mean and standard deviation of `samples` within `radius` of `center`."""
    weight_sum = offset_sum = squared_offset_sum = 0.0
    for i in range(sample_count):
        offset = samples[i] - center
        if abs(offset) <= radius:
            weight_sum += weights[i]
            offset_sum += weights[i] * offset
            squared_offset_sum += weights[i] * offset * offset
    mean_offset = offset_sum / weight_sum
    variance = squared_offset_sum / weight_sum - mean_offset**2
    return center + mean_offset, math.sqrt(max(variance, 0.0))
