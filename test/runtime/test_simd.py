"""Compare each SIMD operation with NumPy, per lane."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stereo_proposals_ros.runtime import simd
from stereo_proposals_ros.runtime.jit import kernel


@kernel
def _apply_uint8_operations(array_a, array_b, output, a_as_float32):
    a = simd.load(array_a, 0, 64)
    b = simd.load(array_b, 0, 64)
    results = (
        a + b,
        a - b,
        a * b,
        a ^ b,
        a | b,
        simd.add_saturated(a, b),
        simd.popcount(a),
        simd.minimum(a, b),
        simd.maximum(a, b),
        simd.select(a < b, b - a, a),
        simd.convert(a <= b, np.uint8),
        simd.convert(a == b, np.uint8),
        simd.shift(a, 1),
        simd.shift(a, -2),
        simd.splat(array_a[3], 64),
    )
    for i in range(len(results)):
        simd.store(output, 64 * i, results[i])
    simd.store(a_as_float32, 0, simd.convert(a, np.float32))


@kernel
def _apply_float32_operations(array_a, array_b, output, half_sums):
    a = simd.load(array_a, 0, 16)
    b = simd.load(array_b, 0, 16)
    results = (
        a + b,
        a - b,
        a * b,
        a / b,
        simd.multiply_add(a, b, a),
        simd.absolute(a),
        simd.minimum(a, b),
        simd.maximum(a, b),
        simd.convert(a < b, np.float32),
        simd.convert(a == a, np.float32),
    )
    for i in range(len(results)):
        simd.store(output, 16 * i, results[i])
    simd.store(half_sums, 0, simd.add_halves(a))


@kernel
def _apply_int16_operations(array_a, array_b, output, a_as_float32):
    a = simd.load(array_a, 0, 8)
    b = simd.load(array_b, 0, 8)
    simd.store(output, 0, simd.interleave_lanes(a >> b, a))
    simd.store(a_as_float32, 0, simd.convert(a, np.float32))


@kernel
def _compute_maximum(values):
    return simd.reduce_max(simd.load(values, 0, 16))


@pytest.mark.parametrize('rotation', range(16))
def test_reduce_max_finds_the_maximum_in_any_lane(rotation):
    values = np.roll(np.arange(-20, -4, dtype=np.float32), rotation)
    assert _compute_maximum(values) == -5


def test_int16_lanes_are_signed():
    a = np.int16([-32768, -5, -1, 0, 1, 5, 999, 32767])
    b = np.int16([2, 1, 2, 3, 0, 1, 2, 15])
    output = np.empty((8, 2), np.int16)
    a_as_float32 = np.empty(8, np.float32)
    _apply_int16_operations(a, b, output, a_as_float32)
    assert_array_equal(output.T, [a >> b, a])
    assert_array_equal(a_as_float32, a)


def test_uint8_lanes_are_unsigned_and_wrap_on_overflow(rng):
    a, b = rng.integers(0, 256, (2, 64), np.uint8)
    a[:3], b[:3] = (0, 255, 128), (0, 255, 127)
    expected = [
        a + b,
        a - b,
        a * b,
        a ^ b,
        a | b,
        np.minimum(a.astype(int) + b, 255),
        [bin(value).count('1') for value in a],
        np.minimum(a, b),
        np.maximum(a, b),
        np.where(a < b, b - a, a),
        a <= b,
        a == b,
        [0, *a[:-1]],
        [*a[2:], 0, 0],
        [a[3]] * 64,
    ]
    output = np.empty((len(expected), 64), np.uint8)
    a_as_float32 = np.empty(64, np.float32)
    _apply_uint8_operations(a, b, output, a_as_float32)
    assert_array_equal(output, expected)
    assert_array_equal(a_as_float32, a)


def test_float32_lanes_propagate_nan_and_compare_it_as_false(rng):
    a, b = (rng.integers(-40, 40, (2, 16)) + 0.5).astype(np.float32)
    a[0] = b[1] = np.nan
    expected = [
        a + b,
        a - b,
        a * b,
        a / b,
        a * b + a,
        np.abs(a),
        np.where(a < b, a, b),
        np.where(a > b, a, b),
        a < b,
        a == a,
    ]
    output = np.empty((len(expected), 16), np.float32)
    half_sums = np.empty(8, np.float32)
    _apply_float32_operations(a, b, output, half_sums)
    assert_array_equal(output, expected)
    assert_array_equal(half_sums, a[:8] + a[8:])


@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason='NUMBA_BOUNDSCHECK is not set')
@pytest.mark.parametrize('input_size, output_size', [(15, 8), (16, 7)])
def test_bounds_checks_cover_the_last_lane(input_size, output_size):
    values = np.ones(input_size, np.float32)
    output = np.empty((10, 16), np.float32)
    with pytest.raises(IndexError):
        _apply_float32_operations(values, values, output, np.empty(output_size, np.float32))
