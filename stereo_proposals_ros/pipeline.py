"""The library's entry point. `Proposer.process_frame` shows the stages of a frame in order."""

import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.core.preprocessing import build_scene
from stereo_proposals_ros.core.results import DisparityMaps, MethodResult, Proposals
from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.geometry.camera import Camera
from stereo_proposals_ros.imaging.masks import IgnoreMask
from stereo_proposals_ros.methods.base import load_method
from stereo_proposals_ros.parameters.pipeline import Params
from stereo_proposals_ros.postprocessing.external_detector import (
    BoxesAndScores,
    ExternalDetections,
    ExternalDetector,
    run_external_detector,
    validate_external_detections,
    validate_external_detector,
)
from stereo_proposals_ros.postprocessing.filtering import filter_boxes, filter_by_range
from stereo_proposals_ros.postprocessing.fusion import fuse_rankings
from stereo_proposals_ros.postprocessing.localization import localize_boxes
from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.stereo.matcher import compute_disparity

# Shared by all proposers, so that replacing one after a parameter change allocates no buffers.
_IDLE_CONTEXTS: deque[ComputeContext] = deque(maxlen=4)


@dataclass(eq=False)
class Analysis:
    """A frame before post-processing. It owns the frame's buffers until it is deleted."""

    scene: Scene
    method_result: MethodResult
    _postprocess_frame: Callable[[list[ExternalDetections]], Proposals]

    def __post_init__(self) -> None:
        weakref.finalize(self, _IDLE_CONTEXTS.append, self.scene.context)

    @property
    def stage_seconds(self) -> dict[str, float]:
        return self.scene.timer.seconds

    def proposals(self, partner: BoxesAndScores | None = None) -> Proposals:
        """Post-process the frame. `partner` is an external detector's boxes and scores to fuse.

        Its boxes are x1 y1 x2 y2 in input pixels.
        """
        return self._postprocess_frame(
            [] if partner is None else [validate_external_detections(partner, self.scene)]
        )


class Proposer:
    """Turns frames into ranked boxes. Frames are independent, and may come from any thread.

    `partner` is an external detector. It runs on every frame, in the caller's thread, and its
    boxes are fused with the method's.
    """

    def __init__(
        self, params: Params | None = None, partner: ExternalDetector | None = None
    ) -> None:
        if partner is not None:
            validate_external_detector(partner)
        if params is not None and not isinstance(params, Params):
            raise ValueError(f'params must be a Params or None, not {type(params).__name__}')
        self.params = params or Params()
        self._external_detector = partner
        self._method = load_method(self.params)
        mask_path = self.params.ignore_mask
        self._ignore_mask = IgnoreMask(mask_path) if mask_path else None

    def process_frame(self, frame: Frame) -> Analysis:
        """The frame path. `Analysis.proposals` runs the stages in `postprocess_frame`.

        They are deferred so that detections from another process can arrive in between.
        """
        params = self.params
        scene = build_scene(frame, params, self._acquire_context(), self._ignore_mask)
        method_result = self._method.generate_proposals(scene)
        detections = run_external_detector(
            self._external_detector, frame, scene, method_result, params
        )

        def postprocess_frame(late_detections: list[ExternalDetections]) -> Proposals:
            with scene.timer.measure_stage('postprocess'):
                ranking = fuse_rankings(method_result, detections + late_detections, params)
                ranking = filter_boxes(ranking, scene, params)
                proposals = localize_boxes(ranking, scene)
                return filter_by_range(proposals, params)

        return Analysis(scene, method_result, postprocess_frame)

    def from_stereo(
        self, left: np.ndarray, right: np.ndarray, camera: Camera | None = None
    ) -> Proposals:
        """Propose boxes in a rectified pair of uint8 images, each grayscale or BGR."""
        return self.analyse_stereo(left, right, camera).proposals()

    def from_depth(
        self, image: np.ndarray, depth: np.ndarray, camera: Camera | None = None
    ) -> Proposals:
        """Propose boxes in an image with registered depth in meters; 0 or NaN is invalid."""
        return self.analyse_depth(image, depth, camera).proposals()

    def analyse_stereo(
        self, left: np.ndarray, right: np.ndarray, camera: Camera | None = None
    ) -> Analysis:
        """Run the stages of `from_stereo` that precede post-processing."""
        return self.process_frame(Frame.from_stereo(left, right, camera))

    def analyse_depth(
        self, image: np.ndarray, depth: np.ndarray, camera: Camera | None = None
    ) -> Analysis:
        """Run the stages of `from_depth` that precede post-processing."""
        return self.process_frame(Frame.from_depth(image, depth, camera))

    def compute_disparity_maps(
        self, frame: Frame, scene: Scene, full_resolution: bool
    ) -> DisparityMaps:
        """Return the scene's disparity and, with `full_resolution`, match a stereo frame again."""
        if not full_resolution or frame.right is None:
            return DisparityMaps(scene.disparity, None)
        search_range = frame.get_disparity_search_range(self.params)
        disparity = compute_disparity(
            frame.left, frame.right, len(search_range), search_range.start, self.params.threads
        )
        return DisparityMaps(scene.disparity, disparity)

    def warm_up(self) -> None:
        """Compile every kernel, or load it from the cache, before the first frame."""
        params = Params(method=self.params.method, weights=self.params.weights, threads=1)
        proposer = Proposer(params)
        # A background at a disparity of 4 pixels and one object at 10.
        left = np.random.default_rng(0).integers(0, 256, (64, 96), np.uint8)
        right = np.roll(left, -4, axis=1)
        right[16:48, 22:54] = left[16:48, 32:64]
        camera = Camera(fx=100, fy=100, cx=48, cy=32, baseline=0.1)
        analysis = proposer.analyse_stereo(left, right, camera)
        analysis.proposals(partner=(np.array([[32, 16, 64, 48]]), np.ones(1)))
        proposer.from_depth(left, 10 / (1 + compute_disparity(left, right, threads=1)), camera)

    def _acquire_context(self) -> ComputeContext:
        try:
            context = _IDLE_CONTEXTS.pop()
        except IndexError:
            context = ComputeContext()
        context.executor.thread_count = self.params.threads
        return context
