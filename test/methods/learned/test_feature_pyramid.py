"""The feature pyramid against its reference implementation."""

from itertools import pairwise

from numpy.testing import assert_allclose, assert_array_equal

from stereo_proposals_ros.methods.learned.feature_pyramid import (
    GROUND_RESIDUAL,
    build_feature_pyramid,
)

from support import method_reference as reference
from support.method_inputs import split_pyramid_levels


def test_first_level_matches_reference(scene):
    level = split_pyramid_levels(build_feature_pyramid(scene))[0]
    expected = reference.compute_pyramid_channels(scene.image, scene.disparity, scene.ground)
    assert_array_equal(level[..., :GROUND_RESIDUAL], expected[..., :GROUND_RESIDUAL])
    assert_allclose(level[..., GROUND_RESIDUAL], expected[..., GROUND_RESIDUAL], atol=1)


def test_each_level_is_block_mean_of_previous_level(scene):
    levels = split_pyramid_levels(build_feature_pyramid(scene))
    assert len(levels) == {16: 4, 67: 6}[len(scene.disparity)]
    for previous_level, level in pairwise(levels):
        assert_array_equal(level, reference.downsample_level(previous_level))
