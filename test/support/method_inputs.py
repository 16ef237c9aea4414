"""Test inputs for the geometry and method kernels, and accessors for their outputs."""

import numpy as np

from stereo_proposals_ros.geometry.boxes import convert_to_boxes
from stereo_proposals_ros.geometry.ground_plane import GroundPlane
from stereo_proposals_ros.methods.depth_bing.features import (
    COLOR_WEIGHTS,
    DEPTH_CHANNEL,
    GradientWeights,
    extract_window_features,
    get_grid_shape,
)
from stereo_proposals_ros.methods.learned.feature_pyramid import CHANNEL_COUNT
from stereo_proposals_ros.methods.learned.roi_features import (
    BOX_FEATURE_COUNT,
    build_z_order_grid,
    extract_batch_roi_features,
)

MAP_SHAPE = 28, 36
NO_GROUND = GroundPlane(0.0, 0.0, 0.0, 0.0)
TILTED_GROUND = GroundPlane(0.02, 0.31, -4.0, 0.33)
GRADIENT_WEIGHTS = GradientWeights(np.linspace(0.05, 1, 256, dtype=np.float32), COLOR_WEIGHTS)


def generate_integer_boxes(rng, count, side_multiple=1):
    """Return integer boxes inside MAP_SHAPE whose sides are multiples of `side_multiple`."""
    map_size = np.array(MAP_SHAPE[::-1])
    sizes = side_multiple * rng.integers(1, map_size // side_multiple + 1, (count, 2))
    corners = rng.integers(0, map_size - sizes + 1)
    return np.hstack([corners, corners + sizes])


def generate_float_boxes(rng, count, image_shape):
    """Return the box of the full image, and `count` - 1 boxes of log-uniform size inside it."""
    image_size = np.array(image_shape[::-1])
    sizes = 3 * (image_size / 3) ** rng.random((count - 1, 2))
    corners = (image_size - sizes) * rng.random((count - 1, 2))
    return convert_to_boxes([(0, 0, *image_size), *np.hstack([corners, corners + sizes])])


def generate_layers(rng, weight_shapes):
    """Return a He-initialized matrix for each key of `weight_shapes`."""
    return {
        key: (rng.normal(size=shape) * (2 / shape[0]) ** 0.5).astype(np.float32)
        for key, shape in weight_shapes.items()
    }


def generate_bgrd_noise(height, width):
    """Return a BGRD image whose depth noise grows with x, so only some windows are suppressed."""
    image = np.random.default_rng(width).integers(0, 160, (height, width, 4), np.uint8)
    image[..., DEPTH_CHANNEL] = 100 + image[..., DEPTH_CHANNEL] * np.linspace(0, 0.1, width)
    return image


def extract_all_window_features(layers):
    """Return the (rows, columns, 8, 8) features of every window in `layers`."""
    row_count, column_count = get_grid_shape(layers)
    corners = np.array([(x, y) for y in range(row_count) for x in range(column_count)])
    features = extract_window_features(layers, corners)
    return features.reshape(row_count, column_count, 8, 8).astype(float)


def split_pyramid_levels(pyramid):
    """Return each level as a (height, width, CHANNEL_COUNT) array."""
    return [
        pyramid.values[offset:][: height * width * CHANNEL_COUNT].reshape(height, width, -1)
        for offset, height, width in pyramid.levels
    ]


def extract_network_inputs(pyramid, config, boxes):
    """Return the patches and box features of `boxes` for a network with `config`."""
    grid = build_z_order_grid(config.grid_size, config.context_scale)
    patches = np.empty((len(boxes), config.grid_size**2 * CHANNEL_COUNT), np.float32)
    box_features = np.empty((len(boxes), BOX_FEATURE_COUNT), np.float32)
    extract_batch_roi_features(pyramid, grid, boxes, patches, box_features)
    return patches, box_features
