"""The node's handling of CameraInfo, rectification and invalid stereo geometry."""

import re

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import RegionOfInterest

from support.node_fixture import (
    RIGHT_TX,
    assert_object_detected,
    create_camera_info,
    create_stereo_infos,
    read_positions,
)
from support.planar_scene import CAMERA, create_scene

SCENE = create_scene()


def test_equivalent_camera_infos_give_correct_positions(node_factory):
    fixture = node_factory()
    binning = {'scale': 2, 'binning_x': 2, 'binning_y': 2}
    roi = RegionOfInterest(x_offset=100, y_offset=50, width=640, height=480)
    for camera_infos in (
        create_stereo_infos(left_tx=30, right_tx=0),
        create_stereo_infos(left_tx=12, right_tx=-18),
        create_stereo_infos(scale=2),
        create_stereo_infos(scale=0.5),
        create_stereo_infos(**binning),
        create_stereo_infos(**binning, width=900, height=600, cx=419.0, cy=289.0, roi=roi),
    ):
        fixture.set_camera_infos(camera_infos)
        assert_object_detected(fixture.process_pair())


@pytest.mark.parametrize('offset', [-4, 10])
def test_principal_point_offset_is_applied_once(node_factory, offset):
    scene = create_scene(offset=offset)
    camera_infos = {
        'left': create_camera_info(scale=2),
        'right': create_camera_info(RIGHT_TX, scale=2, cx=2 * (CAMERA.cx - offset)),
    }
    fixture = node_factory(camera_infos=camera_infos)
    assert_object_detected(fixture.process_pair(scene.left, scene.right), scene)


@pytest.mark.parametrize(
    ('camera_infos', 'expected_warning', 'is_fixed_by_baseline'),
    [
        (create_stereo_infos(right_tx=0), 'P[3]) in CameraInfo gives a baseline of 0 m', True),
        (create_stereo_infos(right_tx=30), 'sign is wrong', True),
        (create_stereo_infos(right_tx=-30000), 'millimeters', True),
        (
            create_stereo_infos(p=np.zeros(12), k=np.zeros(9)),
            'left CameraInfo has no focal',
            False,
        ),
        ({'left': create_camera_info()}, 'no right CameraInfo', True),
        ({}, 'no left CameraInfo', False),
    ],
)
def test_invalid_calibration_gives_nan_positions_and_one_warning(
    node_factory, camera_infos, expected_warning, is_fixed_by_baseline
):
    fixture = node_factory(camera_infos=camera_infos)
    assert_object_detected(fixture.process_pair(), has_positions=False)
    log_line = fixture.wait_for_log(expected_warning)
    assert 'baseline parameter' in log_line
    fixture.process_pair()
    status, metrics = fixture.wait_for_status()
    assert log_line in status.message
    assert metrics['calibration'] == log_line
    assert fixture.find_log_lines('no positions') == [log_line]
    assert fixture.set_parameter('baseline', 0.1).successful
    assert_object_detected(fixture.process_pair(), has_positions=is_fixed_by_baseline)


@pytest.mark.parametrize(
    ('images', 'expected_warning'),
    [
        ((SCENE.right, SCENE.left), 'swapped'),
        ((SCENE.left, np.roll(SCENE.right, 6, axis=0)), 'not rectified'),
    ],
)
def test_swapped_or_unrectified_pair_is_reported(node_factory, images, expected_warning):
    fixture = node_factory()
    fixture.process_pair(*images)
    log_line = fixture.wait_for_log(expected_warning)
    status, _ = fixture.wait_for_status()
    assert status.level == DiagnosticStatus.ERROR
    assert log_line in status.message
    fixture.process_pair()
    fixture.wait_for_status(lambda status, _: expected_warning not in status.message)


def distort_image(image, camera_info):
    """Return the raw image that `camera_info` rectifies to `image`."""
    height, width = image.shape[:2]
    raw_points = np.mgrid[:height, :width][::-1].reshape(2, -1).T.astype(float)[:, None]
    module = cv2.fisheye if camera_info.distortion_model == 'equidistant' else cv2
    rectified_points = module.undistortPoints(
        raw_points,
        camera_info.k.reshape(3, 3),
        np.array(camera_info.d),
        R=camera_info.r.reshape(3, 3),
        P=camera_info.p.reshape(3, 4)[:, :3],
    )
    pixel_map = rectified_points.reshape(height, width, 2).astype(np.float32)
    return cv2.remap(image, pixel_map, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


@pytest.mark.parametrize(
    ('model', 'coefficients'),
    [
        ('plumb_bob', [-0.25, 0.06, 0.002, -0.001, 0.0]),
        ('rational_polynomial', [0.3, 0.02, 0.001, 0.001, 0.0, 0.55, 0.03, 0.0]),
        ('equidistant', [0.05, -0.02, 0.004, 0.0]),
    ],
)
def test_raw_images_are_rectified_with_camera_info(node_factory, model, coefficients):
    k = np.array([[315.0, 0, 165], [0, 312, 115], [0, 0, 1]])
    camera_infos = {}
    raw_images = []
    for role, image, tx, rotation_vector in (
        ('left', SCENE.left, 0, (0.02, 0.01, 0.01)),
        ('right', SCENE.right, RIGHT_TX, (-0.02, -0.015, -0.02)),
    ):
        rotation, _ = cv2.Rodrigues(np.array(rotation_vector))
        camera_infos[role] = create_camera_info(
            tx, distortion_model=model, d=coefficients, k=k.ravel(), r=rotation.ravel()
        )
        raw_images.append(distort_image(image, camera_infos[role]))
    fixture = node_factory(camera_infos=camera_infos)
    fixture.process_pair(*raw_images)
    assert 'rectify:=true' in fixture.wait_for_log('not rectified')
    assert fixture.set_parameter('rectify', True).successful
    assert_object_detected(fixture.process_pair(*raw_images))


def test_rectify_without_camera_info_skips_pair_with_warning(node_factory):
    fixture = node_factory(camera_infos={}, rectify=True)
    fixture.publish_pair()
    fixture.wait_for_log('cannot rectify: there is no left CameraInfo')
    assert not fixture.results


def test_search_range_scales_with_width_and_nearest_range_is_logged(node_factory):
    # At four times the resolution and with this offset, the object's disparity is 200 pixels.
    scene = create_scene(offset=30)
    fx_times_baseline = 4 * CAMERA.fx * CAMERA.baseline
    fixture = node_factory(camera_infos=create_stereo_infos(scale=4))
    images = [cv2.resize(image, None, fx=4, fy=4) for image in (scene.left, scene.right)]
    depths = read_positions(fixture.process_pair(*images))[:, 2]
    assert np.nanmin(np.abs(depths - fx_times_baseline / 200)) < 0.01
    log_line = fixture.wait_for_log('nearest range')
    disparity_count = int(re.search(r'(\d+) disparities', log_line)[1])
    assert disparity_count > 200
    assert f'nearest range {fx_times_baseline / (disparity_count - 1):.2f} m' in log_line
