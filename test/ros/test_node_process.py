"""The node as a separate process: startup, shutdown and stalled subscribers."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import cv2
import pytest
from stereo_msgs.msg import DisparityImage

import stereo_proposals_ros
from stereo_proposals_ros.ros import READY_MESSAGE
from stereo_proposals_ros.ros.testing import start_node_process, wait_until

from support.node_fixture import (
    LEFT_TOPIC,
    STARTUP_TIMEOUT_SECONDS,
    FrameClient,
    assert_result_equals,
    compute_expected_proposals,
)
from support.planar_scene import create_scene

pytestmark = pytest.mark.usefixtures('ros_context')

EXIT_TIMEOUT_SECONDS = 30
# This subscriber suspends its own process when it receives the first overlay.
STALLED_SUBSCRIBER_SCRIPT = """
import os, rclpy, signal, sensor_msgs.msg, vision_msgs.msg
rclpy.init()
node = rclpy.create_node('stalled_subscriber', namespace='{namespace}')
node.create_subscription(vision_msgs.msg.Detection2DArray, 'proposals', print, 1)
node.create_subscription(sensor_msgs.msg.Image, 'proposals/overlay',
                         lambda _: os.kill(os.getpid(), signal.SIGSTOP), 1)
rclpy.spin(node)
"""


@contextmanager
def run_node_process(expected_output=READY_MESSAGE, parameters=None, **popen_options):
    """Yield a client, the process and a live list of its log lines, after `expected_output`."""
    log_lines = []
    with (
        closing(FrameClient()) as client,
        start_node_process(
            parameters, client.namespace, stderr=subprocess.PIPE, text=True, **popen_options
        ) as process,
    ):
        reader_thread = threading.Thread(target=log_lines.extend, args=[process.stderr])
        reader_thread.start()
        try:
            wait_until(
                lambda: expected_output in ''.join(log_lines) or not reader_thread.is_alive(),
                f'{expected_output!r} in the log',
                STARTUP_TIMEOUT_SECONDS,
            )
            yield client, process, log_lines
        finally:
            process.terminate()
            reader_thread.join()


@pytest.mark.parametrize('stop_signal', [signal.SIGINT, signal.SIGTERM])
def test_signal_during_frame_exits_with_code_zero(stop_signal):
    # At this size, the full-resolution disparity is still being computed when the signal arrives.
    scene = create_scene()
    images = [cv2.resize(image[..., 0], (1920, 1440)) for image in (scene.left, scene.right)]
    with run_node_process(parameters={'disparity_range': 1024}) as (client, process, log_lines):
        client.record_messages('disparity', DisparityImage)
        client.process_pair(*images)
        process.send_signal(stop_signal)
        assert process.wait(EXIT_TIMEOUT_SECONDS) == 0
    assert 'Traceback' not in ''.join(log_lines)


def test_compilation_is_logged_before_subscribing_and_can_be_interrupted(tmp_path):
    environment = {**os.environ, 'NUMBA_CACHE_DIR': str(tmp_path)}
    with run_node_process('compiling', env=environment) as (client, process, log_lines):
        wait_until(lambda: client.node.get_publishers_info_by_topic('proposals'), 'discovery')
        assert not client.node.get_subscriptions_info_by_topic(LEFT_TOPIC)
        process.send_signal(signal.SIGINT)
        assert process.wait(EXIT_TIMEOUT_SECONDS) == 0
    log_text = ''.join(log_lines)
    assert 'compiling' in log_text
    assert READY_MESSAGE not in log_text
    assert 'Traceback' not in log_text


def test_second_start_loads_all_kernels_from_cache(tmp_path):
    environment = {**os.environ, 'NUMBA_DEBUG_CACHE': '1', 'PYTHONUNBUFFERED': '1'}
    stdout_path = tmp_path / 'stdout'
    for _ in range(2):
        with (
            stdout_path.open('w') as stdout,
            run_node_process(env=environment, stdout=stdout) as (client, _, _),
        ):
            client.process_pair()
    cache_log = stdout_path.read_text()
    assert 'data loaded' in cache_log
    assert 'data saved' not in cache_log


def test_node_starts_without_writable_cache_or_home_directory(tmp_path):
    package_directory = shutil.copytree(
        Path(stereo_proposals_ros.__file__).parent,
        tmp_path / 'stereo_proposals_ros',
        ignore=shutil.ignore_patterns('__pycache__'),
    )
    # Root ignores permissions, so regular files block the creation of the cache directories.
    subdirectories = [path for path in package_directory.rglob('*') if path.is_dir()]
    for directory in [package_directory, *subdirectories]:
        (directory / '__pycache__').touch()
    environment = {**os.environ, 'HOME': '/dev/null/home'}
    for name in ('NUMBA_CACHE_DIR', 'XDG_CACHE_HOME', 'ROS_HOME', 'ROS_LOG_DIR'):
        environment.pop(name, None)
    with run_node_process(env=environment, cwd=tmp_path) as (client, _, log_lines):
        assert READY_MESSAGE in ''.join(log_lines)
        assert_result_equals(client.process_pair(), compute_expected_proposals(camera=None))


def test_invalid_parameter_exits_with_one_error_line():
    with run_node_process('must be', {'method': 'invalid'}) as (_, process, log_lines):
        assert process.wait(EXIT_TIMEOUT_SECONDS) == 1
    assert len(log_lines) == 1
    assert 'method must be one of' in log_lines[0]


def test_stalled_subscriber_does_not_block_other_subscribers():
    def is_subscriber_suspended():
        client.process_pair()
        return ') T ' in Path(f'/proc/{subscriber.pid}/stat').read_text()

    with run_node_process() as (client, _, _):
        script = STALLED_SUBSCRIBER_SCRIPT.format(namespace=client.namespace)
        command = [sys.executable, '-c', script]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as subscriber:
            try:
                wait_until(is_subscriber_suspended, 'the subscriber to be suspended')
                # This count exceeds the depth of the publishers' and the subscriber's queues.
                for frame_index in range(40):
                    scene = create_scene(frame_index)
                    expected = compute_expected_proposals(scene.left, scene.right, camera=None)
                    assert_result_equals(client.process_pair(scene.left, scene.right), expected)
            finally:
                subscriber.kill()
