"""The method of Huang et al., "Stereo Object Proposals". It needs no training."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from stereo_proposals_ros.core.results import MethodResult, Ranking
from stereo_proposals_ros.core.scene import Scene, estimate_quantiles
from stereo_proposals_ros.core.scores import normalize_min_max
from stereo_proposals_ros.geometry.nms import cluster_boxes_by_nms
from stereo_proposals_ros.methods.base import ProposalMethod
from stereo_proposals_ros.methods.classic.color_labels import compute_color_labels
from stereo_proposals_ros.methods.classic.cues import (
    compute_distribution,
    compute_exactness,
    compute_focus,
)
from stereo_proposals_ros.methods.classic.edges import compute_stereo_edges, detect_color_edges
from stereo_proposals_ros.methods.classic.kmeans import run_kmeans
from stereo_proposals_ros.methods.classic.superpixels import (
    SUPERPIXEL_SPACING,
    compute_slic_superpixels,
    enhance_disparity,
)
from stereo_proposals_ros.methods.common.box_fitting import deduplicate_boxes, fit_boxes_to_regions
from stereo_proposals_ros.methods.common.integral_histogram import (
    CELL_SIZE,
    NO_LABEL,
    WILDCARD_LABEL,
    build_integral_histogram,
)
from stereo_proposals_ros.methods.common.ranking import rank_round_robin
from stereo_proposals_ros.methods.common.sampling import sample_box_sizes, sample_candidate_boxes

# These quantiles of the disparity are normalized to 0 and 1.
FAR_QUANTILE = 0.01
NEAR_QUANTILE = 0.99
# The lower bound of the normalized range, as a fraction of the disparity at NEAR_QUANTILE.
MIN_DISPARITY_RANGE_FRACTION = 0.1
DEPTH_BIN_COUNT = 20  # the paper's "depth planes"
COLOR_COUNT = 20

SAMPLING_GRID_SIZE = (8, 8)
SEED_COUNT = 10_000
# In processing pixels. It equals the paper's 20 pixels at the usual downsample factor of 2.
MIN_BOX_SIDE = 10.0
MAX_ASPECT_RATIO = 5.0
# No single fill fraction suits all shapes, so each is applied to an equal part of the seed boxes.
DEPTH_FILL_FRACTIONS = (0.05, 0.15, 0.4)
COLOR_FILL_FRACTIONS = (0.03, 0.08, 0.2)

CLUSTER_COUNT = 200
KMEANS_ITERATION_COUNT = 5
CUE_WEIGHTS = np.array([0.4, 0.3, 0.3])  # exactness, focus, distribution
CLUSTER_IOU = 0.75


class FeatureMaps(NamedTuple):
    """The per-frame inputs of box sampling, fitting and scoring."""

    # The integral histogram of the depth bins.
    depth_histogram: np.ndarray
    # The integral histogram of the color labels.
    color_histogram: np.ndarray
    # `depth_histogram` with masked cells in every bin, so that a mask is not an object boundary.
    exactness_histogram: np.ndarray
    # Each depth bin's mean normalized disparity.
    bin_disparities: np.ndarray
    # The integral image of the edges that are visible to both cameras.
    edge_integral: np.ndarray
    # The mean edge response in each patch of a grid of SAMPLING_GRID_SIZE.
    sampling_weights: np.ndarray


class _DepthFeatures(NamedTuple):
    normalized_disparity: np.ndarray  # per pixel, in 0..1, after enhancement
    labels: np.ndarray  # each cell's depth bin, or NO_LABEL
    histogram: np.ndarray
    bin_disparities: np.ndarray


class _ColorFeatures(NamedTuple):
    edges: np.ndarray
    histogram: np.ndarray


def create_method(weights_path: str) -> ProposalMethod:
    """Return the method. `weights_path` must be empty."""
    if weights_path:
        raise ValueError(
            f'the classic method has no weights, but weights is {weights_path!r}; '
            'leave the weights parameter empty'
        )
    return ClassicMethod()


class ClassicMethod:
    """Fits random boxes to depth and color regions, clusters them and ranks them by three cues."""

    def generate_proposals(self, scene: Scene) -> MethodResult:
        with scene.timer.measure_stage('features'):
            maps = compute_feature_maps(scene)
        with scene.timer.measure_stage('candidates'):
            seed_boxes = sample_seed_boxes(maps, scene.disparity.shape)
            boxes = fit_seed_boxes(seed_boxes, maps, scene)
        with scene.timer.measure_stage('cluster'):
            centers, clusters = run_kmeans(boxes, CLUSTER_COUNT, KMEANS_ITERATION_COUNT)
        with scene.timer.measure_stage('rank'):
            cluster_scores = compute_objectness(centers, maps)
            ranking = rank_clusters(boxes, clusters, centers, cluster_scores, maps)

        def score_boxes(query_boxes: np.ndarray) -> np.ndarray:
            # The cues are min-max normalized, so the centers are included to set the scale.
            scores = compute_objectness(np.vstack([query_boxes, centers]), maps)
            return scores[: len(query_boxes)]

        return MethodResult(ranking, score_boxes)


def compute_feature_maps(scene: Scene) -> FeatureMaps:
    """Compute the depth and color features in parallel, and the maps that combine them."""
    depth, color = scene.context.executor.run_parallel(
        lambda: _compute_depth_features(scene), lambda: _compute_color_features(scene)
    )
    edges = compute_stereo_edges(color.edges, depth.normalized_disparity, scene.disparity)
    return FeatureMaps(
        depth_histogram=depth.histogram,
        color_histogram=color.histogram,
        exactness_histogram=_build_exactness_histogram(scene, depth),
        bin_disparities=depth.bin_disparities,
        edge_integral=cv2.integral(edges, sdepth=cv2.CV_64F),
        sampling_weights=cv2.resize(edges, SAMPLING_GRID_SIZE, interpolation=cv2.INTER_AREA),
    )


def _compute_depth_features(scene: Scene) -> _DepthFeatures:
    far, near = estimate_quantiles(scene.disparity, FAR_QUANTILE, NEAR_QUANTILE)
    disparity_range = max(near - far, MIN_DISPARITY_RANGE_FRACTION * near)
    normalized = np.clip((scene.disparity - far) / disparity_range, 0, 1)
    superpixels = compute_slic_superpixels(scene.image)
    enhanced = enhance_disparity(normalized, superpixels, int(superpixels.max()) + 1)

    cells = enhanced[1::CELL_SIZE, 1::CELL_SIZE]
    bins = np.minimum(cells * DEPTH_BIN_COUNT, DEPTH_BIN_COUNT - 1)
    labels = np.where(cells >= 0, bins, NO_LABEL).astype(np.uint8)
    bin_sums = np.bincount(labels.ravel(), cells.ravel())
    bin_disparities = bin_sums / np.bincount(labels.ravel()).clip(1)
    histogram = build_integral_histogram(labels, scene.context, 'depth histogram')
    return _DepthFeatures(enhanced, labels, histogram, bin_disparities)


def _compute_color_features(scene: Scene) -> _ColorFeatures:
    labels = compute_color_labels(scene.image, COLOR_COUNT)
    edges = detect_color_edges(scene.image)
    histogram = build_integral_histogram(labels, scene.context, 'color histogram')
    return _ColorFeatures(edges, histogram)


def _build_exactness_histogram(scene: Scene, depth: _DepthFeatures) -> np.ndarray:
    if scene.invalid_mask is None:
        return depth.histogram
    dilated_mask = cv2.dilate(scene.invalid_mask, np.ones((3, 3)), iterations=SUPERPIXEL_SPACING)
    cell_mask = dilated_mask[1::CELL_SIZE, 1::CELL_SIZE]
    labels = np.where(cell_mask, WILDCARD_LABEL, depth.labels).astype(np.uint8)
    return build_integral_histogram(labels, scene.context, 'exactness histogram')


def sample_seed_boxes(
    maps: FeatureMaps, image_shape: tuple[int, ...], count: int = SEED_COUNT
) -> np.ndarray:
    """Sample `count` boxes, with areas up to that of the image."""
    max_side = math.sqrt(math.prod(image_shape))
    sizes = sample_box_sizes(count, MIN_BOX_SIDE, max_side, MAX_ASPECT_RATIO)
    sizes = np.maximum(sizes, MIN_BOX_SIDE)
    return sample_candidate_boxes(maps.sampling_weights, sizes, image_shape)


def fit_seed_boxes(seed_boxes: np.ndarray, maps: FeatureMaps, scene: Scene) -> np.ndarray:
    """Fit every seed box once to depth and once to color, and return the unique results."""
    tasks = []
    for histogram, fill_fractions in (
        (maps.depth_histogram, DEPTH_FILL_FRACTIONS),
        (maps.color_histogram, COLOR_FILL_FRACTIONS),
    ):
        groups = np.array_split(seed_boxes, len(fill_fractions))
        for group, fill_fraction in zip(groups, fill_fractions, strict=True):
            tasks.append((group, histogram, fill_fraction))
    fitted_groups = scene.context.executor.map_parallel(
        lambda task, _thread_index: fit_boxes_to_regions(*task), tasks
    )
    return deduplicate_boxes(np.vstack(fitted_groups))


def compute_objectness(
    boxes: np.ndarray, maps: FeatureMaps, cue_weights: np.ndarray = CUE_WEIGHTS
) -> np.ndarray:
    """Return the weighted sum of the three cues, each min-max normalized over `boxes` (eq. 7)."""
    cues = (
        compute_exactness(boxes, maps.exactness_histogram),
        compute_focus(boxes, maps.depth_histogram, maps.bin_disparities),
        compute_distribution(boxes, maps.edge_integral),
    )
    weighted_cues = (
        weight * normalize_min_max(cue) for weight, cue in zip(cue_weights, cues, strict=True)
    )
    return np.minimum(sum(weighted_cues), 1)


def rank_clusters(
    boxes: np.ndarray,
    clusters: np.ndarray,
    centers: np.ndarray,
    cluster_scores: np.ndarray,
    maps: FeatureMaps,
) -> Ranking:
    """Rank the members of the clusters whose `centers` pass non-maximum suppression.

    Clusters are ordered by `cluster_scores`, and their members by exactness.
    """
    kept_clusters, _ = cluster_boxes_by_nms(centers, cluster_scores, CLUSTER_IOU)
    keep_mask = np.isin(clusters, kept_clusters)
    kept_boxes = boxes[keep_mask]
    member_scores = compute_exactness(kept_boxes, maps.exactness_histogram)
    return rank_round_robin(kept_boxes, member_scores, clusters[keep_mask], cluster_scores)
