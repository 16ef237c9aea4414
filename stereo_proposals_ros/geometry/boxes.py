"""Operations on axis-aligned boxes, stored as rows of x1, y1, x2, y2."""

import numpy as np

from stereo_proposals_ros.runtime.jit import inline, kernel
from stereo_proposals_ros.runtime.simd import (
    LANES,
    broadcast_float32,
    load,
    maximum,
    minimum,
    reduce_max,
    store,
)

_MIN_UNION_AREA = 1e-9  # avoids a division by zero for two empty boxes


def convert_to_boxes(boxes: np.ndarray) -> np.ndarray:
    """Return a C-contiguous (N, 4) float32 copy, the only type that kernels are compiled for."""
    return np.array(boxes, np.float32, order='C').reshape(-1, 4)


def compute_iou_matrix(boxes_a: np.ndarray, boxes_b: np.ndarray) -> np.ndarray:
    """Return the intersection over union (IoU) of all pairs, with a row per box of `boxes_a`."""
    boxes_a = convert_to_boxes(boxes_a)
    boxes_b = convert_to_boxes(boxes_b)
    column_count = len(boxes_b)
    transposed_boxes = np.zeros((4, column_count + LANES), np.float32)
    transposed_boxes[:, :column_count] = boxes_b.T
    ious = np.empty((len(boxes_a), column_count + LANES), np.float32)
    _fill_iou_matrix(boxes_a, transposed_boxes, ious)
    return ious[:, :column_count]


def clip_boxes(boxes: np.ndarray, image_shape: tuple[int, ...]) -> np.ndarray:
    """Clip boxes to the bounds of an image."""
    height, width = image_shape[:2]
    upper_bounds = np.array([width, height, width, height], boxes.dtype)
    return np.minimum(np.maximum(boxes, 0), upper_bounds)


def expand_boxes(boxes: np.ndarray, ratio: float, image_shape: tuple[int, ...]) -> np.ndarray:
    """Move each side outward by `ratio` times the box's width or height, and clip to the image."""
    margins = (boxes[:, 2:] - boxes[:, :2]) * np.float32(ratio)
    return clip_boxes(boxes + np.hstack([-margins, margins]), image_shape)


def compute_box_sums(integral_image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Sum an image over each box, given its `cv2.integral`. Coordinates are rounded."""
    x1, y1, x2, y2 = np.rint(boxes).astype(np.intp).T
    return (
        integral_image[y2, x2]
        - integral_image[y1, x2]
        - integral_image[y2, x1]
        + integral_image[y1, x1]
    )


@inline
def compute_iou_row(
    box: np.ndarray, transposed_boxes: np.ndarray, box_count: int, ious: np.ndarray
) -> float:
    """Compute the IoU of one box with `box_count` other boxes, and return the maximum.

    box: (4,).
    transposed_boxes: the first four rows hold x1, y1, x2 and y2 of the other boxes. At least LANES
        columns of zeros follow the first `box_count` columns.
    ious: receives the IoUs. Its length is at least `box_count` + LANES.
    """
    x1 = broadcast_float32(box[0])
    y1 = broadcast_float32(box[1])
    x2 = broadcast_float32(box[2])
    y2 = broadcast_float32(box[3])
    area = (x2 - x1) * (y2 - y1)
    zero = broadcast_float32(0)
    max_iou = zero
    stride = transposed_boxes.shape[1]
    for i in range(0, box_count, LANES):
        other_x1 = load(transposed_boxes, i, LANES)
        other_y1 = load(transposed_boxes, stride + i, LANES)
        other_x2 = load(transposed_boxes, 2 * stride + i, LANES)
        other_y2 = load(transposed_boxes, 3 * stride + i, LANES)
        overlap_width = maximum(minimum(x2, other_x2) - maximum(x1, other_x1), zero)
        overlap_height = maximum(minimum(y2, other_y2) - maximum(y1, other_y1), zero)
        intersection = overlap_width * overlap_height
        union = area + (other_x2 - other_x1) * (other_y2 - other_y1) - intersection
        iou = intersection / maximum(union, broadcast_float32(_MIN_UNION_AREA))
        store(ious, i, iou)
        max_iou = maximum(max_iou, iou)
    return reduce_max(max_iou)


@kernel
def _fill_iou_matrix(boxes: np.ndarray, transposed_boxes: np.ndarray, ious: np.ndarray) -> None:
    """Write the IoUs of `boxes` (M, 4) with `transposed_boxes` (4, N + LANES) to `ious`.

    The shape of `ious` is (M, N + LANES).
    """
    for i in range(len(boxes)):
        compute_iou_row(boxes[i], transposed_boxes, transposed_boxes.shape[1] - LANES, ious[i])
