"""The declaration of the node's parameters, and changes to them at run time."""

import cv2
from threadpoolctl import threadpool_info

from stereo_proposals_ros.parameters.node import NodeParams
from stereo_proposals_ros.ros.testing import wait_until

from support.node_fixture import (
    LEFT_TOPIC,
    STEREO_TOPICS,
    assert_object_detected,
    assert_result_equals,
    compute_expected_proposals,
)


def test_parameters_have_default_description_and_range(node_factory):
    node = node_factory().node_under_test
    for spec in NodeParams.get_specs():
        descriptor = node.describe_parameter(spec.name)
        assert node.get_parameter(spec.name).value == spec.default
        assert spec.description in descriptor.description
        ranges = [*descriptor.integer_range, *descriptor.floating_point_range]
        expected_ranges = [(spec.minimum, spec.maximum)] if spec.value_type in (int, float) else []
        assert [(limits.from_value, limits.to_value) for limits in ranges] == expected_ranges


def test_valid_changes_are_applied_and_invalid_changes_are_rejected(node_factory):
    fixture = node_factory()
    node = fixture.node_under_test
    assert fixture.set_parameter('max_proposals', 7).successful
    # A floating-point parameter accepts an integer.
    assert fixture.set_parameter('max_range', 3).successful
    for name, value, expected_reason in (
        ('max_proposals', 10**6, 'max_proposals'),
        ('max_proposals', 'many', 'type'),
        ('method', 'invalid', 'one of'),
        ('min_range', 4.0, 'above min_range'),
        ('min_score', float('nan'), 'min_score'),
        ('min_score', 'high', 'a number'),
        ('baseline', None, 'baseline'),
        ('ignore_mask', '/no/such.png', '/no/such.png'),
    ):
        previous_value = node.get_parameter(name).value
        response = fixture.set_parameter(name, value)
        assert not response.successful
        assert expected_reason in response.reason
        assert node.get_parameter(name).value == previous_value
    expected = compute_expected_proposals(max_proposals=7, max_range=3)
    assert_result_equals(fixture.process_pair(), expected)


def test_threads_parameter_limits_opencv_and_blas(node_factory):
    fixture = node_factory()
    for thread_count in (1, 2):
        assert fixture.set_parameter('threads', thread_count).successful
        fixture.process_pair()
        assert cv2.getNumThreads() == thread_count
        blas_pools = [pool for pool in threadpool_info() if pool['user_api'] == 'blas']
        assert max(pool['num_threads'] for pool in blas_pools) == thread_count


def test_disabled_node_unsubscribes_from_images_until_enabled(node_factory):
    fixture = node_factory()
    fixture.process_pair()
    assert fixture.set_parameter('enabled', False).successful
    left_publisher = fixture.publishers[LEFT_TOPIC]
    wait_until(lambda: not left_publisher.get_subscription_count(), 'the node to unsubscribe')
    fixture.publish_pair()
    status, _ = fixture.wait_for_status()
    assert status.message == 'paused'
    assert fixture.set_parameter('enabled', True).successful
    for topic in STEREO_TOPICS:
        wait_until(fixture.publishers[topic].get_subscription_count, f'a subscriber to {topic}')
    assert_object_detected(fixture.process_pair())
    assert len(fixture.results) == 2
