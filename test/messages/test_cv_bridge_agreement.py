"""cv_bridge is the reference for decoding and building Image messages."""

import array

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stereo_proposals_ros.messages.builders import MessageBuilder
from stereo_proposals_ros.messages.image_decoding import decode_images
from stereo_proposals_ros.parameters.stream import StreamParams

from support.planar_scene import ENCODERS, create_scene, encode_raw_image


@pytest.fixture
def bridge():
    return pytest.importorskip(
        'cv_bridge', reason='scripts/test-jazzy runs the tests that need cv_bridge'
    ).CvBridge()


@pytest.fixture
def image_type():
    return pytest.importorskip('sensor_msgs.msg').Image


@pytest.mark.parametrize(
    'encoding',
    ['bgr8', 'rgb8', 'bgra8', 'rgba8', 'mono8', 'bayer_rggb8', 'bayer_bggr8', 'bayer_gbrg8'],
)
def test_decoded_image_equals_cv_bridge_result(bridge, image_type, encoding):
    fields = encode_raw_image(ENCODERS[encoding](create_scene().left), encoding)
    message = image_type(**{**fields, 'data': array.array('B', fields['data'])})
    output_encoding = 'mono8' if encoding == 'mono8' else 'bgr8'
    expected = bridge.imgmsg_to_cv2(message, output_encoding)
    assert_array_equal(decode_images(message)[0], expected)


@pytest.mark.parametrize(
    ('encoding', 'pixels'),
    [
        ('bgr8', create_scene().left),
        ('bgr8', create_scene().left[:, 3::2]),
        ('32FC1', create_scene().depth),
    ],
)
def test_built_image_equals_cv_bridge_message(bridge, image_type, encoding, pixels):
    expected = bridge.cv2_to_imgmsg(np.ascontiguousarray(pixels), encoding)
    builder = MessageBuilder(lambda type_name: image_type(), StreamParams())
    assert builder.build_image(pixels, encoding, expected.header) == expected
