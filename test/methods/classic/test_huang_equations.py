"""Section III of Huang et al., on inputs small enough to verify by hand."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from stereo_proposals_ros.core.scores import normalize_min_max
from stereo_proposals_ros.geometry.boxes import convert_to_boxes
from stereo_proposals_ros.methods.classic.cues import (
    compute_distribution,
    compute_exactness,
    compute_focus,
)
from stereo_proposals_ros.methods.classic.edges import compute_stereo_edges, detect_color_edges
from stereo_proposals_ros.methods.classic.method import (
    FeatureMaps,
    compute_objectness,
    rank_clusters,
)
from stereo_proposals_ros.methods.classic.superpixels import enhance_disparity
from stereo_proposals_ros.methods.common.box_fitting import fit_boxes_to_regions
from stereo_proposals_ros.methods.common.integral_histogram import (
    CELL_SIZE,
    build_integral_histogram,
)
from stereo_proposals_ros.methods.common.ranking import rank_round_robin
from stereo_proposals_ros.methods.common.sampling import sample_candidate_boxes
from stereo_proposals_ros.runtime.context import ComputeContext

# The depth bin of each cell: a 4x4 block with a one-cell protrusion on its right side.
BLOCK_LABELS = np.uint8(
    [
        [0, 0, 0, 0, 0, 0, 0, 0],
        [0, 0, 0, 0, 0, 0, 0, 0],
        [0, 0, 1, 1, 1, 1, 0, 0],
        [0, 0, 1, 1, 1, 1, 0, 0],
        [0, 0, 1, 1, 1, 1, 1, 0],
        [0, 0, 1, 1, 1, 1, 0, 0],
        [0, 0, 0, 0, 0, 0, 0, 0],
        [0, 0, 0, 0, 0, 0, 0, 0],
    ]
)
BLOCK_HISTOGRAM = build_integral_histogram(BLOCK_LABELS, ComputeContext(), 'histogram')
BLOCK_MAPS = FeatureMaps(
    depth_histogram=BLOCK_HISTOGRAM,
    color_histogram=BLOCK_HISTOGRAM,
    exactness_histogram=BLOCK_HISTOGRAM,
    bin_disparities=None,
    edge_integral=None,
    sampling_weights=None,
)


def convert_cells_to_pixels(*cell_boxes):
    return convert_to_boxes(cell_boxes) * CELL_SIZE


@pytest.mark.parametrize(
    'values, expected',
    [
        # Two peaks hold 40% each. The outlier takes the closer peak, and NaN takes the lower.
        ([0.2] * 4 + [0.8] * 4 + [0.6, np.nan], [0.2] * 4 + [0.8] * 5 + [0.2]),
        # Bins are 1/64 wide. A bin of three pixels next to a bin of seven is not a peak.
        ([0.505] * 7 + [0.52] * 3, [0.505] * 10),
        # A peak's value is the mean of its pixels.
        ([0.502, 0.504, 0.512], [0.506] * 3),
        # No bin holds 20% of the pixels.
        ([0.1, 0.2, 0.3, 0.4, 0.5, 0.6], [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]),
        # The superpixel's pixel count includes invalid pixels.
        ([0.4] + [np.nan] * 9, [0.4] + [np.nan] * 9),
    ],
)
def test_eq_1_snaps_superpixel_to_its_significant_peaks(values, expected):
    labels = np.zeros((1, len(values)), np.int32)
    assert_allclose(enhance_disparity(np.float32([values]), labels, 1)[0], expected, rtol=1e-6)


def test_eq_2_distributes_box_centers_by_sampling_weight():
    weights = np.zeros((8, 8))
    weights[1, 6] = 3
    weights[5, 2] = 1
    boxes = sample_candidate_boxes(weights, np.full((1000, 2), 4.0), (80, 160))
    x, y = (boxes[:, :2] + boxes[:, 2:]).T / 2
    counts, _, _ = np.histogram2d(y, x, 8, [(0, 80), (0, 160)])
    assert_allclose(counts / 1000, weights / 4, rtol=0.02)


@pytest.mark.parametrize(
    'seed_box, fill_fraction, expected',
    [
        # Every side moves outward.
        ((3, 3, 5, 5), 0.6, (2, 2, 6, 6)),
        # Three sides move inward.
        ((1, 1, 6, 7), 0.5, (2, 2, 6, 6)),
        # Two sides move outward and two inward.
        ((3, 1, 7, 5), 0.5, (2, 2, 6, 6)),
        # The protrusion fills one cell in four, which reaches the threshold.
        ((3, 3, 5, 5), 0.25, (2, 2, 7, 6)),
        # The background extends to the image border.
        ((0, 0, 2, 2), 0.25, (0, 0, 8, 8)),
    ],
)
def test_algorithm_1_fits_box_to_region_of_dominant_bin(seed_box, fill_fraction, expected):
    boxes = fit_boxes_to_regions(convert_cells_to_pixels(seed_box), BLOCK_HISTOGRAM, fill_fraction)
    assert boxes.tolist() == convert_cells_to_pixels(expected).tolist()


def test_eq_3_counts_ring_cells_outside_dominant_bin():
    # With theta = 2, the block's ring has 64 - 16 cells, and only the protrusion is in its bin.
    # All 12 cells of the ring around the block's center are in that bin.
    boxes = convert_cells_to_pixels((2, 2, 6, 6), (3, 3, 5, 5))
    exactness = compute_exactness(boxes, BLOCK_HISTOGRAM, 2.0, 0.5)
    assert exactness == pytest.approx([(48 - 1) / 16**0.5, 0])


def test_eq_4_sums_disparity_of_cells_in_dominant_bin():
    # Of the larger box's 25 cells, only the 17 in the dominant bin contribute.
    boxes = convert_cells_to_pixels((2, 2, 6, 6), (2, 1, 7, 6))
    focus = compute_focus(boxes, BLOCK_HISTOGRAM, np.array([0.1, 0.75]), 0.5)
    assert focus == pytest.approx([16 * 0.75 / 4, 17 * 0.75 / 5])


@pytest.mark.parametrize('is_tall', [False, True], ids=['wide', 'tall'])
def test_eq_5_and_6_weight_edges_by_ring(is_tall):
    ring_indices = np.array(
        [
            [2, 2, 2, 2, 2, 2, 2, 2],
            [2, 1, 1, 1, 1, 1, 1, 2],
            [2, 1, 0, 0, 0, 0, 1, 2],
            [2, 1, 0, 0, 0, 0, 1, 2],
            [2, 1, 1, 1, 1, 1, 1, 2],
            [2, 2, 2, 2, 2, 2, 2, 2],
        ]
    )
    weights = (ring_indices.T if is_tall else ring_indices) / 2
    height, width = weights.shape
    box = convert_to_boxes([1, 1, width + 1, height + 1])
    impulse_maps = 3 * np.eye(100).reshape(100, 10, 10)
    responses = [compute_distribution(box, cv2.integral(edges))[0] for edges in impulse_maps]
    expected = np.zeros((10, 10))
    expected[1 : height + 1, 1 : width + 1] = 3 * weights
    assert_allclose(responses, expected.ravel(), atol=1e-12)


def test_edges_at_invalid_disparity_are_removed():
    image = np.zeros((4, 12, 3), np.uint8)
    image[:, 3:9, 2] = 255
    disparity = np.ones((4, 12), np.float32)
    disparity[:, :4] = np.nan
    edges = compute_stereo_edges(detect_color_edges(image), np.zeros_like(disparity), disparity)
    assert edges[1].tolist() == [0] * 8 + [1, 1, 0, 0]


def test_min_max_normalization_maps_values_to_unit_range():
    assert normalize_min_max(np.array([2.0, 6, 3])).tolist() == [0, 1, 0.25]
    assert normalize_min_max(np.array([5.0, 5])).tolist() == [0, 0]


@pytest.mark.parametrize(
    'bin_disparities, edge_index, expected',
    [
        ([1.0, 0.0], 0, [0.4, 0.6]),
        ([0.0, 1.0], 0, [0.7, 0.3]),
        ([0.0, 1.0], 2 * CELL_SIZE, [1, 0]),
    ],
)
def test_eq_7_sums_weighted_normalized_cues(bin_disparities, edge_index, expected):
    # Of two boxes, the one with the higher cue gets its full weight. The block wins in exactness.
    boxes = convert_cells_to_pixels((2, 2, 6, 6), (0, 0, 8, 8))
    edges = np.zeros((8 * CELL_SIZE, 8 * CELL_SIZE))
    edges[edge_index, edge_index] = 1
    maps = BLOCK_MAPS._replace(
        bin_disparities=np.array(bin_disparities), edge_integral=cv2.integral(edges)
    )
    assert compute_objectness(boxes, maps) == pytest.approx(expected)


def test_members_of_suppressed_cluster_are_dropped():
    # The first center's IoU is 0.8 with the second and 0.75, the threshold, with the third.
    centers = convert_to_boxes([(0, 0, 10, 10), (0, 0, 10, 8), (0, 0, 7.5, 10)])
    boxes = convert_cells_to_pixels((3, 3, 5, 5), (2, 2, 6, 6), (1, 1, 6, 6), (0, 0, 3, 3))
    inexact_box, exact_box, _suppressed_box, third_cluster_box = boxes
    clusters = np.array([0, 0, 1, 2])
    ranking = rank_clusters(boxes, clusters, centers, np.array([0.9, 0.8, 0.7]), BLOCK_MAPS)
    assert_allclose(ranking.boxes, [exact_box, third_cluster_box, inexact_box])


def test_algorithm_2_outputs_one_box_per_cluster_and_round():
    boxes = convert_to_boxes(np.repeat(np.arange(6), 4))
    member_scores = np.array([1.0, 3, 2, 9, 4, 5])
    clusters = np.array([0, 0, 0, 1, 2, 2])
    ranking = rank_round_robin(boxes, member_scores, clusters, np.array([0.5, 0.25, 0.75]))
    assert ranking.boxes[:, 0].tolist() == [5, 1, 3, 4, 2, 0]
    assert ranking.clusters.tolist() == [0, 1, 2, 0, 1, 1]
    assert ranking.scores[:3].tolist() == [0.75, 0.5, 0.25]
