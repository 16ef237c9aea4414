"""Argument validation in `train_method`."""

import pytest

from stereo_proposals_ros.training.trainer import train_method


@pytest.mark.parametrize(
    'output_name, options, expected_message',
    [
        ('old.npz', {}, 'old.npz exists'),
        ('old.npz/new.npz', {}, 'cannot write'),
        ('new.npz', {'method': 'classic'}, 'classic has no weights'),
        ('new.npz', {'scene_count': 0}, 'scenes must be at least 1, got 0'),
        ('new.npz', {'seed': -1}, 'seed must be at least 0, got -1'),
    ],
)
def test_invalid_arguments_are_rejected_without_writing_files(
    tmp_path, output_name, options, expected_message
):
    (tmp_path / 'old.npz').write_text('original')
    with pytest.raises(ValueError, match=expected_message):
        train_method(tmp_path / output_name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['original']
