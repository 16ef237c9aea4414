"""Scenes and network configurations for the tests of the learned method's kernels."""

import numpy as np
import pytest

from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.methods.learned.method import COARSE_CONFIG, REFINEMENT_CONFIG

from support.method_inputs import NO_GROUND, TILTED_GROUND


@pytest.fixture(params=[COARSE_CONFIG, REFINEMENT_CONFIG], ids=['coarse', 'refinement'])
def network_config(request):
    return request.param


@pytest.fixture(params=['objects', 'no ground', 'constant', 'invalid'])
def scene(request, rng):
    if request.param in ('constant', 'invalid'):
        value = 7 if request.param == 'constant' else np.nan
        return Scene(np.full((16, 16, 3), 255, np.uint8), np.full((16, 16), value, np.float32))
    y, x = np.mgrid[:67, :101]
    ground_disparity = TILTED_GROUND.a * x + TILTED_GROUND.b * y + TILTED_GROUND.c
    disparity = np.maximum(ground_disparity, 1) + 0.2 * rng.random(x.shape)
    disparity[20:50, 10:40] = 13  # an object
    disparity[5:60, 70:76] = 17  # a pole that is taller than the camera
    disparity[50:, 45:65] = 4  # a region below the ground
    disparity[20:40, 80:] *= 2  # a raised horizontal surface
    disparity[0, 0] = 900  # an outlier that saturates the pyramid's fixed-point range
    disparity[rng.random(x.shape) < 0.2] = np.nan
    scene = Scene(rng.integers(0, 256, (*x.shape, 3), np.uint8), disparity.astype(np.float32))
    scene.ground = TILTED_GROUND if request.param == 'objects' else NO_GROUND
    return scene
