import pytest

from stereo_proposals_ros.datasets.box_files import read_boxes


@pytest.mark.parametrize(
    'text',
    [
        '1 2 30 40\n5.5 6 70 80',
        '# two boxes\r\n5.5, 6, 70, 80, 0.1\r\n\r\n1, 2, 30, 40, 9e-1\r\n',
        '\ufeffScore;X1;X2;Y1;Y2;note\n0.9;1;30;2;40;a\n;;;;;\n0.1;"5.5";70;6;80;b',
        '# score x1 y1 x2 y2\n0.1 5.5 6 70 80\n0.9 1 2 30 40',
        '1\t2\t30\t40\t1\n5.5\t6\t70\t80\t1',
        'Car -1 -1 0 5.5 6 70 80 0 0 0 0 0 0 0 -2\nVan -1 -1 0 1 2 30 40 0 0 0 0 0 0 0 3',
    ],
)
def test_supported_formats_are_parsed_and_sorted_by_score(tmp_path, text):
    path = tmp_path / 'boxes.txt'
    path.write_text(text)
    assert read_boxes(path).tolist() == [[1, 2, 30, 40], [5.5, 6, 70, 80]]


@pytest.mark.parametrize(
    'text, expected_error',
    [
        ('1 2 30', 'line 1 has 3 fields'),
        ('1 2 30 40\n1 2 30 40 0.5', 'line 2 has 5 fields'),
        ('1,5;2;30;40', "'1,5' is not a number"),
        ('1,2,30,40\n#DIV/0!,2,30,40', "line 2: '#div/0!' is not a number"),
        ('50 60 10 10', 'not x y width height'),
        ('0.1 0.1 0.5 0.5', 'must be in pixels'),
    ],
)
def test_malformed_file_is_rejected(tmp_path, text, expected_error):
    path = tmp_path / 'boxes.txt'
    path.write_text(text)
    with pytest.raises(ValueError, match=expected_error):
        read_boxes(path)
