"""Training batches for the box networks, with random box jitter and image augmentation."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from stereo_proposals_ros.geometry.boxes import clip_boxes, compute_iou_matrix
from stereo_proposals_ros.methods.learned.box_network import MIN_BOX_SIDE
from stereo_proposals_ros.methods.learned.feature_pyramid import (
    CHANNEL_COUNT,
    build_feature_pyramid,
)
from stereo_proposals_ros.methods.learned.roi_features import (
    BOX_FEATURE_COUNT,
    SamplingGrid,
    extract_batch_roi_features,
)
from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.training.samples import TrainingSample

BATCH_SIZE = 1024
SAMPLES_PER_SHUFFLE = 128  # the number of samples whose boxes are shuffled together
BOXES_PER_SAMPLE = 128

# Some of a sample's boxes are jittered copies of its ground-truth boxes. The rest are candidates.
GROUND_TRUTH_COPIES_PER_OBJECT = 8
MAX_GROUND_TRUTH_COPIES = 40
# Objects are sampled in proportion to this power of their area. Large objects are rare, so
# uniform sampling would underrepresent them.
AREA_WEIGHT_EXPONENT = 0.25
# Jitter is the standard deviation of a box's coordinates, as a fraction of its width or height.
CANDIDATE_JITTER = 0.04
JITTER_FACTOR_RANGE = (0.2, 1)  # multiplies `box_jitter` for each ground-truth copy

CHANNEL_SHUFFLE_PROBABILITY = 0.3
GRAYSCALE_PROBABILITY = 0.15
SATURATION_RANGE = (0.5, 1.6)
LOG_GAIN_RANGE = (-0.4, 0.4)
# This is below 0.5 because the occlusion bands of a real stereo pair are all on the left.
MIRROR_PROBABILITY = 0.3

MIN_IGNORE_IOU = 0.4  # a box is excluded from the loss from this IoU with an ignore box
# A box outside the image, which is the regression target in a sample without objects.
_PLACEHOLDER_BOX = (-9, -9, -8, -8)


class Batch(NamedTuple):
    patches: np.ndarray  # (N, grid cells * CHANNEL_COUNT)
    box_features: np.ndarray  # (N, BOX_FEATURE_COUNT)
    # (N, 4) the ground-truth box of highest IoU, in coordinates where the input is (0, 0, 1, 1)
    target_boxes: np.ndarray
    loss_weights: np.ndarray  # (N,) 0 for a box on an ignore region, otherwise 1


def generate_batches(
    samples: Sequence[TrainingSample],
    candidate_boxes: Sequence[np.ndarray],
    grid: SamplingGrid,
    box_jitter: float,
    rng: Generator,
) -> Iterator[Batch]:
    """Yield batches indefinitely. `candidate_boxes` has one array of boxes per sample."""
    context = ComputeContext()
    row_count = SAMPLES_PER_SHUFFLE * BOXES_PER_SAMPLE
    patches = np.empty((row_count, grid.order.size * CHANNEL_COUNT), np.float32)
    box_features = np.empty((row_count, BOX_FEATURE_COUNT), np.float32)
    target_boxes = np.empty((row_count, 4), np.float32)
    loss_weights = np.empty(row_count, np.float32)
    while True:
        sample_indices = rng.integers(len(samples), size=SAMPLES_PER_SHUFFLE)
        for slot, index in enumerate(sample_indices):
            boxes = _sample_boxes(samples[index], candidate_boxes[index], box_jitter, rng)
            sample, boxes = _augment_sample(samples[index], boxes, rng)
            pyramid = build_feature_pyramid(sample.create_scene(context))
            rows = slice(slot * BOXES_PER_SAMPLE, (slot + 1) * BOXES_PER_SAMPLE)
            extract_batch_roi_features(pyramid, grid, boxes, patches[rows], box_features[rows])
            target_boxes[rows], loss_weights[rows] = _compute_targets(sample, boxes)
        for indices in rng.permutation(row_count).reshape(-1, BATCH_SIZE):
            yield Batch(
                patches[indices],
                box_features[indices],
                target_boxes[indices],
                loss_weights[indices],
            )


def _sample_boxes(
    sample: TrainingSample, candidate_boxes: np.ndarray, box_jitter: float, rng: Generator
) -> np.ndarray:
    """Return BOXES_PER_SAMPLE jittered boxes: ground-truth copies first, then candidates."""
    height, width = sample.disparity.shape
    if not len(candidate_boxes):
        candidate_boxes = np.array([[0, 0, width, height]], np.float32)
    copy_count = min(MAX_GROUND_TRUTH_COPIES, GROUND_TRUTH_COPIES_PER_OBJECT * len(sample.boxes))
    candidate_count = BOXES_PER_SAMPLE - copy_count
    copies = sample.boxes
    if copy_count:
        areas = np.prod(sample.boxes[:, 2:] - sample.boxes[:, :2], axis=1, dtype=float)
        sampling_weights = areas**AREA_WEIGHT_EXPONENT
        copies = rng.choice(sample.boxes, copy_count, p=sampling_weights / sampling_weights.sum())
    boxes = np.concatenate([copies, rng.choice(candidate_boxes, candidate_count)])

    copy_jitters = rng.uniform(*JITTER_FACTOR_RANGE, copy_count) * box_jitter
    jitters = np.concatenate([copy_jitters, np.full(candidate_count, CANDIDATE_JITTER)])
    sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    offsets = sides * jitters[:, None] * rng.normal(size=boxes.shape)
    boxes = clip_boxes(boxes + offsets, (height, width))
    boxes[:, :2] = np.minimum(boxes[:, :2], np.subtract((width, height), MIN_BOX_SIDE))
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + MIN_BOX_SIDE)
    return boxes.astype(np.float32)


def _augment_sample(
    sample: TrainingSample, boxes: np.ndarray, rng: Generator
) -> tuple[TrainingSample, np.ndarray]:
    """Randomize the colors and the gain, and sometimes mirror both `sample` and `boxes`."""
    channel_matrix = np.eye(3)
    if rng.random() < CHANNEL_SHUFFLE_PROBABILITY:
        channel_matrix = channel_matrix[rng.permutation(3)]
    saturation = rng.uniform(*SATURATION_RANGE) * (rng.random() > GRAYSCALE_PROBABILITY)
    gain = np.exp(rng.uniform(*LOG_GAIN_RANGE))
    color_matrix = (saturation * channel_matrix + (1 - saturation) / 3) * gain
    sample = sample._replace(image=cv2.transform(sample.image, color_matrix))
    if rng.random() < MIRROR_PROBABILITY:
        width = sample.disparity.shape[1]
        sample = sample._replace(
            image=cv2.flip(sample.image, 1),
            disparity=cv2.flip(sample.disparity, 1),
            boxes=_mirror_boxes(sample.boxes, width),
            ignore_boxes=_mirror_boxes(sample.ignore_boxes, width),
        )
        boxes = _mirror_boxes(boxes, width)
    return sample, boxes


def _mirror_boxes(boxes: np.ndarray, image_width: int) -> np.ndarray:
    mirrored_boxes = boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (image_width, 0, image_width, 0)
    return np.ascontiguousarray(mirrored_boxes, np.float32)


def _compute_targets(sample: TrainingSample, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `Batch.target_boxes` and `Batch.loss_weights` for `boxes`."""
    ground_truth_boxes = np.vstack([sample.boxes, [_PLACEHOLDER_BOX]])
    ious = compute_iou_matrix(boxes, ground_truth_boxes)
    matched_boxes = ground_truth_boxes[ious.argmax(axis=1)]
    origins = np.tile(boxes[:, :2], 2)
    sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    ignore_ious = compute_iou_matrix(boxes, sample.ignore_boxes).max(axis=1, initial=0)
    loss_weights = ignore_ious < np.maximum(ious.max(axis=1), MIN_IGNORE_IOU)
    return (matched_boxes - origins) / sides, loss_weights
