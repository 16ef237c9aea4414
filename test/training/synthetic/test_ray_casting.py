"""Analytic ray intersections, compared with ray marching."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stereo_proposals_ros.training.synthetic.ray_casting import cast_rays
from stereo_proposals_ros.training.synthetic.world import (
    BOX,
    CYLINDER,
    SPHERE,
    PinholeCamera,
    World,
)

MARCHING_STEP_M = 0.004


@pytest.mark.parametrize(
    'shape, taper, is_inside',
    [
        (BOX, 1, lambda x, y, z: np.maximum(abs(x), abs(z)) <= 1),
        (BOX, 0.5, lambda x, y, z: np.maximum(abs(x), abs(z)) <= 0.75 - y / 4),
        (CYLINDER, 1, lambda x, y, z: np.hypot(x, z) <= 1),
        (CYLINDER, 0.2, lambda x, y, z: np.hypot(x, z) <= 0.6 - 0.4 * y),
        (SPHERE, 1, lambda x, y, z: x * x + y * y + z * z <= 1),
    ],
    ids=['box', 'frustum', 'cylinder', 'cone', 'sphere'],
)
@pytest.mark.parametrize('pitch', [0.3, 1.5, -1.5])
def test_hit_depth_matches_ray_marching(shape, taper, is_inside, pitch, rng):
    world = World(rng)
    world.begin_object((0, 0, 3), angles=(0.1, pitch, 0.2))
    world.add_solid(
        shape,
        base=(0, -0.7, 0),
        size=(1.8, 1.4, 1.2),
        material=world.sample_plain_material(),
        taper=(taper, taper),
    )
    solids = world.build_solids()
    camera = PinholeCamera(
        position=np.zeros(3),
        axes=np.diag([1.0, -1, 1]),
        focal_length=24.0,
        cx=12.0,
        cy=12.0,
        width=24,
        height=24,
    )
    hits = cast_rays(solids, camera, object_count=1)

    rows, columns = np.indices((24, 24))
    rays = np.dstack([(columns - 12) / 24, (12 - rows) / 24, np.ones((24, 24))])
    depths = np.arange(1.5, 4.5, MARCHING_STEP_M)
    local_points = (depths[:, None, None, None] * rays - solids.centers[0]) @ solids.axes[0].T
    x, y, z = np.moveaxis(local_points / solids.half_sizes[0], 3, 0)
    inside_mask = is_inside(x, y, z) & (abs(y) <= 1)
    hit_mask = inside_mask.any(axis=0)
    expected_depth = depths[inside_mask.argmax(axis=0)]

    assert hit_mask.sum() > 50
    # Ray marching may step over an edge that a ray only grazes.
    assert np.isfinite(hits.depth[~hit_mask]).sum() <= 1
    assert_allclose(hits.depth[hit_mask], expected_depth[hit_mask], atol=MARCHING_STEP_M + 1e-4)
