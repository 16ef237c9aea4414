"""An image pyramid of eight color, edge and depth channels, the source of the RoI features."""

from typing import NamedTuple

import numpy as np

from stereo_proposals_ros.core.preprocessing import get_read_only_view
from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.geometry.ground_plane import GroundPlane, compute_ground_residual
from stereo_proposals_ros.runtime.jit import IntScalar, inline, kernel
from stereo_proposals_ros.runtime.simd import interleave_lanes, load, splat, store

# The channels. DISPARITY and GROUND_RESIDUAL are 0 at invalid pixels, so dividing their average
# by that of VALIDITY gives their average over the valid pixels.
CHANNEL_COUNT = 8
COLOR_CHANNEL_COUNT = 3
LUMINANCE, BLUE_CHROMA, RED_CHROMA = range(COLOR_CHANNEL_COUNT)
EDGE_X, EDGE_Y, VALIDITY, DISPARITY, GROUND_RESIDUAL = range(COLOR_CHANNEL_COUNT, CHANNEL_COUNT)

# The fixed-point scales of the int16 channels.
LUMINANCE_SCALE = 64
CHROMA_SCALE = 256
DISPARITY_SCALE = 32  # the value of one pixel of disparity
VALIDITY_SCALE = 1024  # the value of a valid pixel
# The sum of four values must fit in an int16.
MAX_SCALED_DISPARITY = 255 * DISPARITY_SCALE
# This is added to the brightness, so that the chroma of black is finite.
BRIGHTNESS_OFFSET = 16

MAX_LEVEL_COUNT = 6
# The columns of `FeaturePyramid.levels`. `LEVEL_WIDTH - axis` is the length along x (0) or y (1).
LEVEL_OFFSET, LEVEL_HEIGHT, LEVEL_WIDTH = range(3)

# The number of pixels that are interleaved at once. No valid image is narrower.
_LANE_COUNT = 16
# The rows of the planar buffer, which holds the channels other than color for one image row.
_PLANAR_ROW_COUNT = CHANNEL_COUNT - COLOR_CHANNEL_COUNT
_EDGE_X_ROW, _EDGE_Y_ROW, _VALIDITY_ROW, _DISPARITY_ROW, _RESIDUAL_ROW = range(_PLANAR_ROW_COUNT)


class FeaturePyramid(NamedTuple):
    """The channels of one scene. Each level has half the width and height of the previous one."""

    values: np.ndarray  # flat int16: the (height, width, CHANNEL_COUNT) levels, concatenated
    levels: np.ndarray  # (levels, 3) each level's offset in `values`, height and width
    ground: GroundPlane
    focal_length: float


def build_feature_pyramid(scene: Scene) -> FeaturePyramid:
    """Return the scene's pyramid, whose values are a buffer of `scene.context`."""
    levels: list[tuple[int, int, int]] = []
    height, width = scene.disparity.shape
    value_count = 0
    while len(levels) < MAX_LEVEL_COUNT and min(height, width) >= 2:
        levels.append((value_count, height, width))
        value_count += height * width * CHANNEL_COUNT
        height //= 2
        width //= 2
    values = scene.context.buffer_pool.get_buffer('pyramid', (value_count,), np.int16)
    pyramid = FeaturePyramid(values, np.array(levels, np.intp), scene.ground, scene.focal_length)
    bgr_rows = get_read_only_view(scene.image.reshape(len(scene.image), -1))
    _fill_pyramid(bgr_rows, scene.disparity, pyramid)
    return pyramid


@inline
def _convert_colors(bgr_row: np.ndarray, colors: np.ndarray) -> None:
    """Write the luminance and two opponent colors of the interleaved `bgr_row` to `colors`.

    `colors` is (COLOR_CHANNEL_COUNT, width + 2), with a replicated border pixel at each end. The
    square root makes contrast in shadow comparable to contrast in sunlight.
    """
    width = len(bgr_row) // 3
    luminance = colors[LUMINANCE]
    blue_chroma = colors[BLUE_CHROMA]
    red_chroma = colors[RED_CHROMA]
    for x in range(width):
        blue = np.float32(bgr_row[3 * x])
        green = np.float32(bgr_row[3 * x + 1])
        red = np.float32(bgr_row[3 * x + 2])
        root_brightness = np.sqrt(blue + green + green + red + np.float32(BRIGHTNESS_OFFSET))
        chroma_scale = np.float32(CHROMA_SCALE) / root_brightness
        luminance[x + 1] = np.float32(LUMINANCE_SCALE) * root_brightness
        blue_chroma[x + 1] = (blue - green) * chroma_scale
        red_chroma[x + 1] = (red - green) * chroma_scale
    for channel in range(COLOR_CHANNEL_COUNT):
        colors[channel, 0] = colors[channel, 1]
        colors[channel, width + 1] = colors[channel, width]


@inline
def _compute_color_distance(a: np.ndarray, i: int, b: np.ndarray, j: int) -> IntScalar:
    """Return the L1 distance of columns `i` of `a` and `j` of `b`, with chroma weighted by 1/4.

    `a` and `b` are outputs of `_convert_colors`.
    """
    luminance = abs(np.int16(a[LUMINANCE, i] - b[LUMINANCE, j]))
    blue_chroma = abs(np.int16(a[BLUE_CHROMA, i] - b[BLUE_CHROMA, j]))
    red_chroma = abs(np.int16(a[RED_CHROMA, i] - b[RED_CHROMA, j]))
    return np.int16(luminance + (np.int16(blue_chroma + red_chroma) >> 2))


@inline
def _interleave_channels(
    colors: np.ndarray, planar: np.ndarray, width: int, values: np.ndarray, y: int
) -> None:
    """Interleave the channels in `colors` and `planar` into row `y` of level 0 in `values`."""
    color_stride = width + 2
    for start in range(0, width, _LANE_COUNT):
        x = min(start, width - _LANE_COUNT)
        luminance = load(colors, LUMINANCE * color_stride + x + 1, _LANE_COUNT)
        blue_chroma = load(colors, BLUE_CHROMA * color_stride + x + 1, _LANE_COUNT)
        red_chroma = load(colors, RED_CHROMA * color_stride + x + 1, _LANE_COUNT)
        edge_x = load(planar, _EDGE_X_ROW * width + x, _LANE_COUNT)
        edge_y = load(planar, _EDGE_Y_ROW * width + x, _LANE_COUNT)
        validity = load(planar, _VALIDITY_ROW * width + x, _LANE_COUNT)
        disparity = load(planar, _DISPARITY_ROW * width + x, _LANE_COUNT)
        residual = load(planar, _RESIDUAL_ROW * width + x, _LANE_COUNT)
        even_channels = interleave_lanes(
            interleave_lanes(luminance, edge_y), interleave_lanes(red_chroma, disparity)
        )
        odd_channels = interleave_lanes(
            interleave_lanes(blue_chroma, validity), interleave_lanes(edge_x, residual)
        )
        pixels = interleave_lanes(even_channels, odd_channels)
        store(values, (y * width + x) * CHANNEL_COUNT, pixels)


@inline
def _downsample_level(values: np.ndarray, levels: np.ndarray, level: int) -> None:
    """Fill `level` with the rounded 2x2 means of the previous level of a FeaturePyramid."""
    source_start = levels[level - 1, LEVEL_OFFSET]
    source_stride = levels[level - 1, LEVEL_WIDTH] * CHANNEL_COUNT
    target_start = levels[level, LEVEL_OFFSET]
    width = levels[level, LEVEL_WIDTH]
    two = splat(np.int16(2), CHANNEL_COUNT)
    for y in range(levels[level, LEVEL_HEIGHT]):
        for x in range(width):
            offset = source_start + 2 * (y * source_stride + x * CHANNEL_COUNT)
            total = (
                load(values, offset, CHANNEL_COUNT)
                + load(values, offset + CHANNEL_COUNT, CHANNEL_COUNT)
                + load(values, offset + source_stride, CHANNEL_COUNT)
                + load(values, offset + source_stride + CHANNEL_COUNT, CHANNEL_COUNT)
            )
            store(values, target_start + (y * width + x) * CHANNEL_COUNT, (total + two) >> two)


@kernel
def _fill_pyramid(bgr_rows: np.ndarray, disparity: np.ndarray, pyramid: FeaturePyramid) -> None:
    """Fill `pyramid.values` from the (height, 3 * width) `bgr_rows` and the `disparity` map."""
    height, width = disparity.shape
    values, levels, ground = pyramid.values, pyramid.levels, pyramid.ground
    scale = np.float32(DISPARITY_SCALE)
    limit = np.float32(MAX_SCALED_DISPARITY)
    # A ring buffer of three rows, for the vertical gradient.
    color_rows = np.empty((3, COLOR_CHANNEL_COUNT, width + 2), np.int16)
    planar = np.empty((_PLANAR_ROW_COUNT, width), np.int16)
    _convert_colors(bgr_rows[0], color_rows[0])
    for y in range(height):
        if y + 1 < height:
            _convert_colors(bgr_rows[y + 1], color_rows[(y + 1) % 3])
        upper_colors = color_rows[max(y - 1, 0) % 3]
        colors = color_rows[y % 3]
        lower_colors = color_rows[min(y + 1, height - 1) % 3]
        disparity_row = disparity[y]
        for x in range(width):
            planar[_EDGE_X_ROW, x] = _compute_color_distance(colors, x, colors, x + 2)
        for x in range(width):
            distance = _compute_color_distance(upper_colors, x + 1, lower_colors, x + 1)
            planar[_EDGE_Y_ROW, x] = distance
        for x in range(width):
            is_valid = not np.isnan(disparity_row[x])
            value = disparity_row[x] if is_valid else np.float32(0)
            residual = compute_ground_residual(ground, x, y, value) if is_valid else np.float32(0)
            planar[_VALIDITY_ROW, x] = VALIDITY_SCALE if is_valid else 0
            planar[_DISPARITY_ROW, x] = np.int32(min(value * scale, limit))
            planar[_RESIDUAL_ROW, x] = np.int32(max(min(residual * scale, limit), -limit))
        _interleave_channels(colors, planar, width, values, y)
    for level in range(1, len(levels)):
        _downsample_level(values, levels, level)
