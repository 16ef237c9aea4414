"""Greedy non-maximum suppression (NMS) with cluster assignment.

The clusters form the two-level hierarchy of Huang et al. (Section III-D), which their Algorithm 2
ranks.
"""

import numpy as np

from stereo_proposals_ros.geometry.boxes import compute_iou_row
from stereo_proposals_ros.runtime.jit import kernel
from stereo_proposals_ros.runtime.simd import LANES

# In the scratch array, this row follows the four coordinate rows.
_IOU_ROW = 4


def cluster_boxes_by_nms(
    boxes: np.ndarray,
    scores: np.ndarray,
    iou_threshold: float,
    max_cluster_count: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the boxes that NMS keeps, by descending score, and each box's cluster.

    Cluster k belongs to the k-th kept box. A suppressed box joins the higher-scoring kept box with
    which it has the highest IoU. The search stops at `max_cluster_count` clusters, and the boxes
    that it has not visited get cluster -1.
    """
    order = argsort_descending(scores)
    keep_indices = np.empty_like(order[:max_cluster_count])
    cluster_indices = np.full_like(order, -1)
    scratch = np.zeros((_IOU_ROW + 1, len(keep_indices) + LANES), np.float32)
    cluster_count = _assign_clusters(
        boxes, order, np.float32(iou_threshold), scratch, keep_indices, cluster_indices
    )
    return keep_indices[:cluster_count], cluster_indices


def argsort_descending(scores: np.ndarray) -> np.ndarray:
    """Return the indices that stably sort `scores`, compared as float32, in descending order.

    Each score and its index are packed into one int64, because NumPy sorts integers several times
    faster than it computes a stable argsort.
    """
    bits = (np.float32(0) - scores.astype(np.float32)).view(np.int32).astype(np.int64)
    # Inverting the magnitude bits of negative floats makes integer order equal to float order.
    sort_keys = bits ^ (bits >> 31 & 0x7FFFFFFF)
    return np.sort(sort_keys << 32 | np.arange(len(scores))) & 0xFFFFFFFF


@kernel
def _assign_clusters(
    boxes: np.ndarray,
    order: np.ndarray,
    iou_threshold: float,
    scratch: np.ndarray,
    keep_indices: np.ndarray,
    cluster_indices: np.ndarray,
) -> int:
    """Run greedy NMS and return the number of clusters.

    boxes: (N, 4).
    order: (N,) box indices by descending score.
    scratch: (5, K + LANES) zeros, for the transposed kept boxes and one row of IoUs.
    keep_indices: (K,) receives the indices of the kept boxes. K is the maximum cluster count.
    cluster_indices: (N,) receives the cluster of each visited box.
    """
    cluster_count = 0
    ious = scratch[_IOU_ROW]
    for box_index in order:
        if cluster_count == len(keep_indices):
            break
        max_iou = compute_iou_row(boxes[box_index], scratch, cluster_count, ious)
        cluster_index = 0 if max_iou > iou_threshold else cluster_count
        while cluster_index < cluster_count and ious[cluster_index] < max_iou:
            cluster_index += 1
        cluster_indices[box_index] = cluster_index
        if cluster_index == cluster_count:
            keep_indices[cluster_count] = box_index
            for coordinate in range(4):
                scratch[coordinate, cluster_count] = boxes[box_index, coordinate]
            cluster_count += 1
    return cluster_count
