"""Ground plane fitting on disparity maps with a known plane."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stereo_proposals_ros.geometry.ground_plane import fit_ground_plane

Y, X = np.mgrid[:120, :160]


@pytest.mark.parametrize(
    'coefficients',
    [(0, 0.3, -12), (0.06, 0.25, -14), (-0.01, 0.1, 20)],
    ids=['level', 'rolled', 'pitched'],
)
def test_fit_is_robust_to_wall_objects_and_invalid_pixels(coefficients, rng):
    ground = coefficients[0] * X + coefficients[1] * Y + coefficients[2]
    wall_disparity = ground[70, 80]
    disparity = np.maximum(ground, wall_disparity) + 0.05 * rng.normal(size=ground.shape)
    disparity[50:100, 20:50] = ground[100, 35]
    disparity[60:110, 100:140] = ground[110, 120]
    disparity[rng.random(ground.shape) < 0.2] = np.nan
    a, b, c, _ = fit_ground_plane(disparity.astype(np.float32))
    assert_allclose((a * X + b * Y + c)[75:], ground[75:], atol=0.125)


def test_fit_recovers_ratio_of_baseline_to_camera_height():
    baseline_m, camera_height_m = 0.5, 1.6
    disparity = baseline_m / camera_height_m * (Y - 60)
    ground = fit_ground_plane(disparity.astype(np.float32))
    assert ground.baseline_height_ratio == pytest.approx(baseline_m / camera_height_m)


def test_constant_disparity_gives_frontal_plane():
    assert fit_ground_plane(np.full((40, 50), 8, np.float32))[:3] == pytest.approx((0, 0, 8))


@pytest.mark.parametrize('min_disparity, max_disparity', [(0, 0), (1, 200)])
def test_zero_or_random_disparity_gives_no_plane(min_disparity, max_disparity, rng):
    disparity = rng.uniform(min_disparity, max_disparity, (120, 160)).astype(np.float32)
    assert not any(fit_ground_plane(disparity))


def test_invalid_disparity_gives_no_plane():
    assert not any(fit_ground_plane(np.full((16, 16), np.nan, np.float32)))
