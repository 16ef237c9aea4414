"""Deterministic k-means for a few thousand low-dimensional points."""

import numpy as np

from stereo_proposals_ros.runtime.jit import kernel
from stereo_proposals_ros.runtime.simd import load, minimum, select, splat, store

_LANE_COUNT = 16
# The column of the per-cluster sums that follows the coordinates.
_POINT_COUNT = -1


def run_kmeans(
    points: np.ndarray, cluster_count: int, iteration_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `cluster_count` centers and each point's cluster after `iteration_count` steps.

    The initial centers are evenly spaced rows of `points`.
    """
    cluster_count = min(cluster_count, len(points))
    initial_indices = np.arange(cluster_count) * len(points) // max(cluster_count, 1)
    centers = points[initial_indices].astype(np.float32)
    coordinates = _transpose_and_pad(points)
    labels = np.empty(coordinates.shape[1], np.int32)
    for _ in range(iteration_count):
        _assign_labels(coordinates, centers, labels)
        _update_centers(coordinates, labels[: len(points)], centers)
    return centers, labels[: len(points)]


def find_nearest_centers(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Return the index of each point's nearest center."""
    coordinates = _transpose_and_pad(points)
    labels = np.empty(coordinates.shape[1], np.int32)
    _assign_labels(coordinates, centers, labels)
    return labels[: len(points)]


def _transpose_and_pad(points: np.ndarray) -> np.ndarray:
    """Return one float32 column per point, zero-padded to a multiple of _LANE_COUNT columns."""
    padded_count = len(points) + -len(points) % _LANE_COUNT
    coordinates = np.zeros((points.shape[1], padded_count), np.float32)
    coordinates[:, : len(points)] = points.T
    return coordinates


@kernel
def _assign_labels(coordinates: np.ndarray, centers: np.ndarray, labels: np.ndarray) -> None:
    """Write to `labels` the nearest of the (K, D) `centers` to each column of `coordinates`."""
    for start in range(0, len(labels), _LANE_COUNT):
        min_distance = splat(np.float32(np.inf), _LANE_COUNT)
        nearest = splat(np.int32(0), _LANE_COUNT)
        for cluster in range(len(centers)):
            distance = splat(np.float32(0), _LANE_COUNT)
            for axis in range(len(coordinates)):
                values = load(coordinates, axis * len(labels) + start, _LANE_COUNT)
                difference = values - splat(centers[cluster, axis], _LANE_COUNT)
                distance = distance + difference * difference
            is_nearer = distance < min_distance
            nearest = select(is_nearer, splat(np.int32(cluster), _LANE_COUNT), nearest)
            min_distance = minimum(distance, min_distance)
        store(labels, start, nearest)


@kernel
def _update_centers(coordinates: np.ndarray, labels: np.ndarray, centers: np.ndarray) -> None:
    """Set row k of `centers` to the mean of the columns of `coordinates` whose label is k.

    `labels` has no padding. The center of an empty cluster is unchanged.
    """
    axis_count = len(coordinates)
    sums = np.zeros((len(centers), axis_count + 1))
    for i in range(len(labels)):
        sums[labels[i], _POINT_COUNT] += 1
        for axis in range(axis_count):
            sums[labels[i], axis] += coordinates[axis, i]
    for cluster in range(len(centers)):
        if sums[cluster, _POINT_COUNT]:
            for axis in range(axis_count):
                centers[cluster, axis] = sums[cluster, axis] / sums[cluster, _POINT_COUNT]
