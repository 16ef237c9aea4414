"""Give ranked boxes a 3D position and size, and convert them to input pixels."""

import math

import numpy as np

from stereo_proposals_ros.core.results import Proposals, Ranking, convert_disparity_to_depth
from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.postprocessing.box_disparity import estimate_box_disparity

_UNIFORM_WIDTH_PER_DEVIATION = math.sqrt(12)


def localize_boxes(ranking: Ranking, scene: Scene) -> Proposals:
    """Return the proposals. Their positions and sizes are NaN if `scene` has no calibration."""
    camera, factor = scene.camera, scene.downsample_factor
    boxes = ranking.boxes * np.float32(factor)
    positions, sizes = np.full((2, len(boxes), 3), np.nan, np.float32)
    if camera is not None and scene.depth_scale is not None:
        means, deviations = estimate_box_disparity(
            ranking.boxes, scene.disparity, scene.ground, scene.focal_length
        ).T
        depths = convert_disparity_to_depth(means, scene.depth_scale)
        meters_per_pixel = depths[:, None] / (camera.fx, camera.fy)
        top_left, bottom_right = boxes[:, :2], boxes[:, 2:]
        # Box coordinates refer to pixel edges, while cx and cy refer to pixel centers.
        principal_point = camera.cx + 0.5, camera.cy + 0.5
        positions[:, :2] = ((top_left + bottom_right) / 2 - principal_point) * meters_per_pixel
        positions[:, 2] = depths
        sizes[:, :2] = (bottom_right - top_left) * meters_per_pixel
        depth_extents = _UNIFORM_WIDTH_PER_DEVIATION * deviations / means * depths
        sizes[:, 2] = np.maximum(depth_extents, factor * meters_per_pixel[:, 0])
    return Proposals(boxes, ranking.scores, positions, sizes, scene.disparity, scene.depth_scale)
