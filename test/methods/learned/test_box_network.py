"""Box network inference against the reference implementation and the PyTorch model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.methods.learned.box_network import (
    IOU_OUTPUT,
    OBJECTNESS_OUTPUT,
    BoxNetwork,
)
from stereo_proposals_ros.methods.learned.feature_pyramid import build_feature_pyramid
from stereo_proposals_ros.runtime.context import ComputeContext

from support import method_reference as reference
from support.method_inputs import extract_network_inputs, generate_float_boxes, generate_layers

KEY_PREFIX = 'network'


@pytest.mark.parametrize('box_count', [1, 75])
def test_predictions_match_reference(scene, network_config, box_count, rng):
    image_shape = scene.disparity.shape
    pyramid = build_feature_pyramid(scene)
    boxes = generate_float_boxes(rng, box_count, image_shape)
    arrays = generate_layers(rng, network_config.get_weight_shapes(KEY_PREFIX))
    network = BoxNetwork(network_config, KEY_PREFIX, arrays)
    predictions = network.predict_boxes(pyramid, boxes, ComputeContext(2))

    layers = list(arrays.values())
    conv_layer_count = len(network_config.conv_channels)
    patches, box_features = extract_network_inputs(pyramid, network_config, boxes)
    expected = [
        reference.predict_box(box, patch, features, layers, conv_layer_count, image_shape)
        for box, patch, features in zip(boxes, patches, box_features, strict=True)
    ]
    assert_allclose(np.column_stack(predictions), expected, atol=1e-3)


def test_predictions_match_exported_torch_network(network_config, rng):
    torch = pytest.importorskip('torch')
    from stereo_proposals_ros.training.torch_network import TorchNetwork, export_layers

    image = rng.integers(0, 256, (40, 50, 3), np.uint8)
    disparity = 9 * rng.random((40, 50), np.float32)
    pyramid = build_feature_pyramid(Scene(image, disparity))
    boxes = generate_float_boxes(rng, 9, disparity.shape)
    torch_network = TorchNetwork(network_config)
    inputs = map(torch.from_numpy, extract_network_inputs(pyramid, network_config, boxes))
    expected = reference.apply_sigmoid(torch_network(*inputs).detach().numpy())

    arrays = export_layers(KEY_PREFIX, torch_network.layers)
    network = BoxNetwork(network_config, KEY_PREFIX, arrays)
    predictions = network.predict_boxes(pyramid, boxes, ComputeContext())
    assert_allclose(predictions.objectness, expected[:, OBJECTNESS_OUTPUT], atol=1e-4)
    assert_allclose(predictions.predicted_iou, expected[:, IOU_OUTPUT], atol=1e-4)
