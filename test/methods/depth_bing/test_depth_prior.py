"""Disparity quantization and the depth weights."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stereo_proposals_ros.methods.depth_bing.depth_prior import (
    BIN_COUNT,
    DepthPrior,
    quantize_disparity,
)


def test_holes_are_filled_with_lower_adjacent_disparity():
    row = np.repeat(np.float32([np.nan, 40, np.nan, 10, np.nan]), 8)
    quantized = quantize_disparity(np.tile(row, (16, 1)))
    assert_array_equal(quantized[8], np.repeat([255, 255, 63, 63, 63], 8))


@pytest.mark.parametrize('value, expected', [(0, [0.2, 1]), (255, [1, 0.2])])
def test_depth_weights_use_cluster_with_nearest_histogram(value, expected):
    probabilities = np.linspace(0.1, 0.5, BIN_COUNT)
    histograms = np.eye(BIN_COUNT)[[0, -1]]
    prior = DepthPrior(histograms, np.array([probabilities, probabilities[::-1]]))
    weights = prior.compute_weights(np.full((8, 8), value, np.uint8))
    assert weights[[0, 255]] == pytest.approx(expected)
