"""Sliding-window search: score every window of an image, and select the best of each size."""

from typing import NamedTuple

import cv2
import numpy as np

from stereo_proposals_ros.geometry.boxes import clip_boxes
from stereo_proposals_ros.methods.depth_bing.binary_filter import (
    BinaryFilter,
    compute_filter_scores,
)
from stereo_proposals_ros.methods.depth_bing.features import GradientWeights, blend_gradients
from stereo_proposals_ros.methods.depth_bing.windows import (
    WINDOW_SIZES,
    convert_boxes_to_corners,
    convert_corners_to_boxes,
    get_cell_size,
    resize_for_window_sizes,
)
from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.runtime.jit import kernel

MAX_WINDOWS_PER_SIZE = 64
_PEAK_NEIGHBORHOOD = np.ones((3, 3), np.uint8)
# The columns of an array of peaks.
_PEAK_COLUMN_COUNT = 3
_X, _Y, _SCORE = range(_PEAK_COLUMN_COUNT)


class Windows(NamedTuple):
    """Boxes with the size and the uncalibrated score of their windows."""

    boxes: np.ndarray  # (N, 4) in processing pixels
    size_indices: np.ndarray  # (N,) indices into WINDOW_SIZES
    scores: np.ndarray  # (N,) filter scores, the paper's s_l


class WindowSearch:
    """The filter scores of one BGRD image, as one score map per window size that fits it."""

    def __init__(
        self,
        image: np.ndarray,
        weights: GradientWeights,
        binary_filter: BinaryFilter,
        context: ComputeContext,
    ) -> None:
        def scan_image(resized: np.ndarray, _thread_index: int) -> tuple[np.ndarray, np.ndarray]:
            scores = compute_filter_scores(blend_gradients(resized, weights), binary_filter)
            neighborhood_maxima = cv2.dilate(scores, _PEAK_NEIGHBORHOOD)
            return scores, _find_top_peaks(scores, neighborhood_maxima, MAX_WINDOWS_PER_SIZE)

        resized_images = resize_for_window_sizes(image)
        results = context.executor.map_parallel(scan_image, list(resized_images.values()))
        self._image_shape = image.shape
        self._size_indices = np.array(list(resized_images))
        self._score_maps, self._peaks = zip(*results, strict=True)
        self._cell_sizes = np.array(
            [get_cell_size(image.shape, scores.shape) for scores in self._score_maps]
        )

    def find_best_windows(self) -> Windows:
        """Return the highest local maxima of each score map."""
        peak_counts = [len(peaks) for peaks in self._peaks]
        map_indices = np.repeat(np.arange(len(peak_counts)), peak_counts)
        peaks = np.vstack(self._peaks)
        boxes = convert_corners_to_boxes(peaks[:, :_SCORE], self._cell_sizes[map_indices])
        boxes = clip_boxes(boxes, self._image_shape)
        return Windows(boxes, self._size_indices[map_indices], peaks[:, _SCORE])

    def find_nearest_windows(self, boxes: np.ndarray) -> Windows:
        """Assign to each box the window that is nearest to it in size and center."""
        box_sizes = np.maximum(boxes[:, None, 2:] - boxes[:, None, :2], 1)
        log_ratios = np.log(box_sizes) - np.log(WINDOW_SIZES[self._size_indices])
        map_indices = np.square(log_ratios).sum(axis=2).argmin(axis=1)
        scores = np.empty(len(boxes), np.float32)
        for map_index in np.unique(map_indices):
            score_map = self._score_maps[map_index]
            cell_size = self._cell_sizes[map_index]
            box_mask = map_indices == map_index
            x, y = convert_boxes_to_corners(boxes[box_mask], cell_size, score_map.shape).T
            scores[box_mask] = score_map[y, x]
        return Windows(boxes, self._size_indices[map_indices], scores)


@kernel
def _find_top_peaks(
    scores: np.ndarray, neighborhood_maxima: np.ndarray, max_count: int
) -> np.ndarray:
    """Return the x, y and score of the `max_count` highest local maxima, in descending order.

    `neighborhood_maxima` is the dilation of the map `scores`. A score of 0 is skipped, because it
    comes from a window without gradients.
    """
    peaks = np.empty((max_count + 1, _PEAK_COLUMN_COUNT), np.float32)
    peak_count = 0
    min_score = np.float32(-np.inf)
    for y in range(scores.shape[0]):
        for x in range(scores.shape[1]):
            score = scores[y, x]
            if (score > min_score) & (score == neighborhood_maxima[y, x]) & (score != 0):
                index = peak_count
                while index and peaks[index - 1, _SCORE] < score:
                    for column in range(_PEAK_COLUMN_COUNT):
                        peaks[index, column] = peaks[index - 1, column]
                    index -= 1
                peaks[index, _X] = x
                peaks[index, _Y] = y
                peaks[index, _SCORE] = score
                peak_count = min(peak_count + 1, max_count)
                if peak_count == max_count:
                    min_score = peaks[max_count - 1, _SCORE]
    return peaks[:peak_count]
