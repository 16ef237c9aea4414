"""Measure the node's latency from publishing a stereo pair to receiving its proposals.

    scripts/env python benchmarks/live_node.py [DATASET] --size 1242x375 --rate 30

The results are printed as JSON.
"""

import argparse
import json
import queue
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.serialization import deserialize_message
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from stereo_proposals_ros import Camera, Params, Proposer
from stereo_proposals_ros.datasets import sample_pair
from stereo_proposals_ros.datasets.kitti import Dataset
from stereo_proposals_ros.ros import testing

IMAGE_TOPICS = 'left/image_rect', 'right/image_rect'
MAX_DISTINCT_PAIR_COUNT = 20
WARM_UP_FRAME_COUNT = 5
LIBRARY_FRAME_COUNT = 60
RESULT_QUEUE_DEPTH = 100
RESULT_TIMEOUT_SECONDS = 120
# While DDS connects the topics, a pair is published again if it has no result after this time.
RETRY_TIMEOUT_SECONDS = 0.5
# At a fixed rate, a result that arrives this long after the last pair is counted as lost.
DRAIN_TIMEOUT_SECONDS = 0.5
IDLE_MEASUREMENT_SECONDS = 2
MIN_SHARED_MEMORY_MB = 16
SHARED_MEMORY_PAIR_COUNT = 3

type StereoPair = tuple[np.ndarray, np.ndarray]


class ResultTiming(NamedTuple):
    """The timing of one message on `proposals`."""

    stamp_ns: int
    arrival_time: float  # time.monotonic()
    latency_seconds: float


class BenchmarkClient:
    """Publishes stereo pairs to a running node, in a cycle, and times its results."""

    def __init__(
        self,
        test_client: testing.NodeTestClient,
        node_pid: int,
        pairs: list[StereoPair],
        camera: Camera | None,
    ) -> None:
        self.test_client = test_client
        self.node_pid = node_pid
        self.image_messages = [list(map(testing.create_image_message, pair)) for pair in pairs]
        self._publish_times: dict[int, float] = {}
        self._results: queue.Queue[tuple[bytes, float]] = queue.Queue()
        # Results stay serialized: deserialization is the consumer's cost, and would compete with
        # the node for CPU time.
        test_client.node.create_subscription(
            Detection2DArray,
            'proposals',
            lambda data: self._results.put((data, time.monotonic())),
            RESULT_QUEUE_DEPTH,
            raw=True,
        )
        self._diagnostics = test_client.record_messages('/diagnostics', DiagnosticArray)
        for topic in IMAGE_TOPICS:
            test_client.connect_publisher(topic, Image)
        if camera:
            height, width = pairs[0][0].shape[:2]
            test_client.publish_camera_infos(camera, width, height)
        self._wait_for_connection()
        self.measure_sequential_latencies(WARM_UP_FRAME_COUNT)

    def publish_pair(self, index: int, stamp_ns: int | None = None) -> int:
        """Publish pair `index` and return its stamp, which defaults to the current time."""
        stamp_ns = stamp_ns or time.time_ns()
        self._publish_times[stamp_ns] = time.monotonic()
        messages = self.image_messages[index % len(self.image_messages)]
        for topic, message in zip(IMAGE_TOPICS, messages, strict=True):
            self.test_client.publish_message(topic, message, stamp_ns)
        return stamp_ns

    def receive_result(self, timeout_seconds: float) -> ResultTiming:
        """Return the timing of the next result, or raise `queue.Empty` after the timeout."""
        data, arrival_time = self._results.get(timeout=timeout_seconds)
        # The message begins with its header, so the rest need not be deserialized.
        stamp = deserialize_message(data, Header).stamp
        stamp_ns = stamp.sec * 10**9 + stamp.nanosec
        return ResultTiming(stamp_ns, arrival_time, arrival_time - self._publish_times[stamp_ns])

    def receive_pending_results(self) -> list[ResultTiming]:
        return [self.receive_result(0) for _ in range(self._results.qsize())]

    def measure_sequential_latencies(self, frame_count: int) -> list[float]:
        """Return latencies in seconds. Each pair is published after the previous result."""
        return [
            self._wait_for_result(self.publish_pair(index)).latency_seconds
            for index in range(frame_count)
        ]

    def measure_latencies_at_rate(self, frame_count: int, rate_hz: float) -> list[float]:
        """Return the latency in seconds of each pair that gets a result."""
        start_ns = last_stamp_ns = time.time_ns()
        for index in testing.iterate_at_rate(frame_count, rate_hz):
            last_stamp_ns = self.publish_pair(index, start_ns + round(index * 1e9 / rate_hz))
        deadline = time.monotonic() + DRAIN_TIMEOUT_SECONDS
        results: list[ResultTiming] = []
        with suppress(queue.Empty):
            while not results or results[-1].stamp_ns != last_stamp_ns:
                results.append(self.receive_result(max(deadline - time.monotonic(), 0)))
        return [result.latency_seconds for result in results]

    def get_diagnostic_value(self, key: str) -> float:
        """Return the latest nonempty value of `key` on /diagnostics, and wait if there is none."""

        def list_values() -> list[float]:
            return [
                float(item.value)
                for received in self._diagnostics
                for item in received.message.status[0].values
                if item.key == key and item.value
            ]

        return testing.wait_until(list_values, f'the diagnostic value {key!r}')[-1]

    def _wait_for_connection(self) -> None:
        """Publish until a result arrives, which shows that the node has matched the subscriber."""

        def has_round_trip() -> bool:
            self.publish_pair(0)
            try:
                self.receive_result(RETRY_TIMEOUT_SECONDS)
            except queue.Empty:
                return False
            return True

        testing.wait_until(has_round_trip, 'the first result', RESULT_TIMEOUT_SECONDS)

    def _wait_for_result(self, stamp_ns: int) -> ResultTiming:
        """Return the timing of the result with `stamp_ns`, and discard earlier results."""
        while True:
            result = self.receive_result(RESULT_TIMEOUT_SECONDS)
            if result.stamp_ns == stamp_ns:
                return result


@contextmanager
def start_benchmark_client(
    pairs: list[StereoPair],
    camera: Camera | None,
    parameters: Mapping[str, str | int],
    use_default_dds: bool = False,
) -> Iterator[BenchmarkClient]:
    """Start DDS, the node and a client for one measurement."""
    pair_mb = sum(image.nbytes for image in pairs[0]) / 2**20
    shared_memory_mb = max(MIN_SHARED_MEMORY_MB, round(SHARED_MEMORY_PAIR_COUNT * pair_mb))
    testing.restrict_dds_to_localhost(0 if use_default_dds else shared_memory_mb)
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        with testing.start_node_with_client(dict(parameters)) as (test_client, process):
            yield BenchmarkClient(test_client, process.pid, pairs, camera)
    finally:
        rclpy.shutdown()


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'dataset_directory',
        nargs='?',
        type=Path,
        metavar='DATASET',
        help="stereo frames in the KITTI layout (default: scikit-image's sample pair)",
    )
    parser.add_argument('--size', default='1242x375', help='resize the images to WIDTHxHEIGHT')


def read_pairs(args: argparse.Namespace) -> tuple[list[StereoPair], Camera | None]:
    """Return the dataset's first pairs and its camera, both scaled to `--size`."""
    dataset = Dataset(args.dataset_directory) if args.dataset_directory else [sample_pair()]
    samples = list(islice(dataset, MAX_DISTINCT_PAIR_COUNT))
    width, height = map(int, args.size.split('x'))
    scale_x = width / samples[0].left.shape[1]
    scale_y = height / samples[0].left.shape[0]
    if camera := samples[0].camera:
        camera = replace(
            camera,
            fx=camera.fx * scale_x,
            cx=camera.cx * scale_x,
            fy=camera.fy * scale_y,
            cy=camera.cy * scale_y,
            disparity_offset=camera.disparity_offset * scale_x,
        )
    pairs = [
        (cv2.resize(sample.left, (width, height)), cv2.resize(sample.right, (width, height)))
        for sample in samples
    ]
    return pairs, camera


def summarize_durations_ms(seconds: list[float]) -> dict[str, float | None]:
    """Return the median and the 99th percentile of `seconds`, or None for both if it is empty."""
    return {
        name: round(1000 * float(np.percentile(seconds, percentile)), 1) if seconds else None
        for name, percentile in (('median', 50), ('p99', 99))
    }


def measure_library_durations(
    pairs: list[StereoPair], camera: Camera | None, params: Params, rate_hz: float
) -> list[float]:
    """Time the library at the node's input rate, since idle time makes the CPU caches cold."""
    proposer = Proposer(params)
    proposer.warm_up()
    cv2.setNumThreads(params.threads)
    seconds = []
    for index in testing.iterate_at_rate(LIBRARY_FRAME_COUNT, rate_hz or float('inf')):
        start_time = time.monotonic()
        proposer.from_stereo(*pairs[index % len(pairs)], camera)
        seconds.append(time.monotonic() - start_time)
    return seconds[WARM_UP_FRAME_COUNT:]


def measure_idle_usage(pid: int) -> tuple[float, float]:
    """Return the resident memory in MB and the CPU load in 0..1 of a process without input."""
    resident_mb, start_cpu_seconds = testing.get_process_usage(pid)
    time.sleep(IDLE_MEASUREMENT_SECONDS)
    _, end_cpu_seconds = testing.get_process_usage(pid)
    return resident_mb, (end_cpu_seconds - start_cpu_seconds) / IDLE_MEASUREMENT_SECONDS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_input_arguments(parser)
    parser.add_argument('--method', default=Params.method)
    parser.add_argument('--boxes', type=int, default=Params.max_proposals)
    parser.add_argument('--threads', type=int, default=Params.threads)
    parser.add_argument(
        '--rate', type=float, default=30, help='pairs per second; 0 waits for each result'
    )
    parser.add_argument('--frames', type=int, default=300)
    parser.add_argument(
        '--plain-dds', action='store_true', help="keep Fast DDS's default 0.5 MB of shared memory"
    )
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    pairs, camera = read_pairs(args)
    parameters = {'method': args.method, 'max_proposals': args.boxes, 'threads': args.threads}
    library_durations = measure_library_durations(pairs, camera, Params(**parameters), args.rate)
    with start_benchmark_client(pairs, camera, parameters, args.plain_dds) as client:
        if args.rate:
            latencies = client.measure_latencies_at_rate(args.frames, args.rate)
        else:
            latencies = client.measure_sequential_latencies(args.frames)
        node_latency_ms = client.get_diagnostic_value('latency (ms)')
        resident_mb, idle_cpu_load = measure_idle_usage(client.node_pid)
    report = {
        'size': args.size,
        **parameters,
        'rate_hz': args.rate,
        'pairs': args.frames,
        'results': len(latencies),
        'publish_to_receive_ms': summarize_durations_ms(latencies),
        'arrival_to_publication_ms': node_latency_ms,
        'library_ms': summarize_durations_ms(library_durations),
        'resident_mb': round(resident_mb),
        'idle_cpu_percent': round(100 * idle_cpu_load, 1),
    }
    print(json.dumps(report, indent=2))


if __name__ == '__main__':
    main()
