"""Training of the depth prior and both SVM stages of `depth_bing`."""

import numpy as np
import pytest

from stereo_proposals_ros import Params, Proposer
from stereo_proposals_ros.geometry.boxes import compute_iou_matrix, convert_to_boxes
from stereo_proposals_ros.methods.depth_bing.method import VARIANTS, WEIGHT_SHAPES, DepthBingMethod
from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.training.samples import TrainingSample
from stereo_proposals_ros.training.trainer import train_method


@pytest.fixture(autouse=True)
def depth_bing_training():
    """The training module, which requires scikit-learn."""
    return pytest.importorskip('stereo_proposals_ros.training.depth_bing')


OBJECT_DISPARITY = 40


def create_sample(seed, wall_disparity=10):
    """Return a 128x96 image of a textured wall with a bright 32x24 object in front of it."""
    rng = np.random.default_rng(seed)
    image = rng.integers(60, 120, (96, 128, 3), np.uint8)
    disparity = np.full((96, 128), wall_disparity, np.float32)
    x, y = rng.integers(8, (88, 64))
    image[y : y + 24, x : x + 32] = 220
    disparity[y : y + 24, x : x + 32] = OBJECT_DISPARITY
    boxes = convert_to_boxes([x, y, x + 32, y + 24])
    return TrainingSample(image, disparity, boxes, ignore_boxes=convert_to_boxes([]))


def test_depth_prior_is_the_fraction_of_each_depth_bin_inside_boxes(depth_bing_training):
    samples = []
    for seed in range(3):
        # In front of the far wall, only the left half of the object is labeled.
        half_labeled_sample = create_sample(seed, wall_disparity=5)
        half_labeled_sample.boxes[0, 2] -= 16
        samples += [half_labeled_sample, create_sample(seed, wall_disparity=20)]
    prior = depth_bing_training.fit_depth_prior(samples, seed=0)
    for wall_disparity, labeled_fraction in (5, 0.5), (20, 1.0):
        wall_bin = int(255 * wall_disparity / OBJECT_DISPARITY) // 8
        cluster_index = prior.histograms[:, wall_bin].argmax()
        assert prior.histograms[cluster_index, wall_bin] == pytest.approx(15 / 16, abs=0.01)
        probabilities = prior.probabilities[cluster_index, [wall_bin, -1]]
        assert probabilities == pytest.approx([0, labeled_fraction], abs=0.04)


def test_every_variant_ranks_the_object_first(depth_bing_training):
    arrays = depth_bing_training.train_weights([create_sample(seed) for seed in range(40)], seed=0)
    assert {key: array.shape for key, array in arrays.items()} == WEIGHT_SHAPES
    for variant in VARIANTS:
        method = DepthBingMethod(arrays, variant)
        for test_sample in map(create_sample, range(50, 54)):
            ranking = method.generate_proposals(test_sample.create_scene(ComputeContext())).ranking
            assert compute_iou_matrix(test_sample.boxes, ranking.boxes[:1]) >= 0.5
            assert ranking.scores[0] > 0.5 > ranking.scores[10]


def test_training_on_one_sample_is_finite_and_deterministic(depth_bing_training):
    arrays = depth_bing_training.train_weights([create_sample(0)], seed=5)
    repeated_arrays = depth_bing_training.train_weights([create_sample(0)], seed=5)
    for key in WEIGHT_SHAPES:
        assert np.isfinite(arrays[key]).all()
        np.testing.assert_array_equal(arrays[key], repeated_arrays[key])


def test_training_rejects_objects_smaller_than_every_window(depth_bing_training):
    sample = create_sample(0)._replace(boxes=convert_to_boxes([5, 5, 8, 8]))
    with pytest.raises(ValueError, match='not enough training data: got 0 positive'):
        depth_bing_training.train_weights([sample], seed=0)


def test_proposer_uses_the_trained_weights(tmp_path):
    weights_path = tmp_path / 'trained.npz'
    train_method(weights_path, 'depth_bing', scene_count=3)
    sample = create_sample(0)
    depth = 1 / sample.disparity
    proposer = Proposer(Params(method='depth_bing', weights=weights_path))
    proposals = proposer.from_depth(sample.image, depth)
    bundled_proposals = Proposer(Params(method='depth_bing')).from_depth(sample.image, depth)
    assert len(proposals) == len(bundled_proposals) == 100
    assert not np.array_equal(proposals.scores, bundled_proposals.scores)
