"""RoI patches and box features against their reference implementation."""

from numpy.testing import assert_allclose

from stereo_proposals_ros.methods.learned.feature_pyramid import (
    CHANNEL_COUNT,
    build_feature_pyramid,
)
from stereo_proposals_ros.methods.learned.roi_features import build_z_order_grid

from support import method_reference as reference
from support.method_inputs import (
    extract_network_inputs,
    generate_float_boxes,
    split_pyramid_levels,
)


def test_z_order_stores_each_2x2_block_contiguously():
    expected = [[0, 1, 4, 5], [2, 3, 6, 7], [8, 9, 12, 13], [10, 11, 14, 15]]
    assert build_z_order_grid(4, 1.0).order.tolist() == expected


def test_patches_and_box_features_match_reference(scene, network_config, rng):
    grid_size, context_scale = network_config.grid_size, network_config.context_scale
    order = build_z_order_grid(grid_size, context_scale).order
    pyramid = build_feature_pyramid(scene)
    levels = split_pyramid_levels(pyramid)
    boxes = generate_float_boxes(rng, 8, scene.disparity.shape)
    patches, box_features = extract_network_inputs(pyramid, network_config, boxes)
    for box, patch, features in zip(boxes, patches, box_features, strict=True):
        expected_patch, expected_features = reference.extract_roi_features(
            levels, scene.ground, scene.focal_length, box.astype(float), grid_size, context_scale
        )
        assert_allclose(patch.reshape(-1, CHANNEL_COUNT)[order], expected_patch, atol=2e-3)
        assert_allclose(features, expected_features, atol=1e-3)
