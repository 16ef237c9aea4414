"""Round-robin ranking against its reference implementation."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stereo_proposals_ros.geometry.boxes import convert_to_boxes
from stereo_proposals_ros.methods.common.ranking import rank_round_robin

from support import method_reference as reference

CLUSTER_COUNT = 12


@pytest.mark.parametrize(
    'box_count, distinct_score_count, min_cluster_score',
    [(90, 1000, 0), (90, 1000, 0.4), (90, 3, 0.3), (9, 1000, 0), (30, 1, 0), (0, 1, 0)],
)
def test_ranking_matches_reference_with_nonincreasing_scores(
    box_count, distinct_score_count, min_cluster_score, rng
):
    member_scores = rng.integers(0, distinct_score_count, box_count) / distinct_score_count
    cluster_scores = rng.integers(0, distinct_score_count, CLUSTER_COUNT) / distinct_score_count
    clusters = rng.integers(0, CLUSTER_COUNT, box_count)
    boxes = convert_to_boxes(np.arange(4 * box_count))
    ranking = rank_round_robin(boxes, member_scores, clusters, cluster_scores, min_cluster_score)
    order = reference.rank_round_robin(member_scores, clusters, cluster_scores, min_cluster_score)
    assert_array_equal(ranking.boxes, boxes[order])
    assert (np.diff(ranking.scores) <= 0).all()
