"""Reproduce the experiments of both papers on a labeled dataset, and plot the results.

    python benchmarks/experiments.py DATASET OUT [--peers bing selective_search --models DIR]

DATASET is a directory in the KITTI layout. OUT is a new directory, which receives a plot and a
JSON file for each result. The experiments are:

    seeds        Huang, figure 5: random versus sliding-window seeds
    cues         Huang, figure 6: each cue and each ranking level
    literal      classic versus the paper's uniform seed sizes and fixed Tt
    methods      Huang, figures 7 and 13: every method and baseline, by IoU and by KITTI class
    integration  Huang, figures 14 and 15: late and early fusion, also with eq. 9 unchanged
    adaptive     Xu, figures 2 and 3: adaptive, color only and depth only, with bundled weights
    splits       the same, trained on DATASET over repeated splits by sequence
    stages       the contribution of each stage of the learned method
"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import baselines
import experiments_huang as huang
import experiments_learned
import experiments_xu as xu
import numpy as np
from color_bing import ColorBingDetector
from experiments_huang import MAX_BOX_COUNT, BoxesByVariant, FrameCache
from tqdm import tqdm

from stereo_proposals_ros import Params
from stereo_proposals_ros.cli.commands.evaluate import SHUFFLED_BASELINE_NAME
from stereo_proposals_ros.cli.console import format_table
from stereo_proposals_ros.cli.inputs import create_proposer
from stereo_proposals_ros.cli.main import create_integer_parser
from stereo_proposals_ros.datasets import box_files
from stereo_proposals_ros.datasets.kitti import Dataset, DatasetSample
from stereo_proposals_ros.datasets.labels import Labels
from stereo_proposals_ros.evaluation import plots, recall
from stereo_proposals_ros.imaging.conversion import convert_to_bgr
from stereo_proposals_ros.inference.weights import read_weights
from stereo_proposals_ros.methods.depth_bing.method import WEIGHT_SHAPES
from stereo_proposals_ros.methods.learned import method as learned_method
from stereo_proposals_ros.parameters.pipeline import METHODS
from stereo_proposals_ros.runtime.files import create_file, validate_output_paths

EXPERIMENTS = (
    'seeds',
    'cues',
    'literal',
    'methods',
    'integration',
    'adaptive',
    'splits',
    'stages',
)
FUSED_METHODS = ('classic', 'learned')
COLOR_BING_NAME = 'color_bing'
TABLE_COLUMNS = [(iou, count) for iou in (0.5, 0.7) for count in (10, 100, MAX_BOX_COUNT)]

# For each variant, its ranked boxes in each frame.
type DatasetBoxes[Variant] = dict[Variant, list[np.ndarray]]


class ExperimentRunner:
    """Runs the selected experiments frame by frame, so each frame is read and matched once."""

    def __init__(self, args: argparse.Namespace, dataset: Dataset) -> None:
        # By sampler and seed count.
        self.seed_results: DatasetBoxes[tuple[str, int]] = {}
        # The other experiments, by title.
        self.results: dict[str, DatasetBoxes[str]] = defaultdict(dict)

        self._dataset = dataset
        self._experiments = args.experiments
        self._proposers = {
            method: create_proposer(Params(method=method, max_proposals=MAX_BOX_COUNT))
            for method in METHODS
        }
        thread_count = Params().threads
        self._detectors = {
            name: baselines.create_detector(
                name, args.model_directory, MAX_BOX_COUNT, thread_count
            )
            for name in args.baseline_names
        }
        self._stored_boxes: DatasetBoxes[str] = {}
        reserved_names = {*METHODS, 'adaptive', COLOR_BING_NAME, *self._detectors}
        for directory in args.box_directories:
            name = directory.resolve().name
            if name in reserved_names or name in self._stored_boxes:
                raise ValueError(
                    f'the --boxes directory {directory} has the name of another method: rename it'
                )
            self._stored_boxes[name] = box_files.read_box_directory(directory, dataset.frame_names)
        self._color_bing = ColorBingDetector()
        self._depth_bing_weights = read_weights('', 'depth_bing', WEIGHT_SHAPES)
        method = learned_method.create_method('')
        assert isinstance(method, learned_method.LearnedMethod)
        self._learned_method = method

    def run_experiments(self) -> None:
        """Fill `seed_results` and `results`."""
        for index, sample in enumerate(tqdm(self._dataset, 'frames', leave=False, disable=None)):
            detections = self._run_baselines(index, sample)
            cache = FrameCache(sample.load_frame(), self._proposers, detections)
            if 'seeds' in self._experiments:
                append_frame_boxes(self.seed_results, huang.compare_seed_samplers(cache))
            for title, variants in self._compare_variants(cache).items():
                append_frame_boxes(self.results[title], variants)

    def _run_baselines(self, index: int, sample: DatasetSample) -> dict[str, baselines.Detections]:
        detections = {
            name: detector.propose(sample.left) for name, detector in self._detectors.items()
        }
        # Stored boxes have only an order, so their score is the reciprocal rank.
        for name, boxes in self._stored_boxes.items():
            detections[name] = boxes[index], 1 / np.arange(1, len(boxes[index]) + 1)
        return detections

    def _compare_variants(self, cache: FrameCache) -> dict[str, BoxesByVariant]:
        results = {}
        if 'cues' in self._experiments:
            results['cues'] = huang.compare_cues(cache)
        if 'literal' in self._experiments:
            results['literal'] = huang.compare_paper_settings(cache)
        if 'methods' in self._experiments:
            variants = {method: cache.get_analysis(method).proposals().boxes for method in METHODS}
            results['methods'] = variants | cache.baseline_boxes
        if 'integration' in self._experiments:
            results |= self._compare_fusion_modes(cache)
        if 'adaptive' in self._experiments or 'splits' in self._experiments:
            scene = cache.get_analysis('depth_bing').scene
            weights = self._depth_bing_weights
            variants = xu.compare_variants(scene, scene.downsample_factor, weights)
            results['adaptive'] = variants | cache.baseline_boxes
        if 'stages' in self._experiments:
            analysis = cache.get_analysis('learned')
            results['stages'] = experiments_learned.compare_stages(analysis, self._learned_method)
        return results

    def _compare_fusion_modes(self, cache: FrameCache) -> dict[str, BoxesByVariant]:
        color_bing_detections = self._color_bing.propose(convert_to_bgr(cache.frame.left))
        detections_by_name = {COLOR_BING_NAME: color_bing_detections} | cache.baseline_detections
        results = {}
        for method in FUSED_METHODS:
            for name, detections in detections_by_name.items():
                score_boxes = self._color_bing.score if name == COLOR_BING_NAME else None
                results[f'integration_{method}_{name}'] = huang.compare_fusion_modes(
                    cache, method, detections, score_boxes
                )
        return results


def append_frame_boxes[Variant](
    dataset_boxes: DatasetBoxes[Variant], frame_boxes: dict[Variant, np.ndarray]
) -> None:
    for variant, boxes in frame_boxes.items():
        dataset_boxes.setdefault(variant, []).append(np.array(boxes[:MAX_BOX_COUNT], np.float32))


def collect_split_results(
    dataset: Dataset, split_count: int, labels: Sequence[Labels], fixed_boxes: DatasetBoxes[str]
) -> tuple[list[Labels], DatasetBoxes[str]]:
    """Return the labels and boxes of the test frames of all splits.

    `fixed_boxes` holds the variants that need no training. They are evaluated on the same frames.
    """
    test_labels = []
    test_boxes: DatasetBoxes[str] = defaultdict(list)
    for index, variants in xu.run_cross_validation(dataset, split_count):
        test_labels.append(labels[index])
        for name, boxes in variants.items():
            test_boxes[f'{name}, trained here'].append(boxes)
        for name, boxes_by_frame in fixed_boxes.items():
            test_boxes[name].append(boxes_by_frame[index])
    return test_labels, test_boxes


def report_recall(
    output_directory: Path, title: str, labels: Sequence[Labels], dataset_boxes: DatasetBoxes[str]
) -> None:
    """Plot, save and print recall versus the number of proposals."""
    recalls = {
        name: recall.measure_recall(labels, boxes, MAX_BOX_COUNT)
        for name, boxes in dataset_boxes.items()
    }
    counts = recall.list_proposal_counts(MAX_BOX_COUNT)
    curves = {name: result.get_curves() for name, result in recalls.items()}
    plots.plot_recall(output_directory / f'{title}.png', counts, curves, title)
    report = {name: result.convert_to_json() for name, result in recalls.items()}
    write_json(output_directory / f'{title}.json', report)

    rows = [[title, *(f'{count}@{iou}' for iou, count in TABLE_COLUMNS)]]
    for name, result in recalls.items():
        values = [result.get_recall_curve(iou)[counts.index(n)] for iou, n in TABLE_COLUMNS]
        rows.append([name, *(f'{value:.1f}' for value in values)])
    print_table(rows)


def report_seed_recall(
    output_directory: Path, labels: Sequence[Labels], dataset_boxes: DatasetBoxes[tuple[str, int]]
) -> None:
    """Plot, save and print the recall of MAX_BOX_COUNT proposals versus the number of seeds."""
    recalls: dict[str, dict[int, float]] = defaultdict(dict)
    for (name, seed_count), boxes in dataset_boxes.items():
        result = recall.measure_recall(labels, boxes, MAX_BOX_COUNT)
        recalls[name][seed_count] = round(result.get_recall_curve(0.5)[-1], 3)
    curves = {
        name: {f'First {MAX_BOX_COUNT} boxes, IoU 0.5': np.array(list(values.values()))}
        for name, values in recalls.items()
    }
    title = 'Recall against the number of initial proposals (seeds)'
    plots.plot_recall(output_directory / 'seeds.png', huang.SEED_COUNTS, curves, title)
    write_json(output_directory / 'seeds.json', recalls)

    rows = [['seeds', *map(str, huang.SEED_COUNTS)]]
    for name, values in recalls.items():
        rows.append([name, *(f'{value:.1f}' for value in values.values())])
    print_table(rows)


def write_json(path: Path, report: Mapping[str, object]) -> None:
    with create_file(path) as file:
        json.dump(report, file)


def print_table(rows: list[list[str]]) -> None:
    print(format_table(rows), end='\n\n', flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument('dataset_directory', type=Path, metavar='DATASET')
    parser.add_argument('output_directory', type=Path, metavar='OUT')
    parser.add_argument(
        '--only',
        dest='experiments',
        nargs='+',
        choices=EXPERIMENTS,
        default=EXPERIMENTS,
        metavar='NAME',
        help='the experiments to run (default: all)',
    )
    parser.add_argument(
        '--splits',
        type=create_integer_parser(1),
        default=10,
        help='the number of random train/test splits (default: 10)',
    )
    parser.add_argument(
        '--boxes',
        dest='box_directories',
        type=Path,
        nargs='+',
        default=[],
        metavar='DIR',
        help="other methods' boxes, in the format that `stereo-proposals evaluate` reads",
    )
    baselines.add_arguments(parser, default_names=[])
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    output_directory = args.output_directory
    validate_output_paths(output_directory)
    plots.validate_plot_path(output_directory / 'seeds.png')
    dataset = Dataset(args.dataset_directory)
    labels = [sample.labels for sample in dataset]
    if not any(frame_labels.get_difficulty_mask('moderate').any() for frame_labels in labels):
        raise ValueError(
            f"{args.dataset_directory} has no labeled object of KITTI's moderate difficulty"
        )

    runner = ExperimentRunner(args, dataset)
    runner.run_experiments()
    results = runner.results
    if 'methods' in results and len(dataset) > 1:
        default_method = Params().method
        shuffled_boxes = recall.shuffle_frame_boxes(results['methods'][default_method])
        results['methods'][f'{SHUFFLED_BASELINE_NAME} ({default_method})'] = shuffled_boxes

    if runner.seed_results:
        report_seed_recall(output_directory, labels, runner.seed_results)
    for title, dataset_boxes in results.items():
        report_recall(output_directory, title, labels, dataset_boxes)
    if 'splits' in args.experiments:
        test_labels, test_boxes = collect_split_results(
            dataset, args.splits, labels, results['adaptive']
        )
        report_recall(output_directory, 'splits', test_labels, test_boxes)


if __name__ == '__main__':
    try:
        main()
    except ValueError as error:
        sys.exit(f'error: {error}')
