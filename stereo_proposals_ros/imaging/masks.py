"""Masks of invalid pixels: rectification borders and the user's `ignore_mask`."""

from pathlib import Path

import cv2
import numpy as np

from stereo_proposals_ros.imaging.codecs import decode_image_bytes

MAX_BORDER_INTENSITY = 4  # lossy compression raises a black border above zero
MIN_BORDER_PERIMETER_FRACTION = 0.05
# A mask with more gray pixels is ambiguous, or is a camera image.
MAX_GRAY_FRACTION = 0.1
GRAY_HALF_RANGE = 0.25  # a normalized intensity this close to 0.5 is gray
ASPECT_RATIO_TOLERANCE = 0.02

_ALPHA_CHANNEL = 3
_FLOOD_FILL_VALUE = 1


def detect_border_mask(image: np.ndarray) -> np.ndarray | None:
    """Return the uint8 mask of the black border of a BGR image, or None if it has no border.

    A black region that reaches the center of the image is a dark scene, not a border.
    """
    lower_bound = np.zeros(3)
    upper_bound = np.full(3, MAX_BORDER_INTENSITY, float)
    perimeter = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])[None]
    black_count = cv2.countNonZero(cv2.inRange(perimeter, lower_bound, upper_bound))
    if black_count < MIN_BORDER_PERIMETER_FRACTION * perimeter.shape[1]:
        return None
    # The padding connects all black regions that touch the perimeter, so one fill reaches them.
    black_mask = cv2.inRange(image, lower_bound, upper_bound)
    padded_mask = cv2.copyMakeBorder(black_mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(255,))
    cv2.floodFill(padded_mask, None, (0, 0), (_FLOOD_FILL_VALUE,))
    border_mask = np.equal(padded_mask[1:-1, 1:-1], _FLOOD_FILL_VALUE).view(np.uint8)
    height, width = border_mask.shape
    center = border_mask[height // 3 : -height // 3, width // 3 : -width // 3]
    return None if center.any() else border_mask


class IgnoreMask:
    """A mask loaded from an image file, in which white marks the pixels to ignore."""

    def __init__(self, path: str) -> None:
        intensity = _read_mask_intensity(path)
        if np.mean(np.abs(intensity - 0.5) < GRAY_HALF_RANGE) > MAX_GRAY_FRACTION:
            raise ValueError(
                f'ignore_mask {path} has gray areas; use white to ignore and black to keep'
            )
        self._mask = (intensity > 0.5).astype(np.float32)
        if self._mask.all():
            raise ValueError(
                f'ignore_mask {path} covers the entire image; make the areas to keep black'
            )
        # The key and the mask are in one tuple, so that threads replace them atomically.
        self._cache: tuple[tuple[int, ...], np.ndarray] = ((), self._mask)

    def get_downsampled_mask(self, height: int, width: int, factor: int) -> np.ndarray:
        """Return the uint8 mask for a `width` x `height` image that is downsampled by `factor`."""
        cached_key, cached_mask = self._cache
        if cached_key == (height, width, factor):
            return cached_mask
        mask_height, mask_width = self._mask.shape
        if abs(mask_width / mask_height * height / width - 1) > ASPECT_RATIO_TOLERANCE:
            raise ValueError(
                f'ignore_mask is {mask_width}x{mask_height} but the image is {width}x{height}: '
                'they must have the same aspect ratio'
            )
        size = width // factor, height // factor
        mask = (cv2.resize(self._mask, size, interpolation=cv2.INTER_AREA) > 0).view(np.uint8)
        self._cache = (height, width, factor), mask
        return mask


def _read_mask_intensity(path: str) -> np.ndarray:
    """Return the brightest channel of each pixel in [0, 1]. Transparent pixels count as black."""
    try:
        pixels = np.atleast_3d(decode_image_bytes(Path(path).expanduser().read_bytes()))
    except OSError as error:
        raise ValueError(f'ignore_mask {path} cannot be read: {error.strerror}') from error
    except ValueError as error:
        raise ValueError(f'ignore_mask {path}: {error}') from error
    intensity = pixels[..., :_ALPHA_CHANNEL].max(axis=2).astype(np.float32)
    if pixels.shape[2] == 4:
        alpha = pixels[..., _ALPHA_CHANNEL]
        if alpha.min() < alpha.max():
            intensity *= alpha
            if not intensity.any():
                raise ValueError(
                    f'ignore_mask {path} has only black and transparent pixels; '
                    'make the areas to ignore white'
                )
    # Normalizing by the maximum accepts masks of 0 and 1, and keeps JPEG noise near zero.
    intensity /= intensity.max() or 1
    return intensity
