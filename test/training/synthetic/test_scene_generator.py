"""The scene generator is deterministic, and its labels and depth match the scene geometry."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stereo_proposals_ros import compute_disparity
from stereo_proposals_ros.training.synthetic.generator import KINDS, generate
from stereo_proposals_ros.training.synthetic.world import BOX, RenderConfig


def generate_two_board_frame(monkeypatch, baseline, is_amodal=False, scale=1):
    """Render a board at 2 m that occludes the left part of a board at 4 m, and a wall at 8 m."""

    def build_scene(world):
        def sample_material():
            return world.sample_material(['grain'], tile_size=1, contrast=1, albedo=0.5)

        world.add_solid(BOX, base=(0, -20, 8.5), size=(40, 40, 1), material=sample_material())
        for position, size in ((-0.2, -0.3, 2), (0.6, 0.5, 0)), ((0.5, -0.4, 4), (1.2, 0.6, 0)):
            world.begin_object(position, angles=(0, 0, 0), is_amodal=is_amodal)
            world.add_solid(BOX, size=size, material=sample_material())
        return RenderConfig(
            camera_position=(0, 0, 0),
            camera_angles=(0, 0, 0),
            image_size=(320, 240),
            relative_focal_length=0.625,
            baseline=baseline,
            shadow_distance=9.0,
        )

    monkeypatch.setitem(KINDS, 'room', KINDS['room']._replace(build_scene=build_scene))
    return generate(0, 'room', scale)


@pytest.mark.parametrize('kind', KINDS)
def test_frame_is_determined_by_the_seed(kind):
    frame, other_frame, repeated_frame = (generate(seed, kind) for seed in (1, 2, 1))
    for field_name, value in vars(frame).items():
        assert_array_equal(value, getattr(repeated_frame, field_name))
    assert not np.array_equal(frame.left, other_frame.left)
    object_count = len(frame.boxes) + len(other_frame.boxes)
    assert (object_count == 0) == (kind == 'bare')


@pytest.mark.parametrize('is_amodal, scale', [(False, 1), (True, 1), (False, 2)])
def test_labels_match_the_projected_objects(is_amodal, scale, monkeypatch):
    frame = generate_two_board_frame(monkeypatch, baseline=0.1, is_amodal=is_amodal, scale=scale)
    # The focal length is 200 pixels. The near board occludes 15 of the far board's 60 columns.
    far_board_x1 = -5 if is_amodal else 10
    centered_boxes = scale * np.array([(-50, -20, 10, 30), (far_board_x1, -10, 55, 20)])
    principal_point = frame.camera.cx, frame.camera.cy
    assert_array_equal(frame.boxes, np.ceil(centered_boxes + np.tile(principal_point, 2)))
    assert_allclose(frame.distances, [2, 4], rtol=1e-3)
    assert_allclose(frame.visible_fractions, [1, 0.75])


@pytest.mark.parametrize('baseline', [0.16, 0])
def test_disparity_and_depth_match_the_geometry(baseline, monkeypatch):
    frame = generate_two_board_frame(monkeypatch, baseline)
    assert (frame.camera.fx, frame.camera.baseline) == (200, baseline or None)
    if baseline:
        depth = 200 * baseline / compute_disparity(frame.left, frame.right, 32, 1)
    else:
        depth = np.where(frame.depth > 0, frame.depth, np.nan)
    boxes = frame.boxes.astype(int)
    board_depths = [np.nanmedian(depth[y1:y2, x1:x2]) for x1, y1, x2, y2 in boxes]
    assert board_depths == pytest.approx([2, 4], rel=0.03)
    assert np.nanmedian(depth) == pytest.approx(8, rel=0.03)


def test_measured_depth_matches_the_labeled_distances_in_random_scenes():
    ratios_by_sensor = {'stereo': [], 'depth': []}
    for seed in range(30):
        frame = generate(seed, ['street', 'tabletop', 'room'][seed % 3])
        if frame.depth is None:
            disparity = np.maximum(compute_disparity(frame.left, frame.right), 0.01)
            depth = frame.camera.fx * frame.camera.baseline / disparity
            ratios = ratios_by_sensor['stereo']
        else:
            depth = frame.depth
            ratios = ratios_by_sensor['depth']
        for box, distance in zip(frame.boxes.astype(int), frame.distances, strict=True):
            x1, y1, x2, y2 = box
            assert 0 <= x1 < x2 <= depth.shape[1]
            assert 0 <= y1 < y2 <= depth.shape[0]
            margin_x = (x2 - x1) // 4
            margin_y = (y2 - y1) // 4
            center_depths = depth[y1 + margin_y : y2 - margin_y, x1 + margin_x : x2 - margin_x]
            valid_depths = center_depths[center_depths > 0]
            if min(margin_x, margin_y) >= 3 and valid_depths.size:
                ratios.append(np.median(valid_depths) / distance)
    for ratios in ratios_by_sensor.values():
        assert len(ratios) > 10
        assert np.median(ratios) == pytest.approx(1, abs=0.03)
