"""Box voting within each cluster of predictions, and the network that rescores the clusters."""

import math

import numpy as np

from stereo_proposals_ros.geometry.boxes import compute_iou_row
from stereo_proposals_ros.methods.learned.box_network import BoxPredictions
from stereo_proposals_ros.methods.learned.depth_contrast import DEPTH_CONTRAST_FEATURE_COUNT
from stereo_proposals_ros.methods.learned.roi_features import LOG_SIZE_OFFSET
from stereo_proposals_ros.runtime.jit import inline, kernel
from stereo_proposals_ros.runtime.simd import LANES, load, splat, store

# The columns of the cluster features. An overlap is that of the cluster's mean box with the mean
# box of a higher-ranked cluster, and its weight is the objectness of that cluster's top member.
CLUSTER_FEATURE_COUNT = 13
OBJECTNESS_LOGIT = 0  # of the top member
IOU_LOGIT = 1  # of the top member's predicted IoU
LOG_MEMBER_COUNT = 2
LOG_OBJECTNESS_SUM = 3  # over the members
MAX_IOU = 4
MAX_WEIGHTED_IOU = 5
WEIGHTED_IOU_SUM = 6  # of squared IoUs
MAX_COVERED_FRACTION = 7  # the weighted intersection over this box's area
MAX_COVERING_FRACTION = 8  # the weighted intersection over the other box's area
MEAN_OBJECTNESS = 9  # over the members
LOG_SIZE = 10  # of the mean box
BORDER_PROXIMITY = 11  # 1 at the image border, decreasing with the distance from it
LOG_OTHER_OBJECTNESS = 12  # summed over the members of all other clusters

# A member's weight in the mean box is its predicted IoU to this power.
VOTE_EXPONENT = 4
# This keeps the mean defined if every predicted IoU in a cluster is 0.
MIN_VOTE_WEIGHT = 1e-20
BORDER_DISTANCE_SCALE = 3  # BORDER_PROXIMITY is 0.5 at this distance in processing pixels

RESCORING_HIDDEN_SIZE = 32
RESCORING_INPUT_SIZE = CLUSTER_FEATURE_COUNT + DEPTH_CONTRAST_FEATURE_COUNT
RESCORING_KEY_PREFIX = 'novelty'  # in the weights file
RESCORING_WEIGHT_SHAPES = {
    f'{RESCORING_KEY_PREFIX}_0': (RESCORING_INPUT_SIZE + 1, RESCORING_HIDDEN_SIZE),
    f'{RESCORING_KEY_PREFIX}_1': (RESCORING_HIDDEN_SIZE + 1, 1),
}

# The columns of the per-cluster sums, after the four weighted coordinates.
_SUM_COLUMN_COUNT = 7
_WEIGHT_SUM, _OBJECTNESS_SUM, _MEMBER_COUNT = range(4, _SUM_COLUMN_COUNT)
# The rows of the transposed table of ranked clusters, after the mean box's four coordinates.
_RANKED_ROW_COUNT = 6
_OBJECTNESS_ROW, _IOU_ROW = range(4, _RANKED_ROW_COUNT)


@inline
def _compute_logit(probability: float) -> float:
    """Return the log-odds, smoothed to be finite at 0 and 1."""
    return math.log((probability + 1e-4) / (1.0001 - probability))


@inline
def _compute_area(boxes: np.ndarray, index: int) -> float:
    return (boxes[index, 2] - boxes[index, 0]) * (boxes[index, 3] - boxes[index, 1])


@kernel
def vote_boxes(
    predictions: BoxPredictions,
    keep_indices: np.ndarray,
    clusters: np.ndarray,
    height: int,
    width: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cluster's weighted mean box and its CLUSTER_FEATURE_COUNT features.

    `keep_indices` holds each cluster's top member in rank order, and `clusters` each prediction's
    cluster, as `cluster_boxes_by_nms` returns them. The image is `height` x `width` pixels.
    The factors and offsets that scale the features are part of the trained model.
    """
    cluster_count = len(keep_indices)
    sums = np.zeros((cluster_count, _SUM_COLUMN_COUNT))
    for member in range(len(clusters)):
        cluster_sums = sums[clusters[member]]
        vote_weight = predictions.predicted_iou[member] ** VOTE_EXPONENT + MIN_VOTE_WEIGHT
        for side in range(4):
            cluster_sums[side] += vote_weight * predictions.boxes[member, side]
        cluster_sums[_WEIGHT_SUM] += vote_weight
        cluster_sums[_OBJECTNESS_SUM] += predictions.objectness[member]
        cluster_sums[_MEMBER_COUNT] += 1
    total_objectness = 0.0
    for i in range(cluster_count):
        total_objectness += sums[i, _OBJECTNESS_SUM]

    boxes = np.zeros((cluster_count, 4), np.float32)
    features = np.zeros((cluster_count, CLUSTER_FEATURE_COUNT), np.float32)
    ranked = np.zeros((_RANKED_ROW_COUNT, cluster_count + LANES), np.float32)
    for i in range(cluster_count):
        top_member = keep_indices[i]
        for side in range(4):
            boxes[i, side] = ranked[side, i] = sums[i, side] / sums[i, _WEIGHT_SUM]
        ranked[_OBJECTNESS_ROW, i] = predictions.objectness[top_member]
        compute_iou_row(boxes[i], ranked, i, ranked[_IOU_ROW])
        area = _compute_area(boxes, i)
        max_iou = max_weighted_iou = weighted_iou_sum = 0.0
        max_covered_fraction = max_covering_fraction = 0.0
        for j in range(i):
            iou = ranked[_IOU_ROW, j]
            weight = ranked[_OBJECTNESS_ROW, j]
            if iou > 0:
                other_area = _compute_area(boxes, j)
                weighted_intersection = weight * (iou * (area + other_area) / (1 + iou))
                max_iou = max(max_iou, iou)
                max_weighted_iou = max(max_weighted_iou, iou * weight)
                weighted_iou_sum += iou * iou * weight
                max_covered_fraction = max(max_covered_fraction, weighted_intersection / area)
                covering_fraction = weighted_intersection / other_area
                max_covering_fraction = max(max_covering_fraction, covering_fraction)

        objectness_sum = sums[i, _OBJECTNESS_SUM]
        member_count = sums[i, _MEMBER_COUNT]
        features[i, OBJECTNESS_LOGIT] = _compute_logit(predictions.objectness[top_member]) / 4
        features[i, IOU_LOGIT] = _compute_logit(predictions.predicted_iou[top_member]) / 2
        features[i, LOG_MEMBER_COUNT] = math.log(member_count)
        features[i, LOG_OBJECTNESS_SUM] = math.log(1 + objectness_sum)
        features[i, MAX_IOU] = 3 * max_iou
        features[i, MAX_WEIGHTED_IOU] = 3 * max_weighted_iou
        features[i, WEIGHTED_IOU_SUM] = 3 * weighted_iou_sum
        features[i, MAX_COVERED_FRACTION] = 2 * max_covered_fraction
        features[i, MAX_COVERING_FRACTION] = 2 * max_covering_fraction
        features[i, MEAN_OBJECTNESS] = objectness_sum / member_count
        # Small boxes at the border are often false positives, especially in an empty scene.
        border_distance = min(boxes[i, 0], boxes[i, 1], width - boxes[i, 2], height - boxes[i, 3])
        other_objectness = max(total_objectness - objectness_sum, 0)
        features[i, LOG_SIZE] = math.log(area) / 2 - LOG_SIZE_OFFSET
        features[i, BORDER_PROXIMITY] = 1 / (1 + max(border_distance, 0) / BORDER_DISTANCE_SCALE)
        features[i, LOG_OTHER_OBJECTNESS] = math.log(1 + other_objectness) / 2 - 1
    return boxes, features


@kernel
def rescore_clusters(
    features: np.ndarray, hidden_layer: np.ndarray, output_layer: np.ndarray
) -> np.ndarray:
    """Return the probability that each cluster's box is the first true positive on an object.

    `features` is (N, RESCORING_INPUT_SIZE). `hidden_layer` and `output_layer` are the matrices of
    RESCORING_WEIGHT_SHAPES, with the biases in the last row.
    """
    probabilities = np.empty(len(features), np.float32)
    activations = np.empty(RESCORING_HIDDEN_SIZE, np.float32)
    bias_offset = hidden_layer.size - RESCORING_HIDDEN_SIZE
    for i in range(len(features)):
        sums = load(hidden_layer, bias_offset, RESCORING_HIDDEN_SIZE)
        for column in range(features.shape[1]):
            weights = load(hidden_layer, column * RESCORING_HIDDEN_SIZE, RESCORING_HIDDEN_SIZE)
            sums = sums + splat(features[i, column], RESCORING_HIDDEN_SIZE) * weights
        store(activations, 0, sums)
        logit = output_layer[RESCORING_HIDDEN_SIZE, 0]
        for unit in range(RESCORING_HIDDEN_SIZE):
            logit += max(activations[unit], np.float32(0)) * output_layer[unit, 0]
        probabilities[i] = 1 / (1 + math.exp(-logit))
    return probabilities
