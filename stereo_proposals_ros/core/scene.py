"""One frame at the processing resolution, from stereo or depth input."""

import functools
from dataclasses import dataclass, field

import numpy as np

from stereo_proposals_ros.geometry.camera import Camera
from stereo_proposals_ros.geometry.ground_plane import (
    GroundPlane,
    fit_ground_plane,
    get_nominal_focal_length,
)
from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.runtime.stage_timer import StageTimer

MIN_FINITE_DISPARITY = 0.05  # a smaller disparity is treated as infinite depth


@dataclass
class Scene:
    """A left image and its disparity at the processing resolution."""

    # BGR, black where `invalid_mask` is set.
    image: np.ndarray
    # float32, 0 at infinity, NaN where invalid.
    disparity: np.ndarray
    # uint8, nonzero on rectification borders and under the ignore mask.
    invalid_mask: np.ndarray | None = None
    # Depth in meters times `disparity`, or None if the scale is not calibrated.
    depth_scale: float | None = None
    # Input pixels per processing pixel, along each axis.
    downsample_factor: int = 1
    # In input pixels.
    camera: Camera | None = None
    context: ComputeContext = field(default_factory=ComputeContext)
    timer: StageTimer = field(default_factory=StageTimer)

    @property
    def focal_length(self) -> float:
        """The nominal focal length in processing pixels, which is independent of `camera`."""
        return get_nominal_focal_length(self.disparity.shape)

    @functools.cached_property
    def ground(self) -> GroundPlane:
        return fit_ground_plane(self.disparity)


def estimate_quantiles(disparity: np.ndarray, *quantiles: float) -> list[float]:
    """Estimate `quantiles` of the positive disparities from a sparse grid; 1 if there are none."""
    samples = disparity[2::8, 2::8]
    if not (samples > 0).any():
        samples = disparity
    values = np.sort(samples[samples > 0])
    if not len(values):
        return [1.0] * len(quantiles)
    return [float(values[int(quantile * (len(values) - 1))]) for quantile in quantiles]
