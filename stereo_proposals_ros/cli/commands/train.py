"""`stereo-proposals train`: train a method's weights."""

import argparse

from stereo_proposals_ros.cli.console import print_message
from stereo_proposals_ros.training import trainer


def run_command(args: argparse.Namespace) -> int:
    output_path = args.output_path
    if output_path.suffix != '.npz':
        raise ValueError(f'{output_path} must end in .npz')
    trainer.train_method(
        output_path, args.method, args.dataset_directory, args.scene_count, args.seed
    )
    print_message(
        f'wrote {output_path}; use it with -p method:={args.method} -p weights:={output_path}'
    )
    return 0
