"""The variants that Huang et al. compare.

Each `compare_` function maps one frame to the ranked boxes of each variant, in input pixels.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from baselines import Detections

from stereo_proposals_ros import Params, Proposer
from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.geometry.boxes import clip_boxes, convert_to_boxes
from stereo_proposals_ros.geometry.nms import cluster_boxes_by_nms
from stereo_proposals_ros.imaging.conversion import convert_to_bgr
from stereo_proposals_ros.methods.classic import method as classic_method
from stereo_proposals_ros.methods.classic.kmeans import run_kmeans
from stereo_proposals_ros.methods.common.box_fitting import deduplicate_boxes, fit_boxes_to_regions
from stereo_proposals_ros.methods.common.sampling import sample_candidate_boxes
from stereo_proposals_ros.pipeline import Analysis
from stereo_proposals_ros.postprocessing import fusion
from stereo_proposals_ros.postprocessing.external_detector import (
    ExternalScorer,
    add_method_box_scores,
    validate_external_detections,
)

MAX_BOX_COUNT = 1000  # per frame, for measuring recall
SEED_COUNTS = [100, 300, 1000, 3000, 10_000]
FIXED_THRESHOLDS = (1, 3, 10)  # the paper's Tt, in cells of 2x2 processing pixels
CUE_WEIGHTS = {
    'exactness': (1, 0, 0),
    'focus': (0, 1, 0),
    'distribution': (0, 0, 1),
    'all cues': classic_method.CUE_WEIGHTS,
}

type BoxesByVariant = dict[str, np.ndarray]


class ClassicStages:
    """The stages of the classic method on one frame, so that an experiment can replace one."""

    def __init__(self, analysis: Analysis) -> None:
        self.scene = Scene(analysis.scene.image, analysis.scene.disparity)
        self.shape = self.scene.disparity.shape
        self.feature_maps = classic_method.compute_feature_maps(self.scene)
        self._downsample_factor = analysis.scene.downsample_factor

    def sample_seeds(self, count: int = classic_method.SEED_COUNT) -> np.ndarray:
        return classic_method.sample_seed_boxes(self.feature_maps, self.shape, count)

    def sample_uniform_size_seeds(self, count: int) -> np.ndarray:
        """Combine the paper's uniform sizes with centers sampled by edge weight (eq. 2)."""
        boxes = sample_uniform_seeds(count, self.shape).astype(float)
        sizes = boxes[:, 2:] - boxes[:, :2]
        return sample_candidate_boxes(self.feature_maps.sampling_weights, sizes, self.shape)

    def fit_boxes(self, seeds: np.ndarray) -> np.ndarray:
        return classic_method.fit_seed_boxes(seeds, self.feature_maps, self.scene)

    def fit_boxes_with_threshold(self, seeds: np.ndarray, threshold_cells: int) -> np.ndarray:
        """Run Algorithm 1 with a threshold that is independent of the side length."""
        fitted_boxes = [
            fit_boxes_to_regions(seeds, histogram, 0.0, threshold_cells)
            for histogram in (self.feature_maps.depth_histogram, self.feature_maps.color_histogram)
        ]
        return deduplicate_boxes(np.vstack(fitted_boxes))

    def rank_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Return the two-level ranking of fitted `boxes`, in input pixels."""
        centers, clusters = _cluster_boxes(boxes)
        scores = classic_method.compute_objectness(centers, self.feature_maps)
        ranking = classic_method.rank_clusters(boxes, clusters, centers, scores, self.feature_maps)
        return ranking.boxes * self._downsample_factor

    def rank_boxes_by_nms(self, boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return the single-level ranking of `boxes`, in input pixels."""
        return _apply_nms(boxes, scores) * self._downsample_factor


class FrameCache:
    """One frame, with the intermediate results that the experiments share."""

    def __init__(
        self,
        frame: Frame,
        proposers: dict[str, Proposer],
        baseline_detections: dict[str, Detections],
    ) -> None:
        self.frame = frame
        self.baseline_detections = baseline_detections
        self._proposers = proposers
        self._analyses: dict[str, Analysis] = {}

    def get_analysis(self, method: str) -> Analysis:
        if method not in self._analyses:
            self._analyses[method] = self._proposers[method].process_frame(self.frame)
        return self._analyses[method]

    @cached_property
    def classic_stages(self) -> ClassicStages:
        return ClassicStages(self.get_analysis('classic'))

    @property
    def baseline_boxes(self) -> BoxesByVariant:
        return {name: boxes for name, (boxes, _) in self.baseline_detections.items()}


def sample_uniform_seeds(count: int, shape: tuple[int, ...]) -> np.ndarray:
    """Sample a corner, then a size that fits the image, both uniformly (section III-B)."""
    rng = np.random.default_rng(0)
    min_side = classic_method.MIN_BOX_SIDE
    image_size = np.array(shape[::-1])
    top_left = rng.uniform(0, image_size - min_side, (count, 2))
    bottom_right = rng.uniform(top_left + min_side, image_size)
    return convert_to_boxes(np.hstack([top_left, bottom_right]))


def generate_sliding_windows(count: int, shape: tuple[int, ...]) -> np.ndarray:
    """Return windows with sides an octave apart, at the smallest stride that `count` allows.

    A low `count` leaves gaps between windows. If it is below the number of window sizes, some
    sizes are omitted.
    """
    for stride_ratio in np.geomspace(0.1, 100, 150):
        y_intervals, x_intervals = (_list_intervals(length, stride_ratio) for length in shape)
        if len(y_intervals) * len(x_intervals) <= count:
            break
    x = np.repeat(x_intervals, len(y_intervals), axis=0)
    y = np.tile(y_intervals, (len(x_intervals), 1))
    windows = np.column_stack([x[:, 0], y[:, 0], x[:, 1], y[:, 1]])
    return clip_boxes(convert_to_boxes(windows[:count]), shape)


def compare_seed_samplers(cache: FrameCache) -> dict[tuple[str, int], np.ndarray]:
    """Figure 5: compare random and sliding-window seeds. Keys are the sampler and seed count."""
    stages = cache.classic_stages
    samplers: dict[str, Callable[[int], np.ndarray]] = {
        'random, as classic': stages.sample_seeds,
        'random, uniform sizes': stages.sample_uniform_size_seeds,
        'random, uniform positions and sizes': lambda n: sample_uniform_seeds(n, stages.shape),
        'sliding window': lambda n: generate_sliding_windows(n, stages.shape),
    }
    return {
        (name, seed_count): stages.rank_boxes(stages.fit_boxes(sample_seeds(seed_count)))
        for name, sample_seeds in samplers.items()
        for seed_count in SEED_COUNTS
    }


def compare_cues(cache: FrameCache) -> BoxesByVariant:
    """Figure 6: compare the cues and the ranking levels."""
    stages = cache.classic_stages
    feature_maps = stages.feature_maps
    boxes = stages.fit_boxes(stages.sample_seeds())
    box_scores = classic_method.compute_objectness(boxes, feature_maps)
    variants = {'proposal level only': stages.rank_boxes_by_nms(boxes, box_scores)}

    centers, _ = _cluster_boxes(boxes)
    random_scores = np.random.default_rng(len(boxes)).random(len(centers))
    variants['clusters, no scoring'] = stages.rank_boxes_by_nms(centers, random_scores)
    for name, weights in CUE_WEIGHTS.items():
        scores = classic_method.compute_objectness(centers, feature_maps, np.array(weights))
        variants[f'clusters, {name}'] = stages.rank_boxes_by_nms(centers, scores)
    variants['two levels'] = stages.rank_boxes(boxes)
    return variants


def compare_paper_settings(cache: FrameCache) -> BoxesByVariant:
    """Compare the classic method with the paper's settings where the two differ."""
    stages = cache.classic_stages
    seeds = stages.sample_seeds()
    uniform_seeds = stages.sample_uniform_size_seeds(classic_method.SEED_COUNT)
    variants = {
        'classic': stages.fit_boxes(seeds),
        'uniform sizes': stages.fit_boxes(uniform_seeds),
    }
    for threshold in FIXED_THRESHOLDS:
        name = f'Tt = {threshold}'
        variants[name] = stages.fit_boxes_with_threshold(seeds, threshold)
        variants[f'uniform sizes, {name}'] = stages.fit_boxes_with_threshold(
            uniform_seeds, threshold
        )
    return {name: stages.rank_boxes(boxes) for name, boxes in variants.items()}


def compare_fusion_modes(
    cache: FrameCache,
    method: str,
    external_output: Detections,
    score_boxes: ExternalScorer | None = None,
) -> BoxesByVariant:
    """Figures 14 and 15 for one external detector. With `score_boxes`, add early fusion."""
    analysis, params = cache.get_analysis(method), Params(method=method)
    method_result, factor = analysis.method_result, analysis.scene.downsample_factor
    method_boxes = method_result.ranking.boxes
    detections = validate_external_detections(external_output, analysis.scene)
    detections_by_mode = {'late': detections}
    if score_boxes:
        image = convert_to_bgr(cache.frame.left)
        detections_by_mode['early'] = add_method_box_scores(
            detections, score_boxes, image, analysis.scene, method_result
        )

    variants = {'alone': method_boxes * factor, 'external detector alone': external_output[0]}
    for mode, detections in detections_by_mode.items():
        fused_boxes = paper_boxes = method_boxes
        if len(detections.boxes):
            fused_boxes = fusion.fuse_rankings(method_result, [detections], params).boxes
            boxes, depth_scores, color_scores = fusion.compute_fusion_scores(
                method_result, detections
            )
            fused_scores = fusion.fuse_scores(depth_scores, color_scores, params.partner_weight)
            paper_boxes = _apply_nms(boxes, fused_scores)
        variants[mode] = fused_boxes * factor
        variants[f'{mode}, as in the paper'] = paper_boxes * factor
    return variants


def _cluster_boxes(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return run_kmeans(boxes, classic_method.CLUSTER_COUNT, classic_method.KMEANS_ITERATION_COUNT)


def _apply_nms(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    keep_indices, _ = cluster_boxes_by_nms(
        boxes, scores, classic_method.CLUSTER_IOU, MAX_BOX_COUNT
    )
    return boxes[keep_indices]


def _list_intervals(length: int, stride_ratio: float) -> np.ndarray:
    """Return (N, 2) window starts and ends on an axis. The stride is `stride_ratio` sides."""
    min_side = classic_method.MIN_BOX_SIDE
    intervals = []
    for side in min_side * 2 ** np.arange(np.log2(length / min_side)):
        stride = stride_ratio * side
        stride_count = int((length - side) / stride)
        starts = (length - side) / 2 + stride * (np.arange(stride_count + 1) - stride_count / 2)
        intervals.append(np.column_stack([starts, starts + side]))
    return np.vstack(intervals)
