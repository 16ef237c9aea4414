"""The public API on the planar scene: localization, output filters and determinism."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stereo_proposals_ros import Camera, Params, Proposer
from stereo_proposals_ros.geometry.boxes import compute_iou_matrix
from stereo_proposals_ros.parameters.pipeline import MAX_PROPOSALS

from support.planar_scene import (
    CAMERA,
    HEIGHT,
    OBJECT_DEPTH_M,
    OBJECT_DISPARITY,
    OBJECT_HEIGHT,
    OBJECT_WIDTH,
    WALL_DEPTH_M,
    WALL_DISPARITY,
    WIDTH,
    convert_to_gray,
    create_scene,
)
from support.proposal_assertions import (
    assert_proposals_equal,
    assert_valid_proposals,
    find_best_match,
)

PIXELS_PER_METER = CAMERA.fx / OBJECT_DEPTH_M  # on the object
OBJECT_SIZE_M = OBJECT_WIDTH / PIXELS_PER_METER, OBJECT_HEIGHT / PIXELS_PER_METER


def propose_from_stereo(scene=None, camera=CAMERA, **params):
    scene = scene or create_scene()
    return Proposer(Params(**params)).from_stereo(scene.left, scene.right, camera)


def upsample_image(image, factor):
    return image.repeat(factor, axis=0).repeat(factor, axis=1)


def compute_object_position(scene):
    """Return the center of the object in meters."""
    x, y = (scene.box[:2] + scene.box[2:] - (WIDTH, HEIGHT)) / 2
    return x / PIXELS_PER_METER, y / PIXELS_PER_METER, OBJECT_DEPTH_M


def assert_object_ranked_first(proposals, scene, min_iou=0.5, scale=1):
    assert compute_iou_matrix(proposals.boxes[0], scene.box * scale).item() > min_iou


def assert_object_localized(proposals, scene, scale=1):
    assert_object_ranked_first(proposals, scene, scale=scale)
    index = find_best_match(proposals, scene.box * scale)
    assert proposals.positions[index] == pytest.approx(compute_object_position(scene), abs=0.04)
    assert proposals.sizes[index, :2] == pytest.approx(OBJECT_SIZE_M, rel=0.15)
    assert proposals.sizes[index, 2] < 0.1


@pytest.mark.parametrize('convert_image', [np.asarray, convert_to_gray], ids=['bgr', 'gray'])
def test_method_ranks_object_first_and_localizes_it(method, convert_image):
    scene = create_scene()
    proposer = Proposer(Params(method=method, max_proposals=1000))
    left, right = convert_image(scene.left), convert_image(scene.right)
    for proposals in (
        proposer.from_stereo(left, right, CAMERA),
        proposer.from_depth(left, scene.depth, replace(CAMERA, baseline=None)),
    ):
        assert_valid_proposals(proposals, HEIGHT, WIDTH)
        assert_object_ranked_first(proposals, scene)
        assert proposals.positions[0] == pytest.approx(compute_object_position(scene), abs=0.1)
        assert proposals.positions[0, 2] == pytest.approx(OBJECT_DEPTH_M, abs=0.01)


def test_default_parameters_rank_object_first():
    scene = create_scene()
    proposals = Proposer().from_stereo(scene.left, scene.right)
    assert len(proposals) <= 100
    assert_object_ranked_first(proposals, scene, min_iou=0.7)


@pytest.mark.parametrize('scale', [1, 2, 3])
@pytest.mark.parametrize('offset', [0, 7])
def test_localization_is_independent_of_input_resolution(scale, offset):
    scene = create_scene(9, offset)
    left, right, depth = (
        upsample_image(image, scale) for image in (scene.left, scene.right, scene.depth)
    )
    camera = Camera(
        fx=CAMERA.fx * scale,
        fy=CAMERA.fy * scale,
        cx=WIDTH / 2 * scale - 0.5,
        cy=HEIGHT / 2 * scale - 0.5,
        baseline=CAMERA.baseline,
        disparity_offset=offset * scale,
    )
    for proposals in (
        Proposer().from_stereo(left, right, camera),
        Proposer().from_depth(left, depth, camera),
    ):
        assert_object_localized(proposals, scene, scale)
        depths = np.nanquantile(proposals.depth(), [0.03, 0.5])
        assert depths == pytest.approx([OBJECT_DEPTH_M, WALL_DEPTH_M], rel=0.02)


def test_position_and_size_are_the_back_projected_box():
    scene = create_scene()
    camera = Camera(fx=400, fy=200, cx=99.5, cy=29.5)
    proposals = Proposer().from_depth(scene.left, scene.depth, camera)
    depths = proposals.positions[:, 2:]
    assert depths[0, 0] == pytest.approx(OBJECT_DEPTH_M)
    boxes_m = (proposals.boxes - (100, 30, 100, 30)) / (400, 200, 400, 200) * depths
    top_left, bottom_right = boxes_m[:, :2], boxes_m[:, 2:]
    assert_allclose(proposals.positions[:, :2], (top_left + bottom_right) / 2, atol=1e-5)
    assert_allclose(proposals.sizes[:, :2], bottom_right - top_left, atol=1e-5)


@pytest.mark.parametrize(
    'offset, params',
    [
        (-30, {'min_disparity': -32}),
        (0, {'min_disparity': -16}),
        (0, {'min_disparity': 3}),
        (30, {'min_disparity': 30, 'disparity_range': 32}),
        (-12, {}),
        (-30, {}),
    ],
)
def test_localization_is_independent_of_search_range_and_disparity_offset(offset, params):
    scene = create_scene(0, offset)
    proposals = propose_from_stereo(scene, replace(CAMERA, disparity_offset=offset), **params)
    assert np.nanmedian(proposals.depth()) == pytest.approx(WALL_DEPTH_M, rel=0.03)
    assert_object_localized(proposals, scene)


def test_uncalibrated_converging_cameras_use_min_disparity_as_infinity(method):
    offset, min_disparity = -30, -32
    assert min_disparity < WALL_DISPARITY + offset < OBJECT_DISPARITY + offset < 0
    scene = create_scene(0, offset)
    proposals = propose_from_stereo(scene, None, method=method, min_disparity=min_disparity)

    # The learned method finds the object by its color even with a wrong disparity map, so the map
    # is compared with the ground truth.
    true_disparity = np.where(scene.depth == OBJECT_DEPTH_M, OBJECT_DISPARITY, WALL_DISPARITY)
    is_correct = np.abs(proposals.disparity - (true_disparity + offset - min_disparity)) <= 0.5
    x1, y1, x2, y2 = scene.box
    assert is_correct[y1 + 5 : y2 - 5, x1 + 5 : x2 - 5].mean() > 0.97
    assert is_correct.mean() > 0.87
    assert_object_ranked_first(proposals, scene, min_iou=0.6 if method == 'depth_bing' else 0.7)
    assert np.isnan(proposals.positions).all()


@pytest.mark.parametrize(
    'camera', [None, replace(CAMERA, baseline=None)], ids=['no camera', 'no baseline']
)
def test_missing_calibration_gives_same_boxes_without_positions(method, camera):
    proposals = propose_from_stereo(camera=camera, method=method)
    assert_object_ranked_first(proposals, create_scene())
    assert_array_equal(proposals.boxes, propose_from_stereo(method=method).boxes)
    assert np.isnan(proposals.positions).all()
    assert np.isnan(proposals.sizes).all()
    assert proposals.depth() is None


def test_boxes_are_independent_of_depth_scale(method):
    scene = create_scene()
    proposer = Proposer(Params(method=method))
    original = proposer.from_depth(scene.left, scene.depth, CAMERA)
    scaled = proposer.from_depth(scene.left, scene.depth / 64, CAMERA)
    assert_array_equal(scaled.boxes, original.boxes)
    assert scaled.positions[0, 2] == pytest.approx(OBJECT_DEPTH_M / 64)
    assert_allclose(64 * scaled.positions, original.positions, atol=1e-4)


@pytest.mark.parametrize('invalid_value', [0, -2, np.inf, -np.inf])
def test_invalid_depth_values_are_equivalent_to_nan(invalid_value):
    scene = create_scene()
    invalid_columns = np.arange(WIDTH) % 40 < 9
    actual, expected = (
        Proposer().from_depth(scene.left, np.where(invalid_columns, value, scene.depth), CAMERA)
        for value in (invalid_value, np.nan)
    )
    assert_proposals_equal(actual, expected)
    assert (np.isnan(actual.disparity) == invalid_columns).all()


@pytest.mark.parametrize('intensity', [0, 128, 255])
def test_blank_frame_gives_no_proposals_and_no_valid_disparity(method, intensity):
    shape = 60, 80
    image = np.full((*shape, 3), intensity, np.uint8)
    proposer = Proposer(Params(method=method))
    for proposals in (
        proposer.from_stereo(image, image, CAMERA),
        proposer.from_depth(image, np.zeros(shape), CAMERA),
    ):
        assert_valid_proposals(proposals, *shape)
        assert len(proposals) == 0
        assert proposals.disparity.shape == proposals.depth().shape == shape
        assert np.isnan(proposals.disparity).all()
        assert np.isnan(proposals.depth()).all()


@pytest.mark.parametrize(
    'overrides',
    [
        {'max_proposals': 1},
        {'max_proposals': 100},
        {'min_score': 0.01},
        {'min_score': 0.3},
        {'min_score': 1.0},
        {'min_box_size': 50},
        {'min_box_size': 50, 'max_proposals': 5},
        {'min_range': 3.0},
        {'max_range': 3.0, 'max_proposals': 7},
        {'min_range': 6.1, 'max_range': 6.4},
    ],
    ids=str,
)
def test_filters_select_rows_of_the_unfiltered_result(method, overrides):
    scene = create_scene()
    left, depth = upsample_image(scene.left, 2), upsample_image(scene.depth, 2)
    depth[:200] = np.nan
    camera = Camera(fx=600, fy=600, cx=319.5, cy=239.5)
    unfiltered_params = Params(method=method, max_proposals=MAX_PROPOSALS)
    params = replace(unfiltered_params, **overrides)
    unfiltered = Proposer(unfiltered_params).from_depth(left, depth, camera)
    filtered = Proposer(params).from_depth(left, depth, camera)

    ranges_m = np.linalg.norm(unfiltered.positions, axis=1)
    is_in_range = (params.min_range <= ranges_m) & (ranges_m <= (params.max_range or np.inf))
    box_sizes = unfiltered.boxes[:, 2:] - unfiltered.boxes[:, :2]
    keep_mask = (
        (is_in_range | np.isnan(ranges_m))
        & (unfiltered.scores.astype(float) >= params.min_score)
        & (box_sizes.min(axis=1) >= params.min_box_size)
    )
    assert_proposals_equal(filtered, unfiltered, np.flatnonzero(keep_mask)[: params.max_proposals])


def test_max_proposals_only_truncates_the_ranking(method):
    top_100 = propose_from_stereo(method=method)
    top_1000 = propose_from_stereo(method=method, max_proposals=1000)
    assert_proposals_equal(top_100, top_1000, slice(100))


@pytest.mark.parametrize('thread_count', [2, 3, 64])
def test_result_is_independent_of_thread_count(method, thread_count):
    expected = propose_from_stereo(method=method, threads=1)
    assert_proposals_equal(propose_from_stereo(method=method, threads=thread_count), expected)


def test_result_is_independent_of_other_frames(method, rng):
    scene = create_scene()
    proposer = Proposer(Params(method=method))
    before = proposer.from_stereo(scene.left, scene.right, CAMERA)
    pending_analysis = proposer.analyse_stereo(scene.left, scene.right, CAMERA)
    for shape in (300, 410), (17, 33), (HEIGHT, WIDTH):
        noise = rng.integers(0, 256, (2, *shape), np.uint8)
        proposer.from_stereo(*noise)
        proposer.from_depth(noise[0], noise[1] / 9)
    expected = propose_from_stereo(method=method)
    deferred = pending_analysis.proposals()
    after = proposer.from_stereo(scene.left, scene.right, CAMERA)
    for proposals in before, deferred, after:
        assert_proposals_equal(proposals, expected)
        assert_array_equal(proposals.disparity, expected.disparity)


def test_modifying_a_result_does_not_affect_its_analysis(method):
    scene = create_scene()
    analysis = Proposer(Params(method=method)).analyse_stereo(scene.left, scene.right, CAMERA)
    modified = analysis.proposals()
    for array in modified.boxes, modified.scores, modified.positions, modified.sizes:
        array.fill(-1)
    assert_proposals_equal(analysis.proposals(), propose_from_stereo(method=method))


@pytest.mark.parametrize('is_shared', [False, True], ids=['two proposers', 'one proposer'])
def test_concurrent_calls_equal_sequential_calls(method, is_shared):
    shared_proposer = Proposer(Params(method=method))
    barrier = threading.Barrier(2)

    def process_scene_repeatedly(scene):
        proposer = shared_proposer if is_shared else Proposer(Params(method=method))
        barrier.wait(timeout=60)
        return [proposer.from_stereo(scene.left, scene.right, CAMERA) for _ in range(4)]

    scenes = create_scene(0), create_scene(5)
    with ThreadPoolExecutor(2) as executor:
        results_by_scene = list(executor.map(process_scene_repeatedly, scenes))
    for scene, results in zip(scenes, results_by_scene, strict=True):
        expected = propose_from_stereo(scene, method=method)
        for proposals in results:
            assert_proposals_equal(proposals, expected)


def test_left_and_right_images_may_have_different_channel_layouts():
    scene = create_scene()
    proposer = Proposer()
    left, right = convert_to_gray(scene.left), convert_to_gray(scene.right)
    assert_proposals_equal(proposer.from_stereo(scene.left, right, CAMERA), propose_from_stereo())

    expected = proposer.from_stereo(left, right, CAMERA)
    single_channel_pair = left[..., None], right[..., None]
    assert_proposals_equal(proposer.from_stereo(*single_channel_pair, CAMERA), expected)
    three_channel_left = cv2.cvtColor(left, cv2.COLOR_GRAY2BGR)
    assert_proposals_equal(proposer.from_stereo(three_channel_left, right, CAMERA), expected)
