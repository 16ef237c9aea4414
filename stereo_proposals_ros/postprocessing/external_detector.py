"""Run an external detector and validate its output. The public API calls it the partner."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.core.results import MethodResult
from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.geometry.boxes import clip_boxes, convert_to_boxes
from stereo_proposals_ros.imaging.conversion import convert_to_bgr
from stereo_proposals_ros.parameters.pipeline import Params

# Fusion uses the top boxes of each list. The method's remaining boxes follow in their own order.
MAX_EXTERNAL_BOX_COUNT = 1000
MAX_FUSED_BOX_COUNT = 1000
# Normalized coordinates can slightly exceed 1, since detectors do not always clip their boxes.
_MAX_NORMALIZED_COORDINATE = 2

type BoxesAndScores = tuple[ArrayLike, ArrayLike]
# Maps a BGR image and boxes in its pixels to scores.
type ExternalScorer = Callable[[np.ndarray, np.ndarray], ArrayLike]


class ExternalDetector(Protocol):
    """A detector on color images. It may also have a method `score(image, boxes) -> scores`."""

    def propose(self, image: np.ndarray) -> BoxesAndScores:
        """Return (N, 4) x1 y1 x2 y2 in pixels of a BGR image, and (N,) scores."""


class ExternalDetections(NamedTuple):
    """An external detector's output, with scores on the detector's own scale."""

    boxes: np.ndarray  # (N, 4) in processing pixels, in descending order of score
    scores: np.ndarray  # (N,)
    # Its scores for the method's first MAX_FUSED_BOX_COUNT boxes, if it has a `score` method.
    method_box_scores: np.ndarray | None = None


def validate_external_detector(detector: object) -> None:
    if isinstance(detector, type):
        raise ValueError(f'partner must be an instance, not the class {detector.__name__}')
    if not callable(getattr(detector, 'propose', None)):
        raise ValueError(
            'partner must have a method propose(image) that returns boxes and scores; '
            f'{type(detector).__name__} has none'
        )


def run_external_detector(
    detector: ExternalDetector | None,
    frame: Frame,
    scene: Scene,
    method_result: MethodResult,
    params: Params,
) -> list[ExternalDetections]:
    """Return the detections of `detector` as the only item, or an empty list if it is None.

    Each call receives a copy of the image, since a detector may modify its input.
    """
    if detector is None:
        return []
    with scene.timer.measure_stage('external detector'):
        image = convert_to_bgr(frame.left)
        detections = validate_external_detections(detector.propose(image.copy()), scene)
        score_boxes = getattr(detector, 'score', None)
        if callable(score_boxes) and params.partner_weight:
            detections = add_method_box_scores(
                detections, score_boxes, image, scene, method_result
            )
        return [detections]


def add_method_box_scores(
    detections: ExternalDetections,
    score_boxes: ExternalScorer,
    image: np.ndarray,
    scene: Scene,
    method_result: MethodResult,
) -> ExternalDetections:
    """Return `detections` with `method_box_scores`, or unchanged if either list has no boxes."""
    boxes = method_result.ranking.boxes[:MAX_FUSED_BOX_COUNT]
    if not len(boxes) or not len(detections.boxes):
        return detections
    scores = score_boxes(image.copy(), boxes * np.float32(scene.downsample_factor))
    return detections._replace(method_box_scores=_validate_scores(scores, len(boxes)))


def validate_external_detections(output: BoxesAndScores, scene: Scene) -> ExternalDetections:
    """Validate boxes in input pixels and their scores, and clip the boxes to `scene`.

    Boxes with less than one processing pixel of width or height inside the scene are dropped.
    """
    if not isinstance(output, tuple | list) or len(output) != 2:
        raise ValueError(
            f'a partner must give two arrays, (boxes, scores), not {type(output).__name__}'
        )
    boxes = _convert_to_finite_array(output[0], 'boxes')
    if boxes.shape != (0,) and (boxes.ndim != 2 or boxes.shape[1] != 4):
        raise ValueError(f"the partner's boxes must have shape (N, 4), not {boxes.shape}")
    boxes = boxes.reshape(-1, 4)
    scores = _validate_scores(output[1], len(boxes))
    if (is_inverted := (boxes[:, 2:] < boxes[:, :2]).any(axis=1)).any():
        raise ValueError(
            "the partner's boxes must be x1 y1 x2 y2, not x y width height; one is "
            f'{boxes[is_inverted][0].tolist()}'
        )
    if boxes.any() and np.abs(boxes).max() < _MAX_NORMALIZED_COORDINATE:
        raise ValueError("the partner's boxes must be in pixels, not in fractions of the image")
    boxes = convert_to_boxes(clip_boxes(boxes / scene.downsample_factor, scene.disparity.shape))
    order = np.argsort(-scores, kind='stable')
    order = order[(boxes[order, 2:] - boxes[order, :2] >= 1).all(axis=1)][:MAX_EXTERNAL_BOX_COUNT]
    return ExternalDetections(boxes[order], scores[order])


def _validate_scores(values: ArrayLike, box_count: int) -> np.ndarray:
    scores = _convert_to_finite_array(values, 'scores')
    if scores.shape not in ((box_count,), (box_count, 1)):
        raise ValueError(
            f'the partner must give one score for each of {box_count} boxes, not an array of '
            f'shape {scores.shape}'
        )
    return scores.ravel()


def _convert_to_finite_array(values: ArrayLike | None, name: str) -> np.ndarray:
    if values is None:
        raise ValueError(f"the partner's {name} are None; without detections, give empty arrays")
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the partner's {name} must be an array of numbers: {error}") from error
    if not np.isfinite(array).all():
        raise ValueError(f"the partner's {name} contain NaN or infinity")
    return array
