"""Write results as a ROS 2 bag of the node's messages, as JSON Lines or as a video."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final, NamedTuple, Protocol

import cv2
import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.interfaces.typing import FieldDesc
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from stereo_proposals_ros import visualization
from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.core.results import DisparityMaps, Proposals, convert_to_records
from stereo_proposals_ros.messages.builders import BOX_TOPICS, OUTPUT_TOPIC_TYPES, MessageBuilder
from stereo_proposals_ros.messages.definitions import VISION_MSGS
from stereo_proposals_ros.messages.synchronizer import get_stamp_ns
from stereo_proposals_ros.parameters.stream import StreamParams
from stereo_proposals_ros.runtime.files import create_file, validate_output_paths

# Every build of OpenCV includes these codecs.
VIDEO_CODECS = {'.mp4': 'mp4v', '.mkv': 'mp4v', '.avi': 'MJPG'}

_METADATA_VERSION: Final = 8  # part of the output format in docs/bags.md


class FrameResult(NamedTuple):
    """The data that the sinks write for one frame."""

    frame: Frame
    proposals: Proposals
    disparity_maps: DisparityMaps
    time_ns: int  # the recording time of the input


class Sink(Protocol):
    def write_result(self, result: FrameResult) -> None: ...

    def close(self) -> None: ...


class MessageTypes:
    """The ROS 2 message types, including vision_msgs, without a ROS installation."""

    def __init__(self) -> None:
        self.store: Typestore = get_typestore(Stores.ROS2_JAZZY)
        for name, definition in VISION_MSGS.items():
            self.store.register(get_types_from_msg(definition, f'vision_msgs/msg/{name}'))

    def create_message(self, type_name: str) -> Any:
        """Return a message whose fields are all zero or empty."""
        _, fields = self.store.fielddefs[type_name]
        values = (self._create_default_value(descriptor) for _, descriptor in fields)
        return self.store.types[type_name](*values)

    def _create_default_value(self, descriptor: FieldDesc) -> Any:
        if descriptor[0] == Nodetype.NAME:
            return self.create_message(descriptor[1])
        if descriptor[0] == Nodetype.BASE:
            primitive_type, _ = descriptor[1]
            zero = 0.0 if 'float' in primitive_type else 0
            return {'string': '', 'bool': False}.get(primitive_type, zero)
        element, array_length = descriptor[1]
        element_count = array_length if descriptor[0] == Nodetype.ARRAY else 0
        if element[0] == Nodetype.BASE:
            primitive_type, _ = element[1]
            if primitive_type != 'string':
                return np.zeros(element_count, primitive_type)
        return [self._create_default_value(element) for _ in range(element_count)]


class BagSink:
    """Writes a ROS 2 bag in MCAP format: a directory, or one file if `path` ends in .mcap."""

    def __init__(self, path: Path, topics: Sequence[str], params: StreamParams) -> None:
        self._path = path
        self._types = MessageTypes()
        self._builder = MessageBuilder(self._types.create_message, params)
        bag_directory = path
        if path.suffix == '.mcap':
            # rosbags writes only directories, so `close` moves the file out of a temporary one.
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary_directory = tempfile.mkdtemp(prefix=f'{path.name}.', dir=path.parent)
            bag_directory = Path(temporary_directory, path.stem)
        self._writer = Writer(
            bag_directory, version=_METADATA_VERSION, storage_plugin=StoragePlugin.MCAP
        )
        self._writer.open()
        self._connections = {
            topic: self._writer.add_connection(
                f'/{topic}', OUTPUT_TOPIC_TYPES[topic], typestore=self._types.store
            )
            for topic in topics
        }

    def write_result(self, result: FrameResult) -> None:
        frame, proposals, disparity_maps, time_ns = result
        for topic, connection in self._connections.items():
            if topic in BOX_TOPICS:
                message = self._builder.build_box_message(topic, frame, proposals)
            else:
                message = self._builder.build_disparity_message(topic, frame, disparity_maps)
            if message is not None:
                data = self._types.store.serialize_cdr(message, connection.msgtype)
                self._writer.write(connection, time_ns, data)

    def close(self) -> None:
        self._writer.close()
        bag_directory = self._writer.path
        if bag_directory == self._path:
            return
        try:
            # `rename` would overwrite a file that was created while the bag was being written.
            validate_output_paths(self._path)
        except ValueError as error:
            raise ValueError(f'{error}. The bag was saved in {bag_directory}') from None
        next(bag_directory.glob('*.mcap')).rename(self._path)
        shutil.rmtree(bag_directory.parent)


class JsonLinesSink:
    """Writes one JSON object per frame."""

    def __init__(self, path: Path) -> None:
        self._file = create_file(path)

    def write_result(self, result: FrameResult) -> None:
        frame = result.frame
        frame_record = {
            'stamp_ns': get_stamp_ns(frame),
            'frame_id': frame.header.frame_id,
            'proposals': convert_to_records(result.proposals),
        }
        self._file.write(json.dumps(frame_record) + '\n')

    def close(self) -> None:
        self._file.close()


class VideoSink:
    """Writes the overlay as a video. Frames are resized to `size`, which is (width, height)."""

    def __init__(
        self, path: Path, size: tuple[int, int], frame_rate_hz: float, max_box_count: int
    ) -> None:
        self._size = size
        self._max_box_count = max_box_count
        create_file(path, 'xb').close()
        # The codecs would crop an odd width or height, so frames are padded to even dimensions.
        width, height = (length + length % 2 for length in size)
        codec = cv2.VideoWriter.fourcc(*VIDEO_CODECS[path.suffix.lower()])
        # FFmpeg would parse a relative path that contains a colon as a URL.
        self._writer = cv2.VideoWriter(str(path.absolute()), codec, frame_rate_hz, (width, height))
        if not self._writer.isOpened():
            path.unlink(missing_ok=True)
            raise ValueError(f'OpenCV cannot write {path} at {width}x{height}; try .avi')

    def write_result(self, result: FrameResult) -> None:
        frame, proposals = result.frame, result.proposals
        overlay = visualization.draw_overlay(
            frame.left, proposals.boxes, proposals.scores, proposals.positions, self._max_box_count
        )
        if frame.size != self._size:
            overlay = cv2.resize(overlay, self._size, interpolation=cv2.INTER_AREA)
        width, height = self._size
        padded = cv2.copyMakeBorder(overlay, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        self._writer.write(padded)

    def close(self) -> None:
        self._writer.release()
