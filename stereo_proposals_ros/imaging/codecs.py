"""Decode compressed images, from files or from messages."""

import io
from collections.abc import Buffer

import cv2
import numpy as np
from PIL import Image

from stereo_proposals_ros.imaging.validation import MAX_PIXEL_COUNT, validate_image_size

_JPEG_END_MARKER = b'\xff\xd9'


def convert_to_uint8(*images: np.ndarray) -> list[np.ndarray]:
    """Convert 16-bit images to uint8, all with the same scale. uint8 images are not changed.

    The bit depth is inferred from the maximum value, since it is often only 10, 12 or 14.
    """
    max_value = max((int(image.max()) for image in images if image.dtype != np.uint8), default=0)
    bit_depth = (max_value.bit_length() + 1) // 2 * 2
    shift = max(0, bit_depth - 8)
    return [
        image if image.dtype == np.uint8 else (image >> shift).astype(np.uint8) for image in images
    ]


def decode_image_bytes(data: Buffer) -> np.ndarray:
    """Decode an image with its stored bit depth and channels.

    The size in the header is validated before any pixels are decoded.
    """
    content = bytes(data)
    stream = io.BytesIO(content)
    try:
        header = Image.open(stream)
    except Image.DecompressionBombError:
        raise ValueError(
            f'the size in the image header exceeds the limit of {MAX_PIXEL_COUNT} pixels'
        ) from None
    except (OSError, ValueError):
        raise ValueError('the data is not a complete JPEG, PNG or other image file') from None
    validate_image_size(*header.size, 'the compressed image')
    # OpenCV reports no error for a truncated JPEG, and fills the missing rows with gray.
    is_truncated = header.format == 'JPEG' and content.find(_JPEG_END_MARKER, stream.tell()) < 0
    image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None or is_truncated:
        raise ValueError('the compressed data is truncated or corrupt')
    return image
