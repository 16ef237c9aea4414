"""Scene builders for tabletops, rooms, close-ups, floating objects and empty surfaces."""

import math

from stereo_proposals_ros.training.synthetic import object_models
from stereo_proposals_ros.training.synthetic.indoor_layout import (
    add_clutter,
    add_floor_and_walls,
    add_large_object,
    add_shelves,
    sample_surface_material,
)
from stereo_proposals_ros.training.synthetic.street_scenes import build_empty_road_scene
from stereo_proposals_ros.training.synthetic.world import (
    BOX,
    DepthCrop,
    RenderConfig,
    Triple,
    World,
)

# Sampled uniformly, so the repeated size has twice the probability.
IMAGE_SIZES = ((320, 240), (320, 240), (424, 240), (376, 240), (320, 180), (480, 270))
MIN_LARGE_OBJECT_SPACING = 0.75
PROJECTOR_CAMERA_BASELINE = 0.05


def build_tabletop_scene(world: World) -> RenderConfig:
    """Build a cluttered table, viewed from its edge or from a robot arm above it."""
    width = world.sample_uniform(0.7, 1.8)
    height = world.sample_uniform(0.5, 0.9)
    depth = world.sample_uniform(0.7, 1.8)
    add_floor_and_walls(
        world,
        half_width=world.sample_uniform(1.2, 3),
        back_wall_z=depth / 2 + world.sample_log_uniform(0.05, 3),
    )
    world.begin_background()
    object_models.add_table(world, (width, height, depth), sample_surface_material(world))
    object_count = int(world.sample_log_uniform(2, 24))
    object_scale = world.sample_log_uniform(0.09, 0.2)
    spread = world.sample_log_uniform(0.25, 0.9)
    half_extent = min(object_scale * math.sqrt(object_count) * spread, 0.4)
    add_clutter(world, (0, height, 0), (half_extent, half_extent), object_count, object_scale)
    for _ in range(world.rng.integers(4)):
        angle = world.sample_uniform(-1.6, 1.6)
        x = (width / 2 + 0.9) * math.sin(angle)
        z = (depth / 2 + 0.9) * math.cos(angle)
        add_large_object(world, x, z)

    pitch_range = (0.45, 1.0) if world.sample_bernoulli(0.7) else (0.15, 1.55)
    config = _sample_look_at_config(
        world,
        target=(0, height + 0.05, 0),
        pitch=world.sample_uniform(*pitch_range),
        distance=max(world.sample_log_uniform(0.4, 1.2), half_extent + 2 * object_scale),
        relative_focal_length=world.sample_uniform(0.55, 1.05),
        depth_camera_probability=0.55,
    )
    if not config.baseline and world.sample_bernoulli(0.4):
        crop = DepthCrop(max_abs_x=width / 2, min_y=height - 0.03, max_abs_z=depth / 2)
        return config._replace(depth_crop=crop)
    return config


def build_room_scene(world: World) -> RenderConfig:
    """Build a furnished room, viewed from a mobile robot."""
    half_width = world.sample_uniform(1.3, 4)
    back_wall_z = world.sample_uniform(2.5, 8)
    add_floor_and_walls(world, half_width, back_wall_z)
    occupied_positions: list[tuple[float, float]] = []
    for _ in range(world.rng.integers(2, 10)):
        z = world.sample_uniform(1.3, back_wall_z - 0.3)
        x = world.sample_uniform(-1, 1) * min(half_width - 0.3, 0.9 * z)
        _add_large_object_if_free(world, x, z, occupied_positions)
    if world.sample_bernoulli(0.35):
        position = world.sample_uniform(-0.7, 0.7) * half_width, 0, back_wall_z - 0.25
        add_shelves(world, position, yaw=0, width=world.sample_log_uniform(0.6, 2.5))
    clutter_z = world.sample_uniform(1, min(3, back_wall_z - 0.6))
    add_clutter(
        world,
        center=(0, 0, clutter_z),
        half_extent=(0.5 * clutter_z, 0.4 * clutter_z),
        object_count=int(world.rng.integers(7)),
        object_scale=world.sample_log_uniform(0.12, 0.35),
    )

    camera_height_range = (0.12, 0.5) if world.sample_bernoulli(0.55) else (0.5, 1.7)
    camera_height = world.sample_uniform(*camera_height_range)
    return _sample_render_config(
        world,
        camera_position=(0, camera_height, 0),
        yaw=world.sample_uniform(-0.5, 0.5),
        pitch=world.sample_uniform(-0.08, 0.12 + 0.3 * camera_height),
        shadow_distance=6.0,
        depth_camera_probability=0.25,
    )


def build_close_up_scene(world: World) -> RenderConfig:
    """Build a scene in which shelves, or one large object among others, fill the image."""
    back_wall_z = world.sample_log_uniform(0.8, 2.5)
    shelf_z = back_wall_z - 0.25
    relative_focal_length = world.sample_uniform(0.6, 1.4)
    add_floor_and_walls(world, half_width=world.sample_uniform(1.8, 4), back_wall_z=back_wall_z)
    if world.sample_bernoulli(0.2):
        add_shelves(world, (0, 0, shelf_z), yaw=0, width=world.sample_uniform(1.4, 2.6))
        return _sample_look_at_config(
            world,
            target=(world.sample_uniform(-0.4, 0.4), world.sample_uniform(0.5, 1.3), shelf_z),
            distance=relative_focal_length * world.sample_uniform(0.9, 2),
            pitch=world.sample_uniform(0, 0.3),
            relative_focal_length=relative_focal_length,
            depth_camera_probability=0.2,
        )

    width, height, depth = add_large_object(world, x=0, z=0)
    # The second position reserves the space between the object and the camera.
    occupied_positions = [(0.0, 0.0), (0.0, -0.6)]
    for _ in range(world.rng.integers(1, 7)):
        x = world.sample_uniform(-1.8, 1.8)
        z = world.sample_uniform(-0.5, back_wall_z - 0.3)
        _add_large_object_if_free(world, x, z, occupied_positions)
    if world.sample_bernoulli(0.5):
        position = world.sample_uniform(-1, 1), 0, shelf_z
        add_shelves(world, position, yaw=0, width=world.sample_log_uniform(0.7, 3))
    add_clutter(
        world,
        center=(0, 0, 0),
        half_extent=(1.2, 0.6),
        object_count=int(world.rng.integers(4)),
        object_scale=world.sample_log_uniform(0.12, 0.3),
    )
    fill_fraction = world.sample_uniform(0.45, 0.95)
    field_width = max(width, depth, 1.4 * height) / fill_fraction
    return _sample_look_at_config(
        world,
        target=(0, height / 2, 0),
        distance=max(relative_focal_length * field_width, 0.6) + 0.35 * max(width, depth),
        pitch=world.sample_uniform(0, 0.6),
        relative_focal_length=relative_focal_length,
        depth_camera_probability=0.2,
    )


def build_floating_objects_scene(world: World) -> RenderConfig:
    """Build boards and objects without support, in front of a wall or close to the camera."""
    back_wall_z = world.sample_log_uniform(1.5, 9)
    add_floor_and_walls(
        world,
        half_width=world.sample_uniform(0.5, 2) * back_wall_z,
        back_wall_z=back_wall_z,
        has_fixtures=world.sample_bernoulli(0.4),
    )
    camera_height = world.sample_uniform(0.4, 1.5) if world.sample_bernoulli(0.5) else 2.5
    if world.sample_bernoulli(0.6):  # a backdrop that covers the back wall
        pattern_size = world.sample_log_uniform(0.3, 1.5) * back_wall_z / 3
        material = object_models.sample_object_material(world, pattern_size)
        world.begin_background((0, -1, back_wall_z - 0.1))
        world.add_solid(BOX, size=(40, 14, 0.1), material=material)
    for _ in range(world.rng.integers(1, 7)):
        z = max(back_wall_z * world.sample_uniform(0.15, 0.85), 0.5)
        size = object_models.sample_object_size(world, z * world.sample_log_uniform(0.08, 0.35))
        width, height, _ = size
        x = z * world.sample_uniform(-0.5, 0.5)
        y = max(camera_height + z * world.sample_uniform(-0.35, 0.3) - height / 2, 0)
        if world.sample_bernoulli(0.5):  # a flat board
            angles = world.rng.normal(size=3) * 0.2 * world.sample_bernoulli(0.5)
            world.begin_object((x, y, z), angles)
            material = object_models.sample_object_material(world, max(size))
            world.add_solid(BOX, size=(width, height, 0.01), material=material)
        else:
            yaw = world.sample_yaw()
            pitch, roll = world.rng.normal(size=2) * 0.3
            world.begin_object((x, y, z), angles=(yaw, pitch, roll))
            object_models.add_generic_object(world, size)
    return _sample_render_config(
        world,
        camera_position=(0, camera_height, 0),
        yaw=0.15 * world.rng.normal(),
        pitch=0.05 * world.rng.normal(),
        shadow_distance=1.5 * back_wall_z,
        depth_camera_probability=0.25,
    )


def build_empty_scene(world: World) -> RenderConfig:
    """Build a wall, a floor or a road without objects. Some are too close for stereo matching."""
    if world.sample_bernoulli(0.25):
        return build_empty_road_scene(world)
    back_wall_z = world.sample_log_uniform(0.2, 6)
    add_floor_and_walls(
        world, half_width=world.sample_uniform(1.5, 6), back_wall_z=back_wall_z, has_fixtures=False
    )
    if world.sample_bernoulli(0.45):  # one prominent pattern on both the wall and the floor
        material = world.sample_material(
            ['speckles', 'speckles', 'grain', 'leaves', 'print'],
            tile_size=back_wall_z * world.sample_log_uniform(0.4, 3),
            contrast=world.sample_uniform(0.2, 1),
            albedo=0.4,
        )
        world.begin_background((0, -1, back_wall_z))
        world.add_solid(BOX, size=(30, 9, 0.08), material=material)
        world.add_solid(BOX, size=(30, 1.005, 30), material=material)

    pitch_range = (-0.1, 0.3) if world.sample_bernoulli(0.6) else (0.3, 1.55)
    pitch = world.sample_uniform(*pitch_range)
    if world.sample_bernoulli(0.8):
        yaw = world.sample_uniform(-0.6, 0.6)
    else:  # a frontal view of the wall
        yaw = pitch = 0.0
    return _sample_render_config(
        world,
        camera_position=(0, world.sample_uniform(0.3, 1.6), 0),
        yaw=yaw,
        pitch=pitch,
        shadow_distance=5.0,
        depth_camera_probability=0.2,
    )


def _add_large_object_if_free(
    world: World, x: float, z: float, occupied_positions: list[tuple[float, float]]
) -> None:
    """Add a large object and record its position, unless it is too close to an occupied one."""
    if all(math.dist((x, z), other) > MIN_LARGE_OBJECT_SPACING for other in occupied_positions):
        occupied_positions.append((x, z))
        add_large_object(world, x, z)


def _sample_look_at_config(
    world: World,
    *,
    target: Triple,
    distance: float,
    pitch: float,
    relative_focal_length: float,
    depth_camera_probability: float,
) -> RenderConfig:
    """Sample a camera that points approximately at `target` from the side of negative z."""
    yaw = world.sample_uniform(-0.5, 0.5)
    horizontal_distance = distance * math.cos(pitch)
    camera_position = (
        target[0] - horizontal_distance * math.sin(yaw),
        target[1] + distance * math.sin(pitch),
        target[2] - horizontal_distance * math.cos(yaw),
    )
    config = _sample_render_config(
        world,
        camera_position=camera_position,
        yaw=yaw + world.sample_uniform(-0.1, 0.1) / relative_focal_length,
        pitch=pitch + world.sample_uniform(-0.11, 0.06) / relative_focal_length,
        shadow_distance=2 * distance,
        depth_camera_probability=depth_camera_probability,
    )
    return config._replace(relative_focal_length=relative_focal_length)


def _sample_render_config(
    world: World,
    *,
    camera_position: Triple,
    yaw: float,
    pitch: float,
    shadow_distance: float,
    depth_camera_probability: float,
) -> RenderConfig:
    """Sample the roll, the sensor type and the intrinsics of an indoor camera."""
    roll = world.rng.normal() * (0.03 if world.sample_bernoulli(0.65) else 0.2)
    is_stereo = not world.sample_bernoulli(depth_camera_probability)
    has_projector = is_stereo and world.sample_bernoulli(0.35)
    if has_projector:
        baseline = PROJECTOR_CAMERA_BASELINE
    else:
        baseline = is_stereo * world.sample_uniform(0.04, 0.05 + 0.025 * shadow_distance)
    return RenderConfig(
        camera_position=camera_position,
        camera_angles=(yaw, pitch, roll),
        image_size=IMAGE_SIZES[world.rng.integers(len(IMAGE_SIZES))],
        relative_focal_length=world.sample_uniform(0.5, 0.95),
        baseline=baseline,
        shadow_distance=shadow_distance,
        has_projector=has_projector,
    )
