"""The default method: the stages of `classic`, with ground removal and learned scores.

The networks form a cascade. The coarse network scores every candidate box, and a few hundred
are selected. The refinement network scores and regresses those, and then runs again on the best
of its own regressed boxes.
"""

import math
from typing import NamedTuple

import numpy as np

from stereo_proposals_ros.core.results import MethodResult, Ranking
from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.geometry.boxes import expand_boxes
from stereo_proposals_ros.geometry.nms import cluster_boxes_by_nms
from stereo_proposals_ros.inference.weights import WeightArrays, read_weights
from stereo_proposals_ros.methods.base import ProposalMethod
from stereo_proposals_ros.methods.common.box_fitting import deduplicate_boxes, fit_boxes_to_regions
from stereo_proposals_ros.methods.common.integral_histogram import build_integral_histogram
from stereo_proposals_ros.methods.common.ranking import rank_round_robin
from stereo_proposals_ros.methods.common.sampling import (
    sample_box_sizes,
    sample_candidate_boxes,
    snap_boxes_to_ground,
)
from stereo_proposals_ros.methods.learned.box_network import (
    BoxNetwork,
    BoxPredictions,
    NetworkConfig,
)
from stereo_proposals_ros.methods.learned.box_voting import (
    RESCORING_WEIGHT_SHAPES,
    rescore_clusters,
    vote_boxes,
)
from stereo_proposals_ros.methods.learned.depth_bins import DEPTH_BIN_LOOKUP, compute_depth_bins
from stereo_proposals_ros.methods.learned.depth_contrast import compute_depth_contrast_features
from stereo_proposals_ros.methods.learned.feature_pyramid import (
    FeaturePyramid,
    build_feature_pyramid,
)
from stereo_proposals_ros.runtime.context import ComputeContext


class RefinementStage(NamedTuple):
    """How the inputs of one run of the refinement network are selected."""

    nms_iou: float  # the IoU above which a box is suppressed as a duplicate
    seed_fraction: float  # the number of selected boxes per candidate box of the frame
    max_box_count: int


class ClusterFeatures(NamedTuple):
    """The clusters of a frame's predictions, in order of their top members' scores."""

    clusters: np.ndarray  # (predictions,) each prediction's cluster
    mean_boxes: np.ndarray  # (clusters, 4)
    features: np.ndarray  # (clusters, RESCORING_INPUT_SIZE) the rescoring network's input


COARSE_CONFIG = NetworkConfig(
    grid_size=8, context_scale=2.0, conv_channels=(16,), hidden_sizes=(96, 64)
)
REFINEMENT_CONFIG = NetworkConfig(
    grid_size=16, context_scale=1.6, conv_channels=(16, 32), hidden_sizes=(256, 192, 128)
)
# The prefixes of the networks' keys in the weights file.
COARSE_KEY_PREFIX = 'glance'
REFINEMENT_KEY_PREFIX = 'look'
WEIGHT_SHAPES = (
    COARSE_CONFIG.get_weight_shapes(COARSE_KEY_PREFIX)
    | REFINEMENT_CONFIG.get_weight_shapes(REFINEMENT_KEY_PREFIX)
    | RESCORING_WEIGHT_SHAPES
)

MIN_SEED_COUNT = 400
MAX_SEED_COUNT = 2400
SEEDS_PER_CELL = 0.4  # per cell off the ground with a sampling weight of 1
# In processing pixels. The sizes are skewed toward small boxes, because small objects are easily
# missed.
SEED_SIZES = sample_box_sizes(
    MAX_SEED_COUNT, min_side=9.0, max_side=240.0, max_aspect_ratio=math.exp(1.3), skew=1.8
)
# The seed boxes are split into equal groups. One group per fill fraction is fitted to the depth
# bins, the next SNAPPED_GROUP_COUNT groups are snapped to the ground, and the rest are unchanged.
SEED_GROUP_COUNT = 5
FILL_FRACTIONS = (0.2, 0.5)
SNAPPED_GROUP_COUNT = 1.75

REFINEMENT_STAGES = (
    RefinementStage(nms_iou=0.65, seed_fraction=0.25, max_box_count=320),
    RefinementStage(nms_iou=0.75, seed_fraction=0.1, max_box_count=128),
)
# A stage selects this many boxes in addition to its `seed_fraction`.
BASE_REFINEMENT_BOX_COUNT = 8

CLUSTER_IOU = 0.65
DUPLICATE_IOU = 0.8  # of two boxes that overlap more, only one is ranked
# A cluster's first boxes are its mean box with each side moved outward by these fractions of the
# box's size. Real object boundaries fade into shadow or glare, so the mean box is more often too
# small than too large.
EXPANSION_RATIOS = (0.03, 0.12, -0.04)
MIN_CLUSTER_SCORE = 0.02  # for the first round of the round-robin ranking


def create_method(weights_path: str) -> ProposalMethod:
    """Return the method with the weights at `weights_path`, or the bundled ones if it is empty."""
    return LearnedMethod(read_weights(weights_path, 'learned', WEIGHT_SHAPES))


class LearnedMethod:
    """Scores and regresses candidate boxes with the cascade, then clusters and ranks them."""

    def __init__(self, arrays: WeightArrays) -> None:
        self.coarse_network = BoxNetwork(COARSE_CONFIG, COARSE_KEY_PREFIX, arrays)
        self.refinement_network = BoxNetwork(REFINEMENT_CONFIG, REFINEMENT_KEY_PREFIX, arrays)
        self._rescoring_layers = [arrays[key] for key in RESCORING_WEIGHT_SHAPES]

    def generate_proposals(self, scene: Scene) -> MethodResult:
        pyramid, predictions = self.run_cascade(scene)
        with scene.timer.measure_stage('rank'):
            ranking = self.rank_predictions(predictions, scene)

        def score_boxes(query_boxes: np.ndarray) -> np.ndarray:
            return self.refinement_network.predict_boxes(
                pyramid, query_boxes, ComputeContext()
            ).objectness

        return MethodResult(ranking, score_boxes)

    def run_cascade(self, scene: Scene) -> tuple[FeaturePyramid, BoxPredictions]:
        """Return the scene's feature pyramid and the predictions of all refinement stages."""
        context = scene.context
        with scene.timer.measure_stage('ground'):
            # Both parallel jobs read this cached property, so it is computed before they start.
            _ = scene.ground
        with scene.timer.measure_stage('features, candidates'):
            boxes, pyramid = context.executor.run_parallel(
                lambda: generate_candidate_boxes(scene), lambda: build_feature_pyramid(scene)
            )
        with scene.timer.measure_stage('coarse network'):
            coarse_predictions = self.coarse_network.predict_boxes(pyramid, boxes, context)
        with scene.timer.measure_stage('refinement network'):
            return pyramid, self.refine_boxes(pyramid, coarse_predictions, context)

    def refine_boxes(
        self, pyramid: FeaturePyramid, predictions: BoxPredictions, context: ComputeContext
    ) -> BoxPredictions:
        """Run REFINEMENT_STAGES on the coarse `predictions`, and concatenate their outputs."""
        candidate_count = len(predictions.boxes)
        stage_outputs = []
        for stage in REFINEMENT_STAGES:
            box_count = int(stage.seed_fraction * candidate_count) + BASE_REFINEMENT_BOX_COUNT
            box_count = min(box_count, stage.max_box_count)
            boxes = select_top_boxes(predictions, stage.nms_iou, box_count)
            predictions = self.refinement_network.predict_boxes(pyramid, boxes, context)
            stage_outputs.append(predictions)
        return BoxPredictions(*map(np.concatenate, zip(*stage_outputs, strict=True)))

    def rank_predictions(self, predictions: BoxPredictions, scene: Scene) -> Ranking:
        """Cluster `predictions`, and rank the clusters by the rescoring network's output.

        Within a cluster, the expanded mean boxes precede the members, which are ordered by
        predicted IoU.
        """
        clusters, mean_boxes, features = compute_cluster_features(predictions, scene)
        cluster_scores = rescore_clusters(features, *self._rescoring_layers)

        image_shape = scene.disparity.shape
        expanded = [expand_boxes(mean_boxes, ratio, image_shape) for ratio in EXPANSION_RATIOS]
        ratio_indices, expanded_clusters = np.divmod(
            np.arange(len(EXPANSION_RATIOS) * len(mean_boxes)), max(len(mean_boxes), 1)
        )
        # These scores exceed every predicted IoU, and decrease in the order of EXPANSION_RATIOS.
        expanded_scores = 1 + len(EXPANSION_RATIOS) - ratio_indices

        boxes = np.concatenate([*expanded, predictions.boxes])
        scores = np.concatenate([expanded_scores, predictions.predicted_iou], dtype=np.float32)
        box_clusters = np.concatenate([expanded_clusters, clusters])
        keep_indices, _ = cluster_boxes_by_nms(boxes, scores, DUPLICATE_IOU)
        return rank_round_robin(
            boxes[keep_indices],
            scores[keep_indices],
            box_clusters[keep_indices],
            cluster_scores,
            MIN_CLUSTER_SCORE,
        )


def generate_candidate_boxes(scene: Scene) -> np.ndarray:
    """Sample seed boxes off the ground, and fit some to the depth bins and some to the ground.

    The rest are unchanged, for objects that neither depth nor the ground separates.
    """
    labels, sampling_weights = compute_depth_bins(scene)
    seed_count = min(max(SEEDS_PER_CELL * sampling_weights.sum(), MIN_SEED_COUNT), MAX_SEED_COUNT)
    group_size = int(seed_count) // SEED_GROUP_COUNT
    sizes = SEED_SIZES[: SEED_GROUP_COUNT * group_size]
    seed_boxes = sample_candidate_boxes(sampling_weights, sizes, scene.disparity.shape)

    histogram = build_integral_histogram(
        labels, scene.context, 'depth histogram', DEPTH_BIN_LOOKUP
    )
    fitted_groups = []
    for index, fill_fraction in enumerate(FILL_FRACTIONS):
        group = seed_boxes[index * group_size : (index + 1) * group_size]
        fitted_groups.append(fit_boxes_to_regions(group, histogram, fill_fraction))
    fitted_boxes = deduplicate_boxes(np.concatenate(fitted_groups))

    remaining_boxes = seed_boxes[len(FILL_FRACTIONS) * group_size :]
    snapped_count = int(SNAPPED_GROUP_COUNT * group_size)
    snap_boxes_to_ground(remaining_boxes[:snapped_count], scene.disparity, scene.ground)
    return np.concatenate([fitted_boxes, remaining_boxes])


def select_top_boxes(predictions: BoxPredictions, nms_iou: float, max_count: int) -> np.ndarray:
    """Return up to `max_count` boxes by predicted IoU, after non-maximum suppression."""
    keep_indices, _ = cluster_boxes_by_nms(
        predictions.boxes, predictions.predicted_iou, nms_iou, max_count
    )
    return predictions.boxes[keep_indices]


def compute_cluster_features(predictions: BoxPredictions, scene: Scene) -> ClusterFeatures:
    """Cluster `predictions` by non-maximum suppression, and compute each cluster's features."""
    scores = predictions.objectness * predictions.predicted_iou
    keep_indices, clusters = cluster_boxes_by_nms(predictions.boxes, scores, CLUSTER_IOU)
    height, width = scene.disparity.shape
    mean_boxes, voting_features = vote_boxes(predictions, keep_indices, clusters, height, width)
    contrast_features = compute_depth_contrast_features(mean_boxes, scene.disparity, scene.ground)
    return ClusterFeatures(clusters, mean_boxes, np.hstack([voting_features, contrast_features]))
