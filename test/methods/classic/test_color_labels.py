"""Color quantization on images with a known palette."""

import numpy as np
import pytest

from stereo_proposals_ros.methods.classic.color_labels import compute_color_labels

PALETTE = np.uint8([(99, 99, 99), (200, 0, 0), (0, 200, 0), (0, 0, 200), (0, 0, 0), (9, 250, 250)])


@pytest.mark.parametrize('height, width', [(240, 320), (187, 621), (40, 60)])
def test_labels_correspond_one_to_one_to_stripe_colors(height, width):
    row_count, column_count = height // 2, width // 2
    stripes = np.tile(np.arange(column_count) * len(PALETTE) // column_count, (row_count, 1))
    image = PALETTE[stripes].repeat(2, axis=0).repeat(2, axis=1)
    labels = compute_color_labels(image, 20)
    assert len(np.unique(labels)) == len(PALETTE)
    assert len(set(zip(labels.flat, stripes.flat, strict=True))) == len(PALETTE)
