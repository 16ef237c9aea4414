"""Text files of ranked boxes, one file per frame, for comparing methods.

A row is `x1 y1 x2 y2` with an optional score, or a line in KITTI's result format. The delimiter is
a space, comma, semicolon or tab. An optional header may specify a different column order.
"""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from stereo_proposals_ros.datasets.text_parsing import parse_numbers, read_rows, read_text
from stereo_proposals_ros.runtime.files import create_file

_COORDINATE_NAMES = ('x1', 'y1', 'x2', 'y2')
# For files without a header: the indices of x1, y1, x2, y2 and, if present, the score.
_COLUMN_INDICES_BY_FIELD_COUNT = {
    4: [0, 1, 2, 3],
    5: [0, 1, 2, 3, 4],
    15: [4, 5, 6, 7],  # KITTI label
    16: [4, 5, 6, 7, 15],  # KITTI result
}


def read_box_directory(directory: Path, frame_names: Sequence[str]) -> list[np.ndarray]:
    """Return the boxes of each frame in `frame_names`."""
    frame_boxes = []
    for name in frame_names:
        candidates = (directory / f'{name}.txt', directory / f'{name}.csv')
        paths = [path for path in candidates if path.exists()]
        if len(paths) != 1:
            raise ValueError(
                f'{directory} must contain either {name}.txt or {name}.csv; use an empty file for '
                'a frame without boxes'
            )
        frame_boxes.append(read_boxes(paths[0]))
    return frame_boxes


def read_boxes(path: Path) -> np.ndarray:
    """Return (N, 4) boxes in descending order of score or, without scores, in file order."""
    rows: list[list[float]] = []
    header = _read_header(path)
    field_count = len(header)
    column_indices = [
        header.index(name) for name in (*_COORDINATE_NAMES, 'score') if name in header
    ]
    for location, line in read_rows(path):
        fields = _split_fields(line)
        if not any(fields) or fields == header:
            continue
        if not field_count:
            field_count = len(fields)
            column_indices = _COLUMN_INDICES_BY_FIELD_COUNT.get(field_count, [])
        if len(fields) != field_count or not column_indices:
            raise ValueError(
                f'{location} has {len(fields)} fields: all rows must have the same format, either '
                "x1 y1 x2 y2 with an optional score or KITTI's 16 fields, with '.' as the decimal "
                'separator'
            )
        row = parse_numbers((fields[index] for index in column_indices), location)
        x1, y1, x2, y2 = row[:4]
        if x2 < x1 or y2 < y1:
            raise ValueError(f'{location}: the box must be x1 y1 x2 y2, not x y width height')
        rows.append(row)
    table = np.array(rows, float).reshape(len(rows), len(column_indices) or 4)
    if table.shape[1] == 5:
        scores = table[:, 4]
        table = table[np.argsort(-scores, kind='stable')]
    boxes = table[:, :4]
    if len(boxes) and boxes.max() <= 1:
        raise ValueError(f'{path}: boxes must be in pixels, not in normalized coordinates')
    return boxes


def write_boxes(path: Path, boxes: np.ndarray, scores: np.ndarray) -> None:
    with create_file(path) as file:
        np.savetxt(file, np.column_stack([boxes, scores]), '%.9g', header='x1 y1 x2 y2 score')


def _read_header(path: Path) -> list[str]:
    """Return the column names, or [] without a header. NumPy writes the header as a comment."""
    for line in read_text(path).splitlines():
        if 'x1' in line.lower():
            fields = _split_fields(line.strip().lstrip('# '))
            if set(_COORDINATE_NAMES) <= set(fields):
                return fields
    return []


def _split_fields(line: str) -> list[str]:
    """Return the lowercase fields of `line`, detecting the delimiter from the line itself."""
    delimiter = next((character for character in ';\t,' if character in line), ' ')
    fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [field.strip().lower() for field in fields]
