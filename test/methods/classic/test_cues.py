"""The three objectness cues against reference implementations."""

import cv2
import pytest
from numpy.testing import assert_allclose

from stereo_proposals_ros.geometry.boxes import convert_to_boxes
from stereo_proposals_ros.methods.classic.cues import (
    compute_distribution,
    compute_exactness,
    compute_focus,
)
from stereo_proposals_ros.methods.common.integral_histogram import BIN_COUNT, CELL_SIZE

from support import method_reference as reference
from support.method_inputs import MAP_SHAPE, generate_integer_boxes

KAPPA = 0.7


@pytest.mark.parametrize('theta', [1.5, 2.0])
def test_exactness_matches_reference(label_map, label_histogram, theta, rng):
    cell_boxes = generate_integer_boxes(rng, 80, side_multiple=4)
    boxes = convert_to_boxes(cell_boxes * CELL_SIZE)
    expected = [reference.compute_exactness(box, label_map, theta, KAPPA) for box in cell_boxes]
    assert_allclose(compute_exactness(boxes, label_histogram, theta, KAPPA), expected)


def test_focus_matches_reference(label_map, label_histogram, rng):
    cell_boxes = generate_integer_boxes(rng, 80)
    boxes = convert_to_boxes(cell_boxes * CELL_SIZE)
    disparities = rng.random(BIN_COUNT)
    expected = [reference.compute_focus(box, label_map, disparities, KAPPA) for box in cell_boxes]
    assert_allclose(compute_focus(boxes, label_histogram, disparities, KAPPA), expected)


@pytest.mark.parametrize('min_edge_response', [0, 1], ids=['random', 'constant'])
def test_distribution_matches_reference(min_edge_response, rng):
    boxes = generate_integer_boxes(rng, 40, side_multiple=2)
    boxes = boxes[(boxes[:, 2:] - boxes[:, :2] > 2).all(axis=1)]
    edges = rng.uniform(min_edge_response, 1, MAP_SHAPE)
    expected = [reference.compute_distribution(box, edges) for box in boxes]
    assert_allclose(compute_distribution(convert_to_boxes(boxes), cv2.integral(edges)), expected)
