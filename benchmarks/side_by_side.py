"""Measure the recall and run time of the project's methods and of the baselines in one run.

    python benchmarks/side_by_side.py DATASET --models DIR

DATASET is a directory in the KITTI layout. Without labels, only times are reported. A time runs
from decoded images to 100 boxes, and includes stereo matching for the project's methods. Compare
times only within one run.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

import baselines
import numpy as np
from tqdm import tqdm

from stereo_proposals_ros import Params, compute_disparity
from stereo_proposals_ros.cli.commands.evaluate import SHUFFLED_BASELINE_NAME
from stereo_proposals_ros.cli.console import format_table
from stereo_proposals_ros.cli.inputs import create_proposer
from stereo_proposals_ros.cli.main import create_integer_parser
from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.datasets.kitti import Dataset
from stereo_proposals_ros.evaluation import plots, recall
from stereo_proposals_ros.imaging.conversion import convert_to_gray
from stereo_proposals_ros.parameters.pipeline import METHODS
from stereo_proposals_ros.runtime.files import validate_output_paths

TIMING_BOX_COUNT = 100
RECALL_BOX_COUNT = 1000
DISPARITY_RANGE = 128
BATCH_SIZE = 4  # consecutive frames per timed function
TABLE_COLUMNS = [(iou, count) for iou in (0.5, 0.7) for count in (10, 100, RECALL_BOX_COUNT)]

type FrameFunction[Result] = Callable[[Frame], Result]


def create_proposal_functions(
    args: argparse.Namespace, max_box_count: int
) -> dict[str, FrameFunction[np.ndarray]]:
    """Return, for each selected method and baseline, a function from a frame to ranked boxes."""

    def wrap_method(method: str) -> FrameFunction[np.ndarray]:
        params = Params(method=method, max_proposals=max_box_count, threads=args.threads)
        proposer = create_proposer(params)
        return lambda frame: proposer.process_frame(frame).proposals().boxes

    def wrap_baseline(name: str) -> FrameFunction[np.ndarray]:
        detector = baselines.create_detector(
            name, args.model_directory, max_box_count, args.threads
        )
        return lambda frame: detector.propose(frame.left)[0]

    functions = {method: wrap_method(method) for method in args.methods}
    return functions | {name: wrap_baseline(name) for name in args.baseline_names}


def get_stereo_pair(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    assert frame.right is not None
    return frame.left, frame.right


def convert_frame_to_gray(frame: Frame) -> Frame:
    left, right = map(convert_to_gray, get_stereo_pair(frame))
    return replace(frame, left=left, right=right)


def measure_times_ms(args: argparse.Namespace, dataset: Dataset) -> dict[str, float]:
    """Return the median time of each method and baseline and, for stereo, of each matcher."""
    frames = [sample.load_frame() for sample in islice(dataset, args.frames)]
    functions: dict[str, FrameFunction[object]] = {
        **create_proposal_functions(args, TIMING_BOX_COUNT)
    }
    if any(frame.right is None for frame in frames):
        return measure_median_times_ms(functions, frames)
    if detect_boxes := functions.get('nanodet_half'):
        half_sgbm = baselines.SgbmMatcher(DISPARITY_RANGE, half_resolution=True)
        functions['nanodet_half_with_stereo'] = lambda frame: (
            detect_boxes(frame),
            half_sgbm.compute_disparity(*get_stereo_pair(frame)),
        )
    sgbm = baselines.SgbmMatcher(DISPARITY_RANGE)
    matchers: dict[str, FrameFunction[np.ndarray]] = {
        'compute_disparity': lambda frame: compute_disparity(
            *get_stereo_pair(frame), DISPARITY_RANGE, threads=args.threads
        ),
        'sgbm_3way': lambda frame: sgbm.compute_disparity(*get_stereo_pair(frame)),
    }
    gray_frames = [convert_frame_to_gray(frame) for frame in frames]
    times_ms = measure_median_times_ms(functions, frames)
    return times_ms | measure_median_times_ms(matchers, gray_frames)


def measure_median_times_ms(
    functions: Mapping[str, FrameFunction[object]], frames: list[Frame]
) -> dict[str, float]:
    """Time `functions` in interleaved batches, so that varying system load affects all equally."""
    durations: dict[str, list[float]] = {name: [] for name in functions}
    for start in tqdm(range(0, len(frames), BATCH_SIZE), 'timing', leave=False, disable=None):
        for name, process_frame in functions.items():
            # An untimed call refills the CPU caches after the previous function.
            process_frame(frames[start - 1])
            for frame in frames[start : start + BATCH_SIZE]:
                start_time = time.perf_counter()
                process_frame(frame)
                durations[name].append(time.perf_counter() - start_time)
    return {
        name: round(1000 * float(np.median(seconds)), 2) for name, seconds in durations.items()
    }


def measure_recalls(args: argparse.Namespace, dataset: Dataset) -> dict[str, recall.RecallResult]:
    labels = [sample.labels for sample in dataset]
    functions = create_proposal_functions(args, RECALL_BOX_COUNT)
    boxes_by_name: dict[str, list[np.ndarray]] = {name: [] for name in functions}
    for sample in tqdm(dataset, 'recall', leave=False, disable=None):
        frame = sample.load_frame()
        for name, propose_boxes in functions.items():
            boxes_by_name[name].append(propose_boxes(frame))
    first_method = args.methods[0]
    shuffled_boxes = recall.shuffle_frame_boxes(boxes_by_name[first_method])
    boxes_by_name[f'{SHUFFLED_BASELINE_NAME} ({first_method})'] = shuffled_boxes
    return {
        name: recall.measure_recall(labels, boxes, RECALL_BOX_COUNT)
        for name, boxes in boxes_by_name.items()
    }


def format_results(recalls: dict[str, recall.RecallResult], times_ms: dict[str, float]) -> str:
    columns = TABLE_COLUMNS if recalls else []
    rows = [['', *(f'{count}@{iou}' for iou, count in columns), 'ms']]
    for name in recalls | times_ms:
        recall_cells = [''] * len(columns)
        if result := recalls.get(name):
            recall_cells = [
                f'{result.get_recall_curve(iou)[result.proposal_counts.index(count)]:.1f}'
                for iou, count in columns
            ]
        time_cell = f'{times_ms[name]:.1f}' if name in times_ms else ''
        rows.append([name, *recall_cells, time_cell])
    return format_table(rows)


def create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument('dataset_directory', type=Path, metavar='DATASET')
    parser.add_argument('--methods', nargs='+', choices=METHODS, default=METHODS)
    baselines.add_arguments(parser, default_names=['nanodet', 'nanodet_half', 'bing'])
    parser.add_argument('--only', choices=('recall', 'time'), help='default: both')
    parser.add_argument(
        '--frames',
        type=create_integer_parser(1),
        default=40,
        help='the number of frames to time (default: 40)',
    )
    parser.add_argument(
        '--threads',
        type=create_integer_parser(1),
        default=2,
        help='the thread count of the methods and baselines (default: 2)',
    )
    parser.add_argument('--plot', type=Path, metavar='OUT.png', help='plot the recall curves')
    parser.add_argument('--json', action='store_true', help='print JSON instead of a table')
    return parser


def main() -> None:
    parser = create_parser()
    args = parser.parse_args()
    dataset = Dataset(args.dataset_directory)
    has_labels = dataset[0].label_path is not None
    should_measure_recall = args.only == 'recall' or (args.only is None and has_labels)
    if args.plot:
        if not should_measure_recall:
            parser.error('--plot shows recall, so it needs labels and excludes --only time')
        validate_output_paths(args.plot)
        plots.validate_plot_path(args.plot)

    times_ms = measure_times_ms(args, dataset) if args.only != 'recall' else {}
    recalls = measure_recalls(args, dataset) if should_measure_recall else {}
    if args.plot:
        counts = recall.list_proposal_counts(RECALL_BOX_COUNT)
        curves = {name: result.get_curves() for name, result in recalls.items()}
        plots.plot_recall(args.plot, counts, curves, str(args.dataset_directory))
    if args.json:
        methods = {name: result.convert_to_json() for name, result in recalls.items()}
        print(json.dumps({'ms': times_ms, 'methods': methods}))
    else:
        print(format_results(recalls, times_ms))


if __name__ == '__main__':
    try:
        main()
    except ValueError as error:
        sys.exit(f'error: {error}')
