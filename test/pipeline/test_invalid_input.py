"""Invalid input raises a ValueError whose message states the cause."""

from dataclasses import FrozenInstanceError
from pathlib import Path

import numpy as np
import pytest

from stereo_proposals_ros import Camera, Params, Proposer, compute_disparity
from stereo_proposals_ros.parameters.pipeline import MAX_DISPARITY_RANGE, MAX_SIDE_PX

from support.planar_scene import create_scene
from support.proposal_assertions import assert_proposals_equal

VALID_IMAGE = np.zeros((20, 30), np.uint8)


def create_broadcast_image(*shape):
    """Return an image of `shape` with zero strides, which allocates no memory unless copied."""
    return np.broadcast_to(np.uint8(0), shape)


@pytest.mark.parametrize(
    'image, message',
    [
        (None, 'NumPy array, not NoneType'),
        (VALID_IMAGE.tolist(), 'NumPy array, not list'),
        ('left.png', 'NumPy array, not str'),
        (VALID_IMAGE.astype(np.float32), 'uint8, not float32'),
        (VALID_IMAGE.astype(np.uint16), 'uint8, not uint16'),
        (VALID_IMAGE > 0, 'uint8, not bool'),
        (create_broadcast_image(), 'grayscale .* or BGR'),
        (create_broadcast_image(600), 'grayscale .* or BGR'),
        (create_broadcast_image(20, 30, 4), r'BGR .* not \(20, 30, 4\)'),
        (create_broadcast_image(3, 20, 30), 'grayscale .* or BGR'),
        (create_broadcast_image(1, 20, 30, 3), 'grayscale .* or BGR'),
        (create_broadcast_image(0, 0), '0x0 .* at least 16'),
        (create_broadcast_image(15, 30), '30x15 .* at least 16'),
        (create_broadcast_image(20, MAX_SIDE_PX + 1), 'limits'),
        (create_broadcast_image(9000, 9000), '9000x9000 .* limits'),
    ],
    ids=lambda value: value if isinstance(value, str) else '',
)
def test_invalid_image_is_rejected(image, message):
    for function in Proposer().from_stereo, compute_disparity:
        with pytest.raises(ValueError, match=f'left image.*{message}'):
            function(image, VALID_IMAGE)
        with pytest.raises(ValueError, match=f'right image.*{message}'):
            function(VALID_IMAGE, image)
    with pytest.raises(ValueError, match=message):
        Proposer().from_depth(image, VALID_IMAGE.astype(float))


def test_pair_with_different_sizes_is_rejected():
    for function in Proposer().from_stereo, compute_disparity:
        with pytest.raises(ValueError, match='differ in size.* 30x20 .* 31x20'):
            function(VALID_IMAGE, create_broadcast_image(20, 31))


@pytest.mark.parametrize(
    'depth, message',
    [
        (None, 'NumPy array'),
        (VALID_IMAGE.astype(np.uint16), 'meters, not uint16; divide millimeters'),
        (np.ones((20, 30, 3)), 'shape'),
        (np.ones(600), 'shape'),
        (np.ones((30, 20)), '30x20 .* 20x30'),
    ],
    ids=lambda value: value if isinstance(value, str) else '',
)
def test_invalid_depth_is_rejected(depth, message):
    with pytest.raises(ValueError, match=message):
        Proposer().from_depth(VALID_IMAGE, depth)


@pytest.mark.parametrize(
    'overrides',
    [
        {'fx': 0},
        {'fy': -1},
        {'cx': np.nan},
        {'cy': '3'},
        {'baseline': 0},
        {'baseline': -0.1},
        {'baseline': np.inf},
        {'disparity_offset': None},
    ],
    ids=str,
)
def test_invalid_camera_field_is_rejected(overrides):
    (field_name,) = overrides
    with pytest.raises(ValueError, match=f'Camera {field_name} must be'):
        Camera(**{'fx': 9, 'fy': 9, 'cx': 0, 'cy': 0, **overrides})


def test_camera_of_wrong_type_is_rejected():
    with pytest.raises(ValueError, match='must be a Camera or None, not ndarray'):
        Proposer().from_stereo(VALID_IMAGE, VALID_IMAGE, np.eye(3))


@pytest.mark.parametrize('params', ['classic', {'method': 'classic'}, {}])
def test_params_of_wrong_type_are_rejected(params):
    with pytest.raises(ValueError, match='must be a Params'):
        Proposer(params)


@pytest.mark.parametrize(
    'spec',
    [spec for spec in Params.get_specs() if spec.value_type in (int, float)],
    ids=lambda spec: spec.name,
)
def test_numeric_parameter_accepts_only_its_declared_range(spec):
    for value in spec.minimum, spec.maximum:
        assert getattr(Params(**{spec.name: value}), spec.name) == value
    for value in spec.minimum - 1, spec.maximum + 1, np.nan, np.inf, '1', True, None:
        with pytest.raises(ValueError, match=f'^{spec.name} must be'):
            Params(**{spec.name: value})


@pytest.mark.parametrize(
    'params, message',
    [
        ({'method': 'Learned'}, 'method must be one of learned, classic'),
        ({'max_proposals': 2.5}, 'max_proposals must be an integer'),
        ({'ignore_mask': VALID_IMAGE}, 'ignore_mask must be a string'),
        ({'min_range': 3, 'max_range': 2}, 'max_range .* above min_range'),
        ({'method': 'classic', 'weights': 'w.npz'}, 'classic method has no weights'),
    ],
)
def test_invalid_parameter_is_rejected(params, message):
    with pytest.raises(ValueError, match=message):
        Proposer(Params(**params))


def test_parameters_are_converted_to_builtin_types_and_frozen():
    params = Params(max_proposals=np.int64(5), min_range=2, weights=Path('w.npz'))
    values = params.max_proposals, params.min_range, params.weights
    assert repr(values) == "(5, 2.0, 'w.npz')"
    with pytest.raises(FrozenInstanceError):
        params.threads = 0


@pytest.mark.parametrize(
    'name, value',
    [('disparity_range', -1), ('disparity_range', 64.5), ('min_disparity', 10**6), ('threads', 0)],
)
def test_compute_disparity_rejects_invalid_parameter(name, value):
    with pytest.raises(ValueError, match=f'{name} must be'):
        compute_disparity(VALID_IMAGE, VALID_IMAGE, **{name: value})


def test_oversized_search_is_rejected_and_proposer_remains_usable():
    proposer = Proposer(Params(disparity_range=MAX_DISPARITY_RANGE))
    scene = create_scene()
    expected = proposer.from_stereo(scene.left, scene.right)
    wide_image = create_broadcast_image(16, MAX_SIDE_PX)
    with pytest.raises(ValueError, match='disparity_range .* too large'):
        proposer.from_stereo(wide_image, wide_image)
    assert_proposals_equal(proposer.from_stereo(scene.left, scene.right), expected)
