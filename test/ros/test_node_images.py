"""The node's handling of image encodings, compression, depth, masks and malformed data."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage, Image

from stereo_proposals_ros.messages.builders import read_detections
from stereo_proposals_ros.ros.testing import wait_until

from support.node_fixture import (
    LEFT_TOPIC,
    RIGHT_TOPIC,
    assert_object_detected,
    assert_result_equals,
    compute_expected_proposals,
    compute_ious,
    convert_to_message,
    create_camera_info,
)
from support.planar_scene import (
    CAMERA,
    LOSSLESS_ENCODERS,
    LOSSY_ENCODERS,
    convert_to_gray,
    create_png_with_size,
    create_scene,
    encode_compressed_depth,
    encode_compressed_image,
    encode_raw_image,
)

SCENE = create_scene()
IMAGES = SCENE.left, SCENE.right
PNG_IMAGES = [encode_compressed_image(image) for image in IMAGES]
DEPTH_TOPICS = LEFT_TOPIC, 'depth'
COMPRESSED_TOPICS = f'{LEFT_TOPIC}/compressed', f'{RIGHT_TOPIC}/compressed'


def test_every_encoding_gives_same_detections_as_bgr8(node_factory):
    fixture = node_factory()
    expected_color = compute_expected_proposals()
    expected_gray = compute_expected_proposals(*map(convert_to_gray, IMAGES))
    for padding in (0, 6):
        for encoding, encode in LOSSLESS_ENCODERS.items():
            images = [encode_raw_image(encode(image), encoding, padding) for image in IMAGES]
            expected = expected_gray if encode(SCENE.left).ndim == 2 else expected_color
            assert_result_equals(fixture.process_pair(*images), expected)
        for encoding, encode in LOSSY_ENCODERS.items():
            images = [encode_raw_image(encode(image), encoding, padding) for image in IMAGES]
            assert_object_detected(fixture.process_pair(*images))


@pytest.mark.parametrize('bit_depth', [10, 12])
def test_16_bit_images_are_scaled_by_same_factor(node_factory, bit_depth):
    images = convert_to_gray(SCENE.left), convert_to_gray(SCENE.right) // 6
    shift = bit_depth - 8
    encoded = [encode_raw_image(image.astype(np.uint16) << shift, 'mono16') for image in images]
    result = node_factory().process_pair(*encoded)
    assert_result_equals(result, compute_expected_proposals(*images))


def test_color_and_grayscale_pair_with_unequal_exposure_is_matched(node_factory):
    fixture = node_factory()
    dark_left = convert_to_gray(SCENE.left) // 2
    dark_right = convert_to_gray(SCENE.right) // 2 + 10
    assert_object_detected(fixture.process_pair(SCENE.left, dark_right))
    assert_object_detected(fixture.process_pair(dark_left, SCENE.right))


def test_compressed_topics_are_used_without_raw_publishers(node_factory):
    fixture = node_factory()
    result = fixture.process_pair(*PNG_IMAGES, COMPRESSED_TOPICS)
    assert_result_equals(result, compute_expected_proposals())
    jpegs = [encode_compressed_image(image, 'rgb8; jpeg compressed bgr8') for image in IMAGES]
    assert_object_detected(fixture.process_pair(*jpegs, COMPRESSED_TOPICS))


def test_raw_topic_is_preferred_unless_image_transport_is_compressed(node_factory):
    fixture = node_factory()
    raw_publisher = fixture.connect_publisher(LEFT_TOPIC, Image)
    compressed_publisher = fixture.node.create_publisher(CompressedImage, COMPRESSED_TOPICS[0], 1)

    def count_subscribers():
        publishers = raw_publisher, compressed_publisher
        return [publisher.get_subscription_count() for publisher in publishers]

    for transport, expected_counts in ('auto', [1, 0]), ('compressed', [0, 1]), ('raw', [1, 0]):
        assert fixture.set_parameter('image_transport', transport).successful
        wait_until(
            lambda expected=expected_counts: count_subscribers() == expected,
            f'the subscriptions for image_transport={transport}',
        )
    assert_result_equals(fixture.process_pair(), compute_expected_proposals())


def test_image_can_be_remapped_to_compressed_topic(node_factory):
    topics = 'left/raw/compressed', 'right/raw/compressed'
    fixture = node_factory([f'{LEFT_TOPIC}:={topics[0]}', f'{RIGHT_TOPIC}:={topics[1]}'])
    assert_result_equals(fixture.process_pair(*PNG_IMAGES, topics), compute_expected_proposals())


def test_depth_unit_depends_on_encoding(node_factory):
    fixture = node_factory(camera_infos={'left': create_camera_info()})
    depth_mm = encode_raw_image((SCENE.depth * 1000).astype(np.uint16), '16UC1', padding=2)
    expected = compute_expected_proposals(SCENE.left, SCENE.depth, replace(CAMERA, baseline=None))
    for depth in SCENE.depth, depth_mm:
        result = fixture.process_pair(SCENE.left, depth, DEPTH_TOPICS)
        assert_result_equals(result, expected)
        assert_object_detected(result)


def test_compressed_depth_is_decoded(node_factory):
    fixture = node_factory(camera_infos={'left': create_camera_info()})
    topics = COMPRESSED_TOPICS[0], 'depth/compressedDepth'
    for encoding in ('16UC1', '32FC1'):
        for codec in ('png', 'rvl'):
            depth = encode_compressed_depth(SCENE.depth, encoding, codec)
            assert_object_detected(fixture.process_pair(PNG_IMAGES[0], depth, topics))


def test_stereo_is_preferred_unless_input_is_depth(node_factory):
    fixture = node_factory()
    depth_publisher = fixture.connect_publisher('depth', Image)
    assert_result_equals(fixture.process_pair(), compute_expected_proposals())
    wait_until(lambda: not depth_publisher.get_subscription_count(), 'no subscriber to depth')
    assert fixture.set_parameter('input', 'depth').successful
    wait_until(depth_publisher.get_subscription_count, 'a subscriber to depth')
    result = fixture.process_pair(SCENE.left, SCENE.depth, DEPTH_TOPICS)
    assert_result_equals(result, compute_expected_proposals(SCENE.left, SCENE.depth))


def test_depth_with_different_field_of_view_is_rejected(node_factory):
    wide_angle_info = create_camera_info(scale=0.65, width=320, height=240, cx=159.5, cy=119.5)
    fixture = node_factory(camera_infos={'left': create_camera_info(), 'depth': wide_angle_info})
    fixture.publish_pair(SCENE.left, SCENE.depth, DEPTH_TOPICS)
    assert 'aligned depth' in fixture.wait_for_log('depth is not registered')
    fixture.set_camera_infos({'depth': create_camera_info()})
    assert_object_detected(fixture.process_pair(SCENE.left, SCENE.depth, DEPTH_TOPICS))
    assert len(fixture.results) == 1


def test_depth_of_different_size_requires_matching_camera_info(node_factory):
    fixture = node_factory(camera_infos={'left': create_camera_info()})
    half_size_depth = SCENE.depth[::2, ::2].copy()
    fixture.publish_pair(SCENE.left, half_size_depth, DEPTH_TOPICS)
    assert 'it is 160x120, the image is 320x240' in fixture.wait_for_log('depth is not registered')
    fixture.set_camera_infos({'depth': create_camera_info(scale=0.5)})
    assert_object_detected(fixture.process_pair(SCENE.left, half_size_depth, DEPTH_TOPICS))
    assert len(fixture.results) == 1


def test_depth_with_different_frame_id_gives_warning(node_factory):
    fixture = node_factory(camera_infos={'left': create_camera_info()})
    depth = convert_to_message(SCENE.depth, frame_id='depth_optical')
    fixture.process_pair(SCENE.left, depth, DEPTH_TOPICS)
    log_line = fixture.wait_for_log('may not be registered')
    assert "'depth_optical'" in log_line
    assert "'left_optical'" in log_line
    status, _ = fixture.wait_for_status()
    assert log_line in status.message


def compute_max_masked_fraction(result, mask):
    boxes, _ = read_detections(result)
    return max(mask[y1:y2, x1:x2].mean() for x1, y1, x2, y2 in boxes.round().astype(int))


def test_black_border_produces_no_boxes(node_factory):
    valid_mask = np.zeros((240, 320), np.uint8)
    cv2.ellipse(valid_mask, (160, 120), (165, 115), 0, 0, 360, color=1, thickness=cv2.FILLED)
    result = node_factory().process_pair(*(image * valid_mask[..., None] for image in IMAGES))
    assert_object_detected(result)
    assert compute_max_masked_fraction(result, 1 - valid_mask) < 0.35


def test_ignore_mask_removes_boxes_on_gripper(node_factory, tmp_path):
    left, right = (image.copy() for image in IMAGES)
    left[170:, 230:290] = right[170:, 190:250] = SCENE.left[95:165, 112:172, ::-1]
    gripper_box = np.array([230, 170, 290, 240])
    mask = np.zeros((240, 320), np.uint8)
    mask[160:, 220:300] = 1
    mask_path = str(tmp_path / 'mask.png')
    cv2.imwrite(mask_path, 255 * mask)
    fixture = node_factory()
    unmasked_boxes, _ = read_detections(fixture.process_pair(left, right))
    assert compute_ious(unmasked_boxes, gripper_box).max() > 0.6
    assert fixture.set_parameter('ignore_mask', mask_path).successful
    result = fixture.process_pair(left, right)
    assert_object_detected(result)
    assert compute_max_masked_fraction(result, mask) < 0.35


def test_malformed_pair_is_skipped_with_one_warning_and_next_pair_is_processed(node_factory):
    fixture = node_factory()
    worker = fixture.node_under_test._worker
    fields = encode_raw_image(SCENE.right, 'bgr8')
    skipped_count = 0
    for malformed_image, expected_warning in (
        ({**fields, 'data': fields['data'][:1000]}, 'right image: data is truncated: 1000 bytes'),
        ({**fields, 'encoding': 'hsv8'}, "encoding 'hsv8'"),
        (SCENE.right[:200], 'left image is 320x240 and the right image is 320x200'),
        ({**fields, 'width': 40000}, 'the limits are'),
    ):
        for _ in range(2):
            fixture.publish_pair(SCENE.left, malformed_image)
            skipped_count += 1
            wait_until(lambda count=skipped_count: worker.skipped_count == count, 'a skipped pair')
        fixture.wait_for_log(expected_warning)
        assert_result_equals(fixture.process_pair(), compute_expected_proposals())
        assert len(fixture.find_log_lines(expected_warning)) == 1
    assert len(fixture.results) == 4
    _, metrics = fixture.wait_for_status()
    assert metrics['pairs skipped'] == '8'


def test_compressed_image_with_oversized_header_is_rejected(node_factory):
    fixture = node_factory()
    oversized_image = {'format': 'png', 'data': create_png_with_size(30000, 30000)}
    fixture.publish_pair(oversized_image, oversized_image, COMPRESSED_TOPICS)
    fixture.wait_for_log('image header exceeds the limit')
    result = fixture.process_pair(*PNG_IMAGES, COMPRESSED_TOPICS)
    assert_result_equals(result, compute_expected_proposals())
