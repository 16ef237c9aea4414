"""Ground-truth boxes in KITTI's label format."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stereo_proposals_ros.datasets.text_parsing import parse_numbers, read_rows


class DifficultyLimits(NamedTuple):
    """The limits that an object must satisfy to belong to a KITTI difficulty level."""

    min_height_pixels: int
    max_occlusion_level: int
    max_truncation: float


DIFFICULTY_LIMITS = {
    'easy': DifficultyLimits(min_height_pixels=40, max_occlusion_level=0, max_truncation=0.15),
    'moderate': DifficultyLimits(min_height_pixels=25, max_occlusion_level=1, max_truncation=0.3),
    'hard': DifficultyLimits(min_height_pixels=25, max_occlusion_level=2, max_truncation=0.5),
}

# The indices of the numeric fields that follow the class name.
_TRUNCATION_COLUMN = 0
_OCCLUSION_COLUMN = 1
_BOX_COLUMNS = slice(3, 7)
_HEIGHT_3D_COLUMN = 7
_POSITION_COLUMNS = slice(10, 13)
_COLUMN_COUNT = 14
# A label may omit the seven 3D fields, or append a score.
_VALID_COLUMN_COUNTS = (7, _COLUMN_COUNT, _COLUMN_COUNT + 1)

# KITTI's sentinel for a 3D coordinate that is not labeled.
_UNLABELED_POSITION = -1000


@dataclass(frozen=True)
class Labels:
    """The labeled objects of one frame."""

    boxes: np.ndarray  # (N, 4) x1 y1 x2 y2
    classes: np.ndarray  # (N,) class names, such as 'Car'
    difficulty: np.ndarray  # (N,) 0 easy, 1 moderate, 2 hard, 3 outside KITTI's levels
    centers: np.ndarray  # (N, 3) meters in the camera frame, NaN where unlabeled
    dont_care_boxes: np.ndarray  # (M, 4) DontCare regions, whose objects are not labeled

    def get_difficulty_mask(self, level: str = 'moderate') -> np.ndarray:
        """Return a mask of the objects at `level` or an easier one. 'all' selects every object."""
        return self.difficulty <= [*DIFFICULTY_LIMITS, 'all'].index(level)


def read_labels(path: Path) -> Labels:
    class_names, rows, dont_care_boxes = [], [], []
    for location, line in read_rows(path):
        class_name, *tokens = line.split()
        if len(tokens) not in _VALID_COLUMN_COUNTS:
            raise ValueError(
                f'{location}: a KITTI label has 15 space-separated fields (class, truncation, '
                f'occlusion, angle, x1 y1 x2 y2 and seven 3D fields), not {len(tokens) + 1}'
            )
        values = parse_numbers(tokens, location)
        x1, y1, x2, y2 = values[_BOX_COLUMNS]
        if x2 < x1 or y2 < y1:
            raise ValueError(
                f'{location}: the box must be x1 y1 x2 y2, with x1 <= x2 and y1 <= y2'
            )
        if class_name.lower() == 'dontcare':
            dont_care_boxes.append(values[_BOX_COLUMNS])
        else:
            class_names.append(class_name)
            padding = [_UNLABELED_POSITION] * (_COLUMN_COUNT - len(values))
            rows.append(values[:_COLUMN_COUNT] + padding)
    table = np.array(rows, float).reshape(-1, _COLUMN_COUNT)
    return Labels(
        boxes=table[:, _BOX_COLUMNS],
        classes=np.array(class_names, str),
        difficulty=_compute_difficulty(table),
        centers=_compute_centers(table),
        dont_care_boxes=np.array(dont_care_boxes, float).reshape(-1, 4),
    )


def _compute_difficulty(table: np.ndarray) -> np.ndarray:
    """Return, for each label row, the number of difficulty levels whose limits it violates."""
    _, y1, _, y2 = table[:, _BOX_COLUMNS].T
    difficulty = np.zeros(len(table), int)
    for limits in DIFFICULTY_LIMITS.values():
        difficulty += (
            (y2 - y1 < limits.min_height_pixels)
            | (table[:, _OCCLUSION_COLUMN] > limits.max_occlusion_level)
            | (table[:, _TRUNCATION_COLUMN] > limits.max_truncation)
        )
    return difficulty


def _compute_centers(table: np.ndarray) -> np.ndarray:
    """Return, for each label row, the center of the 3D box, or NaN if it is not labeled."""
    centers = table[:, _POSITION_COLUMNS].copy()
    # Annotation tools without 3D support write zeros instead of the sentinel.
    unlabeled_mask = (centers == _UNLABELED_POSITION).any(axis=1) | ~centers.any(axis=1)
    centers[unlabeled_mask] = np.nan
    # KITTI's position is the center of the bottom face, and y points down.
    centers[:, 1] -= table[:, _HEIGHT_3D_COLUMN] / 2
    return centers
