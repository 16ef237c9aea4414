"""The types and contents of the node's output messages."""

import json
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from ament_index_python import get_package_share_directory
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import Image
from stereo_msgs.msg import DisparityImage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from stereo_proposals_ros import pipeline, visualization
from stereo_proposals_ros.messages.builders import OUTPUT_TOPIC_TYPES, MessageBuilder
from stereo_proposals_ros.messages.image_decoding import decode_depth, decode_images
from stereo_proposals_ros.ros.testing import create_header, wait_until

from support.node_fixture import (
    RIGHT_TX,
    assert_object_detected,
    assert_result_equals,
    compute_expected_proposals,
    create_camera_info,
    read_positions,
)
from support.planar_scene import CAMERA, create_scene

OUTPUT_TYPES = {
    'proposals': Detection2DArray,
    'proposals_3d': Detection3DArray,
    'proposals/markers': MarkerArray,
    'proposals/overlay': Image,
    'proposals/depth_colour': Image,
    'disparity': DisparityImage,
}
OBJECT_REGION = np.s_[100:160, 120:165]
WALL_REGION = np.s_[20:60, 100:300]
# The object occludes this part of the wall in the right image.
OCCLUDED_REGION = np.s_[100:160, 98:106]
FX_TIMES_BASELINE = 30


def receive_output(fixture, topic, *images):
    """Subscribe to `topic`, process one pair and return the first message."""
    received_messages = fixture.record_output(topic, OUTPUT_TYPES[topic])
    fixture.process_pair(*images)
    return wait_until(lambda: received_messages, f'a message on {topic}')[0].message


def create_infos_with_offset(disparity_offset):
    right_info = create_camera_info(RIGHT_TX, cx=CAMERA.cx - disparity_offset)
    return {'left': create_camera_info(), 'right': right_info}


def compute_median_depth(disparity):
    return np.median(FX_TIMES_BASELINE / disparity)


def get_xyz(vector):
    return [vector.x, vector.y, vector.z]


@pytest.mark.parametrize(
    ('type_name', 'digest'),
    [
        ('Detection2DArray', '214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968'),
        ('Detection3DArray', '793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018'),
    ],
)
def test_type_hash_equals_upstream_vision_msgs(type_name, digest):
    path = Path(get_package_share_directory('vision_msgs')) / f'msg/{type_name}.json'
    if not path.exists():
        pytest.skip('this distribution has no type hashes')
    assert json.loads(path.read_text())['type_hashes'][0]['hash_string'] == f'RIHS01_{digest}'


def test_proposals_equal_library_output_and_have_left_header(node_factory):
    fixture = node_factory()
    for frame_index in (0, 3):
        scene = create_scene(frame_index)
        result = fixture.process_pair(scene.left, scene.right)
        expected = compute_expected_proposals(scene.left, scene.right)
        assert_result_equals(result, expected)
        assert_object_detected(result, scene)
        assert result.header == create_header(fixture.stamp_ns)
        for detection in result.detections:
            assert detection.header == result.header
            assert detection.id == ''
            assert [item.hypothesis.class_id for item in detection.results] == ['object']
    x1, y1, x2, y2 = expected.boxes[0]
    box = result.detections[0].bbox
    center = box.center.position
    assert (center.x, center.y) == pytest.approx((x1 + (x2 - x1) / 2, y1 + (y2 - y1) / 2))
    assert (box.size_x, box.size_y) == pytest.approx((x2 - x1, y2 - y1))
    (publisher,) = fixture.node.get_publishers_info_by_topic('proposals')
    assert publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE
    assert len(fixture.results) == 2


def test_empty_result_is_published(node_factory):
    blank_image = np.full((240, 320), 128, np.uint8)
    assert node_factory(min_score=1.0).process_pair(blank_image, blank_image).detections == []


@pytest.mark.parametrize(('offset', 'min_disparity'), [(0, 0), (-12, -16), (6, 2)])
def test_disparity_gives_true_depth_and_marks_invalid_pixels(node_factory, offset, min_disparity):
    scene = create_scene(offset=offset)
    camera_infos = create_infos_with_offset(offset)
    fixture = node_factory(
        camera_infos=camera_infos, min_disparity=min_disparity, disparity_range=48
    )
    message = receive_output(fixture, 'disparity', scene.left, scene.right)
    disparity = decode_depth(message.image)
    assert message.header == message.image.header == create_header(fixture.stamp_ns)
    assert (message.f, message.t) == pytest.approx((300, 0.1))
    assert message.min_disparity == message.max_disparity - 47 == min_disparity - offset
    assert compute_median_depth(disparity[OBJECT_REGION]) == pytest.approx(1.5, rel=0.02)
    assert compute_median_depth(disparity[WALL_REGION]) == pytest.approx(6, rel=0.05)
    assert np.isfinite(disparity).all()
    assert np.mean(disparity[OCCLUDED_REGION] < message.min_disparity) > 0.5
    window = message.valid_window
    first_valid_column = max(min_disparity, 0)
    assert (window.x_offset, window.y_offset) == (first_valid_column, 0)
    assert (window.width, window.height) == (320 - first_valid_column, 240)
    assert_object_detected(fixture.results[0].message, scene)


def test_default_search_range_includes_infinity_with_negative_offset(node_factory):
    # The wall has a disparity of -7 pixels.
    scene = create_scene(offset=-12)
    fixture = node_factory(camera_infos=create_infos_with_offset(-12))
    message = receive_output(fixture, 'disparity', scene.left, scene.right)
    disparity = decode_depth(message.image)
    assert (message.min_disparity, message.max_disparity) == (0, 107)
    assert compute_median_depth(disparity[WALL_REGION]) == pytest.approx(6, rel=0.05)
    log_line = fixture.wait_for_log('nearest range')
    assert '108 disparities' in log_line
    assert f'nearest range {FX_TIMES_BASELINE / 107:.2f} m' in log_line


def test_overlay_and_depth_image_show_result(node_factory):
    fixture = node_factory(drawn_boxes=3)
    expected = compute_expected_proposals()
    (overlay,) = decode_images(receive_output(fixture, 'proposals/overlay'))
    (depth_image,) = decode_images(receive_output(fixture, 'proposals/depth_colour'))
    expected_overlay = visualization.draw_overlay(
        create_scene().left, expected.boxes, expected.scores, expected.positions, 3
    )
    np.testing.assert_array_equal(overlay, expected_overlay)
    assert depth_image.shape == (240, 320, 3)
    object_blue, _, object_red = depth_image[130, 140]
    wall_blue, _, wall_red = depth_image[40, 250]
    assert object_red > object_blue
    assert wall_blue > wall_red


def test_3d_detections_are_proposals_with_position(node_factory):
    fixture = node_factory()
    expected = compute_expected_proposals()
    result = receive_output(fixture, 'proposals_3d')
    detections = result.detections
    localized_mask = np.isfinite(expected.positions).all(axis=1)
    assert result.header == create_header(fixture.stamp_ns)
    for values, expected_values in (
        (read_positions(result), expected.positions),
        ([get_xyz(item.bbox.center.position) for item in detections], expected.positions),
        ([get_xyz(item.bbox.size) for item in detections], expected.sizes),
        ([item.results[0].hypothesis.score for item in detections], expected.scores),
    ):
        np.testing.assert_allclose(values, expected_values[localized_mask], atol=1e-5)
    assert {item.bbox.center.orientation.w for item in detections} == {1}


def test_markers_replace_previous_markers(node_factory):
    fixture = node_factory(drawn_boxes=4, marker_frame='marker_optical')
    expected = compute_expected_proposals()
    delete_marker, *cubes = receive_output(fixture, 'proposals/markers').markers
    assert (delete_marker.action, delete_marker.ns) == (Marker.DELETEALL, '')
    assert len({(marker.ns, marker.id) for marker in (delete_marker, *cubes)}) == 5
    for rank, cube in enumerate(cubes):
        assert (cube.type, cube.action) == (Marker.CUBE, Marker.ADD)
        assert cube.header == create_header(fixture.stamp_ns, 'marker_optical')
        assert get_xyz(cube.pose.position) == pytest.approx(expected.positions[rank])
        assert get_xyz(cube.scale) == pytest.approx(np.maximum(expected.sizes[rank], 0.01))
        expected_color = visualization.get_score_color(expected.scores[rank])
        assert (cube.color.r, cube.color.g, cube.color.b) == pytest.approx(expected_color)
    assert fixture.set_parameter('min_score', 1.0).successful
    blank_image = np.zeros((240, 320), np.uint8)
    markers = receive_output(fixture, 'proposals/markers', blank_image, blank_image).markers
    assert [marker.action for marker in markers] == [Marker.DELETEALL]


def test_outputs_without_subscribers_are_not_built(node_factory, monkeypatch):
    built_topics = []

    def record_topics(build_message):
        def build_and_record(builder, topic, *args):
            built_topics.append(topic)
            return build_message(builder, topic, *args)

        return build_and_record

    for name in 'build_box_message', 'build_disparity_message':
        monkeypatch.setattr(MessageBuilder, name, record_topics(getattr(MessageBuilder, name)))
    fixture = node_factory()
    fixture.process_pair()
    receive_output(fixture, 'disparity')
    assert built_topics == ['proposals', 'proposals', 'disparity']


def test_postprocessing_runs_once_per_frame_with_all_outputs_subscribed(node_factory, monkeypatch):
    assert OUTPUT_TYPES.keys() == OUTPUT_TOPIC_TYPES.keys()
    fixture = node_factory()
    recordings = [fixture.record_output(*output) for output in OUTPUT_TYPES.items()]
    # The spy is installed after startup, because the warm-up also runs post-processing.
    localize_spy = Mock(wraps=pipeline.localize_boxes)
    monkeypatch.setattr(pipeline, 'localize_boxes', localize_spy)
    for frame_count in (1, 2, 3):
        fixture.process_pair()
        wait_until(
            lambda count=frame_count: all(len(messages) == count for messages in recordings),
            f'{frame_count} messages on every output',
        )
        assert localize_spy.call_count == frame_count


def test_nodes_in_separate_namespaces_are_independent(node_factory):
    fixtures = [node_factory(), node_factory()]
    scenes = [create_scene(0), create_scene(1)]
    for fixture, scene in zip(fixtures, scenes, strict=True):
        fixture.publish_pair(scene.left, scene.right)
    for fixture, scene in zip(fixtures, scenes, strict=True):
        result = fixture.wait_for_result(fixture.stamp_ns)
        assert_result_equals(result, compute_expected_proposals(scene.left, scene.right))


def test_diagnostics_report_metrics(node_factory):
    fixture = node_factory()

    def is_streaming(status, metrics):
        # Publish another pair, so that the sliding window does not become empty.
        fixture.process_pair()
        return status.level == DiagnosticStatus.OK and float(metrics['output rate (Hz)']) > 0

    fixture.process_pair()
    fixture.process_pair()
    status, metrics = fixture.wait_for_status(is_streaming)
    valid_percent = 100 * np.isfinite(compute_expected_proposals().disparity).mean()
    assert status.message == 'running'
    assert float(metrics['input rate (Hz)']) > 0
    assert float(metrics['latency (ms)']) > 0
    assert float(metrics['pixels with disparity (%)']) == pytest.approx(valid_percent, abs=0.1)
    assert 'baseline 0.100 m' in metrics['calibration']
    assert metrics['pairs received'] == metrics['results published'] != '0'
    assert metrics['pairs dropped'] == metrics['pairs skipped'] == '0'
