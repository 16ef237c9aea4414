"""Box voting and cluster rescoring against reference implementations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stereo_proposals_ros.geometry.nms import cluster_boxes_by_nms
from stereo_proposals_ros.methods.learned.box_network import BoxPredictions
from stereo_proposals_ros.methods.learned.box_voting import (
    RESCORING_WEIGHT_SHAPES,
    rescore_clusters,
    vote_boxes,
)
from stereo_proposals_ros.methods.learned.depth_contrast import DEPTH_CONTRAST_FEATURE_COUNT

from support import method_reference as reference
from support.method_inputs import generate_float_boxes, generate_layers


@pytest.fixture(
    params=[(90, 0, 1), (30, 0, 0), (30, 1, 1), (1, 0, 1)],
    ids=['random scores', 'scores of 0', 'scores of 1', 'one box'],
)
def voting_arguments(request, rng):
    box_count, min_score, max_score = request.param
    boxes = generate_float_boxes(rng, box_count, (30, 40))
    scores = rng.uniform(min_score, max_score, (2, box_count)).astype(np.float32)
    predictions = BoxPredictions(boxes, *scores)
    keep_indices, clusters = cluster_boxes_by_nms(boxes, predictions.objectness, 0.4)
    return predictions, keep_indices, clusters, 40, 50


def test_mean_boxes_and_cluster_features_match_reference(voting_arguments):
    mean_boxes, features = vote_boxes(*voting_arguments)
    expected_boxes, expected_features = reference.vote_boxes(*voting_arguments)
    assert_allclose(mean_boxes, expected_boxes, atol=1e-4)
    assert_allclose(features, expected_features, atol=1e-3)


def test_cluster_scores_match_reference(voting_arguments, rng):
    mean_boxes, voting_features = vote_boxes(*voting_arguments)
    contrast_features = rng.random((len(mean_boxes), DEPTH_CONTRAST_FEATURE_COUNT), np.float32)
    features = np.hstack([voting_features, contrast_features])
    layers = list(generate_layers(rng, RESCORING_WEIGHT_SHAPES).values())
    expected = reference.apply_sigmoid(reference.apply_dense_layers(features, layers))[:, 0]
    assert_allclose(rescore_clusters(features, *layers), expected, atol=1e-5)
