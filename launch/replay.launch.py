"""Start the node and play a bag once the node is ready.

This file also accepts all arguments of stereo_proposals.launch.py.
"""

from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
)
from launch.conditions import IfCondition
from launch.event_handlers import OnProcessIO
from launch.events.process import ProcessIO
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration

from stereo_proposals_ros.ros import READY_MESSAGE

# The player creates its publishers this long before playback, so that the node can connect.
# If Fast DDS misses the first announcements of a new process, the next one follows 3 s later.
DISCOVERY_DELAY_SECONDS = 4


def generate_launch_description() -> LaunchDescription:
    node_launch_file = Path(__file__).with_name('stereo_proposals.launch.py')
    return LaunchDescription(
        [
            DeclareLaunchArgument('bag', description='The ROS 2 bag to play.'),
            DeclareLaunchArgument('rate', default_value='1.0', description='The playback rate.'),
            DeclareLaunchArgument('loop', default_value='false', description='Loop the playback.'),
            OpaqueFunction(function=_register_player_handler),
            IncludeLaunchDescription(PythonLaunchDescriptionSource(str(node_launch_file))),
        ]
    )


def _register_player_handler(context: LaunchContext) -> list[Action]:
    """Return an event handler that starts the bag player when the node logs READY_MESSAGE."""
    bag_path = Path(context.launch_configurations['bag']).expanduser()
    if not bag_path.exists():
        raise ValueError(f'the bag {bag_path} does not exist')
    rate = context.launch_configurations['rate']
    command = ['ros2', 'bag', 'play', str(bag_path), '--rate', rate, '--disable-keyboard-controls']
    # The player would repeat the delay in every loop, and looping replays missed frames anyway.
    is_looping = IfCondition(LaunchConfiguration('loop')).evaluate(context)
    command += ['--loop'] if is_looping else ['--delay', str(DISCOVERY_DELAY_SECONDS)]
    is_player_started = False

    def on_output(event: ProcessIO) -> Action | None:
        nonlocal is_player_started
        if is_player_started or READY_MESSAGE.encode() not in event.text:
            return None
        is_player_started = True
        return ExecuteProcess(cmd=command, output='screen')

    return [RegisterEventHandler(OnProcessIO(on_stdout=on_output, on_stderr=on_output))]
