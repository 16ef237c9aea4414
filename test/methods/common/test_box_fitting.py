"""Box fitting and deduplication against reference implementations."""

import numpy as np
import pytest

from stereo_proposals_ros.geometry.boxes import convert_to_boxes
from stereo_proposals_ros.methods.common.box_fitting import deduplicate_boxes, fit_boxes_to_regions
from stereo_proposals_ros.methods.common.integral_histogram import CELL_SIZE

from support import method_reference as reference
from support.method_inputs import generate_integer_boxes


@pytest.mark.parametrize('fill_fraction, min_cell_count', [(0.05, 1), (0.4, 1), (0.15, 4)])
def test_fitted_boxes_match_reference(
    label_map, label_histogram, fill_fraction, min_cell_count, rng
):
    cell_boxes = generate_integer_boxes(rng, 150)
    seed_boxes = convert_to_boxes(cell_boxes * CELL_SIZE)
    boxes = fit_boxes_to_regions(seed_boxes, label_histogram, fill_fraction, min_cell_count)
    expected = [
        reference.fit_box_to_region(box, label_map, fill_fraction, min_cell_count)
        for box in cell_boxes
    ]
    assert boxes.tolist() == [box for box in expected if box is not None]


def test_deduplication_keeps_each_box_once(rng):
    boxes = convert_to_boxes(rng.choice([0, 2, 16384], (200, 4)))
    assert sorted(deduplicate_boxes(boxes).tolist()) == np.unique(boxes, axis=0).tolist()
