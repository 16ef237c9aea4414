import numpy as np
import pytest

from stereo_proposals_ros.datasets.labels import read_labels

LABEL_TEXT = """\
Car 0.00 0 0 10 10 60 50 2 1 4 3 1.5 20 0
Pedestrian 0.30 1 0 10 10 20 35 -1 -1 -1 -1000 -1000 -1000 -10
DontCare -1 -1 -10 1 2 3 4 -1 -1 -1 -1000 -1000 -1000 -10

Cyclist 0.00 2 0 10 10 20 90 0 0 0 0 0 0 0 0.9
Car 0.00 0 0 10 10 20 34.9
"""


def parse_labels(directory, text):
    path = directory / 'labels.txt'
    path.write_text(text)
    return read_labels(path)


def test_labels_include_difficulty_centers_and_dont_care_regions(tmp_path):
    labels = parse_labels(tmp_path, LABEL_TEXT)
    assert labels.classes.tolist() == ['Car', 'Pedestrian', 'Cyclist', 'Car']
    assert labels.difficulty.tolist() == [0, 1, 2, 3]
    moderate_boxes = labels.boxes[labels.get_difficulty_mask('moderate')]
    assert moderate_boxes.tolist() == [[10, 10, 60, 50], [10, 10, 20, 35]]
    assert labels.centers[0].tolist() == [3, 0.5, 20]
    assert np.isnan(labels.centers[1:]).all()
    assert labels.dont_care_boxes.tolist() == [[1, 2, 3, 4]]


def test_empty_file_has_no_boxes(tmp_path):
    labels = parse_labels(tmp_path, '')
    assert labels.boxes.shape == labels.dont_care_boxes.shape == (0, 4)


@pytest.mark.parametrize(
    'line, expected_error',
    [
        ('0 0.5 0.5 0.1 0.1', 'not 5'),
        ('Car 0 0 0 10,5 10 20 30', "'10,5' is not a number"),
        ('Car 0 0 0 50 50 20 30', 'x1 <= x2'),
        ('Car 0 0 0 nan 50 20 30', 'not a finite'),
    ],
)
def test_invalid_label_is_reported_with_line_number(tmp_path, line, expected_error):
    with pytest.raises(ValueError, match=f'labels.txt, line 2: .*{expected_error}'):
        parse_labels(tmp_path, f'\n{line}')
