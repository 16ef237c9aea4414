import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from stereo_proposals_ros import visualization

from support.record_assertions import assert_records_equal

KITTI_CALIBRATION = 'P2: 400 0 150 0 0 400 110 0 0 0 1 0\nP3: 400 0 150 -100 0 400 110 0 0 0 1 0\n'
CAMERA_YAML_TEMPLATE = """\
image_width: 321
image_height: 217
camera_matrix: {{data: [400, 0, 150, 0, 400, {cy}, 0, 0, 1]}}
projection_matrix: {{data: [400, 0, 150, {tx}, 0, 400, 110, 0, 0, 0, 1, 0]}}
"""
STEREO_COMMAND = ('pair', 'left.png', 'right.png')


@pytest.fixture(autouse=True)
def input_files(tmp_path, scene):
    left, right = scene.pairs[0]
    for name, image in {'left': left, 'right': right, 'depth': scene.depth_mm}.items():
        cv2.imwrite(str(tmp_path / f'{name}.png'), image)
    (tmp_path / 'calib.txt').write_text(KITTI_CALIBRATION)
    (tmp_path / 'left.yaml').write_text(CAMERA_YAML_TEMPLATE.format(tx=0, cy=110))
    (tmp_path / 'right.yaml').write_text(CAMERA_YAML_TEMPLATE.format(tx=-100, cy=110))


def parse_records(result):
    assert result.exit_code == 0
    return json.loads(result.stdout)['proposals']


@pytest.mark.parametrize(
    'calibration', ['calib.txt', 'left.yaml right.yaml', 'left.yaml -p baseline:=0.25']
)
def test_json_output_matches_python_api(run_cli, scene, calibration):
    result = run_cli(*STEREO_COMMAND, '--json', '--calib', *calibration.split())
    assert_records_equal(parse_records(result), scene.stereo_proposals[0])
    assert result.stderr == ''


def test_positions_and_sizes_are_null_without_calibration(run_cli):
    result = run_cli(*STEREO_COMMAND, '--json', '-p', 'max_proposals:=3')
    records = parse_records(result)
    assert [(record['position'], record['size']) for record in records] == [(None, None)] * 3
    assert result.stderr == ''


def test_depth_input_matches_python_api(run_cli, scene):
    result = run_cli('pair', 'left.png', 'depth.png', '--depth', '--json', '--calib', 'calib.txt')
    assert_records_equal(parse_records(result), scene.depth_proposals)


def test_12_bit_images_with_alpha_match_8_bit_result(run_cli, scene):
    for path, image in zip(('left12.png', 'right12.png'), scene.pairs[0], strict=True):
        cv2.imwrite(path, cv2.cvtColor(image, cv2.COLOR_BGR2BGRA).astype(np.uint16) << 4)
    result = run_cli('pair', 'left12.png', 'right12.png', '--json', '--calib', 'calib.txt')
    assert_records_equal(parse_records(result), scene.stereo_proposals[0])


def test_unrectified_images_cause_warning_unless_rectify_is_set(run_cli):
    cv2.imwrite('raw.png', np.roll(cv2.imread('right.png'), 6, axis=0))
    Path('raw.yaml').write_text(CAMERA_YAML_TEMPLATE.format(tx=-100, cy=116))
    arguments = ['pair', 'left.png', 'raw.png', '--json', '--calib', 'left.yaml', 'raw.yaml']
    assert 'not rectified' in run_cli(*arguments).stderr
    result = run_cli(*arguments, '-p', 'rectify:=true')
    assert result.stderr == ''
    assert len(parse_records(result)) > 10


def test_swapped_yaml_files_cause_warning_and_null_positions(run_cli):
    result = run_cli(*STEREO_COMMAND, '--json', '--calib', 'right.yaml', 'left.yaml')
    assert 'baseline of -0.25 m' in result.stderr
    assert {record['position'] for record in parse_records(result)} == {None}


def test_kitti_calibration_for_different_image_size_causes_warning(run_cli):
    Path('double_size.txt').write_text(KITTI_CALIBRATION.replace('150', '300'))
    assert 'resized' in run_cli(*STEREO_COMMAND, '--calib', 'double_size.txt').stderr


def test_table_and_output_images_match_python_api(run_cli, scene):
    output_flags = ['--overlay', 'new/overlay.png', '--depth-colour', 'depth_color.png']
    result = run_cli(*STEREO_COMMAND, '--calib', 'calib.txt', *output_flags)
    proposals = scene.stereo_proposals[0]

    rows = result.stdout.splitlines()[1:]
    assert len(rows) == len(proposals)
    rank, score, *values = map(float, rows[0].split())
    assert rank == 1
    # Each tolerance is slightly more than half of the last printed digit.
    assert score == pytest.approx(proposals.scores[0], abs=0.00051)
    assert values[:4] == pytest.approx(proposals.boxes[0].tolist(), abs=0.51)
    expected_meters = [*proposals.positions[0], *proposals.sizes[0, :2]]
    assert values[4:] == pytest.approx(expected_meters, abs=0.0051)

    expected_overlay = visualization.draw_overlay(
        scene.pairs[0][0], proposals.boxes, proposals.scores, proposals.positions
    )
    assert np.array_equal(cv2.imread('new/overlay.png'), expected_overlay)
    expected_depth_image = visualization.colorize_disparity(proposals.disparity, (321, 217))
    assert np.array_equal(cv2.imread('depth_color.png'), expected_depth_image)


@pytest.mark.parametrize(
    'arguments, expected_error',
    [
        ('left.png missing.png', 'missing.png: No such file'),
        ('left.png calib.txt', 'calib.txt'),
        ('left.png small.png', 'differ in size'),
        ('left.png depth.png', 'add --depth'),
        ('left.png right.png --depth', 'right.png is not a depth image'),
        ('left.png right.png --calib left.png', 'left.png is not UTF-8 text'),
        ('left.png right.png --overlay left.png', 'left.png exists and is not overwritten'),
        ('left.png right.png --overlay overlay.txt', 'must end in an image file extension'),
        ('left.png right.png -p rectify:=true', 'rectify requires --calib'),
        ('left.png right.png -p threads:=0', 'threads must be between'),
    ],
)
def test_invalid_input_is_rejected_without_modifying_files(
    run_failing_cli, arguments, expected_error
):
    cv2.imwrite('small.png', np.zeros((20, 20), np.uint8))
    original_bytes = Path('left.png').read_bytes()
    assert expected_error in run_failing_cli('pair', *arguments.split())
    assert Path('left.png').read_bytes() == original_bytes
