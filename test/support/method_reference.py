"""Plain reference implementations of the kernels. They share only constants with the package."""

import itertools
import math

import numpy as np

from stereo_proposals_ros.methods.classic import superpixels
from stereo_proposals_ros.methods.common.box_fitting import MIN_SIDE_CELLS, PASS_COUNT
from stereo_proposals_ros.methods.common.integral_histogram import CELL_SIZE, NO_LABEL
from stereo_proposals_ros.methods.common.ranking import ROUND_DECAY
from stereo_proposals_ros.methods.learned import depth_bins
from stereo_proposals_ros.methods.learned.box_network import BOX_DELTA_SCALE, MIN_BOX_SIDE
from stereo_proposals_ros.methods.learned.box_voting import VOTE_EXPONENT
from stereo_proposals_ros.methods.learned.feature_pyramid import (
    CHANNEL_COUNT,
    DISPARITY,
    DISPARITY_SCALE,
    EDGE_X,
    EDGE_Y,
    GROUND_RESIDUAL,
    LUMINANCE,
    MAX_SCALED_DISPARITY,
    VALIDITY,
    VALIDITY_SCALE,
)

from support.stereo_reference import shift_image


def find_nearest_centers(points, centers):
    return ((points[:, None] - centers) ** 2).sum(axis=2).argmin(axis=1)


def run_kmeans(points, cluster_count, iteration_count):
    initial_indices = [i * len(points) // cluster_count for i in range(cluster_count)]
    centers = points[initial_indices].astype(np.float32)
    for _ in range(iteration_count):
        labels = find_nearest_centers(points, centers)
        for label in set(labels):
            centers[label] = points[labels == label].mean(axis=0, dtype=float)
    return centers, labels


def compute_slic_superpixels(lab):
    """Run k-means on position and color, with each center limited to a window around it."""
    spacing = superpixels.SUPERPIXEL_SPACING
    height, width = lab.shape[:2]
    y, x = np.mgrid[:height, :width]
    labels = y // spacing * math.ceil(width / spacing) + x // spacing
    points = np.dstack([x, y, lab]).astype(float)
    weights = [(superpixels.COMPACTNESS / spacing) ** 2] * 2 + [1] * 3
    for _ in range(superpixels.SLIC_ITERATION_COUNT):
        centers = {label: points[labels == label].mean(axis=0) for label in np.unique(labels)}
        min_distances = np.full((height, width), np.inf)
        for label, center in centers.items():
            left = np.clip(int(center[0]) - spacing + 1, 0, width - 2 * spacing)
            dy = y - int(center[1])
            window_mask = (
                (left <= x) & (x < left + 2 * spacing) & (-spacing < dy) & (dy <= spacing)
            )
            distances = ((points - center) ** 2 * weights).sum(axis=2)
            update_mask = window_mask & (distances < min_distances)
            labels[update_mask] = label
            min_distances[update_mask] = distances[update_mask]
    return labels


def enhance_disparity(normalized_disparity, labels):
    bin_count = superpixels.HISTOGRAM_BIN_COUNT
    enhanced = normalized_disparity.copy()
    for label in np.unique(labels):
        values = normalized_disparity[labels == label]
        bins = np.minimum(np.floor(values * bin_count), bin_count - 1)
        counts = {i: (bins == i).sum() for i in range(-1, bin_count + 1)}
        peaks = [
            values[bins == i].mean()
            for i in range(bin_count)
            if counts[i] >= superpixels.MIN_PEAK_FRACTION * len(values)
            and counts[i] >= superpixels.MIN_PEAK_RATIO * max(counts[i - 1], counts[i + 1])
        ]
        if peaks:
            distances = np.abs(np.nan_to_num(values)[:, None] - peaks)
            enhanced[labels == label] = np.take(peaks, distances.argmin(axis=1))
    return enhanced


def build_integral_histogram(labels, bin_lookup):
    return np.pad(bin_lookup[labels].cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0), (0, 0)))


def find_dominant_label(labels):
    """Return the most frequent label, the highest in a tie, or None if all are NO_LABEL."""
    valid_labels = labels[labels != NO_LABEL].tolist()
    return max(
        set(valid_labels), key=lambda label: (valid_labels.count(label), label), default=None
    )


def _fit_interval(filled_mask, low, high):
    """Extend each end of low:high over filled lines, or retract it to the first filled line."""
    is_low_filled, is_high_filled = filled_mask[low], filled_mask[high - 1]
    while is_low_filled and low > 0 and filled_mask[low - 1]:
        low -= 1
    while low < high and not filled_mask[low]:
        low += 1
    while is_high_filled and high < len(filled_mask) and filled_mask[high]:
        high += 1
    while low < high and not filled_mask[high - 1]:
        high -= 1
    return low, high


def fit_box_to_region(cell_box, labels, fill_fraction, min_cell_count):
    """Return the fitted box in processing pixels, or None (Huang et al., Algorithm 1)."""
    x1, y1, x2, y2 = cell_box
    label = find_dominant_label(labels[y1:y2, x1:x2])
    if label is None:
        return None
    region_mask = labels == label
    for _ in range(PASS_COUNT):
        threshold = max(fill_fraction * (y2 - y1), min_cell_count)
        x1, x2 = _fit_interval(region_mask[y1:y2].sum(axis=0) >= threshold, x1, x2)
        threshold = max(fill_fraction * (x2 - x1), min_cell_count)
        y1, y2 = _fit_interval(region_mask[:, x1:x2].sum(axis=1) >= threshold, y1, y2)
        if min(x2 - x1, y2 - y1) < MIN_SIDE_CELLS:
            return None
    return [CELL_SIZE * side for side in (x1, y1, x2, y2)]


def compute_exactness(cell_box, labels, theta, kappa):
    """Evaluate Huang et al.'s eq. 3 for a box that `theta` enlarges by an integer cell count."""
    x1, y1, x2, y2 = cell_box
    label = find_dominant_label(labels[y1:y2, x1:x2])
    if label is None:
        return 0
    dx, dy = (round(side * (theta - 1) / 2) for side in (x2 - x1, y2 - y1))
    ring_mask = np.zeros(labels.shape, bool)
    ring_mask[max(y1 - dy, 0) : y2 + dy, max(x1 - dx, 0) : x2 + dx] = True
    ring_mask[y1:y2, x1:x2] = False
    return (labels[ring_mask] != label).sum() / ((x2 - x1) * (y2 - y1)) ** kappa


def compute_focus(cell_box, labels, bin_disparities, kappa):
    """Evaluate Huang et al.'s eq. 4."""
    x1, y1, x2, y2 = cell_box
    box_labels = labels[y1:y2, x1:x2]
    dominant_label = find_dominant_label(box_labels)
    total = sum(bin_disparities[label] for label in box_labels.flat if label == dominant_label)
    return total / box_labels.size**kappa


def compute_distribution(box, edges):
    """Evaluate Huang et al.'s eq. 5 and 6 at pixel centers. The box's shorter side is even."""
    x1, y1, x2, y2 = box
    width, height = x2 - x1, y2 - y1
    half_difference = abs(width - height) / 2
    ring_count = math.floor(min(width, height) / 2 - 1)
    total = 0
    for y, x in np.ndindex(height, width):
        dx = abs(x + 0.5 - width / 2)
        dy = abs(y + 0.5 - height / 2)
        ring = max(dy, dx - half_difference) if width >= height else max(dy - half_difference, dx)
        total += math.floor(ring) / ring_count * edges[y1 + y, x1 + x]
    return total


def sample_candidate_boxes(sampling_weights, sizes, image_shape, sequence):
    """Evaluate Huang et al.'s eq. 2, and shift each box into the image."""
    cumulative_fractions = np.cumsum(sampling_weights) / sampling_weights.sum()
    image_size = np.array(image_shape[::-1])
    sizes = np.minimum(sizes, image_size)
    boxes = []
    for size, (quantile, *offset) in zip(sizes, sequence[:, :3], strict=True):
        patch = next(i for i, fraction in enumerate(cumulative_fractions) if quantile < fraction)
        row, column = divmod(patch, sampling_weights.shape[1])
        center = np.add((column, row), offset) * image_size / sampling_weights.shape[::-1]
        corner = np.clip(center - size / 2, 0, image_size - size)
        boxes.append([*corner, *(corner + size)])
    return boxes


def _compute_area(box):
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def _compute_intersection(a, b):
    return _compute_area([max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])])


def compute_iou(a, b):
    intersection = _compute_intersection(a, b)
    if not intersection:
        return 0
    return intersection / (_compute_area(a) + _compute_area(b) - intersection)


def cluster_boxes_by_nms(boxes, scores, iou_threshold):
    keep_indices = []
    clusters = {}
    for index in sorted(range(len(boxes)), key=lambda i: -scores[i]):
        ious = [compute_iou(boxes[index], boxes[kept_index]) for kept_index in keep_indices]
        if max(ious, default=0) > iou_threshold:
            clusters[index] = ious.index(max(ious))
        else:
            clusters[index] = len(keep_indices)
            keep_indices.append(index)
    return keep_indices, [clusters[index] for index in range(len(boxes))]


def rank_round_robin(member_scores, clusters, cluster_scores, min_cluster_score):
    """Return the box indices in the order of Huang et al.'s Algorithm 2.

    A cluster joins in the first round in which the decayed `min_cluster_score` reaches its score.
    """
    queues = []
    for cluster in sorted(range(len(cluster_scores)), key=lambda i: -cluster_scores[i]):
        delay = 0
        while min_cluster_score * ROUND_DECAY**delay > max(cluster_scores[cluster], 1e-12):
            delay += 1
        members = sorted(np.flatnonzero(clusters == cluster), key=lambda i: -member_scores[i])
        queues.append([None] * delay + members)
    rounds = itertools.zip_longest(*queues)
    return [index for indices in rounds for index in indices if index is not None]


def compute_ground_residual(ground, x, y, disparity):
    return disparity - (ground.a * x + ground.b * y + ground.c)


def compute_depth_bins(disparity, ground, far_disparity, octaves_per_label):
    """Return each cell's unrounded label, or NaN for none, and each patch's sampling weight."""
    row_count, column_count = (length // CELL_SIZE for length in disparity.shape)
    patch_side = depth_bins.PATCH_SIDE_CELLS
    labels = np.full((row_count, column_count), np.nan)
    weights = np.zeros((math.ceil(row_count / patch_side), math.ceil(column_count / patch_side)))
    center_disparity = far_disparity * 2 ** (octaves_per_label * depth_bins.LABEL_COUNT / 2)
    for row, column in np.ndindex(row_count, column_count):
        x, y = CELL_SIZE * column, CELL_SIZE * row
        value = disparity[y, x]
        residual = compute_ground_residual(ground, x, y, value)
        if residual > 2 * (0.15 + 0.012 * value) or residual < -0.2 * value:
            label = np.log2(value / far_disparity) / octaves_per_label
            labels[row, column] = np.clip(label, 0, depth_bins.LABEL_COUNT - 1)
            gradient = disparity[min(y + 3, len(disparity) - 1), x] - disparity[max(y - 3, 0), x]
            is_ground_upright = ground.b > 0.3 * ground.baseline_height_ratio
            weight = min(math.sqrt(center_disparity / value), 2)
            if residual >= 1.1 * value:
                weight *= depth_bins.OVERHEAD_WEIGHT
            if is_ground_upright and gradient > 3 * ground.b:
                weight *= depth_bins.HORIZONTAL_SURFACE_WEIGHT
            weights[row // patch_side, column // patch_side] += weight
    return labels, weights


def compute_pyramid_channels(image, disparity, ground):
    """Return level 0 of the feature pyramid."""
    blue, green, red = image.transpose(2, 0, 1).astype(np.float32)
    root = np.sqrt(blue + 2 * green + red + 16)
    colors = np.dstack([64 * root, (blue - green) * (256 / root), (red - green) * (256 / root)])
    colors = colors.astype(int)
    edges = []
    for dx, dy in (1, 0), (0, 1):
        difference = np.abs(shift_image(colors, dx, dy) - shift_image(colors, -dx, -dy))
        edges.append(difference[..., 0] + difference[..., 1:].sum(axis=2) // 4)
    y, x = np.indices(disparity.shape)
    residual = compute_ground_residual(ground, x, y, disparity)
    depth_channels = np.nan_to_num(np.dstack([disparity, residual])) * DISPARITY_SCALE
    depth_channels = depth_channels.clip(-MAX_SCALED_DISPARITY, MAX_SCALED_DISPARITY).astype(int)
    return np.dstack([colors, *edges, VALIDITY_SCALE * np.isfinite(disparity), depth_channels])


def downsample_level(level):
    even = level[: len(level) // 2 * 2, : level.shape[1] // 2 * 2].astype(int)
    return (even[::2, ::2] + even[1::2, ::2] + even[::2, 1::2] + even[1::2, 1::2] + 2) // 4


def _interpolate_bilinear(image, x, y):
    x, y = np.clip((x, y), 0, np.subtract(image.shape[1::-1], 1.001))
    dx, dy = x % 1, y % 1
    corners = image[int(y) : int(y) + 2, int(x) : int(x) + 2]
    return np.einsum('i,j,ijk', [1 - dy, dy], [1 - dx, dx], corners)


def _apply_softsign(value):
    return value / (1 + np.abs(value))


def _sample_patch(levels, box, grid_size, context_scale):
    """Return the interpolated channels of each cell, and its fraction inside the image."""
    image_size = levels[0].shape[1::-1]
    box_center = (box[:2] + box[2:]) / 2
    cell_size = (box[2:] - box[:2]) * context_scale / grid_size
    level = sum(cell_size.prod() > 3 * 4**i for i in range(len(levels) - 1))
    cells = np.empty((grid_size, grid_size, CHANNEL_COUNT))
    coverage = np.empty((grid_size, grid_size))
    for row, column in np.ndindex(grid_size, grid_size):
        center = box_center + (np.array([column, row]) - (grid_size - 1) / 2) * cell_size
        cells[row, column] = _interpolate_bilinear(levels[level], *(center / 2**level - 0.5))
        border_distances = np.minimum(center, image_size - center)
        coverage[row, column] = (border_distances / cell_size + 0.5).clip(0, 1).prod()
    cells[..., VALIDITY] /= VALIDITY_SCALE
    cells[..., [DISPARITY, GROUND_RESIDUAL]] /= DISPARITY_SCALE
    return cells, coverage


def _compute_ground_features(ground, box, disparity):
    """Return the box features from HAS_GROUND to RELATIVE_BOTTOM_ELEVATION."""
    baseline_ratio = ground.baseline_height_ratio
    if baseline_ratio <= 0 or disparity <= 0.1:
        return [0] * 8
    center_x = (box[0] + box[2]) / 2
    width, height = box[2:] - box[:2]
    bottom_residual = compute_ground_residual(ground, center_x, box[3], disparity)
    top_residual = compute_ground_residual(ground, center_x, box[1], disparity)
    return [
        1,
        ground.b / baseline_ratio,
        ground.a / baseline_ratio,
        math.log(width * baseline_ratio / (disparity + 0.5)) + 0.5,
        math.log(height * baseline_ratio / (disparity + 0.5)) + 0.5,
        2 * _apply_softsign(3 * bottom_residual / disparity),
        2 * _apply_softsign(top_residual / disparity) - 1,
        2 * _apply_softsign(2 * bottom_residual / (baseline_ratio * height)),
    ]


def extract_roi_features(levels, ground, focal_length, box, grid_size, context_scale):
    """Return a box's (grid_size, grid_size, CHANNEL_COUNT) patch and its box features."""
    width, height = box[2:] - box[:2]
    size = math.sqrt(width * height)
    cells, coverage = _sample_patch(levels, box, grid_size, context_scale)

    center = slice(grid_size // 2 - 2, grid_size // 2 + 2)
    center_cells = cells[center, center].reshape(16, -1)
    center_mean = center_cells.mean(axis=0)
    valid_cells = center_cells[center_cells[:, VALIDITY] > 0.25]
    disparities = sorted(valid_cells[:, DISPARITY] / valid_cells[:, VALIDITY])
    disparity = disparities[len(disparities) // 2] if disparities else 0

    baseline_ratio = ground.baseline_height_ratio
    contrast_gain = 200 / (center_mean[EDGE_X] + center_mean[EDGE_Y] + 50)
    cells[..., :3] = (cells[..., :3] - center_mean[:3]) * contrast_gain / (300, 150, 150)
    cells[..., [EDGE_X, EDGE_Y]] *= contrast_gain / 150
    cells[..., DISPARITY] -= disparity * cells[..., VALIDITY]
    cells[..., DISPARITY] /= 0.6 * disparity * size / focal_length + 0.3
    cells[..., GROUND_RESIDUAL] *= (baseline_ratio > 0) / (0.3 * baseline_ratio * size + 0.15)
    patch = coverage[..., None] * _apply_softsign(cells)
    patch[..., VALIDITY] -= 1 - coverage

    box_features = [
        math.log(width / height),
        math.log(size) - 3.3,
        math.log(disparity + 0.5) - 2.5,
        len(valid_cells) / 16,
        center_mean[LUMINANCE] / 700 - 1.5,
        *_compute_ground_features(ground, box, disparity),
        ((box[0] + box[2]) / 2 - levels[0].shape[1] / 2) / focal_length,
        math.log(contrast_gain),
        0,
    ]
    return patch, box_features


def apply_dense_layers(values, layers):
    """Apply matrices whose last row holds the biases, with a ReLU between them."""
    for layer in layers[:-1]:
        values = np.maximum(values @ layer[:-1] + layer[-1], 0)
    return values @ layers[-1][:-1] + layers[-1][-1]


def apply_sigmoid(value):
    return 0.5 + 0.5 * np.tanh(value / 2)


def predict_box(box, patch, box_features, layers, conv_layer_count, image_shape):
    """Return the regressed box's four coordinates, its objectness and its predicted IoU."""
    for layer in layers[:conv_layer_count]:
        patch = np.maximum(apply_dense_layers(patch.reshape(-1, len(layer) - 1), [layer]), 0)
    inputs = np.append(patch, box_features).astype(float)
    outputs = apply_dense_layers(inputs, layers[conv_layer_count:])
    regressed = box + BOX_DELTA_SCALE * np.tile(box[2:] - box[:2], 2) * outputs[2:6]
    image_size = np.array(image_shape[::-1])
    top_left = np.clip(regressed[:2], 0, image_size - MIN_BOX_SIDE)
    bottom_right = np.clip(regressed[2:], top_left + MIN_BOX_SIDE, image_size)
    return [*top_left, *bottom_right, *apply_sigmoid(outputs[:2])]


def _compute_logit(probability):
    return math.log((probability + 1e-4) / (1.0001 - probability))


def vote_boxes(predictions, keep_indices, clusters, height, width):
    """Return each cluster's mean box and features."""
    mean_boxes = []
    features = []
    for cluster, top_member in enumerate(keep_indices):
        boxes, objectness, predicted_iou = (
            values[clusters == cluster].astype(float) for values in predictions
        )
        box = np.average(boxes, axis=0, weights=predicted_iou**VOTE_EXPONENT + 1e-20)
        # These have one element per higher-ranked cluster.
        weights = predictions.objectness[keep_indices[:cluster]]
        ious = np.array([compute_iou(box, other) for other in mean_boxes])
        intersections = np.array([_compute_intersection(box, other) for other in mean_boxes])
        other_areas = np.array([_compute_area(other) for other in mean_boxes])
        border_distance = min(box[0], box[1], width - box[2], height - box[3])
        mean_boxes.append(box)
        features.append(
            [
                _compute_logit(predictions.objectness[top_member]) / 4,
                _compute_logit(predictions.predicted_iou[top_member]) / 2,
                math.log(len(boxes)),
                math.log1p(objectness.sum()),
                3 * ious.max(initial=0),
                3 * (weights * ious).max(initial=0),
                3 * (weights * ious**2).sum(),
                2 * (weights * intersections / _compute_area(box)).max(initial=0),
                2 * (weights * intersections / other_areas).max(initial=0),
                objectness.mean(),
                math.log(_compute_area(box)) / 2 - 3.3,
                3 / (3 + max(border_distance, 0)),
                math.log1p(predictions.objectness[clusters != cluster].sum()) / 2 - 1,
            ]
        )
    return mean_boxes, features
