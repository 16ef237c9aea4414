"""Models of vehicles.

Each `add_` function adds solids to the current group of `world`. Vehicles point along z.
"""

import math

from stereo_proposals_ros.training.synthetic.object_models import (
    add_person,
    add_ring,
    sample_object_material,
)
from stereo_proposals_ros.training.synthetic.world import BOX, CYLINDER, SPHERE, Triple, World


def sample_vehicle_size(world: World) -> tuple[float, float, float]:
    """Sample the width, height and length of a car, a van, a truck or a bus."""
    selector = world.rng.random()
    if selector < 0.76:  # a car
        width = world.sample_uniform(1.55, 1.85)
        height = world.sample_uniform(1.35, 1.7)
        length = world.sample_uniform(3.3, 4.8)
    elif selector < 0.9:  # a van
        width = world.sample_uniform(1.8, 2.05)
        height = world.sample_uniform(1.8, 2.6)
        length = world.sample_uniform(4.4, 6)
    else:  # a truck or a bus
        width = world.sample_uniform(2.2, 2.6)
        height = world.sample_uniform(2.7, 3.8)
        length = world.sample_log_uniform(6, 24)
    return width, height, length


def add_vehicle(world: World, size: Triple) -> None:
    """Add a car, a van, a truck or a bus, depending on `size`."""
    width, height, length = size
    paint_albedo_range = (0.01, 0.08) if world.sample_bernoulli(0.5) else (0.1, 0.9)
    paint_albedo = world.sample_log_uniform(*paint_albedo_range)
    paint = world.sample_material(
        ['grain'],
        tile_size=4,
        contrast=world.sample_uniform(0.1, 0.6),
        albedo=paint_albedo,
        color_sigma=0.8 if world.sample_bernoulli(0.25) else 0.1,
        gloss=world.sample_uniform(0.03, 0.25),
    )
    glass = world.sample_material(
        ['grain', 'print'],
        tile_size=3,
        contrast=0.8,
        albedo=world.sample_log_uniform(0.008, 0.06),
        color_sigma=0.1,
        gloss=world.sample_uniform(0.03, 0.35),
    )
    rubber = world.sample_plain_material(albedo_range=(0.008, 0.03), color_sigma=0.05)

    # The body widens from `bottom_y` to `widest_y`, then narrows up to the windows.
    bottom_y = world.sample_uniform(0.15, 0.28)
    window_y = min(height * world.sample_uniform(0.56, 0.66), world.sample_uniform(1.1, 1.6))
    widest_y = world.sample_uniform(0.5, 0.68)
    world.add_solid(
        BOX,
        base=(0, bottom_y, 0),
        size=(0.95 * width, widest_y - bottom_y, 0.96 * length),
        material=paint,
        taper=(1.05, 1.04),
    )
    world.add_solid(
        BOX,
        base=(0, widest_y, 0),
        size=(width, window_y - widest_y, length),
        material=paint,
        taper=(0.93, world.sample_uniform(0.86, 0.97)),
    )
    bumper_size = 0.96 * width, world.sample_uniform(0.1, 0.3), 0.99 * length
    world.add_solid(BOX, base=(0, bottom_y - 0.05, 0), size=bumper_size, material=rubber)

    # The cabin is a tapered glass box under a roof.
    is_tall = height > 1.8
    cabin_fraction_range = (0.8, 0.95) if is_tall else (0.6, 0.78)
    cabin_length = length * world.sample_uniform(*cabin_fraction_range)
    cabin_width = 0.92 * width
    cabin_height = height - window_y - 0.05
    cabin_z = -(0.94 * length - cabin_length) / 2 * (1 if world.sample_bernoulli(0.65) else 0.3)
    if is_tall:
        taper_x = world.sample_uniform(0.88, 1)
        taper_z = world.sample_uniform(0.85, 1)
        roof_height = world.sample_uniform(0.2, 0.5) * cabin_height
    else:
        taper_x = world.sample_uniform(0.72, 0.85)
        taper_z = world.sample_uniform(0.5, 0.72)
        roof_height = 0.06
    world.add_solid(
        BOX,
        base=(0, window_y, cabin_z),
        size=(cabin_width, cabin_height, cabin_length),
        material=glass,
        taper=(taper_x, taper_z),
    )
    world.add_solid(
        BOX,
        base=(0, height - roof_height - 0.03, cabin_z),
        size=(0.94 * width * taper_x, roof_height, cabin_length * taper_z * 1.03),
        material=paint,
        taper=(0.93, 0.93),
    )
    world.add_solid(
        SPHERE,
        base=(0, height - 0.12, cabin_z),
        size=(0.95 * width * taper_x, 0.14, cabin_length * taper_z * 1.1),
        material=paint,
    )
    if is_tall and length < 12 and world.sample_bernoulli(0.55):  # a cargo box
        world.add_solid(
            BOX,
            base=(0, window_y - 0.1, -0.12 * length),
            size=(width, height - window_y + 0.1, 0.76 * length),
            material=sample_object_material(world, 4) if world.sample_bernoulli(0.4) else paint,
        )

    wheel_diameter = world.sample_uniform(0.58, 0.7) * max(1, height / 2.4)
    hubcap = world.sample_plain_material(albedo_range=(0.05, 0.6), color_sigma=0.03)
    taillight = paint._replace(blue=0.02, green=0.02, red=world.sample_log_uniform(0.1, 0.7))
    headlight = world.sample_plain_material(albedo_range=(0.3, 1), color_sigma=0.05)
    light_width = world.sample_uniform(0.2, 0.45)
    light_height = world.sample_uniform(0.1, 0.28)
    side_window_tilt = math.atan((1 - taper_x) * cabin_width / 2 / cabin_height)
    windshield_tilt = math.atan((1 - taper_z) * cabin_length / 2 / cabin_height)
    corner_pillar_length = cabin_height / math.cos(windshield_tilt)
    corner_pillar_y = window_y - (corner_pillar_length - cabin_height) / 2
    wheel_parts = (wheel_diameter, 0.1, rubber), (0.6 * wheel_diameter, 0.09, hubcap)
    for side in (-1, 1):
        # The center pillar and the mirror.
        pillar_x = side * 0.23 * width * (1 + taper_x)
        world.add_solid(
            BOX,
            base=(pillar_x, window_y, cabin_z),
            size=(0.05, cabin_height, 0.14),
            material=paint,
            angles=(0, 0, side * side_window_tilt),
        )
        mirror_base = side * 0.52 * width, window_y, cabin_z + 0.4 * cabin_length
        world.add_solid(BOX, base=mirror_base, size=(0.2, 0.13, 0.1), material=paint)

        # A wheel, a corner pillar and a light at the rear (-1) and at the front (1).
        for end in (-1, 1):
            wheel_z = end * 0.31 * length
            for diameter, inset, material in wheel_parts:
                world.add_solid(
                    CYLINDER,
                    base=(side * (width / 2 - inset), wheel_diameter / 2 - 0.11, wheel_z),
                    size=(diameter, 0.22, diameter),
                    material=material,
                    angles=(0, 0, math.pi / 2),
                )
            world.add_solid(
                BOX,
                base=(pillar_x, corner_pillar_y, cabin_z + end * cabin_length * (1 + taper_z) / 4),
                size=(0.09, corner_pillar_length, 0.09),
                material=paint,
                angles=(0, -end * windshield_tilt, side * side_window_tilt * 0.7),
            )
            light_x = side * (0.48 * width - light_width / 2)
            world.add_solid(
                BOX,
                base=(light_x, widest_y + 0.06, end * (length / 2 - 0.11)),
                size=(light_width, light_height, 0.2),
                material=headlight if end > 0 else taillight,
            )

    for end in (-1, 1):
        license_plate_base = 0, world.sample_uniform(0.35, 0.7), end * length / 2
        world.add_solid(BOX, base=license_plate_base, size=(0.5, 0.11, 0.04), material=headlight)
    grille_base = 0, widest_y - 0.05, length / 2 - 0.02
    world.add_solid(BOX, base=grille_base, size=(0.45 * width, 0.2, 0.06), material=rubber)


def add_two_wheeler(world: World, is_motorcycle: bool) -> None:
    """Add a bicycle or a motorcycle without a rider."""
    rubber = world.sample_plain_material(albedo_range=(0.01, 0.08))
    paint = world.sample_plain_material(albedo_range=(0.01, 0.7), color_sigma=0.5)
    tire_thickness = 0.12 if is_motorcycle else 0.05
    for z in (-0.53, 0.53):  # a wheel and its fork
        add_ring(
            world, center=(0, 0.35, z), radius=0.32, thickness=tire_thickness, material=rubber
        )
        world.add_solid(
            BOX,
            base=(0, 0.3, 0.75 * z),
            size=(0.05, 0.7, 0.05),
            material=paint,
            angles=(0, -0.7 * z, 0),
        )
    # The top tube, the saddle and the handlebar.
    saddle_size = (0.28, 0.1, 0.7) if is_motorcycle else (0.14, 0.06, 0.25)
    world.add_solid(BOX, base=(0, 0.7, 0), size=(0.05, 0.05, 0.8), material=paint)
    world.add_solid(BOX, base=(0, 0.85, -0.3), size=saddle_size, material=rubber)
    world.add_solid(BOX, base=(0, 1, 0.35), size=(0.68, 0.05, 0.05), material=paint)

    # The engine, the tank and the panels of a motorcycle.
    part_count = world.rng.integers(5, 10)
    for _ in range(part_count if is_motorcycle else 0):
        x = world.sample_uniform(-0.08, 0.08)
        y = world.sample_uniform(0.2, 0.75)
        z = world.sample_uniform(-0.45, 0.35)
        world.add_solid(
            world.sample_shape(),
            base=(x, y, z),
            size=(0.3, world.sample_uniform(0.1, 0.4), world.sample_uniform(0.2, 0.7)),
            material=paint if world.sample_bernoulli(0.5) else sample_object_material(world, 0.5),
        )


def add_cyclist(world: World) -> None:
    add_two_wheeler(world, is_motorcycle=world.sample_bernoulli(0.2))
    add_person(
        world, height=world.sample_uniform(1.45, 1.65), elevation=world.sample_uniform(0.1, 0.25)
    )
