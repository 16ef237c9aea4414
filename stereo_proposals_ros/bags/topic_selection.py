"""Select the camera topics of a bag, or list the candidates if the selection is ambiguous."""

import argparse
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from stereo_proposals_ros.bags.reader import Bag
from stereo_proposals_ros.messages.topics import get_camera_info_topic, strip_transport_suffix
from stereo_proposals_ros.parameters.node import NodeParams

_IMAGE_TYPE = 'sensor_msgs/msg/Image'
_COMPRESSED_IMAGE_TYPE = 'sensor_msgs/msg/CompressedImage'
_CAMERA_INFO_TYPE = 'sensor_msgs/msg/CameraInfo'
_DEPTH_ENCODINGS = ('16UC1', '32FC1', '64FC1')

# Each entry is a pattern in a left image topic and its replacement in the right image topic.
_LEFT_TO_RIGHT_SUBSTITUTIONS = [
    (re.compile(r'(?<![a-z])left'), 'right'),
    (re.compile(r'Left'), 'Right'),
    (re.compile(r'(?<=infra)1'), '2'),  # RealSense
    (re.compile(r'(?<=fisheye)1'), '2'),  # RealSense T265
    (re.compile(r'(?<=cam)0(?!\d)'), '1'),  # EuRoC
    (re.compile(r'(?:(?<=image_)|(?<=image_0))0(?!\d)'), '1'),  # KITTI grayscale
    (re.compile(r'(?:(?<=image_)|(?<=image_0))2(?!\d)'), '3'),  # KITTI color
]
# Matches the parts of a topic name that distinguish the image variants of one camera.
_VARIANT_PATTERN = re.compile(r'colou?r|gr[ae]y|mono|rgb|rect(?:ified)?|raw')


class _TopicPair(NamedTuple):
    left: str
    right_or_depth: str


@dataclass(frozen=True)
class TopicSelection:
    left: str
    right_or_depth: str
    is_depth: bool
    info_topics: dict[str, str]  # the available CameraInfo topics, keyed by role


def select_topics(bag: Bag, args: argparse.Namespace, params: NodeParams) -> TopicSelection:
    """Return the topics that the flags in `args` specify, and infer the remaining ones."""
    image_topics = sorted(_list_topics(bag, _IMAGE_TYPE, _COMPRESSED_IMAGE_TYPE))
    if not image_topics:
        raise ValueError(
            'the bag has no Image or CompressedImage topic; its topics are: '
            f'{_format_topic_list(bag.topics)}'
        )
    left, right, depth = (
        _resolve_topic(name, image_topics) for name in (args.left, args.right, args.depth)
    )
    if left and left in (right, depth):
        raise ValueError(f'{left} is specified for both images: pass two different topics')
    requested_pair = _TopicPair(left, right or depth)
    if all(requested_pair):
        pair, is_depth = requested_pair, bool(depth)
    else:
        pair, is_depth = _find_image_topics(
            bag,
            image_topics,
            requested_pair,
            params,
            allow_stereo=not depth and (bool(right) or params.input != 'depth'),
            allow_depth=not right and (bool(depth) or params.input != 'stereo'),
        )

    available_info_topics = _list_topics(bag, _CAMERA_INFO_TYPE)
    info_topics = {}
    for role, image_topic in zip(('left', 'depth' if is_depth else 'right'), pair, strict=True):
        requested_topic = _resolve_topic(getattr(args, f'{role}_info'), available_info_topics)
        if info_topic := requested_topic or _find_info_topic(image_topic, available_info_topics):
            info_topics[role] = info_topic
    return TopicSelection(pair.left, pair.right_or_depth, is_depth, info_topics)


def _list_topics(bag: Bag, *message_types: str) -> list[str]:
    return [topic for topic, info in bag.topics.items() if info.message_type in message_types]


def _find_image_topics(
    bag: Bag,
    image_topics: list[str],
    requested_pair: _TopicPair,
    params: NodeParams,
    allow_stereo: bool,
    allow_depth: bool,
) -> tuple[_TopicPair, bool]:
    """Return (pair, is_depth), preferring stereo. '' in `requested_pair` matches any topic."""

    def matches_request(pair: _TopicPair) -> bool:
        return all(
            requested in ('', topic) for requested, topic in zip(requested_pair, pair, strict=True)
        )

    def compute_priority(pair: _TopicPair) -> tuple[bool, ...]:
        """Return a sort key whose criteria are in descending order of importance."""
        left_name = pair.left.lower()
        left_type = bag.topics[pair.left].message_type
        return (
            ('rect' in left_name) != params.rectify,
            'raw' in left_name or not params.rectify,
            _VARIANT_PATTERN.findall(pair.left) == _VARIANT_PATTERN.findall(pair.right_or_depth),
            not re.search('gr[ae]y|mono|infra|image_0?0', left_name),
            bool(re.search('colou?r', left_name)),
            (left_type == _COMPRESSED_IMAGE_TYPE) == (params.image_transport == 'compressed'),
            bag.topics[pair.right_or_depth].message_type == left_type,
        )

    if allow_stereo:
        camera_keys = {
            pair: camera_key
            for pair, camera_key in _find_stereo_pairs(image_topics)
            if matches_request(pair)
        }
        if camera_keys:
            return _select_best_pair(camera_keys, compute_priority, '--right'), False
    if allow_depth:
        camera_keys = _find_depth_pairs(bag, image_topics, requested_pair)
        if camera_keys:
            return _select_best_pair(camera_keys, compute_priority, '--depth'), True
    raise ValueError(
        'found neither a stereo pair nor an image with depth. Pass --left TOPIC and '
        f'--right TOPIC or --depth TOPIC, selected from: {_format_topic_list(image_topics)}'
    )


def _find_stereo_pairs(image_topics: list[str]) -> Iterator[tuple[_TopicPair, str]]:
    """Yield (pair, camera key) for the topic pairs whose names differ only in the side."""
    candidates = [topic for topic in image_topics if not _has_depth_name(topic)]
    for left, (pattern, replacement) in product(candidates, _LEFT_TO_RIGHT_SUBSTITUTIONS):
        base_topic = strip_transport_suffix(left)
        for match in pattern.finditer(base_topic):
            prefix, suffix = base_topic[: match.start()], base_topic[match.end() :]
            # The right topic replaces either this occurrence of the pattern or all of them.
            right_keys = (
                _get_camera_key(prefix + replacement + suffix),
                _get_camera_key(pattern.sub(replacement, base_topic)),
            )
            for right in candidates:
                if _get_camera_key(right) in right_keys and ('rect' in left) == ('rect' in right):
                    yield _TopicPair(left, right), _get_camera_key(f'{prefix} {suffix}')


def _find_depth_pairs(
    bag: Bag, image_topics: list[str], requested_pair: _TopicPair
) -> dict[_TopicPair, str]:
    """Map each candidate pair of an image and a depth topic to a key that identifies its camera.

    If any pairs have the same frame_id on both topics, only those pairs are returned.
    """
    first_messages = {
        topic: message
        for topic in image_topics
        if (message := bag.read_first_message(topic)) is not None
    }
    frame_ids = {
        topic: message.header.frame_id.lstrip('/') for topic, message in first_messages.items()
    }
    encodings = {
        topic: message.encoding if hasattr(message, 'encoding') else message.format
        for topic, message in first_messages.items()
    }
    depth_encoded_topics = [
        topic
        for topic, encoding in encodings.items()
        if encoding.startswith(_DEPTH_ENCODINGS)
        or (encoding.startswith('mono16') and _has_depth_name(topic))
    ]
    depth_topics = [topic for topic in depth_encoded_topics if _has_depth_name(topic)]
    if not depth_topics:
        depth_topics = [
            topic for topic in depth_encoded_topics if not re.search('confidence|disparity', topic)
        ]
    left_topics = [
        topic
        for topic in first_messages
        if topic not in depth_encoded_topics and not _has_depth_name(topic)
    ]
    if requested_pair.left:
        left_topics = [requested_pair.left]
    if requested_pair.right_or_depth:
        depth_topics = [requested_pair.right_or_depth]

    pairs = [(left, depth) for left, depth in product(left_topics, depth_topics) if left != depth]
    registered_pairs = [
        (left, depth) for left, depth in pairs if frame_ids.get(left) == frame_ids.get(depth)
    ]
    camera_keys = {}
    for left, depth in registered_pairs or pairs:
        left_key = frame_ids.get(left) or strip_transport_suffix(left)
        camera_keys[_TopicPair(left, depth)] = f'{left_key} {strip_transport_suffix(depth)}'
    return camera_keys


def _select_best_pair(
    camera_keys: dict[_TopicPair, str],
    compute_priority: Callable[[_TopicPair], tuple[bool, ...]],
    right_or_depth_flag: str,
) -> _TopicPair:
    """Return the pair with the highest priority. Raise ValueError if there are several cameras."""
    # The order is ascending, so each camera's highest-priority pair is stored last.
    best_pairs = {camera_keys[pair]: pair for pair in sorted(camera_keys, key=compute_priority)}
    if len(best_pairs) > 1:
        options = (
            shlex.join(['--left', left, right_or_depth_flag, right_or_depth])
            for left, right_or_depth in sorted(best_pairs.values())
        )
        raise ValueError(f'the bag has several cameras. Select one: {"  or  ".join(options)}')
    return next(iter(best_pairs.values()))


def _resolve_topic(name: str | None, topics: list[str]) -> str:
    """Return the topic that `name` refers to, or '' without a name.

    `name` may omit the leading slash and the transport suffix.
    """
    if not name:
        return ''
    stripped_name = name.strip('/')
    matches = [topic for topic in topics if topic.strip('/') == stripped_name]
    if not matches:
        matches = [
            topic for topic in topics if strip_transport_suffix(topic).strip('/') == stripped_name
        ]
    if not matches:
        raise ValueError(
            f'the bag has no topic {name} of the required type; the candidates are: '
            f'{_format_topic_list(topics)}'
        )
    # This prefers compressedDepth, which sorts after compressed.
    return matches[-1]


def _find_info_topic(image_topic: str, info_topics: list[str]) -> str:
    """Return the CameraInfo topic of `image_topic`, or ''.

    It is a sibling of the image topic or, with ZED cameras and some converters, a child.
    """
    sibling_topic = get_camera_info_topic(image_topic)
    child_topic = f'{strip_transport_suffix(image_topic)}/camera_info'
    return next((topic for topic in (sibling_topic, child_topic) if topic in info_topics), '')


def _get_camera_key(topic: str) -> str:
    """Return `topic` without separators and without the parts that name the image variant."""
    return re.sub('image|[/_]', '', _VARIANT_PATTERN.sub('', strip_transport_suffix(topic)))


def _has_depth_name(topic: str) -> bool:
    """Return whether `topic` contains 'depth' other than in a device name, such as depthai."""
    return bool(re.search(r'depth(?!ai|_?cam)', topic.lower()))


def _format_topic_list(topics: Iterable[str]) -> str:
    return ', '.join(sorted(topics)) or 'none'
