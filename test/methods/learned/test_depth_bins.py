"""Depth labels and sampling weights against their reference implementation."""

import numpy as np
from numpy.testing import assert_allclose

from stereo_proposals_ros.core.scene import estimate_quantiles
from stereo_proposals_ros.methods.common.integral_histogram import NO_LABEL
from stereo_proposals_ros.methods.learned.depth_bins import (
    LABEL_COUNT,
    MIN_OCTAVES_PER_LABEL,
    compute_depth_bins,
)

from support import method_reference as reference

# The kernel approximates log2 from a float's bits.
MAX_LOG2_ERROR = 0.09


def test_depth_labels_and_sampling_weights_match_reference(scene):
    far, near = estimate_quantiles(scene.disparity, 0.02, 0.995)
    octaves_per_label = max(np.log2(near / far) / (LABEL_COUNT - 1), MIN_OCTAVES_PER_LABEL)
    expected_labels, expected_weights = reference.compute_depth_bins(
        scene.disparity, scene.ground, far, octaves_per_label
    )
    labels, weights = compute_depth_bins(scene)
    label_centers = np.where(labels == NO_LABEL, np.nan, labels + 0.5)
    assert_allclose(label_centers, expected_labels, atol=0.5 + MAX_LOG2_ERROR / octaves_per_label)
    assert_allclose(weights, expected_weights, rtol=1e-5)
