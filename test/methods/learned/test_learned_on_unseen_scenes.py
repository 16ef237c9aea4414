"""The bundled weights on synthetic scenes. Training uses no seed below 2**32."""

import numpy as np
import pytest

from stereo_proposals_ros import Params, Proposer
from stereo_proposals_ros.geometry.boxes import compute_iou_matrix
from stereo_proposals_ros.methods.learned.method import MIN_CLUSTER_SCORE
from stereo_proposals_ros.training.synthetic.generator import generate

# With this many boxes in a score bin, the standard error of its precision is at most 0.05.
MIN_BOXES_PER_BIN = 100


def analyze_scenes(scene_type, scene_count):
    """Yield the synthetic frame and its analysis for each seed below `scene_count`."""
    proposer = Proposer(Params(threads=1))
    for seed in range(scene_count):
        frame = generate(seed, scene_type)
        if frame.right is None:
            yield frame, proposer.analyse_depth(frame.left, frame.depth, frame.camera)
        else:
            yield frame, proposer.analyse_stereo(frame.left, frame.right, frame.camera)


def find_first_matches(frame, proposals):
    """Return the indices of the objects matched at IoU 0.5, and of each one's first proposal."""
    is_match = compute_iou_matrix(frame.boxes, proposals.boxes) >= 0.5
    object_indices = np.flatnonzero(is_match.any(axis=1))
    return object_indices, np.array([is_match[i].argmax() for i in object_indices], int)


@pytest.mark.parametrize(
    'scene_type, min_longest_round', [('street', 29), ('tabletop', 32), ('room', 13)]
)
def test_first_round_has_one_box_per_cluster_above_min_score(scene_type, min_longest_round):
    first_round_lengths = []
    for _, analysis in analyze_scenes(scene_type, 3):
        boxes, scores, clusters = analysis.method_result.ranking
        expected_boxes = boxes[:100] * analysis.scene.downsample_factor
        assert analysis.proposals().boxes.tolist() == expected_boxes.tolist()

        _, first_indices = np.unique(clusters, return_index=True)
        round_length = np.setdiff1d(np.arange(len(clusters)), first_indices)[0]
        assert round_length > 1
        assert clusters[: round_length + 1].tolist() == [*range(round_length), 0]
        assert (scores[:round_length] >= MIN_CLUSTER_SCORE).all()
        # A score is capped by the preceding ones, so the delayed clusters' ranks are checked too.
        delayed_clusters = clusters[first_indices[first_indices > round_length]]
        assert (delayed_clusters >= round_length).all()
        assert (scores[np.isin(clusters, delayed_clusters)] < MIN_CLUSTER_SCORE).all()
        first_round_lengths.append(round_length)
    assert max(first_round_lengths) >= min_longest_round


def test_median_range_and_size_errors_within_3_m_are_bounded():
    relative_errors = []
    difficult_mask = []
    for frame, analysis in analyze_scenes('room', 50):
        proposals = analysis.proposals()
        for object_index, rank in zip(*find_first_matches(frame, proposals), strict=True):
            distance_m = frame.distances[object_index]
            if distance_m > 3:
                continue
            size_px = frame.boxes[object_index, 2:] - frame.boxes[object_index, :2]
            expected = np.array([distance_m, *(size_px * distance_m / frame.camera.fx)])
            estimated = np.array([proposals.positions[rank, 2], *proposals.sizes[rank, :2]])
            relative_errors.append(np.abs(estimated / expected - 1))
            is_thin = size_px.max() > 2.5 * size_px.min()
            is_occluded = frame.visible_fractions[object_index] < 0.7
            difficult_mask.append(is_thin or is_occluded)
    range_errors, width_errors, height_errors = np.nan_to_num(relative_errors, nan=np.inf).T
    assert len(relative_errors) >= 166
    assert sum(difficult_mask) >= 45
    assert np.median(range_errors) < 0.02
    assert np.median(width_errors) < 0.12
    assert np.median(height_errors) < 0.1
    assert np.median(range_errors[difficult_mask]) < 0.02


def test_scores_are_calibrated_probabilities_of_first_match():
    scores = []
    first_match_mask = []
    for frame, analysis in analyze_scenes(None, 200):
        proposals = analysis.proposals()
        _, match_ranks = find_first_matches(frame, proposals)
        scores.append(proposals.scores)
        first_match_mask.append(np.isin(np.arange(len(proposals)), match_ranks))
    scores = np.concatenate(scores)
    first_match_mask = np.concatenate(first_match_mask)
    bins = np.minimum(10 * scores, 9).astype(int)
    calibration_errors = {
        i: abs(first_match_mask[bins == i].mean() - scores[bins == i].mean())
        for i in range(10)
        if (bins == i).sum() >= MIN_BOXES_PER_BIN
    }
    assert len(calibration_errors) >= 5
    assert max(calibration_errors.values()) <= 0.07, calibration_errors


def test_empty_scenes_give_only_low_scores():
    analyses = (analysis for _, analysis in analyze_scenes('bare', 30))
    max_scores = [analysis.proposals().scores.max(initial=0) for analysis in analyses]
    assert max(max_scores) <= 0.2, np.round(max_scores, 2)
