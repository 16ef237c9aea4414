"""Compare `Rectifier` with the equations of the distortion models."""

import cv2
import numpy as np
import pytest

from stereo_proposals_ros.datasets.calibration_files import read_calibration
from stereo_proposals_ros.imaging.rectification import Rectifier

SIZE = 320, 240
K = np.array([[300, 0, 165], [0, 305, 115], [0, 0, 1.0]])
R = cv2.Rodrigues(np.array([0.02, -0.03, 0.01]))[0]
P = np.array([[280, 0, 158, -30], [0, 280, 121, 0], [0, 0, 1.0, 0]])
VALID_CALIBRATION = {
    'size': SIZE,
    'distortion_model': 'plumb_bob',
    'k': K,
    'd': [0.1, 0, 0, 0, 0],
    'r': R,
    'p': P,
}


def project_to_raw_image(pixel, model, k, d, r, p):
    """Return the raw image position of a rectified pixel, from the distortion equations."""
    ray = np.reshape(r, (3, 3)).T @ np.linalg.solve(np.reshape(p, (3, 4))[:, :3], [*pixel, 1])
    x, y = ray[:2] / ray[2]
    r2 = x * x + y * y
    if model == 'equidistant':
        angle = np.arctan(r2**0.5)
        radial_scale = angle * np.polyval([*d[3::-1], 1], angle**2) / r2**0.5
        distorted = x * radial_scale, y * radial_scale
    else:
        k1, k2, p1, p2, k3, k4, k5, k6 = [*d, *[0] * 8][:8]
        radial_scale = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
        distorted = (
            x * radial_scale + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
            y * radial_scale + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y,
        )
    return (np.reshape(k, (3, 3)) @ [*distorted, 1])[:2]


def assert_points_are_rectified(size, *calibration):
    rectifier = Rectifier(size, *calibration)
    columns, rows = np.meshgrid(np.arange(size[0]), np.arange(size[1]))
    for pixel in np.array([[0.25, 0.3], [0.8, 0.75]]) * size:
        u, v = project_to_raw_image(pixel, *calibration)
        blob = 255 * np.exp(-((columns - u) ** 2 + (rows - v) ** 2) / 8)
        moments = cv2.moments(rectifier.rectify_image(blob.astype(np.uint8)))
        centroid = np.array([moments['m10'], moments['m01']]) / moments['m00']
        assert centroid == pytest.approx(pixel, abs=0.2)


@pytest.mark.parametrize(
    'model, d',
    [
        ('plumb_bob', [-0.3, 0.1, 0.004, -0.003, 0.02]),
        ('plumb_bob', []),
        ('', []),
        ('rational_polynomial', [2.0, 0.5, 0.002, 0.001, 0.1, 2.3, 0.9, 0.2]),
        ('equidistant', [0.05, -0.02, 0.01, -0.004]),
        ('equidistant', [0.05, -0.02, 0.01, -0.004, 0]),
    ],
)
def test_rectified_points_match_the_projection(model, d):
    assert_points_are_rectified(SIZE, model, K, d, R, P)


def test_rectified_points_match_for_every_real_calibration(data_directory):
    paths = sorted((data_directory / 'camera_info').glob('*/*.yaml'))
    assert paths
    for path in paths:
        info, _ = read_calibration([path])
        size = info.width, info.height
        assert_points_are_rectified(size, info.distortion_model, info.k, info.d, info.r, info.p)


def test_nearest_mode_does_not_interpolate_depth():
    depth = np.ones(SIZE[::-1], np.float32)
    depth[:, 160:] = 5
    rectified = Rectifier(**VALID_CALIBRATION).rectify_image(depth, nearest=True)
    assert set(np.unique(rectified)) - {0} == {1, 5}


def test_zero_rotation_matrix_is_treated_as_identity():
    image = np.random.default_rng(0).integers(0, 255, (*SIZE[::-1], 3), np.uint8)
    rectifier = Rectifier(SIZE, 'plumb_bob', K, [], np.zeros(9), np.hstack([K, np.zeros((3, 1))]))
    assert np.array_equal(rectifier.rectify_image(image), image)


@pytest.mark.parametrize(
    'overrides, error_pattern',
    [
        ({'k': np.zeros(9)}, 'K has no focal length'),
        ({'p': np.zeros(12)}, 'P has no focal length'),
        ({'p': K}, 'P must contain 12'),
        ({'r': 2 * R}, 'R is not a rotation'),
        ({'distortion_model': 'omni'}, "'omni' is not one of"),
        ({'distortion_model': 'equidistant', 'd': [0.1] * 5}, 'D has 5'),
        ({'d': [0.1, 0.2]}, 'D has 2'),
        ({'d': [np.nan] * 5}, 'D must contain finite'),
        ({'size': (640, 480)}, '320x240 image with a calibration for 640x480'),
    ],
)
def test_invalid_calibration_is_rejected(overrides, error_pattern):
    image = np.zeros(SIZE[::-1], np.uint8)
    with pytest.raises(ValueError, match=error_pattern):
        Rectifier(**VALID_CALIBRATION | overrides).rectify_image(image)
