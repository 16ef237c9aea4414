"""Window features against direct implementations of the equations of Xu et al."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stereo_proposals_ros.methods.depth_bing.binary_filter import BIT_PLANE_COUNT
from stereo_proposals_ros.methods.depth_bing.features import (
    BORDER_LAYER,
    BORDER_MASK,
    COLOR_WEIGHTS,
    DEPTH_CHANNEL,
    DEPTH_GRADIENT_GAIN,
    INTERIOR_LAYER,
    blend_gradients,
    compute_normed_gradient,
    compute_suppression_weights,
)

from support.method_inputs import (
    GRADIENT_WEIGHTS,
    extract_all_window_features,
    generate_bgrd_noise,
)


def compute_reference_gradient(image):
    padded = np.pad(image.astype(int), ((1, 1), (1, 1), (0, 0)), 'edge')
    gradient_x = padded[1:-1, 2:] - padded[1:-1, :-2]
    gradient_y = padded[2:, 1:-1] - padded[:-2, 1:-1]
    return np.minimum(abs(gradient_x) + abs(gradient_y), 255)


def compute_reference_features(image, x, y, suppression_weights):
    """Return the features of the window at (x, y), and whether it is suppressed."""
    window = np.s_[y : y + 8, x : x + 8]
    gradients = compute_reference_gradient(image)[window]
    is_suppressed = (gradients[..., DEPTH_CHANNEL] > 7).sum() > 0.5 * 32
    color_weights = suppression_weights if is_suppressed else 1
    depth_weights = GRADIENT_WEIGHTS.depth[image[window][..., DEPTH_CHANNEL]]
    color = gradients[..., :DEPTH_CHANNEL].max(axis=2)
    depth = np.minimum(DEPTH_GRADIENT_GAIN * gradients[..., DEPTH_CHANNEL], 255)
    features = (depth_weights * depth + color_weights * color) / (depth_weights + color_weights)
    return features, is_suppressed


def test_normed_gradient_matches_reference_and_saturates(rng):
    image = rng.integers(0, 256, (9, 13, 4), np.uint8)
    expected = compute_reference_gradient(image)
    assert (expected == 255).any()
    assert_array_equal(compute_normed_gradient(image), expected)


def test_suppression_is_gaussian_with_sigma_of_half_window():
    weights = compute_suppression_weights()
    assert weights[3, 4] == pytest.approx(1 - 0.75 * np.exp(-0.5 / 32))
    assert weights[0, 7] == pytest.approx(1 - 0.75 * np.exp(-24.5 / 32))


def test_features_match_reference_with_and_without_suppression():
    image = generate_bgrd_noise(12, 70)
    features = extract_all_window_features(blend_gradients(image, GRADIENT_WEIGHTS))
    two_level_weights = np.where(
        BORDER_MASK, COLOR_WEIGHTS[BORDER_LAYER], COLOR_WEIGHTS[INTERIOR_LAYER]
    )
    suppression_states = set()
    approximation_errors = []
    for y, x in np.ndindex(features.shape[:2]):
        expected, is_suppressed = compute_reference_features(image, x, y, two_level_weights)
        assert_allclose(features[y, x], expected, atol=0.501)
        suppression_states.add(is_suppressed)
        if is_suppressed:
            exact, _ = compute_reference_features(image, x, y, compute_suppression_weights())
            approximation_errors.append(features[y, x] - exact)
    assert suppression_states == {False, True}
    # Two levels instead of the full Gaussian cause less error than the truncation to bit planes.
    mean_truncation_error = 2 ** (8 - BIT_PLANE_COUNT) / 2
    assert np.abs(approximation_errors).mean() < mean_truncation_error
