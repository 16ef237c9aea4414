"""The parameters for processing message streams, in addition to those of `Proposer`."""

from dataclasses import dataclass

from stereo_proposals_ros.parameters.pipeline import Params
from stereo_proposals_ros.parameters.schema import declare_field


@dataclass(frozen=True)
class StreamParams(Params):
    """The parameters that apply both to the node and to bag processing."""

    approximate_sync: bool = declare_field(
        True,
        'Pair images with close timestamps. When false, timestamps must be equal.',
        group='pairing',
    )
    approximate_sync_tolerance_seconds: float = declare_field(
        0.0,
        'The maximum timestamp difference in a pair. Above half a frame period, wrong frames are '
        'paired. 0 derives it from the period.',
        group='pairing',
        minimum=0.0,
        maximum=10.0,
        unit='s',
    )
    queue_size: int = declare_field(
        10,
        'The maximum number of unpaired images queued per topic. Increase it if one topic lags '
        'the other by many frames.',
        group='pairing',
        minimum=1,
        maximum=200,
    )

    baseline: float = declare_field(
        0.0,
        "The distance between the two cameras. 0 derives it from CameraInfo's P[3].",
        group='calibration',
        minimum=0.0,
        maximum=100.0,
        unit='m',
    )
    rectify: bool = declare_field(
        False,
        'Rectify raw images with their CameraInfo. Boxes are then in pixels of the rectified '
        'left image.',
        group='calibration',
    )

    drawn_boxes: int = declare_field(
        10,
        'The number of top-ranked boxes in the overlay and the markers.',
        group='display',
        minimum=1,
        maximum=1000,
    )
    marker_frame: str = declare_field(
        '',
        "An alias of the left optical frame, used only for the markers. Empty uses the image's "
        'frame ID.',
        group='display',
    )
