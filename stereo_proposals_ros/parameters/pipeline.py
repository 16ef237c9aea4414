"""The parameters of `Proposer`, and the limits on its input."""

import math
from dataclasses import dataclass

from stereo_proposals_ros.parameters.schema import ParameterSet, declare_field

MAX_SIDE_PX = 16384
MAX_DISPARITY_RANGE = 4096
MAX_PROPOSALS = 10000

# The automatic disparity range is the width divided by _WIDTH_PER_DISPARITY, rounded to a multiple
# of _DISPARITY_COUNT_MULTIPLE.
_WIDTH_PER_DISPARITY = 6
_DISPARITY_COUNT_MULTIPLE = 16
_MIN_AUTOMATIC_DISPARITY_COUNT = 96

METHODS = ('learned', 'classic', 'depth_bing')


@dataclass(frozen=True)
class Params(ParameterSet):
    """The configuration of a `Proposer`. An invalid value raises a ValueError."""

    method: str = declare_field(
        'learned',
        'The proposal method. classic is Huang et al., depth_bing is Xu et al., and learned has '
        'the highest recall.',
        group='method',
        choices=METHODS,
    )
    weights: str = declare_field(
        '',
        'A file from `stereo-proposals train` for the selected method. Empty uses the bundled '
        'weights.',
        group='method',
    )
    partner_weight: float = declare_field(
        0.5,
        'The weight of an external detector in score fusion: 1 - omega in eq. 10 and 12 of Huang '
        'et al.',
        group='method',
        minimum=0.0,
        maximum=1.0,
    )
    threads: int = declare_field(
        2,
        'The maximum number of threads. It does not affect the result.',
        group='method',
        minimum=1,
        maximum=64,
    )

    max_proposals: int = declare_field(
        100,
        'The maximum number of boxes. It only truncates the ranking.',
        group='output',
        minimum=1,
        maximum=MAX_PROPOSALS,
    )
    min_score: float = declare_field(
        0.0, 'Boxes with a lower objectness are removed.', group='output', minimum=0.0, maximum=1.0
    )
    min_range: float = declare_field(
        0.0,
        'Boxes measured closer to the camera than this are removed.',
        group='output',
        minimum=0.0,
        maximum=10000.0,
        unit='m',
    )
    max_range: float = declare_field(
        0.0,
        'Boxes measured farther from the camera than this are removed. 0 means no limit.',
        group='output',
        minimum=0.0,
        maximum=10000.0,
        unit='m',
    )
    min_box_size: int = declare_field(
        0,
        'Boxes with a smaller width or height are removed.',
        group='output',
        minimum=0,
        maximum=MAX_SIDE_PX,
        unit='px',
    )
    ignore_mask: str = declare_field(
        '',
        'A mask file for the left image. White areas, such as a gripper or a car hood, are '
        'ignored, and black areas are kept.',
        group='output',
    )

    min_disparity: int = declare_field(
        0,
        'The smallest disparity searched, which sets the maximum depth. Converging cameras need '
        'a negative value. 0 reaches infinity, even if the left cx is less than the right cx.',
        group='stereo',
        minimum=-MAX_DISPARITY_RANGE,
        maximum=MAX_DISPARITY_RANGE,
        unit='px',
    )
    disparity_range: int = declare_field(
        0,
        'The number of disparities searched. A larger range reaches closer objects but is '
        'slower. 0 derives it from the image width.',
        group='stereo',
        minimum=0,
        maximum=MAX_DISPARITY_RANGE,
        unit='px',
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.max_range <= self.min_range:
            raise ValueError(
                f'max_range ({self.max_range}) must be above min_range ({self.min_range}), or 0'
            )

    def get_disparity_count(self, width: int) -> int:
        """Return `disparity_range` or, if that is 0, the automatic range for an image `width`."""
        if self.disparity_range:
            return self.disparity_range
        block_count = round(width / _WIDTH_PER_DISPARITY / _DISPARITY_COUNT_MULTIPLE)
        return max(_MIN_AUTOMATIC_DISPARITY_COUNT, block_count * _DISPARITY_COUNT_MULTIPLE)

    def get_disparity_search_range(self, width: int, disparity_offset: float = 0.0) -> range:
        """Return the disparities to search. `disparity_offset` is the disparity at infinity."""
        start = self.min_disparity or math.floor(min(max(disparity_offset, -width), 0))
        return range(start, self.min_disparity + self.get_disparity_count(width))
