"""Late and early fusion of a method's ranking with external detections."""

from types import SimpleNamespace

import numpy as np
import pytest
from color_bing import ColorBingDetector
from numpy.testing import assert_array_equal

from stereo_proposals_ros import Params, Proposer
from stereo_proposals_ros.core.results import MethodResult, Ranking
from stereo_proposals_ros.geometry.boxes import compute_iou_matrix, convert_to_boxes
from stereo_proposals_ros.postprocessing import fusion
from stereo_proposals_ros.postprocessing.external_detector import (
    MAX_FUSED_BOX_COUNT,
    ExternalDetections,
)

from support.planar_scene import CAMERA, OBJECT_DEPTH_M, WALL_DEPTH_M, create_scene
from support.stub_detector import WALL_BOX, create_stub_detector, propose_with_detector


def create_box_row(count, y=0):
    """Return `count` disjoint 10x10 boxes, side by side."""
    return convert_to_boxes([(20 * i, y, 20 * i + 10, y + 10) for i in range(count)])


def create_method_result(boxes, scores, external_box_scores=0.5):
    """Return a result with one cluster per box, whose scorer returns `external_box_scores`."""
    ranking = Ranking(convert_to_boxes(boxes), np.float32(scores), np.arange(len(scores)))
    return MethodResult(ranking, lambda boxes: np.resize(external_box_scores, len(boxes)))


def find_object_rank(proposals):
    """Return the index of the first box that matches the scene's object at an IoU of 0.5."""
    return np.flatnonzero(compute_iou_matrix(create_scene().box, proposals.boxes)[0] >= 0.5)[0]


def test_late_fusion_scores_follow_equations_8_to_10():
    result = create_method_result(
        [(0, 0, 10, 10), (50, 50, 60, 60)], [0.5, 0.25], external_box_scores=[0.1, 0.2]
    )
    external_boxes = convert_to_boxes([(0, 0, 10, 40), (0, 0, 10, 20)])
    detections = ExternalDetections(external_boxes, np.array([0.9, 0.8]))
    boxes, depth_scores, color_scores = fusion.compute_fusion_scores(result, detections)
    assert_array_equal(boxes, np.vstack([result.ranking.boxes, external_boxes]))
    assert depth_scores == pytest.approx([0.5, 0.25, 0.1, 0.2])
    assert color_scores == pytest.approx([0.8 * 0.5, 0, 0.9, 0.8])
    fused_scores = fusion.fuse_scores(depth_scores, color_scores, 0.25)
    assert fused_scores[0] == pytest.approx(0.5**0.75 * 0.4**0.25)


def test_early_fusion_normalizes_all_external_scores_together():
    result = create_method_result(create_box_row(2), [0.5, 0.4])
    detections = ExternalDetections(
        create_box_row(2, y=50), np.array([6.0, 2.0]), method_box_scores=np.array([-2.0, 4.0])
    )
    *_, color_scores = fusion.compute_fusion_scores(result, detections)
    assert color_scores == pytest.approx([0, 0.75, 1, 0.5])


@pytest.mark.parametrize(
    'interleave_ratio, max_rank', [(3.0, 5), (fusion.INTERLEAVE_RATIOS['learned'], 10)]
)
def test_box_from_both_detectors_is_promoted(interleave_ratio, max_rank, monkeypatch):
    monkeypatch.setitem(fusion.INTERLEAVE_RATIOS, 'learned', interleave_ratio)
    boxes = create_box_row(40)
    result = create_method_result(boxes, np.linspace(0.5, 0.4, 40), external_box_scores=0.01)
    detections = ExternalDetections(convert_to_boxes(boxes[30] + (0, 0, 0, 3)), np.array([0.9]))
    ranking = fusion.fuse_rankings(result, [detections], Params())
    assert boxes[30].tolist() in ranking.boxes[:max_rank].tolist()


def test_object_missed_by_external_detector_is_kept(method, rng):
    top_left = rng.uniform(0, (280, 45), (500, 2))
    false_positives = np.hstack([top_left, top_left + rng.uniform(12, 40, (500, 2))])
    assert compute_iou_matrix(create_scene().box, false_positives).max() == 0
    detector = create_stub_detector(false_positives, np.ones(500))
    unfused = propose_with_detector(None, method=method)
    fused = propose_with_detector(detector, method=method)
    rank = find_object_rank(fused)
    assert rank < 30
    assert fused.scores[rank] >= unfused.scores[find_object_rank(unfused)]
    assert fused.positions[rank, 2] == pytest.approx(OBJECT_DEPTH_M, rel=0.05)
    assert compute_iou_matrix(fused.boxes, false_positives).max() == pytest.approx(1)


def test_top_50_learned_boxes_stay_in_top_100_when_all_external_scores_are_1():
    boxes = create_box_row(100)
    result = create_method_result(boxes, np.geomspace(0.9, 0.001, 100), external_box_scores=1.0)
    detections = ExternalDetections(create_box_row(500, y=50), np.ones(500))
    ranking = fusion.fuse_rankings(result, [detections], Params())
    assert (compute_iou_matrix(boxes[:50], ranking.boxes[:100]).max(axis=1) == 1).all()


def test_box_from_external_detector_only_is_ranked_and_localized(method):
    proposals = propose_with_detector(create_stub_detector([WALL_BOX], [0.9]), method=method)
    rank = proposals.boxes.tolist().index(WALL_BOX)
    assert rank < 10
    assert proposals.scores[rank] >= 0.449
    assert proposals.positions[rank, 2] == pytest.approx(WALL_DEPTH_M, rel=0.1)


def test_duplicates_are_suppressed_and_cluster_members_are_demoted():
    boxes = create_box_row(30)
    result = create_method_result(boxes, np.linspace(0.9, 0.8, 30))
    cluster_member, duplicate = boxes[0] + (0, 0, 0, 4), boxes[1]
    external_boxes = convert_to_boxes([cluster_member, duplicate])
    detections = ExternalDetections(external_boxes, np.array([0.2, 0.1]))
    ranking = fusion.fuse_rankings(result, [detections], Params())
    assert len(ranking.boxes) == 31
    penalty = fusion.DUPLICATE_RANK_PENALTY
    assert ranking.clusters[:penalty].tolist() == list(range(penalty))


def test_method_boxes_beyond_fusion_limit_are_appended():
    count = MAX_FUSED_BOX_COUNT + 50
    boxes = create_box_row(count)
    result = create_method_result(boxes, np.linspace(0.9, 0.1, count))
    detections = ExternalDetections(create_box_row(1, y=50), np.ones(1))
    ranking = fusion.fuse_rankings(result, [detections], Params())
    assert len(ranking.boxes) == len(ranking.clusters) == count + 1
    assert_array_equal(ranking.boxes[-50:], boxes[-50:])
    assert (np.diff(ranking.scores) <= 0).all()


@pytest.mark.parametrize(
    'score_boxes', [None, lambda image, boxes: np.ones(len(boxes))], ids=['late', 'early']
)
def test_blank_frame_gives_only_the_external_boxes(method, score_boxes):
    image = np.full((240, 320), 128, np.uint8)
    detector = create_stub_detector([WALL_BOX], [0.9], score_boxes)
    proposer = Proposer(Params(method=method), detector)
    proposals = proposer.from_depth(image, np.zeros(image.shape, np.float32))
    assert proposals.boxes.tolist() == [WALL_BOX]
    assert 0.449 <= proposals.scores[0] <= 1


@pytest.mark.parametrize(
    'boxes, scores, params',
    [
        pytest.param([], [], {}, id='empty lists'),
        pytest.param(np.zeros((0, 4)), np.zeros(0), {}, id='empty arrays'),
        pytest.param([[400, 0, 500, 50], [5, 5, 5, 50]], [1, 1], {}, id='no area in the image'),
        pytest.param([WALL_BOX], [1], {'partner_weight': 0}, id='zero weight'),
    ],
)
def test_empty_or_zero_weight_detections_leave_boxes_unchanged(boxes, scores, params):
    proposals = propose_with_detector(create_stub_detector(boxes, scores), **params)
    assert_array_equal(proposals.boxes, propose_with_detector(None).boxes)


def test_color_bing_supports_early_and_late_fusion():
    detector = ColorBingDetector()
    early = propose_with_detector(detector)
    late = propose_with_detector(SimpleNamespace(propose=detector.propose))
    assert not np.array_equal(early.boxes, late.boxes)
    for proposals in early, late:
        assert find_object_rank(proposals) < 3
        assert (np.diff(proposals.scores) <= 0).all()
        assert 0 <= proposals.scores[-1] < proposals.scores[0] <= 1
    top_1000 = propose_with_detector(detector, max_proposals=1000)
    assert_array_equal(top_1000.boxes[:100], early.boxes)


def test_detections_passed_to_analysis_equal_late_fusion():
    scene = create_scene()
    boxes, scores = ColorBingDetector().propose(scene.left)
    analysis = Proposer().analyse_stereo(scene.left, scene.right, CAMERA)
    fused = analysis.proposals(partner=(boxes, scores))
    unfused = analysis.proposals()
    assert not np.array_equal(fused.boxes, unfused.boxes)
    assert_array_equal(
        fused.boxes, propose_with_detector(create_stub_detector(boxes, scores)).boxes
    )
    assert_array_equal(unfused.boxes, propose_with_detector(None).boxes)


@pytest.mark.parametrize('scores', [[-3, -1], [40, 90], [[0.1], [0.7]], [-1e30, 1e30]])
def test_external_scores_may_have_any_scale_and_order(scores):
    low_score_box = [250, 20, 300, 70]
    detector = create_stub_detector([low_score_box, WALL_BOX], scores)
    proposals = propose_with_detector(detector, max_proposals=2000)
    boxes = proposals.boxes.tolist()
    assert boxes.index(WALL_BOX) < boxes.index(low_score_box)
    assert ((proposals.scores >= 0) & (proposals.scores <= 1)).all()
