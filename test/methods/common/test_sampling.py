"""Seed box sampling and snapping to the ground."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stereo_proposals_ros.geometry.boxes import convert_to_boxes
from stereo_proposals_ros.geometry.ground_plane import GroundPlane
from stereo_proposals_ros.methods.common.sampling import (
    generate_quasi_random_sequence,
    sample_box_sizes,
    sample_candidate_boxes,
    snap_boxes_to_ground,
)

from support import method_reference as reference
from support.method_inputs import MAP_SHAPE, NO_GROUND


@pytest.mark.parametrize('grid_shape', [(8, 8), (3, 7), (1, 1)])
def test_sampled_boxes_match_reference(grid_shape, rng):
    weights = rng.integers(0, 4, grid_shape).astype(float)
    weights[0, 0] = 1
    sizes = rng.uniform(2, 45, (300, 2))
    sequence = generate_quasi_random_sequence(len(sizes))
    expected = reference.sample_candidate_boxes(weights, sizes, MAP_SHAPE, sequence)
    assert_allclose(sample_candidate_boxes(weights, sizes, MAP_SHAPE), expected, atol=1e-5)


def test_zero_sampling_weights_give_no_boxes():
    assert sample_candidate_boxes(np.zeros((8, 8)), np.ones((50, 2)), MAP_SHAPE).shape == (0, 4)


def test_box_sizes_and_aspect_ratios_are_log_uniform():
    widths, heights = sample_box_sizes(4000, 10.0, 160.0, max_aspect_ratio=2.0).T
    octave_edges = [(10, 20, 40, 80, 160), (0.5, 1, 2)]
    counts, _, _ = np.histogram2d(np.sqrt(widths * heights), widths / heights, octave_edges)
    assert_allclose(counts, 500, rtol=0.02)


def test_snapping_scales_box_about_its_center_to_ground_contact():
    # The ground has a disparity of 15 in row 50, and of 4 in row 28, above the third box's center.
    disparity = np.full((100, 120), 15, np.float32)
    disparity[:, 90:100] = 4
    disparity[:, 100:] = np.nan
    unchanged_boxes = [(92, 36, 96, 44), (104, 36, 110, 44)]
    boxes = convert_to_boxes([(38, 36, 42, 44), (0, 28, 8, 32), *unchanged_boxes])
    snap_boxes_to_ground(boxes, disparity, GroundPlane(0.0, 0.5, -10.0, 0.5))
    assert_allclose(boxes, [(35, 30, 45, 50), (0, 10, 44, 50), *unchanged_boxes])


def test_snapping_without_ground_leaves_boxes_unchanged():
    original_boxes = [(38, 36, 42, 44), (0, 28, 8, 32), (104, 36, 110, 44)]
    disparity = np.full((100, 120), 15, np.float32)
    disparity[:, 100:] = np.nan
    boxes = convert_to_boxes(original_boxes)
    snap_boxes_to_ground(boxes, disparity, NO_GROUND)
    assert_array_equal(boxes, original_boxes)
