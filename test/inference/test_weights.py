"""Weights files round-trip, and invalid files raise an error that states the cause."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stereo_proposals_ros import Params, Proposer
from stereo_proposals_ros.inference.weights import (
    BUNDLED_WEIGHTS_DIRECTORY,
    FORMAT_VERSION,
    MAX_UNCOMPRESSED_BYTES,
    read_weights,
    write_weights,
)

from support.planar_scene import CAMERA, create_scene
from support.proposal_assertions import find_best_match

RELEASE_0_1_0_DIRECTORY = Path(__file__).parents[1] / 'data/release_0_1_0'
LAYER = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def weights_path(tmp_path):
    return tmp_path / 'weights.npz'


def read_layer(weights_path):
    return read_weights(str(weights_path), 'learned', {'layer': (2, 3)})['layer']


def test_weights_round_trip_and_are_never_overwritten(weights_path):
    write_weights(weights_path, 'learned', {'layer': LAYER.astype(np.float16)})
    with pytest.raises(FileExistsError):
        write_weights(weights_path, 'learned', {'layer': -LAYER})
    assert read_layer(weights_path).dtype == np.float32
    assert_array_equal(read_layer(weights_path), LAYER)


@pytest.mark.parametrize(
    'overrides, error_pattern',
    [
        ({'format_version': None}, 'no format version'),
        ({'format_version': FORMAT_VERSION + 1}, f'format version is {FORMAT_VERSION + 1}'),
        ({'format_version': [1, 1]}, 'format version'),
        ({'method': 'depth_bing'}, 'for method depth_bing, not learned'),
        ({'layer': None}, 'no numeric array layer'),
        ({'layer': LAYER.T}, r'layer of shape \(2, 3\)'),
        ({'layer': LAYER.astype(str)}, 'no numeric array layer'),
        ({'layer': LAYER * np.nan}, 'NaN or infinity'),
        ({'layer': np.full((2, 3), 1e300)}, 'NaN or infinity'),
        ({'layer': LAYER.astype(object)}, 'pickle'),
    ],
)
def test_invalid_entries_are_rejected(weights_path, overrides, error_pattern):
    entries = {'format_version': FORMAT_VERSION, 'method': 'learned', 'layer': LAYER, **overrides}
    entries = {name: value for name, value in entries.items() if value is not None}
    np.savez(weights_path, **entries)
    with pytest.raises(ValueError, match=f'weights.npz .*{error_pattern}'):
        read_layer(weights_path)


@pytest.mark.parametrize(
    'content, error_pattern',
    [
        (None, 'cannot be read'),
        (b'', 'not a weights file'),
        (b'version https://git-lfs.github.com/spec/v1\n', 'not a weights file'),
    ],
)
def test_proposer_rejects_a_missing_or_non_npz_file(weights_path, content, error_pattern):
    if content is not None:
        weights_path.write_bytes(content)
    with pytest.raises(ValueError, match=f'weights.npz .*{error_pattern}'):
        Proposer(Params(weights=weights_path))


def test_archive_above_the_uncompressed_size_limit_is_rejected(weights_path):
    with zipfile.ZipFile(weights_path, 'w', zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr('layer.npy', bytes(MAX_UNCOMPRESSED_BYTES + 1))
    with pytest.raises(ValueError, match=f'exceeds the limit of {MAX_UNCOMPRESSED_BYTES}'):
        read_layer(weights_path)


def test_corruption_at_any_byte_is_harmless_or_rejected(weights_path):
    write_weights(weights_path, 'learned', {'layer': LAYER})
    content = weights_path.read_bytes()
    for offset in range(len(content)):
        corrupted = bytearray(content)
        corrupted[offset] ^= 0x55
        weights_path.write_bytes(corrupted)
        try:
            assert_array_equal(read_layer(weights_path), LAYER)
        except ValueError as error:
            assert str(weights_path) in str(error)


def test_truncated_file_is_rejected(weights_path):
    write_weights(weights_path, 'learned', {'layer': LAYER})
    weights_path.write_bytes(weights_path.read_bytes()[:-30])
    with pytest.raises(ValueError, match='corrupt'):
        read_layer(weights_path)


@pytest.mark.parametrize('method', ['learned', 'depth_bing'])
def test_weights_parameter_overrides_the_bundled_weights(method, weights_path):
    bundled_path = BUNDLED_WEIGHTS_DIRECTORY / f'{method}.npz'
    assert bundled_path.stat().st_size < 10**6
    with np.load(bundled_path) as archive:
        scaled = {name: array * 0.9 for name, array in archive.items() if array.dtype.kind == 'f'}
    write_weights(weights_path, method, scaled)
    frame = create_scene()

    def compute_scores(weights):
        proposer = Proposer(Params(method=method, weights=weights))
        return proposer.from_depth(frame.left, frame.depth).scores.tolist()

    default_scores = compute_scores('')
    assert compute_scores(bundled_path) == default_scores
    assert compute_scores(weights_path) != default_scores


@pytest.mark.parametrize('method', ['learned', 'depth_bing'])
def test_format_1_weights_load_and_detect_the_object(method):
    path = RELEASE_0_1_0_DIRECTORY / f'{method}.npz'
    with np.load(path) as archive:
        assert archive['format_version'] == 1
    frame = create_scene()
    proposer = Proposer(Params(method=method, weights=path, max_proposals=10))
    proposals = proposer.from_stereo(frame.left, frame.right, CAMERA)
    best_index = find_best_match(proposals, frame.box, 0.5)
    assert proposals.positions[best_index, 2] == pytest.approx(1.5, rel=0.03)
