"""The color-only BING baseline as an external detector."""

import numpy as np

from stereo_proposals_ros.core.results import MethodResult
from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.geometry.boxes import convert_to_boxes
from stereo_proposals_ros.imaging.conversion import (
    convert_to_bgr,
    downsample_image,
    get_downsample_factor,
)
from stereo_proposals_ros.imaging.validation import validate_image
from stereo_proposals_ros.inference.weights import read_weights
from stereo_proposals_ros.methods.depth_bing.method import WEIGHT_SHAPES, DepthBingMethod


class ColorBingDetector:
    """An external detector with `propose` and `score`, so it supports late and early fusion."""

    def __init__(self, weights_path: str = '') -> None:
        weights = read_weights(weights_path, 'depth_bing', WEIGHT_SHAPES)
        self._method = DepthBingMethod(weights, 'color')

    def propose(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return boxes in pixels of `image` and their objectness, in descending order."""
        result, downsample_factor = self._run_method(image)
        return result.ranking.boxes * downsample_factor, result.ranking.scores

    def score(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """Return the objectness of `boxes`, which are in pixels of `image`."""
        result, downsample_factor = self._run_method(image)
        return result.score_boxes(convert_to_boxes(boxes) / downsample_factor)

    def _run_method(self, image: np.ndarray) -> tuple[MethodResult, np.float32]:
        image = validate_image(image, 'the image')
        downsample_factor = get_downsample_factor(*image.shape[:2])
        downsampled = convert_to_bgr(downsample_image(image, downsample_factor))
        invalid_disparity = np.full(downsampled.shape[:2], np.nan, np.float32)
        result = self._method.generate_proposals(Scene(downsampled, invalid_disparity))
        return result, np.float32(downsample_factor)
