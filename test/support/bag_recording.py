"""Write test bags with the messages that camera drivers publish."""

from contextlib import contextmanager
from functools import cache

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

ZED_TOPICS = '/zed/zed_node/left/image_rect_color', '/zed/zed_node/right/image_rect_color'
REALSENSE_TOPICS = '/camera/camera/infra1/image_rect_raw', '/camera/camera/infra2/image_rect_raw'
FRAME_ID = 'left_optical'
START_NS = 1_700_000_000 * 10**9
PERIOD_NS = 10**8

_get_cached_typestore = cache(get_typestore)


class BagRecorder:
    """Writes camera messages to an open rosbags writer."""

    def __init__(self, writer, is_ros1):
        self._writer = writer
        self._is_ros1 = is_ros1
        self._connections = {}
        self._store = _get_cached_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)

    def write_image(self, topic, stamp_ns, pixels, frame_id=FRAME_ID, encoding=None, time_ns=None):
        """Write an Image or, if `topic` ends in /compressed, a PNG CompressedImage.

        `time_ns` is the recording time, and defaults to `stamp_ns`.
        """
        if topic.endswith('/compressed'):
            type_name = 'CompressedImage'
            fields = {'format': 'png', 'data': cv2.imencode('.png', pixels)[1].ravel()}
        else:
            type_name = 'Image'
            fields = {
                'height': pixels.shape[0],
                'width': pixels.shape[1],
                'is_bigendian': 0,
                'encoding': encoding or _infer_encoding(pixels),
                'step': pixels[0].nbytes,
                'data': np.ascontiguousarray(pixels).view('u1').ravel(),
            }
        self._write_message(topic, type_name, stamp_ns, frame_id, fields, time_ns)

    def write_camera_info(self, image_topic, stamp_ns, camera, image_shape, is_right=False):
        """Write a CameraInfo on the camera_info sibling of `image_topic`."""
        p = np.array([[camera.fx, 0, camera.cx, 0], [0, camera.fy, camera.cy, 0], [0, 0, 1, 0]])
        if is_right:
            p[0, 2:] = camera.cx - camera.disparity_offset, -camera.fx * camera.baseline
        matrices = {
            'd': np.zeros(5),
            'k': p[:, :3].ravel(),
            'r': np.eye(3).ravel(),
            'p': p.ravel(),
        }
        if self._is_ros1:
            matrices = {name.upper(): matrix for name, matrix in matrices.items()}
        fields = {
            'height': image_shape[0],
            'width': image_shape[1],
            'distortion_model': 'plumb_bob',
            'binning_x': 0,
            'binning_y': 0,
            'roi': self._store.types['sensor_msgs/msg/RegionOfInterest'](0, 0, 0, 0, False),
            **matrices,
        }
        namespace = image_topic.removesuffix('/compressed').rpartition('/')[0]
        self._write_message(f'{namespace}/camera_info', 'CameraInfo', stamp_ns, FRAME_ID, fields)

    def write_stereo_pairs(self, topics, pairs, camera=None, first_index=0):
        """Write one pair per PERIOD_NS. With `camera`, a CameraInfo follows each image."""
        for index, pair in enumerate(pairs, first_index):
            stamp_ns = START_NS + index * PERIOD_NS
            for topic, image, is_right in zip(topics, pair, (False, True), strict=True):
                self.write_image(topic, stamp_ns, image)
                if camera:
                    self.write_camera_info(topic, stamp_ns + 1, camera, image.shape, is_right)

    def _write_message(self, topic, type_name, stamp_ns, frame_id, fields, time_ns=None):
        store = self._store
        message_type = f'sensor_msgs/msg/{type_name}'
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, message_type, typestore=store
            )
        stamp = store.types['builtin_interfaces/msg/Time'](*divmod(stamp_ns, 10**9))
        ros1_fields = {'seq': 0} if self._is_ros1 else {}
        header = store.types['std_msgs/msg/Header'](stamp=stamp, frame_id=frame_id, **ros1_fields)
        serialize = store.serialize_ros1 if self._is_ros1 else store.serialize_cdr
        data = serialize(store.types[message_type](header=header, **fields), message_type)
        self._writer.write(self._connections[topic], time_ns or stamp_ns, data)


@contextmanager
def record_bag(path, storage='mcap', compression=None):
    """Yield a `BagRecorder` for a new bag at `path`.

    `storage` is mcap, sqlite3 or ros1. `compression` is the name of a rosbag2 compression mode or,
    for ROS 1, of a compression format.
    """
    if storage == 'ros1':
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        storage_plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag2.Writer(path, version=9, storage_plugin=storage_plugin)
        if compression:
            writer.set_compression(
                rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD
            )
    with writer:
        yield BagRecorder(writer, is_ros1=storage == 'ros1')


def _infer_encoding(pixels):
    if pixels.ndim == 3:
        return 'bgr8'
    return {'uint16': '16UC1', 'float32': '32FC1'}.get(pixels.dtype.name, 'mono8')
