"""Read calibration files: ROS camera YAML, saved CameraInfo messages and KITTI text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stereo_proposals_ros.datasets.text_parsing import (
    YamlMapping,
    parse_numbers,
    parse_yaml,
    read_rows,
    read_text,
)

_KITTI_ROW_PATTERN = re.compile(r'(\w+)\s*:?\s*(.*)')
_KITTI_PROJECTION_PATTERN = re.compile(r'^\s*P(_rect_0)?[0-3]\b', re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class RegionOfInterest:
    """The fields of a sensor_msgs/RegionOfInterest."""

    x_offset: int = 0
    y_offset: int = 0
    width: int = 0
    height: int = 0


@dataclass(frozen=True)
class SavedCameraInfo:
    """The fields of a sensor_msgs/CameraInfo. Fields that the file omits are zero or empty."""

    p: Sequence[float]
    k: Sequence[float] = (0.0,) * 9
    r: Sequence[float] = (0.0,) * 9
    d: Sequence[float] = ()
    distortion_model: str = ''
    width: int = 0
    height: int = 0
    binning_x: int = 0
    binning_y: int = 0
    roi: RegionOfInterest = field(default_factory=RegionOfInterest)


def read_calibration(paths: Sequence[Path]) -> tuple[SavedCameraInfo, SavedCameraInfo | None]:
    """Return the left camera and the right camera, or None, from one or two files."""
    cameras = [camera for path in paths for camera in _read_calibration_file(path)]
    if not 1 <= len(cameras) <= 2:
        raise ValueError(
            f'the calibration describes {len(cameras)} cameras: pass one KITTI file, or the left '
            'and right YAML files'
        )
    return cameras[0], cameras[1] if len(cameras) == 2 else None


def _read_calibration_file(path: Path) -> list[SavedCameraInfo]:
    text = read_text(path)
    if _KITTI_PROJECTION_PATTERN.search(text):
        return _read_kitti_calibration(path)
    # OpenCV writes the invalid directive `%YAML:1.0`. No directive affects the result.
    documents = parse_yaml(re.sub(r'(?m)^%YAML.*', '', text), path)
    first_document = next(documents, None)
    if not isinstance(first_document, dict):
        raise ValueError(f'{path} is neither a ROS camera YAML file nor KITTI text with a P2 line')
    mappings = [{key.lower(): value for key, value in first_document.items()}]
    # The key `p` identifies output of `topic echo`. Only its first message is parsed, because the
    # others repeat it and the last one may be truncated.
    if 'p' not in mappings[0]:
        mappings += [document for document in documents if isinstance(document, dict)]
    return [_parse_camera_yaml(mapping, path) for mapping in mappings]


def _parse_camera_yaml(fields: YamlMapping, path: Path) -> SavedCameraInfo:
    def parse_matrix(file_key: str, message_key: str, expected_length: int | None) -> list[float]:
        value = fields.get(file_key, fields.get(message_key))
        if value is None:
            return [0.0] * (expected_length or 0)
        # `rows` and `cols` are ignored, because the files of some drivers have them swapped.
        data = value.get('data') if isinstance(value, dict) else value
        if not isinstance(data, list):
            raise ValueError(f'{path}: {file_key} must contain a list of numbers')
        tokens = [token for row in data for token in (row if isinstance(row, list) else [row])]
        values = parse_numbers(tokens, f'{path}, {file_key}')
        return _validate_length(values, expected_length, f'{path}: {file_key}')

    def parse_integer(mapping: YamlMapping, *keys: str) -> int:
        """Return the value of the first of `keys` that is in `mapping`, or 0."""
        token = next((mapping[key] for key in keys if key in mapping), '0')
        (value,) = parse_numbers([token], f'{path}, {keys[0]}')
        if value < 0 or not value.is_integer():
            raise ValueError(f'{path}: {keys[0]} must be a non-negative integer, not {token}')
        return int(value)

    if not fields.keys() & {'projection_matrix', 'p'}:
        raise ValueError(
            f'{path} has no projection_matrix: pass the left.yaml and right.yaml that '
            'camera_calibration saves, or KITTI text with a P2 line'
        )
    roi_value = fields.get('roi')
    roi_fields = roi_value if isinstance(roi_value, dict) else {}
    return SavedCameraInfo(
        p=parse_matrix('projection_matrix', 'p', 12),
        k=parse_matrix('camera_matrix', 'k', 9),
        r=parse_matrix('rectification_matrix', 'r', 9),
        d=parse_matrix('distortion_coefficients', 'd', None),
        distortion_model=str(fields.get('distortion_model', 'plumb_bob')).strip().lower(),
        width=parse_integer(fields, 'image_width', 'width'),
        height=parse_integer(fields, 'image_height', 'height'),
        binning_x=parse_integer(fields, 'binning_x'),
        binning_y=parse_integer(fields, 'binning_y'),
        roi=RegionOfInterest(
            x_offset=parse_integer(roi_fields, 'x_offset'),
            y_offset=parse_integer(roi_fields, 'y_offset'),
            width=parse_integer(roi_fields, 'width'),
            height=parse_integer(roi_fields, 'height'),
        ),
    )


def _read_kitti_calibration(path: Path) -> list[SavedCameraInfo]:
    """Read color cameras 2 and 3 or, if the file has neither, grayscale cameras 0 and 1."""
    # Maps a key, such as P2, to the (location, text) of each line that defines it.
    rows: dict[str, list[tuple[str, str]]] = {}
    for location, line in read_rows(path):
        if match := _KITTI_ROW_PATTERN.fullmatch(line):
            # KITTI's raw recordings use P_rect_02 for P2 and S_rect_02 for the image size.
            key = match[1].upper().replace('_RECT_0', '')
            rows.setdefault(key, []).append((location, match[2]))

    def parse_values(key: str, expected_length: int) -> list[float]:
        definitions = []
        for location, text in rows[key]:
            values = parse_numbers(text.split(), location)
            definitions.append(_validate_length(values, expected_length, f'{location}: {key}'))
        if any(definition != definitions[0] for definition in definitions):
            raise ValueError(f'{path} defines {key} more than once, with different values')
        return definitions[0]

    def parse_camera(index: int) -> SavedCameraInfo:
        width, height = parse_values(f'S{index}', 2) if f'S{index}' in rows else (0, 0)
        return SavedCameraInfo(parse_values(f'P{index}', 12), width=int(width), height=int(height))

    left_index = 2 if rows.keys() & {'P2', 'P3'} else 0
    if f'P{left_index}' not in rows:
        raise ValueError(f'{path} has no P{left_index} line, which describes the left camera')
    return [parse_camera(index) for index in (left_index, left_index + 1) if f'P{index}' in rows]


def _validate_length(values: list[float], expected_length: int | None, name: str) -> list[float]:
    """Return `values`. An `expected_length` of None accepts any length."""
    if expected_length is not None and len(values) != expected_length:
        raise ValueError(f'{name} has {len(values)} values, expected {expected_length}')
    return values
