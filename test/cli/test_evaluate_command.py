import json
from pathlib import Path

import cv2
import pytest


@pytest.fixture(autouse=True)
def dataset_files(tmp_path, scene):
    """Two frames, each labeled with its top-ranked proposal. `external` ranks that box second."""
    for subdirectory in ('image_2', 'image_3', 'label_2', 'external'):
        (tmp_path / subdirectory).mkdir()
    for index in (0, 5):
        left, right = scene.pairs[index]
        cv2.imwrite(str(tmp_path / f'image_2/{index}.png'), left)
        cv2.imwrite(str(tmp_path / f'image_3/{index}.png'), right)
        box_text = ' '.join(map(str, scene.stereo_proposals[index].boxes[0]))
        (tmp_path / f'label_2/{index}.txt').write_text(f'Car 0 0 0 {box_text}')
        (tmp_path / f'external/{index}.txt').write_text(f'{box_text} 0.1\n0 0 2 2 0.9')


@pytest.fixture
def run_evaluate(run_cli):
    """A function that evaluates all objects of the dataset and returns stdout."""

    def get_stdout(*flags):
        result = run_cli('evaluate', '.', '--difficulty', 'all', *flags)
        assert result.exit_code == 0
        return result.stdout

    return get_stdout


def test_report_compares_methods_and_saved_boxes_reproduce_recall(run_evaluate):
    table = run_evaluate('--save-boxes', 'saved', '--json', 'report.json')
    assert table.startswith('.: 2 frames, 2 objects')
    assert 'blind control' in table

    report = json.loads(run_evaluate('--boxes', 'external', '--boxes', 'reloaded=saved', '--json'))
    methods = report['methods']
    method_name = report['parameters']['method']
    assert methods[method_name]['recall']['0.9']['1'] == 100
    assert methods[method_name]['average_recall']['1000'] == 100
    external_recall = methods['external']['classes']['Car']['recall']
    assert (external_recall['1'], external_recall['2']) == (0, 100)
    assert methods['blind control']['average_recall']['1'] < 100
    assert methods['reloaded'] == methods[method_name]
    saved_report = json.loads(Path('report.json').read_text())
    assert saved_report['methods'][method_name] == methods[method_name]


def test_plot_flag_writes_non_blank_image(run_evaluate):
    pytest.importorskip('matplotlib')
    run_evaluate('--plot', 'plot.png')
    assert cv2.imread('plot.png').std() > 10


@pytest.mark.parametrize(
    'arguments, expected_error',
    [
        ('external', 'no images in image_2'),
        ('. --boxes image_2', 'must contain either 0.txt or 0.csv'),
        ('. --boxes external --boxes external', "two methods are named 'external'"),
        ('. --save-boxes external', 'external exists'),
        ('. --plot plot.doc', 'must end in one of'),
    ],
)
def test_invalid_input_is_rejected(run_failing_cli, arguments, expected_error):
    assert expected_error in run_failing_cli('evaluate', *arguments.split(), '--difficulty', 'all')
