"""Draw proposals on an image, and map scores and disparities to colors."""

import math

import cv2
import numpy as np

from stereo_proposals_ros.imaging.conversion import convert_to_bgr

type _BgrColor = tuple[int, int, int]

_BLACK: _BgrColor = (0, 0, 0)
_WHITE: _BgrColor = (255, 255, 255)
# One color per percent of score. The plasma colormap is legible with color vision deficiencies.
# Its darkest quarter is omitted, since it would be invisible in shadows.
_SCORE_LEVELS = np.linspace(64, 255, 101).astype(np.uint8)
_SCORE_COLORS_BGR = cv2.applyColorMap(_SCORE_LEVELS[None], cv2.COLORMAP_PLASMA)[0]

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_MIN_FONT_SCALE = 0.35
# The geometric mean of the image's width and height at which the font scale is 1.
_REFERENCE_IMAGE_SIZE_PX = 1400
# Sizes at a font scale of 1.
_LINE_HALF_THICKNESS_PX = 1.4
_TEXT_THICKNESS_PX = 1.8
_LABEL_PADDING_PX = 5
_BGR_LUMA_WEIGHTS = (0.114, 0.587, 0.299)
_MAX_LUMA_FOR_WHITE_TEXT = 125

# Both ends of the turbo colormap are omitted, since they are too close to black.
_MIN_DISPARITY_LEVEL = 20
_MAX_DISPARITY_LEVEL = 245


def get_score_color(score: float) -> tuple[float, float, float]:
    """Return red, green and blue in 0..1: purple for a score of 0, through orange, to yellow."""
    blue, green, red = _get_score_bgr(score)
    return red / 255, green / 255, blue / 255


def format_caption(score: float, position: np.ndarray) -> str:
    """Return a box's label: `score` and, if `position` is finite, its range in meters."""
    range_m = math.hypot(*position)
    if not math.isfinite(range_m):
        return f'{score:.2f}'
    if range_m < 3:
        decimal_count = 2
    elif range_m < 30:
        decimal_count = 1
    else:
        decimal_count = 0
    return f'{score:.2f} {range_m:.{decimal_count}f}m'


def draw_overlay(
    image: np.ndarray,
    boxes: np.ndarray,
    scores: np.ndarray,
    positions: np.ndarray,
    max_box_count: int = 10,
) -> np.ndarray:
    """Return a BGR copy of `image` with the first `max_box_count` boxes, their scores and ranges.

    Lines and text scale with the image. A label is omitted if it would overlap the label of a
    higher-ranked box at every candidate position.
    """
    overlay = convert_to_bgr(image).copy()
    height, width = overlay.shape[:2]
    font_scale = max(_MIN_FONT_SCALE, math.sqrt(width * height) / _REFERENCE_IMAGE_SIZE_PX)
    # OpenCV draws a line of even thickness one pixel wider than requested.
    thickness = 2 * round(_LINE_HALF_THICKNESS_PX * font_scale)
    inclusive_boxes = np.rint(boxes[:max_box_count]).astype(int) - [0, 0, 1, 1]
    proposals = list(zip(inclusive_boxes.tolist(), scores, positions, strict=False))
    for (x1, y1, x2, y2), score, _ in reversed(proposals):
        cv2.rectangle(overlay, (x1, y1), (x2, y2), _BLACK, thickness + 2)
        cv2.rectangle(overlay, (x1, y1), (x2, y2), _get_score_bgr(score), max(thickness, 1))
    label_boxes: list[list[int]] = []
    for box, score, position in proposals:
        caption = format_caption(score, position)
        _draw_label(overlay, caption, box, _get_score_bgr(score), font_scale, label_boxes)
    return overlay


def colorize_disparity(disparity: np.ndarray, size: tuple[int, int] | None = None) -> np.ndarray:
    """Return `disparity` as a BGR image in which near is red, far is blue and invalid is black.

    The colormap spans the 1st to 99th percentile of the valid disparities. `size` is the output's
    width and height.
    """
    valid_mask = np.isfinite(disparity)
    levels = np.zeros(disparity.shape, np.uint8)
    if valid_mask.any():
        values = disparity[valid_mask]
        min_disparity, max_disparity = np.percentile(values, [1, 99])
        disparity_span = max(max_disparity - min_disparity, 1.0)
        normalized = np.clip((values - min_disparity) / disparity_span, 0, 1)
        # The square root assigns more levels to far points, whose disparities differ least.
        level_span = _MAX_DISPARITY_LEVEL - _MIN_DISPARITY_LEVEL
        levels[valid_mask] = _MIN_DISPARITY_LEVEL + level_span * np.sqrt(normalized)
    image = cv2.applyColorMap(levels, cv2.COLORMAP_TURBO)
    image[~valid_mask] = 0
    return image if size is None else cv2.resize(image, size, interpolation=cv2.INTER_NEAREST)


def _get_score_bgr(score: float) -> _BgrColor:
    percent = round(100 * min(max(float(score), 0.0), 1.0))
    blue, green, red = _SCORE_COLORS_BGR[percent].tolist()
    return blue, green, red


def _draw_label(
    image: np.ndarray,
    text: str,
    box: list[int],
    color: _BgrColor,
    font_scale: float,
    label_boxes: list[list[int]],
) -> None:
    """Draw `text` at the first free corner of `box`, and append its area to `label_boxes`."""
    thickness = max(1, round(_TEXT_THICKNESS_PX * font_scale))
    padding = max(2, round(_LABEL_PADDING_PX * font_scale))
    (text_width, text_height), _ = cv2.getTextSize(text, _FONT, font_scale, thickness)
    label_size = text_width + 2 * padding, text_height + 2 * padding
    label_box = _find_free_label_box(box, label_size, image.shape, label_boxes)
    if label_box is None:
        return
    label_boxes.append(label_box)
    x1, y1, x2, y2 = label_box
    image[y1:y2, x1:x2] = color
    text_color = _BLACK if np.dot(color, _BGR_LUMA_WEIGHTS) > _MAX_LUMA_FOR_WHITE_TEXT else _WHITE
    origin = x1 + padding, y2 - padding - 1
    cv2.putText(image, text, origin, _FONT, font_scale, text_color, thickness, cv2.LINE_AA)


def _find_free_label_box(
    box: list[int],
    label_size: tuple[int, int],
    image_shape: tuple[int, ...],
    label_boxes: list[list[int]],
) -> list[int] | None:
    """Return an area at a corner of `box` that overlaps none of `label_boxes`, or None."""
    x1, y1, x2, y2 = box
    width, height = label_size
    for top in (y1 - height, y1, y2, y2 - height):
        for left in (x1, x2 - width):
            x = max(0, min(left, image_shape[1] - width))
            y = max(0, min(top, image_shape[0] - height))
            candidate = [x, y, x + width, y + height]
            if not any(_has_overlap(candidate, label_box) for label_box in label_boxes):
                return candidate
    return None


def _has_overlap(a: list[int], b: list[int]) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
