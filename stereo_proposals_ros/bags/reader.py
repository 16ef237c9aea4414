"""Read a ROS 1 or ROS 2 bag, including the readable part of a truncated or corrupt one."""

import tempfile
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from contextlib import ExitStack, closing
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import zstandard
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from stereo_proposals_ros.bags import recovery
from stereo_proposals_ros.bags.recovery import Record
from stereo_proposals_ros.datasets.text_parsing import get_natural_sort_key, parse_yaml, read_text

_SCANNERS_BY_SUFFIX: dict[str, recovery.Scanner] = {
    '.mcap': recovery.scan_mcap,
    '.db3': recovery.scan_sqlite,
    '.bag': recovery.scan_ros1,
    '.active': recovery.scan_ros1,
}
_MAX_FIRST_MESSAGE_ATTEMPTS = 10

# One type store per wire format is sufficient, because the camera message types never changed.
_get_cached_typestore = cache(get_typestore)


class TopicInfo(NamedTuple):
    message_type: str
    message_count: int


class _BagFile(NamedTuple):
    """One storage file of a bag."""

    path: Path
    uncompressed_path: Path  # `path` itself, or a temporary decompressed copy
    reader: rosbag1.Reader | rosbag2.Reader | None  # None if the file must be scanned


class Bag:
    """A bag's topics and messages.

    `read_errors` has a message for each file that could not be read completely. The readers of
    the three formats and their decompressors raise undocumented exception types on invalid data,
    so any exception from them is recorded as a read error.
    """

    def __init__(self, path: Path) -> None:
        self.read_errors: dict[Path, str] = {}
        self._exit_stack = ExitStack()
        self._files: list[_BagFile] = []
        message_counts: Counter[tuple[str, str]] = Counter()
        for file_path in _list_storage_files(path):
            if not file_path.exists():
                self.read_errors[file_path] = f'{file_path} is missing'
                continue
            file = self._open_file(file_path)
            self._files.append(file)
            if file.reader is None:
                records = self._read_file(file)
                message_counts.update((record.topic, record.message_type) for record in records)
            else:
                for connection in file.reader.connections:
                    message_counts[connection.topic, connection.msgtype] += connection.msgcount
        self.topics = {
            topic: TopicInfo(message_type, count)
            for (topic, message_type), count in message_counts.items()
            if count
        }
        if self.read_errors and not self.topics:
            self.close()
            raise ValueError(f'{path} is not a bag, or is truncated before its first message')

    def close(self) -> None:
        self._exit_stack.close()

    def read_records(self, topics: Collection[str]) -> Generator[Record, None, None]:
        """Yield the serialized messages of `topics` in recording order."""
        for file in self._files:
            for record in self._read_file(file, topics):
                if record.topic in topics:
                    yield record

    def read_first_message(self, topic: str) -> Any:
        """Return the first valid message among the first few on `topic`, or None."""
        with closing(self.read_records([topic])) as records:
            for record in islice(records, _MAX_FIRST_MESSAGE_ATTEMPTS):
                try:
                    return deserialize_record(record)
                except ValueError:
                    continue
        return None

    def _open_file(self, path: Path) -> _BagFile:
        # Raise OSError here, so that an inaccessible file is not reported as corrupt.
        path.open('rb').close()
        uncompressed_path = self._decompress_file(path) if path.suffix == '.zstd' else path
        is_ros1 = _SCANNERS_BY_SUFFIX[uncompressed_path.suffix] is recovery.scan_ros1
        try:
            reader = (rosbag1.Reader if is_ros1 else rosbag2.Reader)(uncompressed_path)
            self._exit_stack.enter_context(reader)
        except Exception:
            return _BagFile(path, uncompressed_path, reader=None)
        return _BagFile(path, uncompressed_path, reader)

    def _decompress_file(self, path: Path) -> Path:
        """Undo rosbag2's per-file compression, up to the first error, into a temporary file."""
        directory = self._exit_stack.enter_context(tempfile.TemporaryDirectory())
        uncompressed_path = Path(directory, path.stem)
        with path.open('rb') as source, uncompressed_path.open('wb') as target:
            try:
                zstandard.ZstdDecompressor().copy_stream(source, target)
            except zstandard.ZstdError as error:
                self.read_errors[path] = f'{path} is corrupt ({error})'
        return uncompressed_path

    def _read_file(self, file: _BagFile, topics: Collection[str] = ()) -> Iterator[Record]:
        """Yield the records of `topics`, or all records if the file must be scanned."""
        path, uncompressed_path, reader = file
        try:
            if reader is None:
                yield from _SCANNERS_BY_SUFFIX[uncompressed_path.suffix](uncompressed_path)
            else:
                yield from _read_indexed_records(reader, topics)
        except Exception as error:
            cause = f'corrupt ({error})' if reader else 'truncated, or was never closed'
            self.read_errors.setdefault(path, f'{path} is {cause}')


def deserialize_record(record: Record) -> Any:
    """Return the message in `record`, with ROS 2 field names."""
    store = _get_cached_typestore(Stores.ROS1_NOETIC if record.is_ros1 else Stores.ROS2_JAZZY)
    try:
        deserialize = store.deserialize_ros1 if record.is_ros1 else store.deserialize_cdr
        # rosbag2 declares per-message compression only in metadata.yaml, which may be missing.
        # No CDR message starts with the zstd magic number.
        is_compressed = not record.is_ros1 and record.data[:4] == zstandard.FRAME_HEADER
        data = zstandard.decompress(record.data) if is_compressed else record.data
        message: Any = deserialize(data, record.message_type)
    except Exception:
        raise ValueError(
            f'cannot deserialize a message on {record.topic} as {record.message_type}'
        ) from None
    if record.is_ros1 and record.message_type.endswith('/CameraInfo'):
        message.d, message.k, message.r, message.p = message.D, message.K, message.R, message.P
    return message


def _read_indexed_records(
    reader: rosbag1.Reader | rosbag2.Reader, topics: Collection[str]
) -> Iterator[Record]:
    connections = [connection for connection in reader.connections if connection.topic in topics]
    # rosbags treats an empty connection list as a request for all topics.
    if not connections:
        return
    is_ros1 = isinstance(reader, rosbag1.Reader)
    for connection, time_ns, data in reader.messages(connections):
        yield Record(connection.topic, connection.msgtype, time_ns, data, is_ros1)


def _list_storage_files(path: Path) -> list[Path]:
    """Return the files of a bag. They are opened individually, so metadata.yaml is optional."""
    if path.name == 'metadata.yaml':
        path = path.parent
    if not path.is_dir():
        path.stat()  # raises OSError if the path does not exist
        if _get_storage_suffix(path) not in _SCANNERS_BY_SUFFIX:
            raise ValueError(f'{path} is not a bag directory or a .mcap, .db3 or .bag file')
        return [path]
    relative_paths = _read_metadata(path / 'metadata.yaml').get('relative_file_paths', ())
    listed_files = [path / Path(relative_path).name for relative_path in relative_paths]
    if any(file.exists() for file in listed_files) and all(
        _get_storage_suffix(file) in _SCANNERS_BY_SUFFIX for file in listed_files
    ):
        return listed_files
    # A recorder that is killed during compression leaves the original and a partial .zstd copy.
    storage_files = [
        file
        for file in path.glob('[!.]*')
        if _get_storage_suffix(file) in ('.mcap', '.db3')
        and not (file.suffix == '.zstd' and file.with_suffix('').exists())
    ]
    if not storage_files:
        raise ValueError(
            f'{path} contains no .mcap or .db3 file; for a ROS 1 bag, pass the .bag file'
        )
    return sorted(storage_files, key=lambda file: get_natural_sort_key(file.name))


def _get_storage_suffix(path: Path) -> str:
    return Path(path.name.removesuffix('.zstd')).suffix


def _read_metadata(path: Path) -> dict[str, Any]:
    """Return the bag information in metadata.yaml, or {} if the file is missing or incomplete."""
    try:
        documents: list[Any] = list(parse_yaml(read_text(path), path))
        return dict(documents[0]['rosbag2_bagfile_information'])
    except (FileNotFoundError, LookupError, TypeError, ValueError):
        return {}
