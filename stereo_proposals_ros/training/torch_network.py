"""The PyTorch counterpart of `methods.learned.box_network`, with its loss and weight export."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from stereo_proposals_ros.inference.weights import WeightArrays
from stereo_proposals_ros.methods.learned.box_network import (
    BOX_DELTA_SCALE,
    FIRST_DELTA_OUTPUT,
    NetworkConfig,
)

# Columns of the network's output.
SCORE_COLUMNS = slice(0, FIRST_DELTA_OUTPUT)  # the logits of objectness and predicted IoU
BOX_DELTA_COLUMNS = slice(FIRST_DELTA_OUTPUT, FIRST_DELTA_OUTPUT + 4)

# The objectness target rises linearly from 0 to 1 over this IoU interval, centered on 0.5.
OBJECTNESS_RAMP_START_IOU = 0.4
OBJECTNESS_RAMP_WIDTH = 0.2
IOU_ATTENUATION_THRESHOLD = 0.4  # below this IoU, the predicted-IoU target falls quadratically

MIN_REGRESSION_IOU = 0.25  # a box has a regression loss only above this IoU with its target
MIN_TARGET_SIDE = 0.05  # lower bound on the side lengths that normalize the regression error
SMOOTH_L1_BETA = 0.02
REGRESSION_LOSS_WEIGHT = 4


class TorchNetwork(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.layers = [
            nn.Linear(input_count, output_count)
            for input_count, output_count, _ in config.list_layers()
        ]
        # PyTorch does not register the parameters of modules in a plain list.
        self._registered_layers = nn.ModuleList(self.layers)
        for layer in self.layers[:-1]:
            nn.init.kaiming_normal_(layer.weight)

    def load_weights(self, key_prefix: str, arrays: WeightArrays) -> None:
        """Load the layers from arrays in the format of `export_layers`."""
        for index, layer in enumerate(self.layers):
            array = torch.from_numpy(arrays[f'{key_prefix}_{index}'])
            layer.load_state_dict({'weight': array[:-1].T, 'bias': array[-1]})

    def forward(self, patches: torch.Tensor, box_features: torch.Tensor) -> torch.Tensor:
        activations = patches
        for index, layer in enumerate(self.layers):
            if index == len(self.config.conv_channels):
                flattened = activations.reshape(len(patches), -1)
                activations = torch.cat([flattened, box_features.to(activations.dtype)], dim=1)
            activations = layer(activations.reshape(-1, layer.in_features))
            if index + 1 < len(self.layers):
                activations = activations.relu_()
        return activations


def export_layers(key_prefix: str, layers: list[nn.Linear]) -> WeightArrays:
    """Return one array per layer: its (inputs, outputs) matrix with the biases as a last row."""
    arrays = {}
    for index, layer in enumerate(layers):
        matrix = layer.weight.detach().numpy().T
        arrays[f'{key_prefix}_{index}'] = np.vstack([matrix, layer.bias.detach().numpy()])
    return arrays


def compute_loss(
    outputs: torch.Tensor, target_boxes: torch.Tensor, loss_weights: torch.Tensor
) -> torch.Tensor:
    """Return the mean of the score loss plus the box regression loss, weighted per box.

    `target_boxes` is in coordinates where each input box is (0, 0, 1, 1).
    """
    input_boxes = torch.tensor([0.0, 0.0, 1.0, 1.0]).expand_as(target_boxes)
    predicted_boxes = input_boxes + BOX_DELTA_SCALE * outputs[:, BOX_DELTA_COLUMNS]
    input_ious = _compute_paired_ious(input_boxes, target_boxes)
    output_ious = _compute_paired_ious(predicted_boxes.detach(), target_boxes)

    objectness_targets = (output_ious - OBJECTNESS_RAMP_START_IOU) / OBJECTNESS_RAMP_WIDTH
    iou_targets = output_ious * (output_ious / IOU_ATTENUATION_THRESHOLD).clamp(max=1)
    score_targets = torch.stack([objectness_targets.clamp(0, 1), iou_targets], dim=1)
    score_losses = functional.binary_cross_entropy_with_logits(
        outputs[:, SCORE_COLUMNS], score_targets, reduction='none'
    ).sum(dim=1)

    sides = (target_boxes[:, 2:] - target_boxes[:, :2]).clamp(min=MIN_TARGET_SIDE).repeat(1, 2)
    box_errors = functional.smooth_l1_loss(
        predicted_boxes / sides, target_boxes / sides, beta=SMOOTH_L1_BETA, reduction='none'
    ).sum(dim=1)
    regression_mask = input_ious > MIN_REGRESSION_IOU
    regression_losses = REGRESSION_LOSS_WEIGHT * box_errors * input_ious * regression_mask
    return (loss_weights * (score_losses + regression_losses)).mean()


def _compute_paired_ious(boxes_a: torch.Tensor, boxes_b: torch.Tensor) -> torch.Tensor:
    """Return the IoU of each row of `boxes_a` with the same row of `boxes_b`."""
    top_left = torch.maximum(boxes_a[:, :2], boxes_b[:, :2])
    bottom_right = torch.minimum(boxes_a[:, 2:], boxes_b[:, 2:])
    intersection_areas = (bottom_right - top_left).clamp(min=0).prod(dim=1)
    areas_a = (boxes_a[:, 2:] - boxes_a[:, :2]).clamp(min=0).prod(dim=1)
    areas_b = (boxes_b[:, 2:] - boxes_b[:, :2]).clamp(min=0).prod(dim=1)
    return intersection_areas / (areas_a + areas_b - intersection_areas + 1e-6)
