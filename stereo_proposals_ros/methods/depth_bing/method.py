"""Xu et al., "Adaptive Integration of Depth and Color for Objectness Estimation"."""

import cv2
import numpy as np

from stereo_proposals_ros.core.results import MethodResult
from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.geometry.nms import cluster_boxes_by_nms
from stereo_proposals_ros.inference.weights import WeightArrays, read_weights
from stereo_proposals_ros.methods.base import ProposalMethod
from stereo_proposals_ros.methods.common.ranking import rank_round_robin
from stereo_proposals_ros.methods.depth_bing.binary_filter import binarize_filter
from stereo_proposals_ros.methods.depth_bing.depth_prior import (
    BIN_COUNT,
    CLUSTER_COUNT,
    DepthPrior,
    quantize_disparity,
)
from stereo_proposals_ros.methods.depth_bing.features import (
    COLOR_WEIGHTS,
    DEPTH_CHANNEL,
    GradientWeights,
)
from stereo_proposals_ros.methods.depth_bing.search import Windows, WindowSearch
from stereo_proposals_ros.methods.depth_bing.windows import WINDOW_SIDE, WINDOW_SIZES

# The method, and its color-only and depth-only baselines, in the order of the weights file.
VARIANTS = ('adaptive', 'color', 'depth')

# The keys of the weights file.
HISTOGRAMS_KEY = 'histograms'
PROBABILITIES_KEY = 'chances'
FILTERS_KEY = 'filters'
CALIBRATIONS_KEY = 'calibrations'
WEIGHT_SHAPES = {
    HISTOGRAMS_KEY: (CLUSTER_COUNT, BIN_COUNT),
    PROBABILITIES_KEY: (CLUSTER_COUNT, BIN_COUNT),
    # The linear filter (m of eq. 4).
    FILTERS_KEY: (len(VARIANTS), WINDOW_SIDE, WINDOW_SIDE),
    # The slope and offset that convert a filter score to log-odds (the paper's v and t).
    CALIBRATIONS_KEY: (len(VARIANTS), len(WINDOW_SIZES), 2),
}

MAX_CANDIDATE_COUNT = 2000
CLUSTER_IOU = 0.5


def create_method(weights_path: str) -> ProposalMethod:
    """Return the method with the weights at `weights_path`, or the bundled ones if it is empty."""
    return DepthBingMethod(read_weights(weights_path, 'depth_bing', WEIGHT_SHAPES))


class DepthBingMethod:
    """Scores sliding windows with a binarized linear filter. `variant` is one of VARIANTS."""

    def __init__(self, arrays: WeightArrays, variant: str = 'adaptive') -> None:
        variant_index = VARIANTS.index(variant)
        self._variant = variant
        self._prior = DepthPrior(arrays[HISTOGRAMS_KEY], arrays[PROBABILITIES_KEY])
        self._filter = binarize_filter(arrays[FILTERS_KEY][variant_index])
        self._calibration = arrays[CALIBRATIONS_KEY][variant_index]

    def generate_proposals(self, scene: Scene) -> MethodResult:
        with scene.timer.measure_stage('features'):
            image, weights = prepare_inputs(scene, self._prior, self._variant)
        with scene.timer.measure_stage('score'):
            search = WindowSearch(image, weights, self._filter, scene.context)
        with scene.timer.measure_stage('rank'):
            windows = search.find_best_windows()
            scores = self._compute_objectness(windows)
            top_indices = np.argsort(-scores, kind='stable')[:MAX_CANDIDATE_COUNT]
            boxes, scores = windows.boxes[top_indices], scores[top_indices]
            keep_indices, clusters = cluster_boxes_by_nms(boxes, scores, CLUSTER_IOU)
            ranking = rank_round_robin(boxes, scores, clusters, scores[keep_indices])

        def score_boxes(query_boxes: np.ndarray) -> np.ndarray:
            return self._compute_objectness(search.find_nearest_windows(query_boxes))

        return MethodResult(ranking, score_boxes)

    def _compute_objectness(self, windows: Windows) -> np.ndarray:
        """Calibrate the filter scores per window size (eq. 3), and apply the logistic function."""
        slopes, offsets = self._calibration[windows.size_indices].T
        log_odds = slopes * windows.scores.astype(float) + offsets
        return 0.5 + 0.5 * np.tanh(log_odds / 2)


def prepare_inputs(
    scene: Scene, prior: DepthPrior, variant: str
) -> tuple[np.ndarray, GradientWeights]:
    """Return the scene's BGRD image and the weights that blend its gradients for `variant`."""
    image = cv2.cvtColor(scene.image, cv2.COLOR_BGR2BGRA)
    if variant == 'color':
        image[..., DEPTH_CHANNEL] = 0
        return image, GradientWeights(np.zeros(256, np.float32), COLOR_WEIGHTS)
    quantized_disparity = quantize_disparity(scene.disparity)
    image[..., DEPTH_CHANNEL] = quantized_disparity
    color_weights = COLOR_WEIGHTS if variant == 'adaptive' else np.zeros_like(COLOR_WEIGHTS)
    return image, GradientWeights(prior.compute_weights(quantized_disparity), color_weights)
