"""Scene builders for streets and country roads, viewed from a vehicle or a sidewalk robot.

The road runs along z. A `side` is -1 for the left of the road and 1 for the right.
"""

import math
from typing import NamedTuple

from stereo_proposals_ros.training.synthetic.object_models import (
    add_generic_object,
    add_person,
    sample_object_size,
)
from stereo_proposals_ros.training.synthetic.roadside import add_horizon, add_roadside
from stereo_proposals_ros.training.synthetic.vehicles import (
    add_cyclist,
    add_two_wheeler,
    add_vehicle,
    sample_vehicle_size,
)
from stereo_proposals_ros.training.synthetic.world import (
    BOX,
    CYLINDER,
    RenderConfig,
    Triple,
    World,
)

WIDE_IMAGE_SIZE = (620, 188)
NARROW_IMAGE_SIZE = (426, 240)
SHADOW_DISTANCE = 60.0
LANE_MARKING_LENGTH = 80.0


class _Footprint(NamedTuple):
    """The axis-aligned rectangle that a vehicle occupies on the ground."""

    x: float
    z: float
    half_size_x: float
    half_size_z: float


_EGO_VEHICLE_FOOTPRINT = _Footprint(x=0.0, z=0.0, half_size_x=1.5, half_size_z=3.0)


def build_street_scene(world: World) -> RenderConfig:
    """Build a road with traffic, pedestrians, buildings and vegetation."""
    left_curb_x, right_curb_x = _add_road(world)
    footprints = [_EGO_VEHICLE_FOOTPRINT]
    for side, curb_x in ((-1, left_curb_x), (1, right_curb_x)):
        sidewalk_width = world.sample_log_uniform(1.5, 12)
        add_roadside(world, side, curb_x, sidewalk_width)
        _add_roadside_objects(world, side, curb_x, sidewalk_width, footprints)
    if world.sample_bernoulli(0.25):
        _add_cross_traffic(world, footprints)
    for _ in range(world.rng.poisson(3.5)):
        x = world.sample_uniform(left_curb_x + 1, right_curb_x - 1)
        z = world.sample_uniform(6, 62)
        yaw_range = (-0.12, 0.12) if world.sample_bernoulli(0.8) else (0, 3.2)
        yaw = world.sample_uniform(*yaw_range)
        if world.sample_bernoulli(0.15):  # anywhere in the field of view, on or off the road
            x = world.sample_uniform(-0.7, 0.7) * z
            yaw = world.sample_uniform(0, 3.2)
        _add_vehicle_if_free(world, x, z, yaw, sample_vehicle_size(world), footprints)
    add_horizon(world)
    return _sample_render_config(world)


def build_empty_road_scene(world: World) -> RenderConfig:
    """Build a road with markings and no objects."""
    _add_road(world)
    pitch_range = (0, 0.2) if world.sample_bernoulli(0.6) else (0.2, 0.8)
    pitch = world.sample_uniform(*pitch_range)
    return RenderConfig(
        camera_position=(0, world.sample_uniform(0.5, 2), 0),
        camera_angles=(0, pitch, 0),
        image_size=WIDE_IMAGE_SIZE,
        relative_focal_length=world.sample_uniform(0.5, 1.2),
        baseline=world.sample_uniform(0.2, 0.6),
        shadow_distance=SHADOW_DISTANCE,
        is_outdoors=True,
    )


def _sample_render_config(world: World) -> RenderConfig:
    image_size = WIDE_IMAGE_SIZE if world.sample_bernoulli(0.75) else NARROW_IMAGE_SIZE
    is_aligned_with_road = world.sample_bernoulli(0.7)
    yaw = 0.05 * world.rng.normal() if is_aligned_with_road else world.sample_uniform(-0.9, 0.9)
    camera_height_range = (1.4, 1.9) if world.sample_bernoulli(0.85) else (0.6, 2.6)
    camera_height = world.sample_uniform(*camera_height_range)
    pitch = 0.02 * world.rng.normal()
    roll = 0.012 * world.rng.normal()
    relative_focal_length = world.sample_uniform(0.52, 0.68)
    baseline_range = (0.42, 0.62) if world.sample_bernoulli(0.85) else (0.12, 0.4)
    return RenderConfig(
        camera_position=(0, camera_height, 0),
        camera_angles=(yaw, pitch, roll),
        image_size=image_size,
        relative_focal_length=relative_focal_length,
        baseline=world.sample_uniform(*baseline_range),
        shadow_distance=SHADOW_DISTANCE,
        is_outdoors=True,
    )


def _add_road(world: World) -> tuple[float, float]:
    """Add the ground with road markings, and return the x of the left and the right curb."""
    left_curb_x = -world.sample_log_uniform(2.5, 14)
    right_curb_x = world.sample_log_uniform(2, 9)
    world.begin_background()
    asphalt = world.sample_material(
        ['grain', 'grain', 'grain', 'tiles'],
        tile_size=4,
        contrast=world.sample_uniform(0.15, 0.7),
        albedo=world.sample_log_uniform(0.12, 0.45),
        color_sigma=0.04,
    )
    world.add_solid(BOX, base=(0, -1, 250), size=(900, 1, 560), material=asphalt)

    # Dashed or solid lane markings.
    paint = world.sample_plain_material(albedo_range=(0.5, 0.9), color_sigma=0.02)
    for _ in range(world.rng.integers(4)):
        x = world.sample_uniform(left_curb_x, right_curb_x)
        is_dashed = world.sample_bernoulli(0.6)
        dash_length = world.sample_uniform(2, 6) if is_dashed else LANE_MARKING_LENGTH
        for index in range(int(LANE_MARKING_LENGTH / dash_length / 2) + 1):
            z = 2 + (2.5 * index + 0.5) * dash_length
            world.add_solid(BOX, base=(x, 0, z), size=(0.15, 0.004, dash_length), material=paint)

    # Asphalt patches, manhole covers and arrows.
    for _ in range(world.rng.integers(5)):
        world.add_solid(
            (BOX, CYLINDER)[world.rng.integers(2)],
            base=(world.sample_uniform(left_curb_x, right_curb_x), 0, world.sample_uniform(5, 30)),
            size=(world.sample_log_uniform(0.4, 3), 0.003, world.sample_log_uniform(0.5, 6)),
            material=world.sample_plain_material(albedo_range=(0.05, 0.8), color_sigma=0.04),
        )
    return left_curb_x, right_curb_x


def _add_roadside_objects(
    world: World, side: int, curb_x: float, sidewalk_width: float, footprints: list[_Footprint]
) -> None:
    """Add parked vehicles, people and other labeled objects near one curb."""
    if world.sample_bernoulli(0.5):
        x = curb_x + side * world.sample_uniform(-1, min(sidewalk_width - 1, 4))
        _add_parked_vehicles(world, x, footprints)
    for _ in range(world.rng.poisson(world.sample_log_uniform(0.4, 2.5))):
        x = curb_x + side * world.sample_uniform(-3, sidewalk_width)
        _add_cyclist_or_pedestrians(world, x, z=world.sample_uniform(4, 45))
    for _ in range(world.rng.poisson(0.45)):
        x = curb_x + side * world.sample_uniform(-3, sidewalk_width)
        z = world.sample_uniform(3, 25)
        world.begin_object((x, 0, z), angles=(world.sample_yaw(), 0, 0))
        if world.sample_bernoulli(0.35):
            add_two_wheeler(world, is_motorcycle=world.sample_bernoulli(0.5))
        else:
            size = sample_object_size(world, scale=world.sample_log_uniform(0.45, 1.1))
            add_generic_object(world, size)


def _add_cyclist_or_pedestrians(world: World, x: float, z: float) -> None:
    yaw = world.sample_yaw()
    if world.sample_bernoulli(0.35):
        if not world.sample_bernoulli(0.4):  # approximately along the road
            yaw = 0.1 * yaw - 0.3
        world.begin_object((x, 0.03, z), angles=(yaw, 0, 0), is_amodal=True)
        add_cyclist(world)
        return
    for index in range(1 + world.rng.poisson(0.4)):
        position = x + 0.65 * index, 0.05, z + world.sample_uniform(-1, 1)
        world.begin_object(position, angles=(yaw, 0, 0), is_amodal=True)
        add_person(world, height=world.sample_uniform(1.45, 1.92))


def _add_parked_vehicles(world: World, x: float, footprints: list[_Footprint]) -> None:
    """Add a row of parallel, angled or perpendicular parking spaces, some of them occupied."""
    yaw = 0.0 if world.sample_bernoulli(0.72) else world.rng.choice([0.8, 1.57, 1.57, -0.8])
    z = world.sample_uniform(2, 25)
    occupancy = world.sample_uniform(0.5, 1)
    end_z = min(z + world.sample_uniform(15, 70), 70)
    while z < end_z:
        size = sample_vehicle_size(world)
        width, _, length = size
        gap = world.sample_log_uniform(0.5, 2)
        space_length = abs(math.cos(yaw)) ** 2 * length + abs(math.sin(yaw)) * width + gap
        if world.sample_bernoulli(occupancy) and length < 8:
            _add_vehicle_if_free(
                world,
                x=x + world.sample_uniform(-0.25, 0.25),
                z=z + space_length / 2,
                yaw=yaw + world.sample_uniform(-0.05, 0.05),
                size=size,
                footprints=footprints,
            )
        z += space_length


def _add_cross_traffic(world: World, footprints: list[_Footprint]) -> None:
    """Add a distant row of vehicles across the road, as on a cross street or in a parking lot."""
    row_z = world.sample_uniform(15, 48)
    start_x = world.sample_uniform(-30, 15)
    for index in range(world.rng.integers(2, 7)):
        size = sample_vehicle_size(world)
        yaw = 1.57 + world.sample_uniform(-0.3, 0.3)
        z = row_z + world.sample_uniform(-2.5, 2.5)
        _add_vehicle_if_free(world, start_x + 5 * index, z, yaw, size, footprints)


def _add_vehicle_if_free(
    world: World, x: float, z: float, yaw: float, size: Triple, footprints: list[_Footprint]
) -> None:
    """Add a vehicle and record its footprint, unless it overlaps one of `footprints`."""
    width, _, length = size
    cos_squared = math.cos(yaw) ** 2
    sin_squared = math.sin(yaw) ** 2
    half_size_x = (cos_squared * width + sin_squared * length) / 2
    half_size_z = (cos_squared * length + sin_squared * width) / 2
    has_overlap = any(
        abs(x - other.x) <= half_size_x + other.half_size_x
        and abs(z - other.z) <= 0.9 * (half_size_z + other.half_size_z)
        for other in footprints
    )
    if has_overlap:
        return
    footprints.append(_Footprint(x, z, half_size_x, half_size_z))
    y = world.sample_uniform(0, 0.1) + 0.003 * z * world.rng.normal()
    is_reversed = world.sample_bernoulli(0.45)
    world.begin_object((x, y, z), angles=(yaw + math.pi * is_reversed, 0, 0), is_amodal=True)
    add_vehicle(world, size)
