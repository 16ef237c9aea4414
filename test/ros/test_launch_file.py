"""stereo_proposals.launch.py starts a functional node. This requires the ROS launch packages."""

import unittest
from contextlib import closing
from pathlib import Path

import pytest

# Importing `launch` would always succeed, because the project has a directory of that name.
launch_testing = pytest.importorskip('launch_testing')

LAUNCH_FILE = Path(__file__).parents[2] / 'launch/stereo_proposals.launch.py'
LAUNCH_ARGUMENTS = {
    'camera': 'zed',
    'camera_namespace': '/front',
    'namespace': 'perception',
    'max_proposals': '7',
    'max_range': '3',
}


@pytest.mark.launch_test
def generate_test_description():
    from launch import LaunchDescription
    from launch.actions import IncludeLaunchDescription
    from launch_testing.actions import ReadyToTest

    from stereo_proposals_ros.ros.testing import restrict_dds_to_localhost

    restrict_dds_to_localhost()
    include = IncludeLaunchDescription(str(LAUNCH_FILE), launch_arguments=LAUNCH_ARGUMENTS.items())
    return LaunchDescription([include, ReadyToTest()])


class TestRunning(unittest.TestCase):
    def test_preset_namespace_and_parameters_are_applied(self, proc_output):
        import rclpy

        from stereo_proposals_ros.ros import READY_MESSAGE
        from stereo_proposals_ros.ros.testing import wait_until

        from support.node_fixture import (
            STARTUP_TIMEOUT_SECONDS,
            FrameClient,
            assert_result_equals,
            compute_expected_proposals,
            create_stereo_infos,
            read_positions,
        )

        proc_output.assertWaitFor(READY_MESSAGE, timeout=STARTUP_TIMEOUT_SECONDS)
        if not rclpy.ok():
            rclpy.init(args=[])
            self.addCleanup(rclpy.shutdown)
        image_topics = '/front/left/color/rect/image', '/front/right/color/rect/image'

        def get_localized_result():
            for role, camera_info in create_stereo_infos().items():
                client.publish_message(f'/front/{role}/color/rect/camera_info', camera_info)
            result = client.process_pair(topics=image_topics)
            return result if (read_positions(result) > 0).any() else None

        with closing(FrameClient('/perception')) as client:
            result = wait_until(get_localized_result, 'a result with positions')
        assert_result_equals(result, compute_expected_proposals(max_proposals=7, max_range=3))


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_node_exits_with_code_zero(self, proc_info):
        from launch_testing.asserts import assertExitCodes

        assertExitCodes(proc_info)
