"""Suppress repeated warnings."""

import math
import re
import time
from collections.abc import Callable


class WarningThrottle:
    """Passes a warning to `emit` at most once per `repeat_interval_seconds`.

    Warnings that differ only in their numbers count as one. While `max_warning_count` distinct
    warnings are within their interval, new ones are dropped. The class is not thread-safe.
    """

    def __init__(
        self,
        emit: Callable[[str], object],
        repeat_interval_seconds: float = math.inf,
        max_warning_count: float = math.inf,
    ) -> None:
        self._emit = emit
        self._repeat_interval_seconds = repeat_interval_seconds
        self._max_warning_count = max_warning_count
        self._expiry_times: dict[str, float] = {}

    def report_warning(self, message: str) -> None:
        now, key = time.monotonic(), strip_numbers(message)
        self._expiry_times = {
            other_key: expiry_time
            for other_key, expiry_time in self._expiry_times.items()
            if expiry_time > now
        }
        if key not in self._expiry_times and len(self._expiry_times) < self._max_warning_count:
            self._expiry_times[key] = now + self._repeat_interval_seconds
            self._emit(message)


def strip_numbers(message: str) -> str:
    """Return `message` without its numbers, which vary between frames with the same cause."""
    return re.sub(r'[-+]?\d[\d.]*', '', message)
