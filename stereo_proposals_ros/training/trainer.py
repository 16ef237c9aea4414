"""Train a method's weights and write them to a file."""

import importlib
from pathlib import Path

from stereo_proposals_ros.inference.weights import write_weights
from stereo_proposals_ros.runtime.files import validate_output_paths
from stereo_proposals_ros.training.samples import generate_synthetic_samples, load_dataset_samples

# Each has a module of the same name in this package, which defines `DEFAULT_SCENE_COUNT` and
# `train_weights(samples, seed)`. It is imported on demand because its dependencies are optional.
TRAINABLE_METHODS = ('learned', 'depth_bing')


def train_method(
    output_path: Path,
    method: str = 'learned',
    dataset_directory: Path | None = None,
    scene_count: int | None = None,
    seed: int = 0,
) -> None:
    """Train `method` on a KITTI-layout `dataset_directory` and `scene_count` synthetic scenes.

    `scene_count` defaults to 0 with a dataset, and otherwise to the method's default.
    """
    if method not in TRAINABLE_METHODS:
        raise ValueError(f'{method} has no weights; train one of {", ".join(TRAINABLE_METHODS)}')
    validate_output_paths(output_path)
    if seed < 0:
        raise ValueError(f'the seed must be at least 0, got {seed}')
    min_scene_count = 0 if dataset_directory else 1
    if scene_count is not None and scene_count < min_scene_count:
        raise ValueError(
            f'the number of synthetic scenes must be at least {min_scene_count}, got {scene_count}'
        )
    try:
        training_module = importlib.import_module(f'stereo_proposals_ros.training.{method}')
    except ModuleNotFoundError as error:
        raise ValueError(
            f"training needs {error.name}: install the extra with pip install '.[train]'"
        ) from error
    if scene_count is None:
        scene_count = 0 if dataset_directory else training_module.DEFAULT_SCENE_COUNT
    samples = load_dataset_samples(dataset_directory) if dataset_directory else []
    samples += generate_synthetic_samples(scene_count, seed)
    write_weights(output_path, method, training_module.train_weights(samples, seed))
