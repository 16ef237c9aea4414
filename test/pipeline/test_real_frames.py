"""Accuracy regression tests on the real frames in STEREO_PROPOSALS_DATA."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
import pytest

from stereo_proposals_ros import Camera, Params, Proposer, compute_disparity
from stereo_proposals_ros.datasets.kitti import Dataset
from stereo_proposals_ros.geometry.boxes import compute_iou_matrix
from stereo_proposals_ros.imaging.conversion import convert_to_gray

# How many percentage points a result may be worse than its measured value. The SIMD vector width
# and the OpenCV version change results slightly.
TOLERANCE_PERCENT = 2.0
# The number of proposals and the IoU threshold of each column of MEASURED_RECALL_PERCENT.
RECALL_COLUMNS = [(10, 0.5), (100, 0.5), (1000, 0.5), (10, 0.7), (100, 0.7), (1000, 0.7)]
# street has 458 objects and tabletop has 196. docs/recall.md lists the same values.
MEASURED_RECALL_PERCENT = {
    ('learned', 'street'): (93.0, 98.5, 99.3, 77.5, 93.4, 95.6),
    ('learned', 'tabletop'): (89.8, 98.5, 100.0, 76.0, 89.8, 91.8),
    ('classic', 'street'): (6.1, 24.2, 63.1, 1.3, 4.6, 28.8),
    ('classic', 'tabletop'): (45.4, 85.7, 99.0, 18.4, 41.3, 71.4),
    ('depth_bing', 'street'): (19.7, 48.7, 77.9, 11.1, 23.6, 44.1),
    ('depth_bing', 'tabletop'): (52.0, 90.8, 99.0, 14.3, 27.6, 47.4),
}
RECALL_CASES = [
    (method, dataset_name, box_count, iou_threshold, measured_percent)
    for (method, dataset_name), row in MEASURED_RECALL_PERCENT.items()
    for (box_count, iou_threshold), measured_percent in zip(RECALL_COLUMNS, row, strict=True)
    if measured_percent > TOLERANCE_PERCENT  # a lower value cannot fail
]
SGBM_DISPARITY_RANGE = 128


class LabeledFrame(NamedTuple):
    images: list[np.ndarray]  # the left image, then the right image or the depth
    object_boxes: np.ndarray
    camera: Camera


class FrameResult(NamedTuple):
    ious: np.ndarray  # (objects, proposals)
    object_centers: np.ndarray
    proposal_positions: np.ndarray


def remove_color(frame):
    images = [
        image if image.dtype.kind == 'f' else convert_to_gray(image) for image in frame.images
    ]
    return frame._replace(images=images)


def crop_ground(frame):
    """Remove the rows below the lowest object."""
    if not len(frame.object_boxes):
        return frame
    height = int(frame.object_boxes[:, 3].max()) + 4
    return frame._replace(images=[image[:height] for image in frame.images])


def rotate_frame(frame):
    """Rotate an image and its depth by 10 degrees about the principal point."""
    transform = cv2.getRotationMatrix2D((frame.camera.cx, frame.camera.cy), 10, 1)
    interpolations = cv2.INTER_LINEAR, cv2.INTER_NEAREST
    images = [
        cv2.warpAffine(image, transform, image.shape[1::-1], flags=interpolation)
        for image, interpolation in zip(frame.images, interpolations, strict=True)
    ]
    rotation, translation = transform[:, :2], transform[:, 2]
    corners = frame.object_boxes.reshape(-1, 2, 2)
    centers = corners.mean(axis=1) @ rotation.T + translation
    half_axes = np.diff(corners, axis=1) / 2 * rotation
    # An object is modeled as a rounded rectangle: the mean extent of a rectangle and an ellipse.
    half_sizes = (np.abs(half_axes).sum(axis=2) + np.linalg.norm(half_axes, axis=2)) / 2
    boxes = np.hstack([centers - half_sizes, centers + half_sizes])
    return frame._replace(images=images, object_boxes=boxes)


@cache
def process_dataset(directory, method, transform_frame=None):
    """Return one `FrameResult` per frame, for the objects of KITTI's moderate difficulty."""
    proposer = Proposer(Params(method=method, max_proposals=1000))
    results = []
    for sample in Dataset(directory):
        object_mask = sample.labels.get_difficulty_mask('moderate')
        is_stereo = sample.right is not None
        images = [sample.left, sample.right if is_stereo else sample.depth]
        frame = LabeledFrame(images, sample.labels.boxes[object_mask], sample.camera)
        if transform_frame:
            frame = transform_frame(frame)
        propose_boxes = proposer.from_stereo if is_stereo else proposer.from_depth
        proposals = propose_boxes(*frame.images, frame.camera)
        ious = compute_iou_matrix(frame.object_boxes, proposals.boxes)
        results.append(FrameResult(ious, sample.labels.centers[object_mask], proposals.positions))
    return results


def compute_recall_percent(results, box_count, iou_threshold):
    is_matched = [(result.ious[:, :box_count] >= iou_threshold).any(axis=1) for result in results]
    return 100 * np.concatenate(is_matched).mean()


def compute_disparity_metrics(disparity, true_disparity):
    """Return the percentage of errors up to 1 px, and of KITTI outliers among valid pixels."""
    evaluation_mask = (true_disparity > 0) & (true_disparity < SGBM_DISPARITY_RANGE)
    evaluation_mask[:, :SGBM_DISPARITY_RANGE] = False  # SGBM has no output in these columns
    errors = np.abs(disparity - true_disparity)[evaluation_mask]
    is_outlier = errors > np.maximum(3, 0.05 * true_disparity[evaluation_mask])
    return 100 * np.mean(errors <= 1), 100 * is_outlier[np.isfinite(errors)].mean()


@pytest.mark.parametrize(
    'method, dataset_name, box_count, iou_threshold, measured_percent', RECALL_CASES
)
def test_recall_does_not_regress(
    data_directory, method, dataset_name, box_count, iou_threshold, measured_percent
):
    results = process_dataset(data_directory / dataset_name, method)
    recall_percent = compute_recall_percent(results, box_count, iou_threshold)
    assert recall_percent >= measured_percent - TOLERANCE_PERCENT


@pytest.mark.parametrize(
    'dataset_name, transform_frame, measured_loss_percent',
    [
        ('street', remove_color, 0.4),
        ('tabletop', remove_color, -1.0),
        ('street', crop_ground, 1.3),
        ('tabletop', rotate_frame, -1.0),
    ],
)
def test_recall_is_robust_to_camera_type_and_mounting(
    data_directory, dataset_name, transform_frame, measured_loss_percent
):
    original = process_dataset(data_directory / dataset_name, 'learned')
    transformed = process_dataset(data_directory / dataset_name, 'learned', transform_frame)
    original_percent = compute_recall_percent(original, 100, 0.5)
    transformed_percent = compute_recall_percent(transformed, 100, 0.5)
    assert original_percent - transformed_percent <= measured_loss_percent + TOLERANCE_PERCENT


def test_street_objects_within_30_m_are_localized(data_directory):
    measured_count, measured_percent = 271, 97.8
    is_localized = []
    for result in process_dataset(data_directory / 'street', 'learned'):
        match_masks = result.ious[:, :100] >= 0.5
        for match_mask, center in zip(match_masks, result.object_centers, strict=True):
            if match_mask.any() and center[2] <= 30:
                # The label is the center of a car, while the position is on its visible surface.
                tolerance_m = np.add((1.5, 1, 2.5), 0.05 * center[2])
                error_m = np.abs(result.proposal_positions[match_mask.argmax()] - center)
                is_localized.append((error_m <= tolerance_m).all())
    assert len(is_localized) >= 0.95 * measured_count
    assert 100 * np.mean(is_localized) >= measured_percent - TOLERANCE_PERCENT


def test_object_in_top_10_stays_there_in_the_next_frame(data_directory):
    measured_count, measured_percent = 107, 94.4
    rows = np.loadtxt(data_directory / 'drive/tracks.txt', usecols=(0, 1, 6, 7, 8, 9))
    frame_indices, track_ids, boxes = rows[:, 0], rows[:, 1], rows[:, 2:]
    proposer = Proposer(Params(max_proposals=10))
    is_matched = {}
    for index, sample in enumerate(Dataset(data_directory / 'drive')):
        row_mask = (frame_indices == index) & (track_ids >= 0)
        proposals = proposer.from_stereo(sample.left, sample.right)
        iou_matrix = compute_iou_matrix(boxes[row_mask], proposals.boxes)
        for track_id, ious in zip(track_ids[row_mask], iou_matrix, strict=True):
            is_matched[index, track_id] = (ious >= 0.5).any()
    is_matched_again = [
        is_matched[index, track_id]
        for index, track_id in is_matched
        if is_matched.get((index - 1, track_id))
    ]
    assert len(is_matched_again) >= 0.95 * measured_count
    assert 100 * np.mean(is_matched_again) >= measured_percent - TOLERANCE_PERCENT


def test_disparity_is_at_most_1_point_worse_than_opencv_sgbm(data_directory):
    sgbm = cv2.StereoSGBM_create(
        minDisparity=0,
        numDisparities=SGBM_DISPARITY_RANGE,
        blockSize=5,
        P1=200,
        P2=800,
        disp12MaxDiff=1,
        preFilterCap=63,
        uniquenessRatio=10,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    metrics, sgbm_metrics = [], []
    for sample in Dataset(data_directory / 'disparity'):
        truth_path = data_directory / 'disparity/disp_noc_0' / sample.left_path.name
        true_disparity = cv2.imread(str(truth_path), cv2.IMREAD_UNCHANGED) / 256
        disparity = compute_disparity(sample.left, sample.right)
        metrics.append(compute_disparity_metrics(disparity, true_disparity))
        fixed_point_disparity = sgbm.compute(sample.left, sample.right)
        sgbm_disparity = np.where(fixed_point_disparity < 0, np.nan, fixed_point_disparity / 16)
        sgbm_metrics.append(compute_disparity_metrics(sgbm_disparity, true_disparity))
    correct_percent, outlier_percent = np.mean(metrics, axis=0)
    sgbm_correct_percent, sgbm_outlier_percent = np.mean(sgbm_metrics, axis=0)
    assert correct_percent >= sgbm_correct_percent - 1
    assert outlier_percent <= sgbm_outlier_percent + 1
