"""The bag command and the live node produce identical messages."""

from rclpy.serialization import deserialize_message, serialize_message
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer
from vision_msgs.msg import Detection2DArray

from stereo_proposals_ros.bags.writers import MessageTypes
from stereo_proposals_ros.cli.main import main
from stereo_proposals_ros.datasets import sample_pair
from stereo_proposals_ros.ros.testing import (
    create_camera_infos,
    create_header,
    create_image_message,
)


def test_bag_command_output_equals_node_output(node_factory, tmp_path):
    frame = sample_pair()
    stamp_ns = 5 * 10**9
    left_info, right_info = create_camera_infos(frame.camera, 741, 500)
    camera_infos = {'left': left_info, 'right': right_info}
    images = {'left': create_image_message(frame.left), 'right': create_image_message(frame.right)}
    typestore = MessageTypes().store
    with Writer(tmp_path / 'in', version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        for topic_name, messages in (('image_rect', images), ('camera_info', camera_infos)):
            for role, message in messages.items():
                message.header = create_header(stamp_ns)
                topic = f'/{role}/{topic_name}'
                type_name = f'sensor_msgs/msg/{type(message).__name__}'
                connection = writer.add_connection(topic, type_name, typestore=typestore)
                writer.write(connection, stamp_ns, serialize_message(message))

    assert main(['bag', str(tmp_path / 'in'), str(tmp_path / 'out')]) == 0
    with AnyReader([tmp_path / 'out']) as reader:
        ((_, _, data),) = reader.messages()
        bag_result = deserialize_message(data, Detection2DArray)
    fixture = node_factory(camera_infos=camera_infos)
    node_result = fixture.process_pair(*images.values(), stamps_ns=(stamp_ns, stamp_ns))
    assert node_result.detections[0].results[0].pose.pose.position.z > 0
    # Invalid positions are NaN, so the messages themselves would compare unequal.
    assert repr(bag_result) == repr(node_result)
