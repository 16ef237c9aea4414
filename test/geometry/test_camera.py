"""Deriving a `Camera` and its baseline from projection matrices."""

import pytest

from stereo_proposals_ros.geometry.camera import Camera, compute_baseline


def create_projection(x_m=0.0, fx=500.0, cx=320.0):
    """Return the row-major projection matrix of a camera at position `x_m` on the x axis."""
    return [fx, 0, cx, -fx * x_m, 0, 510.0, 240.0, 0, 0, 0, 1, 0]


@pytest.mark.parametrize(
    'left_x_m, right_x_m',
    [(0.0, 0.12), (-0.12, 0.0), (-0.05, 0.07)],
    ids=['left is the origin', 'right is the origin', 'neither is the origin'],
)
def test_baseline_is_independent_of_the_origin(left_x_m, right_x_m):
    left = create_projection(left_x_m)
    right = create_projection(right_x_m)
    assert compute_baseline(left, right) == pytest.approx(0.12)
    assert Camera.from_projections(left, right).baseline == pytest.approx(0.12)


def test_baseline_uses_the_fx_of_each_projection():
    left = create_projection(-0.05, fx=500)
    right = create_projection(0.07, fx=250)
    assert compute_baseline(left, right) == pytest.approx(0.12)
    assert Camera.from_projections(left, right).fx == 500


def test_camera_has_the_left_intrinsics_and_the_cx_difference():
    camera = Camera.from_projections(create_projection(), create_projection(0.25, cx=300))
    assert camera == Camera(fx=500, fy=510, cx=320, cy=240, baseline=0.25, disparity_offset=20)


def test_camera_from_one_projection_has_no_baseline():
    camera = Camera.from_projections(create_projection(0.25))
    assert camera == Camera(fx=500, fy=510, cx=320, cy=240, baseline=None, disparity_offset=0)


@pytest.mark.parametrize('function', [compute_baseline, Camera.from_projections])
@pytest.mark.parametrize('fx', [0.0, -500.0, float('nan')])
def test_non_positive_fx_is_rejected_in_either_projection(function, fx):
    with pytest.raises(ValueError, match=f'fx must be positive .* not {fx} and 500.0'):
        function(create_projection(fx=fx), create_projection(0.12))
    with pytest.raises(ValueError, match=f'fx must be positive .* not 500.0 and {fx}'):
        function(create_projection(), create_projection(0.12, fx=fx))


@pytest.mark.parametrize('right_x_m', [0.0, -0.12], ids=['unset', 'swapped'])
def test_non_positive_baseline_is_computed_but_rejected_by_camera(right_x_m):
    left = create_projection()
    right = create_projection(right_x_m)
    assert compute_baseline(left, right) == pytest.approx(right_x_m)
    with pytest.raises(ValueError, match='Camera baseline must be positive'):
        Camera.from_projections(left, right)
