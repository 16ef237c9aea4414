"""End-to-end training of the `learned` method on a few frames."""

from importlib.util import find_spec

import pytest

from stereo_proposals_ros import Params, Proposer
from stereo_proposals_ros.training.trainer import train_method

from support.planar_scene import create_scene
from support.proposal_assertions import assert_valid_proposals, find_best_match

pytestmark = pytest.mark.skipif(not find_spec('torch'), reason='torch is not installed')


def test_weights_trained_on_synthetic_scenes_load_and_run(tmp_path):
    weights_path = tmp_path / 'trained.npz'
    train_method(weights_path, scene_count=4)
    scene = create_scene()
    proposals = Proposer(Params(weights=weights_path)).from_stereo(scene.left, scene.right)
    bundled_proposals = Proposer(Params()).from_stereo(scene.left, scene.right)
    assert_valid_proposals(proposals, *scene.depth.shape)
    assert len(proposals) > 0
    assert proposals.scores.tolist() != bundled_proposals.scores.tolist()


def test_fine_tuned_weights_detect_the_object_in_an_unseen_frame(dataset_directory):
    weights_path = dataset_directory / 'trained.npz'
    train_method(weights_path, dataset_directory=dataset_directory)
    proposer = Proposer(Params(weights=weights_path, max_proposals=10))
    scene = create_scene(4)
    find_best_match(proposer.from_stereo(scene.left, scene.right), scene.box, min_iou=0.5)
