"""Training samples: labeled frames after the same preprocessing that inference applies."""

import os
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.core.preprocessing import build_scene
from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.datasets.kitti import Dataset, DatasetSample
from stereo_proposals_ros.geometry.boxes import clip_boxes, convert_to_boxes
from stereo_proposals_ros.parameters.pipeline import Params
from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.runtime.thread_pool import ParallelExecutor
from stereo_proposals_ros.training.synthetic.generator import generate
from stereo_proposals_ros.training.synthetic.textures import get_texture_atlas

THREAD_COUNT = min(os.cpu_count() or 1, 8)

# Each training seed has its own range of scene seeds. The first range is reserved for tests.
SCENE_SEED_RANGE_SIZE = 2**32

BLACK_BORDER_PROBABILITY = 0.03
MAX_BORDER_FRACTION = 0.08  # of the image size, by which each corner of the border is displaced
GROUND_CROP_PROBABILITY = 0.12

# An object goes to `ignore_boxes` if clipping it to the image leaves a side below either limit.
MIN_CLIPPED_SIDE_FRACTION = 0.4
MIN_CLIPPED_SIDE_PX = 2


class TrainingSample(NamedTuple):
    """A labeled frame at the processing resolution."""

    image: np.ndarray
    disparity: np.ndarray
    boxes: np.ndarray  # the ground-truth boxes
    ignore_boxes: np.ndarray  # regions that count as neither objects nor background
    is_real: bool = False  # recorded by a real camera

    def create_scene(self, context: ComputeContext) -> Scene:
        return Scene(self.image, self.disparity, context=context)


def generate_synthetic_samples(
    sample_count: int, seed: int, kind: str | None = None
) -> list[TrainingSample]:
    """Render `sample_count` scenes of `kind`, or of random kinds if it is None."""
    get_texture_atlas()  # Fill the cache first, so that each thread does not build its own atlas.
    contexts = [ComputeContext() for _ in range(THREAD_COUNT)]
    first_scene_seed = (seed + 1) * SCENE_SEED_RANGE_SIZE
    if kind:
        first_scene_seed += SCENE_SEED_RANGE_SIZE // 2
    with tqdm(desc='rendering', total=sample_count, unit='scene', disable=None) as progress:

        def render_sample(index: int, worker_index: int) -> TrainingSample:
            progress.update()
            return _render_sample(first_scene_seed + index, kind, contexts[worker_index])

        executor = ParallelExecutor(THREAD_COUNT)
        return executor.map_parallel(render_sample, range(sample_count))


def load_dataset_samples(dataset_directory: Path) -> list[TrainingSample]:
    """Load the stereo or depth frames of a KITTI-layout directory."""
    context = ComputeContext(THREAD_COUNT)
    dataset = tqdm(Dataset(dataset_directory), desc='reading', unit='frame', disable=None)
    samples = [convert_dataset_sample(dataset_sample, context) for dataset_sample in dataset]
    if not any(len(sample.boxes) for sample in samples):
        raise ValueError(
            f'{dataset_directory} has no labeled objects to train on; check the files in label_2'
        )
    return samples


def convert_dataset_sample(
    dataset_sample: DatasetSample, context: ComputeContext
) -> TrainingSample:
    labels = dataset_sample.labels
    sample = _build_sample(
        dataset_sample.load_frame(), labels.boxes, labels.dont_care_boxes, context
    )
    return sample._replace(is_real=True)


def _render_sample(scene_seed: int, kind: str | None, context: ComputeContext) -> TrainingSample:
    """Render one scene, sometimes with a black border or with the ground cropped off."""
    rendered = generate(scene_seed, kind)
    rng = np.random.default_rng([scene_seed, 1])
    right_or_depth_image = rendered.depth if rendered.right is None else rendered.right
    assert right_or_depth_image is not None
    images = [rendered.left, right_or_depth_image]
    height, width = rendered.left.shape[:2]
    if rng.random() < BLACK_BORDER_PROBABILITY:
        valid_mask = _sample_quadrilateral_mask(height, width, rng)
        images = [cv2.bitwise_and(image, image, mask=valid_mask) for image in images]
    if rng.random() < GROUND_CROP_PROBABILITY and len(rendered.boxes):
        # Crop a few rows below the bottom edge of a random object.
        bottom_y = rng.choice(rendered.boxes[:, 3])
        row_count = max(int(bottom_y + rng.integers(1, 8)), height // 2)
        images = [image[:row_count] for image in images]
    create_frame = Frame.from_depth if rendered.right is None else Frame.from_stereo
    frame = create_frame(images[0], images[1], rendered.camera)
    return _build_sample(frame, rendered.boxes, rendered.ignore_boxes, context)


def _sample_quadrilateral_mask(height: int, width: int, rng: Generator) -> np.ndarray:
    """Return a mask that is 1 inside a quadrilateral with corners near those of the image."""
    offsets = rng.uniform(-MAX_BORDER_FRACTION, MAX_BORDER_FRACTION, (4, 2))
    corners = (np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) + offsets) * (width, height)
    mask = np.zeros((height, width), np.uint8)
    cv2.fillConvexPoly(mask, corners.astype(np.int32), (1,))
    return mask


def _build_sample(
    frame: Frame, boxes: np.ndarray, ignore_boxes: np.ndarray, context: ComputeContext
) -> TrainingSample:
    """Preprocess `frame` and convert its boxes to the processing resolution."""
    scene = build_scene(frame, Params(), context)
    downsample_factor = np.float32(scene.downsample_factor)
    boxes = convert_to_boxes(boxes) / downsample_factor
    ignore_boxes = convert_to_boxes(ignore_boxes) / downsample_factor
    clipped_boxes = clip_boxes(boxes, scene.disparity.shape)
    sides = boxes[:, 2:] - boxes[:, :2]
    min_sides = np.maximum(MIN_CLIPPED_SIDE_FRACTION * sides, MIN_CLIPPED_SIDE_PX)
    keep_mask = (clipped_boxes[:, 2:] - clipped_boxes[:, :2] >= min_sides).all(axis=1)
    return TrainingSample(
        image=scene.image,
        disparity=scene.disparity,
        boxes=clipped_boxes[keep_mask],
        ignore_boxes=np.vstack([ignore_boxes, clipped_boxes[~keep_mask]]),
    )
