"""The unlabeled background of street scenes: sidewalks, buildings, vegetation, fences and poles.

The road runs along z. A `side` is -1 for the left of the road and 1 for the right.
"""

from stereo_proposals_ros.training.synthetic.object_models import (
    sample_foliage_material,
    sample_object_material,
)
from stereo_proposals_ros.training.synthetic.world import BOX, CYLINDER, SPHERE, World

ROADSIDE_END_Z = 110.0  # no lot with buildings or vegetation starts beyond this distance


def add_roadside(world: World, side: int, curb_x: float, sidewalk_width: float) -> None:
    """Add the background on one side of the road."""
    _add_terrain(world, side, curb_x, sidewalk_width)
    _add_lots(world, side, curb_x, sidewalk_width)
    for _ in range(world.rng.poisson(world.sample_log_uniform(1.5, 9))):
        x = curb_x + side * world.sample_uniform(0.2, sidewalk_width)
        _add_pole(world, x, z=world.sample_uniform(4, 70))
    for _ in range(world.rng.poisson(3) * world.sample_bernoulli(0.5)):
        x = curb_x + side * world.sample_uniform(0.5, sidewalk_width)
        _add_tree(world, x, z=world.sample_uniform(6, 80))
    for _ in range(world.rng.poisson(0.7)):
        x = curb_x + side * world.sample_uniform(1, sidewalk_width + 1)
        _add_bush(world, x, z=world.sample_uniform(6, 50), size=world.sample_log_uniform(0.6, 2.2))


def add_horizon(world: World) -> None:
    """Add a row of distant woods and buildings across the end of the road."""
    for x in range(-160, 161, 20):
        if not world.sample_bernoulli(0.85):
            continue
        z = world.sample_uniform(ROADSIDE_END_Z - 30, ROADSIDE_END_Z + 60)
        world.begin_background((x, 0, z))
        if world.sample_bernoulli(0.6):
            material = sample_foliage_material(world, tile_size=25)._replace(cutout_threshold=0)
        else:
            material = world.sample_material(
                ['windows'], tile_size=13, contrast=1, albedo=world.sample_log_uniform(0.1, 0.6)
            )
        world.add_solid(
            SPHERE if material.tile_size > 17 else BOX,
            base=(0, -8, 0),
            size=(32, world.sample_uniform(14, 34), 15),
            material=material,
        )


def _add_terrain(world: World, side: int, curb_x: float, sidewalk_width: float) -> None:
    """Add the grass or paving beyond the curb, sometimes with rails or an embankment."""
    foliage = sample_foliage_material(world, tile_size=3)
    grass = foliage._replace(cutout_threshold=0, contrast=world.sample_uniform(0.3, 0.9))
    paving = world.sample_material(
        ['tiles', 'grain', 'stripes'],
        tile_size=3,
        contrast=world.sample_uniform(0.3, 0.9),
        albedo=world.sample_log_uniform(0.1, 0.45),
        color_sigma=0.08,
    )
    world.begin_background((curb_x, 0, 0), angles=(0, 0, side * world.sample_uniform(0, 0.025)))
    world.add_solid(
        BOX,
        base=(side * 40, -1, 100),
        size=(80, world.sample_uniform(1, 1.14), 196),
        material=grass if world.sample_bernoulli(0.45) else paving,
    )
    if world.sample_bernoulli(0.25):  # rails, or the edges of a path
        metal = world.sample_plain_material(albedo_range=(0.03, 0.4))
        first_rail_x = side * world.sample_uniform(0.5, 4)
        for index in range(world.rng.integers(1, 6)):
            world.add_solid(
                BOX,
                base=(first_rail_x + side * 1.5 * index, 0, 60),
                size=(world.sample_uniform(0.1, 0.4), world.sample_uniform(0.1, 0.3), 116),
                material=metal,
            )
    if world.sample_bernoulli(0.2):  # an embankment
        roll = side * world.sample_uniform(0.1, 0.6)
        world.begin_background((curb_x + side * sidewalk_width, 0, 0), angles=(0, 0, roll))
        world.add_solid(BOX, base=(side * 4, -1, 60), size=(8, 1, 116), material=grass)


def _add_lots(world: World, side: int, curb_x: float, sidewalk_width: float) -> None:
    """Line the sidewalk with lots that have a building or vegetation, and sometimes a fence."""
    building_probability = float(world.rng.choice([0, 0.3, 0.95]))
    start_z = world.sample_uniform(-3, 3)
    while start_z < ROADSIDE_END_Z:
        length = world.sample_uniform(6, 22)
        setback = world.sample_uniform(0, 3) ** 2 * (1.1 - building_probability)
        front_x = curb_x + side * sidewalk_width + side * setback
        if world.sample_bernoulli(building_probability):
            _add_building(world, side, front_x, start_z, length)
        elif world.sample_bernoulli(0.75):
            for _ in range(world.rng.integers(1, 4)):
                x = front_x + side * world.sample_log_uniform(0.5, 20)
                z = start_z + world.sample_uniform(0, length)
                _add_tree(world, x, z)
            for _ in range(world.rng.integers(4)):
                x = front_x + side * world.sample_uniform(0, 5)
                z = start_z + world.sample_uniform(0, length)
                _add_bush(world, x, z, size=world.sample_log_uniform(0.8, 4))
        if world.sample_bernoulli(0.35):
            x = curb_x + side * sidewalk_width * world.sample_uniform(0.5, 1)
            _add_fence(world, x, start_z, length)
        gap = world.sample_uniform(0, 8) * world.sample_bernoulli(0.3)
        start_z += length + gap


def _add_building(world: World, side: int, front_x: float, start_z: float, length: float) -> None:
    height = world.sample_uniform(3, 18)
    width = world.sample_uniform(6, 14)
    position = front_x + side * width / 2, 0, start_z + length / 2
    world.begin_background(position, angles=(0.03 * world.rng.normal(), 0, 0))
    wall_material = world.sample_material(
        ['windows', 'windows', 'windows', 'tiles', 'grain'],
        tile_size=12,
        contrast=world.sample_uniform(0.6, 1),
        albedo=world.sample_log_uniform(0.1, 0.8),
    )
    world.add_solid(BOX, base=(0, -1, 0), size=(width, height, length), material=wall_material)
    roof_height = world.sample_uniform(0.3, 4)
    world.add_solid(
        BOX,
        base=(0, height - 1, 0),
        size=(width + 1, roof_height, length + 0.5),
        material=world.sample_plain_material(albedo_range=(0.04, 0.3)),
        taper=(0.1, 1),
    )
    foundation_height = world.sample_uniform(1.3, 2.2)
    world.add_solid(
        BOX,
        base=(0, -1, 0),
        size=(width + 0.1, foundation_height, length + 0.1),
        material=world.sample_plain_material(albedo_range=(0.08, 0.5)),
    )
    # Doors, storefronts, balconies and buttresses.
    for _ in range(world.rng.integers(5)):
        y = world.sample_uniform(2.5, 6) * world.sample_bernoulli(0.35)
        z = length * world.sample_uniform(-0.45, 0.45)
        thickness = world.sample_log_uniform(0.15, 1.6)
        world.add_solid(
            BOX,
            base=(-side * width / 2, y, z),
            size=(thickness, world.sample_uniform(1, 3), world.sample_log_uniform(0.5, 4)),
            material=sample_object_material(world, size=3),
        )


def _add_bush(world: World, x: float, z: float, size: float, elevation: float = 0.0) -> None:
    """Add a cluster of foliage ellipsoids that is about `size` meters across."""
    world.begin_background((x, elevation, z))
    material = sample_foliage_material(world, tile_size=4 + size)
    for _ in range(9):
        height = size * world.sample_uniform(0.35, 0.75)
        base = (
            size * world.sample_uniform(-0.4, 0.4),
            world.sample_uniform(-0.3 * height, size - height),
            size * world.sample_uniform(-0.4, 0.4),
        )
        width = height * world.sample_uniform(0.9, 1.4)
        depth = height * world.sample_uniform(0.9, 1.4)
        world.add_solid(SPHERE, base=base, size=(width, height, depth), material=material)


def _add_tree(world: World, x: float, z: float) -> None:
    crown_y = world.sample_uniform(1.5, 4.5)
    trunk_diameter = world.sample_log_uniform(0.15, 0.7)
    world.begin_background((x, 0, z), angles=0.04 * world.rng.normal(size=3))
    bark = world.sample_material(
        ['leaves', 'wood'],
        tile_size=2,
        contrast=0.6,
        albedo=world.sample_log_uniform(0.03, 0.2),
        color_sigma=0.1,
    )
    trunk_size = trunk_diameter, crown_y + 3, trunk_diameter
    world.add_solid(CYLINDER, base=(0, -1, 0), size=trunk_size, material=bark, taper=(0.7, 0.7))
    _add_bush(world, x, z, size=world.sample_uniform(3, 10), elevation=crown_y)


def _add_fence(world: World, x: float, start_z: float, length: float) -> None:
    """Add a hedge, a wall, a guardrail or a railing."""
    fence_type = ('hedge', 'wall', 'guardrail', 'railing')[world.rng.integers(4)]
    height = world.sample_uniform(0.6, 2.1)
    world.begin_background((x, 0, start_z + length / 2))
    if fence_type == 'hedge':
        foliage = sample_foliage_material(world, tile_size=4)
        opaque_foliage = foliage._replace(cutout_threshold=0)
        sparse_foliage = foliage._replace(cutout_threshold=0.45)
        world.add_solid(BOX, size=(0.9, height, length), material=opaque_foliage)
        world.add_solid(BOX, size=(1.3, height + 0.25, length + 0.3), material=sparse_foliage)
    elif fence_type == 'wall':
        material = world.sample_material(
            ['tiles', 'stripes', 'wood', 'grain', 'print'],
            tile_size=3,
            contrast=0.8,
            albedo=world.sample_log_uniform(0.08, 0.6),
        )
        world.add_solid(BOX, size=(0.3, height, length), material=material)
    else:
        metal = world.sample_plain_material(albedo_range=(0.04, 0.6), color_sigma=0.05)
        post_spacing = world.sample_log_uniform(0.6, 3)
        height = min(height, 1.3)
        rail_size = 0.06, height * (0.3 if fence_type == 'guardrail' else 0.06), length
        world.add_solid(BOX, base=(0, 0.7 * height, 0), size=rail_size, material=metal)
        for index in range(int(length / post_spacing)):
            z = index * post_spacing - length / 2
            world.add_solid(BOX, base=(0, 0, z), size=(0.08, height, 0.08), material=metal)


def _add_pole(world: World, x: float, z: float) -> None:
    height = world.sample_log_uniform(0.9, 9)
    diameter = world.sample_log_uniform(0.06, 0.28)
    world.begin_background((x, 0, z))
    metal = world.sample_plain_material(albedo_range=(0.05, 0.7), color_sigma=0.05)
    world.add_solid(CYLINDER, size=(diameter, height, diameter), material=metal)
    if height > 2 and world.sample_bernoulli(0.6):  # a round or rectangular sign
        sign_width = world.sample_log_uniform(0.35, 1.2)
        world.add_solid(
            SPHERE if world.sample_bernoulli(0.4) else BOX,
            base=(0, min(height - 0.5, 3), -diameter),
            size=(sign_width, sign_width * world.sample_log_uniform(0.6, 1.6), 0.08),
            material=sample_object_material(world, size=1.5),
        )
