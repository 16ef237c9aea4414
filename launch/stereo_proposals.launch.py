"""Start the node for one camera, and optionally RViz. `--show-args` lists the arguments."""

import math
import posixpath
from pathlib import Path

import yaml
from ament_index_python import get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from stereo_proposals_ros.parameters.node import NodeParams

CONFIG_DIRECTORY = Path(__file__).parent.parent / 'config'
PRESET_PATHS = {path.stem: path for path in sorted(CONFIG_DIRECTORY.glob('cameras/*.yaml'))}
# Maps each launch argument to the input topic that it remaps.
INPUT_TOPICS = {
    'left': 'left/image_rect',
    'right': 'right/image_rect',
    'depth': 'depth',
    'left_info': 'left/camera_info',
    'right_info': 'right/camera_info',
    'partner': 'partner_proposals',
}
# The fixed frame of RViz, with z up, and the optical frame of the markers. They form a separate
# TF tree, so the markers are displayed whether or not the camera publishes transforms.
RVIZ_FIXED_FRAME = 'proposals_view'
MARKER_FRAME = 'proposals_view_optical'


def generate_launch_description() -> LaunchDescription:
    default_params_file = str(CONFIG_DIRECTORY / 'default.yaml')
    arguments = [
        ('camera', '', f'A preset of input topics: {", ".join(PRESET_PATHS)}.'),
        ('camera_namespace', '', "The camera driver's namespace, if it is not the preset's."),
        ('namespace', '', 'The namespace of the node and its output topics.'),
        *((name, '', f'The topic to use as {topic}.') for name, topic in INPUT_TOPICS.items()),
        ('params_file', default_params_file, 'The parameter file. Launch arguments override it.'),
        ('rviz', 'false', 'Open RViz with the overlay, the depth image and the markers.'),
        ('use_sim_time', '', 'Use /clock. This affects only the stamps of the diagnostics.'),
        *((spec.name, '', spec.description) for spec in NodeParams.get_specs()),
    ]
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in arguments
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_create_nodes)])


def _create_nodes(context: LaunchContext) -> list[Action]:
    # An empty value means that the argument is unset.
    arguments = {name: value for name, value in context.launch_configurations.items() if value}
    parameter_types = {'use_sim_time': bool} | {
        spec.name: spec.value_type for spec in NodeParams.get_specs()
    }
    parameters = {
        name: ParameterValue(LaunchConfiguration(name), value_type=value_type)
        for name, value_type in parameter_types.items()
        if name in arguments
    }
    topic_overrides = {name: arguments[name] for name in INPUT_TOPICS if name in arguments}
    topics = _load_preset_topics(arguments) | topic_overrides
    # If depth is requested, the node must use neither the preset's right image nor the
    # `right/image_rect` of another camera.
    if 'right' not in arguments and ('depth' in arguments or 'right' not in topics):
        parameters.setdefault('input', 'depth')
    params_file = Path(context.launch_configurations['params_file'])
    # For a missing file, launch_ros would only log a warning and use the defaults.
    if not params_file.is_file():
        raise ValueError(f'params_file {params_file} is not a file')

    namespace = arguments.get('namespace')
    rviz_nodes = []
    if IfCondition(LaunchConfiguration('rviz')).evaluate(context):
        rviz_nodes = _create_rviz_nodes(namespace)
        parameters['marker_frame'] = MARKER_FRAME
    proposals_node = Node(
        package='stereo_proposals_ros',
        executable='stereo_proposals_node',
        name='stereo_proposals',
        namespace=namespace or '',
        output='screen',
        parameters=[params_file, parameters],
        remappings=[(INPUT_TOPICS[name], topic) for name, topic in topics.items()],
    )
    return [proposals_node, *rviz_nodes]


def _create_rviz_nodes(namespace: str | None) -> list[Node]:
    """Return RViz and the publisher of the transform from RVIZ_FIXED_FRAME to MARKER_FRAME."""
    # If launch detected a missing package itself, it would exit and leave the node running.
    if missing_packages := {'rviz2', 'tf2_ros'} - get_packages_with_prefixes().keys():
        package_names = ' and '.join(sorted(missing_packages))
        raise ValueError(f'rviz:=true needs {package_names} to be installed')
    frame_arguments = ['--frame-id', RVIZ_FIXED_FRAME, '--child-frame-id', MARKER_FRAME]
    angle_radians = str(-math.pi / 2)
    transform_publisher = Node(
        package='tf2_ros',
        executable='static_transform_publisher',
        namespace=namespace,
        arguments=[*frame_arguments, '--roll', angle_radians, '--yaw', angle_radians],
    )
    rviz = Node(
        package='rviz2',
        executable='rviz2',
        namespace=namespace,
        arguments=['--display-config', str(CONFIG_DIRECTORY / 'stereo_proposals.rviz')],
    )
    return [transform_publisher, rviz]


def _load_preset_topics(arguments: dict[str, str]) -> dict[str, str]:
    """Return the topics of the `camera` preset, or the default ones, keyed by launch argument."""
    camera = arguments.get('camera')
    if camera is None:
        default_topics = {name: INPUT_TOPICS[name] for name in ('left', 'right', 'depth')}
        preset = {'namespace': '', **default_topics}
    elif camera in PRESET_PATHS:
        preset = yaml.safe_load(PRESET_PATHS[camera].read_text())
    else:
        raise ValueError(f'camera must be one of {", ".join(PRESET_PATHS)}, not {camera!r}')
    camera_namespace = arguments.get('camera_namespace', preset['namespace'])
    return {
        name: posixpath.join(camera_namespace, preset[name])
        for name in INPUT_TOPICS
        if name in preset
    }
