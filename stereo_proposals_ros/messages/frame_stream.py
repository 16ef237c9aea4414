"""Convert a stream of camera messages to frames and warnings, for the node and for bags."""

from typing import NamedTuple

from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.messages.frame_decoder import FrameDecoder
from stereo_proposals_ros.messages.protocols import CameraInfoMessage, ImageMessage
from stereo_proposals_ros.messages.synchronizer import (
    LEFT_SIDE,
    RIGHT_OR_DEPTH_SIDE,
    ImageSynchronizer,
)
from stereo_proposals_ros.parameters.stream import StreamParams


class MessagePair(NamedTuple):
    """Two synchronized image messages."""

    left: ImageMessage
    right_or_depth: ImageMessage
    is_depth: bool
    arrival_ns: int  # of the later message


class FrameStream:
    """Synchronizes and decodes the messages of one camera.

    A role is 'left', 'right' or 'depth'. `add_image` and `decode_pair` may run on two threads.
    """

    def __init__(self, params: StreamParams) -> None:
        self.synchronizer: ImageSynchronizer[ImageMessage] = ImageSynchronizer(params)
        self.decoder = FrameDecoder(params)
        # The role of the latest image that was not a left image.
        self.right_or_depth_role = 'right'

    @property
    def warnings(self) -> dict[str, str]:
        """The current warning of each category, about pairs that can still be processed."""
        pairing_warning = self.synchronizer.warning
        return self.decoder.warnings | ({'pairing': pairing_warning} if pairing_warning else {})

    def set_camera_info(self, role: str, message: CameraInfoMessage | None) -> None:
        """Set the CameraInfo for subsequent frames. None means that `role` has none."""
        if message is None:
            self.decoder.camera_infos.pop(role, None)
        else:
            self.decoder.camera_infos[role] = message

    def add_image(self, role: str, message: ImageMessage, arrival_ns: int) -> list[MessagePair]:
        """Queue an image message and return the pairs that it completes."""
        if role not in ('left', self.right_or_depth_role):
            self.right_or_depth_role = role
            self.synchronizer.clear_queue(RIGHT_OR_DEPTH_SIDE)
        side = LEFT_SIDE if role == 'left' else RIGHT_OR_DEPTH_SIDE
        return [
            MessagePair(
                left.message,
                right_or_depth.message,
                is_depth=self.right_or_depth_role == 'depth',
                arrival_ns=max(left.times.arrival_ns, right_or_depth.times.arrival_ns),
            )
            for left, right_or_depth in self.synchronizer.add_message(side, message, arrival_ns)
        ]

    def decode_pair(self, pair: MessagePair) -> Frame:
        """Return the pair as a frame, or raise a ValueError that names the cause."""
        return self.decoder.decode_frame(pair.left, pair.right_or_depth, pair.is_depth)
