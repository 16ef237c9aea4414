"""Semi-global matching (SGM) of a rectified stereo pair, with census costs."""

import threading

import numpy as np
from numpy.typing import DTypeLike

from stereo_proposals_ros.imaging.conversion import convert_to_gray
from stereo_proposals_ros.imaging.validation import validate_stereo_pair
from stereo_proposals_ros.parameters.pipeline import Params
from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.stereo.aggregation import (
    PATHS_PER_SWEEP,
    TILE_WIDTH,
    Penalties,
    Strip,
    aggregate_costs,
)
from stereo_proposals_ros.stereo.census import (
    CENSUS_BYTE_COUNT,
    STRIP_HEIGHT,
    compute_census_transform,
    transpose_and_pad,
)
from stereo_proposals_ros.stereo.filters import apply_filter, filter_median, smooth_disparity

# The limit on the width times the number of disparities. It bounds the matching time per row.
MAX_COSTS_PER_ROW = 2**24
FULL_RESOLUTION_PENALTIES = Penalties(
    p1=14, p2=56, p2_at_edge=28, edge_threshold=12, uniqueness_margin=4
)
# These are lower, because people and poles are only a few pixels wide after downsampling.
PROCESSING_RESOLUTION_PENALTIES = Penalties(
    p1=7, p2=32, p2_at_edge=12, edge_threshold=12, uniqueness_margin=4
)
_THREAD_LOCAL = threading.local()


def compute_disparity(
    left: np.ndarray,
    right: np.ndarray,
    disparity_range: int = 128,
    min_disparity: int = 0,
    threads: int = 2,
) -> np.ndarray:
    """Return the left image's float32 disparity in pixels, at full resolution. NaN is invalid.

    `left` and `right` are rectified uint8 images, each grayscale or BGR. If `disparity_range` is
    0, it is derived from the image width.
    """
    params = Params(disparity_range=disparity_range, min_disparity=min_disparity, threads=threads)
    left, right = validate_stereo_pair(left, right)
    context = vars(_THREAD_LOCAL).setdefault('context', ComputeContext())
    context.executor.thread_count = params.threads
    prepared_images = context.executor.map_parallel(
        lambda image, _: prepare_for_matching(image), [left, right]
    )
    search_range = params.get_disparity_search_range(left.shape[1])
    disparity = match_stereo_pair(
        prepared_images, left.shape, search_range, FULL_RESOLUTION_PENALTIES, context
    )
    return apply_filter(smooth_disparity, disparity, context)


def prepare_for_matching(image: np.ndarray) -> np.ndarray:
    """Convert an image to the transposed, padded grayscale input of `match_stereo_pair`."""
    return transpose_and_pad(convert_to_gray(image))


def match_stereo_pair(
    prepared_images: list[np.ndarray],
    image_shape: tuple[int, ...],
    search_range: range,
    penalties: Penalties,
    context: ComputeContext,
) -> np.ndarray:
    """Return the left image's median-filtered disparity. NaN is invalid.

    `prepared_images` are the left and right results of `prepare_for_matching`, and `image_shape`
    is their shape before that conversion.
    """
    left, right = prepared_images
    height, width = image_shape[:2]
    min_disparity = search_range.start
    disparity_count = max(1, min(len(search_range), width - min_disparity))
    if width * disparity_count > MAX_COSTS_PER_ROW:
        raise ValueError(
            f'disparity_range {disparity_count} is too large for a width of {width}: '
            f'their product must be at most {MAX_COSTS_PER_ROW}'
        )
    raw_disparity = context.buffer_pool.get_buffer('raw_disparity', (height, width), np.float32)

    def match_strip(top_row: int, thread_index: int) -> None:
        def get_buffer(name: str, *shape: int, dtype: DTypeLike = np.uint8) -> np.ndarray:
            key = name, thread_index
            return context.buffer_pool.get_buffer(key, (*shape, STRIP_HEIGHT), dtype)

        path_costs_shape = disparity_count + 1, PATHS_PER_SWEEP
        strip = Strip(
            left_image=left,
            top_row=top_row,
            min_disparity=min_disparity,
            penalties=penalties,
            left_codes=get_buffer('left_codes', width, CENSUS_BYTE_COUNT),
            right_codes=get_buffer('right_codes', width, CENSUS_BYTE_COUNT),
            leftward_sums=get_buffer('leftward_sums', TILE_WIDTH, disparity_count),
            leftward_path_costs=get_buffer('leftward_path_costs', *path_costs_shape),
            rightward_path_costs=get_buffer('rightward_path_costs', *path_costs_shape),
            total_costs=get_buffer('total_costs', disparity_count),
            right_min_costs=get_buffer('right_min_costs', width),
            right_disparities=get_buffer('right_disparities', width, dtype=np.uint16),
            left_disparities=get_buffer('left_disparities', width, dtype=np.float32),
        )
        compute_census_transform(left, top_row, strip.left_codes)
        compute_census_transform(right, top_row, strip.right_codes)
        aggregate_costs(strip, raw_disparity[top_row : top_row + STRIP_HEIGHT])

    context.executor.map_parallel(match_strip, range(0, height, STRIP_HEIGHT))
    return apply_filter(filter_median, raw_disparity, context, np.float32(min_disparity))
