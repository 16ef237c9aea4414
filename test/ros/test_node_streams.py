"""The node's handling of QoS, stamps, dropped messages, topic names and overload."""

import math
import threading

import message_filters
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image

from stereo_proposals_ros.messages.frame_stream import FrameStream
from stereo_proposals_ros.messages.synchronizer import ImageSynchronizer
from stereo_proposals_ros.parameters.stream import StreamParams
from stereo_proposals_ros.ros import node as node_module
from stereo_proposals_ros.ros.testing import create_header, wait_until

from support.node_fixture import (
    LATCHED_QOS,
    LEFT_TOPIC,
    PERIOD_NS,
    RIGHT_TOPIC,
    STEREO_TOPICS,
    assert_object_detected,
    assert_result_equals,
    compute_expected_proposals,
    convert_to_message,
    create_stereo_infos,
)
from support.planar_scene import create_scene

NS_PER_MS = 10**6


def assert_frame_processed(fixture, frame_index, **publish_options):
    """Publish the scene with `frame_index` and compare its result with the library's."""
    scene = create_scene(frame_index)
    result = fixture.process_pair(scene.left, scene.right, **publish_options)
    assert_result_equals(result, compute_expected_proposals(scene.left, scene.right))


def test_subscription_reliability_follows_restarted_publishers(node_factory):
    fixture = node_factory()

    def get_requested_reliabilities():
        return [
            subscription.qos_profile.reliability
            for topic in STEREO_TOPICS
            for subscription in fixture.node.get_subscriptions_info_by_topic(topic)
        ]

    restarts = [
        (qos_profile_sensor_data, ReliabilityPolicy.BEST_EFFORT),
        (10, ReliabilityPolicy.RELIABLE),
        (qos_profile_sensor_data, ReliabilityPolicy.BEST_EFFORT),
    ]
    for frame_index, (qos, reliability) in enumerate(restarts):
        for topic in STEREO_TOPICS:
            if topic in fixture.publishers:
                fixture.node.destroy_publisher(fixture.publishers.pop(topic))
            fixture.connect_publisher(topic, Image, qos)
        wait_until(
            lambda expected=reliability: get_requested_reliabilities() == [expected] * 2,
            f'two {reliability.name} subscriptions',
        )
        assert_frame_processed(fixture, frame_index)


def test_message_filters_without_event_callbacks_is_supported(node_factory, monkeypatch):
    class SubscriberWithoutEventCallbacks(message_filters.Subscriber):
        def __init__(self, node, msg_type, topic, qos_profile=10):
            super().__init__(node, msg_type, topic, qos_profile=qos_profile)

    monkeypatch.setattr(message_filters, 'Subscriber', SubscriberWithoutEventCallbacks)
    fixture = node_factory()
    for topic in STEREO_TOPICS:
        fixture.connect_publisher(topic, Image, qos_profile_sensor_data)
    assert_frame_processed(fixture, 0)


def test_unpaired_images_do_not_block_looping_playback(node_factory):
    fixture = node_factory(queue_size=3)
    unpaired_image = convert_to_message(create_scene(9).left)
    for _ in range(3):
        for frame_index in range(3):
            stamp_ns = (frame_index + 1) * PERIOD_NS
            assert_frame_processed(fixture, frame_index, stamps_ns=(stamp_ns, stamp_ns))
        for frame_index in range(20, 25):
            fixture.publish_message(LEFT_TOPIC, unpaired_image, frame_index * PERIOD_NS)
    assert len(fixture.results) == 9


def test_complete_frames_are_paired_once_despite_offset_and_dropped_images(node_factory):
    fixture = node_factory()
    period_ns = 33 * NS_PER_MS
    dropped_left_indices = {2, 5}
    dropped_right_indices = {4, 7}
    for frame_index in range(10):
        scene = create_scene(frame_index)
        left_stamp_ns = (frame_index + 1) * period_ns
        right_stamp_ns = left_stamp_ns + 4 * NS_PER_MS
        if frame_index in dropped_left_indices:
            fixture.publish_message(RIGHT_TOPIC, convert_to_message(scene.right), right_stamp_ns)
        elif frame_index in dropped_right_indices:
            fixture.publish_message(LEFT_TOPIC, convert_to_message(scene.left), left_stamp_ns)
        else:
            assert_frame_processed(fixture, frame_index, stamps_ns=(left_stamp_ns, right_stamp_ns))
    result_indices = [stamp_ns // period_ns - 1 for stamp_ns in fixture.get_result_stamps_ns()]
    assert result_indices == [0, 1, 3, 6, 8, 9]


def test_tolerance_over_half_period_is_reported_until_reset(node_factory):
    fixture = node_factory(approximate_sync_tolerance_seconds=0.08)
    expected_warning = 'over half the frame period'
    assert_frame_processed(fixture, 0)
    assert_frame_processed(fixture, 1)
    assert 'set it to 0' in fixture.wait_for_log(expected_warning)
    assert fixture.set_parameter('approximate_sync_tolerance_seconds', 0.0).successful
    fixture.wait_for_status(lambda status, _: expected_warning not in status.message)


def test_old_stamps_and_diagnostics_work_with_sim_time_and_no_clock(node_factory):
    fixture = node_factory(use_sim_time=True)
    assert_frame_processed(fixture, 0, stamps_ns=(7, 7))
    _, metrics = fixture.wait_for_status(lambda status, _: 'no image pairs' in status.message)
    assert metrics['results published'] == '1'


def test_zero_stamps_are_paired_by_arrival_with_warning(node_factory):
    fixture = node_factory()
    for frame_index in range(4):
        # Pairing by arrival requires a frame period well above the delay between the two images
        # of a pair. Publishing one pair per status message provides that.
        _, metrics = fixture.wait_for_status()
        assert metrics['images unpaired'] == '0'
        assert_frame_processed(fixture, frame_index, stamps_ns=(0, 0))
    assert 'paired by arrival time' in fixture.wait_for_log('header.stamp is zero')


def test_late_camera_info_with_unrelated_stamp_applies_to_later_frames(node_factory):
    fixture = node_factory(camera_infos={})
    assert_object_detected(fixture.process_pair(), has_positions=False)
    camera_infos = create_stereo_infos()
    camera_infos['right'].header = create_header(5)
    fixture.set_camera_infos(camera_infos)
    assert_frame_processed(fixture, 1)
    assert_frame_processed(fixture, 2)


def test_camera_info_latched_before_startup_is_received(node_factory):
    early_fixture = node_factory(camera_infos={})
    camera_infos = create_stereo_infos()
    remappings = []
    for role, message in camera_infos.items():
        topic = f'/{role}{early_fixture.namespace}'
        early_fixture.node.create_publisher(CameraInfo, topic, LATCHED_QOS).publish(message)
        remappings.append(f'{role}/camera_info:={topic}')
    late_fixture = node_factory(remappings, camera_infos={})
    late_fixture.wait_for_camera_infos(camera_infos)
    assert_frame_processed(late_fixture, 0)


@pytest.mark.parametrize('topics', [('cam/l/image', 'cam/r/image'), (RIGHT_TOPIC, LEFT_TOPIC)])
def test_camera_info_topic_follows_remapped_image(node_factory, topics):
    remappings = [f'{LEFT_TOPIC}:={topics[0]}', f'{RIGHT_TOPIC}:={topics[1]}']
    fixture = node_factory(remappings, camera_infos={})
    camera_infos = create_stereo_infos()
    for topic, message in zip(topics, camera_infos.values(), strict=True):
        fixture.publish_message(topic.rpartition('/')[0] + '/camera_info', message)
    fixture.wait_for_camera_infos(camera_infos)
    assert_frame_processed(fixture, 0, topics=topics)


def test_input_timeout_reports_message_counts_and_similar_topics(node_factory):
    fixture = node_factory()
    prefix = fixture.namespace
    fixture.node.create_publisher(Image, 'right/image_rect_color', 1)
    fixture.publish_message(LEFT_TOPIC, convert_to_message(create_scene().left), stamp_ns=1)
    log_line = fixture.wait_for_log('Similar topics')
    assert f'1 on {prefix}/{LEFT_TOPIC}, 0 on {prefix}/{RIGHT_TOPIC} (no publisher)' in log_line
    assert f'exist: {prefix}/right/image_rect_color' in log_line
    status, _ = fixture.wait_for_status()
    assert status.level == DiagnosticStatus.ERROR

    def has_recovered(status, _):
        # Publish another pair, so that the input does not time out again.
        fixture.process_pair()
        return status.level == DiagnosticStatus.OK

    fixture.process_pair()
    fixture.wait_for_status(has_recovered)


def test_first_input_timeout_applies_only_to_advertised_topics(node_factory, monkeypatch):
    monkeypatch.setattr(node_module, '_FIRST_INPUT_TIMEOUT_SECONDS', math.inf)
    monkeypatch.setattr(node_module, '_INPUT_TIMEOUT_SECONDS', 0)
    fixture = node_factory()
    fixture.wait_for_status(lambda status, _: '(no publisher)' in status.message)
    for topic in STEREO_TOPICS:
        fixture.connect_publisher(topic, Image)
    fixture.wait_for_status(lambda status, _: status.level == DiagnosticStatus.OK)
    monkeypatch.setattr(node_module, '_FIRST_INPUT_TIMEOUT_SECONDS', 0)
    prefix = fixture.namespace
    expected_counts = f'0 on {prefix}/{LEFT_TOPIC}, 0 on {prefix}/{RIGHT_TOPIC}.'
    fixture.wait_for_status(lambda status, _: expected_counts in status.message)


def test_unpairable_images_are_reported_with_stamp_offset(node_factory):
    fixture = node_factory()
    prefix = fixture.namespace
    fixture.publish_pair(stamps_ns=(10**9, 38 * 10**9))
    log_line = fixture.wait_for_log('cannot be paired')
    assert 'offset of right from left is +37.0000 s' in log_line
    assert f'1 on {prefix}/{LEFT_TOPIC}, 1 on {prefix}/{RIGHT_TOPIC}' in log_line
    assert not fixture.results


def test_overloaded_node_processes_latest_pair_and_counts_drops(node_factory, monkeypatch):
    worker_blocked = threading.Event()
    worker_released = threading.Event()
    decode_pair = FrameStream.decode_pair

    def decode_pair_after_release(stream, pair):
        worker_blocked.set()
        assert worker_released.wait(60)
        return decode_pair(stream, pair)

    monkeypatch.setattr(FrameStream, 'decode_pair', decode_pair_after_release)
    fixture = node_factory()
    for frame_index in range(6):
        scene = create_scene(frame_index)
        stamp_ns = (frame_index + 1) * PERIOD_NS
        fixture.publish_pair(scene.left, scene.right, stamps_ns=(stamp_ns, stamp_ns))
        assert worker_blocked.wait(60)
    _, metrics = fixture.wait_for_status(lambda _, metrics: metrics['pairs received'] == '6')
    worker_released.set()
    expected = compute_expected_proposals(scene.left, scene.right)
    assert_result_equals(fixture.wait_for_result(6 * PERIOD_NS), expected)
    assert fixture.get_result_stamps_ns() == [PERIOD_NS, 6 * PERIOD_NS]
    assert metrics['pairs dropped'] == '4'


@pytest.mark.skipif(
    not hasattr(message_filters, 'ApproximateTimeSynchronizer'),
    reason='the upstream message_filters package is not installed',
)
@pytest.mark.parametrize('jitter_ms', [0, 4])
def test_pairs_equal_message_filters_on_regular_streams(jitter_ms):
    rng = np.random.default_rng(0)
    filters = [message_filters.SimpleFilter(), message_filters.SimpleFilter()]
    if jitter_ms:
        reference = message_filters.ApproximateTimeSynchronizer(filters, 10, 0.01)
    else:
        reference = message_filters.TimeSynchronizer(filters, 10)
    expected_pairs = []
    reference.registerCallback(lambda *pair: expected_pairs.append(pair))
    synchronizer = ImageSynchronizer(StreamParams(approximate_sync=bool(jitter_ms)))
    actual_pairs = []
    for frame_index in range(1, 300):
        # The sides arrive in random order, and a quarter of the frames lose one image.
        for side in rng.permutation(2)[: rng.choice([1, 2, 2, 2])]:
            stamp_ns = frame_index * 33 * NS_PER_MS + int(rng.uniform(0, jitter_ms * NS_PER_MS))
            message = Image(header=create_header(stamp_ns))
            filters[side].signalMessage(message)
            pairs = synchronizer.add_message(side, message, arrival_ns=0)
            actual_pairs += [(left.message, right.message) for left, right in pairs]
    assert len(actual_pairs) > 200
    assert actual_pairs == expected_pairs
