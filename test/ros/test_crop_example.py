"""examples/crop_proposals.py, which requires cv_bridge."""

import runpy
from importlib.util import find_spec
from pathlib import Path

import pytest
from sensor_msgs.msg import Image

from stereo_proposals_ros.ros.testing import wait_until

from support.node_fixture import LEFT_TOPIC, compute_expected_proposals
from support.planar_scene import create_scene

pytestmark = pytest.mark.skipif(
    not find_spec('cv_bridge'), reason='scripts/test-jazzy runs the tests that need cv_bridge'
)


def test_example_crops_boxes_from_image_with_same_stamp(node_factory):
    example = runpy.run_path(str(Path(__file__).parents[2] / 'examples/crop_proposals.py'))
    fixture = node_factory()
    batches = []
    cropper = example['ProposalCropper'](namespace=fixture.namespace)
    cropper.classify = lambda crops, scores: batches.append((crops, scores))
    fixture.executor.add_node(cropper)
    publisher = fixture.connect_publisher(LEFT_TOPIC, Image)
    wait_until(lambda: publisher.get_subscription_count() == 2, 'the example to subscribe')
    # These stamps do not match, so the example receives an image without proposals.
    fixture.publish_pair(create_scene(5).left, create_scene(5).right, stamps_ns=(5, 10**9))
    fixture.process_pair()

    crops, scores = wait_until(lambda: batches, 'the crops')[0]
    expected = compute_expected_proposals()
    x1, y1, x2, y2 = expected.boxes[0].round().astype(int)
    expected_color = create_scene().left[y1:y2, x1:x2].mean(axis=(0, 1))
    assert scores == pytest.approx(expected.scores[:5])
    assert crops.shape == (5, 224, 224, 3)
    assert crops[0].mean(axis=(0, 1)) == pytest.approx(expected_color, abs=3)
