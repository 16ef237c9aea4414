"""The parameters of the node."""

from dataclasses import dataclass

from stereo_proposals_ros.parameters.schema import declare_field
from stereo_proposals_ros.parameters.stream import StreamParams


@dataclass(frozen=True)
class NodeParams(StreamParams):
    """Every parameter of the node."""

    enabled: bool = declare_field(
        True, 'When false, the node stops receiving and processing images.', group='node'
    )
    input: str = declare_field(
        'auto',
        'The input paired with the left image. auto selects the right image if it is published, '
        'and otherwise depth.',
        group='node',
        choices=('auto', 'stereo', 'depth'),
    )
    image_transport: str = declare_field(
        'auto',
        'Whether to receive raw or compressed images. auto selects raw if it is published. For '
        'depth, compressed means compressedDepth.',
        group='node',
        choices=('auto', 'raw', 'compressed'),
    )
    partner_timeout_seconds: float = declare_field(
        0.2,
        "The maximum wait for a frame's external detections on partner_proposals, while that "
        'topic has a publisher.',
        group='node',
        minimum=0.0,
        maximum=10.0,
        unit='s',
    )
