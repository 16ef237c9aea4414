"""Integral histograms and their bin lookup tables."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stereo_proposals_ros.methods.common.integral_histogram import (
    IDENTITY_BIN_LOOKUP,
    NO_LABEL,
    WILDCARD_LABEL,
    build_bin_lookup,
    build_integral_histogram,
)
from stereo_proposals_ros.runtime.context import ComputeContext

from support import method_reference as reference

OVERLAPPING_BIN_LOOKUP = build_bin_lookup(radius=1, stride=2)


@pytest.mark.parametrize(
    'bin_lookup', [IDENTITY_BIN_LOOKUP, OVERLAPPING_BIN_LOOKUP], ids=['identity', 'overlapping']
)
@pytest.mark.parametrize('label_values', [[*range(64), NO_LABEL], [7]], ids=['mixed', 'constant'])
def test_histogram_in_reused_buffer_matches_reference(bin_lookup, label_values, rng):
    labels = rng.choice(np.uint8(label_values), (9, 13))
    context = ComputeContext()
    context.buffer_pool.get_buffer('histogram', (99, 99), np.float64).fill(np.pi)
    histogram = build_integral_histogram(labels, context, 'histogram', bin_lookup)
    assert_array_equal(histogram, reference.build_integral_histogram(labels, bin_lookup))


def test_bin_counts_labels_within_radius_and_wildcard():
    assert np.flatnonzero(OVERLAPPING_BIN_LOOKUP[:, 3]).tolist() == [5, 6, 7, WILDCARD_LABEL]
