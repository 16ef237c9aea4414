"""Assertions on `Proposals`."""

import numpy as np
from numpy.testing import assert_array_equal

from stereo_proposals_ros.geometry.boxes import compute_iou_matrix

ROW_SHAPES = {'boxes': (4,), 'scores': (), 'positions': (3,), 'sizes': (3,)}


def assert_valid_proposals(proposals, height, width):
    """Assert the invariants that hold for any input image of this size."""
    for name, row_shape in ROW_SHAPES.items():
        values = getattr(proposals, name)
        assert values.shape == (len(proposals), *row_shape), name
        assert values.dtype == np.float32, name

    top_left, bottom_right = proposals.boxes[:, :2], proposals.boxes[:, 2:]
    assert (top_left >= 0).all()
    assert (top_left < bottom_right).all()
    assert (bottom_right <= (width, height)).all()

    assert ((proposals.scores >= 0) & (proposals.scores <= 1)).all()
    assert (np.diff(proposals.scores) <= 0).all()

    has_position = ~np.isnan(proposals.positions[:, 2])
    positions_and_sizes = np.hstack([proposals.positions, proposals.sizes])
    assert np.isfinite(positions_and_sizes[has_position]).all()
    assert np.isnan(positions_and_sizes[~has_position]).all()
    assert (proposals.positions[has_position, 2] > 0).all()
    assert (proposals.sizes[has_position] > 0).all()


def assert_proposals_equal(actual, expected, rows=slice(None)):
    """Assert that `expected` is not empty and that `actual` equals its `rows` exactly."""
    assert len(expected)
    for name in ROW_SHAPES:
        assert_array_equal(getattr(actual, name), getattr(expected, name)[rows], name)


def find_best_match(proposals, box, min_iou=0.7):
    """Return the index of the proposal with the highest IoU with `box`, and assert that IoU."""
    ious = compute_iou_matrix(box, proposals.boxes)[0]
    assert ious.max(initial=0) >= min_iou
    return ious.argmax()
