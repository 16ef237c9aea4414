"""The census transform. Images are transposed, so that one vector holds one column of a strip."""

import cv2
import numpy as np

from stereo_proposals_ros.runtime.jit import kernel
from stereo_proposals_ros.runtime.simd import convert, load, splat, store

STRIP_HEIGHT = 64  # the number of image rows that are matched together, one per SIMD lane
CENSUS_BYTE_COUNT = 3  # per census code
CENSUS_RADIUS = 3

# (dx, dy) of the 24 neighbors. This checkerboard pattern covers twice the area of a dense 5x5
# window with the same number of bits.
_WINDOW_OFFSETS = range(-CENSUS_RADIUS, CENSUS_RADIUS + 1)
NEIGHBOR_OFFSETS = np.array(
    [(dx, dy) for dx in _WINDOW_OFFSETS for dy in _WINDOW_OFFSETS if (dx + dy) % 2]
)


def transpose_and_pad(gray: np.ndarray) -> np.ndarray:
    """Transpose an image, and replicate its border to fill the last strip and CENSUS_RADIUS."""
    strip_padding = -len(gray) % STRIP_HEIGHT
    return cv2.copyMakeBorder(
        cv2.transpose(gray),
        top=CENSUS_RADIUS,
        bottom=CENSUS_RADIUS,
        left=CENSUS_RADIUS,
        right=CENSUS_RADIUS + strip_padding,
        borderType=cv2.BORDER_REPLICATE,
    )


@kernel
def compute_census_transform(transposed: np.ndarray, top_row: int, codes: np.ndarray) -> None:
    """Compute the census codes of the strip that starts at image row `top_row`.

    transposed: the image from `transpose_and_pad`.
    codes: (width, CENSUS_BYTE_COUNT, STRIP_HEIGHT) uint8, receives one bit per neighbor. A bit is
        set if the neighbor is darker than the center pixel.
    """
    stride = transposed.shape[1]
    for x in range(len(codes)):
        center_index = (x + CENSUS_RADIUS) * stride + top_row + CENSUS_RADIUS
        center = load(transposed, center_index, STRIP_HEIGHT)
        for byte_index in range(CENSUS_BYTE_COUNT):
            code = splat(np.uint8(0), STRIP_HEIGHT)
            for bit_index in range(8 * byte_index, 8 * byte_index + 8):
                dx = NEIGHBOR_OFFSETS[bit_index, 0]
                dy = NEIGHBOR_OFFSETS[bit_index, 1]
                neighbor = load(transposed, center_index + dx * stride + dy, STRIP_HEIGHT)
                code = code + code + convert(neighbor < center, np.uint8)
            store(codes, (x * CENSUS_BYTE_COUNT + byte_index) * STRIP_HEIGHT, code)
