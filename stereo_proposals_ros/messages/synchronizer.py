"""Approximate-time synchronization of two image topics."""

import math
from collections import deque
from typing import NamedTuple

from stereo_proposals_ros.messages.protocols import StampedMessage
from stereo_proposals_ros.parameters.stream import StreamParams

LEFT_SIDE = 0
RIGHT_OR_DEPTH_SIDE = 1

_NS_PER_SECOND = 10**9
# The tolerance is capped until enough intervals are measured, because the first one or two may
# span dropped frames.
_MAX_INITIAL_TOLERANCE_NS = _NS_PER_SECOND // 100
_MIN_INTERVAL_COUNT = 4
_MAX_INTERVAL_COUNT = 64
# Dropped frames only lengthen the intervals between stamps, so a low quantile estimates the frame
# period. Arrival times jitter in both directions, so the median is used for them.
_STAMP_INTERVAL_QUANTILE = 1 / 8
_ARRIVAL_INTERVAL_QUANTILE = 1 / 2
# The default tolerances, in frame periods.
_STAMP_TOLERANCE_PERIODS = 0.49
_ARRIVAL_TOLERANCE_PERIODS = 0.75


def get_stamp_ns(message: StampedMessage) -> int:
    stamp = message.header.stamp
    return int(stamp.sec) * _NS_PER_SECOND + int(stamp.nanosec)


class MessageTimes(NamedTuple):
    """The header stamp of a message and the time at which it arrived."""

    stamp_ns: int
    arrival_ns: int

    def get_offset_ns(self, reference: 'MessageTimes') -> int:
        """Return the time since `reference`: by stamp, or by arrival if both stamps are zero."""
        if self.stamp_ns or reference.stamp_ns:
            return self.stamp_ns - reference.stamp_ns
        return self.arrival_ns - reference.arrival_ns


class QueuedMessage[Message](NamedTuple):
    times: MessageTimes
    message: Message


type QueuedPair[Message] = tuple[QueuedMessage[Message], QueuedMessage[Message]]


class ImageSynchronizer[Message: StampedMessage]:
    """Pairs each message with at most one message of the other side, in order of arrival.

    It reads no clock and evicts messages by arrival order rather than by stamp, so time may jump
    forward or backward. `params` may be replaced at any time.
    """

    def __init__(self, params: StreamParams) -> None:
        self.params = params
        self.pair_count = 0
        self.unpaired_count = 0
        # The right or depth time minus the left time, for the latest nearest candidates.
        self.offset_seconds: float | None = None
        # The next two lists are indexed by side.
        self._queues: list[list[QueuedMessage[Message]]] = [[], []]
        self._previous_times: list[MessageTimes | None] = [None, None]
        self._intervals_ns: deque[int] = deque(maxlen=_MAX_INTERVAL_COUNT)
        self._is_unstamped = False

    def add_message(
        self, side: int, message: Message, arrival_ns: int
    ) -> list[QueuedPair[Message]]:
        """Queue `message` and return the pairs that it completes, each with the left one first.

        `side` is LEFT_SIDE or RIGHT_OR_DEPTH_SIDE. `arrival_ns` may come from any monotonic
        clock, and is used for pairing when the stamps are zero.
        """
        times = MessageTimes(get_stamp_ns(message), arrival_ns)
        self._record_interval(side, times)
        queue = self._queues[side]
        queue.append(QueuedMessage(times, message))
        pairs = self._pop_pairs()
        while len(queue) > self.params.queue_size:
            del queue[0]
            self.unpaired_count += 1
        return pairs

    def clear_queues(self) -> None:
        """Discard all queued messages and count them as unpaired."""
        self.clear_queue(LEFT_SIDE)
        self.clear_queue(RIGHT_OR_DEPTH_SIDE)

    def clear_queue(self, side: int) -> None:
        """Discard the queued messages of `side` and count them as unpaired."""
        self.unpaired_count += len(self._queues[side])
        self._queues[side].clear()

    @property
    def warning(self) -> str | None:
        """The reason why messages may be paired incorrectly, or None."""
        if self._is_unstamped:
            return (
                'header.stamp is zero, so images are paired by arrival time, which is inexact: '
                'configure the camera driver to set header.stamp'
            )
        tolerance_seconds = self.params.approximate_sync_tolerance_seconds
        period_seconds = self._estimate_period_ns() / _NS_PER_SECOND
        if self.params.approximate_sync and tolerance_seconds > period_seconds / 2:
            return (
                f'approximate_sync_tolerance_seconds ({tolerance_seconds:g}) is over half the '
                'frame period, so a dropped image can cause incorrect pairs: set it to 0'
            )
        return None

    def _record_interval(self, side: int, times: MessageTimes) -> None:
        previous_times = self._previous_times[side]
        self._previous_times[side] = times
        if previous_times is None:
            return
        # One zero stamp may be the first frame of a simulation. Two in a row mean unset stamps.
        is_unstamped = not (times.stamp_ns or previous_times.stamp_ns)
        if is_unstamped != self._is_unstamped:
            self._is_unstamped = is_unstamped
            self._intervals_ns.clear()
        if (interval_ns := times.get_offset_ns(previous_times)) > 0:
            self._intervals_ns.append(interval_ns)

    def _estimate_period_ns(self) -> float:
        if not self._intervals_ns:
            return math.inf
        quantile = _ARRIVAL_INTERVAL_QUANTILE if self._is_unstamped else _STAMP_INTERVAL_QUANTILE
        intervals_ns = sorted(self._intervals_ns)
        return intervals_ns[int(quantile * len(intervals_ns))]

    def _compute_stamp_tolerance_ns(self, period_ns: float) -> float:
        if not self.params.approximate_sync:
            return 0
        if self.params.approximate_sync_tolerance_seconds:
            return self.params.approximate_sync_tolerance_seconds * _NS_PER_SECOND
        tolerance_ns = _STAMP_TOLERANCE_PERIODS * period_ns
        if len(self._intervals_ns) < _MIN_INTERVAL_COUNT:
            return min(tolerance_ns, _MAX_INITIAL_TOLERANCE_NS)
        return tolerance_ns

    def _pop_pairs(self) -> list[QueuedPair[Message]]:
        """Remove and return the pairs of mutually nearest messages within the tolerance."""
        left_queue, candidate_queue = self._queues
        period_ns = self._estimate_period_ns()
        stamp_tolerance_ns = self._compute_stamp_tolerance_ns(period_ns)
        arrival_tolerance_ns = _ARRIVAL_TOLERANCE_PERIODS * period_ns
        pairs = []
        # The offset to the nearest candidate, for each left message that was skipped.
        skipped_offsets_ns: list[int] = []
        while len(skipped_offsets_ns) < len(left_queue) and candidate_queue:
            left_index = len(skipped_offsets_ns)
            left = left_queue[left_index]
            offsets_ns = [queued.times.get_offset_ns(left.times) for queued in candidate_queue]
            offset_ns = min(offsets_ns, key=abs)
            candidate_index = offsets_ns.index(offset_ns)
            candidate = candidate_queue[candidate_index]
            has_stamp = left.times.stamp_ns or candidate.times.stamp_ns
            tolerance_ns = stamp_tolerance_ns if has_stamp else arrival_tolerance_ns
            if abs(offset_ns) > tolerance_ns or any(
                abs(candidate.times.get_offset_ns(later_left.times)) < abs(offset_ns)
                for later_left in left_queue[left_index + 1 :]
            ):
                skipped_offsets_ns.append(offset_ns)
                continue
            pairs.append((left, candidate))
            self.offset_seconds = offset_ns / _NS_PER_SECOND
            self.pair_count += 1
            # Earlier messages have no match, and pairing them later would reorder the frames.
            self.unpaired_count += left_index + candidate_index
            del left_queue[: left_index + 1]
            del candidate_queue[: candidate_index + 1]
            skipped_offsets_ns.clear()
        if skipped_offsets_ns:
            self.offset_seconds = min(skipped_offsets_ns, key=abs) / _NS_PER_SECOND
        return pairs
