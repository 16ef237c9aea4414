"""The input of the pipeline."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Protocol, Self

import numpy as np

from stereo_proposals_ros.geometry.camera import Camera
from stereo_proposals_ros.imaging.validation import (
    validate_depth,
    validate_image,
    validate_stereo_pair,
)
from stereo_proposals_ros.parameters.pipeline import Params


class Stamp(Protocol):
    """The fields of builtin_interfaces/Time."""

    sec: int
    nanosec: int


class Header(Protocol):
    """The fields of std_msgs/Header, as rclpy or rosbags provides them."""

    stamp: Stamp
    frame_id: str


class _EmptyHeader:
    stamp: Stamp = SimpleNamespace(sec=0, nanosec=0)
    frame_id = ''


_EMPTY_HEADER = _EmptyHeader()


@dataclass(frozen=True)
class Frame:
    """A rectified left image with either its right image or its registered depth in meters.

    `from_stereo` and `from_depth` validate their arguments and raise a ValueError.
    """

    left: np.ndarray
    right: np.ndarray | None
    depth: np.ndarray | None
    camera: Camera | None
    header: Header = _EMPTY_HEADER  # of the left image's message, if there is one

    def __post_init__(self) -> None:
        if self.camera is not None and not isinstance(self.camera, Camera):
            raise ValueError(f'camera must be a Camera or None, not {type(self.camera).__name__}')

    @classmethod
    def from_stereo(cls, left: np.ndarray, right: np.ndarray, camera: Camera | None) -> Self:
        left, right = validate_stereo_pair(left, right)
        return cls(left, right, None, camera)

    @classmethod
    def from_depth(cls, image: np.ndarray, depth: np.ndarray, camera: Camera | None) -> Self:
        image = validate_image(image, 'the image')
        return cls(image, None, validate_depth(depth, image), camera)

    @property
    def size(self) -> tuple[int, int]:
        """The width and height in input pixels."""
        return get_image_size(self.left)

    @property
    def disparity_offset(self) -> float:
        """The left cx minus the right cx, or 0 without a calibration."""
        return self.camera.disparity_offset if self.camera else 0.0

    def get_disparity_search_range(self, params: Params) -> range:
        """Return the disparities, in input pixels, that the matcher searches in this frame."""
        return params.get_disparity_search_range(self.size[0], self.disparity_offset)


def get_image_size(image: np.ndarray) -> tuple[int, int]:
    """Return the width and height."""
    return image.shape[1], image.shape[0]
