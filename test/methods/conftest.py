"""Label maps for the tests of box fitting and the cues."""

import numpy as np
import pytest

from stereo_proposals_ros.methods.common.integral_histogram import (
    BIN_COUNT,
    NO_LABEL,
    build_integral_histogram,
)
from stereo_proposals_ros.runtime.context import ComputeContext

from support.method_inputs import MAP_SHAPE, generate_integer_boxes


@pytest.fixture(params=['patches', 'constant', 'unlabeled'])
def label_map(request, rng):
    labels = np.full(MAP_SHAPE, NO_LABEL if request.param == 'unlabeled' else 3, np.uint8)
    if request.param == 'patches':
        for x1, y1, x2, y2 in generate_integer_boxes(rng, 12):
            labels[y1:y2, x1:x2] = rng.choice([0, 1, 2, BIN_COUNT - 1, NO_LABEL])
        labels[rng.random(MAP_SHAPE) < 0.15] = 1
    return labels


@pytest.fixture
def label_histogram(label_map):
    return build_integral_histogram(label_map, ComputeContext(), 'histogram')
