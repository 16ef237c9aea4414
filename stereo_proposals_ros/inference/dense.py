"""The SIMD kernel of a fully connected layer."""

import numpy as np

from stereo_proposals_ros.runtime.jit import inline
from stereo_proposals_ros.runtime.simd import (
    FLOAT_LANES,
    Vector,
    load,
    maximum,
    multiply_add,
    splat,
    store,
)

# The row loop is unrolled by this factor, so that each loaded weight vector is used eight times.
_BLOCK_ROW_COUNT = 8


@inline
def _accumulate_product(total: Vector, weight: Vector, inputs: np.ndarray, index: int) -> Vector:
    return multiply_add(splat(inputs[np.uint64(index)], FLOAT_LANES), weight, total)


@inline
def apply_dense_layer(
    inputs: np.ndarray,
    row_count: int,
    input_size: int,
    output_size: int,
    weights: np.ndarray,
    min_output: float,
    outputs: np.ndarray,
) -> None:
    """Compute max(inputs @ weights + biases, `min_output`). A `min_output` of 0 is a ReLU.

    All arrays are flat and float32. `row_count` is a multiple of 8, and `output_size` is a
    multiple of FLOAT_LANES.

    inputs: (row_count, input_size).
    weights: (output_size / FLOAT_LANES, input_size + 1, FLOAT_LANES), the matrix in panels of
        FLOAT_LANES columns. The last row of each panel holds the biases.
    outputs: (row_count, output_size), receives the result.
    """
    lower_bound = splat(np.float32(min_output), FLOAT_LANES)
    for column in range(0, output_size, FLOAT_LANES):
        panel_offset = column * (input_size + 1)
        for row in range(0, row_count, _BLOCK_ROW_COUNT):
            biases = load(weights, panel_offset + input_size * FLOAT_LANES, FLOAT_LANES)
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = sum6 = sum7 = biases
            for k in range(input_size):
                weight = load(weights, panel_offset + k * FLOAT_LANES, FLOAT_LANES)
                input_index = row * input_size + k
                sum0 = _accumulate_product(sum0, weight, inputs, input_index)
                sum1 = _accumulate_product(sum1, weight, inputs, input_index + input_size)
                sum2 = _accumulate_product(sum2, weight, inputs, input_index + 2 * input_size)
                sum3 = _accumulate_product(sum3, weight, inputs, input_index + 3 * input_size)
                sum4 = _accumulate_product(sum4, weight, inputs, input_index + 4 * input_size)
                sum5 = _accumulate_product(sum5, weight, inputs, input_index + 5 * input_size)
                sum6 = _accumulate_product(sum6, weight, inputs, input_index + 6 * input_size)
                sum7 = _accumulate_product(sum7, weight, inputs, input_index + 7 * input_size)
            output_index = row * output_size + column
            store(outputs, output_index, maximum(sum0, lower_bound))
            store(outputs, output_index + output_size, maximum(sum1, lower_bound))
            store(outputs, output_index + 2 * output_size, maximum(sum2, lower_bound))
            store(outputs, output_index + 3 * output_size, maximum(sum3, lower_bound))
            store(outputs, output_index + 4 * output_size, maximum(sum4, lower_bound))
            store(outputs, output_index + 5 * output_size, maximum(sum5, lower_bound))
            store(outputs, output_index + 6 * output_size, maximum(sum6, lower_bound))
            store(outputs, output_index + 7 * output_size, maximum(sum7, lower_bound))
