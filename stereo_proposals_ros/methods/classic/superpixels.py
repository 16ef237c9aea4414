"""Disparity enhancement: each SLIC superpixel's values are snapped to its histogram peaks.

This is the paper's "rough depth map enhancement" (III-A).
"""

import cv2
import numpy as np

from stereo_proposals_ros.runtime.jit import inline, kernel
from stereo_proposals_ros.runtime.simd import (
    broadcast_float32,
    load,
    minimum,
    select,
    splat,
    store,
)

SUPERPIXEL_SPACING = 8  # between the initial centers, in processing pixels
COMPACTNESS = 20.0
SLIC_ITERATION_COUNT = 2
HISTOGRAM_BIN_COUNT = 64
MIN_PEAK_FRACTION = 0.2  # of the superpixel's pixel count (the paper's delta 1)
MIN_PEAK_RATIO = 1.0  # to the count of each adjacent bin (the paper's delta 2)

# The side of a center's search window. No valid image is narrower.
_WINDOW_SIDE = 2 * SUPERPIXEL_SPACING
_WINDOW_OFFSETS = np.arange(_WINDOW_SIDE, dtype=np.float32)
# The columns of the per-superpixel sums.
_SUM_COLUMN_COUNT = 6
_PIXEL_COUNT, _SUM_X, _SUM_Y, _SUM_L, _SUM_A, _SUM_B = range(_SUM_COLUMN_COUNT)


def compute_slic_superpixels(image: np.ndarray) -> np.ndarray:
    """Return the superpixel index of each pixel of a BGR image."""
    lab = np.stack(cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2Lab))).astype(np.float32)
    labels = np.zeros(image.shape[:2], np.int32)
    _run_slic(lab, labels, np.empty(image.shape[:2], np.float32))
    return labels


@kernel
def _run_slic(lab: np.ndarray, labels: np.ndarray, min_distances: np.ndarray) -> None:
    """Write the superpixel indices of the (3, height, width) image `lab` to `labels`.

    `min_distances` is (height, width) scratch space for the distance to the nearest center.
    """
    height, width = labels.shape
    row_count = (height + SUPERPIXEL_SPACING - 1) // SUPERPIXEL_SPACING
    column_count = (width + SUPERPIXEL_SPACING - 1) // SUPERPIXEL_SPACING
    for y in range(height):
        for x in range(width):
            labels[y, x] = y // SUPERPIXEL_SPACING * column_count + x // SUPERPIXEL_SPACING
    spatial_weight = np.float32((COMPACTNESS / SUPERPIXEL_SPACING) ** 2)
    for _ in range(SLIC_ITERATION_COUNT):
        sums = np.zeros((column_count * row_count, _SUM_COLUMN_COUNT), np.float32)
        for y in range(height):
            for x in range(width):
                pixel_label = np.uint32(labels[y, x])
                sums[pixel_label, _PIXEL_COUNT] += 1
                sums[pixel_label, _SUM_X] += x
                sums[pixel_label, _SUM_Y] += y
                for channel in range(3):
                    sums[pixel_label, _SUM_L + channel] += lab[channel, y, x]
                min_distances[y, x] = np.inf
        for label in range(len(sums)):
            pixel_count = sums[label, _PIXEL_COUNT]
            if pixel_count == 0:
                continue
            center_x = sums[label, _SUM_X] / pixel_count
            center_y = sums[label, _SUM_Y] / pixel_count
            center_l = broadcast_float32(sums[label, _SUM_L] / pixel_count)
            center_a = broadcast_float32(sums[label, _SUM_A] / pixel_count)
            center_b = broadcast_float32(sums[label, _SUM_B] / pixel_count)
            left = max(0, min(int(center_x) - SUPERPIXEL_SPACING + 1, width - _WINDOW_SIDE))
            top = max(0, int(center_y) - SUPERPIXEL_SPACING + 1)
            bottom = min(height, int(center_y) + SUPERPIXEL_SPACING + 1)
            dx = load(_WINDOW_OFFSETS, 0, _WINDOW_SIDE) + broadcast_float32(left - center_x)
            for y in range(top, bottom):
                offset = y * width + left
                dl = load(lab, offset, _WINDOW_SIDE) - center_l
                da = load(lab, offset + labels.size, _WINDOW_SIDE) - center_a
                db = load(lab, offset + 2 * labels.size, _WINDOW_SIDE) - center_b
                color_distance = dl * dl + da * da + db * db
                spatial_distance = dx * dx + broadcast_float32((y - center_y) ** 2)
                distance = color_distance + spatial_distance * broadcast_float32(spatial_weight)
                old_distance = load(min_distances, offset, _WINDOW_SIDE)
                old_labels = load(labels, offset, _WINDOW_SIDE)
                new_labels = splat(np.int32(label), _WINDOW_SIDE)
                store(labels, offset, select(distance < old_distance, new_labels, old_labels))
                store(min_distances, offset, minimum(distance, old_distance))


@inline
def is_significant_peak(left_count: int, count: int, right_count: int, pixel_count: int) -> bool:
    """Test a bin's `count` against its neighbors and the superpixel's `pixel_count` (eq. 1)."""
    return (
        count > 0
        and count >= MIN_PEAK_FRACTION * pixel_count
        and count >= MIN_PEAK_RATIO * max(left_count, right_count)
    )


@kernel
def enhance_disparity(
    normalized_disparity: np.ndarray, labels: np.ndarray, superpixel_count: int
) -> np.ndarray:
    """Replace each value by the mean of the closest significant peak in its superpixel.

    `normalized_disparity` is in 0..1, and `labels` holds each pixel's superpixel index, below
    `superpixel_count`. An invalid pixel (NaN) gets the peak of lowest disparity, because it is
    usually background that is occluded in one camera. A superpixel without a peak is unchanged.
    """
    height, width = labels.shape
    pixel_counts = np.zeros(superpixel_count, np.int32)
    # The histograms have one empty bin of padding at each end.
    bin_counts = np.zeros((superpixel_count, HISTOGRAM_BIN_COUNT + 2), np.int32)
    bin_sums = np.zeros((superpixel_count, HISTOGRAM_BIN_COUNT + 2), np.float32)
    for y in range(height):
        for x in range(width):
            label = np.uint32(labels[y, x])
            value = normalized_disparity[y, x]
            pixel_counts[label] += 1
            if not np.isnan(value):
                bin_index = min(int(value * HISTOGRAM_BIN_COUNT), HISTOGRAM_BIN_COUNT - 1)
                padded_index = np.uint32(bin_index + 1)
                bin_counts[label, padded_index] += 1
                bin_sums[label, padded_index] += value

    # The means of the peaks overwrite the start of each row, whose sums have already been read.
    peak_means = bin_sums
    peak_counts = np.zeros(superpixel_count, np.int32)
    for i in range(superpixel_count):
        for j in range(1, HISTOGRAM_BIN_COUNT + 1):
            count = bin_counts[i, j]
            left_count, right_count = bin_counts[i, j - 1], bin_counts[i, j + 1]
            if is_significant_peak(left_count, count, right_count, pixel_counts[i]):
                peak_means[i, peak_counts[i]] = bin_sums[i, j] / count
                peak_counts[i] += 1

    enhanced = np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            label = np.uint32(labels[y, x])
            value = normalized_disparity[y, x]
            closest = peak_means[label, 0] if peak_counts[label] else value
            for peak in range(1, peak_counts[label]):
                if abs(peak_means[label, peak] - value) < abs(closest - value):
                    closest = peak_means[label, peak]
            enhanced[y, x] = closest
    return enhanced
