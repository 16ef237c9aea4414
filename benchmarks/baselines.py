"""The third-party baselines that the proposer is compared with.

Each detector has `propose(image) -> (boxes, scores)`, with (N, 4) x1 y1 x2 y2 boxes in descending
order of score, so it is also an external detector for `Proposer`. The detectors need OpenCV's
contrib build and ncnn in a separate environment (see requirements.txt), and a model directory:

    bing/ObjNess*.yml.gz     opencv_contrib's modules/saliency/samples/ObjectnessTrainedModel
    nanodet-m-416.param      NanoDet-m, exported for ncnn
    nanodet-m-416.bin
"""

import argparse
import ctypes
import importlib.util
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Protocol

import cv2
import numpy as np

from stereo_proposals_ros.geometry.boxes import clip_boxes
from stereo_proposals_ros.imaging.conversion import convert_to_bgr, convert_to_gray

DETECTOR_NAMES = ('nanodet', 'nanodet_half', 'bing', 'selective_search')

type Detections = tuple[np.ndarray, np.ndarray]  # boxes and scores


class Detector(Protocol):
    def propose(self, image: np.ndarray) -> Detections: ...


class BingDetector:
    """OpenCV's BING (Cheng et al.) with its model for PASCAL VOC."""

    def __init__(self, model_directory: Path | None, max_box_count: int) -> None:
        self._max_box_count = max_box_count
        # OpenCV writes every result to a file.
        self._result_directory = tempfile.TemporaryDirectory()
        self._bing = _get_contrib_module('saliency').ObjectnessBING_create()
        model_path = _get_model_path(model_directory, 'bing/ObjNessB2W8I.wS1.yml.gz')
        self._bing.setTrainingPath(str(model_path.parent))
        self._bing.setBBResDir(self._result_directory.name)

    def propose(self, image: np.ndarray) -> Detections:
        with _suppress_native_stdout():
            _, corners = self._bing.computeSaliency(convert_to_bgr(image))
        boxes = np.array(corners, np.float32).reshape(-1, 4)
        boxes[:, :2] -= 1  # VOC coordinates are one-based and inclusive
        # The values are negated scores, in the order of the unsorted boxes.
        order = np.argsort(np.ravel(self._bing.getobjectnessValues()), kind='stable')
        return _assign_rank_scores(boxes[order[: self._max_box_count]])


class SelectiveSearchDetector:
    """OpenCV's Selective Search (Uijlings et al.) in its fast mode. Its order is partly random."""

    def __init__(self, max_box_count: int) -> None:
        self._max_box_count = max_box_count
        segmentation = _get_contrib_module('ximgproc').segmentation
        self._search = segmentation.createSelectiveSearchSegmentation()

    def propose(self, image: np.ndarray) -> Detections:
        self._search.setBaseImage(convert_to_bgr(image))
        self._search.switchToSelectiveSearchFast()
        boxes = np.array(self._search.process()[: self._max_box_count], np.float32).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        return _assign_rank_scores(boxes)


class NanoDetDetector:
    """NanoDet-m on the image resized by `scale`. Objectness is the highest COCO class score."""

    _STRIDES = (8, 16, 32)
    # The distance to each box side is a distribution over this many multiples of the stride.
    _DISTANCE_BIN_COUNT = 8
    _BGR_MEAN = (103.53, 116.28, 123.675)
    _BGR_GAIN = (1 / 57.375, 1 / 57.12, 1 / 58.395)
    _NMS_IOU = 0.7
    # Only this many cells per output box are decoded. Enough of them remain after NMS.
    _CANDIDATES_PER_BOX = 5

    def __init__(
        self, model_directory: Path | None, max_box_count: int, scale: float, thread_count: int
    ) -> None:
        if importlib.util.find_spec('ncnn') is None:
            raise ValueError('NanoDet needs ncnn: see benchmarks/requirements.txt')
        import ncnn

        self._mat_class = ncnn.Mat
        self._max_box_count = max_box_count
        self._scale = scale
        self._network = ncnn.Net()
        self._network.opt.num_threads = thread_count
        # Busy-waiting threads would slow down the next timed call.
        self._network.opt.openmp_blocktime = 0
        graph_path = str(_get_model_path(model_directory, 'nanodet-m-416.param'))
        weights_path = str(_get_model_path(model_directory, 'nanodet-m-416.bin'))
        if self._network.load_param(graph_path) or self._network.load_model(weights_path):
            raise ValueError(
                f'ncnn cannot load NanoDet from {model_directory}: see benchmarks/baselines.py '
                'for the expected files'
            )

    def propose(self, image: np.ndarray) -> Detections:
        scores, logits, cells = self._run_network(self._prepare_image(convert_to_bgr(image)))
        candidate_count = self._CANDIDATES_PER_BOX * self._max_box_count
        top_indices = np.argsort(-scores, kind='stable')[:candidate_count]
        scores = scores[top_indices]
        centers, strides = cells[top_indices, :2], cells[top_indices, 2:]
        weights = np.exp(logits[top_indices].reshape(-1, 4, self._DISTANCE_BIN_COUNT))
        distances = strides * (weights @ np.arange(self._DISTANCE_BIN_COUNT)) / weights.sum(axis=2)
        boxes = (np.tile(centers, 2) + distances * (-1, -1, 1, 1)) / self._scale
        boxes = clip_boxes(boxes.astype(np.float32), image.shape)
        xywh_boxes = boxes.copy()
        xywh_boxes[:, 2:] -= boxes[:, :2]
        keep_indices = np.array(cv2.dnn.NMSBoxes(xywh_boxes, scores, 0, self._NMS_IOU), int)
        keep_indices = keep_indices[: self._max_box_count]
        return boxes[keep_indices], scores[keep_indices]

    def _prepare_image(self, image: np.ndarray) -> np.ndarray:
        """Resize `image`, then pad it with black to a multiple of the largest stride."""
        resized = cv2.resize(image, (0, 0), None, self._scale, self._scale, cv2.INTER_AREA)
        height, width = (side + -side % self._STRIDES[-1] for side in resized.shape[:2])
        padded = np.zeros((height, width, 3), np.uint8)
        padded[: resized.shape[0], : resized.shape[1]] = resized
        return padded

    def _run_network(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each cell's score, its distance logits, and its x, y and stride."""
        height, width = image.shape[:2]
        pixel_type = self._mat_class.PixelType.PIXEL_BGR
        tensor = self._mat_class.from_pixels(image, pixel_type, width, height)
        tensor.substract_mean_normalize(self._BGR_MEAN, self._BGR_GAIN)
        extractor = self._network.create_extractor()
        extractor.input('input.1', tensor)
        scores, logits, cells = [], [], []
        for stride in self._STRIDES:
            class_scores = np.array(extractor.extract(f'cls_pred_stride_{stride}')[1])
            distance_logits = np.array(extractor.extract(f'dis_pred_stride_{stride}')[1])
            centers = np.mgrid[stride // 2 : height : stride, stride // 2 : width : stride]
            y, x = centers.reshape(2, -1)
            scores.append(class_scores.max(axis=1))
            logits.append(distance_logits)
            cells.append(np.column_stack([x, y, np.full_like(x, stride)]))
        return np.concatenate(scores), np.concatenate(logits), np.concatenate(cells)


class SgbmMatcher:
    """OpenCV's semi-global matcher in its fastest mode (3-way), optionally at half resolution."""

    _BLOCK_SIZE = 5

    def __init__(self, disparity_range: int = 128, half_resolution: bool = False) -> None:
        self._half_resolution = half_resolution
        block_area = self._BLOCK_SIZE**2
        self._matcher = cv2.StereoSGBM.create(
            minDisparity=0,
            numDisparities=disparity_range // 2 if half_resolution else disparity_range,
            blockSize=self._BLOCK_SIZE,
            P1=8 * block_area,
            P2=32 * block_area,
            disp12MaxDiff=1,
            preFilterCap=63,
            uniquenessRatio=10,
            mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
        )

    def compute_disparity(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return the disparity in pixels at the matching resolution, NaN where invalid."""
        left, right = convert_to_gray(left), convert_to_gray(right)
        if self._half_resolution:
            left, right = cv2.pyrDown(left), cv2.pyrDown(right)
        disparity = self._matcher.compute(left, right) * np.float32(1 / 16)
        disparity[disparity < 0] = np.nan
        return disparity


def create_detector(
    name: str, model_directory: Path | None, max_box_count: int, thread_count: int
) -> Detector:
    match name:
        case 'nanodet':
            return NanoDetDetector(model_directory, max_box_count, 1.0, thread_count)
        case 'nanodet_half':
            return NanoDetDetector(model_directory, max_box_count, 0.5, thread_count)
        case 'bing':
            return BingDetector(model_directory, max_box_count)
        case 'selective_search':
            return SelectiveSearchDetector(max_box_count)
    raise ValueError(f'the baseline must be one of {", ".join(DETECTOR_NAMES)}, not {name!r}')


def add_arguments(parser: argparse.ArgumentParser, default_names: list[str]) -> None:
    parser.add_argument(
        '--peers',
        dest='baseline_names',
        nargs='*',
        choices=DETECTOR_NAMES,
        default=default_names,
        metavar='NAME',
        help=f'the baselines to run: any of {", ".join(DETECTOR_NAMES)} '
        f'(default: {" ".join(default_names) or "none"})',
    )
    parser.add_argument(
        '--models',
        dest='model_directory',
        type=Path,
        metavar='DIR',
        help="the baselines' model files, as listed in benchmarks/baselines.py",
    )


@contextmanager
def _suppress_native_stdout() -> Iterator[None]:
    """Redirect file descriptor 1 to the null device, since BING prints for every image."""
    with open(os.devnull, 'wb') as null_device, open(os.dup(1), 'wb') as original_stdout:
        os.dup2(null_device.fileno(), 1)
        try:
            yield
        finally:
            ctypes.CDLL(None).fflush(None)
            os.dup2(original_stdout.fileno(), 1)


def _assign_rank_scores(boxes: np.ndarray) -> Detections:
    """Return `boxes` with scores that decrease linearly with their rank."""
    return boxes, np.linspace(1, 0, len(boxes), endpoint=False, dtype=np.float32)


def _get_contrib_module(name: str) -> ModuleType:
    if not hasattr(cv2, name):
        raise ValueError(
            f"this baseline needs cv2.{name} from OpenCV's contrib build: see "
            'benchmarks/requirements.txt'
        )
    return getattr(cv2, name)


def _get_model_path(model_directory: Path | None, name: str) -> Path:
    if model_directory is None or not (model_directory / name).is_file():
        raise ValueError(
            f'--models must be a directory that contains {name}, not {model_directory}'
        )
    return model_directory / name
