"""Decode RVL (Wilson, 2017), the run-length codec that compressedDepth supports besides PNG."""

import numpy as np

from stereo_proposals_ros.imaging.validation import validate_image_size

_CORRUPT_DATA_MESSAGE = 'the RVL data is truncated or corrupt'
_HEADER_WORD_COUNT = 2
_VALUE_BITS_PER_NIBBLE = 3
_VALUE_MASK = 0b0111
_CONTINUATION_BIT = 0b1000
_MAX_NIBBLES_PER_INTEGER = 11  # enough for 32 bits


def decode_rvl(data: np.ndarray) -> np.ndarray:
    """Return the uint16 image in the uint8 array `data`: width, height, then the encoded runs."""
    words = data[: len(data) // 4 * 4].view('<u4')
    if len(words) <= _HEADER_WORD_COUNT:
        raise ValueError(_CORRUPT_DATA_MESSAGE)
    width, height = words[:_HEADER_WORD_COUNT].tolist()
    validate_image_size(width, height, 'the compressed image')
    values = _decode_variable_length_integers(words[_HEADER_WORD_COUNT:])

    # Each run is a count of zero pixels, a count of nonzero pixels, and one delta per nonzero one.
    pixel_count = width * height
    delta_mask = np.ones(len(values), bool)
    nonzero_mask = np.zeros(pixel_count, bool)
    value_index = pixel_index = 0
    while pixel_index < pixel_count and value_index + 2 <= len(values):
        zero_count, nonzero_count = values[value_index : value_index + 2].tolist()
        delta_mask[value_index : value_index + 2] = False
        pixel_index += zero_count
        nonzero_mask[pixel_index : pixel_index + nonzero_count] = True
        pixel_index += nonzero_count
        value_index += 2 + nonzero_count
    if pixel_index != pixel_count or value_index > len(values):
        raise ValueError(_CORRUPT_DATA_MESSAGE)

    zigzag_deltas = values[:value_index][delta_mask[:value_index]]
    deltas = np.where(zigzag_deltas % 2, -(zigzag_deltas + 1) // 2, zigzag_deltas // 2)
    image = np.zeros(pixel_count, np.uint16)
    image[nonzero_mask] = np.cumsum(deltas)
    return image.reshape(height, width)


def _decode_variable_length_integers(words: np.ndarray) -> np.ndarray:
    """Return the integers in the uint32 array `words`.

    Each nibble is one octal digit and a continuation bit. The least significant digit is first.
    """
    octets = words.astype('>u4').view(np.uint8)
    nibbles = np.column_stack([octets >> 4, octets & 0b1111]).ravel()
    end_indices = np.flatnonzero(nibbles < _CONTINUATION_BIT) + 1
    lengths = np.diff(end_indices, prepend=0)
    if not len(end_indices) or lengths.max() > _MAX_NIBBLES_PER_INTEGER:
        raise ValueError(_CORRUPT_DATA_MESSAGE)
    start_indices = end_indices - lengths
    nibble_count = end_indices[-1]
    digits = (nibbles[:nibble_count] & _VALUE_MASK).astype(np.int64)
    digit_indices = np.arange(nibble_count) - np.repeat(start_indices, lengths)
    return np.add.reduceat(digits << (_VALUE_BITS_PER_NIBBLE * digit_indices), start_indices)
