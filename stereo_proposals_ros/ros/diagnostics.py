"""Report the node's warnings and metrics in the log and on /diagnostics."""

import statistics
import threading
import time
from collections import deque

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from stereo_proposals_ros.messages.warnings import WarningThrottle, strip_numbers

_MIN_LOG_INTERVAL_SECONDS = 10.0  # between two warnings with the same cause
_TRANSIENT_WARNING_SECONDS = 3.0  # how long a transient warning remains in the status
_WINDOW_SECONDS = 3.0
_MAX_SAMPLE_COUNT = 1000
_QUEUE_DEPTH = 10
# Warnings in these categories mean missing or incorrect results, so they set the level to ERROR.
_ERROR_CATEGORIES = {'input', 'stereo_pair', 'skipped'}


class SlidingWindowStatistics:
    """Statistics of recent samples. One thread may add samples while another reads."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, float]] = deque(maxlen=_MAX_SAMPLE_COUNT)

    def add_sample(self, value: float = 0.0) -> None:
        self._samples.append((time.monotonic(), value))

    def format_rate(self) -> str:
        """Return the number of samples per second."""
        times = [sample_time for sample_time, _ in self._get_recent_samples()]
        duration = times[-1] - times[0] if times else 0
        rate_hz = (len(times) - 1) / duration if duration else len(times) / _WINDOW_SECONDS
        return f'{rate_hz:.1f}'

    def format_median(self) -> str:
        """Return the median value, or an empty string if the window has no samples."""
        values = [value for _, value in self._get_recent_samples()]
        return f'{statistics.median(values):.1f}' if values else ''

    def _get_recent_samples(self) -> list[tuple[float, float]]:
        """Return the (time, value) samples of the last _WINDOW_SECONDS."""
        start_time = time.monotonic() - _WINDOW_SECONDS
        samples = self._samples.copy()
        return [(sample_time, value) for sample_time, value in samples if sample_time > start_time]


class DiagnosticsReporter:
    """Logs each warning when it first occurs, and publishes the active ones with the metrics."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, '/diagnostics', _QUEUE_DEPTH)
        self._persistent_warnings: dict[str, str] = {}
        self._transient_warnings: dict[str, tuple[float, str]] = {}  # expiry time and message
        self._throttle = WarningThrottle(node.get_logger().warning, _MIN_LOG_INTERVAL_SECONDS)
        self._lock = threading.Lock()

    def set_persistent_warnings(self, warnings: dict[str, str]) -> None:
        """Replace the persistent warnings. `warnings` maps each category to its message."""
        with self._lock:
            for category, message in warnings.items():
                previous_message = self._persistent_warnings.get(category, '')
                if strip_numbers(message) != strip_numbers(previous_message):
                    self._throttle.report_warning(message)
            self._persistent_warnings = warnings

    def report_transient_warning(self, category: str, message: str) -> None:
        """Report a warning about a single frame."""
        with self._lock:
            expiry_time = time.monotonic() + _TRANSIENT_WARNING_SECONDS
            self._transient_warnings[category] = expiry_time, message
            self._throttle.report_warning(message)

    def has_subscribers(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def publish_status(self, state: str, metrics: dict[str, object]) -> None:
        """Publish `metrics`. The status message is the active warnings, or `state` if none."""
        warnings = self._get_active_warnings()
        if _ERROR_CATEGORIES & warnings.keys():
            level = DiagnosticStatus.ERROR
        elif warnings:
            level = DiagnosticStatus.WARN
        else:
            level = DiagnosticStatus.OK
        status = DiagnosticStatus(
            level=level,
            name=f'{self._node.get_fully_qualified_name().lstrip("/")}: status',
            message='; '.join(warnings.values()) or state,
            hardware_id='none',
            values=[KeyValue(key=key, value=str(value)) for key, value in metrics.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def _get_active_warnings(self) -> dict[str, str]:
        with self._lock:
            now = time.monotonic()
            return self._persistent_warnings | {
                category: message
                for category, (expiry_time, message) in self._transient_warnings.items()
                if expiry_time > now
            }
