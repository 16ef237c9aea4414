"""Color conversion and downsampling to the processing resolution."""

import math

import cv2
import numpy as np

from stereo_proposals_ros.imaging.validation import MIN_SIDE_PX

PROCESSING_PIXEL_COUNT = 100_000


def convert_to_gray(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def convert_to_bgr(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)


def get_downsample_factor(height: int, width: int) -> int:
    """Return the integer factor that reduces an image to about PROCESSING_PIXEL_COUNT pixels."""
    factor = round(math.sqrt(height * width / PROCESSING_PIXEL_COUNT))
    max_factor = min(height, width) // MIN_SIDE_PX
    return max(1, min(factor, max_factor))


def downsample_image(image: np.ndarray, factor: int) -> np.ndarray:
    """Average blocks of `factor` x `factor` pixels. Incomplete blocks at the edges are dropped."""
    height, width = image.shape[0] // factor, image.shape[1] // factor
    cropped = image[: height * factor, : width * factor]
    return cv2.resize(cropped, (width, height), interpolation=cv2.INTER_AREA)
