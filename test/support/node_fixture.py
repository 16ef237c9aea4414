"""Fixtures and assertions for testing the real node over DDS, in a separate namespace per test."""

import array
import itertools
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import Log
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from vision_msgs.msg import Detection2DArray

from stereo_proposals_ros import Params, Proposer
from stereo_proposals_ros.geometry.boxes import compute_iou_matrix
from stereo_proposals_ros.messages.builders import read_detections
from stereo_proposals_ros.messages.synchronizer import get_stamp_ns
from stereo_proposals_ros.ros import READY_MESSAGE
from stereo_proposals_ros.ros.node import StereoProposalsNode
from stereo_proposals_ros.ros.testing import (
    FRAME_ID,
    NodeTestClient,
    create_header,
    create_image_message,
    wait_until,
)

from support.planar_scene import CAMERA, create_camera_info_fields, create_scene

LEFT_TOPIC = 'left/image_rect'
RIGHT_TOPIC = 'right/image_rect'
STEREO_TOPICS = LEFT_TOPIC, RIGHT_TOPIC
PERIOD_NS = 10**8
LATCHED_QOS = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STARTUP_TIMEOUT_SECONDS = 300
# P[3] of the right camera, which is -fx * baseline of CAMERA.
RIGHT_TX = -30
OBJECT_DEPTH_M = 1.5

_namespace_indices = itertools.count()


def convert_to_message(image, frame_id=FRAME_ID):
    """Return an Image or CompressedImage for an array or for fields encoded by `planar_scene`."""
    if isinstance(image, np.ndarray):
        message = create_image_message(image)
    else:
        message_type = Image if 'encoding' in image else CompressedImage
        message = message_type(**{**image, 'data': array.array('B', image['data'])})
    message.header.frame_id = frame_id
    return message


def create_camera_info(*args, **overrides):
    return CameraInfo(header=create_header(0), **create_camera_info_fields(*args, **overrides))


def create_stereo_infos(left_tx=0, right_tx=RIGHT_TX, **overrides):
    """Return the left and right CameraInfo by role. The defaults describe CAMERA."""
    return {
        'left': create_camera_info(left_tx, **overrides),
        'right': create_camera_info(right_tx, **overrides),
    }


class FrameClient(NodeTestClient):
    """Publishes image pairs to the node in its namespace, and records the proposals."""

    def __init__(self, namespace=None):
        self.namespace = namespace or f'/test_{next(_namespace_indices)}'
        super().__init__(self.namespace)
        self.stamp_ns = 1000 * 10**9
        self.results = None

    def publish_pair(self, left=None, right_or_depth=None, topics=STEREO_TOPICS, stamps_ns=None):
        """Publish a pair, by default that of the default scene, and advance `stamp_ns`."""
        if left is None:
            left, right_or_depth = create_scene().left, create_scene().right
        if self.results is None:
            self.results = self.record_messages('proposals', Detection2DArray)
        self.stamp_ns += PERIOD_NS
        messages = [
            image if hasattr(image, 'header') else convert_to_message(image)
            for image in (left, right_or_depth)
        ]
        for topic, message in zip(topics, messages, strict=True):
            self.connect_publisher(topic, type(message))
        stamps_ns = stamps_ns or [self.stamp_ns] * 2
        for topic, message, stamp_ns in zip(topics, messages, stamps_ns, strict=True):
            self.publish_message(topic, message, stamp_ns)

    def process_pair(self, left=None, right_or_depth=None, topics=STEREO_TOPICS, stamps_ns=None):
        """Publish a pair and return its Detection2DArray."""
        start_index = len(self.results or ())
        self.publish_pair(left, right_or_depth, topics, stamps_ns)
        return self.wait_for_result(stamps_ns[0] if stamps_ns else self.stamp_ns, start_index)

    def wait_for_result(self, stamp_ns, start_index=0):
        def find_result():
            messages = (received.message for received in self.results[start_index:])
            return next((result for result in messages if get_stamp_ns(result) == stamp_ns), None)

        return wait_until(find_result, f'the result with stamp {stamp_ns} ns')

    def get_result_stamps_ns(self):
        return [get_stamp_ns(received.message) for received in self.results]


class NodeFixture(FrameClient):
    """A client that runs the node in this process, which starts much faster than a subprocess."""

    def __init__(self, remappings=(), camera_infos=None, **parameters):
        super().__init__()
        self._log_records = self.record_messages('/rosout', Log, LATCHED_QOS)
        self._diagnostics = None
        remap_arguments = [argument for rule in remappings for argument in ('-r', rule)]
        overrides = [Parameter(name, value=value) for name, value in parameters.items()]
        self.node_under_test = StereoProposalsNode(
            namespace=self.namespace,
            cli_args=['--ros-args', *remap_arguments],
            parameter_overrides=overrides,
        )
        self.executor.add_node(self.node_under_test)
        self.wait_for_log(READY_MESSAGE, STARTUP_TIMEOUT_SECONDS)
        self.set_camera_infos(create_stereo_infos() if camera_infos is None else camera_infos)

    def set_camera_infos(self, camera_infos):
        """Publish the CameraInfo of each role, and wait until the node has stored them."""
        for role, message in camera_infos.items():
            self.publish_message(f'{role}/camera_info', message)
        self.wait_for_camera_infos(camera_infos)

    def wait_for_camera_infos(self, camera_infos):
        stored_infos = self.node_under_test._stream.decoder.camera_infos
        wait_until(
            lambda: all(stored_infos.get(role) == info for role, info in camera_infos.items()),
            'the node to store the CameraInfo',
        )

    def find_log_lines(self, substring):
        logger_name = self.node_under_test.get_logger().name
        records = (received.message for received in self._log_records)
        return [
            record.msg
            for record in records
            if record.name == logger_name and substring in record.msg
        ]

    def wait_for_log(self, substring, timeout_seconds=60):
        """Return the node's first log line that contains `substring`."""
        description = f'{substring!r} in the log'
        return wait_until(lambda: self.find_log_lines(substring), description, timeout_seconds)[0]

    def wait_for_status(self, predicate=lambda status, metrics: True):
        """Return the next DiagnosticStatus that satisfies `predicate`, and its metrics by key."""
        if self._diagnostics is None:
            self._diagnostics = self.record_messages('/diagnostics', DiagnosticArray)
        start_index = len(self._diagnostics)
        name_prefix = f'{self.namespace[1:]}/'

        def find_status():
            for received in self._diagnostics[start_index:]:
                status = received.message.status[0]
                metrics = {item.key: item.value for item in status.values}
                if status.name.startswith(name_prefix) and predicate(status, metrics):
                    return status, metrics

        return wait_until(find_status, 'the expected diagnostic status')

    def record_output(self, topic, message_type):
        """Record an output topic, and wait until the node has discovered the subscription."""
        received_messages = self.record_messages(topic, message_type)
        outputs = self.node_under_test._outputs
        wait_until(lambda: outputs.select_active_topics((topic,)), f'{topic} to become active')
        return received_messages


@contextmanager
def run_launch_file(file_name, arguments, log_path, expected_output, **environment):
    """Run `ros2 launch` on a file in launch/. Yield once `log_path` contains `expected_output`."""
    launch_file = Path(__file__).parents[2] / 'launch' / file_name
    with (
        log_path.open('a') as log_file,
        subprocess.Popen(
            [shutil.which('ros2'), 'launch', launch_file, *arguments],
            stdout=log_file,
            stderr=log_file,
            start_new_session=True,
            env={**os.environ, 'PYTHONUNBUFFERED': '1', **environment},
        ) as process,
    ):
        try:
            wait_until(
                lambda: expected_output in log_path.read_text() or process.poll() is not None,
                f'{expected_output!r} in the log',
                STARTUP_TIMEOUT_SECONDS,
            )
            assert expected_output in log_path.read_text()
            yield
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)


def read_positions(result):
    points = [detection.results[0].pose.pose.position for detection in result.detections]
    return np.array([(point.x, point.y, point.z) for point in points]).reshape(-1, 3)


def compute_expected_proposals(left=None, right_or_depth=None, camera=CAMERA, **params):
    """Return the proposals of the Python API, by default for the default scene."""
    if left is None:
        left, right_or_depth = create_scene().left, create_scene().right
    proposer = Proposer(Params(**params))
    if right_or_depth.dtype == np.float32:
        return proposer.from_depth(left, right_or_depth, camera)
    return proposer.from_stereo(left, right_or_depth, camera)


def assert_result_equals(result, expected_proposals):
    boxes, scores = read_detections(result)
    assert len(expected_proposals) > 0
    np.testing.assert_allclose(boxes, expected_proposals.boxes, atol=1e-3)
    np.testing.assert_allclose(scores, expected_proposals.scores, atol=1e-6)
    np.testing.assert_allclose(read_positions(result), expected_proposals.positions, atol=1e-4)


def compute_ious(boxes, box):
    return compute_iou_matrix(boxes.astype(np.float32), box[None].astype(np.float32))[:, 0]


def assert_object_detected(result, scene=None, has_positions=True):
    """Assert that a box matches the object of `scene`.

    With `has_positions`, that box must be at OBJECT_DEPTH_M. Otherwise all positions must be NaN.
    """
    scene = scene or create_scene()
    boxes, _ = read_detections(result)
    positions = read_positions(result)
    ious = compute_ious(boxes, scene.box)
    best_index = ious.argmax()
    assert ious[best_index] > 0.6
    if has_positions:
        center = boxes[best_index].reshape(2, 2).mean(axis=0)
        ray = np.append((center - (160, 120)) / CAMERA.fx, 1)
        expected_position = OBJECT_DEPTH_M * ray
        np.testing.assert_allclose(positions[best_index], expected_position, rtol=0.03, atol=0.005)
    else:
        assert np.isnan(positions).all()
