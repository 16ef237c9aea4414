"""Converting two image messages to a frame."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stereo_proposals_ros import Proposer
from stereo_proposals_ros.messages.frame_decoder import FrameDecoder
from stereo_proposals_ros.parameters.stream import StreamParams

from support.input_messages import create_camera_info, create_message
from support.planar_scene import ENCODERS, create_scene, encode_raw_image

SCENE = create_scene()


def test_smaller_depth_is_resized_only_with_matching_camera_info():
    decoder = FrameDecoder(StreamParams())
    half_size_depth = SCENE.depth[::2, ::2]
    decoder.camera_infos['left'] = create_camera_info()
    with pytest.raises(ValueError, match='not registered.*160x120.*no depth CameraInfo'):
        decoder.assemble_frame(SCENE.left, half_size_depth, is_depth=True)
    decoder.camera_infos['depth'] = create_camera_info(scale=0.5)
    frame = decoder.assemble_frame(SCENE.left, half_size_depth, is_depth=True)
    np.testing.assert_array_equal(frame.depth, SCENE.depth)


def encode_message(image, encoding, padding):
    pixels = image if encoding == '32FC1' else ENCODERS[encoding](image)
    return create_message(encode_raw_image(pixels, encoding, padding))


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    left_encoding=st.sampled_from(sorted(ENCODERS)),
    # The depth encoding is repeated to increase its sampling probability.
    right_or_depth_encoding=st.sampled_from([*sorted(ENCODERS), *['32FC1'] * 12]),
    half_width=st.integers(8, 100),
    half_height=st.integers(8, 60),
    padding=st.integers(0, 9),
    params=st.builds(
        StreamParams,
        disparity_range=st.integers(0, 300),
        min_disparity=st.integers(-20, 20),
        max_proposals=st.integers(1, 500),
    ),
)
def test_arbitrary_messages_give_sorted_boxes_inside_image(
    left_encoding, right_or_depth_encoding, half_width, half_height, padding, params
):
    size = 2 * half_width, 2 * half_height
    is_depth = right_or_depth_encoding == '32FC1'
    left = cv2.resize(SCENE.left, size)
    right_or_depth = cv2.resize(SCENE.depth if is_depth else SCENE.right, size)
    if is_depth:
        invalid_values = [np.nan, np.inf, -np.inf, -1, 0]
        right_or_depth.flat[::7] = np.resize(invalid_values, len(right_or_depth.flat[::7]))
    frame = FrameDecoder(params).decode_frame(
        encode_message(left, left_encoding, padding),
        encode_message(right_or_depth, right_or_depth_encoding, padding),
        is_depth,
    )
    proposals = Proposer(params).process_frame(frame).proposals()
    assert len(proposals) <= params.max_proposals
    assert (proposals.boxes >= 0).all()
    assert (proposals.boxes[:, 2:] <= size).all()
    assert (proposals.boxes[:, 2:] > proposals.boxes[:, :2]).all()
    assert (np.diff([1, *proposals.scores, 0]) <= 0).all()
