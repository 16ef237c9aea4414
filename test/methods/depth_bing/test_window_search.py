"""The selection of windows from the score maps."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from stereo_proposals_ros.methods.depth_bing.binary_filter import (
    binarize_filter,
    compute_filter_scores,
)
from stereo_proposals_ros.methods.depth_bing.features import blend_gradients
from stereo_proposals_ros.methods.depth_bing.search import MAX_WINDOWS_PER_SIZE, WindowSearch
from stereo_proposals_ros.methods.depth_bing.windows import WINDOW_SIZES, resize_for_window_sizes
from stereo_proposals_ros.runtime.context import ComputeContext

from support.method_inputs import GRADIENT_WEIGHTS, generate_bgrd_noise

HEIGHT, WIDTH = 60, 90
IMAGE = generate_bgrd_noise(HEIGHT, WIDTH)
BINARY_FILTER = binarize_filter(np.random.default_rng(3).normal(size=(8, 8)))


def create_search():
    return WindowSearch(IMAGE, GRADIENT_WEIGHTS, BINARY_FILTER, ComputeContext())


def test_search_returns_highest_local_maxima_of_each_size():
    windows = create_search().find_best_windows()
    for size_index, resized in resize_for_window_sizes(IMAGE).items():
        scores = compute_filter_scores(blend_gradients(resized, GRADIENT_WEIGHTS), BINARY_FILTER)
        local_maxima = [
            score
            for (y, x), score in np.ndenumerate(scores)
            if score == scores[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].max()
        ]
        expected = sorted(local_maxima, reverse=True)[:MAX_WINDOWS_PER_SIZE]
        assert windows.scores[windows.size_indices == size_index].tolist() == expected


def test_box_sizes_approximate_window_sizes():
    windows = create_search().find_best_windows()
    expected = np.minimum(WINDOW_SIZES[windows.size_indices], (WIDTH, HEIGHT))
    assert_allclose(windows.boxes[:, 2:] - windows.boxes[:, :2], expected, rtol=0.11)


def test_box_of_window_gets_score_of_that_window():
    search = create_search()
    windows = search.find_best_windows()
    assert_array_equal(search.find_nearest_windows(windows.boxes).scores, windows.scores)
