"""Generate a labeled stereo or depth frame from a seed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stereo_proposals_ros.geometry.camera import Camera
from stereo_proposals_ros.training.synthetic import indoor_scenes, street_scenes
from stereo_proposals_ros.training.synthetic.ray_casting import (
    RayHits,
    cast_rays,
    compute_ray_matrix,
)
from stereo_proposals_ros.training.synthetic.sensors import (
    simulate_depth_sensor,
    simulate_image_sensor,
)
from stereo_proposals_ros.training.synthetic.shading import render_radiance, sample_lighting
from stereo_proposals_ros.training.synthetic.world import (
    BACKGROUND_INDEX,
    DepthCrop,
    PinholeCamera,
    RenderConfig,
    Solids,
    World,
    compute_rotation_axes,
)


class SceneKind(NamedTuple):
    build_scene: Callable[[World], RenderConfig]
    probability: float  # of being selected when the caller gives no kind


KINDS = {
    'street': SceneKind(street_scenes.build_street_scene, probability=0.38),
    'tabletop': SceneKind(indoor_scenes.build_tabletop_scene, probability=0.24),
    'room': SceneKind(indoor_scenes.build_room_scene, probability=0.12),
    'close_up': SceneKind(indoor_scenes.build_close_up_scene, probability=0.15),
    'hanging': SceneKind(indoor_scenes.build_floating_objects_scene, probability=0.05),
    'bare': SceneKind(indoor_scenes.build_empty_scene, probability=0.06),
}

# An object below one of these limits goes to `ignore_boxes`, so that a proposal on it is neither
# a true positive nor a false positive.
MIN_VISIBLE_FRACTION = 0.25
MIN_BOX_SIDES_PX = (4, 9)  # the shorter and the longer side

GRAYSCALE_PROBABILITY = 0.22
RECTIFICATION_SIGMA_PX = 0.12  # standard deviation of the right image's vertical offset


@dataclass(frozen=True)
class SyntheticFrame:
    left: np.ndarray
    right: np.ndarray | None
    depth: np.ndarray | None  # in meters; set only if `right` is None
    camera: Camera
    boxes: np.ndarray  # (N, 4)
    distances: np.ndarray  # (N,) the median z of each object's visible pixels
    visible_fractions: np.ndarray  # (N,) the unoccluded fraction of each object's pixels
    ignore_boxes: np.ndarray  # (M, 4) boxes of objects that are too small or too occluded


def generate(seed: int, kind: str | None = None, scale: int = 1) -> SyntheticFrame:
    """Render a scene at `scale` times the processing resolution.

    `kind` is a key of `KINDS`, or None for a random kind.
    """
    world = World(np.random.default_rng(seed))
    # The kind is sampled even if it is given, so that the later draws are the same either way.
    probabilities = [scene_kind.probability for scene_kind in KINDS.values()]
    sampled_kind = list(KINDS)[world.rng.choice(len(KINDS), p=probabilities)]
    config = KINDS[kind or sampled_kind].build_scene(world)
    solids = world.build_solids()

    left_camera = _sample_left_camera(world, config, scale)
    lighting = sample_lighting(world, solids, config, left_camera)
    left_hits = cast_rays(solids, left_camera, world.object_count)
    radiance_images = [render_radiance(solids, left_camera, left_hits, lighting)]
    depth = None
    if config.baseline:
        right_camera = left_camera._replace(
            position=left_camera.position + left_camera.axes[0] * config.baseline,
            cy=left_camera.cy + RECTIFICATION_SIGMA_PX * world.rng.normal(),
        )
        right_hits = cast_rays(solids, right_camera, world.object_count)
        radiance_images.append(render_radiance(solids, right_camera, right_hits, lighting))
    else:
        depth = simulate_depth_sensor(world, left_hits.depth, left_camera.focal_length)
        if config.depth_crop is not None:
            _crop_depth(depth, left_camera, config.depth_crop)
    is_grayscale = config.has_projector or world.sample_bernoulli(GRAYSCALE_PROBABILITY)
    images = simulate_image_sensor(world, radiance_images, is_grayscale)

    boxes, distances, visible_fractions = _measure_objects(world, solids, left_hits)
    sorted_sides = np.sort(boxes[:, 2:] - boxes[:, :2], axis=1) / scale
    keep_mask = visible_fractions >= MIN_VISIBLE_FRACTION
    keep_mask &= (sorted_sides >= MIN_BOX_SIDES_PX).all(axis=1)
    return SyntheticFrame(
        left=images[0],
        right=images[1] if config.baseline else None,
        depth=depth,
        camera=Camera(
            fx=left_camera.focal_length,
            fy=left_camera.focal_length,
            cx=left_camera.cx,
            cy=left_camera.cy,
            baseline=config.baseline or None,
        ),
        boxes=boxes[keep_mask],
        distances=distances[keep_mask],
        visible_fractions=visible_fractions[keep_mask],
        ignore_boxes=boxes[~keep_mask],
    )


def _sample_left_camera(world: World, config: RenderConfig, scale: int) -> PinholeCamera:
    """Return the camera that `config` describes, with a random principal point."""
    width, height = (scale * side for side in config.image_size)
    return PinholeCamera(
        position=np.array(config.camera_position, float),
        # The world's y axis points up and the camera's points down.
        axes=compute_rotation_axes(np.array(config.camera_angles)) * [[1], [-1], [1]],
        focal_length=config.relative_focal_length * width,
        cx=width * world.sample_uniform(0.48, 0.52),
        cy=height * world.sample_uniform(0.46, 0.52),
        width=width,
        height=height,
    )


def _crop_depth(depth: np.ndarray, camera: PinholeCamera, crop: DepthCrop) -> None:
    """Set `depth` to 0, in place, at the pixels whose 3D point is outside `crop`."""
    rows, columns = np.mgrid[: camera.height, : camera.width]
    rays = np.dstack([columns, rows, np.ones_like(rows)]) @ compute_ray_matrix(camera).T
    x, y, z = np.moveaxis(camera.position + rays * depth[..., None], 2, 0)
    depth[(np.abs(x) > crop.max_abs_x) | (y < crop.min_y) | (np.abs(z) > crop.max_abs_z)] = 0


def _measure_objects(
    world: World, solids: Solids, hits: RayHits
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the box, median depth and visible fraction of each object with a visible pixel."""
    # Sky pixels have the solid index -1, which selects the appended element.
    object_index_image = np.append(solids.object_indices, BACKGROUND_INDEX)[hits.solid_indices]
    rows, columns = np.nonzero(object_index_image != BACKGROUND_INDEX)
    object_indices = object_index_image[rows, columns]
    boxes, distances, visible_fractions = [], [], []
    for object_index in np.unique(object_indices):
        object_mask = object_indices == object_index
        y, x = rows[object_mask], columns[object_mask]
        if world.amodal_flags[object_index]:
            boxes.append(hits.amodal_boxes[object_index])
        else:
            boxes.append((x.min(), y.min(), x.max() + 1, y.max() + 1))
        distances.append(np.median(hits.depth[y, x]))
        visible_fractions.append(len(x) / hits.amodal_pixel_counts[object_index])
    return (
        np.array(boxes, np.float32).reshape(-1, 4),
        np.array(distances, np.float32),
        np.array(visible_fractions, np.float32),
    )
