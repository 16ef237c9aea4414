"""FrameStream, which combines the synchronizer and the decoder."""

import numpy as np
import pytest

from stereo_proposals_ros.messages.frame_stream import FrameStream, MessagePair
from stereo_proposals_ros.parameters.stream import StreamParams

from support.input_messages import create_camera_info, create_message
from support.planar_scene import CAMERA, create_scene, encode_raw_image

SCENE = create_scene()
IMAGE_FIELDS = {
    'left': encode_raw_image(SCENE.left, 'bgr8'),
    'right': encode_raw_image(SCENE.right, 'bgr8'),
    'depth': encode_raw_image(SCENE.depth, '32FC1'),
}
STAMP_NS = 10**9


@pytest.fixture
def stream():
    return FrameStream(StreamParams())


def create_image(role, stamp_ns=STAMP_NS, **overrides):
    return create_message(IMAGE_FIELDS[role], stamp_ns, **overrides)


def add_pair(stream, role='right', stamp_ns=STAMP_NS, arrival_ns=0, **overrides):
    """Add a left image and an image of `role` with `overrides`, and return their pair."""
    assert stream.add_image('left', create_image('left', stamp_ns), arrival_ns) == []
    (pair,) = stream.add_image(role, create_image(role, stamp_ns, **overrides), arrival_ns)
    return pair


def set_stereo_infos(stream):
    stream.set_camera_info('left', create_camera_info())
    stream.set_camera_info('right', create_camera_info(-30))


@pytest.mark.parametrize(
    'roles', [('left', 'right'), ('right', 'left'), ('left', 'depth'), ('depth', 'left')]
)
def test_pair_is_ordered_by_role_and_has_later_arrival_time(stream, roles):
    first_role, last_role = roles
    messages = {role: create_image(role) for role in roles}
    is_depth = 'depth' in roles
    right_or_depth = messages['depth' if is_depth else 'right']
    expected_pair = MessagePair(messages['left'], right_or_depth, is_depth, arrival_ns=20)
    assert stream.add_image(first_role, messages[first_role], arrival_ns=10) == []
    assert stream.add_image(last_role, messages[last_role], arrival_ns=20) == [expected_pair]


@pytest.mark.parametrize(('old_role', 'new_role'), [('right', 'depth'), ('depth', 'right')])
def test_role_change_discards_queued_images_of_previous_role(stream, old_role, new_role):
    stream.add_image(old_role, create_image(old_role), arrival_ns=0)
    new_image = create_image(new_role)
    stream.add_image(new_role, new_image, arrival_ns=0)
    assert stream.synchronizer.unpaired_count == 1
    (pair,) = stream.add_image('left', create_image('left'), arrival_ns=0)
    assert pair.right_or_depth is new_image
    assert pair.is_depth == (new_role == 'depth')


def test_stereo_frame_has_images_camera_and_left_header(stream):
    set_stereo_infos(stream)
    pair = add_pair(stream)
    frame = stream.decode_pair(pair)
    np.testing.assert_array_equal(frame.left, SCENE.left)
    np.testing.assert_array_equal(frame.right, SCENE.right)
    assert frame.depth is None
    assert frame.camera == CAMERA
    assert frame.header is pair.left.header
    assert stream.warnings == {}


def test_pair_is_decoded_with_its_own_role_after_role_change(stream):
    depth_pair = add_pair(stream, 'depth')
    add_pair(stream, 'right', stamp_ns=2 * STAMP_NS)
    frame = stream.decode_pair(depth_pair)
    np.testing.assert_array_equal(frame.depth, SCENE.depth)
    assert frame.right is None


def test_calibration_warning_follows_camera_info(stream):
    pair = add_pair(stream)
    assert stream.decode_pair(pair).camera is None
    assert 'no left CameraInfo' in stream.warnings['calibration']
    set_stereo_infos(stream)
    assert stream.decode_pair(pair).camera == CAMERA
    assert stream.warnings == {}
    stream.set_camera_info('right', None)
    assert stream.decode_pair(pair).camera.baseline is None
    assert 'no right CameraInfo' in stream.warnings['calibration']


def test_warnings_combine_decoder_and_synchronizer_in_new_dictionary(stream):
    for arrival_ns in (0, 10**8):
        stream.decode_pair(add_pair(stream, stamp_ns=0, arrival_ns=arrival_ns))
    stream.warnings.clear()
    assert stream.warnings.keys() == {'calibration', 'pairing'}
    assert 'header.stamp is zero' in stream.warnings['pairing']


def test_malformed_pair_raises_and_next_pair_is_decoded(stream):
    with pytest.raises(ValueError, match='right image: data is truncated'):
        stream.decode_pair(add_pair(stream, data=b''))
    frame = stream.decode_pair(add_pair(stream, stamp_ns=2 * STAMP_NS))
    np.testing.assert_array_equal(frame.right, SCENE.right)
