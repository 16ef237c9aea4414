"""Fuse a method's ranking with external detections (Huang et al., section IV).

The paper's early and late integration rank by a weighted geometric mean of both scores, which is
zero for an object that one detector missed. Here that order is interleaved with the two original
orders: each box takes its lowest rank among them, so the top boxes of both lists rank high.
"""

from collections.abc import Iterable

import numpy as np

from stereo_proposals_ros.core.results import MethodResult, Ranking
from stereo_proposals_ros.core.scores import normalize_min_max
from stereo_proposals_ros.geometry.boxes import compute_iou_matrix
from stereo_proposals_ros.geometry.nms import cluster_boxes_by_nms
from stereo_proposals_ros.parameters.pipeline import Params
from stereo_proposals_ros.postprocessing.external_detector import (
    MAX_FUSED_BOX_COUNT,
    ExternalDetections,
)

# Boxes from the method's own order per box from the fused order. A method with a higher recall of
# its own has a higher ratio. The external detector's ratio is `partner_weight`.
INTERLEAVE_RATIOS = {'learned': 8.0, 'depth_bing': 0.3, 'classic': 0.1}
SUPPRESSION_IOU = 0.85
CLUSTER_IOU = 0.6
# Added to the rank of every box but the first in a cluster, so that the top boxes are diverse.
DUPLICATE_RANK_PENALTY = 10


def fuse_rankings(
    method_result: MethodResult, detection_sets: Iterable[ExternalDetections], params: Params
) -> Ranking:
    """Return the method's ranking with each item of `detection_sets` fused into it, in order."""
    for detections in detection_sets:
        if len(detections.boxes) and params.partner_weight:
            ranking = _fuse_detections(method_result, detections, params)
            method_result = method_result._replace(ranking=ranking)
    return method_result.ranking


def compute_fusion_scores(
    method_result: MethodResult, detections: ExternalDetections
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the method's boxes followed by the external ones, and their S_D and S_RGB in 0..1."""
    boxes = method_result.ranking.boxes[:MAX_FUSED_BOX_COUNT]
    scores = method_result.ranking.scores[:MAX_FUSED_BOX_COUNT]
    if detections.method_box_scores is not None:  # eq. 11
        color_scores = _normalize_scores(
            np.concatenate([detections.method_box_scores, detections.scores])
        )
    else:
        external_scores = _normalize_scores(detections.scores)
        transferred_scores = _transfer_scores(boxes, detections.boxes, external_scores)
        color_scores = np.concatenate([transferred_scores, external_scores])
    external_depth_scores = method_result.score_boxes(detections.boxes)  # eq. 8
    depth_scores = np.concatenate([scores, external_depth_scores], dtype=float)
    return np.vstack([boxes, detections.boxes]), depth_scores, color_scores


def fuse_scores(
    depth_scores: np.ndarray, color_scores: np.ndarray, color_weight: float
) -> np.ndarray:
    """Return S_I of eq. 10 and 12, in which omega is 1 - `color_weight`."""
    return depth_scores ** (1 - color_weight) * color_scores**color_weight


def _fuse_detections(
    method_result: MethodResult, detections: ExternalDetections, params: Params
) -> Ranking:
    ranking, weight = method_result.ranking, params.partner_weight
    boxes, depth_scores, color_scores = compute_fusion_scores(method_result, detections)
    method_count = len(boxes) - len(detections.boxes)
    fused_scores = fuse_scores(depth_scores, color_scores, weight)

    fused_ranks = 1 + np.argsort(np.argsort(-fused_scores, kind='stable'))
    method_ranks = np.arange(1, method_count + 1) / INTERLEAVE_RATIOS[params.method]
    external_ranks = np.arange(1, len(detections.boxes) + 1) / weight
    merged_ranks = np.minimum(fused_ranks, np.concatenate([method_ranks, external_ranks]))
    source_scores = np.concatenate(
        [depth_scores[:method_count], weight * color_scores[method_count:]]
    )
    top = _suppress_duplicates(boxes, merged_ranks, np.maximum(fused_scores, source_scores))

    # Each score becomes the maximum of those after it. The scores are then non-increasing, and
    # `min_score` drops no object that it keeps without fusion.
    scores = np.concatenate([top.scores, ranking.scores[method_count:]])
    return Ranking(
        np.vstack([top.boxes, ranking.boxes[method_count:]]),
        np.maximum.accumulate(scores[::-1])[::-1].astype(np.float32),
        np.concatenate([top.clusters, ranking.clusters[method_count:] + len(top.clusters)]),
    )


def _transfer_scores(
    boxes: np.ndarray, source_boxes: np.ndarray, source_scores: np.ndarray
) -> np.ndarray:
    """Give each box the score of the source box with the highest IoU, times that IoU (eq. 9)."""
    ious = compute_iou_matrix(boxes, source_boxes)
    return source_scores[ious.argmax(axis=1)] * ious.max(axis=1)


def _normalize_scores(scores: np.ndarray) -> np.ndarray:
    """Return scores in 0..1 unchanged, and rescale margins, logits or percentages to 0..1."""
    return scores if scores.min() >= 0 and scores.max() <= 1 else normalize_min_max(scores)


def _suppress_duplicates(boxes: np.ndarray, ranks: np.ndarray, scores: np.ndarray) -> Ranking:
    """Sort by `ranks`, apply NMS, and give each cluster's first box the cluster's top score."""
    keep_indices, suppressors = cluster_boxes_by_nms(boxes, -ranks, SUPPRESSION_IOU)
    kept_ranks = np.arange(len(keep_indices), dtype=float)
    first_indices, clusters = cluster_boxes_by_nms(boxes[keep_indices], -kept_ranks, CLUSTER_IOU)
    kept_scores = np.zeros(len(keep_indices))
    np.maximum.at(kept_scores, first_indices[clusters[suppressors]], scores)
    penalties = np.full(len(keep_indices), DUPLICATE_RANK_PENALTY)
    penalties[first_indices] = 0
    order = np.argsort(kept_ranks + penalties, kind='stable')
    return Ranking(boxes[keep_indices[order]], kept_scores[order], clusters[order])
