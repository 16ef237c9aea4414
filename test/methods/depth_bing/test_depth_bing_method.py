"""The depth_bing method and its baseline variants, from images to ranked boxes."""

import numpy as np
import pytest
from color_bing import ColorBingDetector
from numpy.testing import assert_array_equal

from stereo_proposals_ros import Params, Proposer
from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.core.preprocessing import build_scene
from stereo_proposals_ros.datasets.kitti import Dataset
from stereo_proposals_ros.geometry.boxes import compute_iou_matrix
from stereo_proposals_ros.methods.depth_bing.method import VARIANTS, DepthBingMethod
from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.training.samples import convert_dataset_sample

from support.planar_scene import CAMERA, create_scene

PARAMS = Params(method='depth_bing')


@pytest.mark.parametrize('variant', VARIANTS)
def test_variant_depends_only_on_its_input_channels(bundled_weights, variant):
    def compute_scores(image, depth):
        scene = build_scene(Frame.from_depth(image, depth, None), Params(), ComputeContext())
        return DepthBingMethod(bundled_weights, variant).generate_proposals(scene).ranking.scores

    original, shifted = create_scene(), create_scene(3)
    scores = compute_scores(original.left, original.depth)
    is_color_ignored = np.array_equal(scores, compute_scores(shifted.left, original.depth))
    is_depth_ignored = np.array_equal(scores, compute_scores(original.left, shifted.depth))
    assert is_color_ignored == (variant == 'depth')
    assert is_depth_ignored == (variant == 'color')


@pytest.mark.parametrize('input_type', ['stereo', 'depth'])
def test_object_is_among_top_five_proposals(input_type):
    frame = create_scene()
    if input_type == 'stereo':
        proposals = Proposer(PARAMS).from_stereo(frame.left, frame.right, CAMERA)
    else:
        proposals = Proposer(PARAMS).from_depth(frame.left, frame.depth, CAMERA)
    ious = compute_iou_matrix(frame.box, proposals.boxes[:5])[0]
    assert ious.max() >= 0.65
    assert proposals.positions[ious.argmax(), 2] == pytest.approx(1.5, rel=0.02)
    assert (np.diff(proposals.scores) <= 0).all()
    assert 0 <= proposals.scores[-1] < proposals.scores[0] <= 1


def test_ranking_is_independent_of_threads_and_max_proposals():
    def compute_boxes(thread_count, max_proposals):
        params = Params(method='depth_bing', threads=thread_count, max_proposals=max_proposals)
        frame = create_scene()
        return Proposer(params).from_stereo(frame.left, frame.right).boxes

    boxes = compute_boxes(thread_count=4, max_proposals=1000)
    assert len(boxes) == 1000
    assert_array_equal(compute_boxes(thread_count=1, max_proposals=100), boxes[:100])


@pytest.mark.parametrize('shape', [(16, 16), (16, 3000), (3000, 16), (17, 33)])
def test_boxes_are_inside_image_of_any_shape(shape, rng):
    image = rng.integers(0, 256, shape, np.uint8)
    boxes = Proposer(PARAMS).from_depth(image, np.zeros(shape, np.float32)).boxes
    assert len(boxes) > 0
    assert (boxes >= 0).all()
    assert (boxes[:, 2:] <= shape[::-1]).all()


def test_uniform_frame_gives_no_proposals():
    image = np.full((120, 160), 128, np.uint8)
    assert len(Proposer(PARAMS).from_depth(image, np.ones(image.shape, np.float32))) == 0


def test_color_bing_detector_proposes_and_scores_in_input_pixels():
    object_box = [500, 200, 680, 330]
    background_box = [100, 200, 280, 330]
    image = np.full((600, 800, 3), 60, np.uint8)
    image[200:330, 500:680] = 40, 200, 220
    detector = ColorBingDetector()
    boxes, scores = detector.propose(image)
    assert compute_iou_matrix(object_box, boxes[:5]).max() >= 0.68
    assert detector.score(image, boxes[:1]) == pytest.approx(scores[:1])
    object_score, background_score = detector.score(image, np.array([object_box, background_box]))
    assert object_score > 15 * background_score


@pytest.mark.parametrize(
    'dataset_name, min_adaptive_recall, min_color_recall',
    [('street', 0.39, 0.25), ('tabletop', 0.93, 0.76)],
)
def test_depth_improves_recall_on_real_frames(
    data_directory, bundled_weights, dataset_name, min_adaptive_recall, min_color_recall
):
    matched_masks = {'adaptive': [], 'color': []}
    for dataset_sample in list(Dataset(data_directory / dataset_name))[::2]:
        sample = convert_dataset_sample(dataset_sample, ComputeContext())
        for variant, matched_mask in matched_masks.items():
            method = DepthBingMethod(bundled_weights, variant)
            ranking = method.generate_proposals(sample.create_scene(ComputeContext())).ranking
            ious = compute_iou_matrix(sample.boxes, ranking.boxes[:100])
            matched_mask.extend(ious.max(axis=1) >= 0.5)
    adaptive_recall, color_recall = (np.mean(mask) for mask in matched_masks.values())
    assert adaptive_recall >= min_adaptive_recall
    assert color_recall >= min_color_recall
    assert adaptive_recall > color_recall
