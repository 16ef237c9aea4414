"""Black rectification borders, and `ignore_mask` files in the formats that image editors write."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from stereo_proposals_ros import Params, Proposer
from stereo_proposals_ros.geometry.boxes import compute_box_sums, compute_iou_matrix
from stereo_proposals_ros.imaging.masks import detect_border_mask
from stereo_proposals_ros.postprocessing.filtering import MAX_MASKED_FRACTION

from support.planar_scene import CAMERA, HEIGHT, WIDTH, create_png_with_size, create_scene
from support.proposal_assertions import assert_proposals_equal, find_best_match

# MASK covers the object of the first frame, but not that of the second.
MASKED_OBJECT_FRAME = create_scene(0)
VISIBLE_OBJECT_FRAME = create_scene(9)
MASK = np.zeros((HEIGHT, WIDTH), np.uint8)
MASK[80:, 96:192] = 1
MASK_IMAGE = 255 * MASK
ALL_BLACK = np.zeros_like(MASK)
ALL_WHITE = np.full_like(MASK, 255)


def create_palette_mask(palette):
    image = Image.fromarray(MASK)
    image.putpalette(palette)
    return image


EQUIVALENT_MASKS = {
    'rgb.png': np.dstack([MASK_IMAGE] * 3),
    'opaque_rgba.png': np.dstack([MASK_IMAGE] * 3 + [ALL_WHITE]),
    'white_on_transparent_black.png': np.dstack([MASK_IMAGE] * 4),
    'white_on_transparent_white.png': np.dstack([ALL_WHITE] * 3 + [MASK_IMAGE]),
    'gray_and_alpha.png': np.dstack([ALL_WHITE, MASK_IMAGE]),
    'zeros_and_ones.png': MASK,
    'zeros_and_ones_16_bit.png': MASK.astype(np.uint16),
    'max_255_16_bit.png': MASK_IMAGE.astype(np.uint16),
    'full_range_16_bit.png': MASK.astype(np.uint16) * 65535,
    'one_bit.png': MASK > 0,
    'reduced_contrast.png': 20 + 200 * MASK,
    'red.png': np.dstack([MASK_IMAGE, ALL_BLACK, ALL_BLACK]),
    'palette.png': create_palette_mask([0, 0, 0, 128, 0, 0]),
    'lossy.jpg': MASK_IMAGE,
    'mask.bmp': MASK_IMAGE,
    'mask.pgm': MASK_IMAGE,
    'mask.tif': MASK_IMAGE,
    'double_resolution.png': MASK_IMAGE.repeat(2, 0).repeat(2, 1),
    'Maske für Greifer.PNG': MASK_IMAGE,
}


@pytest.fixture
def mask_path(tmp_path):
    return save_image(tmp_path / 'reference_mask.png', MASK_IMAGE)


def save_image(path, pixels):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(path)
    return path


def encode_image(extension, pixels):
    return cv2.imencode(extension, pixels)[1].tobytes()


def propose_with_mask(path):
    proposer = Proposer(Params(ignore_mask=path))
    return proposer.from_stereo(VISIBLE_OBJECT_FRAME.left, VISIBLE_OBJECT_FRAME.right, CAMERA)


def assert_mask_is_excluded(proposals, mask):
    """Assert that masked pixels have no disparity and that no box is mostly masked."""
    assert np.isnan(proposals.disparity[mask > 0]).all()
    boxes = proposals.boxes.round()
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    masked_fractions = compute_box_sums(cv2.integral(mask), boxes) / areas
    assert (masked_fractions < MAX_MASKED_FRACTION + 0.1).all()


def test_mask_excludes_only_the_masked_object(method, mask_path):
    proposer = Proposer(Params(method=method, ignore_mask=mask_path, max_proposals=1000))
    for frame in MASKED_OBJECT_FRAME, VISIBLE_OBJECT_FRAME:
        stereo_proposals = proposer.from_stereo(frame.left, frame.right)
        depth_proposals = proposer.from_depth(frame.left, frame.depth)
        for proposals in stereo_proposals, depth_proposals:
            assert_mask_is_excluded(proposals, MASK)
            is_detected = compute_iou_matrix(frame.box, proposals.boxes).max(initial=0) >= 0.5
            assert is_detected == (frame is VISIBLE_OBJECT_FRAME)


def test_masked_pixels_do_not_affect_the_proposals(method, mask_path):
    proposer = Proposer(Params(method=method, ignore_mask=mask_path))
    frame = VISIBLE_OBJECT_FRAME
    modified_left = np.where(MASK[..., None], MASKED_OBJECT_FRAME.left, frame.left)
    modified_depth = np.where(MASK, MASKED_OBJECT_FRAME.depth, frame.depth)
    assert_proposals_equal(
        proposer.from_depth(modified_left, modified_depth, CAMERA),
        proposer.from_depth(frame.left, frame.depth, CAMERA),
    )


@pytest.mark.parametrize('file_name', EQUIVALENT_MASKS)
def test_all_mask_formats_give_the_same_proposals(file_name, mask_path, tmp_path):
    path = save_image(tmp_path / file_name, EQUIVALENT_MASKS[file_name])
    assert_proposals_equal(propose_with_mask(path), propose_with_mask(mask_path))


def test_mask_path_expands_the_home_directory(mask_path, monkeypatch):
    monkeypatch.setenv('HOME', str(mask_path.parent))
    assert_proposals_equal(propose_with_mask(f'~/{mask_path.name}'), propose_with_mask(mask_path))


def test_black_mask_has_no_effect(tmp_path):
    path = save_image(tmp_path / 'mask.png', ALL_BLACK)
    assert_proposals_equal(propose_with_mask(path), propose_with_mask(''))


@pytest.mark.parametrize(
    'pixels, error_pattern',
    [
        (np.dstack([ALL_BLACK] * 3 + [MASK_IMAGE]), 'only black and transparent pixels'),
        (np.maximum(create_scene().left, MASK_IMAGE[..., None]), 'has gray areas'),
    ],
    ids=['black on transparent', 'white on the camera image'],
)
def test_ambiguous_mask_is_rejected(pixels, error_pattern, tmp_path):
    path = save_image(tmp_path / 'mask.png', pixels)
    with pytest.raises(ValueError, match=f'ignore_mask.*{error_pattern}'):
        propose_with_mask(path)


@pytest.mark.parametrize(
    'content, error_pattern',
    [
        (None, 'cannot be read'),
        (b'', 'not a complete .* image file'),
        (b'x: 1', 'not a complete .* image file'),
        (encode_image('.png', ALL_WHITE), 'covers the entire image'),
        (encode_image('.png', MASK_IMAGE[:, :200]), '200x240 but the image is 320x240'),
        (encode_image('.jpg', MASK_IMAGE)[:-400], 'is truncated'),
        (create_png_with_size(30000, 30000), 'limit'),
    ],
    ids=['missing', 'empty', 'text', 'white', 'wrong aspect ratio', 'truncated', 'oversized'],
)
def test_invalid_mask_file_is_rejected(content, error_pattern, tmp_path):
    path = tmp_path / 'mask'
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ValueError, match=f'ignore_mask.*{error_pattern}'):
        propose_with_mask(path)


def create_border_mask(inset_px=0):
    mask = np.ones((HEIGHT, WIDTH), np.uint8)
    corners = [
        (25 + inset_px, 8),
        (300 - inset_px, 22),
        (312 - inset_px, 225),
        (14 + inset_px, 234),
    ]
    return cv2.fillConvexPoly(mask, np.int32(corners), 0)


def fill_black(image, mask):
    return np.where(mask[..., None], np.uint8(0), image)


def test_border_has_no_boxes_and_no_disparity(method):
    frame = create_scene()
    left = fill_black(frame.left, create_border_mask())
    right = fill_black(frame.right, create_border_mask(inset_px=6))
    proposer = Proposer(Params(method=method, max_proposals=1000))
    proposals = proposer.from_stereo(left, right, CAMERA)
    assert_mask_is_excluded(proposals, create_border_mask())
    best_index = find_best_match(proposals, frame.box, 0.5)
    assert proposals.positions[best_index, 2] == pytest.approx(1.5, rel=0.03)


def test_only_black_connected_to_the_perimeter_is_a_border():
    image = create_scene().left
    border_mask = create_border_mask()
    disk_mask = cv2.circle(np.zeros_like(MASK), (160, 120), 30, 1, -1)
    assert_array_equal(detect_border_mask(fill_black(image, border_mask | disk_mask)), border_mask)
    assert detect_border_mask(fill_black(image, disk_mask)) is None


def test_dark_scene_is_not_a_border():
    assert detect_border_mask(fill_black(create_scene().left, 1 - MASK)) is None
