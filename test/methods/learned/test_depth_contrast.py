"""Depth contrast features on disparity maps with a known answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stereo_proposals_ros.geometry.boxes import convert_to_boxes
from stereo_proposals_ros.geometry.ground_plane import GroundPlane
from stereo_proposals_ros.methods.learned.depth_contrast import (
    FOREGROUND_FRACTION,
    compute_depth_contrast_features,
)

from support.method_inputs import NO_GROUND, TILTED_GROUND

SLANTED_PLANE = GroundPlane(0.2, 0.0, 10.0, 0.2)


@pytest.mark.parametrize(
    'disparity_offset, ground, expected',
    [
        (0, SLANTED_PLANE, (1, 0, 0, 0)),
        (0, NO_GROUND, (1, 1, 0, 1)),
        (3, SLANTED_PLANE, (1, 1, 1, 0.25)),
        (np.nan, SLANTED_PLANE, (0, 0, 0, 0)),
    ],
    ids=['paint on the ground', 'paint on a slanted wall', 'object', 'invalid disparity'],
)
def test_features_distinguish_object_from_flat_surface(disparity_offset, ground, expected):
    disparity = np.tile(10 + 0.2 * np.arange(64, dtype=np.float32), (64, 1))
    disparity[16:32, 16:32] += disparity_offset
    boxes = convert_to_boxes([16, 16, 32, 32])
    assert_allclose(
        compute_depth_contrast_features(boxes, disparity, ground)[0], expected, atol=1e-5
    )


def test_box_at_image_border_uses_background_on_its_other_side():
    disparity = np.full((32, 32), 10, np.float32)
    disparity[:16, :16] = 14
    boxes = convert_to_boxes([[0, 0, 16, 16], [16, 16, 32, 32], [0, 0, 32, 32]])
    features = compute_depth_contrast_features(boxes, disparity, TILTED_GROUND)
    assert_allclose(features[:, FOREGROUND_FRACTION], (1, 0, 0), atol=1e-5)
