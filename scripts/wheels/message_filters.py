"""A substitute for ROS 2's message_filters, which has no wheel. It provides only `Subscriber`.

scripts/env installs it into the environment that it builds from wheels. It is not part of the
package.
"""

from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import QoSProfile


class Subscriber:
    """Passes each message of a topic to the registered callbacks."""

    def __init__(
        self,
        node: Node,
        msg_type: type,
        topic: str,
        *,
        qos_profile: QoSProfile | int = 10,
        **options: object,
    ) -> None:
        self._callbacks: list[tuple[Callable[..., object], tuple[object, ...]]] = []
        self.sub = node.create_subscription(
            msg_type, topic, self._dispatch_message, qos_profile, **options
        )

    def registerCallback(self, callback: Callable[..., object], *args: object) -> None:
        self._callbacks.append((callback, args))

    def _dispatch_message(self, message: object) -> None:
        for callback, args in self._callbacks:
            callback(message, *args)
