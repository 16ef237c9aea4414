"""Window features: a weighted mean of the normed gradients of depth and color.

In a window with many depth edges (the paper's delta = 1), the color weight is suppressed toward
the center. It then depends on a cell's position in its window, so no single map holds the
features of all windows. Three maps are used instead: one without suppression, one for the border
cells of a suppressed window and one for its interior cells. Each of the last two uses the mean
suppression weight of its cells.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stereo_proposals_ros.methods.depth_bing.windows import WINDOW_SIDE
from stereo_proposals_ros.runtime.jit import kernel

SUPPRESSION_AMPLITUDE = 0.75  # the paper's A
# A cell whose depth gradient exceeds this value is a depth edge (the paper's GRA_TH).
DEPTH_EDGE_THRESHOLD = 7
# A window is suppressed if it has more depth edge cells than half of its perimeter (eq. 9).
SUPPRESSION_THRESHOLD = 2 * WINDOW_SIDE
# An object boundary is a step of a few levels in depth but of many in color. This gain on the
# depth gradient compensates for that, and does not apply to DEPTH_EDGE_THRESHOLD.
DEPTH_GRADIENT_GAIN = 8

DEPTH_CHANNEL = 3  # of a BGRD image, which holds blue, green, red and quantized disparity
# The layers that `blend_gradients` returns.
LAYER_COUNT = 4
BLENDED_LAYER_COUNT = 3
UNSUPPRESSED_LAYER, BORDER_LAYER, INTERIOR_LAYER, DEPTH_EDGE_LAYER = range(LAYER_COUNT)
# Each row of a layer is padded by one vector of this many bytes.
LANE_COUNT = 64

BORDER_MASK = np.pad(np.zeros((WINDOW_SIDE - 2, WINDOW_SIDE - 2), bool), 1, constant_values=True)


class GradientWeights(NamedTuple):
    """The blending weights of one frame. In a baseline variant, one of the two fields is zero."""

    depth: np.ndarray  # (256,) float32, the paper's w^D for each quantized disparity
    color: np.ndarray  # (BLENDED_LAYER_COUNT,) float32, the paper's w^C for each layer


def compute_suppression_weights() -> np.ndarray:
    """Return the 8x8 color weights of a suppressed window (eq. 8)."""
    offsets = (np.arange(WINDOW_SIDE) + 0.5 - WINDOW_SIDE / 2) / (WINDOW_SIDE / 2)
    gaussian = np.exp(-0.5 * offsets**2)
    return 1 - SUPPRESSION_AMPLITUDE * np.outer(gaussian, gaussian)


_SUPPRESSION_WEIGHTS = compute_suppression_weights()
COLOR_WEIGHTS = np.array(
    [1, _SUPPRESSION_WEIGHTS[BORDER_MASK].mean(), _SUPPRESSION_WEIGHTS[~BORDER_MASK].mean()],
    np.float32,
)


def compute_normed_gradient(image: np.ndarray) -> np.ndarray:
    """Return min(|gx| + |gy|, 255) of each channel, with the kernel [-1, 0, 1] (eq. 1)."""
    padded = cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    gradient_x = cv2.absdiff(padded[1:-1, 2:], padded[1:-1, :-2])
    gradient_y = cv2.absdiff(padded[2:, 1:-1], padded[:-2, 1:-1])
    return cv2.add(gradient_x, gradient_y)


def blend_gradients(image: np.ndarray, weights: GradientWeights) -> np.ndarray:
    """Return the (height, LAYER_COUNT, width + LANE_COUNT) uint8 layers of a BGRD `image`.

    Each blended layer is the weighted mean of the depth and color gradients (eq. 6) with its own
    color weight. DEPTH_EDGE_LAYER is 1 at depth edges and 0 elsewhere.
    """
    height, width = image.shape[:2]
    layers = np.zeros((height, LAYER_COUNT, width + LANE_COUNT), np.uint8)
    packed_gradients = compute_normed_gradient(image).view('<u4')[..., 0]
    _fill_layers(image, packed_gradients, weights.depth, weights.color, layers)
    return layers


def get_grid_shape(layers: np.ndarray) -> tuple[int, int]:
    """Return the number of rows and columns of windows in `layers`."""
    return layers.shape[0] - WINDOW_SIDE + 1, layers.shape[2] - LANE_COUNT - WINDOW_SIDE + 1


def extract_window_features(layers: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Return the (N, 8, 8) features of the windows with the (N, 2) top left x y `corners`."""
    all_windows = sliding_window_view(layers, (WINDOW_SIDE, WINDOW_SIDE), axis=(0, 2))
    windows = all_windows[corners[:, 1], :, corners[:, 0]]
    edge_counts = windows[:, DEPTH_EDGE_LAYER].sum(axis=(1, 2), keepdims=True)
    suppressed = np.where(BORDER_MASK, windows[:, BORDER_LAYER], windows[:, INTERIOR_LAYER])
    is_suppressed = edge_counts > SUPPRESSION_THRESHOLD
    return np.where(is_suppressed, suppressed, windows[:, UNSUPPRESSED_LAYER])


@kernel
def _fill_layers(
    image: np.ndarray,
    packed_gradients: np.ndarray,
    depth_weights: np.ndarray,
    color_weights: np.ndarray,
    layers: np.ndarray,
) -> None:
    """Fill `layers` for `blend_gradients`.

    `packed_gradients` holds the four gradients of each pixel of the BGRD `image` in one uint32,
    with blue in the lowest byte. The two weight arrays are the fields of GradientWeights.
    """
    height, width = packed_gradients.shape
    row_weights, depth_gradients, color_gradients = np.empty((3, width), np.float32)
    edge_threshold = np.float32(DEPTH_EDGE_THRESHOLD * DEPTH_GRADIENT_GAIN)
    for y in range(height):
        for x in range(width):
            row_weights[x] = depth_weights[image[y, x, DEPTH_CHANNEL]]
        for x in range(width):
            packed = packed_gradients[y, x]
            color_gradients[x] = np.int32(max(packed & 255, packed >> 8 & 255, packed >> 16 & 255))
            depth_gradients[x] = np.int32(min((packed >> 24) * DEPTH_GRADIENT_GAIN, 255))
        for x in range(width):
            layers[y, DEPTH_EDGE_LAYER, x] = depth_gradients[x] > edge_threshold
        for layer in range(BLENDED_LAYER_COUNT):
            color_weight = color_weights[layer]
            output_row = layers[y, layer]
            for x in range(width):
                total = row_weights[x] * depth_gradients[x] + color_weight * color_gradients[x]
                mean = total / (row_weights[x] + color_weight)
                output_row[x] = np.int32(mean + np.float32(0.5))
