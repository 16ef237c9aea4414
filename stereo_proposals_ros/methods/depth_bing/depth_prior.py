"""Disparity quantized to 8 bits (the paper's "depth map"), and the weight of each value."""

from typing import NamedTuple

import cv2
import numpy as np

from stereo_proposals_ros.core.scene import estimate_quantiles
from stereo_proposals_ros.runtime.jit import kernel

CLUSTER_COUNT = 6
BIN_COUNT = 32
NEAR_QUANTILE = 0.98  # this quantile of a frame's disparities is quantized to 255
MEDIAN_FILTER_SIZE = 5
# This keeps the sum of the blending weights above zero in the depth-only variant.
MIN_PROBABILITY = 1e-3


class DepthPrior(NamedTuple):
    """The probability of an object given a pixel's depth, per cluster of frames (eq. 7)."""

    # (CLUSTER_COUNT, BIN_COUNT) each cluster's mean depth histogram.
    histograms: np.ndarray
    # (CLUSTER_COUNT, BIN_COUNT) the probability that a pixel in a bin is inside an object's box.
    probabilities: np.ndarray

    def compute_weights(self, quantized_disparity: np.ndarray) -> np.ndarray:
        """Return the depth weight of each of the 256 values, from the frame's nearest cluster.

        Objects cover about a tenth of a frame, so the raw probabilities would be negligible
        against a color weight of 1. They are therefore scaled to a maximum of 1.
        """
        histogram = compute_depth_histogram(quantized_disparity)
        cluster = np.square(self.histograms - histogram).sum(axis=1).argmin()
        probabilities = np.maximum(self.probabilities[cluster], MIN_PROBABILITY)
        return np.repeat(probabilities / probabilities.max(), 256 // BIN_COUNT).astype(np.float32)


def quantize_disparity(disparity: np.ndarray) -> np.ndarray:
    """Return uint8 values from 0 at infinity to 255 at NEAR_QUANTILE, with holes filled."""
    quantized = np.empty(disparity.shape, np.uint8)
    scale = np.float32(255 / estimate_quantiles(disparity, NEAR_QUANTILE)[0])
    _quantize_and_fill_holes(disparity, scale, quantized)
    return cv2.medianBlur(quantized, MEDIAN_FILTER_SIZE)


def compute_depth_histogram(
    quantized_disparity: np.ndarray, mask: np.ndarray | None = None
) -> np.ndarray:
    """Return the fraction of all pixels that is in each bin and, if given, under `mask`."""
    counts = cv2.calcHist([quantized_disparity], [0], mask, [BIN_COUNT], [0, 256])
    return counts.ravel() / quantized_disparity.size


@kernel
def _quantize_and_fill_holes(disparity: np.ndarray, scale: float, quantized: np.ndarray) -> None:
    """Write `disparity` times `scale` to the uint8 map `quantized`.

    A run of invalid pixels gets the lower of the two adjacent values in its row, because it is
    usually occluded background.
    """
    for y in range(len(quantized)):
        row = quantized[y]
        hole_start = 0
        previous_value = -1
        for x in range(len(row)):
            if disparity[y, x] >= 0:
                value = int(min(disparity[y, x] * scale, 255))
                for hole_x in range(hole_start, x):
                    row[hole_x] = value if previous_value < 0 else min(previous_value, value)
                row[x] = value
                hole_start = x + 1
                previous_value = value
        for hole_x in range(hole_start, len(row)):
            row[hole_x] = max(previous_value, 0)
