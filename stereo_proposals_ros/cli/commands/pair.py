"""`stereo-proposals pair`: generate proposals for one pair of image files."""

import argparse
import json

from stereo_proposals_ros import visualization
from stereo_proposals_ros.cli.console import format_table
from stereo_proposals_ros.cli.inputs import create_proposer, load_image_pair
from stereo_proposals_ros.cli.output_files import save_image, validate_image_suffix
from stereo_proposals_ros.cli.parameter_files import read_params
from stereo_proposals_ros.core.results import ProposalRecord, convert_to_records
from stereo_proposals_ros.parameters.stream import StreamParams
from stereo_proposals_ros.runtime.files import validate_output_paths


def run_command(args: argparse.Namespace) -> int:
    params = read_params(args, StreamParams)
    validate_output_paths(args.overlay_path, args.depth_color_path)
    for path in filter(None, (args.overlay_path, args.depth_color_path)):
        validate_image_suffix(path)
    frame = load_image_pair(args, params)
    proposals = create_proposer(params).process_frame(frame).proposals()
    if args.overlay_path:
        overlay = visualization.draw_overlay(
            frame.left, proposals.boxes, proposals.scores, proposals.positions, params.drawn_boxes
        )
        save_image(args.overlay_path, overlay)
    if args.depth_color_path:
        depth_image = visualization.colorize_disparity(proposals.disparity, frame.size)
        save_image(args.depth_color_path, depth_image)
    records = convert_to_records(proposals)
    print(json.dumps({'proposals': records}) if args.json else _format_proposal_table(records))
    return 0


def _format_proposal_table(records: list[ProposalRecord]) -> str:
    rows = [['rank', 'score', 'x1', 'y1', 'x2', 'y2', 'x m', 'y m', 'z m', 'width m', 'height m']]
    for rank, record in enumerate(records, 1):
        box_cells = [f'{coordinate:.0f}' for coordinate in record['box']]
        position_cells = _format_vector(record['position'])
        size_cells = _format_vector(record['size'])[:2]
        rows.append(
            [str(rank), f'{record["score"]:.3f}', *box_cells, *position_cells, *size_cells]
        )
    return format_table(rows)


def _format_vector(vector: list[float] | None) -> list[str]:
    """Return three table cells, which are dashes if `vector` is None."""
    return ['-'] * 3 if vector is None else [f'{value:.2f}' for value in vector]
