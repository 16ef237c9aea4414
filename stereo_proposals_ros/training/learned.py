"""Train the `learned` method. Each stage is trained on the output of the stages before it."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from tqdm import trange

from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.geometry.boxes import compute_iou_matrix
from stereo_proposals_ros.inference.weights import WeightArrays, read_weights
from stereo_proposals_ros.methods.learned import box_voting
from stereo_proposals_ros.methods.learned import method as learned_method
from stereo_proposals_ros.methods.learned.box_network import BoxNetwork
from stereo_proposals_ros.methods.learned.feature_pyramid import build_feature_pyramid
from stereo_proposals_ros.methods.learned.roi_features import build_z_order_grid
from stereo_proposals_ros.runtime.context import ComputeContext
from stereo_proposals_ros.runtime.thread_pool import ParallelExecutor
from stereo_proposals_ros.training.augmentation import generate_batches
from stereo_proposals_ros.training.samples import (
    THREAD_COUNT,
    TrainingSample,
    generate_synthetic_samples,
)
from stereo_proposals_ros.training.torch_network import TorchNetwork, compute_loss, export_layers


class TrainingPhase(NamedTuple):
    steps_per_sample: float
    box_jitter: float  # of the ground-truth boxes, as a fraction of their width or height
    # The learning rate changes linearly between these multiples of the base rate.
    learning_rate_factors: tuple[float, float]


COARSE_PHASE = TrainingPhase(steps_per_sample=1.5, box_jitter=0.3, learning_rate_factors=(1, 0))
REFINEMENT_PHASE = TrainingPhase(
    steps_per_sample=2.5, box_jitter=0.2, learning_rate_factors=(1, 0.7)
)
HARD_EXAMPLE_PHASE = REFINEMENT_PHASE._replace(learning_rate_factors=(0.7, 0))

# The fractions of the candidate boxes that the coarse and the refinement network pass on.
COARSE_KEEP_FRACTION = 1 / 8
REFINEMENT_KEEP_FRACTION = 1 / 4

DEFAULT_SCENE_COUNT = 20000
LEARNING_RATE = 3e-3
FINE_TUNING_LEARNING_RATE = 5e-4
WARMUP_STEP_COUNT = 50
WEIGHT_DECAY = 0.05
PREFETCH_BATCH_COUNT = 32

# One sample in this many is held out for the rescoring network, because the box networks are
# overconfident on their own training data.
HOLDOUT_DIVISOR = 10
RESCORING_LEARNING_RATES = (0.02, 0.01, 0.002)  # one per round
RESCORING_STEPS_PER_ROUND = 600
RESCORING_BATCH_SIZE = 4096
# The loss weight of a sample without objects: a robot must not brake on an empty road.
EMPTY_SAMPLE_WEIGHT = 10.0
MIN_MATCH_IOU = 0.5


def train_weights(samples: Sequence[TrainingSample], seed: int) -> WeightArrays:
    """Train from scratch on synthetic samples, or fine-tune the bundled weights if any is real.

    Real datasets are too small to train from scratch.
    """
    torch.manual_seed(seed)
    torch.set_num_threads(max(1, THREAD_COUNT - 1))  # One more thread prepares the batches.
    rng = np.random.default_rng(seed)
    coarse_network = TorchNetwork(learned_method.COARSE_CONFIG)
    refinement_network = TorchNetwork(learned_method.REFINEMENT_CONFIG)
    if any(sample.is_real for sample in samples):
        bundled_arrays = read_weights('', 'learned', learned_method.WEIGHT_SHAPES)
        coarse_network.load_weights(learned_method.COARSE_KEY_PREFIX, bundled_arrays)
        refinement_network.load_weights(learned_method.REFINEMENT_KEY_PREFIX, bundled_arrays)
        return bundled_arrays | train_cascade(
            coarse_network, refinement_network, samples, FINE_TUNING_LEARNING_RATE, rng
        )
    holdout_count = len(samples) // HOLDOUT_DIVISOR
    cascade_arrays = train_cascade(
        coarse_network, refinement_network, samples[holdout_count:], LEARNING_RATE, rng
    )
    # Empty scenes are too rare in `samples` for their false positives to affect the scores.
    empty_samples = generate_synthetic_samples(holdout_count, seed, kind='bare')
    holdout_samples = samples[:holdout_count] or samples
    rescoring_arrays = train_rescoring_network(cascade_arrays, [*holdout_samples, *empty_samples])
    return cascade_arrays | rescoring_arrays


def train_cascade(
    coarse_network: TorchNetwork,
    refinement_network: TorchNetwork,
    samples: Sequence[TrainingSample],
    learning_rate: float,
    rng: Generator,
) -> WeightArrays:
    """Train both box networks in place, and return their weights as float16 arrays."""
    candidate_boxes = _map_scenes(
        lambda _, scene: learned_method.generate_candidate_boxes(scene), samples
    )
    train_network(coarse_network, samples, candidate_boxes, COARSE_PHASE, learning_rate, rng)
    coarse_arrays = _convert_to_float16(
        export_layers(learned_method.COARSE_KEY_PREFIX, coarse_network.layers)
    )

    coarse_boxes = _predict_top_boxes(
        BoxNetwork(learned_method.COARSE_CONFIG, learned_method.COARSE_KEY_PREFIX, coarse_arrays),
        samples,
        candidate_boxes,
        nms_iou=learned_method.REFINEMENT_STAGES[0].nms_iou,
        keep_fraction=COARSE_KEEP_FRACTION,
    )
    del candidate_boxes  # They take hundreds of megabytes at the default scene count.
    train_network(refinement_network, samples, coarse_boxes, REFINEMENT_PHASE, learning_rate, rng)

    # The second refinement stage receives the top boxes of the first. Adding those to the
    # candidates, at double weight, trains the network on its own most confident errors.
    refinement_arrays = export_layers(
        learned_method.REFINEMENT_KEY_PREFIX, refinement_network.layers
    )
    refined_boxes = _predict_top_boxes(
        BoxNetwork(
            learned_method.REFINEMENT_CONFIG,
            learned_method.REFINEMENT_KEY_PREFIX,
            refinement_arrays,
        ),
        samples,
        coarse_boxes,
        nms_iou=learned_method.REFINEMENT_STAGES[1].nms_iou,
        keep_fraction=REFINEMENT_KEEP_FRACTION,
    )
    mixed_boxes = [
        np.vstack([coarse, refined, refined])
        for coarse, refined in zip(coarse_boxes, refined_boxes, strict=True)
    ]
    train_network(refinement_network, samples, mixed_boxes, HARD_EXAMPLE_PHASE, learning_rate, rng)
    return coarse_arrays | _convert_to_float16(
        export_layers(learned_method.REFINEMENT_KEY_PREFIX, refinement_network.layers)
    )


def train_network(
    network: TorchNetwork,
    samples: Sequence[TrainingSample],
    candidate_boxes: Sequence[np.ndarray],
    phase: TrainingPhase,
    base_learning_rate: float,
    rng: Generator,
) -> None:
    """Run one training phase. `candidate_boxes` has one array of boxes per sample."""
    *hidden_weights, output_weight = (layer.weight for layer in network.layers)
    biases = [layer.bias for layer in network.layers]
    optimizers = (
        torch.optim.Muon(
            hidden_weights, weight_decay=WEIGHT_DECAY, adjust_lr_fn='match_rms_adamw'
        ),
        torch.optim.AdamW([output_weight, *biases], weight_decay=0, fused=True),
    )
    grid = build_z_order_grid(network.config.grid_size, network.config.context_scale)
    batches = generate_batches(samples, candidate_boxes, grid, phase.box_jitter, rng)
    step_count = math.ceil(phase.steps_per_sample * len(samples))
    learning_rate_range = [factor * base_learning_rate for factor in phase.learning_rate_factors]
    use_bfloat16 = bool(torch.cpu.get_capabilities().get('avx512_bf16'))
    with ThreadPoolExecutor(1) as loader:
        pending_batches = deque(loader.submit(next, batches) for _ in range(PREFETCH_BATCH_COUNT))
        for step_index in trange(step_count, desc='training', unit='step', disable=None):
            batch = pending_batches.popleft().result()
            pending_batches.append(loader.submit(next, batches))
            patches, box_features, target_boxes, loss_weights = map(torch.from_numpy, batch)
            network.zero_grad()
            with torch.autocast('cpu', torch.bfloat16, enabled=use_bfloat16):
                outputs = network(patches, box_features)
            compute_loss(outputs.float(), target_boxes, loss_weights).backward()
            learning_rate = np.interp(step_index, (0, step_count), learning_rate_range)
            warmup_factor = min((step_index + 1) / WARMUP_STEP_COUNT, 1)
            for optimizer in optimizers:
                optimizer.param_groups[0]['lr'] = float(learning_rate * warmup_factor)
                optimizer.step()


def train_rescoring_network(
    cascade_arrays: WeightArrays, samples: Sequence[TrainingSample]
) -> WeightArrays:
    """Train the network that predicts whether a cluster is the first true positive on an object.

    The labels depend on the ranking, so each round recomputes them from the previous round's
    scores.
    """
    # Only the cascade runs, so the rescoring weights can be empty.
    placeholder_arrays = {key: np.zeros(0) for key in box_voting.RESCORING_WEIGHT_SHAPES}
    method = learned_method.LearnedMethod(cascade_arrays | placeholder_arrays)

    def extract_clusters(_: int, scene: Scene) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        predictions = method.run_cascade(scene)[1]
        return learned_method.compute_cluster_features(predictions, scene)

    _, mean_boxes, sample_features = zip(*_map_scenes(extract_clusters, samples), strict=True)
    features = torch.from_numpy(np.concatenate(sample_features))
    cluster_counts = [len(boxes) for boxes in mean_boxes]
    split_indices = np.cumsum(cluster_counts)[:-1]
    sample_weights = [1.0 if len(sample.boxes) else EMPTY_SAMPLE_WEIGHT for sample in samples]
    loss_weights = torch.from_numpy(np.repeat(sample_weights, cluster_counts))

    layers = [
        torch.nn.Linear(row_count - 1, output_count)  # The last row holds the biases.
        for row_count, output_count in box_voting.RESCORING_WEIGHT_SHAPES.values()
    ]
    network = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1])
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    scores = features[:, box_voting.OBJECTNESS_LOGIT].numpy()  # for the first round
    for learning_rate in RESCORING_LEARNING_RATES:
        rankings = zip(mean_boxes, np.split(scores, split_indices), samples, strict=True)
        sample_labels = [
            label_true_positives(boxes, box_scores, sample.boxes)
            for boxes, box_scores, sample in rankings
        ]
        labels = torch.from_numpy(np.concatenate(sample_labels))
        optimizer.param_groups[0]['lr'] = learning_rate
        batches = torch.randint(len(features), (RESCORING_STEPS_PER_ROUND, RESCORING_BATCH_SIZE))
        for indices in batches:
            optimizer.zero_grad()
            loss = torch.nn.functional.binary_cross_entropy_with_logits(
                network(features[indices])[:, 0], labels[indices], loss_weights[indices]
            )
            loss.backward()
            optimizer.step()
        scores = network(features)[:, 0].detach().numpy()
    return export_layers(box_voting.RESCORING_KEY_PREFIX, layers)


def label_true_positives(
    boxes: np.ndarray, scores: np.ndarray, ground_truth_boxes: np.ndarray
) -> np.ndarray:
    """Return 1 for each box that is the highest-scoring match of an object, and 0 for the rest."""
    match_matrix = compute_iou_matrix(ground_truth_boxes, boxes) >= MIN_MATCH_IOU
    labels = np.zeros(len(boxes), np.float32)
    for match_mask in match_matrix[match_matrix.any(axis=1)]:
        labels[np.where(match_mask, scores, -np.inf).argmax()] = 1
    return labels


def _predict_top_boxes(
    network: BoxNetwork,
    samples: Sequence[TrainingSample],
    candidate_boxes: Sequence[np.ndarray],
    nms_iou: float,
    keep_fraction: float,
) -> list[np.ndarray]:
    """Return the top `keep_fraction` of each sample's candidates, after box regression and NMS."""

    def predict_sample_boxes(index: int, scene: Scene) -> np.ndarray:
        boxes = candidate_boxes[index]
        predictions = network.predict_boxes(build_feature_pyramid(scene), boxes, scene.context)
        keep_count = int(keep_fraction * len(boxes)) + 1
        return learned_method.select_top_boxes(predictions, nms_iou, keep_count)

    return _map_scenes(predict_sample_boxes, samples)


def _map_scenes[Result](
    function: Callable[[int, Scene], Result], samples: Sequence[TrainingSample]
) -> list[Result]:
    """Return `function(sample_index, scene)` for each sample, computed in parallel."""
    contexts = [ComputeContext() for _ in range(THREAD_COUNT)]

    def process_sample(index: int, worker_index: int) -> Result:
        return function(index, samples[index].create_scene(contexts[worker_index]))

    return ParallelExecutor(THREAD_COUNT).map_parallel(process_sample, range(len(samples)))


def _convert_to_float16(arrays: WeightArrays) -> WeightArrays:
    return {key: array.astype(np.float16) for key, array in arrays.items()}
