"""Run the node under a stress load, print JSON, and exit with status 1 if a check fails.

    scripts/env python benchmarks/soak.py [DATASET] --seconds 600

Pairs arrive at twice the node's maximum rate, with periodically restarting stamps, one malformed
frame per second, a stalled subscriber and parameter changes.
"""

import argparse
import itertools
import json
import signal
import subprocess
import sys
import threading
import time
from typing import NamedTuple

import numpy as np
from live_node import (
    IMAGE_TOPICS,
    BenchmarkClient,
    add_input_arguments,
    read_pairs,
    start_benchmark_client,
    summarize_durations_ms,
)
from sensor_msgs.msg import Image

from stereo_proposals_ros.ros import testing

OVERLOAD_FACTOR = 2
# The frames from which the node's computation time, and thus the input rate, is estimated.
RATE_ESTIMATION_FRAME_COUNT = 150
MEMORY_WARM_UP_SECONDS = 60
MIN_DURATION_SECONDS = MEMORY_WARM_UP_SECONDS + 5
STAMP_PERIOD_SECONDS = 20
MAX_RESULT_GAP_SECONDS = 2.0
MAX_MEMORY_RATIO = 1.05
MAX_LATENCY_PER_COMPUTATION = 3
PARAMETER_CHANGE_INTERVAL_SECONDS = 2
PARAMETER_CHANGES = [
    ('max_proposals', 50),
    ('min_score', 0.05),
    ('max_range', 40.0),
    ('max_proposals', 100),
    ('min_score', 0.0),
    ('max_range', 0.0),
    ('max_proposals', -1),  # the node rejects this value
]
DIAGNOSTIC_KEYS = 'computation (ms)', 'pairs dropped', 'pairs skipped'
# Prints one line per result.
SUBSCRIBER_SCRIPT = """
import rclpy, vision_msgs.msg
rclpy.init()
node = rclpy.create_node('stalled_subscriber')
node.create_subscription(vision_msgs.msg.Detection2DArray, 'proposals', lambda _: print(), 1)
rclpy.spin(node)
"""


class StressResult(NamedTuple):
    """The measurements of `run_stress_load`."""

    duration_seconds: int
    pair_count: int
    latencies: list[float]  # in seconds
    max_gap_seconds: float  # between consecutive results
    min_resident_mb: float
    max_resident_mb: float


def create_malformed_images() -> list[Image]:
    """Return images with truncated data, an unsupported encoding and a mismatched size."""
    truncated, unsupported, undersized = (
        testing.create_image_message(np.zeros((64, 64), np.uint8)) for _ in range(3)
    )
    truncated.height = 128
    unsupported.encoding = 'hsv8'
    return [truncated, unsupported, undersized]


def change_parameters(client: BenchmarkClient, stop_event: threading.Event) -> None:
    for name, value in itertools.cycle(PARAMETER_CHANGES):
        if stop_event.wait(PARAMETER_CHANGE_INTERVAL_SECONDS):
            return
        client.test_client.set_parameter(name, value)


def suspend_subscriber(client: BenchmarkClient, subscriber: subprocess.Popen[bytes]) -> None:
    """Publish pairs until `subscriber` has received a result, then suspend its process."""
    testing.wait_until(
        lambda: client.test_client.node.count_subscribers('/proposals') == 2,
        'the subscriber process',
    )
    client.measure_sequential_latencies(RATE_ESTIMATION_FRAME_COUNT)
    assert subscriber.stdout is not None
    subscriber.stdout.readline()
    subscriber.send_signal(signal.SIGSTOP)


def run_stress_load(client: BenchmarkClient, seconds: float, rate_hz: float) -> StressResult:
    malformed_images = itertools.cycle(create_malformed_images())
    pair_count = round(seconds * rate_hz)
    pairs_per_second = round(rate_hz)
    pairs_per_period = round(rate_hz * STAMP_PERIOD_SECONDS)
    results, resident_mb = [], []
    start_time = time.monotonic()
    for index in testing.iterate_at_rate(pair_count, rate_hz):
        stamp_ns = round((1 + index % pairs_per_period) * 1e9 / rate_hz)
        if index % pairs_per_second:
            client.publish_pair(index, stamp_ns)
        else:
            images = client.image_messages[0][0], next(malformed_images)
            for topic, image in zip(IMAGE_TOPICS, images, strict=True):
                client.test_client.publish_message(topic, image, stamp_ns)
            if time.monotonic() - start_time > MEMORY_WARM_UP_SECONDS:
                resident_mb.append(testing.get_process_usage(client.node_pid)[0])
        # Results are read before their stamps recur and overwrite the publication times.
        results += client.receive_pending_results()
    end_time = time.monotonic()
    gaps = np.diff([start_time, *(result.arrival_time for result in results), end_time])
    return StressResult(
        duration_seconds=round(end_time - start_time),
        pair_count=pair_count,
        latencies=[result.latency_seconds for result in results],
        max_gap_seconds=round(float(gaps.max()), 2),
        min_resident_mb=round(min(resident_mb), 1),
        max_resident_mb=round(max(resident_mb), 1),
    )


def evaluate_checks(result: StressResult, computation_ms: float) -> dict[str, bool]:
    # The latency starts at publication, so it is an upper bound of the latency inside the node.
    p99_ms = summarize_durations_ms(result.latencies)['p99']
    max_latency_ms = MAX_LATENCY_PER_COMPUTATION * computation_ms
    max_resident_mb = MAX_MEMORY_RATIO * result.min_resident_mb
    return {
        'no stall': result.max_gap_seconds < MAX_RESULT_GAP_SECONDS,
        'memory flat within 5%': result.max_resident_mb <= max_resident_mb,
        '99% within three computations': p99_ms is not None and p99_ms <= max_latency_ms,
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_input_arguments(parser)
    parser.add_argument('--seconds', type=float, default=600, help='the duration (default: 600)')
    args = parser.parse_args()
    if args.seconds < MIN_DURATION_SECONDS:
        parser.error(
            f'--seconds must be at least {MIN_DURATION_SECONDS}, not {args.seconds:g}: memory is '
            f'measured only after {MEMORY_WARM_UP_SECONDS} s'
        )
    return args


def main() -> int:
    args = parse_arguments()
    pairs, camera = read_pairs(args)
    subscriber_command = [sys.executable, '-u', '-c', SUBSCRIBER_SCRIPT]
    with (
        start_benchmark_client(pairs, camera, parameters={}) as client,
        subprocess.Popen(subscriber_command, stdout=subprocess.PIPE) as subscriber,
    ):
        stop_event = threading.Event()
        try:
            suspend_subscriber(client, subscriber)
            rate_hz = OVERLOAD_FACTOR * 1000 / client.get_diagnostic_value('computation (ms)')
            parameter_thread = threading.Thread(
                target=change_parameters, args=(client, stop_event), daemon=True
            )
            parameter_thread.start()
            result = run_stress_load(client, args.seconds, rate_hz)
        finally:
            stop_event.set()
            subscriber.kill()
        diagnostics = {key: client.get_diagnostic_value(key) for key in DIAGNOSTIC_KEYS}
    checks = evaluate_checks(result, diagnostics['computation (ms)'])
    report = {
        'rate_hz': round(rate_hz, 1),
        'seconds': result.duration_seconds,
        'pairs': result.pair_count,
        'results': len(result.latencies),
        'longest_gap_s': result.max_gap_seconds,
        'publish_to_receive_ms': summarize_durations_ms(result.latencies),
        'resident_mb': [result.min_resident_mb, result.max_resident_mb],
        **diagnostics,
        'checks': checks,
    }
    print(json.dumps(report, indent=2))
    return int(not all(checks.values()))


if __name__ == '__main__':
    sys.exit(main())
