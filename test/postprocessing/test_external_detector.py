"""The input that an external detector receives, and the validation of its output."""

from types import SimpleNamespace

import numpy as np
import pytest
from color_bing import ColorBingDetector
from numpy.testing import assert_array_equal

from stereo_proposals_ros import Proposer
from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.postprocessing.external_detector import (
    MAX_EXTERNAL_BOX_COUNT,
    validate_external_detections,
)

from support.planar_scene import create_scene
from support.stub_detector import WALL_BOX, create_stub_detector, propose_with_detector


def test_detector_receives_bgr_copies_and_boxes_in_input_pixels():
    scene = create_scene()
    image = scene.left[..., 0].repeat(2, axis=0).repeat(2, axis=1)
    depth = scene.depth.repeat(2, axis=0).repeat(2, axis=1)
    external_box = [500, 300, 621, 451]
    received = SimpleNamespace()

    def propose_and_overwrite_image(bgr_image):
        received.image_shape = bgr_image.shape
        bgr_image[:] = 0
        return [external_box], [0.9]

    def score_boxes(bgr_image, boxes):
        received.image, received.boxes = bgr_image, boxes
        return np.ones(len(boxes))

    detector = SimpleNamespace(propose=propose_and_overwrite_image, score=score_boxes)
    proposals = Proposer(partner=detector).from_depth(image, depth)
    assert received.image_shape == (480, 640, 3)
    assert_array_equal(received.image[..., 1], image)
    assert_array_equal(received.boxes[0], Proposer().from_depth(image, depth).boxes[0])
    assert external_box in proposals.boxes.tolist()


def test_boxes_are_clipped_and_limited_to_the_top_scores():
    count = MAX_EXTERNAL_BOX_COUNT + 5
    output = [[-10, -10, 1e300, 50]] * count, np.arange(count)
    scene = Scene(None, np.empty((100, 200)), downsample_factor=2)
    detections = validate_external_detections(output, scene)
    assert detections.boxes.tolist() == [[0, 0, 200, 25]] * MAX_EXTERNAL_BOX_COUNT
    assert detections.scores[[0, -1]].tolist() == [count - 1, 5]


@pytest.mark.parametrize(
    'output, message',
    [
        (None, 'two arrays'),
        (np.ones((2, 4)), 'two arrays'),
        ((None, None), 'give empty arrays'),
        (([WALL_BOX + [0.5]], [1]), r'shape \(N, 4\)'),
        ((WALL_BOX, [1]), r'shape \(N, 4\)'),
        (([WALL_BOX], [1, 1]), 'one score for each of 1 boxes'),
        (([WALL_BOX], ['car']), 'scores must be an array of numbers'),
        (([WALL_BOX], [np.nan]), 'scores contain NaN'),
        (([[0, 0, np.inf, 9]], [1]), 'boxes contain NaN or infinity'),
        (([[100, 100, 30, 30]], [1]), 'not x y width height'),
        (([[0.1, 0.2, 0.5, 0.9]], [1]), 'not in fractions'),
        (([[-0.02, 0.2, 1.03, 0.9]], [1]), 'not in fractions'),
    ],
)
def test_invalid_propose_output_is_rejected(output, message):
    with pytest.raises(ValueError, match=message):
        propose_with_detector(SimpleNamespace(propose=lambda image: output))


@pytest.mark.parametrize(
    'score_boxes, message',
    [
        (lambda image, boxes: [1.0], 'one score for each'),
        (lambda image, boxes: np.full(len(boxes), np.nan), 'scores contain NaN'),
    ],
)
def test_invalid_score_output_is_rejected(score_boxes, message):
    with pytest.raises(ValueError, match=message):
        propose_with_detector(create_stub_detector([WALL_BOX], [1], score_boxes))


@pytest.mark.parametrize(
    'detector, message',
    [(ColorBingDetector, 'not the class'), (lambda image: None, 'must have a method propose')],
)
def test_constructor_rejects_invalid_detector(detector, message):
    with pytest.raises(ValueError, match=message):
        Proposer(partner=detector)
