"""Structural types of the input messages, which rclpy and rosbags implement as separate classes.

The members are read-only properties, so that frozen dataclasses also satisfy the protocols.
"""

from collections.abc import Buffer, Sequence
from typing import Protocol

import numpy as np

from stereo_proposals_ros.core.frame import Header

type FloatSequence = Sequence[float] | np.ndarray


class StampedMessage(Protocol):
    """Any object with a std_msgs/Header."""

    @property
    def header(self) -> Header: ...


class RawImageMessage(StampedMessage, Protocol):
    """The fields of sensor_msgs/Image."""

    @property
    def height(self) -> int: ...
    @property
    def width(self) -> int: ...
    @property
    def encoding(self) -> str: ...
    @property
    def is_bigendian(self) -> int: ...
    @property
    def step(self) -> int: ...
    @property
    def data(self) -> Buffer: ...


class CompressedImageMessage(StampedMessage, Protocol):
    """The fields of sensor_msgs/CompressedImage."""

    @property
    def format(self) -> str: ...
    @property
    def data(self) -> Buffer: ...


type ImageMessage = RawImageMessage | CompressedImageMessage


class RegionOfInterestMessage(Protocol):
    """The geometry fields of sensor_msgs/RegionOfInterest."""

    @property
    def x_offset(self) -> int: ...
    @property
    def y_offset(self) -> int: ...
    @property
    def width(self) -> int: ...
    @property
    def height(self) -> int: ...


class CameraInfoMessage(Protocol):
    """The fields of sensor_msgs/CameraInfo except the header, which calibration files lack."""

    @property
    def width(self) -> int: ...
    @property
    def height(self) -> int: ...
    @property
    def distortion_model(self) -> str: ...
    @property
    def d(self) -> FloatSequence: ...
    @property
    def k(self) -> FloatSequence: ...
    @property
    def r(self) -> FloatSequence: ...
    @property
    def p(self) -> FloatSequence: ...
    @property
    def binning_x(self) -> int: ...
    @property
    def binning_y(self) -> int: ...
    @property
    def roi(self) -> RegionOfInterestMessage: ...
