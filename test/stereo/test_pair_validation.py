"""Detection of swapped, unrectified and identical stereo images."""

import cv2
import numpy as np
import pytest

from stereo_proposals_ros.datasets import sample_pair
from stereo_proposals_ros.datasets.kitti import Dataset
from stereo_proposals_ros.stereo.pair_validation import find_stereo_pair_error


@pytest.fixture(scope='module')
def stereo_pair():
    frame = sample_pair()
    return frame.left, frame.right


@pytest.mark.parametrize('scale', [0.45, 1, 3])
def test_swapped_images_are_detected_at_any_scale(stereo_pair, scale):
    left, right = (cv2.resize(image, None, fx=scale, fy=scale) for image in stereo_pair)
    assert find_stereo_pair_error(left, right) is None
    assert 'swapped' in find_stereo_pair_error(right, left)


def test_dark_grayscale_right_image_does_not_affect_detection(stereo_pair):
    left = stereo_pair[0]
    right = cv2.cvtColor(stereo_pair[1], cv2.COLOR_BGR2GRAY) // 5
    assert find_stereo_pair_error(left, right) is None
    assert 'swapped' in find_stereo_pair_error(right, left)


@pytest.mark.parametrize('row_offset', [4, -12])
def test_row_offset_is_reported_with_its_magnitude(stereo_pair, row_offset):
    message = find_stereo_pair_error(stereo_pair[0], np.roll(stereo_pair[1], row_offset, axis=0))
    assert f'not rectified: corresponding points are {abs(row_offset)} rows' in message


def test_rotated_image_is_reported_as_not_rectified(stereo_pair):
    rotation = cv2.getRotationMatrix2D((370, 250), 2, 1)
    rotated = cv2.warpAffine(stereo_pair[1], rotation, (741, 500))
    assert 'not rectified' in find_stereo_pair_error(stereo_pair[0], rotated)


def test_configured_offset_permits_negative_disparities(stereo_pair):
    left, right = stereo_pair[0][:, 70:], stereo_pair[1][:, :-70]
    assert 'swapped' in find_stereo_pair_error(left, right)
    assert find_stereo_pair_error(left, right, disparity_offset=-70) is None
    assert find_stereo_pair_error(left, right, min_disparity=-70) is None


def test_disparity_of_minus_one_pixel_is_tolerated(stereo_pair):
    assert find_stereo_pair_error(stereo_pair[0], np.roll(stereo_pair[0], 1, axis=1)) is None


def test_identical_images_are_detected(stereo_pair):
    assert 'same image' in find_stereo_pair_error(stereo_pair[0], stereo_pair[0].copy())


@pytest.mark.parametrize('shape', [(16, 16), (16, 4000), (480, 640), (375, 1242, 3)])
def test_blank_noisy_and_repetitive_pairs_are_not_reported(shape):
    blank = np.full(shape, 128, np.uint8)
    assert find_stereo_pair_error(blank, blank) is None
    for level_count in (3, 256):
        noise = np.random.default_rng(level_count).integers(0, level_count, (2, *shape), np.uint8)
        assert find_stereo_pair_error(*noise) is None
    checkerboard = (np.indices(shape)[:2] // 20).sum(axis=0).astype(np.uint8) % 2 * 200
    assert find_stereo_pair_error(checkerboard, np.roll(checkerboard, -15, axis=1)) is None


@pytest.mark.parametrize('dataset_name', ['street', 'drive', 'disparity', 'indoor'])
def test_real_pairs_are_reported_only_when_swapped(data_directory, dataset_name):
    for index, frame in enumerate(Dataset(data_directory / dataset_name)):
        assert find_stereo_pair_error(frame.left, frame.right) is None, frame.name
        if dataset_name == 'indoor' or index % 10 == 0:
            assert 'swapped' in find_stereo_pair_error(frame.right, frame.left), frame.name
