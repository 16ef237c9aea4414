"""A small network that scores a box from its RoI features and regresses its sides.

Its first layers are 2x2 convolutions with stride 2. The patch's cells are stored in Z order, so
each of these layers is a plain matrix product.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stereo_proposals_ros.inference.dense import apply_dense_layer
from stereo_proposals_ros.methods.learned.feature_pyramid import (
    CHANNEL_COUNT,
    LEVEL_WIDTH,
    FeaturePyramid,
)
from stereo_proposals_ros.methods.learned.roi_features import (
    BOX_FEATURE_COUNT,
    SamplingGrid,
    build_z_order_grid,
    extract_batch_roi_features,
)
from stereo_proposals_ros.runtime.buffer_pool import BufferPool
from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.runtime.jit import inline, kernel
from stereo_proposals_ros.runtime.simd import FLOAT_LANES, load, store

# The network's outputs: two logits and the deltas of x1 y1 x2 y2, padded to a full vector.
OBJECTNESS_OUTPUT = 0
IOU_OUTPUT = 1
FIRST_DELTA_OUTPUT = 2
OUTPUT_COUNT = 16
# A delta of 1 moves a side by this fraction of the box's width or height.
BOX_DELTA_SCALE = 0.25
MIN_BOX_SIDE = 3.0  # in processing pixels

_BATCH_SIZE = 8
# Threads take chunks of boxes from a shared queue, so a thread that starts late takes fewer.
_CHUNKS_PER_THREAD = 2
_MIN_BATCHES_PER_CHUNK = 4
# The columns of an array of LayerShape rows.
_INPUT_SIZE, _OUTPUT_SIZE, _POSITION_COUNT = range(3)


class LayerShape(NamedTuple):
    """The dimensions of one layer as a matrix product."""

    input_size: int
    output_size: int
    position_count: int  # a convolution's output cells per box, or 1 for a dense layer


class NetworkConfig(NamedTuple):
    """The architecture of a box network."""

    grid_size: int  # cells per side of the sampled patch
    context_scale: float  # the patch's side relative to the box's
    conv_channels: tuple[int, ...]  # the output channels of each convolution
    hidden_sizes: tuple[int, ...]  # the output sizes of the hidden dense layers

    def list_layers(self) -> list[LayerShape]:
        """List all layers. The box features are appended to the first dense layer's input."""
        layers = []
        channel_count = CHANNEL_COUNT
        cell_count = self.grid_size**2
        for output_channel_count in self.conv_channels:
            cell_count //= 4
            layers.append(LayerShape(4 * channel_count, output_channel_count, cell_count))
            channel_count = output_channel_count
        sizes = (channel_count * cell_count + BOX_FEATURE_COUNT, *self.hidden_sizes, OUTPUT_COUNT)
        return layers + [LayerShape(inputs, outputs, 1) for inputs, outputs in pairwise(sizes)]

    def get_weight_shapes(self, key_prefix: str) -> dict[str, tuple[int, ...]]:
        """Return each layer's key and shape in a weights file. The last row holds the biases."""
        return {
            f'{key_prefix}_{index}': (layer.input_size + 1, layer.output_size)
            for index, layer in enumerate(self.list_layers())
        }


class BoxPredictions(NamedTuple):
    """A box network's outputs for N boxes."""

    boxes: np.ndarray  # (N, 4) after box regression
    objectness: np.ndarray  # (N,) the probability that the box matches an object at IoU 0.5
    predicted_iou: np.ndarray  # (N,) the box's expected IoU with an object


class BoxNetwork:
    """Inference for one network, whose layers are stored in `arrays` under `key_prefix`."""

    def __init__(
        self, config: NetworkConfig, key_prefix: str, arrays: Mapping[str, np.ndarray]
    ) -> None:
        layers = config.list_layers()
        self._grid = build_z_order_grid(config.grid_size, config.context_scale)
        self._layer_shapes = np.array(layers, np.intp)
        self._conv_layer_count = len(config.conv_channels)
        self._max_activation_size = max(
            max(layer.input_size, layer.output_size) * layer.position_count for layer in layers
        )
        # Each matrix is split into panels one vector wide, which the kernel reads sequentially.
        panels = [
            arrays[key].reshape(row_count, -1, FLOAT_LANES).transpose(1, 0, 2).ravel()
            for key, (row_count, _) in config.get_weight_shapes(key_prefix).items()
        ]
        packed_weights = np.concatenate(panels)
        # The pool's buffers are aligned to a cache line.
        self._weights = BufferPool().get_buffer('weights', packed_weights.shape, np.float32)
        self._weights[:] = packed_weights

    def predict_boxes(
        self, pyramid: FeaturePyramid, boxes: np.ndarray, context: ComputeContext
    ) -> BoxPredictions:
        """Score and regress the (N, 4) float32 `boxes`."""
        objectness, predicted_iou = np.empty((2, len(boxes)), np.float32)
        predictions = BoxPredictions(np.empty_like(boxes), objectness, predicted_iou)
        chunk_count = _CHUNKS_PER_THREAD * context.executor.thread_count
        batches_per_chunk = -(-len(boxes) // (chunk_count * _BATCH_SIZE))
        chunk_size = max(batches_per_chunk, _MIN_BATCHES_PER_CHUNK) * _BATCH_SIZE
        buffer_shape = 2, _BATCH_SIZE * self._max_activation_size

        def predict_chunk(start: int, thread_index: int) -> None:
            buffer_key = 'activations', buffer_shape, thread_index
            activations = context.buffer_pool.get_buffer(buffer_key, buffer_shape, np.float32)
            _predict_boxes(
                pyramid,
                self._grid,
                self._weights,
                self._layer_shapes,
                self._conv_layer_count,
                boxes,
                start,
                min(start + chunk_size, len(boxes)),
                activations,
                predictions,
            )

        context.executor.map_parallel(predict_chunk, range(0, len(boxes), chunk_size))
        return predictions


@inline
def _append_box_features(
    source: np.ndarray, box_features: np.ndarray, row_size: int, target: np.ndarray
) -> None:
    """Write each row of a batch in `source`, followed by its `box_features`, to `target`.

    `source` and `target` are flat, and `row_size` is the length of a row of `target`.
    """
    source_size = row_size - BOX_FEATURE_COUNT
    for row in range(_BATCH_SIZE):
        for column in range(0, source_size, BOX_FEATURE_COUNT):
            values = load(source, row * source_size + column, BOX_FEATURE_COUNT)
            store(target, row * row_size + column, values)
        values = load(box_features, row * BOX_FEATURE_COUNT, BOX_FEATURE_COUNT)
        store(target, row * row_size + source_size, values)


@inline
def _decode_outputs(
    pyramid: FeaturePyramid,
    boxes: np.ndarray,
    box_index: int,
    outputs: np.ndarray,
    offset: int,
    predictions: BoxPredictions,
) -> None:
    """Fill row `box_index` of `predictions` from the flat `outputs`, starting at `offset`.

    The deltas apply to the same row of `boxes`, and the result is clipped to the image.
    """
    predictions.objectness[box_index] = 1 / (1 + np.exp(-outputs[offset + OBJECTNESS_OUTPUT]))
    predictions.predicted_iou[box_index] = 1 / (1 + np.exp(-outputs[offset + IOU_OUTPUT]))
    for axis in range(2):
        image_length = pyramid.levels[0, LEVEL_WIDTH - axis]
        low, high = boxes[box_index, axis], boxes[box_index, axis + 2]
        delta_scale = BOX_DELTA_SCALE * (high - low)
        low_delta = delta_scale * outputs[offset + FIRST_DELTA_OUTPUT + axis]
        high_delta = delta_scale * outputs[offset + FIRST_DELTA_OUTPUT + 2 + axis]
        new_low = min(max(low + low_delta, 0.0), image_length - MIN_BOX_SIDE)
        new_high = max(high + high_delta, new_low + MIN_BOX_SIDE)
        predictions.boxes[box_index, axis] = new_low
        predictions.boxes[box_index, axis + 2] = min(new_high, image_length)


@kernel
def _predict_boxes(
    pyramid: FeaturePyramid,
    grid: SamplingGrid,
    weights: np.ndarray,
    layer_shapes: np.ndarray,
    conv_layer_count: int,
    boxes: np.ndarray,
    start: int,
    stop: int,
    activations: np.ndarray,
    predictions: BoxPredictions,
) -> None:
    """Run the network on rows `start` to `stop` of `boxes`, and fill those of `predictions`.

    `weights` holds the panels of all layers, and `layer_shapes` has one LayerShape per row. The
    two rows of the scratch array `activations` alternate as a layer's input and output.
    """
    patch_size = grid.order.size * CHANNEL_COUNT
    box_features = np.zeros((_BATCH_SIZE, BOX_FEATURE_COUNT), np.float32)
    # The unused rows of a partial batch must not hold stale denormals, which are slow.
    for i in range(_BATCH_SIZE * patch_size):
        activations[0, i] = 0
    for batch_start in range(start, stop, _BATCH_SIZE):
        batch = boxes[batch_start : min(batch_start + _BATCH_SIZE, stop)]
        source, target = activations[0], activations[1]
        patches = source[: _BATCH_SIZE * patch_size].reshape(_BATCH_SIZE, patch_size)
        extract_batch_roi_features(pyramid, grid, batch, patches, box_features)
        weight_offset = 0
        for layer in range(len(layer_shapes)):
            input_size = layer_shapes[layer, _INPUT_SIZE]
            output_size = layer_shapes[layer, _OUTPUT_SIZE]
            row_count = _BATCH_SIZE * layer_shapes[layer, _POSITION_COUNT]
            if layer == conv_layer_count:
                _append_box_features(source, box_features, input_size, target)
                source, target = target, source
            # Every layer but the last has a ReLU.
            min_output = 0.0 if layer + 1 < len(layer_shapes) else -np.inf
            layer_weights = weights[weight_offset:]
            apply_dense_layer(
                source, row_count, input_size, output_size, layer_weights, min_output, target
            )
            source, target = target, source
            weight_offset += (input_size + 1) * output_size
        for row in range(len(batch)):
            box_index = batch_start + row
            _decode_outputs(pyramid, boxes, box_index, source, row * OUTPUT_COUNT, predictions)
