"""Decoding Image and CompressedImage messages."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from stereo_proposals_ros.messages.image_decoding import decode_depth, decode_images

from support.input_messages import create_message
from support.planar_scene import (
    LOSSLESS_ENCODERS,
    LOSSY_ENCODERS,
    convert_to_gray,
    create_png_with_size,
    create_scene,
    encode_compressed_depth,
    encode_compressed_image,
    encode_raw_image,
)

BGR_IMAGE = create_scene().left
GRAY_IMAGE = convert_to_gray(BGR_IMAGE)
BGR8_FIELDS = encode_raw_image(BGR_IMAGE, 'bgr8')
JPEG_FIELDS = encode_compressed_image(BGR_IMAGE, 'jpeg')
PNG_FIELDS = encode_compressed_image(BGR_IMAGE, 'png')
RVL_FIELDS = encode_compressed_depth(create_scene().depth, '16UC1', 'rvl')
PNG_DEPTH_FIELDS = encode_compressed_depth(np.ones((20, 20)), '32FC1', 'png')
DETERMINISTIC_SETTINGS = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def decode_fields(fields, **overrides):
    return decode_images(create_message(fields, **overrides))[0]


@DETERMINISTIC_SETTINGS
@given(
    encoding=st.sampled_from(sorted(LOSSLESS_ENCODERS)),
    width=st.integers(16, 70),
    height=st.integers(16, 70),
    padding=st.integers(0, 9),
    is_big_endian=st.booleans(),
)
def test_lossless_encodings_round_trip(encoding, width, height, padding, is_big_endian):
    image = np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)
    pixels = LOSSLESS_ENCODERS[encoding](image)
    expected = convert_to_gray(image) if pixels.ndim == 2 else image
    fields = encode_raw_image(pixels, encoding, padding, is_big_endian)
    assert_array_equal(decode_fields(fields), expected)


@pytest.mark.parametrize('padding', [0, 3])
@pytest.mark.parametrize('encoding', LOSSY_ENCODERS)
def test_subsampled_encodings_preserve_color(encoding, padding):
    fields = encode_raw_image(LOSSY_ENCODERS[encoding](BGR_IMAGE), encoding, padding)
    assert np.abs(decode_fields(fields).astype(int) - BGR_IMAGE).mean() < 5


def test_nv12_step_may_include_chroma():
    fields = encode_raw_image(LOSSY_ENCODERS['nv12'](BGR_IMAGE), 'nv12')
    assert_array_equal(decode_fields(fields, step=480), decode_fields(fields))


@pytest.mark.parametrize('bit_depth', [8, 10, 12, 14, 16])
def test_16_bit_images_are_scaled_by_same_factor(bit_depth):
    images = [GRAY_IMAGE, GRAY_IMAGE // 8]
    messages = [
        create_message(encode_raw_image(image.astype(np.uint16) << (bit_depth - 8), 'mono16'))
        for image in images
    ]
    assert_array_equal(decode_images(*messages), images)


@pytest.mark.parametrize(
    ('format_string', 'stored_pixels'),
    [
        ('png', BGR_IMAGE),
        ('', BGR_IMAGE),
        ('rgb8; png compressed bgr8', BGR_IMAGE),
        ('bgr8; png compressed rgb8', BGR_IMAGE[..., ::-1]),
        ('yuv422; png compressed bgr8', BGR_IMAGE),
        ('bgra8; png compressed bgr8', BGR_IMAGE),
        ('png', LOSSLESS_ENCODERS['bgra8'](BGR_IMAGE)),
        ('rgb16; png compressed bgr16', BGR_IMAGE.astype(np.uint16) << 8),
    ],
)
def test_compressed_color_image_is_decoded_to_bgr(format_string, stored_pixels):
    fields = encode_compressed_image(stored_pixels, format_string)
    assert_array_equal(decode_fields(fields), BGR_IMAGE)


def test_compressed_bayer_image_is_demosaiced():
    mosaic = LOSSY_ENCODERS['bayer_grbg8'](BGR_IMAGE)
    compressed_fields = encode_compressed_image(mosaic, 'bayer_grbg8; png compressed ')
    raw_fields = encode_raw_image(mosaic, 'bayer_grbg8')
    assert_array_equal(decode_fields(compressed_fields), decode_fields(raw_fields))


@pytest.mark.parametrize(
    ('encoding', 'value'),
    [('32FC1', np.float32(1.25)), ('64FC1', np.float64(1.25)), ('16UC1', np.uint16(1250))],
)
def test_depth_unit_depends_on_encoding(encoding, value):
    fields = encode_raw_image(np.full((16, 16), value), encoding, padding=1, big_endian=True)
    depth = decode_depth(create_message(fields))
    assert depth.dtype == np.float32
    assert_array_equal(depth, np.full((16, 16), 1.25))


@DETERMINISTIC_SETTINGS
@given(
    encoding=st.sampled_from(['16UC1', '32FC1']),
    codec=st.sampled_from(['png', 'rvl', '']),
    height=st.integers(16, 40),
    invalid_fraction=st.sampled_from([0, 0.1, 0.9, 1]),
)
def test_compressed_depth_round_trips(encoding, codec, height, invalid_fraction):
    rng = np.random.default_rng(height)
    shape = height, 17
    expected = rng.uniform(0.3, 9, shape) * (rng.random(shape) >= invalid_fraction)
    depth = decode_depth(create_message(encode_compressed_depth(expected, encoding, codec)))
    assert_allclose(np.nan_to_num(depth), expected, rtol=2e-3)


def insert_thumbnail(jpeg_data):
    """Insert a segment with a complete small JPEG, which has its own end-of-image marker."""
    thumbnail = b'Exif\0\0' + encode_compressed_image(BGR_IMAGE[:16, :16], 'jpeg')['data']
    segment = b'\xff\xe2' + (len(thumbnail) + 2).to_bytes(2, 'big') + thumbnail
    return jpeg_data[:2] + segment + jpeg_data[2:]


@pytest.mark.filterwarnings('ignore:Image size')
@pytest.mark.parametrize(
    ('fields', 'overrides', 'expected_error'),
    [
        (BGR8_FIELDS, {'data': bytes(100)}, 'truncated: 100 bytes'),
        (BGR8_FIELDS, {'data': b''}, 'truncated: 0 bytes'),
        (BGR8_FIELDS, {'step': 320}, 'step is 320'),
        (BGR8_FIELDS, {'encoding': 'hsv8'}, "encoding 'hsv8'"),
        (BGR8_FIELDS, {'width': 0}, 'at least 16'),
        (BGR8_FIELDS, {'width': 2**31, 'height': 2**31}, 'limits'),
        (encode_raw_image(BGR_IMAGE, 'yuyv'), {'width': 319}, 'even size'),
        (JPEG_FIELDS, {'data': b''}, 'not a complete'),
        (JPEG_FIELDS, {'data': JPEG_FIELDS['data'][:9000]}, 'truncated'),
        (JPEG_FIELDS, {'data': insert_thumbnail(JPEG_FIELDS['data'])[:9000]}, 'truncated'),
        (JPEG_FIELDS, {'data': PNG_FIELDS['data'][:9000]}, 'truncated'),
        (JPEG_FIELDS, {'data': create_png_with_size(10000, 10000)}, 'limits'),
        (JPEG_FIELDS, {'data': create_png_with_size(60000, 60000)}, 'limit'),
    ],
)
def test_malformed_image_error_names_role_and_cause(fields, overrides, expected_error):
    with pytest.raises(ValueError, match=f'right image.*{expected_error}'):
        decode_images(create_message(JPEG_FIELDS), create_message(fields, **overrides))


def test_trailing_bytes_after_jpeg_are_ignored():
    padded_data = JPEG_FIELDS['data'] + b'\0\xff\xda\0'
    assert_array_equal(decode_fields(JPEG_FIELDS, data=padded_data), decode_fields(JPEG_FIELDS))


@pytest.mark.parametrize(
    ('fields', 'expected_error'),
    [
        (encode_raw_image(GRAY_IMAGE, 'mono8'), "encoding 'mono8'"),
        (
            encode_compressed_image(GRAY_IMAGE, '16UC1; jpeg compressed mono8'),
            'use compressedDepth',
        ),
        ({**RVL_FIELDS, 'data': RVL_FIELDS['data'][:500]}, 'truncated'),
        ({**RVL_FIELDS, 'data': RVL_FIELDS['data'][:5]}, 'truncated'),
        ({**RVL_FIELDS, 'data': bytes(12) + b'\xff\xff\0\0' * 2 + bytes(8)}, 'limits'),
    ],
)
def test_malformed_depth_error_names_cause(fields, expected_error):
    with pytest.raises(ValueError, match=f'depth image.*{expected_error}'):
        decode_depth(create_message(fields))


@settings(DETERMINISTIC_SETTINGS, max_examples=200)
@given(
    fields=st.sampled_from([JPEG_FIELDS, PNG_FIELDS, RVL_FIELDS, PNG_DEPTH_FIELDS]),
    corruptions=st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), max_size=4),
)
@pytest.mark.filterwarnings('ignore')
def test_corrupt_data_gives_image_or_value_error(fields, corruptions):
    data = bytearray(fields['data'])
    for index, value in corruptions:
        data[index % len(data)] = value
    is_depth = 'compressedDepth' in fields['format']
    message = create_message(fields, data=data)
    try:
        image = decode_depth(message) if is_depth else decode_images(message)[0]
    except ValueError as error:
        assert str(error).startswith('cannot read the')
    else:
        assert image.dtype == (np.float32 if is_depth else np.uint8)
