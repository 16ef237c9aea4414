import cv2
import numpy as np
import pytest

from stereo_proposals_ros.datasets.kitti import Dataset
from stereo_proposals_ros.geometry.camera import Camera

CALIBRATION_TEXT = 'P2: 500 0 32 50 0 510 24 0 0 0 1 0\nP3: 500 0 30 -50 0 510 24 0 0 0 1 0\n'


def write_file(path, content):
    """Write `content`, which is text or an image, creating the parent directory if necessary."""
    path.parent.mkdir(exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    else:
        cv2.imwrite(str(path), content)


@pytest.fixture
def dataset_directory(tmp_path):
    """A dataset with the stereo frame `2`, the depth frame `10`, and two files to ignore."""
    for name in ('2', '10'):
        write_file(tmp_path / f'image_2/{name}.png', np.full((48, 64, 3), int(name), np.uint8))
    write_file(tmp_path / 'image_3/2.bmp', np.full((48, 64), 7, np.uint8))
    write_file(tmp_path / 'depth/10.png', np.full((48, 64), 1500, np.uint16))
    write_file(tmp_path / 'image_2/._2.png', 'macOS metadata')
    write_file(tmp_path / 'image_2/Thumbs.db', 'Windows thumbnail cache')
    return tmp_path


def test_stereo_and_depth_frames_are_loaded_in_natural_order(dataset_directory):
    stereo_sample, depth_sample = Dataset(dataset_directory)
    assert stereo_sample.name == stereo_sample.sequence_id == '2'
    assert (stereo_sample.left[0, 0, 0], stereo_sample.right[0, 0]) == (2, 7)
    assert stereo_sample.depth is None
    assert stereo_sample.camera is None
    assert stereo_sample.stamp_ns is None
    assert depth_sample.name == '10'
    assert depth_sample.right is None
    assert depth_sample.depth.dtype == np.float32
    assert (depth_sample.depth == 1.5).all()


def test_per_frame_calibration_overrides_shared_calibration(dataset_directory):
    write_file(dataset_directory / 'calib.txt', CALIBRATION_TEXT)
    write_file(dataset_directory / 'calib/10.txt', CALIBRATION_TEXT.splitlines()[0])
    assert [sample.camera for sample in Dataset(dataset_directory)] == [
        Camera(500, 510, 32, 24, baseline=0.2, disparity_offset=2),
        Camera(500, 510, 32, 24),
    ]


def test_labels_are_matched_by_frame_name(dataset_directory):
    write_file(dataset_directory / 'label_2/2.txt', 'Car 0 0 0 10 10 60 50')
    write_file(dataset_directory / 'label_2/10.txt', '')
    frame_boxes = [sample.labels.boxes.tolist() for sample in Dataset(dataset_directory)]
    assert frame_boxes == [[[10, 10, 60, 50]], []]


@pytest.mark.parametrize(
    'text', ['id,drive\n2,a\n10,b\n', '\ufeffDrives\r\n\r\nDrive; ID\r\na; 2\r\n;\r\n"b"; 10']
)
def test_sequence_ids_are_parsed_from_csv_dialects(dataset_directory, text):
    write_file(dataset_directory / 'drives.csv', text)
    assert [sample.sequence_id for sample in Dataset(dataset_directory)] == ['a', 'b']


def test_timestamps_have_nanosecond_precision(dataset_directory):
    text = '2011-09-26 13:04:32.345808896\n1317042272.449188864\n'
    write_file(dataset_directory / 'timestamps.txt', text)
    stamps_ns = [sample.stamp_ns for sample in Dataset(dataset_directory)]
    assert stamps_ns == [1317042272345808896, 1317042272449188864]


@pytest.mark.parametrize(
    'relative_path, content, expected_error',
    [
        ('image_2/3.png', 'x', 'such as 3, have no image in image_3 or depth'),
        ('image_2/2.jpg', 'x', 'have the same frame name'),
        ('image_2/2.png', '', '2.png: the data is not a'),
        ('depth/10.png', np.ones((48, 64), np.uint8), 'is not a depth image'),
        ('drives.csv', 'id,drive\n2,a', 'no drive for frame 10'),
        ('timestamps.txt', '0.1', '1 timestamps for 2 frames'),
        ('timestamps.txt', '0.1\nnoon', 'line 2'),
        ('calib.txt', CALIBRATION_TEXT.replace('-50', '150'), 'calib.txt: Camera baseline'),
        ('label_2/2.txt', '', 'has no label_2/10.txt'),
    ],
)
def test_invalid_dataset_is_rejected(dataset_directory, relative_path, content, expected_error):
    write_file(dataset_directory / relative_path, content)
    with pytest.raises(ValueError, match=expected_error):
        samples = list(Dataset(dataset_directory))
        # The files are read lazily, on attribute access.
        _ = [(sample.left, sample.depth, sample.camera) for sample in samples]
        _ = [sample.labels for sample in samples]


@pytest.mark.parametrize(
    'name, frame_count, object_count', [('street', 125, 458), ('tabletop', 54, 196)]
)
def test_real_datasets_have_documented_frame_and_object_counts(
    data_directory, name, frame_count, object_count
):
    dataset = Dataset(data_directory / name)
    assert len(dataset) == frame_count
    assert sum(sample.labels.get_difficulty_mask().sum() for sample in dataset) == object_count
