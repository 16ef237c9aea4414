"""Compare the matcher's kernels with their reference implementations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.stereo.aggregation import INVALID_DISPARITY, TILE_WIDTH, Penalties
from stereo_proposals_ros.stereo.census import (
    CENSUS_BYTE_COUNT,
    STRIP_HEIGHT,
    compute_census_transform,
    transpose_and_pad,
)
from stereo_proposals_ros.stereo.filters import apply_filter, filter_median, smooth_disparity
from stereo_proposals_ros.stereo.matcher import (
    FULL_RESOLUTION_PENALTIES,
    PROCESSING_RESOLUTION_PENALTIES,
    match_stereo_pair,
    prepare_for_matching,
)

from support import stereo_reference as reference

MAX_PENALTIES = Penalties(p1=30, p2=61, p2_at_edge=61, edge_threshold=255, uniqueness_margin=1)


def create_stereo_pair(pair_type, shape, disparity, rng):
    if pair_type == 'constant':
        return np.full((2, *shape), 90, np.uint8)
    left, unrelated = rng.integers(100, 140, (2, *shape), np.uint8)
    right = np.roll(left, -disparity, axis=1) + rng.integers(0, 12, shape, np.uint8)
    right[5:14, 4:12] = np.roll(left, -disparity - 3, axis=1)[5:14, 4:12]
    return left, unrelated if pair_type == 'unrelated' else right


@pytest.mark.parametrize('shape', [(16, 16), (64, 21), (131, 17)])
@pytest.mark.parametrize('intensity_range', [(0, 256), (127, 130), (255, 256)])
def test_census_transform_matches_reference(shape, intensity_range, rng):
    height, width = shape
    gray = rng.integers(*intensity_range, shape, np.uint8)
    top_rows = range(0, height, STRIP_HEIGHT)
    codes = np.empty((len(top_rows), width, CENSUS_BYTE_COUNT, STRIP_HEIGHT), np.uint8)
    for top_row, strip_codes in zip(top_rows, codes, strict=True):
        compute_census_transform(transpose_and_pad(gray), top_row, strip_codes)
    row_major_codes = codes.transpose(0, 3, 1, 2).reshape(-1, width, CENSUS_BYTE_COUNT)[:height]
    bits = np.unpackbits(row_major_codes, axis=2)
    assert_array_equal(bits, reference.compute_census_transform(gray))


@pytest.mark.parametrize(
    'pair_type, shape, search_range, penalties',
    [
        ('shifted', (70, 37), range(12), FULL_RESOLUTION_PENALTIES),
        ('shifted', (64, 33), range(-7, 4), PROCESSING_RESOLUTION_PENALTIES),
        ('shifted', (17, 40), range(5, 14), MAX_PENALTIES),
        ('shifted', (16, 16), range(-20, 16), FULL_RESOLUTION_PENALTIES),
        ('shifted', (16, 19), range(3, 4), FULL_RESOLUTION_PENALTIES),
        ('shifted', (16, 19), range(2), FULL_RESOLUTION_PENALTIES),
        ('unrelated', (20, 31), range(9), PROCESSING_RESOLUTION_PENALTIES),
        ('unrelated', (20, 31), range(9), MAX_PENALTIES),
        ('unrelated', (16, 2 * TILE_WIDTH + 9), range(5), MAX_PENALTIES),
        ('constant', (16, 20), range(6), FULL_RESOLUTION_PENALTIES),
    ],
)
def test_semi_global_matching_matches_reference(pair_type, shape, search_range, penalties, rng):
    images = create_stereo_pair(pair_type, shape, search_range[len(search_range) // 2], rng)
    prepared_images = [prepare_for_matching(image) for image in images]
    actual = match_stereo_pair(prepared_images, shape, search_range, penalties, ComputeContext(2))
    expected = reference.match_stereo_pair(*images, search_range, penalties)
    assert_allclose(actual, expected, atol=1e-5)
    if pair_type == 'shifted':
        assert np.isfinite(actual).mean() > 0.5


@pytest.mark.parametrize('shape', [(16, 16), (19, 37)])
@pytest.mark.parametrize('value_range, hole_fraction', [(9, 0.4), (3, 0.15), (0, 0), (0, 1)])
def test_filters_match_reference(shape, value_range, hole_fraction, rng):
    values = rng.uniform(2, 2 + value_range, shape).astype(np.float32)
    hole_mask = rng.random(shape) < hole_fraction

    raw_disparity = np.where(hole_mask, np.float32(INVALID_DISPARITY), values)
    filtered = apply_filter(filter_median, raw_disparity, ComputeContext(), np.float32(-4))
    assert_allclose(filtered, reference.filter_median(raw_disparity, -4), atol=1e-6)

    disparity = np.where(hole_mask, np.float32(np.nan), values)
    smoothed = apply_filter(smooth_disparity, disparity, ComputeContext())
    assert_allclose(smoothed, reference.smooth_disparity(disparity), rtol=1e-6)


def test_filter_matches_reference_across_band_boundaries(rng):
    raw_disparity = rng.uniform(-1, 9, (70, 4096)).astype(np.float32)
    filtered = apply_filter(filter_median, raw_disparity, ComputeContext(2), np.float32(0))
    assert_array_equal(filtered, reference.filter_median(raw_disparity, 0))
