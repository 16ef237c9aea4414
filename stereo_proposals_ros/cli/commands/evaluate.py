"""`stereo-proposals evaluate`: measure recall on a labeled dataset."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from stereo_proposals_ros.cli.console import format_table, print_message
from stereo_proposals_ros.cli.inputs import create_proposer
from stereo_proposals_ros.cli.parameter_files import read_params
from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.datasets import box_files
from stereo_proposals_ros.datasets.kitti import Dataset
from stereo_proposals_ros.evaluation import plots, recall
from stereo_proposals_ros.parameters.pipeline import Params
from stereo_proposals_ros.runtime.files import create_file, validate_output_paths
from stereo_proposals_ros.stereo.pair_validation import find_stereo_pair_error

SHUFFLED_BASELINE_NAME = 'blind control'

_DEFAULT_MAX_PROPOSALS = 1000


def run_command(args: argparse.Namespace) -> int:
    params = read_params(args, Params, max_proposals=_DEFAULT_MAX_PROPOSALS)
    json_to_stdout = args.json_path == Path('-')
    json_path = None if json_to_stdout else args.json_path
    validate_output_paths(json_path, args.plot_path, args.box_output_directory)
    if args.plot_path:
        plots.validate_plot_path(args.plot_path)
    dataset = Dataset(args.dataset_directory)
    frame_labels = [sample.labels for sample in dataset]
    object_count = sum(
        int(labels.get_difficulty_mask(args.difficulty).sum()) for labels in frame_labels
    )
    if not object_count:
        raise ValueError(
            f'{args.dataset_directory} has no labeled object at --difficulty {args.difficulty}'
        )
    external_boxes = {
        name: box_files.read_box_directory(directory, dataset.frame_names)
        for name, directory in _parse_box_sources(args.box_sources, params.method).items()
    }

    frame_boxes, frame_scores = _generate_proposals(dataset, params)
    boxes_by_method = {params.method: frame_boxes}
    if len(dataset) > 1:
        boxes_by_method[SHUFFLED_BASELINE_NAME] = recall.shuffle_frame_boxes(frame_boxes)
    results = {
        name: recall.measure_recall(frame_labels, boxes, params.max_proposals, args.difficulty)
        for name, boxes in (boxes_by_method | external_boxes).items()
    }

    title = (
        f'{args.dataset_directory}: {len(dataset)} frames, {object_count} objects '
        f'({args.difficulty})'
    )
    json_report = json.dumps(
        {
            'frames': len(dataset),
            'objects': object_count,
            'difficulty': args.difficulty,
            'parameters': asdict(params),
            'methods': {name: result.convert_to_json() for name, result in results.items()},
        }
    )
    if json_path:
        with create_file(json_path) as file:
            print(json_report, file=file)
    if args.box_output_directory:
        for name, boxes, scores in zip(
            dataset.frame_names, frame_boxes, frame_scores, strict=True
        ):
            box_files.write_boxes(args.box_output_directory / f'{name}.txt', boxes, scores)
    if args.plot_path:
        curves = {name: result.get_curves() for name, result in results.items()}
        plots.plot_recall(args.plot_path, results[params.method].proposal_counts, curves, title)
    print(json_report if json_to_stdout else f'{title}\n\n{_format_recall_table(results)}')
    return 0


def _generate_proposals(
    dataset: Dataset, params: Params
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the boxes and the scores of each frame."""
    proposer = create_proposer(params)
    frame_boxes, frame_scores = [], []
    for index, sample in enumerate(tqdm(dataset, unit='frame', leave=False, disable=None)):
        try:
            frame = sample.load_frame()
            proposals = proposer.process_frame(frame).proposals()
        except ValueError as error:
            raise ValueError(f'frame {sample.name}: {error}') from None
        if index == 0:
            _check_stereo_pair(frame, sample.name, params)
        frame_boxes.append(proposals.boxes)
        frame_scores.append(proposals.scores)
    return frame_boxes, frame_scores


def _format_recall_table(results: dict[str, recall.RecallResult]) -> str:
    """Tabulate each method's curves at the powers of 10 and at the maximum proposal count."""
    first_result = next(iter(results.values()))
    proposal_counts = first_result.proposal_counts
    column_indices = [
        index
        for index, count in enumerate(proposal_counts)
        if str(count).rstrip('0') == '1' or count == proposal_counts[-1]
    ]
    column_headers = [str(proposal_counts[index]) for index in column_indices]
    curves_by_method = {name: result.get_curves() for name, result in results.items()}
    rows = [['Recall in % with this many boxes', *column_headers]]
    for title in first_result.get_curves():
        rows.append([title, *[''] * len(column_indices)])
        for name, curves in curves_by_method.items():
            values = curves[title][column_indices]
            rows.append([f'  {name}', *(f'{value:.1f}' for value in values)])
    return format_table(rows)


def _parse_box_sources(box_sources: list[str], method_name: str) -> dict[str, Path]:
    """Parse the [NAME=]DIR values of --boxes. NAME defaults to the directory's base name."""
    directories: dict[str, Path] = {}
    for source in box_sources:
        name, separator, directory = source.partition('=')
        if not separator or Path(source).is_dir():
            name = Path(source).resolve().name
            directory = source
        if name in (*directories, method_name, SHUFFLED_BASELINE_NAME):
            raise ValueError(f'two methods are named {name!r}: use --boxes NAME={directory}')
        directories[name] = Path(directory).expanduser()
    return directories


def _check_stereo_pair(frame: Frame, frame_name: str, params: Params) -> None:
    """Print a warning if the stereo images of `frame` are swapped, identical or unrectified."""
    if frame.right is None:
        return
    warning = find_stereo_pair_error(
        frame.left, frame.right, frame.disparity_offset, params.min_disparity
    )
    if warning:
        print_message(f'warning: frame {frame_name}: {warning}')
