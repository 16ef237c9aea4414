"""The three objectness cues: exactness, focus and distribution (III-E)."""

import numpy as np

from stereo_proposals_ros.methods.common.box_fitting import convert_box_to_cells
from stereo_proposals_ros.methods.common.integral_histogram import count_label, find_dominant_label
from stereo_proposals_ros.runtime.jit import inline, kernel

THETA = 2.0  # the side of a box's surrounding region, relative to the box's side
KAPPA = 0.9  # the exponent of the normalizing area; a value below 1 favors larger boxes


@kernel
def compute_exactness(
    boxes: np.ndarray, depth_histogram: np.ndarray, theta: float = THETA, kappa: float = KAPPA
) -> np.ndarray:
    """Score how few cells in the ring around each box are in its dominant depth bin (eq. 3).

    `boxes` is (N, 4), and `depth_histogram` is the integral histogram of the depth bins.
    """
    scores = np.zeros(len(boxes))
    for i in range(len(boxes)):
        x1, y1, x2, y2 = convert_box_to_cells(boxes[i], depth_histogram)
        label = find_dominant_label(depth_histogram, x1, y1, x2, y2)
        if label < 0:
            continue
        margin_x = max(1, int((x2 - x1) * (theta - 1) / 2 + 0.5))
        margin_y = max(1, int((y2 - y1) * (theta - 1) / 2 + 0.5))
        left = max(x1 - margin_x, 0)
        top = max(y1 - margin_y, 0)
        right = min(x2 + margin_x, depth_histogram.shape[1] - 1)
        bottom = min(y2 + margin_y, depth_histogram.shape[0] - 1)
        area = (x2 - x1) * (y2 - y1)
        ring_area = (right - left) * (bottom - top) - area
        outer_count = count_label(depth_histogram, label, left, top, right, bottom)
        ring_count = outer_count - count_label(depth_histogram, label, x1, y1, x2, y2)
        # Rounding to cells makes a small box's ring too wide, so rescale it to theta's area.
        unclipped_ring_area = (x2 - x1 + 2 * margin_x) * (y2 - y1 + 2 * margin_y) - area
        rounding_correction = area * (theta * theta - 1) / unclipped_ring_area
        scores[i] = (ring_area - ring_count) * rounding_correction / area**kappa
    return scores


@kernel
def compute_focus(
    boxes: np.ndarray,
    depth_histogram: np.ndarray,
    bin_disparities: np.ndarray,
    kappa: float = KAPPA,
) -> np.ndarray:
    """Sum the normalized disparity of each box's cells in its dominant depth bin (eq. 4).

    `boxes` is (N, 4), and `depth_histogram` is the integral histogram of the depth bins.
    `bin_disparities` is each bin's mean normalized disparity, which is the paper's 1 - depth.
    """
    scores = np.zeros(len(boxes))
    for i in range(len(boxes)):
        x1, y1, x2, y2 = convert_box_to_cells(boxes[i], depth_histogram)
        label = find_dominant_label(depth_histogram, x1, y1, x2, y2)
        if label >= 0:
            cell_count = count_label(depth_histogram, label, x1, y1, x2, y2)
            scores[i] = cell_count * bin_disparities[label] / ((x2 - x1) * (y2 - y1)) ** kappa
    return scores


@inline
def _sum_box(integral: np.ndarray, x1: int, y1: int, x2: int, y2: int) -> float:
    return integral[y2, x2] - integral[y1, x2] - integral[y2, x1] + integral[y1, x1]


@kernel
def compute_distribution(boxes: np.ndarray, edge_integral: np.ndarray) -> np.ndarray:
    """Sum the edges in each box, weighted from 1 at its border to 0 at its center (eq. 5, 6).

    `boxes` is (N, 4), and `edge_integral` is the `cv2.integral` of the edge map. The weight
    decreases by the same amount with each one-pixel ring, so the weighted sum equals the box's
    sum minus the mean of the sums of its inset rectangles.
    """
    scores = np.zeros(len(boxes))
    for i in range(len(boxes)):
        x1, y1 = int(boxes[i, 0] + 0.5), int(boxes[i, 1] + 0.5)
        x2, y2 = int(boxes[i, 2] + 0.5), int(boxes[i, 3] + 0.5)
        ring_count = min(x2 - x1, y2 - y1) // 2 - 1
        scores[i] = _sum_box(edge_integral, x1, y1, x2, y2)
        for inset in range(1, ring_count + 1):
            inset_sum = _sum_box(edge_integral, x1 + inset, y1 + inset, x2 - inset, y2 - inset)
            scores[i] -= inset_sum / ring_count
    return scores
