"""The disparity estimate of the object in a box, on maps with a known answer."""

import numpy as np
import pytest

from stereo_proposals_ros.geometry.boxes import convert_to_boxes
from stereo_proposals_ros.geometry.ground_plane import GroundPlane
from stereo_proposals_ros.postprocessing.box_disparity import estimate_box_disparity

from support.method_inputs import NO_GROUND

BOX = 40, 40, 80, 80
FOCAL_LENGTH = 112.0
GROUND = GroundPlane(0.0, 0.3, 0.0, 0.3)
GROUND_DISPARITY = 0.3 * np.arange(120)[:, None]


def estimate_disparity(*patches, box=BOX, background=5, ground=NO_GROUND):
    """Return the mean and standard deviation for `box`. A patch is x1 y1 x2 y2 disparity."""
    disparity = np.full((120, 160), background, np.float32)
    for x1, y1, x2, y2, value in patches:
        disparity[y1:y2, x1:x2] = value
    return estimate_box_disparity(convert_to_boxes(box), disparity, ground, FOCAL_LENGTH)[0]


@pytest.mark.parametrize(
    'patches',
    [
        [(0, 0, 160, 120, 20)],
        [(*BOX, 20)],
        [(40, 40, 80, 46, 20), (40, 40, 46, 80, 20), (74, 40, 80, 80, 20)],
        [(*BOX, 20), (0, 57, 160, 120, 40)],
        [(*BOX, 20), (46, 46, 80, 80, np.nan)],
    ],
    ids=['constant', 'solid', 'table legs', 'half occluded', 'mostly invalid'],
)
def test_estimate_uses_only_object_pixels(patches):
    assert estimate_disparity(*patches) == pytest.approx((20, 0), abs=1e-3)


def test_ground_pixels_in_box_do_not_bias_estimate():
    mean, _ = estimate_disparity((57, 40, 63, 80, 24), background=GROUND_DISPARITY, ground=GROUND)
    assert mean == pytest.approx(24, rel=0.01)


def test_ground_contact_distinguishes_object_from_occluder():
    occluder = 54, 42, 82, 110, 33
    mean, _ = estimate_disparity((*BOX, 24), occluder, background=GROUND_DISPARITY, ground=GROUND)
    assert mean == pytest.approx(24, rel=0.02)


def test_slanted_object_has_deviation_of_uniform_distribution():
    mean, deviation = estimate_disparity((*BOX, np.linspace(19, 21, 40)))
    assert mean == pytest.approx(20, abs=0.05)
    assert deviation == pytest.approx(2 / 12**0.5, rel=0.24)


@pytest.mark.parametrize('value', [np.nan, 0])
def test_box_without_valid_disparity_gives_nan(value):
    assert np.isnan(estimate_disparity((*BOX, value))).all()


@pytest.mark.parametrize('value', [np.nan, 8])
def test_object_in_left_occlusion_band_does_not_get_background_disparity(value):
    mean, _ = estimate_disparity((8, 44, 26, 76, value), box=(5, 40, 29, 80), background=3)
    assert mean == pytest.approx(value, nan_ok=True)
