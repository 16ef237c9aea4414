"""Recall of labeled objects as a function of the number of proposals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from stereo_proposals_ros.datasets.labels import Labels
from stereo_proposals_ros.geometry.boxes import compute_iou_matrix

IOU_THRESHOLDS = (0.5, 0.6, 0.7, 0.9)
# The KITTI protocol of Huang et al., section V-F.
KITTI_IOU_THRESHOLDS = {'Car': 0.7, 'Pedestrian': 0.5, 'Cyclist': 0.5}

# Maps a proposal count to recall in percent.
type CurveRecord = dict[int, float]


class ClassRecallRecord(TypedDict):
    """The recall of one object class in JSON output."""

    objects: int
    iou: float
    recall: CurveRecord


class RecallRecord(TypedDict):
    """The recall of one method in JSON output."""

    recall: dict[float, CurveRecord]  # keyed by IoU threshold
    average_recall: CurveRecord
    classes: dict[str, ClassRecallRecord]


@dataclass(frozen=True)
class RecallResult:
    """One method's IoU with N objects. A curve is a percentage at each of K proposal counts."""

    proposal_counts: list[int]  # the K proposal counts, in ascending order
    best_ious: np.ndarray  # (N, K) the maximum IoU over the first proposal_counts[k] boxes
    classes: np.ndarray  # (N,) class names

    def get_recall_curve(self, iou_threshold: float) -> np.ndarray:
        """Return the percentage of objects that a box matches with IoU >= `iou_threshold`."""
        return 100 * np.mean(self.best_ious >= iou_threshold, axis=0)

    def get_average_recall_curve(self) -> np.ndarray:
        """Return the average recall of Hosang et al.: the mean over IoU thresholds 0.5 to 1."""
        return 100 * np.mean(2 * np.maximum(self.best_ious - 0.5, 0), axis=0)

    def select_class(self, class_name: str) -> 'RecallResult':
        """Return the result for the objects of one class. The name is case-insensitive."""
        class_mask = np.char.lower(self.classes) == class_name.lower()
        return RecallResult(
            self.proposal_counts, self.best_ious[class_mask], self.classes[class_mask]
        )

    def split_by_kitti_class(self) -> dict[str, 'RecallResult']:
        """Return a result for each KITTI class that has at least one object."""
        results = {name: self.select_class(name) for name in KITTI_IOU_THRESHOLDS}
        return {name: result for name, result in results.items() if len(result.classes)}

    def get_curves(self) -> dict[str, np.ndarray]:
        """Return all reported curves, keyed by title."""
        curves = {
            f'IoU {threshold}': self.get_recall_curve(threshold) for threshold in IOU_THRESHOLDS
        }
        curves['Average recall'] = self.get_average_recall_curve()
        for class_name, result in self.split_by_kitti_class().items():
            threshold = KITTI_IOU_THRESHOLDS[class_name]
            title = f'{class_name} ({len(result.classes)}), IoU {threshold}'
            curves[title] = result.get_recall_curve(threshold)
        return curves

    def convert_to_json(self) -> RecallRecord:
        def convert_curve(curve: np.ndarray) -> CurveRecord:
            return dict(zip(self.proposal_counts, curve.round(3).tolist(), strict=True))

        class_records: dict[str, ClassRecallRecord] = {}
        for class_name, result in self.split_by_kitti_class().items():
            threshold = KITTI_IOU_THRESHOLDS[class_name]
            class_records[class_name] = {
                'objects': len(result.classes),
                'iou': threshold,
                'recall': convert_curve(result.get_recall_curve(threshold)),
            }
        return {
            'recall': {
                threshold: convert_curve(self.get_recall_curve(threshold))
                for threshold in IOU_THRESHOLDS
            },
            'average_recall': convert_curve(self.get_average_recall_curve()),
            'classes': class_records,
        }


def list_proposal_counts(max_proposals: int) -> list[int]:
    """Return 1, 2, 3, 5, 10, 20 and so on, ending with `max_proposals`."""
    exponents = range(len(str(max_proposals)))
    counts = (factor * 10**exponent for exponent in exponents for factor in (1, 2, 3, 5))
    return [count for count in counts if count < max_proposals] + [max_proposals]


def measure_recall(
    frame_labels: Sequence[Labels],
    frame_boxes: Sequence[np.ndarray],
    max_proposals: int = 1000,
    difficulty: str = 'moderate',
) -> RecallResult:
    """Compare each frame's (N, 4) boxes, in descending order of score, with its labels."""
    proposal_counts = list_proposal_counts(max_proposals)
    best_ious, classes = [], []
    for labels, boxes in zip(frame_labels, frame_boxes, strict=True):
        difficulty_mask = labels.get_difficulty_mask(difficulty)
        top_boxes = np.asarray(boxes, float).reshape(-1, 4)[:max_proposals]
        ious = compute_iou_matrix(labels.boxes[difficulty_mask], top_boxes)
        columns = [ious[:, :count].max(axis=1, initial=0) for count in proposal_counts]
        best_ious.append(np.stack(columns, axis=1))
        classes.append(labels.classes[difficulty_mask])
    return RecallResult(proposal_counts, np.concatenate(best_ious), np.concatenate(classes))


def shuffle_frame_boxes(frame_boxes: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return the shuffled-frame baseline: `frame_boxes` rotated by half the number of frames.

    Object locations have a strong prior, so boxes from another frame still match many objects.
    """
    offset = len(frame_boxes) // 2
    return [*frame_boxes[offset:], *frame_boxes[:offset]]
