"""K-means against its reference implementation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stereo_proposals_ros.methods.classic.kmeans import find_nearest_centers, run_kmeans

from support import method_reference as reference


@pytest.mark.parametrize(
    'point_count, axis_count, cluster_count, value_count',
    [(203, 4, 11, 300), (16, 3, 16, 256), (1, 4, 1, 9), (40, 3, 5, 1)],
)
def test_kmeans_matches_reference(point_count, axis_count, cluster_count, value_count, rng):
    points = rng.integers(0, value_count, (point_count, axis_count)).astype(np.float32)
    centers, labels = run_kmeans(points, cluster_count, 4)
    expected_centers, expected_labels = reference.run_kmeans(points, cluster_count, 4)
    assert_allclose(centers, expected_centers, rtol=1e-6)
    assert_array_equal(labels, expected_labels)
    expected_nearest = reference.find_nearest_centers(points, centers)
    assert_array_equal(find_nearest_centers(points, centers), expected_nearest)


@pytest.mark.parametrize('point_count', [0, 3])
def test_fewer_points_than_clusters_give_one_cluster_per_point(point_count):
    points = np.eye(4, dtype=np.float32)[:point_count]
    centers, labels = run_kmeans(points, 200, 2)
    assert_array_equal(centers, points)
    assert_array_equal(labels, range(point_count))
