"""Apply the output parameters: score, size, mask and range limits, and `max_proposals`."""

from dataclasses import replace

import cv2
import numpy as np

from stereo_proposals_ros.core.results import Proposals, Ranking
from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.geometry.boxes import compute_box_sums
from stereo_proposals_ros.parameters.pipeline import Params

MAX_MASKED_FRACTION = 0.3  # of a box's area inside the scene's `invalid_mask`


def filter_boxes(ranking: Ranking, scene: Scene, params: Params) -> Ranking:
    """Drop boxes below `min_score` or `min_box_size`, and boxes on masked pixels.

    With a range limit, `filter_by_range` applies `max_proposals`; otherwise this function does.
    """
    sizes = ranking.boxes[:, 2:] - ranking.boxes[:, :2]
    keep_mask = ranking.scores >= np.float64(params.min_score)
    if params.min_box_size:
        keep_mask &= (sizes * scene.downsample_factor >= params.min_box_size).all(axis=1)
    if scene.invalid_mask is not None:
        masked_areas = compute_box_sums(cv2.integral(scene.invalid_mask), ranking.boxes)
        keep_mask &= masked_areas <= MAX_MASKED_FRACTION * sizes.prod(axis=1)
    max_count = None if _has_range_limit(params) else params.max_proposals
    return ranking.select_rows(np.flatnonzero(keep_mask)[:max_count])


def filter_by_range(proposals: Proposals, params: Params) -> Proposals:
    """Drop proposals outside `min_range`..`max_range`. Those without a position are kept."""
    if not _has_range_limit(params):
        return proposals
    ranges_m = np.linalg.norm(proposals.positions, axis=1)
    is_outside = (ranges_m < params.min_range) | (ranges_m > (params.max_range or np.inf))
    indices = np.flatnonzero(~is_outside)[: params.max_proposals]
    return replace(
        proposals,
        boxes=proposals.boxes[indices],
        scores=proposals.scores[indices],
        positions=proposals.positions[indices],
        sizes=proposals.sizes[indices],
    )


def _has_range_limit(params: Params) -> bool:
    return bool(params.min_range or params.max_range)
