"""Edge maps from image gradients, which replace the paper's structured edges."""

import cv2
import numpy as np

# The response to a step across the full disparity range, relative to a black-to-white step.
DEPTH_EDGE_GAIN = 4.0


def detect_color_edges(image: np.ndarray) -> np.ndarray:
    """Return each pixel's largest gradient magnitude over the BGR channels, in 0..1."""
    blue, green, red = cv2.split(_compute_gradient_magnitude(image))
    return cv2.max(cv2.max(blue, green), red).astype(np.float32) / np.float32(255)


def compute_stereo_edges(
    color_edges: np.ndarray, normalized_disparity: np.ndarray, disparity: np.ndarray
) -> np.ndarray:
    """Add depth edges to `color_edges`, and remove edges occluded in one camera (III-E).

    The matcher's left-right check has set `disparity` to NaN at the occluded pixels.
    """
    quantized_disparity = cv2.convertScaleAbs(np.fmax(normalized_disparity, 0), alpha=255)
    depth_edges = _compute_gradient_magnitude(quantized_disparity)
    edges = color_edges + depth_edges * np.float32(DEPTH_EDGE_GAIN / 255)
    return edges * ~np.isnan(disparity)


def _compute_gradient_magnitude(image: np.ndarray) -> np.ndarray:
    """Return |dx| + |dy| of each channel, saturated to uint8."""
    dx = cv2.Sobel(image, cv2.CV_16S, 1, 0, ksize=1)
    dy = cv2.Sobel(image, cv2.CV_16S, 0, 1, ksize=1)
    return cv2.add(cv2.convertScaleAbs(dx), cv2.convertScaleAbs(dy))
