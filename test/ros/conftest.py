from importlib.util import find_spec

import pytest

HAS_ROS = find_spec('rclpy') is not None


def pytest_make_collect_report(collector):
    """Without ROS, report each module in this directory as skipped instead of importing it."""
    if not HAS_ROS and isinstance(collector, pytest.Module):
        reason = str(collector.path), 1, 'ROS 2 is not installed; scripts/test sets it up'
        return pytest.CollectReport(collector.nodeid, 'skipped', reason, [])


@pytest.fixture(scope='session')
def ros_context():
    """The default rclpy context, with DDS restricted to localhost."""
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    from stereo_proposals_ros.ros.testing import restrict_dds_to_localhost

    restrict_dds_to_localhost()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    yield
    rclpy.shutdown()


@pytest.fixture
def node_factory(ros_context):
    """A function that starts a node and returns its `NodeFixture`, closed after the test."""
    from support.node_fixture import NodeFixture

    fixtures = []

    def start_node(*args, **parameters):
        fixtures.append(NodeFixture(*args, **parameters))
        return fixtures[-1]

    yield start_node
    for fixture in fixtures:
        fixture.close()
