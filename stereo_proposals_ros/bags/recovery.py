"""Sequential scanners for bag files whose index is missing or truncated.

A recording ends that way after a power loss or on a full disk, and rosbags rejects such files.
Each scanner yields the complete records, then raises an exception if the file ends prematurely.
"""

import io
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader
from rosbags.rosbag1.reader import Header, RecordType, decompressors, read_bytes, read_uint32


class Record(NamedTuple):
    """One serialized message."""

    topic: str
    message_type: str  # in ROS 2 notation, such as sensor_msgs/msg/Image
    time_ns: int
    data: bytes
    is_ros1: bool = False


type Scanner = Callable[[Path], Iterator[Record]]


def scan_mcap(path: Path) -> Iterator[Record]:
    message_types: dict[int, str] = {}
    channels: dict[int, Channel] = {}
    with path.open('rb') as file:
        for record in StreamReader(file, validate_crcs=True).records:
            if isinstance(record, Schema):
                message_types[record.id] = _normalize_type_name(record.name)
            elif isinstance(record, Channel):
                channels[record.id] = record
            elif isinstance(record, Message):
                channel = channels[record.channel_id]
                yield Record(
                    channel.topic,
                    message_types.get(channel.schema_id, ''),
                    record.log_time,
                    record.data,
                    is_ros1=channel.message_encoding == 'ros1',
                )


def scan_sqlite(path: Path) -> Iterator[Record]:
    with closing(sqlite3.connect(f'{path.resolve().as_uri()}?immutable=1', uri=True)) as database:
        # Without this pragma, SQLite rejects a file that is shorter than its header states.
        database.execute('PRAGMA writable_schema=ON')
        topics = {row[0]: row[1:] for row in database.execute('SELECT id, name, type FROM topics')}
        query = 'SELECT topic_id, timestamp, data FROM messages ORDER BY id'
        for topic_id, time_ns, data in database.execute(query):
            topic, message_type = topics[topic_id]
            yield Record(topic, message_type, time_ns, data)


def scan_ros1(path: Path) -> Iterator[Record]:
    with path.open('rb') as file:
        if file.readline(20) != b'#ROSBAG V2.0\n':
            raise ValueError(f'{path} is not a ROS 1 bag')
        yield from _scan_ros1_records(file, path.stat().st_size, connections={})
    # A file is scanned only if its index is incomplete, so the end is always premature.
    raise EOFError


def _scan_ros1_records(
    stream: BinaryIO, stream_size: int, connections: dict[int, tuple[str, str]]
) -> Iterator[Record]:
    """Yield the messages in `stream`. `connections` collects (topic, message type) by ID."""
    while stream.tell() < stream_size:
        header = Header.read(stream)
        record_type = header.get_uint8('op')
        data_size = read_uint32(stream)
        if record_type == RecordType.CONNECTION:
            message_type = _parse_connection_type(read_bytes(stream, data_size))
            connections[header.get_uint32('conn')] = header.get_string('topic'), message_type
        elif record_type == RecordType.MSGDATA:
            topic, message_type = connections[header.get_uint32('conn')]
            data = read_bytes(stream, data_size)
            yield Record(topic, message_type, header.get_time('time'), data, is_ros1=True)
        elif record_type != RecordType.CHUNK:
            read_bytes(stream, data_size)
        elif (compression := header.get_string('compression')) != 'none':
            chunk = decompressors[compression](read_bytes(stream, data_size))
            yield from _scan_ros1_records(io.BytesIO(chunk), len(chunk), connections)
        # The records of an uncompressed chunk follow its header, so the loop reads them next.
        # This also works if the recorder never wrote the chunk's size.


def _parse_connection_type(data: bytes) -> str:
    """Return the message type in a connection record's data, a header without a length prefix."""
    header = Header.read(io.BytesIO(len(data).to_bytes(4, 'little') + data))
    return _normalize_type_name(header.get_string('type'))


def _normalize_type_name(type_name: str) -> str:
    """Convert a ROS 1 type name, package/Type, to ROS 2 notation, package/msg/Type."""
    return type_name.replace('/', '/msg/') if type_name.count('/') == 1 else type_name
