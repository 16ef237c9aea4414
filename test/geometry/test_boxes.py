"""Box arithmetic against reference implementations."""

import cv2
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from stereo_proposals_ros.geometry.boxes import (
    clip_boxes,
    compute_box_sums,
    compute_iou_matrix,
    convert_to_boxes,
)

from support import method_reference as reference
from support.method_inputs import MAP_SHAPE, generate_integer_boxes


def test_iou_matrix_matches_reference(rng):
    zero_area_boxes = [(5, 5, 5, 5), (2, 2, 2, 9)]
    boxes = np.vstack([generate_integer_boxes(rng, 40) / 3, zero_area_boxes])
    expected = [[reference.compute_iou(a, b) for b in boxes[5:]] for a in boxes]
    assert_allclose(compute_iou_matrix(boxes, boxes[5:]), expected, atol=1e-6)


def test_iou_matrix_accepts_empty_inputs(rng):
    boxes = generate_integer_boxes(rng, 42)
    assert compute_iou_matrix([], boxes).shape == (0, 42)
    assert compute_iou_matrix(boxes, []).shape == (42, 0)


def test_box_sums_equal_slice_sums(rng):
    image = rng.integers(0, 256, MAP_SHAPE, np.uint8)
    boxes = generate_integer_boxes(rng, 30)
    expected = [image[y1:y2, x1:x2].sum() for x1, y1, x2, y2 in boxes]
    assert_array_equal(compute_box_sums(cv2.integral(image), boxes), expected)


def test_boxes_are_clipped_to_image_bounds():
    assert clip_boxes(convert_to_boxes([-3, 4, 50, 50]), (28, 36, 3)).tolist() == [[0, 4, 36, 28]]
