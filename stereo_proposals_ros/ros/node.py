"""The ROS 2 node. It synchronizes the inputs, passes them to the worker and reports its status."""

import math
import time
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from stereo_proposals_ros.messages.frame_stream import FrameStream
from stereo_proposals_ros.parameters.node import NodeParams
from stereo_proposals_ros.pipeline import Proposer
from stereo_proposals_ros.ros import READY_MESSAGE
from stereo_proposals_ros.ros.diagnostics import DiagnosticsReporter, SlidingWindowStatistics
from stereo_proposals_ros.ros.parameters import declare_parameters
from stereo_proposals_ros.ros.publishers import OutputPublishers
from stereo_proposals_ros.ros.subscriptions import InputMessage, InputSource, InputSubscriptions
from stereo_proposals_ros.ros.worker import Job, Worker

_DIAGNOSTICS_PERIOD_SECONDS = 1.0
_INPUT_TIMEOUT_SECONDS = 2.5
# This is longer because drivers and bag players advertise their topics well before they publish.
_FIRST_INPUT_TIMEOUT_SECONDS = 7.0
# The first CameraInfo may arrive shortly after the first image.
_CAMERA_INFO_GRACE_PERIOD_SECONDS = 1.0


class StereoProposalsNode(Node):
    """Publishes object proposals for stereo or depth images. `options` are passed to `Node`."""

    def __init__(self, **options: Any) -> None:
        super().__init__('stereo_proposals', **options)
        self._diagnostics = DiagnosticsReporter(self)
        self._outputs = OutputPublishers(self)
        self._inputs = InputSubscriptions(self, self._on_message)
        self._stream = FrameStream(NodeParams())
        self._worker = Worker(
            self._stream, self._outputs, self._diagnostics, self.get_logger().info
        )
        self._input_statistics = SlidingWindowStatistics()
        self._is_ready = False
        self._first_pair_time = math.inf
        self._input_timeout_start_time = math.inf
        self._previous_unmatched_count = 0
        declare_parameters(self, self._apply_params)
        # With use_sim_time, the node's own clock may never advance.
        steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(
            _DIAGNOSTICS_PERIOD_SECONDS, self._on_diagnostics_timer, clock=steady_clock
        )
        ready_condition = self.create_guard_condition(self._on_worker_ready)
        self._worker.start_thread(self._params, self._proposer, on_ready=ready_condition.trigger)

    def destroy_node(self) -> None:
        self._worker.close()
        super().destroy_node()

    def _apply_params(self, params: NodeParams) -> None:
        # This comes first, so that nothing changes if a weights or mask file is rejected.
        self._proposer = Proposer(params)
        self._params = params
        self._stream.synchronizer.params = params
        self._outputs.set_params(params)
        if self._is_ready:
            self._inputs.set_params(params)

    def _on_worker_ready(self) -> None:
        self._is_ready = True
        self._input_timeout_start_time = time.monotonic()
        self._inputs.set_params(self._params)
        self.get_logger().info(READY_MESSAGE)

    def _on_message(self, source: InputSource, message: InputMessage) -> None:
        if source.message_type is CameraInfo:
            self._stream.set_camera_info(source.role, message)
        elif source.role == 'external_detector':
            self._worker.detection_synchronizer.add_detections(message)
        else:
            self._on_image(source.role, message)

    def _on_image(self, role: str, message: Image | CompressedImage) -> None:
        for pair in self._stream.add_image(role, message, time.monotonic_ns()):
            now = time.monotonic()
            self._input_timeout_start_time = now
            self._first_pair_time = min(self._first_pair_time, now)
            job = Job(pair, self._inputs.has_external_detector, self._params, self._proposer)
            self._worker.job_queue.put_item(job)
            self._input_statistics.add_sample()
            self._inputs.message_counts.clear()

    def _on_diagnostics_timer(self) -> None:
        self._inputs.update_subscriptions()
        if self._params.enabled:
            self._diagnostics.set_persistent_warnings(self._collect_warnings())
        else:
            self._input_timeout_start_time = time.monotonic()
            self._diagnostics.set_persistent_warnings({})
        if self._diagnostics.has_subscribers():
            self._diagnostics.publish_status(self._get_state(), self._collect_metrics())

    def _get_state(self) -> str:
        if not self._is_ready:
            return 'compiling'
        return 'running' if self._params.enabled else 'paused'

    def _collect_warnings(self) -> dict[str, str]:
        now = time.monotonic()
        warnings = self._stream.warnings
        if now - self._first_pair_time < _CAMERA_INFO_GRACE_PERIOD_SECONDS:
            warnings.pop('calibration', None)
        is_starting = not self._stream.synchronizer.pair_count and self._inputs.is_camera_idle()
        timeout_seconds = _FIRST_INPUT_TIMEOUT_SECONDS if is_starting else _INPUT_TIMEOUT_SECONDS
        if now - self._input_timeout_start_time > timeout_seconds:
            warnings['input'] = self._describe_input_timeout()
        unmatched_count = self._worker.detection_synchronizer.unmatched_count
        if self._inputs.has_external_detector and unmatched_count > self._previous_unmatched_count:
            warnings['external_detector'] = (
                'some results lack external detections: no message with the stamp of the left '
                'image arrived on partner_proposals within partner_timeout_seconds'
            )
        self._previous_unmatched_count = unmatched_count
        return warnings

    def _describe_input_timeout(self) -> str:
        received_roles = {
            source.role
            for source in self._inputs.message_counts
            if source.message_type is not CameraInfo
        }
        right_or_depth_role = self._stream.right_or_depth_role
        offset_seconds = self._stream.synchronizer.offset_seconds
        topic_summary = self._inputs.describe_image_topics()
        if not {'left', right_or_depth_role} <= received_roles or offset_seconds is None:
            return f'no image pairs arrive. {topic_summary}'
        return (
            'images arrive but cannot be paired: the smallest stamp offset of '
            f'{right_or_depth_role} from left is {offset_seconds:+.4f} s. Check the camera '
            f'clocks, approximate_sync and queue_size. {topic_summary}'
        )

    def _collect_metrics(self) -> dict[str, object]:
        worker = self._worker
        return {
            'input rate (Hz)': self._input_statistics.format_rate(),
            'output rate (Hz)': worker.latency_ms.format_rate(),
            'latency (ms)': worker.latency_ms.format_median(),
            'computation (ms)': worker.computation_ms.format_median(),
            'pixels with disparity (%)': worker.format_valid_disparity_percent(),
            'calibration': self._stream.warnings.get('calibration', worker.calibration_summary),
            'pairs received': self._stream.synchronizer.pair_count,
            'results published': worker.published_count,
            'pairs dropped': worker.job_queue.dropped_count,
            'pairs skipped': worker.skipped_count,
            'images unpaired': self._stream.synchronizer.unpaired_count,
            'results without partner': worker.detection_synchronizer.unmatched_count,
        }
