"""Derive a `Camera` from CameraInfo messages, or a warning that explains why that fails."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from stereo_proposals_ros.geometry.camera import Camera, compute_baseline
from stereo_proposals_ros.messages.protocols import CameraInfoMessage

# A baseline outside this range means that P[3] has the wrong unit or lacks the factor fx.
_MIN_BASELINE_M = 0.002
_MAX_BASELINE_M = 3.0
# The relative difference up to which aspect ratios and focal lengths are considered equal.
_RELATIVE_TOLERANCE = 0.02
# Indices into the row-major 3x4 projection matrix P.
_FX_INDEX, _CX_INDEX, _FY_INDEX, _CY_INDEX = 0, 2, 5, 6


@dataclass(frozen=True)
class CameraModel:
    """The calibration in a CameraInfo, scaled to the pixels of the received images."""

    size: tuple[int, int]
    distortion_model: str
    k: tuple[float, ...]
    d: tuple[float, ...]
    r: tuple[float, ...]
    p: tuple[float, ...]

    @classmethod
    def from_camera_info(
        cls, camera_info: CameraInfoMessage | None, size: tuple[int, int], role: str
    ) -> Self:
        """Apply binning, ROI and resizing for images of `size` (width, height).

        Raise a ValueError that names `role` if `camera_info` is missing or invalid.
        """
        if camera_info is None:
            raise ValueError(f'there is no {role} CameraInfo')
        k = np.array(camera_info.k, float).reshape(3, 3)
        p = np.array(camera_info.p, float).reshape(3, 4)
        if not p.any() and not np.any(camera_info.d):
            # Some drivers set only K, which equals the left 3x3 block of P without distortion.
            p[:, :3] = k
        if not (np.isfinite(p).all() and p[0, 0] > 0 and p[1, 1] > 0):
            raise ValueError(f'P in the {role} CameraInfo has no focal length')
        sensor_to_image = _compute_sensor_to_image_transform(camera_info, size, role)
        return cls(
            size=size,
            distortion_model=camera_info.distortion_model,
            k=_flatten_to_tuple(sensor_to_image @ k),
            d=_flatten_to_tuple(camera_info.d),
            r=_flatten_to_tuple(camera_info.r),
            p=_flatten_to_tuple(sensor_to_image @ p),
        )

    def create_camera(self) -> Camera:
        return Camera.from_projections(self.p)

    def has_same_field_of_view(self, other: Self) -> bool:
        """Return whether both models have the same field of view, regardless of resolution."""
        focal_lengths, center = self._normalize_intrinsics()
        other_focal_lengths, other_center = other._normalize_intrinsics()
        return bool(
            np.allclose(focal_lengths, other_focal_lengths, rtol=_RELATIVE_TOLERANCE, atol=0)
            and np.allclose(center, other_center, rtol=0, atol=_RELATIVE_TOLERANCE / 2)
        )

    def _normalize_intrinsics(self) -> tuple[np.ndarray, np.ndarray]:
        """Return (fx, fy) and (cx, cy), each divided by (width, height)."""
        p = np.array(self.p)
        return p[[_FX_INDEX, _FY_INDEX]] / self.size, p[[_CX_INDEX, _CY_INDEX]] / self.size


class Calibration(NamedTuple):
    """A possibly incomplete camera, with a warning if it is insufficient for 3D positions."""

    camera: Camera | None
    warning: str | None = None


def calibrate_depth(camera_info: CameraInfoMessage | None, size: tuple[int, int]) -> Calibration:
    """Return the calibration for an image of `size` (width, height) with registered depth."""
    try:
        return Calibration(CameraModel.from_camera_info(camera_info, size, 'left').create_camera())
    except ValueError as error:
        return Calibration(None, f'{error}, so boxes have no positions')


def calibrate_stereo(
    left_info: CameraInfoMessage | None,
    right_info: CameraInfoMessage | None,
    size: tuple[int, int],
    baseline: float = 0.0,
) -> Calibration:
    """Return the calibration of a stereo pair, in the left camera's frame.

    A positive `baseline`, in meters, overrides the baseline in the CameraInfo messages.
    """
    try:
        left = CameraModel.from_camera_info(left_info, size, 'left')
    except ValueError as error:
        warning = (
            f'{error}, so boxes have no positions. Positions require P in the left CameraInfo, '
            'and either P[3] in the right CameraInfo or the baseline parameter'
        )
        return Calibration(None, warning)
    camera = replace(left.create_camera(), baseline=baseline or None)
    try:
        right = CameraModel.from_camera_info(right_info, size, 'right')
        camera = replace(camera, disparity_offset=left.p[_CX_INDEX] - right.p[_CX_INDEX])
        camera = replace(camera, baseline=baseline or _compute_valid_baseline(left, right))
    except ValueError as error:
        if not baseline:
            warning = (
                f'{error}, so boxes have no positions. Fix the CameraInfo, or set the baseline '
                'parameter to the distance between the cameras in meters'
            )
            return Calibration(camera, warning)
    return Calibration(camera)


def _compute_valid_baseline(left: CameraModel, right: CameraModel) -> float:
    """Return the baseline in meters, or raise a ValueError if it is implausible."""
    baseline = compute_baseline(left.p, right.p)
    if _MIN_BASELINE_M <= baseline <= _MAX_BASELINE_M:
        return baseline
    if baseline == 0:
        cause = 'is it unset?'
    elif baseline < 0:
        cause = 'its sign is wrong, or left and right are swapped'
    elif baseline > _MAX_BASELINE_M:
        cause = 'is it in millimeters?'
    else:
        cause = 'it must be -fx times the baseline'
    raise ValueError(f'Tx (P[3]) in CameraInfo gives a baseline of {baseline:.4g} m ({cause})')


def _compute_sensor_to_image_transform(
    camera_info: CameraInfoMessage, size: tuple[int, int], role: str
) -> np.ndarray:
    """Return the 3x3 matrix from calibration pixels to the pixels of an image of `size`."""
    binning = np.maximum([camera_info.binning_x, camera_info.binning_y], 1)
    image_size = np.array(size)
    # The window is the region of the sensor that the image shows, in unbinned pixels.
    window_origin = np.zeros(2)
    if camera_info.width and camera_info.height:
        window_size = np.array([camera_info.width, camera_info.height])
    else:
        window_size = image_size * binning
    roi = camera_info.roi
    roi_size = np.array([roi.width, roi.height])
    matches_roi = np.array_equal(roi_size // binning, image_size)
    matches_sensor = np.array_equal(window_size // binning, image_size)
    # Some drivers publish the full image and set the ROI to its valid region. Ignore such an ROI.
    if roi_size.all() and (matches_roi or not matches_sensor):
        window_size = roi_size
        window_origin = np.array([roi.x_offset, roi.y_offset], float)
    expected_size = window_size // binning
    scale = 1 / binning if np.array_equal(expected_size, image_size) else image_size / window_size
    resize_x, resize_y = scale * binning
    if abs(resize_x / resize_y - 1) > _RELATIVE_TOLERANCE:
        raise ValueError(
            f'the {role} CameraInfo is for {expected_size[0]}x{expected_size[1]} pixels, and '
            f'neither its roi nor its binning explains an image of {size[0]}x{size[1]}'
        )
    transform = np.diag([*scale, 1.0])
    transform[:2, 2] = -window_origin * scale
    return transform


def _flatten_to_tuple(values: ArrayLike) -> tuple[float, ...]:
    return tuple(np.ravel(values).tolist())
