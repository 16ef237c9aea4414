"""Datasets of stereo or depth frames in the directory layout of the KITTI object benchmark.

image_2/NAME.png    the left image: PNG, JPEG, BMP, PGM, PPM, TIFF or WebP
image_3/NAME.png    the right image, or
depth/NAME.png      the depth image: 16-bit millimeters, or a float TIFF in meters
calib/NAME.txt      optional; or one calib.txt for all frames
label_2/NAME.txt    optional
drives.csv          optional; the columns id and drive give each frame's recording sequence
timestamps.txt      optional; one line per frame
"""

import csv
import importlib.util
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cached_property
from pathlib import Path

import numpy as np

from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.datasets.calibration_files import read_calibration
from stereo_proposals_ros.datasets.labels import Labels, read_labels
from stereo_proposals_ros.datasets.text_parsing import get_natural_sort_key, read_rows, read_text
from stereo_proposals_ros.geometry.camera import Camera
from stereo_proposals_ros.imaging.codecs import convert_to_uint8, decode_image_bytes

_IMAGE_SUFFIXES = {'.png', '.jpg', '.jpeg', '.bmp', '.pgm', '.ppm', '.tif', '.tiff', '.webp'}


@dataclass(frozen=True)
class DatasetSample:
    """One frame of a dataset. Its files are read on first access and cached in the instance."""

    name: str
    left_path: Path
    right_path: Path | None = None
    depth_path: Path | None = None
    label_path: Path | None = None
    calibration: Path | Camera | None = None
    # Frames of one sequence are correlated, so a train/test split must not separate them.
    sequence_id: str = ''
    stamp_ns: int | None = None

    @cached_property
    def _images(self) -> list[np.ndarray]:
        return read_images(*filter(None, (self.left_path, self.right_path)))

    @property
    def left(self) -> np.ndarray:
        """The uint8 left image: BGR, or grayscale if the file is grayscale."""
        return self._images[0]

    @property
    def right(self) -> np.ndarray | None:
        return self._images[1] if self.right_path else None

    @cached_property
    def depth(self) -> np.ndarray | None:
        """The float32 depth in meters, 0 where invalid."""
        return read_depth(self.depth_path) if self.depth_path else None

    @cached_property
    def camera(self) -> Camera | None:
        if isinstance(self.calibration, Path):
            return _read_camera(self.calibration)
        return self.calibration

    @cached_property
    def labels(self) -> Labels:
        if self.label_path is None:
            raise ValueError(
                f'{self.left_path} has no label_2/{self.name}.txt; use an empty file for a frame '
                'without objects'
            )
        return read_labels(self.label_path)

    def load_frame(self) -> Frame:
        """Read the images and the calibration. A right image takes precedence over depth."""
        if self.right is not None:
            return Frame.from_stereo(self.left, self.right, self.camera)
        assert self.depth is not None
        return Frame.from_depth(self.left, self.depth, self.camera)


class Dataset:
    """The frames in a directory, in natural sort order of their names.

    Each access returns a new `DatasetSample`, so the dataset itself caches no images.
    """

    def __init__(self, directory: Path | str) -> None:
        self.directory = Path(directory)
        self._left_paths = _find_images(self.directory / 'image_2')
        self._right_paths = _find_images(self.directory / 'image_3')
        self._depth_paths = _find_images(self.directory / 'depth')
        if not self._left_paths:
            raise ValueError(
                f'{self.directory} has no images in image_2: a dataset in KITTI layout contains '
                'image_2, and image_3 or depth'
            )
        self.frame_names = sorted(self._left_paths, key=get_natural_sort_key)
        unpaired_names = [
            name
            for name in self.frame_names
            if name not in self._right_paths and name not in self._depth_paths
        ]
        if unpaired_names:
            raise ValueError(
                f'{self.directory}: {len(unpaired_names)} of {len(self)} frames, such as '
                f'{unpaired_names[0]}, have no image in image_3 or depth'
            )
        self._sequence_ids = _read_sequence_ids(self.directory / 'drives.csv', self.frame_names)
        self._stamps_ns = _read_stamps_ns(self.directory / 'timestamps.txt', len(self))

    def __len__(self) -> int:
        return len(self.frame_names)

    def __iter__(self) -> Iterator[DatasetSample]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> DatasetSample:
        name = self.frame_names[index]
        label_path = self.directory / 'label_2' / f'{name}.txt'
        return DatasetSample(
            name=name,
            left_path=self._left_paths[name],
            right_path=self._right_paths.get(name),
            depth_path=self._depth_paths.get(name),
            label_path=label_path if label_path.exists() else None,
            calibration=self._find_calibration_path(name),
            sequence_id=self._sequence_ids.get(name, name),
            stamp_ns=self._stamps_ns[index] if self._stamps_ns else None,
        )

    def _find_calibration_path(self, frame_name: str) -> Path | None:
        frame_path = self.directory / 'calib' / f'{frame_name}.txt'
        for path in (frame_path, self.directory / 'calib.txt'):
            if path.exists():
                return path
        # If calib/ exists, a missing file is an error, which is raised when the file is read.
        return frame_path if frame_path.parent.is_dir() else None


def sample_pair() -> DatasetSample:
    """Return the Middlebury 2014 motorcycle pair (Scharstein et al.) bundled with scikit-image."""
    # The package is only located, because importing it takes about a second.
    spec = importlib.util.find_spec('skimage')
    if spec is None or spec.origin is None:
        raise ValueError('the sample pair requires scikit-image: install it, or pass image files')
    data_directory = Path(spec.origin).parent / 'data'
    camera = Camera(
        fx=994.978, fy=994.978, cx=311.193, cy=254.877, baseline=0.193001, disparity_offset=-31.086
    )
    return DatasetSample(
        name='motorcycle',
        left_path=data_directory / 'motorcycle_left.png',
        right_path=data_directory / 'motorcycle_right.png',
        calibration=camera,
    )


def read_depth(path: Path) -> np.ndarray:
    """Return float32 meters from a 16-bit image in millimeters or a float image in meters."""
    depth = _read_image(path)
    if depth.ndim != 2 or depth.dtype not in (np.uint16, np.float32, np.float64):
        raise ValueError(
            f'{path} is not a depth image: it must have one channel of 16-bit millimeters or '
            'float meters'
        )
    units_per_meter = 1000 if depth.dtype == np.uint16 else 1
    return depth.astype(np.float32) / np.float32(units_per_meter)


def read_images(*paths: Path) -> list[np.ndarray]:
    """Return the images of one frame as uint8: BGR, or grayscale if the file is grayscale."""
    images = [_read_image(path) for path in paths]
    for path, image in zip(paths, images, strict=True):
        if image.dtype not in (np.uint8, np.uint16) or image.dtype != images[0].dtype:
            raise ValueError(
                f'{path} has {image.dtype} pixels, but the images must be both 8-bit or both '
                '16-bit. If it is a depth image, add --depth or move it to the depth directory'
            )
    return convert_to_uint8(*(image if image.ndim == 2 else image[..., :3] for image in images))


def _read_image(path: Path) -> np.ndarray:
    try:
        return decode_image_bytes(path.read_bytes())
    except ValueError as error:
        raise ValueError(f'{path}: {error}') from None


def _read_camera(path: Path) -> Camera:
    left_info, right_info = read_calibration([path])
    try:
        return Camera.from_projections(left_info.p, right_info.p if right_info else None)
    except ValueError as error:
        raise ValueError(f'{path}: {error}') from None


def _find_images(directory: Path) -> dict[str, Path]:
    """Return the image files in `directory`, except dotfiles, keyed by frame name."""
    paths: dict[str, Path] = {}
    for path in sorted(directory.glob('[!.]*')):
        if path.suffix.lower() not in _IMAGE_SUFFIXES:
            continue
        if path.stem in paths:
            raise ValueError(
                f'{paths[path.stem]} and {path.name} have the same frame name: remove one'
            )
        paths[path.stem] = path
    return paths


def _read_sequence_ids(path: Path, frame_names: list[str]) -> dict[str, str]:
    """Return each frame's value in the `drive` column of `path`, or {} if there is no file."""
    if not path.exists():
        return {}
    lines = read_text(path).replace(';', ',').replace('\t', ',').splitlines()
    rows = [[cell.strip() for cell in row] for row in csv.reader(lines, skipinitialspace=True)]
    for row_index, row in enumerate(rows):
        header = [cell.lower() for cell in row]
        if 'id' in header and 'drive' in header:
            records = [dict(zip(header, cells, strict=False)) for cells in rows[row_index + 1 :]]
            break
    else:
        raise ValueError(f'{path} must have a header with the columns id and drive')
    listed_ids = {record.get('id'): record.get('drive', '') for record in records}
    sequence_ids = {}
    for name in frame_names:
        # Spreadsheet programs remove leading zeros, so the id 000012 may be saved as 12.
        sequence_id = listed_ids.get(name) or listed_ids.get(name.lstrip('0') or '0')
        if not sequence_id:
            raise ValueError(f'{path} specifies no drive for frame {name}')
        sequence_ids[name] = sequence_id
    return sequence_ids


def _read_stamps_ns(path: Path, frame_count: int) -> list[int]:
    if not path.exists():
        return []
    stamps_ns = [_parse_stamp_ns(text, location) for location, text in read_rows(path)]
    if len(stamps_ns) != frame_count:
        raise ValueError(f'{path} has {len(stamps_ns)} timestamps for {frame_count} frames')
    return stamps_ns


def _parse_stamp_ns(text: str, location: str) -> int:
    try:
        if re.match(r'\d{4}-', text):
            return int(np.datetime64(text, 'ns').astype(np.int64))
        return int(Decimal(text) * 10**9)
    except (ValueError, OverflowError, InvalidOperation):
        raise ValueError(
            f'{location}: {text!r} is neither a number of seconds nor a date and time such as '
            '2011-09-26 13:04:32.345'
        ) from None
