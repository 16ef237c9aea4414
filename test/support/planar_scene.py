"""A small stereo scene with one planar object at a known position, and image encoders."""

import struct
import zlib
from functools import cache, partial
from types import SimpleNamespace

import cv2
import numpy as np

from stereo_proposals_ros import Camera

WIDTH, HEIGHT = 320, 240
CAMERA = Camera(fx=300, fy=300, cx=159.5, cy=119.5, baseline=0.1)
OBJECT_WIDTH, OBJECT_HEIGHT = 64, 80
OBJECT_DISPARITY, WALL_DISPARITY = 20, 5
OBJECT_DEPTH_M, WALL_DEPTH_M = 1.5, 6.0
# The wall's texture extends this far beyond each side of the left image.
_WALL_MARGIN_PX = 40


def _create_texture(seed, shape, mean_color):
    noise = np.random.default_rng(seed).normal(size=shape).astype(np.float32)
    pattern = sum(sigma * cv2.GaussianBlur(noise, (0, 0), sigma) for sigma in (1, 2.5))
    return np.clip(70 * pattern[..., None] + mean_color, 10, 250).astype(np.uint8)


@cache
def create_scene(index=0, offset=0):
    """Return `left`, `right`, `depth` and the object's `box` for one frame.

    The object moves to the right with the frame `index`. `offset` is left cx minus right cx.
    """
    wall_texture = _create_texture(1, (HEIGHT, WIDTH + 2 * _WALL_MARGIN_PX), (150, 130, 110))
    object_texture = _create_texture(2, (OBJECT_HEIGHT, OBJECT_WIDTH), (50, 90, 190))
    x1, y1 = 110 + 12 * (index % 10), 90
    x2, y2 = x1 + OBJECT_WIDTH, y1 + OBJECT_HEIGHT

    def render_image(wall_shift, object_shift):
        image = wall_texture[:, _WALL_MARGIN_PX + wall_shift :][:, :WIDTH].copy()
        image[y1:y2, x1 - object_shift : x2 - object_shift] = object_texture
        return image

    depth = np.full((HEIGHT, WIDTH), WALL_DEPTH_M, np.float32)
    depth[y1:y2, x1:x2] = OBJECT_DEPTH_M
    return SimpleNamespace(
        left=render_image(0, 0),
        right=render_image(WALL_DISPARITY + offset, OBJECT_DISPARITY + offset),
        depth=depth,
        box=np.array([x1, y1, x2, y2]),
    )


def create_camera_info_fields(tx=0.0, scale=1, **overrides):
    """Return the CameraInfo fields of CAMERA at `scale` times its resolution."""
    fx = scale * float(CAMERA.fx)
    cx = overrides.pop('cx', scale * CAMERA.cx)
    cy = overrides.pop('cy', scale * CAMERA.cy)
    projection = np.array([[fx, 0, cx, scale * tx], [0, fx, cy, 0], [0, 0, 1, 0]])
    return {
        'width': round(scale * WIDTH),
        'height': round(scale * HEIGHT),
        'binning_x': 0,
        'binning_y': 0,
        'distortion_model': 'plumb_bob',
        'd': [0.0] * 5,
        'k': projection[:, :3].ravel(),
        'r': np.eye(3).ravel(),
        'p': projection.ravel(),
        **overrides,
    }


def convert_to_gray(bgr):
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)


def _encode_bayer(bgr, pattern):
    mosaic = np.empty(bgr.shape[:2], np.uint8)
    for index, channel_name in enumerate(pattern):
        y, x = divmod(index, 2)
        mosaic[y::2, x::2] = bgr[y::2, x::2, 'bgr'.index(channel_name)]
    return mosaic


def _convert_to_yuv_planes(bgr):
    """Convert with ITU-R BT.601 in limited range, as cameras do."""
    matrix = np.array([[24.97, 128.55, 65.48], [112, -74.2, -37.8], [-18.21, -93.79, 112]]) / 255
    return np.moveaxis(np.round(bgr @ matrix.T + (16, 128, 128)).astype(np.uint8), 2, 0)


def _encode_yuv422(bgr, is_luma_first):
    y, u, v = _convert_to_yuv_planes(bgr)
    chroma = np.dstack([u[:, ::2], v[:, ::2]]).reshape(y.shape)
    return np.dstack([y, chroma] if is_luma_first else [chroma, y])


def _encode_yuv420(bgr, is_u_first):
    y, u, v = _convert_to_yuv_planes(bgr)
    chroma_planes = [plane[::2, ::2] for plane in ((u, v) if is_u_first else (v, u))]
    return np.vstack([y, np.dstack(chroma_planes).reshape(-1, y.shape[1])])


def _add_alpha_channel(image):
    return np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])


def _create_16_bit_encoder(encoder):
    """Return an encoder that stores the 8-bit output of `encoder` as 12-bit values in uint16."""
    return lambda bgr: encoder(bgr).astype(np.uint16) << 4


def _add_bit_depths(encoders):
    """Return the 8-bit and 16-bit variant of each encoder, by encoding name."""
    return {
        **{f'{name}8': encoder for name, encoder in encoders.items()},
        **{f'{name}16': _create_16_bit_encoder(encoder) for name, encoder in encoders.items()},
    }


_CHANNEL_ENCODERS = {
    'mono': convert_to_gray,
    'bgr': lambda bgr: bgr,
    'rgb': lambda bgr: bgr[..., ::-1],
    'bgra': _add_alpha_channel,
    'rgba': lambda bgr: _add_alpha_channel(bgr[..., ::-1]),
}
_BAYER_ENCODERS = {
    f'bayer_{pattern}': partial(_encode_bayer, pattern=pattern)
    for pattern in ('rggb', 'bggr', 'gbrg', 'grbg')
}
LOSSLESS_ENCODERS = {
    **_add_bit_depths(_CHANNEL_ENCODERS),
    '8UC1': convert_to_gray,
    '8UC3': _CHANNEL_ENCODERS['bgr'],
    '8UC4': _add_alpha_channel,
    '16UC1': _create_16_bit_encoder(convert_to_gray),
}
LOSSY_ENCODERS = {
    **_add_bit_depths(_BAYER_ENCODERS),
    'yuv422': partial(_encode_yuv422, is_luma_first=False),
    'uyvy': partial(_encode_yuv422, is_luma_first=False),
    'yuv422_yuy2': partial(_encode_yuv422, is_luma_first=True),
    'yuyv': partial(_encode_yuv422, is_luma_first=True),
    'nv12': partial(_encode_yuv420, is_u_first=True),
    'nv21': partial(_encode_yuv420, is_u_first=False),
}
ENCODERS = LOSSLESS_ENCODERS | LOSSY_ENCODERS


def encode_raw_image(pixels, encoding, padding=0, big_endian=False):
    """Return the Image fields for `pixels`, which are already in `encoding`.

    `padding` is the number of extra bytes per row.
    """
    dtype = pixels.dtype.newbyteorder('>' if big_endian else '<')
    rows = np.ascontiguousarray(pixels, dtype).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    return {
        'height': len(rows) * 2 // 3 if encoding.startswith('nv') else len(rows),
        'width': pixels.shape[1],
        'encoding': encoding,
        'is_bigendian': int(big_endian),
        'step': rows.shape[1],
        'data': rows.tobytes(),
    }


def encode_compressed_image(pixels, image_format='png'):
    """Return the CompressedImage fields for `pixels`."""
    extension = '.jpg' if 'jpeg' in image_format else '.png'
    return {'format': image_format, 'data': cv2.imencode(extension, pixels)[1].tobytes()}


def encode_compressed_depth(depth_m, encoding, codec='png'):
    """Return the CompressedImage fields that compressed_depth_image_transport publishes."""
    scale = 10100.0
    offset = 1 - scale / 10
    valid_mask = depth_m > 0
    if encoding == '16UC1':
        values = depth_m * 1000
    else:
        values = scale / np.where(valid_mask, depth_m, 1) + offset
    quantized = np.where(valid_mask, np.round(values), 0).astype(np.uint16)
    body = _encode_rvl(quantized) if codec == 'rvl' else encode_compressed_image(quantized)['data']
    return {
        'format': f'{encoding}; compressedDepth {codec}'.strip(),
        'data': struct.pack('<iff', 0, scale, offset) + body,
    }


def _encode_rvl(image):
    """Encode `image` one pixel at a time, as a reference implementation of RVL."""
    pixels = image.ravel().tolist()
    # Each run is the zero count, the nonzero count and the zigzag-coded deltas.
    values = []
    index = previous_pixel = 0
    while index < len(pixels):
        run_start = index
        while index < len(pixels) and not pixels[index]:
            index += 1
        values.append(index - run_start)
        zigzag_deltas = []
        while index < len(pixels) and pixels[index]:
            delta = pixels[index] - previous_pixel
            zigzag_deltas.append(2 * delta if delta >= 0 else -2 * delta - 1)
            previous_pixel = pixels[index]
            index += 1
        values += [len(zigzag_deltas), *zigzag_deltas]
    # Each nibble holds three bits of a value, least significant first, and a continuation bit.
    nibbles = ''
    for value in values:
        octal_digits = [int(digit) for digit in reversed(f'{value:o}')]
        nibbles += ''.join(f'{digit + 8:x}' for digit in octal_digits[:-1]) + str(octal_digits[-1])
    words = [int(nibbles[i : i + 8].ljust(8, '0'), 16) for i in range(0, len(nibbles), 8)]
    return struct.pack(f'<{2 + len(words)}I', image.shape[1], image.shape[0], *words)


def create_png_with_size(width, height):
    """Return a PNG of a few dozen bytes whose valid header declares `width` and `height`."""
    data = bytearray(encode_compressed_image(np.zeros((16, 16), np.uint8))['data'])
    data[16:24] = struct.pack('>II', width, height)
    data[29:33] = struct.pack('>I', zlib.crc32(data[12:29]))
    return bytes(data)
