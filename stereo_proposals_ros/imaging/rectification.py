"""Undistort and rectify raw images with the camera's calibration."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

# Drivers use the names of the two pinhole models interchangeably, so the number of coefficients
# determines which terms apply.
_COEFFICIENT_COUNTS = {
    'plumb_bob': (4, 5, 8, 12, 14),
    'rational_polynomial': (4, 5, 8, 12, 14),
    'equidistant': (4,),
}
_ORTHOGONALITY_TOLERANCE = 0.01


class Rectifier:
    """Maps the raw images of one camera to rectified images of the same size.

    The arguments are the CameraInfo fields for images of `size` (width, height). The projection
    matrix `p` describes the rectified image. Pixels outside the raw image are set to zero.
    """

    def __init__(
        self,
        size: tuple[int, int],
        distortion_model: str,
        k: ArrayLike,
        d: ArrayLike,
        r: ArrayLike,
        p: ArrayLike,
    ) -> None:
        self.size = size
        raw_intrinsics = _parse_intrinsics(k, 'K', column_count=3)
        rectified_intrinsics = _parse_intrinsics(p, 'P', column_count=4)
        rotation = _parse_rotation(r)
        distortion = _parse_distortion(distortion_model, d)
        opencv_module = cv2.fisheye if distortion_model == 'equidistant' else cv2
        map_x, map_y = opencv_module.initUndistortRectifyMap(
            raw_intrinsics, distortion, rotation, rectified_intrinsics, size, cv2.CV_32FC1
        )
        self._float_maps = map_x, map_y
        self._fixed_point_maps = cv2.convertMaps(map_x, map_y, cv2.CV_16SC2)

    def rectify_image(self, image: np.ndarray, nearest: bool = False) -> np.ndarray:
        """Return the rectified image. Set `nearest` for depth, which must not be interpolated."""
        height, width = image.shape[:2]
        if (width, height) != self.size:
            raise ValueError(
                f'cannot rectify a {width}x{height} image with a calibration for '
                f'{self.size[0]}x{self.size[1]}'
            )
        # Fixed-point maps are faster, but they round coordinates down, not to the nearest pixel.
        if nearest:
            return cv2.remap(image, *self._float_maps, cv2.INTER_NEAREST)
        return cv2.remap(image, *self._fixed_point_maps, cv2.INTER_LINEAR)


def _parse_matrix(values: ArrayLike, name: str, column_count: int) -> np.ndarray:
    """Return the left 3x3 block of a row-major matrix with 3 rows and `column_count` columns."""
    matrix = np.array(values, float)
    if matrix.size != 3 * column_count or not np.isfinite(matrix).all():
        raise ValueError(f'cannot rectify: {name} must contain {3 * column_count} finite numbers')
    return np.ascontiguousarray(matrix.reshape(3, column_count)[:, :3])


def _parse_intrinsics(values: ArrayLike, name: str, column_count: int) -> np.ndarray:
    matrix = _parse_matrix(values, name, column_count)
    if (matrix.diagonal() <= 0).any():
        raise ValueError(f'cannot rectify: {name} has no focal length; calibrate the camera')
    return matrix


def _parse_rotation(values: ArrayLike) -> np.ndarray:
    matrix = _parse_matrix(values, 'R', column_count=3)
    # Drivers of monocular cameras leave R at zero.
    if not matrix.any():
        return np.eye(3)
    if not np.allclose(matrix @ matrix.T, np.eye(3), atol=_ORTHOGONALITY_TOLERANCE):
        raise ValueError('cannot rectify: R is not a rotation; calibrate the camera')
    return matrix


def _parse_distortion(model: str, values: ArrayLike) -> np.ndarray:
    """Return the distortion coefficients for OpenCV, zero-padded to the model's maximum count."""
    coefficients = np.array(values, float).ravel()
    if not model and not coefficients.any():
        return np.zeros(5)
    if model not in _COEFFICIENT_COUNTS:
        raise ValueError(
            f'cannot rectify: distortion model {model!r} is not one of '
            f'{", ".join(_COEFFICIENT_COUNTS)}'
        )
    if not np.isfinite(coefficients).all():
        raise ValueError('cannot rectify: D must contain finite numbers')
    valid_counts = _COEFFICIENT_COUNTS[model]
    max_count = max(valid_counts)
    # Trailing zeros are padding. For example, RealSense sends five coefficients for equidistant.
    has_too_many = coefficients[max_count:].any()
    has_too_few = coefficients.any() and len(coefficients) < min(valid_counts)
    if has_too_many or has_too_few:
        raise ValueError(
            f'cannot rectify: D has {len(coefficients)} coefficients, but {model} requires '
            f'{" or ".join(map(str, valid_counts))}'
        )
    return np.concatenate([coefficients, np.zeros(max_count)])[:max_count]
