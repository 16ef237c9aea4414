"""Conversion of a dataset to training samples."""

import pytest
from numpy.testing import assert_array_equal

from stereo_proposals_ros.training.samples import load_dataset_samples


def test_dataset_samples_are_at_the_processing_resolution(dataset_directory, planar_scenes):
    samples = load_dataset_samples(dataset_directory)
    for sample, scene in zip(samples, planar_scenes, strict=True):
        assert sample.is_real
        assert_array_equal(sample.image, scene.left)
        assert sample.boxes.tolist() == [scene.box.tolist()]
        assert sample.ignore_boxes.tolist() == [[0, 0, 20, 10]]
        board_disparity, wall_disparity = sample.disparity[[130, 40], scene.box[0] + 30]
        assert board_disparity / wall_disparity == pytest.approx(4, rel=0.05)


def test_dataset_without_objects_is_rejected(dataset_directory):
    for label_path in (dataset_directory / 'label_2').iterdir():
        label_path.write_text('')
    with pytest.raises(ValueError, match='no labeled objects'):
        load_dataset_samples(dataset_directory)
