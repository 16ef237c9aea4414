"""The comparison in figures 2 and 3 of Xu et al., with bundled or cross-validated weights."""

from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.datasets.kitti import Dataset
from stereo_proposals_ros.imaging.conversion import get_downsample_factor
from stereo_proposals_ros.inference.weights import WeightArrays
from stereo_proposals_ros.methods.depth_bing.method import VARIANTS, DepthBingMethod
from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.training.samples import convert_dataset_sample

TEST_FRACTION = 0.225  # the paper tests on 232 of 1032 stereo images


def compare_variants(
    scene: Scene, downsample_factor: int, weights: WeightArrays
) -> dict[str, np.ndarray]:
    """Return the boxes of the adaptive, color-only and depth-only variants, in input pixels."""
    boxes_by_name = {}
    for variant in VARIANTS:
        name = variant if variant == 'adaptive' else f'{variant} only'
        result = DepthBingMethod(weights, variant).generate_proposals(scene)
        boxes_by_name[name] = result.ranking.boxes * downsample_factor
    return boxes_by_name


def select_test_frames(sequence_ids: Sequence[str], seed: int) -> np.ndarray:
    """Return a mask of the frames of random sequences that add up to TEST_FRACTION of all frames.

    `sequence_ids` has one item per frame. At least one sequence remains for training.
    """
    shuffled_ids = np.random.default_rng(seed).permutation(sorted(set(sequence_ids)))
    if len(shuffled_ids) < 2:
        raise ValueError(
            f'a split needs at least 2 sequences, not {len(shuffled_ids)}: list more in drives.csv'
        )
    cumulative_counts = np.cumsum([sequence_ids.count(name) for name in shuffled_ids[:-1]])
    test_sequence_count = np.searchsorted(cumulative_counts, TEST_FRACTION * len(sequence_ids)) + 1
    return np.isin(sequence_ids, shuffled_ids[:test_sequence_count])


def run_cross_validation(
    dataset: Dataset, split_count: int
) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
    """Train on each split, and yield the index and the boxes of each of its test frames."""
    try:
        from stereo_proposals_ros.training.depth_bing import train_weights
    except ModuleNotFoundError as error:
        raise ValueError(
            f'the splits experiment needs {error.name}: install scikit-learn'
        ) from None
    sequence_ids = [sample.sequence_id for sample in dataset]
    test_masks = [select_test_frames(sequence_ids, seed) for seed in range(split_count)]
    context = ComputeContext()
    samples, downsample_factors = [], []
    for sample in dataset:
        samples.append(convert_dataset_sample(sample, context))
        downsample_factors.append(get_downsample_factor(*sample.left.shape[:2]))
    for seed, test_mask in enumerate(tqdm(test_masks, 'splits', leave=False, disable=None)):
        weights = train_weights([samples[index] for index in np.flatnonzero(~test_mask)], seed)
        for index in np.flatnonzero(test_mask).tolist():
            scene = samples[index].create_scene(context)
            yield index, compare_variants(scene, downsample_factors[index], weights)
