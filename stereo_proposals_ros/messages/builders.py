"""Build the output messages, as instances of rclpy classes or of others with the same fields."""

import array
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from stereo_proposals_ros import visualization
from stereo_proposals_ros.core.frame import Frame, Header
from stereo_proposals_ros.core.results import DisparityMaps, Proposals
from stereo_proposals_ros.parameters.stream import StreamParams

# A message whose class is looked up by type name at run time, and so has no static type.
type DynamicMessage = Any

OUTPUT_TOPIC_TYPES = {
    'proposals': 'vision_msgs/msg/Detection2DArray',
    'proposals_3d': 'vision_msgs/msg/Detection3DArray',
    'proposals/markers': 'visualization_msgs/msg/MarkerArray',
    'proposals/overlay': 'sensor_msgs/msg/Image',
    'proposals/depth_colour': 'sensor_msgs/msg/Image',
    'disparity': 'stereo_msgs/msg/DisparityImage',
}
DISPARITY_TOPICS = ('proposals/depth_colour', 'disparity')
BOX_TOPICS = tuple(topic for topic in OUTPUT_TOPIC_TYPES if topic not in DISPARITY_TOPICS)
CLASS_ID = 'object'

# The values of CUBE and DELETEALL in visualization_msgs/Marker.
_MARKER_TYPE_CUBE = 1
_MARKER_ACTION_DELETE_ALL = 3
_MIN_MARKER_SCALE_M = 0.01  # RViz rejects a scale of zero.
_MARKER_ALPHA = 0.6
_DISPARITY_RESOLUTION_PX = 1 / 16


class MessageBuilder:
    """Builds the output messages. `params` may be replaced between messages.

    `create_message` returns a default-initialized message of the named type. Allocating a
    detection costs more than filling it, so detections are reused: a message is valid only until
    the next message of the same topic is built.
    """

    def __init__(
        self, create_message: Callable[[str], DynamicMessage], params: StreamParams
    ) -> None:
        self.params = params
        self._create_message = create_message
        self._detection_pools: dict[str, list[DynamicMessage]] = {'2D': [], '3D': []}
        self._box_builders = {
            'proposals': self._build_detections_2d,
            'proposals_3d': self._build_detections_3d,
            'proposals/markers': self._build_markers,
            'proposals/overlay': self._build_overlay,
        }

    def build_box_message(self, topic: str, frame: Frame, proposals: Proposals) -> DynamicMessage:
        """Return the message for `topic`, which is one of BOX_TOPICS."""
        return self._box_builders[topic](frame, proposals)

    def build_disparity_message(
        self, topic: str, frame: Frame, maps: DisparityMaps
    ) -> DynamicMessage | None:
        """Return the message for one of DISPARITY_TOPICS, or None if `maps` lacks its input."""
        if topic == 'proposals/depth_colour':
            image = visualization.colorize_disparity(maps.downsampled, frame.size)
            return self.build_image(image, 'bgr8', frame.header)
        if maps.full_resolution is None:
            return None
        return self._build_disparity_image(frame, maps.full_resolution)

    def build_image(self, pixels: np.ndarray, encoding: str, header: Header) -> DynamicMessage:
        """Return a sensor_msgs/Image of `pixels`, which must already be in `encoding`."""
        message = self._create_message('sensor_msgs/msg/Image')
        message.header = header
        message.encoding = encoding
        message.height, message.width = pixels.shape[:2]
        message.step = pixels[0].nbytes
        data = np.ascontiguousarray(pixels).view(np.uint8).ravel()
        if isinstance(message.data, array.array):
            # Fill the array in place, because rclpy validates every element of an assigned one.
            message.data.frombytes(data.data)
        else:
            message.data = data
        return message

    def _build_detection_array(
        self,
        dimensions: Literal['2D', '3D'],
        header: Header,
        scores: np.ndarray,
        positions: np.ndarray,
    ) -> DynamicMessage:
        """Return a Detection2DArray or Detection3DArray. The caller must set each `bbox`."""
        pool = self._detection_pools[dimensions]
        while len(pool) < len(scores):
            result = self._create_message('vision_msgs/msg/ObjectHypothesisWithPose')
            result.hypothesis.class_id = CLASS_ID
            result.pose.pose.orientation.w = 1.0
            detection = self._create_message(f'vision_msgs/msg/Detection{dimensions}')
            detection.results = [result]
            pool.append(detection)
        detections = pool[: len(scores)]
        rows = zip(detections, scores.tolist(), positions.tolist(), strict=True)
        for detection, score, position in rows:
            detection.header = header
            result = detection.results[0]
            result.hypothesis.score = score
            _set_xyz(result.pose.pose.position, position)
        message = self._create_message(f'vision_msgs/msg/Detection{dimensions}Array')
        message.header = header
        message.detections = detections
        return message

    def _build_detections_2d(self, frame: Frame, proposals: Proposals) -> DynamicMessage:
        message = self._build_detection_array(
            '2D', frame.header, proposals.scores, proposals.positions
        )
        boxes = proposals.boxes.tolist()
        for detection, (x1, y1, x2, y2) in zip(message.detections, boxes, strict=True):
            box = detection.bbox
            center = box.center.position
            center.x = (x1 + x2) / 2
            center.y = (y1 + y2) / 2
            box.size_x = x2 - x1
            box.size_y = y2 - y1
        return message

    def _build_detections_3d(self, frame: Frame, proposals: Proposals) -> DynamicMessage:
        scores, positions, sizes = _select_localized_proposals(proposals, len(proposals))
        message = self._build_detection_array('3D', frame.header, scores, positions)
        for detection, size in zip(message.detections, sizes.tolist(), strict=True):
            detection.bbox.center = detection.results[0].pose.pose
            _set_xyz(detection.bbox.size, size)
        return message

    def _build_markers(self, frame: Frame, proposals: Proposals) -> DynamicMessage:
        delete_marker = self._create_marker(frame.header)
        delete_marker.action = _MARKER_ACTION_DELETE_ALL
        markers = [delete_marker]
        scores, positions, sizes = _select_localized_proposals(proposals, self.params.drawn_boxes)
        rows = zip(scores.tolist(), positions.tolist(), sizes.tolist(), strict=True)
        for score, position, size in rows:
            marker = self._create_marker(frame.header)
            marker.ns = 'proposals'
            marker.id = len(markers)
            marker.type = _MARKER_TYPE_CUBE
            _set_xyz(marker.pose.position, position)
            _set_xyz(marker.scale, [max(extent, _MIN_MARKER_SCALE_M) for extent in size])
            marker.color.r, marker.color.g, marker.color.b = visualization.get_score_color(score)
            marker.color.a = _MARKER_ALPHA
            markers.append(marker)
        message = self._create_message(OUTPUT_TOPIC_TYPES['proposals/markers'])
        message.markers = markers
        return message

    def _create_marker(self, header: Header) -> DynamicMessage:
        marker = self._create_message('visualization_msgs/msg/Marker')
        marker.header.stamp = header.stamp
        marker.header.frame_id = self.params.marker_frame or header.frame_id
        marker.pose.orientation.w = 1.0
        return marker

    def _build_overlay(self, frame: Frame, proposals: Proposals) -> DynamicMessage:
        overlay = visualization.draw_overlay(
            frame.left,
            proposals.boxes,
            proposals.scores,
            proposals.positions,
            self.params.drawn_boxes,
        )
        return self.build_image(overlay, 'bgr8', frame.header)

    def _build_disparity_image(self, frame: Frame, disparity: np.ndarray) -> DynamicMessage:
        width, height = frame.size
        offset = frame.disparity_offset
        search_range = frame.get_disparity_search_range(self.params)
        message = self._create_message(OUTPUT_TOPIC_TYPES['disparity'])
        message.header = frame.header
        # Subtract the principal point offset from all disparities, so that depth is f * t / d.
        message.min_disparity = search_range[0] - offset
        message.max_disparity = search_range[-1] - offset
        message.delta_d = _DISPARITY_RESOLUTION_PX
        corrected = np.maximum(disparity - np.float32(offset), np.float32(message.min_disparity))
        pixels = np.nan_to_num(corrected, nan=message.min_disparity - 1)
        message.image = self.build_image(pixels, '32FC1', frame.header)
        if frame.camera:
            message.f = frame.camera.fx
            message.t = frame.camera.baseline or 0.0
        # A column is valid if at least one searched disparity maps it into the right image.
        start, stop = np.clip([search_range[0], width + search_range[-1]], 0, width).tolist()
        message.valid_window.x_offset = start
        message.valid_window.width = stop - start
        message.valid_window.height = height
        return message


def read_detections(message: DynamicMessage) -> tuple[np.ndarray, np.ndarray]:
    """Return the x1 y1 x2 y2 boxes of a Detection2DArray and the highest score of each.

    A detection without results scores 1. Detections that contain a non-finite value or have no
    area are omitted.
    """
    values = [
        (
            detection.bbox.center.position.x,
            detection.bbox.center.position.y,
            detection.bbox.size_x,
            detection.bbox.size_y,
            max((result.hypothesis.score for result in detection.results), default=1.0),
        )
        for detection in message.detections
    ]
    rows = np.array(values).reshape(-1, 5)
    centers, sizes, scores = rows[:, :2], rows[:, 2:4], rows[:, 4]
    valid_mask = np.isfinite(rows).all(axis=1) & (sizes > 0).all(axis=1)
    centers = centers[valid_mask]
    half_sizes = sizes[valid_mask] / 2
    return np.hstack([centers - half_sizes, centers + half_sizes]), scores[valid_mask]


def _select_localized_proposals(
    proposals: Proposals, max_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the scores, positions and sizes of the localized proposals in the top `max_count`."""
    finite_mask = np.isfinite(proposals.positions + proposals.sizes)[:max_count].all(axis=1)
    indices = np.flatnonzero(finite_mask)
    return proposals.scores[indices], proposals.positions[indices], proposals.sizes[indices]


def _set_xyz(vector: DynamicMessage, values: list[float]) -> None:
    vector.x, vector.y, vector.z = values
