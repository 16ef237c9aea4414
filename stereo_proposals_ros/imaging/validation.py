"""Validate input images. Each function raises a ValueError that states the cause."""

import numpy as np

from stereo_proposals_ros.parameters.pipeline import MAX_SIDE_PX

MIN_SIDE_PX = 16
MAX_PIXEL_COUNT = 8192 * 8192


def validate_image(image: np.ndarray, name: str) -> np.ndarray:
    """Return a C-contiguous uint8 grayscale or BGR image. `name` identifies it in errors."""
    if not isinstance(image, np.ndarray):
        raise ValueError(f'{name} must be a NumPy array, not {type(image).__name__}')
    if image.dtype != np.uint8:
        raise ValueError(f'{name} must have dtype uint8, not {image.dtype}')
    if image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,)):
        raise ValueError(
            f'{name} must be grayscale (rows, columns) or BGR (rows, columns, 3), '
            f'not {image.shape}'
        )
    validate_image_size(image.shape[1], image.shape[0], name)
    return np.ascontiguousarray(image[..., 0] if image.shape[2:] == (1,) else image)


def validate_stereo_pair(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Apply `validate_image` to both images, and require them to have the same size."""
    left = validate_image(left, 'the left image')
    right = validate_image(right, 'the right image')
    _validate_same_size(left, right, 'right image')
    return left, right


def validate_depth(depth: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Return `depth` as a C-contiguous float32 array. It must have the size of `image`."""
    if not isinstance(depth, np.ndarray):
        raise ValueError(f'depth must be a NumPy array, not {type(depth).__name__}')
    if depth.dtype.kind != 'f':
        raise ValueError(
            f'depth must be float32 meters, not {depth.dtype}; divide millimeters by 1000'
        )
    if depth.ndim < 2 or depth.shape[2:] not in ((), (1,)):
        raise ValueError(f'depth must have shape (rows, columns), not {depth.shape}')
    _validate_same_size(image, depth, 'depth image')
    with np.errstate(over='ignore'):
        return np.ascontiguousarray(depth.reshape(depth.shape[:2]), np.float32)


def validate_image_size(width: int, height: int, name: str = 'image') -> None:
    """Check a size against MIN_SIDE_PX, MAX_SIDE_PX and MAX_PIXEL_COUNT."""
    if min(width, height) < MIN_SIDE_PX:
        raise ValueError(
            f'{name} is {width}x{height} pixels; each side must be at least {MIN_SIDE_PX}'
        )
    if max(width, height) > MAX_SIDE_PX or width * height > MAX_PIXEL_COUNT:
        raise ValueError(
            f'{name} is {width}x{height} pixels; the limits are {MAX_SIDE_PX} per side and '
            f'{MAX_PIXEL_COUNT} in total'
        )


def _validate_same_size(left: np.ndarray, other: np.ndarray, other_name: str) -> None:
    if left.shape[:2] != other.shape[:2]:
        raise ValueError(
            f'the images differ in size: the left image is {left.shape[1]}x{left.shape[0]} and '
            f'the {other_name} is {other.shape[1]}x{other.shape[0]}'
        )
