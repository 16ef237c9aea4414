"""Match frames with the messages of an external detector by stamp, with a timeout."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from vision_msgs.msg import Detection2DArray

from stereo_proposals_ros.messages.synchronizer import get_stamp_ns

type DetectionCallback = Callable[[Detection2DArray | None], None]

# This bounds memory use, because each pending frame keeps its images alive.
_MAX_PENDING_FRAME_COUNT = 32
_MAX_MESSAGE_COUNT = 2 * _MAX_PENDING_FRAME_COUNT


class PendingFrame(NamedTuple):
    stamp_ns: int
    deadline: float  # in time.monotonic() seconds
    callback: DetectionCallback


class DetectionSynchronizer:
    """Calls each frame's callback once, in order, with the detections of its stamp or with None.

    A dedicated thread waits for the detections, so the caller can process the next frame.
    """

    def __init__(self) -> None:
        self.unmatched_count = 0
        self._pending_frames: deque[PendingFrame] = deque()
        self._messages_by_stamp: dict[int, Detection2DArray] = {}
        self._is_closed = False
        self._condition = threading.Condition()
        threading.Thread(target=self._run_loop, name='detection_synchronizer', daemon=True).start()

    def add_detections(self, message: Detection2DArray) -> None:
        with self._condition:
            self._messages_by_stamp[get_stamp_ns(message)] = message
            if len(self._messages_by_stamp) > _MAX_MESSAGE_COUNT:
                oldest_stamp_ns = next(iter(self._messages_by_stamp))
                del self._messages_by_stamp[oldest_stamp_ns]
            self._condition.notify()

    def submit_frame(
        self, stamp_ns: int, timeout_seconds: float | None, callback: DetectionCallback
    ) -> None:
        """Schedule `callback` for the frame with `stamp_ns`.

        `timeout_seconds` is None if there is no external detector. The callback then runs in the
        calling thread, unless earlier frames are still pending.
        """
        with self._condition:
            if timeout_seconds is not None or self._pending_frames:
                deadline = time.monotonic() + (timeout_seconds or 0)
                self._pending_frames.append(PendingFrame(stamp_ns, deadline, callback))
                self._condition.notify()
                return
        callback(None)

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            self._condition.notify()

    def _run_loop(self) -> None:
        while frame := self._wait_for_ready_frame():
            with self._condition:
                message = self._messages_by_stamp.pop(frame.stamp_ns, None)
            self.unmatched_count += message is None
            frame.callback(message)
            # Remove the frame after its callback, so that `submit_frame` cannot reorder frames.
            with self._condition:
                self._pending_frames.popleft()

    def _wait_for_ready_frame(self) -> PendingFrame | None:
        """Block until the oldest frame is ready and return it. Return None after `close`."""
        with self._condition:
            while not self._is_closed:
                if not self._pending_frames:
                    self._condition.wait()
                    continue
                oldest_frame = self._pending_frames[0]
                remaining_seconds = oldest_frame.deadline - time.monotonic()
                # Detections for a later frame imply that the detector skipped the oldest one.
                has_detections = any(
                    frame.stamp_ns in self._messages_by_stamp for frame in self._pending_frames
                )
                is_over_capacity = len(self._pending_frames) > _MAX_PENDING_FRAME_COUNT
                if remaining_seconds <= 0 or is_over_capacity or has_detections:
                    return oldest_frame
                self._condition.wait(remaining_seconds)
            return None
