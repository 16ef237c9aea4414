"""SLIC superpixels and disparity enhancement."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stereo_proposals_ros.methods.classic.superpixels import (
    compute_slic_superpixels,
    enhance_disparity,
)

from support import method_reference as reference


@pytest.mark.parametrize('shape, value_count', [((16, 16), 256), ((27, 45), 256), ((24, 32), 1)])
def test_superpixels_match_reference(shape, value_count, rng):
    image = cv2.blur(rng.integers(0, value_count, (*shape, 3), np.uint8), (3, 3))
    expected = reference.compute_slic_superpixels(cv2.cvtColor(image, cv2.COLOR_BGR2Lab))
    assert_array_equal(compute_slic_superpixels(image), expected)


def test_superpixels_adhere_to_color_boundary():
    y, x = np.mgrid[:120, :160]
    disk_mask = np.hypot(y - 57, x - 83) < 31
    image = np.where(disk_mask[..., None], np.uint8([30, 30, 220]), np.uint8([200, 160, 40]))
    labels = compute_slic_superpixels(image).ravel()
    inside_counts = np.bincount(labels, disk_mask.ravel())
    outside_counts = np.bincount(labels, ~disk_mask.ravel())
    undersegmentation_error = np.minimum(inside_counts, outside_counts).sum() / disk_mask.sum()
    assert undersegmentation_error < 0.01


@pytest.mark.parametrize(
    'values, noise_sigma',
    [([0.1, 0.47, 0.9, np.nan], 0.008), ([0.5], 0.3), ([0, 1, 1], 0), ([0.3], 0), ([np.nan], 0)],
)
def test_enhanced_disparity_matches_reference(values, noise_sigma, rng):
    shape = 24, 30
    disparity = rng.choice(values, shape) + noise_sigma * rng.normal(size=shape)
    disparity = disparity.clip(0, 1).astype(np.float32)
    labels = rng.integers(1, 20, shape, np.int32)
    expected = reference.enhance_disparity(disparity, labels)
    assert_allclose(enhance_disparity(disparity, labels, 21), expected, atol=1e-5)
