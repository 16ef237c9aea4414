"""Train `depth_bing` and its baselines: the depth prior, then two stages of linear SVMs.

Equation numbers refer to Xu et al., "Adaptive Integration of Depth and Color for Objectness
Estimation".
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from tqdm import tqdm

from stereo_proposals_ros.geometry.boxes import compute_iou_matrix
from stereo_proposals_ros.inference.weights import WeightArrays
from stereo_proposals_ros.methods.depth_bing.binary_filter import binarize_filter
from stereo_proposals_ros.methods.depth_bing.depth_prior import (
    CLUSTER_COUNT,
    DepthPrior,
    compute_depth_histogram,
    quantize_disparity,
)
from stereo_proposals_ros.methods.depth_bing.features import (
    blend_gradients,
    extract_window_features,
    get_grid_shape,
)
from stereo_proposals_ros.methods.depth_bing.method import (
    CALIBRATIONS_KEY,
    FILTERS_KEY,
    HISTOGRAMS_KEY,
    PROBABILITIES_KEY,
    VARIANTS,
    prepare_inputs,
)
from stereo_proposals_ros.methods.depth_bing.search import WindowSearch
from stereo_proposals_ros.methods.depth_bing.windows import (
    WINDOW_SIDE,
    WINDOW_SIZES,
    convert_boxes_to_corners,
    convert_corners_to_boxes,
    get_cell_size,
    resize_for_window_sizes,
)
from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.training.samples import TrainingSample

DEFAULT_SCENE_COUNT = 300
MIN_MATCH_IOU = 0.5
RANDOM_WINDOWS_PER_SIZE = 5  # negative candidates in each sample, for the first stage
MAX_NEGATIVE_WINDOW_COUNT = 200_000  # the expected count after subsampling, for the second stage
# Additive smoothing, as a fraction of a cluster's pixels. The object probability of a depth bin
# with fewer pixels tends to the mean of the cluster.
PRIOR_SMOOTHING_FRACTION = 0.002


def train_weights(samples: Sequence[TrainingSample], seed: int) -> WeightArrays:
    """Train the depth prior, and a filter and its calibration for each of `VARIANTS`."""
    prior = fit_depth_prior(samples, seed)
    filters = []
    calibrations = []
    for variant in tqdm(VARIANTS, desc='training', unit='model', disable=None, leave=False):
        rng = np.random.default_rng(seed)
        filter_weights = fit_filter(samples, prior, variant, rng)
        filters.append(filter_weights)
        calibrations.append(fit_calibration(samples, prior, variant, filter_weights, rng))
    arrays = {
        HISTOGRAMS_KEY: prior.histograms,
        PROBABILITIES_KEY: prior.probabilities,
        FILTERS_KEY: filters,
        CALIBRATIONS_KEY: calibrations,
    }
    return {key: np.array(array, np.float32) for key, array in arrays.items()}


def fit_depth_prior(samples: Sequence[TrainingSample], seed: int) -> DepthPrior:
    """Cluster the depth histograms, and estimate P(object | depth) in each cluster (eq. 7)."""
    histograms, object_histograms = np.stack(
        [_compute_depth_histograms(sample) for sample in samples], axis=1
    )
    cluster_count = min(CLUSTER_COUNT, len(np.unique(histograms, axis=0)))
    labels = KMeans(cluster_count, n_init=4, random_state=seed).fit_predict(histograms)
    # If there are fewer than CLUSTER_COUNT clusters, they are repeated.
    cluster_masks = [labels == label for label in np.resize(np.unique(labels), CLUSTER_COUNT)]
    p_depth = np.array([histograms[mask].mean(axis=0) for mask in cluster_masks])
    p_depth_and_object = np.array([object_histograms[mask].mean(axis=0) for mask in cluster_masks])
    p_object = p_depth_and_object.sum(axis=1, keepdims=True)
    smoothed_joint = p_depth_and_object + PRIOR_SMOOTHING_FRACTION * p_object
    return DepthPrior(p_depth, smoothed_joint / (p_depth + PRIOR_SMOOTHING_FRACTION))


def _compute_depth_histograms(sample: TrainingSample) -> np.ndarray:
    """Return the histogram of all pixels and that of the pixels inside ground-truth boxes."""
    quantized_disparity = quantize_disparity(sample.disparity)
    object_mask = np.zeros_like(quantized_disparity)
    for x1, y1, x2, y2 in np.rint(sample.boxes).astype(int):
        object_mask[y1:y2, x1:x2] = 1
    histogram = compute_depth_histogram(quantized_disparity)
    object_histogram = compute_depth_histogram(quantized_disparity, object_mask)
    return np.array([histogram, object_histogram])


def fit_filter(
    samples: Sequence[TrainingSample], prior: DepthPrior, variant: str, rng: Generator
) -> np.ndarray:
    """Stage 1: fit the filter m of eq. 4, which separates object windows from random windows."""
    feature_blocks = []
    label_blocks = []
    for sample in samples:
        scene = sample.create_scene(ComputeContext())
        image, gradient_weights = prepare_inputs(scene, prior, variant)
        for resized_image in resize_for_window_sizes(image).values():
            gradients = blend_gradients(resized_image, gradient_weights)
            grid_shape = get_grid_shape(gradients)
            cell_size = get_cell_size(image.shape, grid_shape)
            object_corners = convert_boxes_to_corners(sample.boxes, cell_size, grid_shape)
            random_corners = rng.integers(0, grid_shape[::-1], (RANDOM_WINDOWS_PER_SIZE, 2))
            corners = np.vstack([object_corners, random_corners])
            boxes = convert_corners_to_boxes(corners, cell_size)
            positive_mask, negative_mask = _assign_labels(boxes, sample)
            # Keep the object windows that are positive and the random windows that are negative.
            is_object_window = np.arange(len(corners)) < len(object_corners)
            keep_mask = np.where(is_object_window, positive_mask, negative_mask)
            window_features = extract_window_features(gradients, corners[keep_mask])
            feature_blocks.append(window_features.reshape(-1, WINDOW_SIDE, WINDOW_SIDE))
            label_blocks.append(positive_mask[keep_mask])
    labels = np.concatenate(label_blocks)
    _require_both_classes(labels)
    features = np.concatenate(feature_blocks) / 255

    # A mirrored object is also an object, so the filter is symmetric and only half is fitted.
    symmetric_features = (features + features[..., ::-1])[..., : WINDOW_SIDE // 2]
    svm = LinearSVC(dual=False).fit(symmetric_features.reshape(len(labels), -1), labels)
    left_half = svm.coef_.reshape(WINDOW_SIDE, -1) / 255
    return np.hstack([left_half, left_half[:, ::-1]])


def fit_calibration(
    samples: Sequence[TrainingSample],
    prior: DepthPrior,
    variant: str,
    filter_weights: np.ndarray,
    rng: Generator,
) -> np.ndarray:
    """Stage 2: fit the slope v and offset t of each window size (eq. 3) on the top windows.

    One SVM fits a shared slope and offset plus a residual for each size, so a size with few
    objects still gets a usable calibration. A logistic regression then applies the same affine
    map to all sizes, to convert the scores to log-odds.
    """
    binary_filter = binarize_filter(filter_weights)
    blocks = []
    for sample in samples:
        scene = sample.create_scene(ComputeContext())
        image, gradient_weights = prepare_inputs(scene, prior, variant)
        search = WindowSearch(image, gradient_weights, binary_filter, scene.context)
        windows = search.find_best_windows()
        positive_mask, negative_mask = _assign_labels(windows.boxes, sample)
        columns = windows.size_indices, windows.scores, positive_mask
        blocks.append([column[positive_mask | negative_mask] for column in columns])
    size_indices, scores, labels = map(np.concatenate, zip(*blocks, strict=True))
    _require_both_classes(labels)

    negative_keep_fraction = min(1.0, MAX_NEGATIVE_WINDOW_COUNT / np.sum(~labels))
    keep_mask = labels | (rng.random(len(labels)) < negative_keep_fraction)
    score_column = scores[keep_mask].astype(float)[:, None]
    labels = labels[keep_mask]
    one_hot_sizes = sparse.identity(len(WINDOW_SIZES), format='csr')[size_indices[keep_mask]]
    features = sparse.hstack(
        [score_column, one_hot_sizes.multiply(score_column), one_hot_sizes], format='csr'
    )

    svm = LinearSVC(dual=False, class_weight='balanced').fit(features, labels)
    slope_residuals, offset_residuals = svm.coef_[0, 1:].reshape(2, -1)
    slopes = slope_residuals + svm.coef_[0, 0]
    offsets = offset_residuals + svm.intercept_[0]
    regression = LogisticRegression().fit(svm.decision_function(features)[:, None], labels)
    scale = regression.coef_[0, 0]
    # The logarithm corrects the log-odds for the subsampling of the negatives.
    bias = regression.intercept_[0] + np.log(negative_keep_fraction)
    return np.column_stack([scale * slopes, scale * offsets + bias])


def _assign_labels(boxes: np.ndarray, sample: TrainingSample) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks of the positive and the negative boxes.

    A positive box matches an object. A negative box matches neither an object nor an ignore box.
    """
    labeled_boxes = np.vstack([sample.boxes, sample.ignore_boxes])
    match_matrix = compute_iou_matrix(boxes, labeled_boxes) >= MIN_MATCH_IOU
    return match_matrix[:, : len(sample.boxes)].any(axis=1), ~match_matrix.any(axis=1)


def _require_both_classes(labels: np.ndarray) -> None:
    positive_count = np.count_nonzero(labels)
    negative_count = len(labels) - positive_count
    if not positive_count or not negative_count:
        raise ValueError(
            f'not enough training data: got {positive_count} positive and {negative_count} '
            'negative windows; the frames need both background and labeled objects that a window '
            f'matches at IoU {MIN_MATCH_IOU}, so add frames or synthetic scenes'
        )
