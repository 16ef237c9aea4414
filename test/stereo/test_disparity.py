"""`compute_disparity` on scenes with ground-truth disparity."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stereo_proposals_ros import compute_disparity

from support.planar_scene import OBJECT_DISPARITY, WALL_DISPARITY, convert_to_gray, create_scene


def create_shifted_pair(disparity, rng, shape=(70, 200)):
    left = cv2.GaussianBlur(rng.integers(0, 256, shape, np.uint8), (0, 0), 0.8)
    translation = np.array([[1.0, 0, -disparity], [0, 1, 0]])
    return left, cv2.warpAffine(left, translation, shape[::-1], flags=cv2.INTER_CUBIC)


def compute_accuracy(disparity, expected):
    """Return the fraction of pixels with an error below half a pixel."""
    return np.mean(np.abs(disparity - expected) < 0.5)


@pytest.mark.parametrize('disparity_offset, min_disparity', [(0, 0), (-30, -32), (20, 24)])
def test_surfaces_are_accurate_and_occluded_pixels_are_invalid(disparity_offset, min_disparity):
    frame = create_scene(0, disparity_offset)
    disparity = compute_disparity(frame.left, frame.right, 48, min_disparity)
    assert disparity.dtype == np.float32
    assert disparity.shape == frame.depth.shape
    x1, y1, x2, y2 = frame.box
    occlusion_width = OBJECT_DISPARITY - WALL_DISPARITY
    object_region = disparity[y1 + 4 : y2 - 4, x1 + 4 : x2 - 4]
    wall_region = disparity[: y1 - 4, 40:-40]
    occluded_region = disparity[y1 + 4 : y2 - 4, x1 - occlusion_width + 2 : x1 - 2]
    assert compute_accuracy(object_region, OBJECT_DISPARITY + disparity_offset) > 0.98
    assert compute_accuracy(wall_region, WALL_DISPARITY + disparity_offset) > 0.98
    assert np.isnan(occluded_region).mean() > 0.7


@pytest.mark.parametrize('expected', [0, 6.25, 6.5, 6.75, 15])
def test_subpixel_disparities_and_both_range_limits_are_accurate(expected, rng):
    disparity = compute_disparity(*create_shifted_pair(expected, rng), disparity_range=16)
    assert np.nanmedian(disparity[:, 24:-8]) == pytest.approx(expected, abs=0.2)


def test_disparities_above_255_are_accurate(rng):
    disparity = compute_disparity(*create_shifted_pair(300, rng, (20, 500)), disparity_range=320)
    assert compute_accuracy(disparity[:, 310:], 300) > 0.95


def test_zero_disparity_range_is_derived_from_the_width(rng):
    disparity = compute_disparity(*create_shifted_pair(190, rng, (20, 1280)), disparity_range=0)
    assert np.nanmedian(disparity) == pytest.approx(190, abs=0.1)


def test_matching_tolerates_unequal_exposure(rng):
    left, right = create_shifted_pair(9, rng)
    disparity = compute_disparity(left, right // 2 + 90)
    assert compute_accuracy(disparity[:, 16:], 9) > 0.95


@pytest.mark.parametrize('intensity', [0, 200])
def test_constant_images_have_no_valid_disparity(intensity):
    left, right = np.full((2, 40, 50), intensity, np.uint8)
    assert np.isnan(compute_disparity(left, right)).all()


def test_result_is_independent_of_thread_count_color_and_previous_calls(rng):
    frame = create_scene()
    gray_images = convert_to_gray(frame.left), convert_to_gray(frame.right)
    gray_result = compute_disparity(*gray_images, threads=1)
    expected = gray_result.copy()
    # This call reuses the buffers, which must not change `gray_result`.
    compute_disparity(*create_shifted_pair(3, rng, (300, 400)), 200)

    def match_color_images(thread_count):
        return compute_disparity(frame.left, frame.right, threads=thread_count)

    with ThreadPoolExecutor(2) as executor:
        color_results = executor.map(match_color_images, (2, 3, 9))
    for disparity in gray_result, *color_results:
        assert_array_equal(disparity, expected)
