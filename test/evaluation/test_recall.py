import numpy as np

from stereo_proposals_ros.datasets.labels import Labels
from stereo_proposals_ros.evaluation import recall

OBJECT_BOX = [0, 0, 100, 100]


def create_labels(classes, difficulty):
    """Return labels in which every object has the box OBJECT_BOX."""
    return Labels(
        boxes=np.array([OBJECT_BOX] * len(classes), float).reshape(-1, 4),
        classes=np.array(classes, str),
        difficulty=np.array(difficulty),
        centers=np.full((len(classes), 3), np.nan),
        dont_care_boxes=np.empty((0, 4)),
    )


def test_curves_match_precomputed_values():
    frame_labels = [
        create_labels(['Car'], [0]),
        create_labels(['pedestrian', 'Car'], [1, 2]),
        create_labels(['Van'], [0]),
        create_labels([], []),
    ]
    frame_boxes = [
        [[0, 0, 100, 62.5], [0, 0, 100, 75]],
        [[200, 0, 300, 9], [0, 0, 50, 100]],
        [],
        [OBJECT_BOX],
    ]
    result = recall.measure_recall(frame_labels, frame_boxes, max_proposals=2)
    assert result.best_ious.tolist() == [[0.625, 0.75], [0, 0.5], [0, 0]]
    curves = {title: curve.round().tolist() for title, curve in result.get_curves().items()}
    assert curves == {
        'IoU 0.5': [33, 67],
        'IoU 0.6': [33, 33],
        'IoU 0.7': [0, 33],
        'IoU 0.9': [0, 0],
        'Average recall': [8, 17],  # 2 * (0.625 - 0.5) / 3 and 2 * (0.75 - 0.5) / 3
        'Car (1), IoU 0.7': [0, 100],
        'Pedestrian (1), IoU 0.5': [0, 100],
    }
    assert len(recall.measure_recall(frame_labels, frame_boxes, difficulty='hard').classes) == 4


def test_iou_equal_to_threshold_is_a_match():
    frame_labels = [create_labels(['Car'], [0])]
    result = recall.measure_recall(frame_labels, [[[0, 0, 100, 70]]], max_proposals=1)
    assert result.get_recall_curve(0.7).tolist() == [100]


def test_shuffled_baseline_assigns_boxes_to_different_frames():
    assert recall.shuffle_frame_boxes([0, 1, 2, 3, 4]) == [2, 3, 4, 0, 1]
