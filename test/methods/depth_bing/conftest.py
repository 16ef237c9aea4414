"""The bundled weights of depth_bing."""

import pytest

from stereo_proposals_ros.inference.weights import read_weights
from stereo_proposals_ros.methods.depth_bing.method import WEIGHT_SHAPES


@pytest.fixture(scope='module')
def bundled_weights():
    return read_weights('', 'depth_bing', WEIGHT_SHAPES)
