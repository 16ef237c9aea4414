import pytest

from stereo_proposals_ros.datasets.calibration_files import RegionOfInterest, read_calibration
from stereo_proposals_ros.geometry.camera import Camera

LEFT_P = [500, 0, 320, 0, 0, 500, 240, 0, 0, 0, 1, 0]
RIGHT_P = [500, 0, 320, -60, 0, 500, 240, 0, 0, 0, 1, 0]
LEFT_P_TEXT = ' '.join(f'{value:e}' for value in LEFT_P)
RIGHT_P_TEXT = ' '.join(f'{value:e}' for value in RIGHT_P)
CAMERA_YAML = f"""\
image_width: 640
image_height: 480
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.1, 1e-05, 0., 0, .5]
projection_matrix:
  rows: 3
  cols: 4
  data: {RIGHT_P}
"""


def parse_calibration(directory, *texts):
    """Write each text to a file in `directory` and read the files as one calibration."""
    paths = [directory / f'{index}.file' for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return read_calibration(paths)


@pytest.mark.parametrize(
    'text',
    [
        CAMERA_YAML,
        '\ufeff' + CAMERA_YAML.replace('\n', '\r\n'),
        '%YAML:1.0\n---\n' + CAMERA_YAML.replace('matrix:', 'matrix: !!opencv-matrix\n  dt: d'),
        '%YAML:1.0\n' + CAMERA_YAML,
        '# right camera\n' + CAMERA_YAML.replace('640', '"640"').replace('480', '480.0'),
        CAMERA_YAML.replace('rows: 3\n  cols: 4', 'rows: 4\n  cols: 3'),
        CAMERA_YAML.replace(str(RIGHT_P), str([RIGHT_P[:4], RIGHT_P[4:8], RIGHT_P[8:]])),
        f'width: 640\nheight: 480\nD: [-0.1, 1e-05, 0, 0, 0.5]\nP: {RIGHT_P}\n---\n' * 2,
    ],
)
def test_yaml_variants_are_parsed(tmp_path, text):
    info, second_info = parse_calibration(tmp_path, text)
    assert info.p == RIGHT_P
    assert info.d == [-0.1, 1e-5, 0, 0, 0.5]
    assert info.distortion_model == 'plumb_bob'
    assert (info.width, info.height) == (640, 480)
    assert second_info is None


def test_topic_echo_output_keeps_binning_and_roi_despite_truncated_last_message(tmp_path):
    message = f'p: {LEFT_P}\nbinning_x: 2\nbinning_y: 4\nroi:\n  x_offset: 8\n  width: 100\n'
    info, _ = parse_calibration(tmp_path, f'{message}---\np: [5')
    assert (info.binning_x, info.binning_y) == (2, 4)
    assert info.roi == RegionOfInterest(x_offset=8, width=100)


@pytest.mark.parametrize(
    'template',
    [
        'P2: {left}\nP3: {right}\n\n',
        'P0: {right}\nP1: {left}\nP2: {left}  \nP3: {right}\nR_rect 1 0 0\nTr_velo_cam 1 2',
        'P0: {left}\nP1: {right}\nTr: 1 2 3',
        'calib_time: 09-Jan-2012 13:57:47\nP_rect_02: {left}\nP_rect_03: {right}',
        '\ufeffStereo camera\r\n# in pixels\r\n  p3 :\t{right}\r\n  p2 {left} # left',
    ],
)
def test_kitti_variants_are_parsed(tmp_path, template):
    text = template.format(left=LEFT_P_TEXT, right=RIGHT_P_TEXT)
    left, right = parse_calibration(tmp_path, text)
    assert Camera.from_projections(left.p, right.p) == Camera(500, 500, 320, 240, 0.12)


@pytest.mark.parametrize(
    'texts, expected_error',
    [
        ([''], 'neither a ROS camera YAML file nor KITTI'),
        (['cam0=[1 0 2; 0 1 2; 0 0 1]'], 'neither a ROS camera YAML file nor KITTI'),
        (['camera_matrix: [1]'], 'no projection_matrix'),
        ([CAMERA_YAML[:-20]], 'is not valid YAML'),
        ([CAMERA_YAML + CAMERA_YAML], 'duplicate key image_width'),
        ([CAMERA_YAML.replace('-60', '-60,5')], 'projection_matrix has 13 values, expected 12'),
        ([CAMERA_YAML.replace('-60', '.nan')], "'.nan' is not a number"),
        ([CAMERA_YAML.replace('640', '-640')], 'image_width must be a non-negative integer'),
        ([CAMERA_YAML] * 3, 'describes 3 cameras'),
        ([f'P3: {RIGHT_P_TEXT}'], 'no P2 line'),
        ([f'P2: {LEFT_P_TEXT}\nP3: 1 2 3'], 'line 2: P3 has 3 values, expected 12'),
        ([f'P2: {LEFT_P_TEXT}'.replace('.', ',')], "line 1: '5,000000e.02' is not a number"),
        ([f'P2: {LEFT_P_TEXT}\nP2: {RIGHT_P_TEXT}'], 'P2 more than once'),
    ],
)
def test_invalid_file_is_rejected(tmp_path, texts, expected_error):
    with pytest.raises(ValueError, match=expected_error):
        parse_calibration(tmp_path, *texts)


@pytest.mark.parametrize(
    'name, width, fx, baseline',
    [
        ('camera_calibration_usb_rig', 640, 861.04, 0.1373),
        ('oakd_driver', 1280, 833.04, 0.2911),
        ('oakd_examples', 1280, 852.10, 10.8236),
        ('realsense_t265_fisheye', 848, 288.46, 0.0641),
        ('rtabmap_opencv_style', 640, 487.61, 0.1197),
        ('zed_720p', 1280, 696.39, 0.5162),
    ],
)
def test_real_calibrations_have_expected_width_fx_and_baseline(
    data_directory, name, width, fx, baseline
):
    directory = data_directory / 'camera_info' / name
    left, right = read_calibration([directory / 'left.yaml', directory / 'right.yaml'])
    camera = Camera.from_projections(left.p, right.p)
    assert (left.width, round(camera.fx, 2), round(camera.baseline, 4)) == (width, fx, baseline)
