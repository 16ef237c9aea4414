"""replay.launch.py with rviz:=true. The player, RViz and tf2 are mocks that log arguments."""

import os
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from ament_index_python import get_packages_with_prefixes
from visualization_msgs.msg import MarkerArray

from stereo_proposals_ros.ros import READY_MESSAGE
from stereo_proposals_ros.ros.testing import wait_until

from support.node_fixture import FrameClient, create_stereo_infos, run_launch_file

pytestmark = pytest.mark.skipif(not find_spec('ros2launch'), reason='ros2launch is not installed')

MOCK_EXECUTABLES = 'bin/ros2', 'lib/rviz2/rviz2', 'lib/tf2_ros/static_transform_publisher'


def install_mock_executables(prefix, log_path):
    """Install the mocks in `prefix`, and return the environment variables that select them."""
    for path in (prefix / name for name in MOCK_EXECUTABLES):
        path.parent.mkdir(parents=True)
        path.write_text(f'#!/bin/sh\necho "mock {path.name} $*" >>{log_path}\n')
        path.chmod(0o755)
    index_directory = prefix / 'share/ament_index/resource_index/packages'
    index_directory.mkdir(parents=True)
    for package in ('rviz2', 'tf2_ros'):
        (index_directory / package).touch()
    return {
        'PATH': f'{prefix}/bin:{os.environ["PATH"]}',
        'AMENT_PREFIX_PATH': f'{prefix}:{os.environ["AMENT_PREFIX_PATH"]}',
    }


def read_mock_arguments(log_path, executable_name):
    """Return the arguments of the mock, which must have been called exactly once."""
    lines = log_path.read_text().splitlines()
    (line,) = (line for line in lines if line.startswith(f'mock {executable_name} '))
    return line.split()[2:]


def test_player_starts_after_node_is_ready_and_marker_transform_has_z_up(ros_context, tmp_path):
    log_path = tmp_path / 'log'
    environment = install_mock_executables(tmp_path, log_path)

    def get_cube_markers():
        for role, camera_info in create_stereo_infos().items():
            client.publish_message(f'{role}/camera_info', camera_info)
        client.process_pair()
        return marker_arrays and marker_arrays[-1].message.markers[1:]

    with closing(FrameClient()) as client:
        arguments = [f'bag:={tmp_path}', 'rate:=0.5', 'loop:=true', 'rviz:=true']
        arguments.append(f'namespace:={client.namespace}')
        with run_launch_file('replay.launch.py', arguments, log_path, 'mock ros2', **environment):
            marker_arrays = client.record_messages('proposals/markers', MarkerArray)
            cube = wait_until(get_cube_markers, 'a cube marker')[0]

    player_arguments = read_mock_arguments(log_path, 'ros2')
    assert player_arguments[:5] == ['bag', 'play', str(tmp_path), '--rate', '0.5']
    assert '--loop' in player_arguments
    assert '--delay' not in player_arguments
    log_text = log_path.read_text()
    assert log_text.index(READY_MESSAGE) < log_text.index('mock ros2')

    rviz_arguments = read_mock_arguments(log_path, 'rviz2')
    assert f'__ns:={client.namespace}' in rviz_arguments
    manager = yaml.safe_load(Path(rviz_arguments[1]).read_text())['Visualization Manager']

    tf_arguments = read_mock_arguments(log_path, 'static_transform_publisher')
    tf_options = dict(zip(tf_arguments[:8:2], tf_arguments[1:8:2], strict=True))
    assert tf_options['--frame-id'] == manager['Global Options']['Fixed Frame']
    assert tf_options['--child-frame-id'] == cube.header.frame_id
    roll, _ = cv2.Rodrigues(np.array([float(tf_options['--roll']), 0, 0]))
    yaw, _ = cv2.Rodrigues(np.array([0, 0, float(tf_options['--yaw'])]))
    # The rows are the optical axes (right, down, forward) in the fixed frame.
    expected_axes = [[0, -1, 0], [0, 0, -1], [1, 0, 0]]
    np.testing.assert_allclose((yaw @ roll).T, expected_axes, atol=1e-9)


@pytest.mark.skipif('rviz2' in get_packages_with_prefixes(), reason='RViz is installed')
def test_missing_rviz_package_starts_no_process(ros_context, tmp_path):
    log_path = tmp_path / 'log'
    arguments = [f'bag:={tmp_path}', 'rviz:=true']
    with run_launch_file('replay.launch.py', arguments, log_path, 'rviz:=true needs rviz2'):
        assert 'process started' not in log_path.read_text()
