from pathlib import Path
from unittest.mock import create_autospec

from stereo_proposals_ros.training import trainer


def test_arguments_are_forwarded_to_trainer(run_cli, monkeypatch):
    train_method = create_autospec(trainer.train_method)
    monkeypatch.setattr(trainer, 'train_method', train_method)
    result = run_cli(
        'train', 'weights.npz', '--method=depth_bing', '--folder=dataset', '--scenes=3', '--seed=4'
    )
    assert result.exit_code == 0
    train_method.assert_called_once_with(Path('weights.npz'), 'depth_bing', Path('dataset'), 3, 4)


def test_existing_weights_file_is_not_overwritten(run_failing_cli):
    Path('weights.npz').write_text('existing content')
    assert 'weights.npz exists' in run_failing_cli('train', 'weights.npz')
    assert Path('weights.npz').read_text() == 'existing content'
