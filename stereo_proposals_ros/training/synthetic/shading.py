"""Shading: sunlight with shadows, ambient light, reflections and a projected dot pattern."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from stereo_proposals_ros.runtime.jit import inline, kernel
from stereo_proposals_ros.training.synthetic.ray_casting import (
    RayHits,
    Vector,
    add_scaled_vector,
    cast_rays,
    compute_dot_product,
    compute_ray_matrix,
    compute_texture_coordinates,
    transform_vector,
)
from stereo_proposals_ros.training.synthetic.textures import (
    MIP_LEVEL_COUNT,
    TEXTURE_SIZE,
    get_texture_atlas,
    sample_texture_index,
)
from stereo_proposals_ros.training.synthetic.world import (
    CONTRAST_COLUMN,
    GLOSS_COLUMN,
    TEXTURE_INDEX_COLUMN,
    TILE_SIZE_COLUMN,
    PinholeCamera,
    RenderConfig,
    Solids,
    World,
    compute_rotation_axes,
)

SHADOW_MAP_SIZE = 224
SHADOW_BIAS_TEXELS = 1.5  # offset along the normal that prevents self-shadowing
LIT_FRACTION_OUTSIDE_SHADOW_MAP = 0.7
LIGHT_DISTANCE_RATIO = 200  # distance of a directional light divided by `shadow_distance`

# Every surface is also modulated by one of the first textures of the atlas, magnified.
DIRT_TEXTURE_COUNT = 16
DIRT_FREQUENCY_RATIO = 0.13


class Light(NamedTuple):
    """A light source, modeled as a pinhole camera with a shadow map or a projected pattern."""

    position: Vector
    projection: np.ndarray  # maps an offset from `position` to depth * (column, row, 1)
    image: np.ndarray
    color: Vector


class Lighting(NamedTuple):
    sun: Light  # its image is a shadow map
    sky: Light  # its image is a shadow map from straight above, for ambient occlusion
    projector: Light  # its image is the dot pattern
    shadow_texel_size: float  # meters per texel of the shadow maps
    sky_color: Vector  # the radiance of rays that hit no solid
    environment_texture_index: int  # the texture that glossy solids reflect


def sample_lighting(
    world: World, solids: Solids, config: RenderConfig, camera: PinholeCamera
) -> Lighting:
    """Sample the lights of a scene and render their shadow maps."""
    shadow_center = camera.position + camera.axes[2] * config.shadow_distance * 0.5

    def sample_directional_light(elevation: float, intensity: float, red_tint: float) -> Light:
        axes = compute_rotation_axes(np.array([world.sample_yaw(), elevation, 0]))
        light_camera = PinholeCamera(
            position=shadow_center - axes[2] * config.shadow_distance * LIGHT_DISTANCE_RATIO,
            axes=axes,
            focal_length=float(SHADOW_MAP_SIZE * LIGHT_DISTANCE_RATIO),
            cx=SHADOW_MAP_SIZE / 2,
            cy=SHADOW_MAP_SIZE / 2,
            width=SHADOW_MAP_SIZE,
            height=SHADOW_MAP_SIZE,
        )
        shadow_map = cast_rays(solids, light_camera, world.object_count).depth
        color = intensity * np.exp(red_tint * np.array([-1, 0, 1]))
        return _create_light(light_camera, shadow_map, color)

    sun_intensity = world.sample_log_uniform(0.15, 7.0 if config.is_outdoors else 1.6)
    sun = sample_directional_light(
        elevation=world.sample_uniform(0.45, 1.3),
        intensity=sun_intensity,
        red_tint=world.sample_uniform(0, 0.2),
    )
    sky = sample_directional_light(
        elevation=math.pi / 2, intensity=1.0, red_tint=world.sample_uniform(-0.2, 0.05)
    )
    projector = _sample_projector(world, config, camera)
    sky_brightness = world.sample_log_uniform(1, 4)
    sky_tint = np.exp(world.sample_uniform(0, 0.45) * np.array([1, 0.2, -1]))
    return Lighting(
        sun=sun,
        sky=sky,
        projector=projector,
        shadow_texel_size=config.shadow_distance / SHADOW_MAP_SIZE,
        sky_color=tuple(sky_brightness * sky_tint * (1 + sun_intensity / 3)),
        environment_texture_index=sample_texture_index(world.rng, ['leaves', 'grain']),
    )


def _sample_projector(world: World, config: RenderConfig, camera: PinholeCamera) -> Light:
    """Sample a dot projector between the two cameras. Its power is 0 unless `has_projector`."""
    dot_mask = world.rng.random((camera.height, camera.width)) < world.sample_uniform(0.015, 0.07)
    dot_sigma = world.sample_uniform(0.5, 0.8)
    pattern = cv2.GaussianBlur(dot_mask.astype(np.float32), (0, 0), dot_sigma)
    position = camera.position + camera.axes[0] * config.baseline * 0.55
    power = world.sample_log_uniform(2, 20) * (config.shadow_distance / 4) ** 2
    color = np.full(3, power if config.has_projector else 0.0)
    return _create_light(camera._replace(position=position), pattern, color)


def _create_light(camera: PinholeCamera, image: np.ndarray, color: np.ndarray) -> Light:
    return Light(
        position=tuple(camera.position),
        projection=np.linalg.inv(compute_ray_matrix(camera)),
        image=image.astype(np.float32),
        color=tuple(color),
    )


def render_radiance(
    solids: Solids, camera: PinholeCamera, hits: RayHits, lighting: Lighting
) -> np.ndarray:
    """Return the linear BGR radiance of each pixel."""
    radiance = np.empty((camera.height, camera.width, 3), np.float32)
    _shade_pixels(
        solids,
        hits,
        tuple(camera.position),
        compute_ray_matrix(camera),
        camera.focal_length,
        lighting,
        get_texture_atlas(),
        radiance,
    )
    return radiance


@inline
def _sample_texture(
    texture_atlas: np.ndarray, texture_index: int, u: float, v: float, footprint: float
) -> Vector:
    """Sample a texture bilinearly, at the mip level whose texels are `footprint` repeats wide.

    The result is a BGR color in 0..2.
    """
    level = 0
    while level < MIP_LEVEL_COUNT - 1 and footprint * TEXTURE_SIZE > (1.4 * (1 << level)):
        level += 1
    level_size = TEXTURE_SIZE >> level
    first_row = 2 * (TEXTURE_SIZE - level_size)
    x = u * level_size + level_size - 0.5
    y = v * level_size + level_size - 0.5
    fraction_x = x - math.floor(x)
    fraction_y = y - math.floor(y)
    color = (0.0, 0.0, 0.0)
    for dy in range(2):
        for dx in range(2):
            row = first_row + ((int(y) + dy) & (level_size - 1))
            column = (int(x) + dx) & (level_size - 1)
            texel = texture_atlas[texture_index, row, column]
            texel_color = float(texel[0]), float(texel[1]), float(texel[2])
            weight = _compute_bilinear_weight(fraction_x, fraction_y, dx, dy) / 127.5
            color = add_scaled_vector(color, texel_color, weight)
    return color


@inline
def _sample_light(light: Light, point: Vector, is_shadow_map: bool) -> float:
    """Sample the image of `light` bilinearly at the projection of `point`.

    For a shadow map, return the lit fraction. Otherwise return the projected pattern, attenuated
    by the squared depth.
    """
    offset = add_scaled_vector(point, light.position, -1.0)
    x, y, depth = transform_vector(light.projection, offset)
    x /= depth
    y /= depth
    if not (0 <= x < light.image.shape[1] - 1 and 0 <= y < light.image.shape[0] - 1):
        return LIT_FRACTION_OUTSIDE_SHADOW_MAP if is_shadow_map else 0.0
    fraction_x = x - int(x)
    fraction_y = y - int(y)
    total = 0.0
    for dy in range(2):
        for dx in range(2):
            value = light.image[int(y) + dy, int(x) + dx]
            weight = _compute_bilinear_weight(fraction_x, fraction_y, dx, dy)
            total += weight * (1.0 * (value > depth) if is_shadow_map else value / depth**2)
    return total


@inline
def _compute_bilinear_weight(fraction_x: float, fraction_y: float, dx: int, dy: int) -> float:
    """Return the weight of the neighbor at offset (dx, dy), each 0 or 1."""
    return (fraction_x if dx else 1 - fraction_x) * (fraction_y if dy else 1 - fraction_y)


@inline
def _normalize_vector(v: Vector) -> Vector:
    return add_scaled_vector((0.0, 0.0, 0.0), v, 1 / math.sqrt(compute_dot_product(v, v)))


@inline
def _divide_components(v: Vector, divisors: np.ndarray) -> Vector:
    return v[0] / divisors[0], v[1] / divisors[1], v[2] / divisors[2]


@kernel
def _shade_pixels(
    solids: Solids,
    hits: RayHits,
    camera_position: Vector,
    ray_matrix: np.ndarray,
    focal_length: float,
    lighting: Lighting,
    texture_atlas: np.ndarray,
    radiance: np.ndarray,
) -> None:
    """Compute the radiance of each pixel from the solid that its ray hits.

    Args:
        solids: The solids that `hits` refers to.
        hits: The result of `cast_rays` for this camera.
        camera_position: The origin of all rays, in world coordinates.
        ray_matrix: (3, 3) map from (column, row, 1) to a world ray of depth 1.
        focal_length: In pixels.
        lighting: The result of `sample_lighting`.
        texture_atlas: The result of `get_texture_atlas`.
        radiance: (rows, columns, 3) output, in linear BGR.
    """
    sun, sky, projector, shadow_texel_size, sky_color, environment_texture_index = lighting
    sun_direction = _normalize_vector(add_scaled_vector(sun.position, camera_position, -1.0))
    for y in range(radiance.shape[0]):
        for x in range(radiance.shape[1]):
            solid_index = hits.solid_indices[y, x]
            if solid_index < 0:
                radiance[y, x, 0], radiance[y, x, 1], radiance[y, x, 2] = sky_color
                continue
            axes = solids.axes[solid_index]
            center = solids.centers[solid_index]
            half_size = solids.half_sizes[solid_index]
            material = solids.materials[solid_index]

            # The surface point and its normal, in world coordinates and on the unit shape.
            depth = hits.depth[y, x]
            ray = transform_vector(ray_matrix, (float(x), float(y), 1.0))
            point = add_scaled_vector(camera_position, ray, depth)
            offset = point[0] - center[0], point[1] - center[1], point[2] - center[2]
            shape_point = _divide_components(transform_vector(axes, offset), half_size)
            shape_normal = hits.normals[y, x, 0], hits.normals[y, x, 1], hits.normals[y, x, 2]
            local_normal = _divide_components(shape_normal, half_size)
            normal = _normalize_vector(transform_vector(axes.T, local_normal))
            view_direction = _normalize_vector(ray)
            view_cosine = abs(compute_dot_product(normal, view_direction))

            # Textures.
            u, v = compute_texture_coordinates(solids, solid_index, shape_point, shape_normal)
            footprint = depth / focal_length / material[TILE_SIZE_COLUMN]
            footprint /= math.sqrt(max(view_cosine, 0.02))
            texture_index = int(material[TEXTURE_INDEX_COLUMN])
            texture_color = _sample_texture(texture_atlas, texture_index, u, v, footprint)
            dirt = _sample_texture(
                texture_atlas,
                solid_index % DIRT_TEXTURE_COUNT,
                DIRT_FREQUENCY_RATIO * u,
                DIRT_FREQUENCY_RATIO * v,
                DIRT_FREQUENCY_RATIO * footprint,
            )[0]

            # Diffuse light.
            biased_point = add_scaled_vector(point, normal, SHADOW_BIAS_TEXELS * shadow_texel_size)
            sun_cosine = max(compute_dot_product(normal, sun_direction), 0.0)
            direct = sun_cosine * _sample_light(sun, biased_point, True)
            sky_occlusion = 1 - _sample_light(sky, biased_point, True)
            occlusion_weight = 0.2 + 0.55 * max(normal[1], 0.0)
            ambient = (0.75 + 0.25 * normal[1]) * (1 - occlusion_weight * sky_occlusion)
            projected = 0.0
            if projector.color[0]:
                projected = _sample_light(projector, point, False) * view_cosine

            # Specular reflection of the sky, or of an environment texture below its horizon.
            specular = 0.0
            if material[GLOSS_COLUMN]:
                reflected_ray = add_scaled_vector(view_direction, normal, 2 * view_cosine)
                environment = _sample_texture(
                    texture_atlas,
                    environment_texture_index,
                    9 + 0.15 * reflected_ray[0] + 0.02 * u,
                    9 + 0.15 * reflected_ray[1] + 0.02 * v,
                    0.5 / focal_length + 0.02 * footprint,
                )[1]
                fresnel = 0.35 + 2 * (1 - view_cosine) ** 4
                reflected = 1.0 if reflected_ray[1] > 0.35 * environment else 0.15 * environment
                specular = material[GLOSS_COLUMN] * fresnel * reflected

            for channel in range(3):
                modulation = texture_color[channel] * (0.5 + 0.5 * dirt) - 1
                albedo = material[channel] * (1 + material[CONTRAST_COLUMN] * modulation)
                irradiance = ambient * sky.color[channel] + direct * sun.color[channel]
                irradiance += projected * projector.color[channel]
                diffuse = max(albedo, 0.0) * irradiance
                radiance[y, x, channel] = diffuse + specular * sky_color[channel]
