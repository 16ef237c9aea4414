"""An ablation of the learned method's stages, with the bundled weights."""

import numpy as np

from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.geometry.ground_plane import GroundPlane
from stereo_proposals_ros.methods.common.sampling import sample_candidate_boxes
from stereo_proposals_ros.methods.learned import method as learned_method
from stereo_proposals_ros.methods.learned.box_network import BoxPredictions
from stereo_proposals_ros.methods.learned.depth_bins import compute_depth_bins
from stereo_proposals_ros.methods.learned.feature_pyramid import build_feature_pyramid
from stereo_proposals_ros.pipeline import Analysis


def compare_stages(
    analysis: Analysis, method: learned_method.LearnedMethod
) -> dict[str, np.ndarray]:
    """Return the boxes after each stage, and with one component disabled, in input pixels."""
    scene, context = analysis.scene, analysis.scene.context
    pyramid = build_feature_pyramid(scene)
    candidate_boxes = learned_method.generate_candidate_boxes(scene)
    coarse_predictions = method.coarse_network.predict_boxes(pyramid, candidate_boxes, context)

    sampling_weights = compute_depth_bins(scene)[1]
    sizes = learned_method.SEED_SIZES[: len(candidate_boxes)]
    unfitted_boxes = sample_candidate_boxes(sampling_weights, sizes, scene.disparity.shape)
    unfitted_predictions = method.coarse_network.predict_boxes(pyramid, unfitted_boxes, context)
    unfitted_predictions = method.refine_boxes(pyramid, unfitted_predictions, context)

    scene_without_ground = Scene(scene.image, scene.disparity)
    scene_without_ground.ground = GroundPlane(0.0, 0.0, 0.0, 0.0)

    variants = {
        'coarse stage: score': _apply_nms(coarse_predictions._replace(boxes=candidate_boxes)),
        'coarse stage: box regression': _apply_nms(coarse_predictions),
        'refinement stages': _apply_nms(method.refine_boxes(pyramid, coarse_predictions, context)),
        'two-level ranking': analysis.method_result.ranking.boxes,
        'without the ground': method.generate_proposals(scene_without_ground).ranking.boxes,
        'without transformation': method.rank_predictions(unfitted_predictions, scene).boxes,
    }
    return {name: boxes * scene.downsample_factor for name, boxes in variants.items()}


def _apply_nms(predictions: BoxPredictions) -> np.ndarray:
    return learned_method.select_top_boxes(
        predictions, learned_method.CLUSTER_IOU, len(predictions.boxes)
    )
