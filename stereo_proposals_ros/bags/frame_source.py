"""Convert a bag's camera messages to frames, and count the messages that produce no frame."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice

import numpy as np

from stereo_proposals_ros.bags.reader import Bag, deserialize_record
from stereo_proposals_ros.bags.topic_selection import TopicSelection
from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.datasets.calibration_files import SavedCameraInfo
from stereo_proposals_ros.messages.frame_stream import FrameStream
from stereo_proposals_ros.messages.warnings import WarningThrottle
from stereo_proposals_ros.parameters.stream import StreamParams

_MAX_WARNING_COUNT = 20
# Spreads the decoder's first checks for swapped or unrectified images over different scenes.
_FRAMES_PER_CHECK = 30

_RATE_SAMPLE_COUNT = 16
_DEFAULT_FRAME_RATE_HZ = 10.0
_MIN_FRAME_RATE_HZ = 1
_MAX_FRAME_RATE_HZ = 240


class FrameSource:
    """Synchronizes and decodes the selected topics of a bag.

    `camera_infos`, unless empty, replaces the bag's CameraInfo messages. `emit_warning` is called
    once for each distinct warning.
    """

    def __init__(
        self,
        bag: Bag,
        selection: TopicSelection,
        params: StreamParams,
        camera_infos: Mapping[str, SavedCameraInfo],
        emit_warning: Callable[[str], None],
    ) -> None:
        self.stream = FrameStream(params)
        self.skipped_pair_count = 0
        self.image_count = 0  # the number of image messages read so far
        self._frame_count = 0
        self._bag = bag
        self._selection = selection
        self._throttle = WarningThrottle(emit_warning, max_warning_count=_MAX_WARNING_COUNT)
        self._info_topics = {} if camera_infos else selection.info_topics
        # The first CameraInfo is read in advance, because it is often recorded after the images.
        first_infos = {
            role: bag.read_first_message(topic) for role, topic in self._info_topics.items()
        }
        for role, camera_info in (camera_infos or first_infos).items():
            self.stream.set_camera_info(role, camera_info)

    def read_frames(self, should_stop: Callable[[], bool]) -> Iterator[tuple[Frame, int]]:
        """Yield (frame, recording time in ns of its later image) until `should_stop()` is true."""
        selection, stream = self._selection, self.stream
        image_roles = {
            selection.left: 'left',
            selection.right_or_depth: 'depth' if selection.is_depth else 'right',
        }
        for record in self._bag.read_records({*image_roles, *self._info_topics.values()}):
            if should_stop():
                return
            is_image = record.topic in image_roles
            if is_image:
                self.image_count += 1
            try:
                message = deserialize_record(record)
            except ValueError as error:
                self._throttle.report_warning(str(error))
                if is_image:
                    stream.synchronizer.unpaired_count += 1
                continue
            if not is_image:
                for role, topic in self._info_topics.items():
                    if topic == record.topic:
                        stream.set_camera_info(role, message)
                continue
            for pair in stream.add_image(image_roles[record.topic], message, record.time_ns):
                try:
                    frame = stream.decode_pair(pair)
                except ValueError as error:
                    self.report_skipped_pair(error)
                    continue
                if self._frame_count % _FRAMES_PER_CHECK == 0:
                    stream.decoder.check_stereo_pair(frame)
                self._frame_count += 1
                for warning in stream.warnings.values():
                    self._throttle.report_warning(warning)
                yield frame, pair.arrival_ns
        stream.synchronizer.clear_queues()

    def report_skipped_pair(self, error: ValueError) -> None:
        self.skipped_pair_count += 1
        self._throttle.report_warning(f'skipped a pair: {error}')

    def estimate_frame_rate_hz(self) -> float:
        """Return the recording rate of the first left images, or a default if it is undefined."""
        records = islice(self._bag.read_records([self._selection.left]), _RATE_SAMPLE_COUNT)
        times_ns = [record.time_ns for record in records]
        period_ns = np.median(np.diff(times_ns)) if len(times_ns) > 1 else 0
        if period_ns <= 0:
            return _DEFAULT_FRAME_RATE_HZ
        return round(float(np.clip(1e9 / period_ns, _MIN_FRAME_RATE_HZ, _MAX_FRAME_RATE_HZ)), 2)
