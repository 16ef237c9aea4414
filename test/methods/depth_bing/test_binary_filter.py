"""Binarized filter scores against floating-point dot products."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stereo_proposals_ros import Params
from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.core.preprocessing import build_scene
from stereo_proposals_ros.methods.depth_bing.binary_filter import (
    BIT_PLANE_COUNT,
    binarize_filter,
    compute_filter_scores,
)
from stereo_proposals_ros.methods.depth_bing.depth_prior import DepthPrior
from stereo_proposals_ros.methods.depth_bing.features import (
    LANE_COUNT,
    LAYER_COUNT,
    blend_gradients,
)
from stereo_proposals_ros.methods.depth_bing.method import (
    FILTERS_KEY,
    HISTOGRAMS_KEY,
    PROBABILITIES_KEY,
    VARIANTS,
    prepare_inputs,
)
from stereo_proposals_ros.methods.depth_bing.windows import resize_for_window_sizes
from stereo_proposals_ros.runtime.context import ComputeContext

from support.method_inputs import (
    GRADIENT_WEIGHTS,
    extract_all_window_features,
    generate_bgrd_noise,
)
from support.planar_scene import create_scene


def unpack_filter(binary_filter):
    """Return the 8x8 floating-point filter that `binary_filter` represents."""
    signs = 2.0 * np.unpackbits(binary_filter.bases[:, None], axis=1) - 1
    return np.tensordot(binary_filter.coefficients, signs, 1)


@pytest.mark.parametrize('image_shape', [(8, 8), (9, 71), (11, 72), (20, 150)])
@pytest.mark.parametrize('bit_plane_count', [1, 4, BIT_PLANE_COUNT, 8])
def test_score_equals_dot_product_of_quantized_operands(image_shape, bit_plane_count):
    layers = blend_gradients(generate_bgrd_noise(*image_shape), GRADIENT_WEIGHTS)
    binary_filter = binarize_filter(np.random.default_rng(1).normal(size=(8, 8)))
    quantum = 2 ** (8 - bit_plane_count)
    quantized_features = extract_all_window_features(layers) // quantum * quantum
    expected = np.tensordot(quantized_features, unpack_filter(binary_filter))
    assert_allclose(
        compute_filter_scores(layers, binary_filter, bit_plane_count), expected, atol=0.01
    )


def test_score_converges_to_exact_dot_product_with_basis_count():
    layers = blend_gradients(generate_bgrd_noise(20, 150), GRADIENT_WEIGHTS)
    linear_filter = np.random.default_rng(2).normal(size=(8, 8))
    exact_scores = np.tensordot(extract_all_window_features(layers), linear_filter)
    errors = []
    for basis_count in 1, 2, 4, 64:
        scores = compute_filter_scores(layers, binarize_filter(linear_filter, basis_count), 8)
        errors.append(np.std(scores - exact_scores) / exact_scores.std())
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.01


def test_score_of_saturated_window_does_not_overflow():
    layers = np.full((8, LAYER_COUNT, 8 + LANE_COUNT), 255, np.uint8)
    scores = compute_filter_scores(layers, binarize_filter(-np.ones((8, 8))), 8)
    assert scores.tolist() == [[-64 * 255]]


@pytest.mark.parametrize('variant', VARIANTS)
def test_bundled_filter_scores_correlate_with_exact_dot_product(bundled_weights, variant):
    sample = create_scene()
    frame = Frame.from_depth(sample.left, sample.depth, None)
    scene = build_scene(frame, Params(), ComputeContext())
    prior = DepthPrior(bundled_weights[HISTOGRAMS_KEY], bundled_weights[PROBABILITIES_KEY])
    image, weights = prepare_inputs(scene, prior, variant)
    layers = blend_gradients(resize_for_window_sizes(image)[32], weights)
    linear_filter = bundled_weights[FILTERS_KEY][VARIANTS.index(variant)]
    exact_scores = np.tensordot(extract_all_window_features(layers), linear_filter)
    scores = compute_filter_scores(layers, binarize_filter(linear_filter))
    correlation = np.corrcoef(exact_scores.ravel(), scores.ravel())[0, 1]
    assert correlation > 0.975
