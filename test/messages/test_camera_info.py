"""Deriving a stereo camera from two CameraInfo messages."""

from dataclasses import astuple, replace

import numpy as np
import pytest

from stereo_proposals_ros.messages.camera_info import calibrate_stereo

from support.input_messages import create_camera_info
from support.planar_scene import CAMERA

IMAGE_SIZE = (320, 240)
BINNING = {'scale': 2, 'binning_x': 2, 'binning_y': 2}


@pytest.mark.parametrize(('left_tx', 'right_tx'), [(0, -30), (30, 0), (12, -18)])
@pytest.mark.parametrize(
    'sensor_fields',
    [
        {},
        {'width': 0, 'height': 0},
        {'scale': 2},
        {'scale': 0.5},
        BINNING,
        {'width': 800, 'height': 400, 'cx': 259.5, 'cy': 169.5, 'roi': (100, 50, 320, 240)},
        dict(BINNING, width=900, height=600, cx=419.0, cy=289.0, roi=(100, 50, 640, 480)),
        {'roi': (10, 10, 300, 200)},
    ],
)
def test_equivalent_camera_infos_give_same_camera(sensor_fields, left_tx, right_tx):
    left_info = create_camera_info(left_tx, **sensor_fields)
    right_info = create_camera_info(right_tx, **sensor_fields)
    camera, warning = calibrate_stereo(left_info, right_info, IMAGE_SIZE)
    assert warning is None
    assert astuple(camera) == pytest.approx(astuple(CAMERA))


def test_unequal_binning_scales_each_axis_separately():
    left_info = create_camera_info(0, binning_x=2)
    right_info = create_camera_info(-30, binning_x=2)
    camera, _ = calibrate_stereo(left_info, right_info, (160, 240))
    assert astuple(camera) == pytest.approx((150, 300, 79.75, 119.5, 0.1, 0))


def test_disparity_offset_is_in_image_pixels():
    left_info = create_camera_info(0, scale=2)
    right_info = create_camera_info(-30, scale=2, cx=339.0)
    camera, _ = calibrate_stereo(left_info, right_info, IMAGE_SIZE)
    assert camera.disparity_offset == pytest.approx(-10)


@pytest.mark.parametrize(
    ('right_info', 'expected_warning'),
    [
        (create_camera_info(0), 'P[3]) in CameraInfo gives a baseline of 0 m'),
        (create_camera_info(30), 'sign is wrong'),
        (create_camera_info(-30000), 'millimeters'),
        (create_camera_info(-0.1), '-fx times'),
        (None, 'no right CameraInfo'),
        (create_camera_info(p=np.zeros(12), k=np.zeros(9)), 'no focal length'),
        (create_camera_info(p=np.full(12, np.nan)), 'no focal length'),
    ],
)
def test_invalid_baseline_gives_warning_and_can_be_overridden(right_info, expected_warning):
    left_info = create_camera_info()
    camera, warning = calibrate_stereo(left_info, right_info, IMAGE_SIZE)
    assert camera == replace(CAMERA, baseline=None)
    assert expected_warning in warning
    assert 'baseline parameter' in warning
    assert calibrate_stereo(left_info, right_info, IMAGE_SIZE, baseline=0.1) == (CAMERA, None)


def test_cropped_image_without_roi_gives_no_camera():
    camera, warning = calibrate_stereo(create_camera_info(), create_camera_info(-30), (320, 180))
    assert camera is None
    assert '320x240' in warning
    assert '320x180' in warning


def test_k_replaces_zero_p_only_without_distortion():
    undistorted_info = create_camera_info(p=np.zeros(12))
    distorted_info = create_camera_info(p=np.zeros(12), d=[0.3] * 5)
    assert calibrate_stereo(undistorted_info, None, IMAGE_SIZE, baseline=0.1).camera == CAMERA
    assert calibrate_stereo(distorted_info, None, IMAGE_SIZE, baseline=0.1).camera is None
