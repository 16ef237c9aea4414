"""A client that publishes the node's inputs and records its outputs, for tests and benchmarks."""

import array
import atexit
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import rclpy
from rcl_interfaces.msg import SetParametersResult
from rcl_interfaces.srv import SetParameters
from rclpy.client import Client
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from stereo_proposals_ros.geometry.camera import Camera
from stereo_proposals_ros.parameters.schema import ParameterValue

FRAME_ID = 'left_optical'
# This allows for compiling without a cache on a slow, loaded machine.
_STARTUP_TIMEOUT_SECONDS = 300.0
_POLL_INTERVAL_SECONDS = 0.005
_MIN_DOMAIN_ID = 20
_DOMAIN_ID_COUNT = 80
# Indices into the fields of /proc/PID/stat that follow the command name.
_USER_TICKS_INDEX = 11
_SYSTEM_TICKS_INDEX = 12
_RESIDENT_PAGES_INDEX = 21
# Localhost-only discovery adds a loopback UDP transport to this profile.
_SHARED_MEMORY_PROFILE = """\
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors><transport_descriptor>
    <transport_id>memory</transport_id><type>SHM</type><segment_size>{size}</segment_size>
    <port_queue_capacity>4096</port_queue_capacity>
  </transport_descriptor></transport_descriptors>
  <participant profile_name="shared_memory" is_default_profile="true"><rtps>
    <userTransports><transport_id>memory</transport_id></userTransports>
  </rtps></participant>
</profiles>
"""


def restrict_dds_to_localhost(shared_memory_megabytes: int = 16) -> None:
    """Restrict this process and its children to localhost and a domain ID derived from the PID.

    Call this before `rclpy.init`. `shared_memory_megabytes` is the size of the Fast DDS shared
    memory segment. 0 keeps the default of 0.5 MB, with which fragments of larger images are lost
    and retransmitted seconds later.
    """
    os.environ['ROS_DOMAIN_ID'] = str(_MIN_DOMAIN_ID + os.getpid() % _DOMAIN_ID_COUNT)
    os.environ['ROS_AUTOMATIC_DISCOVERY_RANGE'] = 'LOCALHOST'
    for name in (
        'ROS_STATIC_PEERS',
        'ROS_DISCOVERY_SERVER',
        'FASTRTPS_DEFAULT_PROFILES_FILE',
        'FASTDDS_DEFAULT_PROFILES_FILE',
    ):
        os.environ.pop(name, None)
    if shared_memory_megabytes:
        file_descriptor, profile_path = tempfile.mkstemp('.xml')
        atexit.register(os.remove, profile_path)
        with open(file_descriptor, 'w') as file:
            file.write(_SHARED_MEMORY_PROFILE.format(size=shared_memory_megabytes * 2**20))
        # Kilted renamed the variable and logs a warning if the former name is set.
        prefix = 'FASTRTPS' if os.environ.get('ROS_DISTRO') == 'jazzy' else 'FASTDDS'
        os.environ[f'{prefix}_DEFAULT_PROFILES_FILE'] = profile_path


def wait_until[Value](
    condition: Callable[[], Value | None], description: str, timeout_seconds: float = 60.0
) -> Value:
    """Poll `condition` and return its first truthy result, or raise a TimeoutError."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f'timed out after {timeout_seconds:g} s waiting for {description}')
        time.sleep(_POLL_INTERVAL_SECONDS)
    return value


@contextmanager
def start_node_process(
    parameters: Mapping[str, ParameterValue] | None = None,
    namespace: str = '/',
    **popen_options: Any,
) -> Iterator[subprocess.Popen]:
    """Run the node in a subprocess, and terminate it when the context exits."""
    command = [sys.executable, '-m', 'stereo_proposals_ros.ros.main']
    command += ['--ros-args', '-r', f'__ns:={namespace}']
    for name, value in (parameters or {}).items():
        command += ['-p', f'{name}:={value}']
    with subprocess.Popen(command, **popen_options) as process:
        try:
            yield process
        finally:
            process.terminate()


def get_process_usage(pid: int) -> tuple[float, float]:
    """Return the resident memory in megabytes and the CPU time in seconds of process `pid`."""
    fields = Path(f'/proc/{pid}/stat').read_text().rpartition(')')[2].split()
    resident_bytes = int(fields[_RESIDENT_PAGES_INDEX]) * os.sysconf('SC_PAGE_SIZE')
    cpu_ticks = int(fields[_USER_TICKS_INDEX]) + int(fields[_SYSTEM_TICKS_INDEX])
    return resident_bytes / 1e6, cpu_ticks / os.sysconf('SC_CLK_TCK')


def create_header(stamp_ns: int, frame_id: str = FRAME_ID) -> Header:
    header = Header(frame_id=frame_id)
    header.stamp.sec, header.stamp.nanosec = divmod(stamp_ns, 10**9)
    return header


def create_image_message(pixels: np.ndarray, encoding: str = '') -> Image:
    """Return an Image with a zero stamp. By default, `encoding` is inferred from `pixels`."""
    return Image(
        header=create_header(0),
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding or _infer_encoding(pixels),
        step=pixels[0].nbytes,
        data=array.array('B', pixels.tobytes()),
    )


def _infer_encoding(pixels: np.ndarray) -> str:
    if pixels.dtype == np.float32:
        return '32FC1'
    return 'mono8' if pixels.ndim == 2 else 'bgr8'


def create_camera_infos(camera: Camera, width: int, height: int) -> tuple[CameraInfo, CameraInfo]:
    """Return the left and right CameraInfo of a rectified pair."""

    def create_camera_info(cx: float, tx: float) -> CameraInfo:
        p = np.array([[camera.fx, 0, cx, tx], [0, camera.fy, camera.cy, 0], [0, 0, 1, 0]])
        return CameraInfo(
            header=create_header(0),
            width=width,
            height=height,
            distortion_model='plumb_bob',
            d=[0.0] * 5,
            k=p[:, :3].ravel(),
            r=np.eye(3).ravel(),
            p=p.ravel(),
        )

    right_cx = camera.cx - camera.disparity_offset
    right_tx = -camera.fx * (camera.baseline or 0)
    return create_camera_info(camera.cx, 0), create_camera_info(right_cx, right_tx)


class ReceivedMessage[Message](NamedTuple):
    message: Message
    arrival_time: float  # in time.monotonic() seconds


class NodeTestClient:
    """A node that publishes and subscribes. A background thread spins it until `close`."""

    def __init__(self, namespace: str = '/') -> None:
        self.node = rclpy.create_node(
            'test_client', namespace=namespace, start_parameter_services=False
        )
        self.publishers: dict[str, Publisher] = {}
        self._parameter_client: Client = self.node.create_client(
            SetParameters, 'stereo_proposals/set_parameters'
        )
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self._is_closed = False
        self._wake_condition = self.node.create_guard_condition(lambda: None)
        self._thread = threading.Thread(target=self._spin_executor, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop the thread and destroy every node in `executor`."""
        self._is_closed = True
        self._wake_condition.trigger()
        self._thread.join()
        for node in self.executor.get_nodes():
            node.destroy_node()

    def connect_publisher(
        self, topic: str, message_type: type, qos: QoSProfile | int = 10
    ) -> Publisher:
        """Return the publisher of `topic`. On first use, create it and wait for a subscriber."""
        if topic not in self.publishers:
            self.publishers[topic] = self.node.create_publisher(message_type, topic, qos)
            wait_until(self.publishers[topic].get_subscription_count, f'a subscriber to {topic}')
        return self.publishers[topic]

    def publish_message(
        self,
        topic: str,
        message: Image | CompressedImage | CameraInfo | Detection2DArray,
        stamp_ns: int | None = None,
    ) -> None:
        """Publish `message`, after overwriting its stamp if `stamp_ns` is given."""
        if stamp_ns is not None:
            message.header = create_header(stamp_ns, message.header.frame_id)
        self.connect_publisher(topic, type(message)).publish(message)

    def publish_camera_infos(self, camera: Camera, width: int, height: int) -> None:
        left_info, right_info = create_camera_infos(camera, width, height)
        self.publish_message('left/camera_info', left_info)
        if camera.baseline:
            self.publish_message('right/camera_info', right_info)

    def subscribe_to_topic(
        self, topic: str, message_type: type, callback: Callable, qos: QoSProfile | int = 100
    ) -> None:
        """Subscribe to `topic` and wait until it has a publisher."""
        self.node.create_subscription(message_type, topic, callback, qos)
        resolved_topic = self.node.resolve_topic_name(topic)
        wait_until(lambda: self.node.count_publishers(resolved_topic), f'a publisher of {topic}')

    def record_messages[Message](
        self, topic: str, message_type: type[Message], qos: QoSProfile | int = 100
    ) -> list[ReceivedMessage[Message]]:
        """Subscribe to `topic` and return a list to which each received message is appended."""
        received_messages: list[ReceivedMessage[Message]] = []

        def on_message(message: Message) -> None:
            received_messages.append(ReceivedMessage(message, time.monotonic()))

        self.subscribe_to_topic(topic, message_type, on_message, qos)
        return received_messages

    def set_parameter(self, name: str, value: ParameterValue | None) -> SetParametersResult:
        """Set a parameter of the stereo_proposals node and wait for the result."""
        wait_until(self._parameter_client.service_is_ready, "the node's parameter service")
        parameter = Parameter(name, value=value).to_parameter_msg()
        future = self._parameter_client.call_async(SetParameters.Request(parameters=[parameter]))
        response = wait_until(future.result, f'the response to setting {name}')
        return response.results[0]

    def _spin_executor(self) -> None:
        while not self._is_closed:
            self.executor.spin_once()


@contextmanager
def start_node_with_client(
    parameters: Mapping[str, ParameterValue] | None = None,
    namespace: str = '/',
    **popen_options: Any,
) -> Iterator[tuple[NodeTestClient, subprocess.Popen]]:
    """Run the node in a subprocess. Once it has subscribed, yield a client and the process."""
    with (
        start_node_process(parameters, namespace, **popen_options) as process,
        closing(NodeTestClient(namespace)) as client,
    ):
        left_topic = client.node.resolve_topic_name('left/image_rect')
        wait_until(
            lambda: client.node.count_subscribers(left_topic) or process.poll() is not None,
            'the node to start',
            _STARTUP_TIMEOUT_SECONDS,
        )
        if process.returncode is not None:
            raise ChildProcessError(f'the node exited with code {process.returncode}')
        yield client, process


def iterate_at_rate(count: int, rate_hz: float) -> Iterator[int]:
    """Yield the indices 0 to `count` - 1 at `rate_hz`, without accumulating drift."""
    start_time = time.monotonic()
    for index in range(count):
        time.sleep(max(0.0, start_time + index / rate_hz - time.monotonic()))
        yield index


class FrameImages(Protocol):
    """A left image with either its right image or its registered depth."""

    @property
    def left(self) -> np.ndarray: ...
    @property
    def right(self) -> np.ndarray | None: ...
    @property
    def depth(self) -> np.ndarray | None: ...


def create_frame_messages(frame: FrameImages) -> dict[str, Image]:
    """Return the two Image messages of `frame`, keyed by input topic."""
    messages = {'left/image_rect': create_image_message(frame.left)}
    if frame.right is not None:
        messages['right/image_rect'] = create_image_message(frame.right)
    elif frame.depth is not None:
        messages['depth'] = create_image_message(frame.depth)
    else:
        raise ValueError('frame.right and frame.depth are both None; provide one of them')
    return messages
