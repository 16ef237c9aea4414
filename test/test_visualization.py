"""The overlay, the captions and the disparity colormap."""

import numpy as np
import pytest

from stereo_proposals_ros.visualization import (
    colorize_disparity,
    draw_overlay,
    format_caption,
    get_score_color,
)

NAN_POSITIONS = np.full((3, 3), np.nan)


def get_score_bgr(score):
    return np.rint(np.array(get_score_color(score))[::-1] * 255)


def test_overlay_draws_top_boxes_in_score_colors_on_a_copy():
    image = np.full((240, 320), 90, np.uint8)
    boxes = np.array([[20, 60, 80, 120], [120, 60, 180, 120], [220, 60, 280, 120]], np.float32)
    scores = np.array([0.9, 0.2, 0.1])
    overlay = draw_overlay(image, boxes, scores, NAN_POSITIONS, max_box_count=2)
    assert (overlay[100, 20] == get_score_bgr(0.9)).all()
    assert (overlay[100, 179] == get_score_bgr(0.2)).all()
    assert (overlay[:, 200:] == 90).all()
    assert (image == 90).all()


def test_score_color_runs_from_purple_to_yellow():
    assert get_score_color(0) == pytest.approx((0.5, 0.0, 0.66), abs=0.03)
    assert get_score_color(1) == pytest.approx((0.94, 0.98, 0.13), abs=0.03)


@pytest.mark.parametrize('width, height', [(160, 120), (640, 480), (1242, 375), (3840, 2160)])
def test_label_height_scales_with_image_size(width, height):
    image = np.zeros((height, width, 3), np.uint8)
    boxes = np.array([[width / 4, height / 2, width / 2, height]])
    overlay = draw_overlay(image, boxes, np.ones(1), NAN_POSITIONS)
    label_top = np.flatnonzero(overlay.any(axis=(1, 2)))[0]
    label_height = height // 2 - label_top
    assert max(10, height / 40) <= label_height <= height / 8


def test_label_does_not_overlap_higher_ranked_label():
    image = np.zeros((480, 640, 3), np.uint8)
    boxes = np.array([[100, 100, 300, 300]] * 2)
    scores = np.array([0.9, 0.1])
    one_label = draw_overlay(image, boxes, scores, NAN_POSITIONS, max_box_count=1)
    two_labels = draw_overlay(image, boxes, scores, NAN_POSITIONS, max_box_count=2)
    first_label_mask = one_label[:98].any(axis=2)
    assert first_label_mask.sum() > 100
    assert (two_labels[:98][first_label_mask] == one_label[:98][first_label_mask]).all()
    assert (two_labels == get_score_bgr(0.1)).all(axis=2).sum() > 100


@pytest.mark.parametrize('box_count', [0, 1])
def test_overlay_accepts_minimum_image_size(box_count):
    image = np.zeros((16, 16), np.uint8)
    boxes = np.array([[0, 0, 16, 16]], np.float32)[:box_count]
    overlay = draw_overlay(image, boxes, np.ones(box_count), NAN_POSITIONS)
    assert overlay.shape == (16, 16, 3)
    assert overlay.any() == bool(box_count)


@pytest.mark.parametrize(
    'position, expected',
    [
        ((0.3, 0, 0.4), '0.87 0.50m'),
        ((3, 0, 4), '0.87 5.0m'),
        ((0, 0, 41.6), '0.87 42m'),
        ((np.nan,) * 3, '0.87'),
    ],
)
def test_caption_shows_score_and_euclidean_range(position, expected):
    assert format_caption(0.871, np.array(position)) == expected


def test_colormap_shows_near_as_red_far_as_blue_and_invalid_as_black():
    disparity = np.repeat(np.array([[40, -2, np.nan]], np.float32), 4, axis=0)
    near_bgr, far_bgr, invalid_bgr = colorize_disparity(disparity, (6, 8))[7, ::2]
    assert near_bgr.argmax() == 2
    assert far_bgr.argmax() == 0
    assert not invalid_bgr.any()


def test_colormap_accepts_constant_and_entirely_invalid_disparity():
    assert colorize_disparity(np.full((4, 4), 3, np.float32)).any(axis=2).all()
    assert not colorize_disparity(np.full((4, 4), np.nan, np.float32)).any()
