"""Compatibility with the output that the `bag` command of release 0.1.0 wrote."""

from collections import Counter
from pathlib import Path

import pytest
import yaml
from rosbags.rosbag2 import Reader

from stereo_proposals_ros.bags.writers import MessageTypes
from stereo_proposals_ros.cli.main import main
from stereo_proposals_ros.messages.builders import read_detections
from stereo_proposals_ros.messages.synchronizer import get_stamp_ns

from support.record_assertions import read_json_lines

RELEASE_DIRECTORY = Path(__file__).parents[1] / 'data/release_0_1_0'
RELEASE_TOPICS = (
    '/proposals',
    '/proposals_3d',
    '/proposals/markers',
    '/proposals/overlay',
    '/proposals/depth_colour',
    '/disparity',
)
FRAME_COUNT = 2


@pytest.fixture(params=['rosbags', 'rclpy'])
def deserializer(request):
    """A function of (data, message type) that uses `MessageTypes` or the installed ROS types."""
    if request.param == 'rosbags':
        return MessageTypes().store.deserialize_cdr
    serialization = pytest.importorskip('rclpy.serialization')

    def deserialize_with_rclpy(data, message_type):
        package, _, type_name = message_type.split('/')
        message_class = getattr(pytest.importorskip(f'{package}.msg'), type_name)
        return serialization.deserialize_message(data, message_class)

    return deserialize_with_rclpy


@pytest.fixture(scope='module')
def current_output_directory(tmp_path_factory):
    """The output of the current `bag` command, run with the release's input and flags."""
    directory = tmp_path_factory.mktemp('current_output')
    arguments = ['bag', RELEASE_DIRECTORY / 'input_bag', directory / 'output_bag']
    flags = ['--outputs', 'all', '-p', 'max_proposals:=3', '--jsonl', directory / 'output.jsonl']
    assert main([str(argument) for argument in arguments + flags]) == 0
    return directory


def read_serialized_messages(directory):
    """Return (topic, message type, data) for each message in the output bag in `directory`."""
    with Reader(directory / 'output_bag') as reader:
        return [
            (connection.topic, connection.msgtype, bytes(data))
            for connection, _, data in reader.messages()
        ]


def read_message_definitions(directory):
    # The definitions are stored in the MCAP file, not in metadata.yaml.
    with Reader(directory / 'output_bag/output_bag.mcap') as reader:
        return {connection.topic: connection.msgdef for connection in reader.connections}


def read_metadata(directory):
    text = (directory / 'output_bag/metadata.yaml').read_text()
    return yaml.safe_load(text)['rosbag2_bagfile_information']


def test_every_release_message_deserializes(deserializer):
    message_counts = Counter()
    for topic, message_type, data in read_serialized_messages(RELEASE_DIRECTORY):
        message = deserializer(data, message_type)
        header = message.markers[-1].header if topic == '/proposals/markers' else message.header
        assert header.frame_id == 'left_optical'
        message_counts[topic] += 1
    assert message_counts == dict.fromkeys(RELEASE_TOPICS, FRAME_COUNT)


def test_release_messages_reserialize_to_identical_bytes():
    store = MessageTypes().store
    for topic, message_type, data in read_serialized_messages(RELEASE_DIRECTORY):
        message = store.deserialize_cdr(data, message_type)
        assert bytes(store.serialize_cdr(message, message_type)) == data, topic


def test_release_detections_match_release_json_lines(deserializer):
    messages = [
        deserializer(data, message_type)
        for topic, message_type, data in read_serialized_messages(RELEASE_DIRECTORY)
        if topic == '/proposals'
    ]
    assert len(messages) == FRAME_COUNT
    for message, line in zip(
        messages, read_json_lines(RELEASE_DIRECTORY / 'output.jsonl'), strict=True
    ):
        boxes, scores = read_detections(message)
        assert get_stamp_ns(message) == line['stamp_ns']
        assert boxes.tolist() == [record['box'] for record in line['proposals']]
        assert scores.tolist() == [record['score'] for record in line['proposals']]


# The entries of topics_with_message_count include each topic's name, type and type hash.
@pytest.mark.parametrize('key', ['version', 'storage_identifier', 'topics_with_message_count'])
def test_current_metadata_matches_release(current_output_directory, key):
    assert read_metadata(current_output_directory)[key] == read_metadata(RELEASE_DIRECTORY)[key]


def test_current_message_definitions_match_release(current_output_directory):
    expected_definitions = read_message_definitions(RELEASE_DIRECTORY)
    assert all(expected_definitions[topic].data for topic in RELEASE_TOPICS)
    assert read_message_definitions(current_output_directory) == expected_definitions


def test_current_json_lines_have_release_keys(current_output_directory):
    # The proposal values are not compared, because they depend on the method and its weights.
    lines = zip(
        read_json_lines(current_output_directory / 'output.jsonl'),
        read_json_lines(RELEASE_DIRECTORY / 'output.jsonl'),
        strict=True,
    )
    for line, expected_line in lines:
        assert line.keys() == expected_line.keys()
        assert line['stamp_ns'] == expected_line['stamp_ns']
        assert line['frame_id'] == expected_line['frame_id']
        record_keys = {frozenset(record) for record in line['proposals']}
        assert record_keys == {frozenset(record) for record in expected_line['proposals']}
