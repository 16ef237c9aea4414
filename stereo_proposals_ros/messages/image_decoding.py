"""Decode Image and CompressedImage messages to the arrays that the pipeline accepts."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from stereo_proposals_ros.imaging.codecs import convert_to_uint8, decode_image_bytes
from stereo_proposals_ros.imaging.validation import validate_image_size
from stereo_proposals_ros.messages.protocols import (
    CompressedImageMessage,
    ImageMessage,
    RawImageMessage,
)
from stereo_proposals_ros.messages.rvl import decode_rvl

if TYPE_CHECKING:
    from typing_extensions import TypeIs  # Python 3.12 has no typing.TypeIs.


class _ColorFormat(NamedTuple):
    channel_count: int
    conversion_code: int | None  # for cv2.cvtColor, to BGR


class _PixelLayout(NamedTuple):
    dtype: str
    channel_count: int
    conversion_code: int | None = None  # for cv2.cvtColor, to BGR
    is_planar: bool = False  # The luma rows are followed by half as many chroma rows.


_COLOR_FORMATS = {
    'mono': _ColorFormat(1, None),
    'bgr': _ColorFormat(3, None),
    'rgb': _ColorFormat(3, cv2.COLOR_RGB2BGR),
    'bgra': _ColorFormat(4, cv2.COLOR_BGRA2BGR),
    'rgba': _ColorFormat(4, cv2.COLOR_RGBA2BGR),
    # ROS names a Bayer pattern by its first two rows and columns, OpenCV by its second and third.
    'bayer_rggb': _ColorFormat(1, cv2.COLOR_BayerBG2BGR),
    'bayer_bggr': _ColorFormat(1, cv2.COLOR_BayerRG2BGR),
    'bayer_gbrg': _ColorFormat(1, cv2.COLOR_BayerGR2BGR),
    'bayer_grbg': _ColorFormat(1, cv2.COLOR_BayerGB2BGR),
}
# The format that is assumed when only the channel count is specified.
_DEFAULT_COLOR_FORMATS = {
    1: _COLOR_FORMATS['mono'],
    3: _COLOR_FORMATS['bgr'],
    4: _COLOR_FORMATS['bgra'],
}

_IMAGE_LAYOUTS = {
    **{
        f'{name}{bit_depth}': _PixelLayout(f'u{bit_depth // 8}', *color_format)
        for name, color_format in _COLOR_FORMATS.items()
        for bit_depth in (8, 16)
    },
    **{
        f'{bit_depth}UC{channel_count}': _PixelLayout(f'u{bit_depth // 8}', *color_format)
        for channel_count, color_format in _DEFAULT_COLOR_FORMATS.items()
        for bit_depth in (8, 16)
    },
    **dict.fromkeys(('uyvy', 'yuv422'), _PixelLayout('u1', 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(('yuyv', 'yuv422_yuy2'), _PixelLayout('u1', 2, cv2.COLOR_YUV2BGR_YUY2)),
    'nv12': _PixelLayout('u1', 1, cv2.COLOR_YUV2BGR_NV12, is_planar=True),
    'nv21': _PixelLayout('u1', 1, cv2.COLOR_YUV2BGR_NV21, is_planar=True),
}
_DEPTH_LAYOUTS = {
    '16UC1': _PixelLayout('u2', 1),
    'mono16': _PixelLayout('u2', 1),
    '32FC1': _PixelLayout('f4', 1),
    '64FC1': _PixelLayout('f8', 1),
}
# The compressedDepth header consists of a format code and two float32 quantization parameters.
_COMPRESSED_DEPTH_HEADER_BYTES = 12
_MILLIMETERS_PER_METER = np.float32(1000)


def decode_images(left: ImageMessage, right: ImageMessage | None = None) -> list[np.ndarray]:
    """Return one uint8 grayscale or BGR image per message. It may share the message's memory."""
    images = []
    for role, message in (('left', left), ('right', right)):
        if message is not None:
            with _add_error_context(role):
                images.append(_decode_image(message))
    return convert_to_uint8(*images)


def decode_depth(message: ImageMessage) -> np.ndarray:
    """Return depth in meters as float32. Integer encodings are interpreted as millimeters."""
    with _add_error_context('depth'):
        if _is_raw_image(message):
            depth = _read_pixels(message, _get_layout(message.encoding, _DEPTH_LAYOUTS))
        else:
            depth = _decompress_depth(message)
        if depth.ndim != 2 or depth.dtype == np.uint8:
            raise ValueError(
                'it was compressed to an 8-bit image, which cannot represent depth; '
                'use compressedDepth'
            )
    if depth.dtype.kind == 'u':
        return depth / _MILLIMETERS_PER_METER
    # A value that overflows float32 becomes infinite, which also means invalid depth.
    with np.errstate(over='ignore', invalid='ignore'):
        return depth.astype(np.float32, copy=False)


def _is_raw_image(message: ImageMessage) -> 'TypeIs[RawImageMessage]':
    return hasattr(message, 'encoding')


@contextmanager
def _add_error_context(role: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f'cannot read the {role} image: {error}') from None


def _get_layout(encoding: str, layouts: dict[str, _PixelLayout]) -> _PixelLayout:
    if encoding not in layouts:
        raise ValueError(f'encoding {encoding!r} is not one of {", ".join(layouts)}')
    return layouts[encoding]


def _decode_image(message: ImageMessage) -> np.ndarray:
    if _is_raw_image(message):
        layout = _get_layout(message.encoding, _IMAGE_LAYOUTS)
        pixels = _read_pixels(message, layout)
        conversion_code = layout.conversion_code
    else:
        pixels = decode_image_bytes(message.data)
        if pixels.dtype not in (np.uint8, np.uint16):
            raise ValueError(f'its pixels must be uint8 or uint16, not {pixels.dtype}')
        conversion_code = _get_conversion_code(message.format, pixels)
    return pixels if conversion_code is None else cv2.cvtColor(pixels, conversion_code)


def _get_conversion_code(format_string: str, pixels: np.ndarray) -> int | None:
    """Return the code that converts decompressed `pixels` to BGR, or None if none is needed.

    image_transport writes `format_string` as 'SOURCE_ENCODING; CODEC compressed STORED_ENCODING'.
    """
    source_encoding, _, codec_description = format_string.partition(';')
    stored_encoding = codec_description.partition('compressed')[2].strip()
    # A Bayer image is compressed as grayscale, regardless of the stated stored encoding.
    if source_encoding.startswith('bayer') or not stored_encoding:
        stored_encoding = source_encoding
    layout = _IMAGE_LAYOUTS.get(stored_encoding) if codec_description else None
    channel_count = 1 if pixels.ndim == 2 else pixels.shape[2]
    if layout and layout.channel_count == channel_count and not layout.is_planar:
        return layout.conversion_code
    return _DEFAULT_COLOR_FORMATS[channel_count].conversion_code


def _read_pixels(message: RawImageMessage, layout: _PixelLayout) -> np.ndarray:
    """Return the pixels without row padding, as a view of `message.data` where possible."""
    width, height, step = int(message.width), int(message.height), int(message.step)
    validate_image_size(width, height, 'it')
    data = np.frombuffer(message.data, np.uint8)
    has_subsampled_chroma = layout.is_planar or layout.channel_count == 2
    if (has_subsampled_chroma and width % 2) or (layout.is_planar and height % 2):
        raise ValueError(f'{message.encoding} requires an even size, not {width}x{height}')
    row_count = height
    if layout.is_planar:
        # Some drivers include the chroma plane in `step`.
        if 2 * step == 3 * width and len(data) == height * step:
            step = width
        row_count += height // 2
    dtype = np.dtype(('>' if message.is_bigendian else '<') + layout.dtype)
    pixel_bytes = layout.channel_count * dtype.itemsize
    if step < width * pixel_bytes:
        raise ValueError(f'step is {step} bytes, too few for {width} pixels of {message.encoding}')
    if len(data) < (row_count - 1) * step + width * pixel_bytes:
        raise ValueError(
            f'data is truncated: {len(data)} bytes, but {row_count} rows require '
            f'{row_count * step}'
        )
    shape = row_count, width, layout.channel_count
    strides = step, pixel_bytes, dtype.itemsize
    pixels: np.ndarray = np.ndarray(shape, dtype, data, strides=strides)
    # This copies the data only if it is unaligned or not in native byte order.
    pixels = np.require(pixels, layout.dtype, 'A')
    return pixels[..., 0] if layout.channel_count == 1 else pixels


def _decompress_depth(message: CompressedImageMessage) -> np.ndarray:
    if 'compressedDepth' not in message.format:
        return decode_image_bytes(message.data)
    data = np.frombuffer(message.data, np.uint8)
    header, payload = np.split(data, [_COMPRESSED_DEPTH_HEADER_BYTES])
    pixels = decode_rvl(payload) if message.format.endswith('rvl') else decode_image_bytes(payload)
    if not message.format.startswith('32FC1') or pixels.dtype != np.uint16:
        return pixels
    # Floating-point depth is stored as quantized inverse depth, in which 0 means invalid.
    _, scale, offset = header.view('<f4')
    with np.errstate(all='ignore'):
        depth = scale / (pixels.astype(np.float32) - offset)
        return np.where(pixels > 0, depth, np.float32('nan'))
