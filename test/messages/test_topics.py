"""The topic naming conventions of image_transport."""

import pytest

from stereo_proposals_ros.messages.topics import get_camera_info_topic


@pytest.mark.parametrize('image_name', ['raw', 'raw/compressed', 'raw/compressedDepth'])
def test_camera_info_topic_is_in_image_namespace(image_name):
    assert get_camera_info_topic(f'/cam/left/{image_name}') == '/cam/left/camera_info'
