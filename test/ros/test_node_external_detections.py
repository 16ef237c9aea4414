"""Fusion of the detections that another node publishes on partner_proposals."""

import numpy as np
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from stereo_proposals_ros import Proposer
from stereo_proposals_ros.messages.builders import read_detections
from stereo_proposals_ros.ros.testing import wait_until

from support.node_fixture import assert_result_equals, compute_expected_proposals
from support.planar_scene import CAMERA, create_scene

DETECTIONS_TOPIC = 'partner_proposals'
BOXES = np.array([[108.0, 88, 176, 172], [20, 20, 60, 70]])
SCORES = np.array([0.9, 0.6])


def create_detections(boxes=BOXES, scores=SCORES):
    message = Detection2DArray()
    for (x1, y1, x2, y2), score in zip(np.asarray(boxes, float).tolist(), scores, strict=True):
        detection = Detection2D(results=[ObjectHypothesisWithPose()])
        detection.results[0].hypothesis.score = float(score)
        detection.bbox.center.position.x = (x1 + x2) / 2
        detection.bbox.center.position.y = (y1 + y2) / 2
        detection.bbox.size_x = x2 - x1
        detection.bbox.size_y = y2 - y1
        message.detections.append(detection)
    return message


def start_node_with_detector(node_factory, timeout_seconds):
    fixture = node_factory(partner_timeout_seconds=timeout_seconds)
    fixture.connect_publisher(DETECTIONS_TOPIC, Detection2DArray)
    inputs = fixture.node_under_test._inputs
    wait_until(lambda: inputs.has_external_detector, 'the node to discover the detector')
    return fixture


def wait_for_pending_frames(fixture, frame_count):
    pending_frames = fixture.node_under_test._worker.detection_synchronizer._pending_frames
    wait_until(lambda: len(pending_frames) == frame_count, f'{frame_count} pending frames')


def compute_fused_proposals():
    analysis = Proposer().analyse_stereo(create_scene().left, create_scene().right, CAMERA)
    proposals = analysis.proposals(partner=(BOXES, SCORES))
    assert not np.array_equal(proposals.scores, compute_expected_proposals().scores)
    return proposals


def test_detections_with_same_stamp_are_fused_in_either_arrival_order(node_factory):
    fixture = start_node_with_detector(node_factory, timeout_seconds=10.0)
    fixture.publish_message(DETECTIONS_TOPIC, create_detections(), stamp_ns=5)
    fixture.publish_message(DETECTIONS_TOPIC, create_detections([[0, 0, 300, 30]], [1]), 6)
    assert_result_equals(fixture.process_pair(stamps_ns=(5, 5)), compute_fused_proposals())
    wait_for_pending_frames(fixture, 0)
    fixture.publish_pair()
    wait_for_pending_frames(fixture, 1)
    fixture.publish_message(DETECTIONS_TOPIC, create_detections(), fixture.stamp_ns)
    assert_result_equals(fixture.wait_for_result(fixture.stamp_ns), compute_fused_proposals())


def test_detector_timeout_gives_unfused_result_and_warning(node_factory):
    fixture = start_node_with_detector(node_factory, timeout_seconds=0.05)
    assert_result_equals(fixture.process_pair(), compute_expected_proposals())
    fixture.wait_for_log('some results lack external detections')
    _, metrics = fixture.wait_for_status()
    assert metrics['results without partner'] == '1'


def test_invalid_detections_give_unfused_result_and_warning(node_factory):
    fixture = start_node_with_detector(node_factory, timeout_seconds=10.0)
    normalized_boxes = BOXES / 320
    fixture.publish_message(DETECTIONS_TOPIC, create_detections(normalized_boxes), stamp_ns=5)
    assert_result_equals(fixture.process_pair(stamps_ns=(5, 5)), compute_expected_proposals())
    fixture.wait_for_log('ignored the detections on partner_proposals')


def test_pending_frame_does_not_block_later_frames(node_factory):
    fixture = start_node_with_detector(node_factory, timeout_seconds=10.0)
    for frame_count in (1, 2, 3):
        fixture.publish_pair()
        wait_for_pending_frames(fixture, frame_count)
    assert not fixture.results
    fixture.publish_message(DETECTIONS_TOPIC, create_detections(), fixture.stamp_ns)
    fixture.wait_for_result(fixture.stamp_ns)
    stamps_ns = fixture.get_result_stamps_ns()
    assert len(stamps_ns) == 3
    assert stamps_ns == sorted(stamps_ns)
    assert_result_equals(fixture.results[0].message, compute_expected_proposals())


def test_read_detections_omits_empty_and_non_finite_boxes():
    input_boxes = [[0, 0, 9, 9], [5, 5, 5, 9], [0, np.nan, 9, 9], [1, 2, 3, 4]]
    message = create_detections(input_boxes, [0.5] * 4)
    message.detections[3].results = []
    boxes, scores = read_detections(message)
    assert boxes.tolist() == [[0, 0, 9, 9], [1, 2, 3, 4]]
    assert scores.tolist() == [0.5, 1]
