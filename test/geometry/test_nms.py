"""Non-maximum suppression against reference implementations."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stereo_proposals_ros.geometry.boxes import convert_to_boxes
from stereo_proposals_ros.geometry.nms import argsort_descending, cluster_boxes_by_nms

from support import method_reference as reference
from support.method_inputs import generate_integer_boxes


@pytest.mark.parametrize(
    'box_count, iou_threshold, distinct_score_count',
    [(150, 0.5, 1000), (150, 0.75, 5), (60, 0.25, 1), (0, 0.5, 1)],
)
def test_nms_clusters_match_reference(box_count, iou_threshold, distinct_score_count, rng):
    boxes = generate_integer_boxes(rng, box_count)
    scores = rng.integers(0, distinct_score_count, box_count) / distinct_score_count
    keep_indices, clusters = cluster_boxes_by_nms(convert_to_boxes(boxes), scores, iou_threshold)
    expected = reference.cluster_boxes_by_nms(boxes.tolist(), scores, iou_threshold)
    assert (keep_indices.tolist(), clusters.tolist()) == expected


def test_nms_with_count_limit_returns_prefix_of_full_result(rng):
    boxes = convert_to_boxes(generate_integer_boxes(rng, 99))
    scores = rng.random(99)
    all_indices, _ = cluster_boxes_by_nms(boxes, scores, 0.5)
    limited_indices, _ = cluster_boxes_by_nms(boxes, scores, 0.5, 7)
    assert len(all_indices) > 7
    assert_array_equal(limited_indices, all_indices[:7])


def test_descending_argsort_is_stable(rng):
    scores = rng.choice(np.float32([-np.inf, -7, -1e-30, -0.0, 0, 1e-30, 0.5, 9, np.inf]), 200)
    assert_array_equal(argsort_descending(scores), np.argsort(-scores, kind='stable'))
