"""Quantized window sizes. Each size has its own resized image, in which a window is 8x8 cells."""

import cv2
import numpy as np

WINDOW_SIDE = 8  # in cells
# Half an octave apart, from 11 to 512 processing pixels.
SIDE_LENGTHS = 8 * 2 ** (np.arange(1, 13) / 2)
# Between the indices of a window's width and height. This limits the aspect ratio to 4.
MAX_SIDE_INDEX_DIFFERENCE = 4
# An axis uses the side lengths up to the first that reaches its length divided by this ratio.
AXIS_COVERAGE_RATIO = 1.1
_SIDE_INDICES = np.array(
    [
        (width_index, height_index)
        for height_index in range(len(SIDE_LENGTHS))
        for width_index in range(len(SIDE_LENGTHS))
        if abs(width_index - height_index) <= MAX_SIDE_INDEX_DIFFERENCE
    ]
)
# (N, 2) widths and heights. A row index is a size index (i of eq. 2).
WINDOW_SIZES = SIDE_LENGTHS[_SIDE_INDICES]


def resize_for_window_sizes(image: np.ndarray) -> dict[int, np.ndarray]:
    """Return the resized `image` for each window size that fits it, by size index.

    Each image is resized from the next larger one, which is fast and avoids aliasing.
    """
    widths = _list_resized_lengths(image.shape[1])
    heights = _list_resized_lengths(image.shape[0])
    resized_images: dict[int, np.ndarray] = {}
    # The most recent image, and the widest image of its height.
    previous = widest = image
    previous_height_index = -1
    for size_index, (width_index, height_index) in enumerate(_SIDE_INDICES.tolist()):
        if width_index >= len(widths) or height_index >= len(heights):
            continue
        size = widths[width_index], heights[height_index]
        if height_index == previous_height_index:
            previous = cv2.resize(previous, size)
        else:
            previous = widest = cv2.resize(widest, size)
            previous_height_index = height_index
        resized_images[size_index] = previous
    return resized_images


def _list_resized_lengths(length: int) -> list[int]:
    """Return the length in cells of an axis of `length` pixels, for each side length that fits.

    The last side length is clipped to the image.
    """
    side_count = np.searchsorted(SIDE_LENGTHS, length / AXIS_COVERAGE_RATIO) + 1
    cell_counts = np.rint(WINDOW_SIDE * length / SIDE_LENGTHS[:side_count])
    return np.maximum(cell_counts, WINDOW_SIDE).astype(int).tolist()


def get_cell_size(image_shape: tuple[int, ...], grid_shape: tuple[int, ...]) -> np.ndarray:
    """Return a cell's width and height in pixels. `grid_shape` is rows and columns of windows."""
    cell_width = image_shape[1] / (grid_shape[1] + WINDOW_SIDE - 1)
    cell_height = image_shape[0] / (grid_shape[0] + WINDOW_SIDE - 1)
    return np.array([cell_width, cell_height])


def convert_corners_to_boxes(corners: np.ndarray, cell_sizes: np.ndarray) -> np.ndarray:
    """Return the boxes of the windows whose top left cells have the x and y in `corners`."""
    boxes = np.hstack([corners * cell_sizes, (corners + WINDOW_SIDE) * cell_sizes])
    return boxes.astype(np.float32)


def convert_boxes_to_corners(
    boxes: np.ndarray, cell_size: np.ndarray, grid_shape: tuple[int, ...]
) -> np.ndarray:
    """Return the top left cell's x and y for the window whose center is nearest to each box's."""
    corners = np.rint((boxes[:, :2] + boxes[:, 2:]) / (2 * cell_size) - WINDOW_SIDE / 2)
    return np.clip(corners, 0, (grid_shape[1] - 1, grid_shape[0] - 1)).astype(np.intp)
