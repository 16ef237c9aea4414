"""Publish results. An optional output is built only while its topic has a subscriber."""

from importlib import import_module

from rclpy.node import Node
from rclpy.publisher import Publisher

from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.core.results import DisparityMaps, Proposals
from stereo_proposals_ros.messages.builders import OUTPUT_TOPIC_TYPES, MessageBuilder
from stereo_proposals_ros.parameters.node import NodeParams

_QUEUE_DEPTH = 10


def _import_message_class(type_name: str) -> type:
    """Return the class for a name such as 'sensor_msgs/msg/Image'."""
    module_name, _, class_name = type_name.replace('/', '.').rpartition('.')
    return getattr(import_module(module_name), class_name)


def _create_message(type_name: str) -> object:
    return _import_message_class(type_name)()


class OutputPublishers:
    """The node's publishers. Only one thread at a time may publish on each topic."""

    def __init__(self, node: Node) -> None:
        self._builder = MessageBuilder(_create_message, NodeParams())
        self._publishers: dict[str, Publisher] = {
            topic: node.create_publisher(_import_message_class(type_name), topic, _QUEUE_DEPTH)
            for topic, type_name in OUTPUT_TOPIC_TYPES.items()
        }

    def set_params(self, params: NodeParams) -> None:
        self._builder.params = params

    def select_active_topics(self, topics: tuple[str, ...]) -> list[str]:
        """Return the `topics` that have a subscriber. 'proposals' is always active."""
        return [
            topic
            for topic in topics
            if topic == 'proposals' or self._publishers[topic].get_subscription_count()
        ]

    def publish_boxes(self, topic: str, frame: Frame, proposals: Proposals) -> None:
        self._publishers[topic].publish(self._builder.build_box_message(topic, frame, proposals))

    def publish_disparity(self, topic: str, frame: Frame, maps: DisparityMaps) -> None:
        if (message := self._builder.build_disparity_message(topic, frame, maps)) is not None:
            self._publishers[topic].publish(message)
