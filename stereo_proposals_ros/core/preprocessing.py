"""Convert a frame to a scene: downsample it, mask it and compute its disparity."""

import math

import cv2
import numpy as np

from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.core.scene import Scene, estimate_quantiles
from stereo_proposals_ros.imaging.conversion import (
    convert_to_bgr,
    downsample_image,
    get_downsample_factor,
)
from stereo_proposals_ros.imaging.masks import IgnoreMask, detect_border_mask
from stereo_proposals_ros.parameters.pipeline import Params
from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.runtime.jit import kernel
from stereo_proposals_ros.runtime.stage_timer import StageTimer
from stereo_proposals_ros.stereo.census import CENSUS_RADIUS
from stereo_proposals_ros.stereo.matcher import (
    PROCESSING_RESOLUTION_PENALTIES,
    match_stereo_pair,
    prepare_for_matching,
)

# Inverse depth is scaled so that its NOMINAL_QUANTILE equals NOMINAL_DISPARITY. The boxes are
# therefore independent of the scene's metric scale.
NOMINAL_DISPARITY = 64.0
NOMINAL_QUANTILE = 0.9
MIN_VALID_DEPTH_M, MAX_VALID_DEPTH_M = np.float32(1e-6), np.float32(1e6)


def build_scene(
    frame: Frame, params: Params, context: ComputeContext, ignore_mask: IgnoreMask | None = None
) -> Scene:
    """Return the frame's image and disparity at the processing resolution."""
    width, height = frame.size
    factor = get_downsample_factor(height, width)
    user_mask = ignore_mask.get_downsampled_mask(height, width, factor) if ignore_mask else None
    if frame.right is None:
        return _build_depth_scene(frame, factor, user_mask, context)
    return _build_stereo_scene(frame, params, factor, user_mask, context)


def _build_stereo_scene(
    frame: Frame,
    params: Params,
    factor: int,
    user_mask: np.ndarray | None,
    context: ComputeContext,
) -> Scene:
    timer, camera = StageTimer(), frame.camera

    def prepare_image(image: np.ndarray, _thread_index: int) -> tuple[np.ndarray, np.ndarray]:
        downsampled = downsample_image(image, factor)
        return downsampled, prepare_for_matching(downsampled)

    assert frame.right is not None
    with timer.measure_stage('downsample'):
        (left, left_columns), (_, right_columns) = context.executor.map_parallel(
            prepare_image, [frame.left, frame.right]
        )
        image, invalid_mask = _mask_image(left, user_mask)
    with timer.measure_stage('match'):
        input_range = frame.get_disparity_search_range(params)
        search_range = range(
            math.floor(input_range.start / factor), math.ceil(input_range.stop / factor)
        )
        disparity = match_stereo_pair(
            [left_columns, right_columns],
            image.shape,
            search_range,
            PROCESSING_RESOLUTION_PENALTIES,
            context,
        )
        # Without a calibration, a negative min_disparity is the only estimate of infinity.
        infinity = frame.disparity_offset if camera else min(params.min_disparity, 0)
        if infinity or search_range.start < 0:
            np.maximum(disparity - np.float32(infinity / factor), 0, out=disparity)
        # The boundary of a masked region matches the boundary in the right image, not the scene.
        if invalid_mask is not None:
            dilated_mask = cv2.dilate(invalid_mask, np.ones((3, 3)), iterations=CENSUS_RADIUS)
            disparity[dilated_mask > 0] = np.nan
    depth_scale = camera.fx * camera.baseline / factor if camera and camera.baseline else None
    return Scene(image, disparity, invalid_mask, depth_scale, factor, camera, context, timer)


def _build_depth_scene(
    frame: Frame, factor: int, user_mask: np.ndarray | None, context: ComputeContext
) -> Scene:
    timer = StageTimer()
    assert frame.depth is not None
    with timer.measure_stage('downsample'):
        image, invalid_mask = _mask_image(downsample_image(frame.left, factor), user_mask)
        disparity = np.empty(image.shape[:2], np.float32)
        _sample_inverse_depth(get_read_only_view(frame.depth), factor, disparity)
        if invalid_mask is not None:
            disparity[invalid_mask > 0] = np.nan
        depth_scale = NOMINAL_DISPARITY / estimate_quantiles(disparity, NOMINAL_QUANTILE)[0]
        disparity *= np.float32(depth_scale)
    return Scene(image, disparity, invalid_mask, depth_scale, factor, frame.camera, context, timer)


def get_read_only_view(array: np.ndarray) -> np.ndarray:
    """Give writable and read-only arrays one numba type, so that a kernel compiles once."""
    view = np.require(array, requirements='A').view()
    view.flags.writeable = False
    return view


def _mask_image(
    image: np.ndarray, user_mask: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the BGR image with invalid pixels set to black, and their mask if there are any."""
    image = convert_to_bgr(image)
    masks = [mask for mask in (detect_border_mask(image), user_mask) if mask is not None]
    if not masks:
        return image, None
    invalid_mask = masks[0] | masks[-1]
    valid_mask = np.equal(invalid_mask, 0).view(np.uint8)
    return cv2.bitwise_and(image, image, mask=valid_mask), invalid_mask


@kernel
def _sample_inverse_depth(depth: np.ndarray, factor: int, output: np.ndarray) -> None:
    """Write 1 / depth of the center of each `factor` x `factor` block to `output`, or NaN.

    Averaging a block would create false surfaces at depth discontinuities.
    """
    for y in range(output.shape[0]):
        input_row, row = depth[y * factor + factor // 2], output[y]
        for x in range(len(row)):
            row[x] = input_row[np.uint64(x * factor + factor // 2)]
        for x in range(len(row)):
            is_valid = (row[x] > MIN_VALID_DEPTH_M) & (row[x] < MAX_VALID_DEPTH_M)
            row[x] = np.float32(1) / row[x] if is_valid else np.float32(np.nan)
