"""Models of generic objects, furniture and people.

Each `add_` function adds solids to the current group of `world`.
"""

import math

from stereo_proposals_ros.training.synthetic.world import (
    BOX,
    CYLINDER,
    SPHERE,
    Material,
    Triple,
    World,
)

RING_SEGMENT_COUNT = 8
CUP_SEGMENT_COUNT = 10
REFERENCE_PERSON_HEIGHT = 1.75  # the height for which `add_person` lists its dimensions


def sample_object_material(world: World, size: float) -> Material:
    """Sample a printed, patterned or plain material for an object about `size` meters across."""
    gloss = world.sample_uniform(0, 0.12) * world.sample_bernoulli(0.4)
    if world.sample_bernoulli(0.5):
        return world.sample_material(
            ['print'],
            tile_size=1.5 * size,
            contrast=world.sample_uniform(0.6, 1),
            albedo=0.45,
            color_sigma=0.25,
            gloss=gloss,
        )
    return world.sample_material(
        ['grain', 'grain', 'grain', 'wood', 'stripes', 'leaves', 'tiles', 'speckles'],
        tile_size=2 * size,
        contrast=world.sample_log_uniform(0.05, 0.8),
        albedo=world.sample_log_uniform(0.03, 1.2),
        color_sigma=world.sample_uniform(0, 0.7),
        gloss=gloss,
    )


def sample_foliage_material(world: World, tile_size: float) -> Material:
    """Sample a green material with cutouts between the leaves."""
    material = world.sample_material(
        ['leaves'], tile_size=tile_size, contrast=1, albedo=world.sample_log_uniform(0.04, 0.22)
    )
    return material._replace(
        blue=0.55 * material.blue,
        red=0.85 * material.red,
        cutout_threshold=world.sample_uniform(0.1, 0.36),
    )


def sample_object_size(world: World, scale: float) -> tuple[float, float, float]:
    """Sample the size of a generic object whose sides are about `scale` meters long."""
    width = scale * world.sample_log_uniform(0.55, 1.7)
    height = scale * world.sample_log_uniform(0.3, 1.7)
    depth = scale * world.sample_log_uniform(0.35, 1.7)
    selector = world.rng.random()
    if selector < 0.12:  # flat, like a book
        width = 1.3 * scale
        height = scale * world.sample_log_uniform(0.12, 0.4)
        depth = scale * world.sample_uniform(0.9, 1.7)
    elif selector < 0.24:  # tall, like a bottle
        width = 0.5 * scale
        height = scale * world.sample_uniform(1, 1.9)
        depth = scale * world.sample_uniform(0.3, 0.6)
    elif selector < 0.3:  # long, like a keyboard or a tool
        width = scale * world.sample_uniform(1.8, 2.8)
        height = scale * world.sample_log_uniform(0.12, 0.4)
        depth *= 0.7
    return width, height, depth


def add_generic_object(world: World, size: Triple) -> None:
    """Add a small object of a random type that approximately fits `size`."""
    selector = world.rng.random()
    if selector < 0.42:
        _add_carton(world, size)
    elif selector < 0.75:
        width, height, depth = size
        diameter = min(math.sqrt(width * depth), 1.3 * min(width, depth))
        _add_container(world, diameter, height)
    else:
        _add_compound_object(world, size)


def _add_carton(world: World, size: Triple) -> None:
    """Add a carton or a book."""
    width, height, depth = size
    world.add_solid(BOX, size=size, material=sample_object_material(world, max(size)))
    if world.sample_bernoulli(0.4):  # a top face of another material
        world.add_solid(
            BOX,
            base=(0, 0.97 * height, 0),
            size=(1.01 * width, 0.035 * height, 1.01 * depth),
            material=sample_object_material(world, max(size)),
        )


def _add_container(world: World, diameter: float, height: float) -> None:
    """Add a can, a bottle, a cup or a bowl."""
    material = sample_object_material(world, max(diameter, height))
    selector = world.rng.random()
    if selector < 0.4:
        _add_can(world, diameter, height, material)
    elif selector < 0.6 and height > 1.4 * diameter:
        _add_bottle(world, diameter, height, material)
    else:
        _add_cup(world, diameter, height, material)


def _add_can(world: World, diameter: float, height: float, material: Material) -> None:
    world.add_solid(CYLINDER, size=(diameter, 0.98 * height, diameter), material=material)
    lid_height = world.sample_uniform(0.03, 0.12) * height
    world.add_solid(
        CYLINDER,
        base=(0, height - lid_height, 0),
        size=(1.03 * diameter, lid_height, 1.03 * diameter),
        material=sample_object_material(world, diameter),
    )


def _add_bottle(world: World, diameter: float, height: float, material: Material) -> None:
    body_height = world.sample_uniform(0.5, 0.75) * height
    neck_height = height - body_height
    neck_ratio = world.sample_uniform(0.3, 0.6)
    world.add_solid(CYLINDER, size=(diameter, body_height, diameter), material=material)
    world.add_solid(
        CYLINDER,
        base=(0, body_height, 0),
        size=(diameter, 0.6 * neck_height, diameter),
        material=material,
        taper=(neck_ratio, neck_ratio),
    )
    world.add_solid(
        CYLINDER,
        base=(0, body_height, 0),
        size=(neck_ratio * diameter, neck_height, neck_ratio * diameter),
        material=world.sample_plain_material(),
    )


def _add_cup(world: World, diameter: float, height: float, material: Material) -> None:
    """Add a cup or a bowl. It is open at the top, so its wall consists of flat segments."""
    wall_tilt = math.atan(world.sample_uniform(0, 0.25) * diameter / height)
    wall_tilt *= world.sample_bernoulli(0.5)
    radius = diameter / 2 - math.tan(wall_tilt) * height / 2
    for index in range(CUP_SEGMENT_COUNT):
        angle = index * math.tau / CUP_SEGMENT_COUNT
        world.add_solid(
            BOX,
            base=(radius * math.sin(angle), 0, radius * math.cos(angle)),
            size=(0.33 * diameter, height / math.cos(wall_tilt), 0.05 * diameter),
            material=material,
            angles=(angle, wall_tilt, 0),
        )
    world.add_solid(CYLINDER, size=(1.7 * radius, 0.1 * height, 1.7 * radius), material=material)
    if 0.8 < height / diameter < 1.6 and world.sample_bernoulli(0.7):  # a handle
        add_ring(
            world,
            center=(0, height / 2, diameter / 2),
            radius=0.3 * height,
            thickness=0.1 * diameter,
            material=material,
        )


def _add_compound_object(world: World, size: Triple) -> None:
    """Add several overlapping primitives that resemble a toy, a tool, a bag or a machine."""
    material = sample_object_material(world, max(size))
    part_count = int(world.sample_log_uniform(1, 13))
    for index in range(part_count):
        # The first part is the body: it is large, upright and at the bottom.
        is_body = index == 0
        part_size = list(size)
        if part_count > 1:
            part_size = [side * world.sample_log_uniform(0.15, 0.85) for side in size]
        if is_body:
            part_size = [max(part_size[axis], 0.6 * size[axis]) for axis in range(3)]
        margins = [size[axis] - part_size[axis] for axis in range(3)]
        x, y, z = (margin * world.sample_uniform(-0.5, 0.5) for margin in margins)
        taper = world.sample_uniform(0.4, 1) if world.sample_bernoulli(0.3) else 1
        shape = world.sample_shape()
        part_material = material
        if not world.sample_bernoulli(0.7):
            part_material = sample_object_material(world, max(size))
        world.add_solid(
            shape,
            base=(x, (y + margins[1] / 2) * (not is_body), z),
            size=part_size,
            material=part_material,
            taper=(taper, taper),
            angles=world.rng.normal(size=3) * 0.3 * (not is_body),
        )


def add_ring(
    world: World, center: Triple, radius: float, thickness: float, material: Material
) -> None:
    """Add an upright ring in the y-z plane, such as a handle or a bicycle wheel."""
    segment_length = 0.85 * radius
    for index in range(RING_SEGMENT_COUNT):
        angle = index * math.tau / RING_SEGMENT_COUNT
        y = center[1] + radius * math.sin(angle) - segment_length / 2
        z = center[2] - radius * math.cos(angle)
        world.add_solid(
            BOX,
            base=(center[0], y, z),
            size=(thickness, segment_length, thickness),
            material=material,
            angles=(0, angle, 0),
        )


def add_table(world: World, size: Triple, top_material: Material) -> None:
    width, height, depth = size
    leg_material = world.sample_plain_material()
    thickness = world.sample_uniform(0.025, 0.06)
    leg_height = height - thickness
    world.add_solid(
        BOX, base=(0, leg_height, 0), size=(width, thickness, depth), material=top_material
    )
    leg_size = thickness, leg_height, thickness
    for x in (-0.46 * width, 0.46 * width):
        for z in (-0.44 * depth, 0.44 * depth):
            world.add_solid(BOX, base=(x, 0, z), size=leg_size, material=leg_material)


def add_cabinet(world: World, size: Triple) -> None:
    """Add a chest, a desk or an appliance, with panels that resemble doors, drawers and ledges."""
    width, height, depth = size
    if world.sample_bernoulli(0.3):
        material = sample_object_material(world, size=2)
    else:
        material = world.sample_material(
            ['wood', 'grain'],
            tile_size=1.5,
            contrast=world.sample_uniform(0.1, 0.8),
            albedo=world.sample_log_uniform(0.03, 0.9),
            color_sigma=0.25,
            gloss=0.05,
        )
    world.add_solid(BOX, size=size, material=material)
    for _ in range(world.rng.integers(5)):
        panel_width = width * world.sample_uniform(0.3, 1)
        panel_height = height * world.sample_log_uniform(0.04, 0.5)
        x = (width - panel_width) * world.sample_uniform(-0.5, 0.5)
        y = (height - panel_height) * world.rng.random()
        panel_size = panel_width, panel_height, depth + world.sample_log_uniform(0.02, 0.3)
        panel_material = material
        if not world.sample_bernoulli(0.6):
            panel_material = sample_object_material(world, size=1)
        world.add_solid(BOX, base=(x, y, 0), size=panel_size, material=panel_material)


def add_chair(world: World) -> Triple:
    """Add a stool, a chair or an armchair, and return its size."""
    width = world.sample_uniform(0.38, 0.65)
    seat_height = world.sample_uniform(0.35, 0.5)
    backrest_height = world.sample_uniform(0.3, 0.6)
    material = sample_object_material(world, size=1)
    _add_seat(world, width, seat_height, material)
    if world.sample_bernoulli(0.12):  # a stool
        return width, seat_height, width

    gap_fraction = world.sample_uniform(0, 0.5) if world.sample_bernoulli(0.65) else 0.85
    gap_height = backrest_height * gap_fraction
    world.add_solid(
        BOX,
        base=(0, seat_height + gap_height, width / 2),
        size=(width, backrest_height - gap_height, world.sample_log_uniform(0.03, 0.15)),
        material=material,
    )
    slat_count = int(world.rng.integers(2, 7))
    slat_size = 0.035, backrest_height, 0.03
    for index in range(slat_count):
        x = 0.9 * width * (index / (slat_count - 1) - 0.5)
        world.add_solid(BOX, base=(x, seat_height, width / 2), size=slat_size, material=material)

    armrest_thickness = world.sample_log_uniform(0.04, 0.2)
    if world.sample_bernoulli(0.35):
        for x in (-width / 2, width / 2):
            world.add_solid(
                BOX,
                base=(x, seat_height + 0.22 - armrest_thickness, 0),
                size=(0.5 * armrest_thickness + 0.04, armrest_thickness, width),
                material=material,
            )
            post_base = x, seat_height, -0.45 * width
            world.add_solid(BOX, base=post_base, size=(0.04, 0.2, 0.04), material=material)
    return width, seat_height + backrest_height, width


def _add_seat(world: World, width: float, height: float, material: Material) -> None:
    """Add a square seat on four legs, on a solid block or on a swivel base."""
    selector = world.rng.random()
    if selector < 0.6:
        add_table(world, (width, height, width), material)
    elif selector < 0.75:
        block_size = width, height - 0.04, width
        world.add_solid(BOX, base=(0, 0.04, 0), size=block_size, material=material)
    else:
        metal = world.sample_plain_material()
        world.add_solid(
            BOX, base=(0, height - 0.08, 0), size=(width, 0.08, width), material=material
        )
        world.add_solid(CYLINDER, size=(0.06, height, 0.06), material=metal)
        for yaw in (0, 1, 2):
            world.add_solid(
                BOX, base=(0, 0.03, 0), size=(0.6, 0.04, 0.04), material=metal, angles=(yaw, 0, 0)
            )


def add_pole_mounted_object(world: World, height: float) -> None:
    """Add a base, a thin pole and a head that resemble a lamp, a screen, a fan or a plant."""
    metal = world.sample_plain_material()
    head_height = height * world.sample_uniform(0.25, 0.65)
    base_diameter = height * world.sample_uniform(0.2, 0.35)
    base_height = base_diameter * world.sample_log_uniform(0.1, 1)
    world.add_solid(CYLINDER, size=(base_diameter, base_height, base_diameter), material=metal)
    pole_diameter = height * world.sample_uniform(0.025, 0.08)
    pole_height = height - head_height / 2
    world.add_solid(CYLINDER, size=(pole_diameter, pole_height, pole_diameter), material=metal)

    head_shape = world.sample_shape()
    head_width = head_height * world.sample_uniform(0.8, 1.7)
    head_depth = 0.1 * head_width if head_shape == BOX else head_width
    if head_shape == SPHERE and world.sample_bernoulli(0.6):
        head_material = sample_foliage_material(world, tile_size=height)
    else:
        head_material = sample_object_material(world, head_height)
    world.add_solid(
        head_shape,
        base=(0, height - head_height, 0),
        size=(head_width, head_height, head_depth),
        material=head_material,
        taper=(0.6, 0.6) if head_shape == CYLINDER else (1, 1),
    )


def add_person(world: World, height: float, elevation: float = 0.0) -> None:
    """Add a person who faces along z. `elevation` raises the person, such as onto a saddle."""
    scale = height / REFERENCE_PERSON_HEIGHT
    stride_angle = world.sample_uniform(-0.45, 0.45)
    shirt = world.sample_material(
        ['grain', 'print'],
        tile_size=1,
        contrast=world.sample_uniform(0.2, 0.9),
        albedo=world.sample_log_uniform(0.02, 0.8),
        color_sigma=0.5,
    )
    pants = world.sample_plain_material(albedo_range=(0.02, 0.4), color_sigma=0.3)
    skin = world.sample_plain_material(albedo_range=(0.08, 0.5))
    width_scale = world.sample_uniform(0.95, 1.45)

    def add_body_part(
        shape: int, base: Triple, size: Triple, material: Material, pitch: float = 0
    ) -> None:
        world.add_solid(
            shape,
            base=(base[0] * scale * width_scale, base[1] * scale + elevation, base[2] * scale),
            size=(size[0] * scale * width_scale, size[1] * scale, size[2] * scale * width_scale),
            material=material,
            taper=(1.2, 1.2) if shape == CYLINDER else (1, 1),
            angles=(0, pitch, 0),
        )

    for side in (-1, 1):
        pitch = side * stride_angle
        leg_base = 0.09 * side, 0, -0.42 * pitch
        arm_base = 0.23 * side, 0.8, 0.3 * pitch
        add_body_part(CYLINDER, leg_base, size=(0.14, 0.9, 0.15), material=pants, pitch=pitch)
        add_body_part(CYLINDER, arm_base, size=(0.085, 0.63, 0.09), material=shirt, pitch=-pitch)
    # The torso, the shoulders and the head.
    add_body_part(CYLINDER, base=(0, 0.82, 0), size=(0.34, 0.6, 0.22), material=shirt)
    add_body_part(SPHERE, base=(0, 1.28, 0), size=(0.48, 0.24, 0.26), material=shirt)
    add_body_part(SPHERE, base=(0, 1.5, 0.02), size=(0.17, 0.25, 0.2), material=skin)
    if world.sample_bernoulli(0.3):  # a backpack
        add_body_part(
            SPHERE,
            base=(0, world.sample_uniform(0.6, 1), -0.18),
            size=(0.32, 0.45, 0.25),
            material=world.sample_plain_material(),
        )
