"""The filter score of every window, computed with bitwise operations (eq. 5).

A byte holds one bit plane of eight rows of a column, so a window's bitmap is eight adjacent bytes
and one vector scores many windows. The paper's term 2 <a+, b> - |b| is computed in the equivalent
form |a+| - |a+ xor b|, which needs one population count instead of two.
"""

from typing import NamedTuple

import numpy as np

from stereo_proposals_ros.methods.depth_bing.features import (
    BLENDED_LAYER_COUNT,
    BORDER_LAYER,
    DEPTH_EDGE_LAYER,
    INTERIOR_LAYER,
    LANE_COUNT,
    SUPPRESSION_THRESHOLD,
    UNSUPPRESSED_LAYER,
    get_grid_shape,
)
from stereo_proposals_ros.methods.depth_bing.windows import WINDOW_SIDE
from stereo_proposals_ros.runtime.jit import inline, kernel
from stereo_proposals_ros.runtime.simd import convert, load, popcount, select, splat, store

BASIS_COUNT = 4  # the paper's N_m
BIT_PLANE_COUNT = 5  # the paper's N_g
# The bits of a column's byte that belong to neither the top nor the bottom row of the window.
_INTERIOR_ROW_MASK = 0b01111110


class BinaryFilter(NamedTuple):
    """An 8x8 filter, approximated by a weighted sum of bases whose elements are +1 or -1."""

    # (bases, 8) uint8, the paper's a+. A byte is one column, with the top row in the highest bit.
    bases: np.ndarray
    # (bases,) float32, the paper's beta.
    coefficients: np.ndarray


def binarize_filter(linear_filter: np.ndarray, basis_count: int = BASIS_COUNT) -> BinaryFilter:
    """Approximate the 8x8 `linear_filter` greedily: each basis is the sign of the residual."""
    residual = linear_filter.astype(float)
    positive_masks = []
    coefficients = []
    for _ in range(basis_count):
        positive_mask = residual >= 0
        coefficient = np.abs(residual).mean()
        residual = residual - np.where(positive_mask, coefficient, -coefficient)
        positive_masks.append(positive_mask)
        coefficients.append(coefficient)
    bases = np.packbits(positive_masks, axis=1).reshape(-1, WINDOW_SIDE)
    return BinaryFilter(bases, np.array(coefficients, np.float32))


def compute_filter_scores(
    layers: np.ndarray, binary_filter: BinaryFilter, bit_plane_count: int = BIT_PLANE_COUNT
) -> np.ndarray:
    """Return the (rows, columns) scores of all windows in the `layers` from `blend_gradients`.

    Only the highest `bit_plane_count` bits of each feature value are used.
    """
    row_count, column_count = get_grid_shape(layers)
    scores = np.empty(row_count * column_count + LANE_COUNT, np.float32)
    bases, coefficients = binary_filter
    set_bit_counts = np.unpackbits(bases, axis=1).sum(axis=1, dtype=np.uint8)
    _score_windows(
        layers, bases, coefficients, set_bit_counts, bit_plane_count, column_count, scores
    )
    return scores[:-LANE_COUNT].reshape(row_count, column_count)


@inline
def _shift_in_row(bitmap: np.ndarray, row: np.ndarray, bit_index: int) -> None:
    """Shift each byte of `bitmap` left by one, and append bit `bit_index` of `row`'s byte."""
    mask = np.uint8(1 << bit_index)
    for x in range(len(row)):
        bitmap[x] = bitmap[x] * 2 + (np.uint8(row[x] & mask) != 0)


@kernel
def _score_windows(
    layers: np.ndarray,
    bases: np.ndarray,
    coefficients: np.ndarray,
    set_bit_counts: np.ndarray,
    bit_plane_count: int,
    column_count: int,
    scores: np.ndarray,
) -> None:
    """Write the score of each window in `layers`, from `blend_gradients`, to `scores`.

    `bases` and `coefficients` are the fields of a BinaryFilter, and `set_bit_counts` is |a+| of
    each basis. `scores` is flat, with `column_count` windows per row and LANE_COUNT of padding.
    """
    row_stride = layers.shape[2]
    # Each byte holds the last eight rows of one column.
    bitmaps = np.zeros((bit_plane_count, BLENDED_LAYER_COUNT, row_stride), np.uint8)
    edge_bitmap = np.zeros(row_stride, np.uint8)
    window_bitmaps = np.empty((bit_plane_count, WINDOW_SIDE, LANE_COUNT), np.uint8)
    zero = splat(np.uint8(0), LANE_COUNT)
    for y in range(len(layers)):
        _shift_in_row(edge_bitmap, layers[y, DEPTH_EDGE_LAYER], 0)
        for plane in range(bit_plane_count):
            for layer in range(BLENDED_LAYER_COUNT):
                _shift_in_row(bitmaps[plane, layer], layers[y, layer], 7 - plane)
        if y < WINDOW_SIDE - 1:
            continue
        for x in range(0, column_count, LANE_COUNT):
            edge_count = zero
            for column in range(WINDOW_SIDE):
                edge_count = edge_count + popcount(load(edge_bitmap, x + column, LANE_COUNT))
            is_suppressed = splat(np.uint8(SUPPRESSION_THRESHOLD), LANE_COUNT) < edge_count

            for plane in range(bit_plane_count):
                for column in range(WINDOW_SIDE):
                    offset = BLENDED_LAYER_COUNT * plane * row_stride + x + column
                    unsuppressed = load(
                        bitmaps, offset + UNSUPPRESSED_LAYER * row_stride, LANE_COUNT
                    )
                    border = load(bitmaps, offset + BORDER_LAYER * row_stride, LANE_COUNT)
                    interior = load(bitmaps, offset + INTERIOR_LAYER * row_stride, LANE_COUNT)
                    row_mask = _INTERIOR_ROW_MASK if 0 < column < WINDOW_SIDE - 1 else 0
                    mask = splat(np.uint8(row_mask), LANE_COUNT)
                    # This takes the bits of `interior` under `mask`, and of `border` elsewhere.
                    suppressed = interior ^ ((border ^ interior) | mask) ^ mask
                    bitmap = select(is_suppressed, suppressed, unsuppressed)
                    store(window_bitmaps, (plane * WINDOW_SIDE + column) * LANE_COUNT, bitmap)

            score = splat(np.float32(0), LANE_COUNT)
            for basis in range(len(coefficients)):
                set_bit_count = splat(np.int16(set_bit_counts[basis]), LANE_COUNT)
                dot_product = splat(np.int16(0), LANE_COUNT)
                for plane in range(bit_plane_count):
                    hamming_distance = zero
                    for column in range(WINDOW_SIDE):
                        offset = (plane * WINDOW_SIDE + column) * LANE_COUNT
                        bitmap = load(window_bitmaps, offset, LANE_COUNT)
                        basis_column = splat(bases[basis, column], LANE_COUNT)
                        hamming_distance = hamming_distance + popcount(bitmap ^ basis_column)
                    plane_product = set_bit_count - convert(hamming_distance, np.int16)
                    plane_weight = splat(np.int16(128 >> plane), LANE_COUNT)
                    dot_product = dot_product + plane_product * plane_weight
                coefficient = splat(coefficients[basis], LANE_COUNT)
                score = score + convert(dot_product, np.float32) * coefficient
            store(scores, (y - WINDOW_SIDE + 1) * column_count + x, score)
