"""Subscribe to the input topics that have publishers, with a QoS that is compatible with them."""

import posixpath
from collections import Counter
from collections.abc import Callable, Collection
from difflib import SequenceMatcher
from functools import partial
from typing import NamedTuple

import message_filters
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from vision_msgs.msg import Detection2DArray

from stereo_proposals_ros.messages.topics import COMPRESSED_TOPIC_SUFFIXES, get_camera_info_topic
from stereo_proposals_ros.parameters.node import NodeParams

type InputMessage = Image | CompressedImage | CameraInfo | Detection2DArray

_IMAGE_TOPICS = {'left': 'left/image_rect', 'right': 'right/image_rect', 'depth': 'depth'}
# The roles that may be paired with the left image for each value of `input`, by preference.
_RIGHT_OR_DEPTH_ROLES = {'auto': ('right', 'depth'), 'stereo': ('right',), 'depth': ('depth',)}
_IMAGE_TYPES = Image, CompressedImage
_IMAGE_TYPE_NAMES = {f'sensor_msgs/msg/{image_type.__name__}' for image_type in _IMAGE_TYPES}
_MAX_SUGGESTION_COUNT = 8
# A short queue suffices because the callbacks are fast, and DDS never frees a queue's peak memory.
_QUEUE_DEPTH = 5


class InputSource(NamedTuple):
    """A candidate topic for a role: 'left', 'right', 'depth' or 'external_detector'."""

    role: str
    message_type: type[InputMessage]
    topic: str  # before remapping, which rclpy applies


class _Subscription(NamedTuple):
    qos: QoSProfile
    subscriber: message_filters.Subscriber


# Maps each source to the offered QoS profiles of its publishers. An empty list means no publisher.
type _OfferedQos = dict[InputSource, list[QoSProfile]]

_EXTERNAL_DETECTOR_SOURCE = InputSource('external_detector', Detection2DArray, 'partner_proposals')


class InputSubscriptions:
    """The node's subscriptions, which `update_subscriptions` adapts to the ROS graph.

    While an input has no publisher, all of its candidate topics are subscribed to, so that the
    first frame is not lost. These subscriptions are reliable: a best-effort publisher does not
    connect to them, so it loses no messages when the subscription is replaced.
    """

    def __init__(
        self, node: Node, message_callback: Callable[[InputSource, InputMessage], None]
    ) -> None:
        self.has_external_detector = False
        # The node clears these counts whenever an image pair is complete.
        self.message_counts: Counter[InputSource] = Counter()
        self._node = node
        self._message_callback = message_callback
        self._params: NodeParams | None = None
        self._subscriptions: dict[InputSource, _Subscription] = {}
        self._unpublished_sources: set[InputSource] = set()
        self._update_condition = node.create_guard_condition(self.update_subscriptions)

    def set_params(self, params: NodeParams) -> None:
        self._params = params
        self.update_subscriptions()

    def update_subscriptions(self) -> None:
        """Match the subscriptions to the current publishers. Does nothing before `set_params`."""
        if (params := self._params) is None:
            return
        sources = self._select_sources([_EXTERNAL_DETECTOR_SOURCE])
        self.has_external_detector = any(sources.values())
        image_sources: _OfferedQos = {}
        for roles in ('left',), _RIGHT_OR_DEPTH_ROLES[params.input]:
            image_sources |= self._select_sources(
                [source for role in roles for source in self._list_image_sources(role, params)]
            )
        # Subscribe to CameraInfo first, so that it is handled before simultaneous images.
        for role in sorted({source.role for source in image_sources}):
            sources |= self._select_sources([self._get_camera_info_source(role)])
        if params.enabled:
            sources |= image_sources

        for source in self._subscriptions.keys() - sources.keys():
            self._destroy_subscription(source)
        self._unpublished_sources = {
            source for source, offered_profiles in sources.items() if not offered_profiles
        }
        for source, offered_profiles in sources.items():
            if offered_profiles or source not in self._subscriptions:
                self._ensure_subscription(source, _select_qos(source, offered_profiles))

    def is_camera_idle(self) -> bool:
        """Return whether all image topics have a publisher but no entry in `message_counts`."""
        return not any(
            source in self._unpublished_sources or self.message_counts[source]
            for source in self._subscriptions
            if source.message_type in _IMAGE_TYPES
        )

    def describe_image_topics(self) -> str:
        """Return the message count of each image input, and a list of other image topics."""
        sources_by_topic = {
            self._resolve_topic(source.topic): source
            for source in sorted(self._subscriptions, key=lambda source: source.role != 'left')
            if source.message_type in _IMAGE_TYPES
        }
        # A role without a publisher has several candidate topics. Only the first is listed.
        summaries_by_role: dict[str, str] = {}
        for topic, source in sources_by_topic.items():
            suffix = ' (no publisher)' if source in self._unpublished_sources else ''
            summary = f'{self.message_counts[source]} on {topic}{suffix}'
            summaries_by_role.setdefault(source.role, summary)
        if similar_topics := self._find_similar_topics(sources_by_topic.keys()):
            suggestion = f'Similar topics that exist: {", ".join(similar_topics)}'
        else:
            suggestion = 'No other image topic is published'
        return f'Images received: {", ".join(summaries_by_role.values())}. {suggestion}'

    def _find_similar_topics(self, subscribed_topics: Collection[str]) -> list[str]:
        """Return the unsubscribed image topics of other nodes, most similar name first."""

        def compute_similarity(topic: str) -> float:
            ratios = (SequenceMatcher(None, topic, other).ratio() for other in subscribed_topics)
            return max(ratios, default=0)

        topics = [
            topic
            for topic, type_names in self._node.get_topic_names_and_types()
            if _IMAGE_TYPE_NAMES.intersection(type_names)
            and topic not in subscribed_topics
            and any(
                publisher.node_name != self._node.get_name()
                for publisher in self._node.get_publishers_info_by_topic(topic)
            )
        ]
        return sorted(topics, key=compute_similarity, reverse=True)[:_MAX_SUGGESTION_COUNT]

    def _resolve_topic(self, topic: str) -> str:
        return str(self._node.resolve_topic_name(topic))

    def _is_remapped(self, topic: str) -> bool:
        return self._resolve_topic(topic) != self._node.resolve_topic_name(topic, only_expand=True)

    def _list_image_sources(self, role: str, params: NodeParams) -> list[InputSource]:
        """Return the candidate image topics for `role`, in order of preference."""
        image_topic = _IMAGE_TOPICS[role]
        resolved_topic = self._resolve_topic(image_topic)
        if posixpath.basename(resolved_topic) in COMPRESSED_TOPIC_SUFFIXES:
            return [InputSource(role, CompressedImage, image_topic)]
        sources = []
        if params.image_transport in ('auto', 'raw'):
            sources.append(InputSource(role, Image, image_topic))
        if params.image_transport in ('auto', 'compressed'):
            suffixes = COMPRESSED_TOPIC_SUFFIXES if role == 'depth' else ('compressed',)
            for suffix in suffixes:
                # A compressed topic follows the image's remapping, unless it has its own.
                topic = f'{image_topic}/{suffix}'
                if not self._is_remapped(topic):
                    topic = f'{resolved_topic}/{suffix}'
                sources.append(InputSource(role, CompressedImage, topic))
        return sources

    def _get_camera_info_source(self, role: str) -> InputSource:
        topic = f'{role}/camera_info'
        image_topic = _IMAGE_TOPICS[role]
        # The topic is derived only from a remapped image. For the default `depth`, the derived
        # topic would be `camera_info`, which belongs to another camera.
        if self._is_remapped(image_topic) and not self._is_remapped(topic):
            topic = get_camera_info_topic(self._resolve_topic(image_topic))
        return InputSource(role, CameraInfo, topic)

    def _select_sources(self, candidates: list[InputSource]) -> _OfferedQos:
        """Return the first of `candidates` that has a publisher, or all of them if none has."""
        for source in candidates:
            if publishers := self._node.get_publishers_info_by_topic(source.topic):
                return {source: [publisher.qos_profile for publisher in publishers]}
        return {source: [] for source in candidates}

    def _ensure_subscription(self, source: InputSource, qos: QoSProfile) -> None:
        """Subscribe to `source`, replacing an existing subscription if its QoS differs."""
        if source in self._subscriptions:
            if self._subscriptions[source].qos == qos:
                return
            self._destroy_subscription(source)
        event_callbacks = SubscriptionEventCallbacks(
            incompatible_qos=lambda _: self._update_condition.trigger()
        )
        create_subscriber = partial(
            message_filters.Subscriber,
            self._node,
            source.message_type,
            source.topic,
            qos_profile=qos,
        )
        try:
            subscriber = create_subscriber(event_callbacks=event_callbacks)
        except TypeError:
            # Some releases after Jazzy do not accept event_callbacks. An incompatible QoS is then
            # corrected by the next periodic call of `update_subscriptions`.
            subscriber = create_subscriber()
        subscriber.registerCallback(self._on_message, source)
        self._subscriptions[source] = _Subscription(qos, subscriber)

    def _destroy_subscription(self, source: InputSource) -> None:
        self._node.destroy_subscription(self._subscriptions.pop(source).subscriber.sub)

    def _on_message(self, message: InputMessage, source: InputSource) -> None:
        if source in self._unpublished_sources:
            # A publisher has appeared, possibly together with one on a preferred topic.
            self.update_subscriptions()
        if source in self._subscriptions:
            self.message_counts[source] += 1
            self._message_callback(source, message)


def _select_qos(source: InputSource, offered_profiles: list[QoSProfile]) -> QoSProfile:
    """Return the strictest QoS that is compatible with all of `offered_profiles`."""
    qos = QoSProfile(depth=_QUEUE_DEPTH)
    if any(profile.reliability == ReliabilityPolicy.BEST_EFFORT for profile in offered_profiles):
        qos.reliability = ReliabilityPolicy.BEST_EFFORT
    # Only CameraInfo is requested as transient local, because a latched image would be stale.
    durabilities = {profile.durability for profile in offered_profiles}
    if source.message_type is CameraInfo and durabilities == {DurabilityPolicy.TRANSIENT_LOCAL}:
        qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
    return qos
