"""Components of indoor scenes: floors and walls, furniture, shelves and clutter."""

import math
from typing import NamedTuple

from stereo_proposals_ros.training.synthetic import object_models
from stereo_proposals_ros.training.synthetic.vehicles import add_two_wheeler
from stereo_proposals_ros.training.synthetic.world import BOX, CYLINDER, Material, Triple, World

WALL_LENGTH = 20
WALL_HEIGHT = 5
MAX_LABELED_SHELF_WIDTH = 1.3  # wider shelves are background, as part of the building
MAX_PLACEMENT_ATTEMPTS = 8
MAX_OCCLUSION_ATTEMPTS = 3  # the placement attempts that try to occlude another object


class _PlacedObject(NamedTuple):
    """The upright cylinder that approximates an object in a clutter pile."""

    x: float
    z: float
    radius: float
    top_y: float


def sample_surface_material(world: World) -> Material:
    """Sample the material of a floor, a table top or a wall."""
    if world.sample_bernoulli(0.14):
        return world.sample_material(
            ['print', 'stripes', 'leaves', 'speckles'],
            tile_size=world.sample_log_uniform(0.3, 2),
            contrast=world.sample_uniform(0.2, 1),
            albedo=0.4,
        )
    return world.sample_material(
        ['wood', 'wood', 'grain', 'grain', 'tiles'],
        tile_size=world.sample_log_uniform(0.5, 2.5),
        contrast=world.sample_log_uniform(0.06, 1),
        albedo=world.sample_log_uniform(0.12, 0.85),
        color_sigma=0.18,
        gloss=world.sample_uniform(0, 0.08) * world.sample_bernoulli(0.4),
    )


def add_floor_and_walls(
    world: World, half_width: float, back_wall_z: float, has_fixtures: bool = True
) -> None:
    """Add a floor, a back wall and two side walls, optionally with doors, frames and pipes."""
    world.begin_background()
    floor_material = sample_surface_material(world)
    world.add_solid(BOX, base=(0, -1, 0), size=(30, 1, 30), material=floor_material)
    if world.sample_bernoulli(0.7):
        wall_material = world.sample_plain_material(albedo_range=(0.3, 0.9), color_sigma=0.08)
    else:
        wall_material = sample_surface_material(world)
    baseboard_material = world.sample_plain_material()
    baseboard_size = WALL_LENGTH, world.sample_uniform(0.02, 0.12), 0.03
    wall_poses = [
        ((0, 0, back_wall_z), 0),
        ((half_width, 0, back_wall_z / 2), math.pi / 2),
        ((-half_width, 0, back_wall_z / 2), -math.pi / 2),
    ]
    for position, yaw in wall_poses:
        world.begin_background(position, angles=(yaw, 0, 0))
        world.add_solid(
            BOX, base=(0, 0, 0.05), size=(WALL_LENGTH, WALL_HEIGHT, 0.1), material=wall_material
        )
        world.add_solid(BOX, size=baseboard_size, material=baseboard_material)
        fixture_count = world.rng.integers(5)
        for _ in range(fixture_count if has_fixtures else 0):
            _add_wall_fixture(world, wall_material)


def _add_wall_fixture(world: World, wall_material: Material) -> None:
    x = world.sample_uniform(-3, 3)
    selector = world.rng.random()
    if selector < 0.55:  # a door, a window or a frame
        material = world.sample_material(
            ['windows', 'wood', 'grain', 'stripes', 'print'],
            tile_size=2,
            contrast=world.sample_uniform(0.3, 1),
            albedo=world.sample_log_uniform(0.1, 1.2),
        )
        y = world.sample_uniform(0.6, 1.4) * world.sample_bernoulli(0.5)
        width = world.sample_uniform(0.5, 1.6)
        height = world.sample_uniform(0.6, 2.1)
        thickness = world.sample_log_uniform(0.01, 0.08)
        world.add_solid(BOX, base=(x, y, 0), size=(width, height, thickness), material=material)
    elif selector < 0.7:  # a beam or a duct
        thickness = world.sample_log_uniform(0.04, 0.4)
        world.add_solid(
            BOX,
            base=(0, world.sample_uniform(0.8, 3), 0),
            size=(WALL_LENGTH, thickness, 2 * thickness),
            material=world.sample_plain_material(),
        )
    else:  # a column or a pipe
        thickness = world.sample_log_uniform(0.04, 0.7)
        world.add_solid(
            BOX if thickness > 0.15 else CYLINDER,
            base=(x, 0, 0),
            size=(thickness, WALL_HEIGHT, thickness),
            material=wall_material,
        )


def add_large_object(world: World, x: float, z: float) -> Triple:
    """Add a large object on the floor and return its approximate size.

    A table or a cabinet gets up to three small objects on its top.
    """
    selector = world.rng.random()
    yaw = world.sample_yaw()
    world.begin_object((x, 0, z), angles=(yaw, 0, 0))
    if selector < 0.2:
        return object_models.add_chair(world)
    if selector < 0.28:
        height = world.sample_uniform(1.2, 1.9)
        object_models.add_person(world, height)
        return 0.5, height, 0.4
    if selector < 0.37:
        height = world.sample_uniform(0.5, 1.7)
        object_models.add_pole_mounted_object(world, height)
        return 0.4 * height, height, 0.4 * height
    if selector < 0.44:
        add_two_wheeler(world, is_motorcycle=world.sample_bernoulli(0.55))
        return 0.7, 1.1, 1.7
    if selector < 0.68:
        size = object_models.sample_object_size(world, scale=world.sample_log_uniform(0.25, 0.75))
        object_models.add_generic_object(world, size)
        return size
    width = world.sample_uniform(0.4, 1.5)
    height = world.sample_uniform(0.4, 1)
    size = width, height, world.sample_uniform(0.35, 0.8)
    if selector < 0.83:
        object_models.add_table(world, size, top_material=sample_surface_material(world))
    else:
        object_models.add_cabinet(world, size)
    object_count = int(world.rng.integers(4))
    _add_object_row(world, (x, height, z), yaw, width, object_count, is_top_surface=True)
    return size


def add_shelves(world: World, position: Triple, yaw: float, width: float) -> None:
    """Add a shelving unit with a row of objects on each shelf."""
    if width > MAX_LABELED_SHELF_WIDTH:
        world.begin_background(position, angles=(yaw, 0, 0))
    else:
        world.begin_object(position, angles=(yaw, 0, 0))
    material = sample_surface_material(world)
    spacing = world.sample_uniform(0.3, 0.5)
    depth = world.sample_uniform(0.25, 0.45)
    shelf_heights = [spacing * (index + 1) for index in range(world.rng.integers(2, 6))]
    top_y = shelf_heights[-1]
    for y in shelf_heights:
        world.add_solid(BOX, base=(0, y - 0.025, 0), size=(width, 0.025, depth), material=material)
    side_panel_depth = depth if world.sample_bernoulli(0.5) else 0.04
    for x in (-width / 2, width / 2):
        world.add_solid(
            BOX,
            base=(x, 0, (side_panel_depth - depth) / 2),
            size=(0.03, top_y, side_panel_depth),
            material=material,
        )
    for y in shelf_heights:
        object_count = int(width * world.sample_uniform(0.8, 4.5))
        center = position[0], y, position[2]
        _add_object_row(world, center, yaw, width, object_count, is_top_surface=y == top_y)


def _add_object_row(
    world: World, center: Triple, yaw: float, width: float, object_count: int, is_top_surface: bool
) -> None:
    """Add small objects along a line of length `width`. Only a top surface gets tall ones."""
    for index in range(object_count):
        offset = ((index + world.sample_uniform(0.2, 0.8)) / object_count - 0.5) * 0.9 * width
        x = center[0] + offset * math.cos(yaw)
        z = center[2] - offset * math.sin(yaw)
        world.begin_object((x, center[1], z), angles=(world.sample_yaw(), 0, 0))
        if is_top_surface and world.sample_bernoulli(0.25):
            object_models.add_pole_mounted_object(world, height=world.sample_uniform(0.3, 0.65))
        else:
            scale = world.sample_log_uniform(0.11, 0.22)
            object_models.add_generic_object(world, object_models.sample_object_size(world, scale))


def add_clutter(
    world: World,
    center: Triple,
    half_extent: tuple[float, float],
    object_count: int,
    object_scale: float,
) -> None:
    """Add up to `object_count` objects that may touch, occlude, lean on or lie on one another.

    They are placed within `half_extent` of `center`, along x and z.
    """
    placed_objects: list[_PlacedObject] = []
    stack_probability = world.sample_uniform(0, 0.55)
    for _ in range(object_count):
        scale = object_scale * world.sample_log_uniform(0.7, 1.4)
        size = object_models.sample_object_size(world, scale)
        width, height, depth = size
        radius = (width + depth) / 4
        placement = _sample_placement(
            world,
            placed_objects,
            half_extent,
            radius,
            should_stack=world.sample_bernoulli(stack_probability),
            should_occlude=world.sample_bernoulli(0.25),
            max_support_y=1.6 * object_scale,
        )
        if placement is None:
            continue
        x, z, support_heights = placement

        base_y = max(support_heights, default=0.0)
        tilt = 0.0
        is_tall = height > depth
        if world.sample_bernoulli(0.25 if is_tall or support_heights else 0.08):
            is_lying = is_tall and world.sample_bernoulli(0.75)
            tilt = math.pi / 2 if is_lying else world.sample_uniform(0.2, 0.7)
            base_y += math.sin(tilt) * depth / 2
        if world.sample_bernoulli(0.65):
            yaw = world.sample_yaw()
        else:
            yaw = world.rng.integers(4) * math.pi / 2
        top_y = base_y + height * math.cos(tilt) + depth / 2 * math.sin(tilt)
        placed_objects.append(_PlacedObject(x, z, radius, top_y))

        # The object tilts about its base, so the base is shifted to keep it centered on (x, z).
        base_shift = math.sin(tilt) * height / 2
        position = (
            center[0] + x - base_shift * math.sin(yaw),
            center[1] + base_y,
            center[2] + z - base_shift * math.cos(yaw),
        )
        world.begin_object(position, angles=(yaw, tilt, 0))
        object_models.add_generic_object(world, size)


def _sample_placement(
    world: World,
    placed_objects: list[_PlacedObject],
    half_extent: tuple[float, float],
    radius: float,
    *,
    should_stack: bool,
    should_occlude: bool,
    max_support_y: float,
) -> tuple[float, float, list[float]] | None:
    """Return x, z and the top heights of the objects below, or None if no attempt succeeds."""
    for attempt in range(MAX_PLACEMENT_ATTEMPTS):
        x, z = (world.sample_uniform(-limit, limit) for limit in half_extent)
        if should_occlude and placed_objects and attempt < MAX_OCCLUSION_ATTEMPTS:
            # Directly in front of or behind another object.
            other = placed_objects[world.rng.integers(len(placed_objects))]
            x = other.x + other.radius * world.sample_uniform(-0.4, 0.4)
            distance = (radius + other.radius) * world.sample_uniform(0.9, 1.3)
            z = other.z + distance * world.rng.choice([-1, 1])
        support_heights = [
            other.top_y
            for other in placed_objects
            if math.dist((x, z), (other.x, other.z)) < 0.9 * (radius + other.radius)
        ]
        if should_stack and placed_objects:
            other = placed_objects[world.rng.integers(len(placed_objects))]
            x = other.x + other.radius * world.sample_uniform(-0.6, 0.6)
            z = other.z + other.radius * world.sample_uniform(-0.6, 0.6)
            support_heights = [other.top_y]
        if not support_heights or (should_stack and support_heights[0] < max_support_y):
            return x, z, support_heights
    return None
