"""The conversion of a frame to a scene."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.core.preprocessing import build_scene
from stereo_proposals_ros.parameters.pipeline import Params
from stereo_proposals_ros.runtime.context import ComputeContext

VALID_DEPTHS_M = [0.5, 2, 7]
INVALID_DEPTHS_M = [0, -1, np.nan, np.inf]


@pytest.mark.parametrize('factor', [1, 2, 3])
def test_depth_is_sampled_at_block_centers_without_averaging(factor, rng):
    shape = 300 * factor, 330 * factor
    depth = rng.choice(np.float32(VALID_DEPTHS_M + INVALID_DEPTHS_M), shape)
    frame = Frame.from_depth(np.full(shape, 99, np.uint8), depth, None)
    scene = build_scene(frame, Params(), ComputeContext())
    assert scene.downsample_factor == factor
    centers = depth[factor // 2 :: factor, factor // 2 :: factor]
    expected = np.where(np.isin(centers, VALID_DEPTHS_M), centers, np.nan)
    assert_allclose(scene.depth_scale / scene.disparity, expected, rtol=1e-6)
