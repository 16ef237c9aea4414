"""An example subscriber that matches proposals to images by stamp and crops them for a classifier.

python3 crop_proposals.py --ros-args -r left/image_rect:=/my/left/image
"""

import contextlib
from collections import OrderedDict

import cv2
import numpy as np
import rclpy
from cv_bridge import CvBridge
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import Image
from vision_msgs.msg import BoundingBox2D, Detection2DArray

type Message = Image | Detection2DArray

MAX_CROP_COUNT = 5
CROP_SIZE = (224, 224)
# Images are buffered because their proposals arrive only after the node has computed them.
MAX_PENDING_FRAME_COUNT = 30


class ProposalCropper(Node):
    def __init__(self, **options: object) -> None:
        super().__init__('crop_proposals', **options)
        self._bridge = CvBridge()
        self._pending_frames: OrderedDict[tuple[int, int], dict[type, Message]] = OrderedDict()
        # For a best-effort camera, replace the depth of 10 with rclpy.qos.qos_profile_sensor_data.
        self.create_subscription(Image, 'left/image_rect', self._on_message, 10)
        self.create_subscription(Detection2DArray, 'proposals', self._on_message, 10)

    def classify(self, crops: np.ndarray, scores: list[float]) -> None:
        """Call your classifier here. `crops` is (N, 224, 224, 3) BGR, by descending score."""
        self.get_logger().info(f'{len(crops)} crops, highest objectness {scores[0]:.2f}')

    def _on_message(self, message: Message) -> None:
        # The proposals have the header of the left image, so the stamps are exactly equal.
        stamp = message.header.stamp.sec, message.header.stamp.nanosec
        messages_by_type = self._pending_frames.setdefault(stamp, {})
        messages_by_type[type(message)] = message
        if len(messages_by_type) == 2:
            del self._pending_frames[stamp]
            self._process_frame(messages_by_type[Image], messages_by_type[Detection2DArray])
        elif len(self._pending_frames) > MAX_PENDING_FRAME_COUNT:
            self._pending_frames.popitem(last=False)

    def _process_frame(self, image: Image, proposals: Detection2DArray) -> None:
        if detections := proposals.detections[:MAX_CROP_COUNT]:
            pixels = self._bridge.imgmsg_to_cv2(image, 'bgr8')
            crops = np.stack([crop_box(pixels, detection.bbox) for detection in detections])
            scores = [detection.results[0].hypothesis.score for detection in detections]
            self.classify(crops, scores)


def crop_box(pixels: np.ndarray, box: BoundingBox2D) -> np.ndarray:
    """Return the region of `pixels` inside `box`, resized to CROP_SIZE."""
    left = max(0, round(box.center.position.x - box.size_x / 2))
    top = max(0, round(box.center.position.y - box.size_y / 2))
    width = max(1, round(box.size_x))
    height = max(1, round(box.size_y))
    return cv2.resize(pixels[top : top + height, left : left + width], CROP_SIZE)


if __name__ == '__main__':
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(ProposalCropper())
