"""Downsampling to the processing resolution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stereo_proposals_ros.imaging.conversion import downsample_image, get_downsample_factor


@pytest.mark.parametrize('factor', [1, 2, 3, 5])
def test_downsampling_averages_complete_blocks(factor, rng):
    image = rng.integers(0, 256, (31, 43, 3), np.uint8)
    height, width = 31 // factor, 43 // factor
    blocks = image[: height * factor, : width * factor].reshape(height, factor, width, factor, 3)
    assert_allclose(downsample_image(image, factor), blocks.mean(axis=(1, 3)), atol=0.5)


@pytest.mark.parametrize(
    'height, width, expected',
    [
        (16, 16, 1),
        (240, 320, 1),
        (375, 1242, 2),
        (1080, 1920, 5),
        (31, 16384, 1),
        (8192, 8192, 26),
    ],
)
def test_downsample_factor_depends_on_area_and_shorter_side(height, width, expected):
    assert get_downsample_factor(height, width) == expected
