"""The camera presets and the RViz configuration in config/."""

from pathlib import Path

import pytest
import yaml

from stereo_proposals_ros.messages.builders import OUTPUT_TOPIC_TYPES

from support.node_fixture import (
    LEFT_TOPIC,
    RIGHT_TOPIC,
    RIGHT_TX,
    assert_object_detected,
    create_camera_info,
    run_launch_file,
)
from support.planar_scene import create_scene

PROJECT_ROOT = Path(__file__).parents[2]
PRESET_PATHS = sorted(PROJECT_ROOT.glob('config/cameras/*.yaml'))


@pytest.mark.parametrize('preset_path', PRESET_PATHS, ids=lambda path: path.stem)
def test_preset_topics_give_localized_proposals(node_factory, preset_path):
    preset = yaml.safe_load(preset_path.read_text())
    (role,) = preset.keys() - {'namespace', 'left'}
    topics = preset['left'], preset[role]
    scene = create_scene()
    input_topic, right_or_depth, tx = {
        'right': (RIGHT_TOPIC, scene.right, RIGHT_TX),
        'depth': ('depth', scene.depth, 0),
    }[role]
    remappings = [f'{LEFT_TOPIC}:={topics[0]}', f'{input_topic}:={topics[1]}']
    fixture = node_factory(remappings, camera_infos={})
    camera_infos = {'left': create_camera_info(), role: create_camera_info(tx)}
    for topic, message in zip(topics, camera_infos.values(), strict=True):
        fixture.publish_message(topic.rpartition('/')[0] + '/camera_info', message)
    fixture.wait_for_camera_infos(camera_infos)
    assert_object_detected(fixture.process_pair(scene.left, right_or_depth, topics))
    assert f'`{preset_path.stem}`' in (PROJECT_ROOT / 'docs/cameras.md').read_text()


def test_depth_preset_does_not_subscribe_to_right_image(ros_context, tmp_path):
    pytest.importorskip('ros2launch')
    log_path = tmp_path / 'log'
    arguments = ['camera:=zed_depth']
    with run_launch_file('stereo_proposals.launch.py', arguments, log_path, 'Images received'):
        assert '0 on /zed/zed_node/depth/depth_registered' in log_path.read_text()
        assert f'0 on /{RIGHT_TOPIC}' not in log_path.read_text()


def test_rviz_config_matches_output_topics_and_launch_file_frame():
    config = yaml.safe_load((PROJECT_ROOT / 'config/stereo_proposals.rviz').read_text())
    manager = config['Visualization Manager']
    displayed_types = {
        display['Topic']['Value']: display['Class'].partition('/')[2]
        for display in manager['Displays']
        if 'Topic' in display
    }
    assert displayed_types == {
        topic: type_name.rpartition('/')[2]
        for topic, type_name in OUTPUT_TOPIC_TYPES.items()
        if topic.startswith('proposals/')
    }
    fixed_frame = manager['Global Options']['Fixed Frame']
    launch_source = (PROJECT_ROOT / 'launch/stereo_proposals.launch.py').read_text()
    assert f"RVIZ_FIXED_FRAME = '{fixed_frame}'" in launch_source
