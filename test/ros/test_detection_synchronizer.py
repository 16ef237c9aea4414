"""DetectionSynchronizer, without a running node."""

import queue
from contextlib import closing
from functools import partial

from vision_msgs.msg import Detection2DArray

from stereo_proposals_ros.ros.detection_synchronizer import DetectionSynchronizer
from stereo_proposals_ros.ros.testing import create_header


def test_oldest_frames_are_released_when_more_than_32_are_pending():
    callback_calls = queue.Queue()

    def record_call(stamp_ns, message):
        callback_calls.put((stamp_ns, message))

    with closing(DetectionSynchronizer()) as synchronizer:
        for stamp_ns in range(40):
            callback = partial(record_call, stamp_ns)
            synchronizer.submit_frame(stamp_ns, timeout_seconds=1000, callback=callback)
        for stamp_ns in range(8):
            assert callback_calls.get(timeout=60) == (stamp_ns, None)
        detections = Detection2DArray(header=create_header(8))
        synchronizer.add_detections(detections)
        assert callback_calls.get(timeout=60) == (8, detections)
