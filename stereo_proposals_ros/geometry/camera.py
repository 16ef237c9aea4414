"""The geometry of a rectified camera."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Camera:
    """The left camera of a rectified pair, or a depth camera, in pixels of the input image.

    `baseline` is in meters. Without it, proposals from a stereo pair have no 3D positions.
    `disparity_offset` is the left cx minus the right cx: the disparity of a point at infinity.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    baseline: float | None = None
    disparity_offset: float = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name == 'baseline' and value is None:
                continue
            if not isinstance(value, numbers.Real) or not math.isfinite(value):
                raise ValueError(f'Camera {name} must be a finite number, not {value!r}')
            if name in ('fx', 'fy', 'baseline') and float(value) <= 0:
                raise ValueError(f'Camera {name} must be positive, not {value!r}')
            object.__setattr__(self, name, float(value))

    @classmethod
    def from_projections(
        cls, left: Sequence[float], right: Sequence[float] | None = None
    ) -> 'Camera':
        """Create a camera from row-major 3x4 projection matrices. Both may have a translation."""
        fx, _, cx, _, _, fy, cy = left[:7]
        if right is None:
            return cls(fx, fy, cx, cy)
        return cls(fx, fy, cx, cy, compute_baseline(left, right), disparity_offset=cx - right[2])


def compute_baseline(left: Sequence[float], right: Sequence[float]) -> float:
    """Return the baseline in meters from two row-major 3x4 projection matrices.

    Each camera's x position is -P[3] / P[0], so either camera may be the origin.
    """
    if not (left[0] > 0 and right[0] > 0):
        raise ValueError(f'fx must be positive in both projections, not {left[0]} and {right[0]}')
    return left[3] / left[0] - right[3] / right[0]
