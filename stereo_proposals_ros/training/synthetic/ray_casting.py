"""Ray casting: find the nearest solid and its depth for each pixel."""

import math
from typing import NamedTuple

import numpy as np

from stereo_proposals_ros.runtime.jit import inline, kernel
from stereo_proposals_ros.training.synthetic.textures import TEXTURE_SIZE, get_texture_atlas
from stereo_proposals_ros.training.synthetic.world import (
    BACKGROUND_INDEX,
    BOX,
    CUTOUT_THRESHOLD_COLUMN,
    CYLINDER,
    SPHERE,
    TEXTURE_INDEX_COLUMN,
    TILE_SIZE_COLUMN,
    PinholeCamera,
    Solids,
)

type Vector = tuple[float, float, float]

_UNIT_CUBE_CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])


class RayHits(NamedTuple):
    depth: np.ndarray  # (rows, columns) along the optical axis; infinite for the sky
    solid_indices: np.ndarray  # (rows, columns) -1 for the sky
    normals: np.ndarray  # (rows, columns, 3) on the unit shape, not normalized
    amodal_boxes: np.ndarray  # (objects, 4) x1, y1, x2, y2 of each object without occlusion
    amodal_pixel_counts: np.ndarray  # (objects,) area of each object without occlusion


def cast_rays(solids: Solids, camera: PinholeCamera, object_count: int) -> RayHits:
    """Cast one ray through the center of each pixel."""
    world_to_unit = solids.axes / solids.half_sizes[..., None]
    ray_origins = np.einsum('nij,nj->ni', world_to_unit, camera.position - solids.centers)
    ray_matrices = world_to_unit @ compute_ray_matrix(camera)
    image_shape = camera.height, camera.width
    hits = RayHits(
        depth=np.full(image_shape, np.inf),
        solid_indices=np.full(image_shape, -1),
        normals=np.zeros((*image_shape, 3), np.float32),
        amodal_boxes=np.tile([np.inf, np.inf, 0, 0], (object_count, 1)),
        amodal_pixel_counts=np.zeros(object_count, np.intp),
    )
    pixel_bounds = _compute_pixel_bounds(solids, camera)
    _intersect_solids(solids, pixel_bounds, ray_origins, ray_matrices, get_texture_atlas(), hits)
    return hits


def compute_ray_matrix(camera: PinholeCamera) -> np.ndarray:
    """Return the matrix that maps (column, row, 1) to a world ray of depth 1."""
    focal_length = camera.focal_length
    scaled_inverse = np.array([[1, 0, -camera.cx], [0, 1, -camera.cy], [0, 0, focal_length]])
    return camera.axes.T @ (scaled_inverse / focal_length)


def _compute_pixel_bounds(solids: Solids, camera: PinholeCamera) -> np.ndarray:
    """Return an (N, 4) x1, y1, x2, y2 image region that contains each solid's projection."""
    corner_offsets = (_UNIT_CUBE_CORNERS * solids.half_sizes[:, None]) @ solids.axes
    world_corners = corner_offsets + solids.centers[:, None]
    camera_corners = (world_corners - camera.position) @ camera.axes.T
    normalized_corners = camera_corners[..., :2] / np.maximum(camera_corners[..., 2:], 1e-6)
    pixels = normalized_corners * camera.focal_length + (camera.cx, camera.cy)
    image_size = camera.width, camera.height
    bounds = np.hstack([pixels.min(axis=1), pixels.max(axis=1) + 1]).clip(0, image_size * 2)
    is_behind_camera = camera_corners[..., 2] <= 0
    bounds[is_behind_camera.any(axis=1)] = (0, 0, *image_size)
    bounds[is_behind_camera.all(axis=1)] = 0
    return bounds.astype(np.intp)


@inline
def transform_vector(matrix: np.ndarray, v: Vector) -> Vector:
    return (
        matrix[0, 0] * v[0] + matrix[0, 1] * v[1] + matrix[0, 2] * v[2],
        matrix[1, 0] * v[0] + matrix[1, 1] * v[1] + matrix[1, 2] * v[2],
        matrix[2, 0] * v[0] + matrix[2, 1] * v[1] + matrix[2, 2] * v[2],
    )


@inline
def compute_dot_product(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def add_scaled_vector(a: Vector, b: Vector, scale: float) -> Vector:
    """Return `a + scale * b`."""
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@inline
def compute_texture_coordinates(
    solids: Solids, solid_index: int, point: Vector, normal: Vector
) -> tuple[float, float]:
    """Return (u, v), in texture repeats, for a point on a solid's unit shape.

    The point is projected along the dominant axis of `normal`.
    """
    half_size = solids.half_sizes[solid_index]
    tile_size = solids.materials[solid_index, TILE_SIZE_COLUMN]
    x = point[0] * half_size[0] / tile_size
    y = point[1] * half_size[1] / tile_size
    z = point[2] * half_size[2] / tile_size
    offset = 1000 + 0.37 * solid_index
    if abs(normal[1]) > max(abs(normal[0]), abs(normal[2])):
        return x + offset, z + offset
    if abs(normal[2]) > abs(normal[0]):
        return x + offset, y + offset
    return z + 1.5 * offset, y + offset


@inline
def _intersect_unit_shape(
    shape: int, origin: Vector, ray: Vector, taper_x: float, taper_z: float
) -> tuple[float, Vector]:
    """Return the ray parameter t at which a ray enters a unit shape, and the normal there.

    If the ray misses the shape, t is infinite.
    """
    t_near = -np.inf
    t_far = np.inf
    normal = (0.0, 1.0, 0.0)
    plane_count = 0
    if shape == BOX:
        plane_count = 6
    elif shape == CYLINDER:
        plane_count = 2
    # The planes are in pairs: top and bottom, then the x faces, then the z faces.
    for plane_index in range(plane_count):
        sign = 1.0 - 2 * (plane_index % 2)
        if plane_index < 2:
            plane_normal = (0.0, sign, 0.0)
            plane_offset = 1.0
        elif plane_index < 4:
            plane_normal = (sign, (1 - taper_x) / 2, 0.0)
            plane_offset = (1 + taper_x) / 2
        else:
            plane_normal = (0.0, (1 - taper_z) / 2, sign)
            plane_offset = (1 + taper_z) / 2
        normal_dot_ray = compute_dot_product(plane_normal, ray)
        t = (plane_offset - compute_dot_product(plane_normal, origin)) / normal_dot_ray
        if normal_dot_ray >= 0:
            t_far = min(t_far, t)
        elif t > t_near:
            t_near = t
            normal = plane_normal
    if shape != BOX:
        # The curved surface is the quadric x^2 + z^2 + quadratic y^2 + 2 linear y = radius^2.
        slope = (taper_x - 1) / 2
        if shape == SPHERE:
            radius = 1.0
            quadratic = 1.0
            linear = 0.0
        else:
            radius = (1 + taper_x) / 2
            quadratic = -slope * slope
            linear = -radius * slope
        # Substituting the ray gives a t^2 + 2 b t + c = 0.
        scaled_ray = ray[0], quadratic * ray[1], ray[2]
        a = compute_dot_product(scaled_ray, ray)
        b = compute_dot_product(scaled_ray, origin) + linear * ray[1]
        y_terms = (quadratic * origin[1] + 2 * linear) * origin[1]
        c = origin[0] ** 2 + origin[2] ** 2 + y_terms - radius**2
        if b * b <= a * c:
            return np.inf, normal
        root = math.sqrt(b * b - a * c)
        t_enter = (-b - root) / a
        t_exit = (-b + root) / a
        if a < 0:
            # The ray is steeper than the cone's side, so only one intersection is on the solid.
            if slope * ray[1] > 0:
                t_exit = np.inf
            else:
                t_enter = -np.inf
        t_far = min(t_far, t_exit)
        if t_enter > t_near:
            x, y, z = add_scaled_vector(origin, ray, t_enter)
            t_near = t_enter
            normal = (x, quadratic * y + linear, z)
    return (t_near if 0 < t_near < t_far else np.inf), normal


@kernel
def _intersect_solids(
    solids: Solids,
    pixel_bounds: np.ndarray,
    ray_origins: np.ndarray,
    ray_matrices: np.ndarray,
    texture_atlas: np.ndarray,
    hits: RayHits,
) -> None:
    """Intersect each solid with the rays in its pixel bounds, and keep each pixel's nearest hit.

    Args:
        solids: The N solids. The solids of one object must be consecutive.
        pixel_bounds: (N, 4) x1, y1, x2, y2 of the pixels to test for each solid.
        ray_origins: (N, 3) camera position in the coordinates of each unit shape.
        ray_matrices: (N, 3, 3) maps from (column, row, 1) to a ray in those coordinates.
        texture_atlas: The result of `get_texture_atlas`, read for cutouts.
        hits: The output, initialized to an empty scene.
    """
    depth, solid_indices, normals, amodal_boxes, amodal_pixel_counts = hits
    # Overlapping solids of one object must count a pixel only once.
    last_object_indices = np.full(depth.shape, BACKGROUND_INDEX)
    for k in range(len(pixel_bounds)):
        origin = ray_origins[k, 0], ray_origins[k, 1], ray_origins[k, 2]
        ray_matrix = ray_matrices[k]
        object_index = solids.object_indices[k]
        is_object = object_index != BACKGROUND_INDEX
        shape = solids.shapes[k]
        taper_x = solids.tapers[k, 0]
        taper_z = solids.tapers[k, 1]
        texture_index = int(solids.materials[k, TEXTURE_INDEX_COLUMN])
        cutout_threshold = 255 * solids.materials[k, CUTOUT_THRESHOLD_COLUMN]
        for y in range(pixel_bounds[k, 1], pixel_bounds[k, 3]):
            for x in range(pixel_bounds[k, 0], pixel_bounds[k, 2]):
                ray = transform_vector(ray_matrix, (float(x), float(y), 1.0))
                t, normal = _intersect_unit_shape(shape, origin, ray, taper_x, taper_z)
                if t == np.inf or (not is_object and t >= depth[y, x]):
                    continue
                if cutout_threshold:
                    point = add_scaled_vector(origin, ray, t)
                    u, v = compute_texture_coordinates(solids, k, point, normal)
                    texel_row = int(v * TEXTURE_SIZE) % TEXTURE_SIZE
                    texel_column = int(u * TEXTURE_SIZE) % TEXTURE_SIZE
                    if texture_atlas[texture_index, texel_row, texel_column, 1] < cutout_threshold:
                        continue
                if is_object and last_object_indices[y, x] != object_index:
                    last_object_indices[y, x] = object_index
                    amodal_pixel_counts[object_index] += 1
                    box = amodal_boxes[object_index]
                    box[0] = min(box[0], x)
                    box[1] = min(box[1], y)
                    box[2] = max(box[2], x + 1)
                    box[3] = max(box[3], y + 1)
                if t < depth[y, x]:
                    depth[y, x] = t
                    solid_indices[y, x] = k
                    normals[y, x, 0], normals[y, x, 1], normals[y, x, 2] = normal
