"""Seeded property tests: any size, memory layout, content and parameters give a valid result."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from stereo_proposals_ros import Camera, Params, Proposer, compute_disparity
from stereo_proposals_ros.imaging.validation import MIN_SIDE_PX
from stereo_proposals_ros.parameters.pipeline import MAX_SIDE_PX, METHODS

from support.planar_scene import HEIGHT, OBJECT_DEPTH_M, WIDTH, create_scene
from support.proposal_assertions import ROW_SHAPES, assert_valid_proposals, find_best_match

pytestmark = pytest.mark.filterwarnings('error::RuntimeWarning')
deterministic_settings = settings(max_examples=40, derandomize=True, deadline=None, database=None)

# Each function returns an array with the same values in another memory layout.
LAYOUT_CONVERTERS = {
    'row-major': np.asarray,
    'column-major': np.asfortranarray,
    'padded rows': lambda array: np.hstack([array, array])[:, : array.shape[1]],
    'strided': lambda array: array.repeat(2, axis=-1)[..., ::2],
    'negative strides': lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
    'read-only': lambda array: np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape),
    'big-endian': lambda array: array.astype(array.dtype.newbyteorder('>')),
}
EXTREME_DEPTHS = [np.nan, np.inf, -np.inf, 0, -1, 1e-40, 2e-6, 9e5, 3e38]


def create_frame(height, width, content='scene', is_gray=False, extreme_fraction=0.0, seed=0):
    """Return left, right and depth, with `extreme_fraction` of the depth from EXTREME_DEPTHS."""
    rng = np.random.default_rng(seed)
    scene = create_scene(seed % 10)
    left, right, depth = (
        cv2.resize(image, (width, height), interpolation=cv2.INTER_NEAREST)
        for image in (scene.left, scene.right, scene.depth)
    )
    if content == 'noise':
        left, right = rng.integers(0, 256, (2, *left.shape), np.uint8)
        depth = np.exp(5 * rng.standard_normal(depth.shape, np.float32))
    elif content == 'stripes':
        stripe_width = 1 + seed % 5
        left[:] = right[:] = 255 * (np.arange(width)[:, None] // stripe_width % 2)
    elif content == 'small patch':
        patch_mask = np.outer(*(np.abs(np.arange(n) - rng.integers(n)) < 2 for n in depth.shape))
        for image in left, right, depth:
            image[~patch_mask] = 0
    elif content == 'border':
        for image in left, right, depth:
            image[: height // 4] = image[:, -width // 5 :] = 0
    extreme_mask = rng.random(depth.shape) < extreme_fraction
    depth[extreme_mask] = rng.choice(rng.choice(EXTREME_DEPTHS, 3), extreme_mask.sum())
    if is_gray:
        left, right = left[..., 1].copy(), right[..., 1].copy()
    return left, right, depth


@st.composite
def generate_parameter_overrides(draw):
    """Draw values for up to three numeric parameters, anywhere in their declared ranges."""
    numeric_specs = [spec for spec in Params.get_specs() if spec.value_type in (int, float)]
    overrides = {}
    for spec in draw(st.lists(st.sampled_from(numeric_specs), max_size=3)):
        create_strategy = st.integers if spec.value_type is int else st.floats
        overrides[spec.name] = draw(create_strategy(spec.minimum, spec.maximum))
    if overrides.get('max_range', np.inf) <= overrides.get('min_range', 0):
        del overrides['max_range']
    return overrides


side_lengths = st.integers(MIN_SIDE_PX, 40) | st.integers(MIN_SIDE_PX, 300)
layouts = st.sampled_from(list(LAYOUT_CONVERTERS))
cameras = st.none() | st.builds(
    Camera,
    fx=st.floats(1, 1e5),
    fy=st.floats(1, 1e5),
    cx=st.floats(-1e4, 1e4),
    cy=st.floats(-1e4, 1e4),
    baseline=st.none() | st.floats(1e-3, 10),
    disparity_offset=st.just(0) | st.floats(-300, 300),
)
frames = st.builds(
    create_frame,
    height=side_lengths,
    width=side_lengths,
    content=st.sampled_from(['scene', 'noise', 'stripes', 'small patch', 'border']),
    is_gray=st.booleans(),
    extreme_fraction=st.sampled_from([0, 0.1, 0.9, 1]),
    seed=st.integers(0, 999),
)


@pytest.mark.parametrize('method_name', METHODS)
@deterministic_settings
@given(frames, st.booleans(), layouts, cameras, generate_parameter_overrides())
def test_result_is_valid_and_independent_of_memory_layout(
    method_name, frame, use_depth, layout, camera, overrides
):
    left, right, depth = frame
    proposer = Proposer(Params(method=method_name, **overrides))
    propose_boxes = proposer.from_depth if use_depth else proposer.from_stereo
    images = left, depth if use_depth else right
    converted_images = [LAYOUT_CONVERTERS[layout](image.copy()) for image in images]

    proposals = propose_boxes(*converted_images, camera)
    for converted, original in zip(converted_images, images, strict=True):
        assert_array_equal(converted, original, 'the input was modified')
    assert_valid_proposals(proposals, *depth.shape)
    assert len(proposals) <= proposer.params.max_proposals
    expected = propose_boxes(*images, camera)
    for name in ROW_SHAPES:
        assert_array_equal(getattr(proposals, name), getattr(expected, name), name)


@deterministic_settings
@given(frames, layouts, st.integers(1, 400), st.integers(-400, 400))
def test_disparity_is_within_search_range(frame, layout, disparity_count, min_disparity):
    left, right, depth = frame
    converted_pair = map(LAYOUT_CONVERTERS[layout], (left, right))
    disparity = compute_disparity(*converted_pair, disparity_count, min_disparity)
    assert disparity.shape == depth.shape
    max_disparity = min_disparity + disparity_count - 1
    assert not (disparity < min_disparity - 1e-3).any()
    assert not (disparity > max_disparity + 1e-3).any()
    expected = compute_disparity(left, right, disparity_count, min_disparity, threads=1)
    assert_array_equal(disparity, expected)


@pytest.mark.parametrize(
    'height, width',
    [
        (MIN_SIDE_PX, MIN_SIDE_PX),
        (MIN_SIDE_PX, MAX_SIDE_PX),
        (MAX_SIDE_PX, MIN_SIDE_PX + 1),
        (31, MAX_SIDE_PX),
        (473, 475),
        (1081, 1919),
    ],
)
def test_extreme_image_size_gives_valid_result(method, height, width):
    left, right, depth = create_frame(height, width, extreme_fraction=0.05)
    proposer = Proposer(Params(method=method, disparity_range=16, max_proposals=1000))
    camera = Camera(500, 500, width / 2, height / 2, 0.1)
    assert_valid_proposals(proposer.from_stereo(left, right, camera), height, width)
    assert_valid_proposals(proposer.from_depth(left, depth, camera), height, width)


@pytest.mark.parametrize('height, width', [(473, 475), (1081, 1919)])
def test_object_is_localized_at_odd_image_size(method, height, width):
    left, _, depth = create_frame(height, width)
    camera = Camera(500, 500, width / 2, height / 2)
    proposals = Proposer(Params(method=method, max_proposals=10)).from_depth(left, depth, camera)
    object_box = create_scene().box * np.tile([width / WIDTH, height / HEIGHT], 2)
    index = find_best_match(proposals, object_box, 0.5)
    assert proposals.positions[index, 2] == pytest.approx(OBJECT_DEPTH_M)
