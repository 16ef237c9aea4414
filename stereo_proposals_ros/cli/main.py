"""The entry point and argument parser of `stereo-proposals`.

Each subcommand is a module in `commands` with a `run_command(args)` function. The module is
imported on demand, so that `--help` and usage errors do not load NumPy, OpenCV or numba.
"""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from stereo_proposals_ros.cli.console import PROGRAM_NAME, print_message
from stereo_proposals_ros.parameters.pipeline import METHODS


class _SingleLineErrorParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print_message(f'error: {message} (see {self.prog} --help)')
        self.exit(2)


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    # The libraries read these variables on import. Idle OpenBLAS threads would busy-wait.
    os.environ.setdefault('OPENBLAS_NUM_THREADS', '1')
    os.environ.setdefault('OPENCV_LOG_LEVEL', 'OFF')
    try:
        module = importlib.import_module(f'stereo_proposals_ros.cli.commands.{args.command}')
        exit_code = module.run_command(args)
        sys.stdout.flush()
        return exit_code
    except BrokenPipeError:
        # The reader closed stdout, as `| head` does. The flush at exit must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        description = f'{error.filename}: {error.strerror}' if error.filename else str(error)
        print_message(f'error: {description}')
    except ValueError as error:
        print_message(f'error: {error}')
    except KeyboardInterrupt:
        print_message('interrupted')
        return 128 + signal.SIGINT
    return 1


def build_parser() -> argparse.ArgumentParser:
    parser = _SingleLineErrorParser(
        prog=PROGRAM_NAME,
        description='Generate ranked, class-agnostic object proposals from stereo or depth '
        'images. ROS is not required, and existing files are never overwritten.',
    )
    subparsers = parser.add_subparsers(dest='command', required=True, metavar='COMMAND')

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(name, help=summary, description=f'{summary}.')

    _add_pair_arguments(add_command('pair', 'Generate proposals for one image pair'))
    _add_bag_arguments(
        add_command('bag', 'Generate proposals for every image pair in a ROS 1 or ROS 2 bag')
    )
    _add_evaluate_arguments(
        add_command('evaluate', 'Measure recall on a labeled dataset in KITTI layout')
    )
    _add_train_arguments(
        add_command('train', 'Train weights on synthetic scenes or a labeled dataset')
    )
    _add_benchmark_arguments(
        add_command('benchmark', 'Measure latency, memory and startup time on this computer')
    )
    add_command('parameters', 'Print the parameter reference')
    return parser


def create_integer_parser(minimum: int) -> Callable[[str], int]:
    """Return an argparse type that accepts integers greater than or equal to `minimum`."""

    def parse_integer(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise argparse.ArgumentTypeError(f'must be an integer >= {minimum}, not {text!r}')
        return int(text)

    return parse_integer


def _add_pair_arguments(parser: argparse.ArgumentParser) -> None:
    _add_image_arguments(parser, required=True)
    parser.add_argument('--json', action='store_true', help='print JSON instead of a table')
    parser.add_argument(
        '--overlay',
        dest='overlay_path',
        type=Path,
        metavar='OUT.png',
        help='save the left image with the top-ranked boxes drawn on it',
    )
    parser.add_argument(
        '--depth-colour',
        dest='depth_color_path',
        type=Path,
        metavar='OUT.png',
        help='save a color-mapped depth image',
    )
    _add_parameter_arguments(parser)


def _add_bag_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'input_path',
        type=Path,
        metavar='IN',
        help='a ROS 2 bag directory, or a .mcap, .db3 or ROS 1 .bag file',
    )
    parser.add_argument(
        'output_path', type=Path, metavar='OUT', help='a new ROS 2 bag directory or .mcap file'
    )
    parser.add_argument(
        '--outputs',
        dest='output_topics',
        nargs='+',
        default=[],
        metavar='TOPIC',
        help='output topics to write in addition to /proposals, such as proposals_3d or '
        'proposals/overlay; "all" selects every topic',
    )
    parser.add_argument(
        '--video',
        dest='video_path',
        type=Path,
        metavar='OUT.mp4',
        help='save the overlay as a video',
    )
    parser.add_argument(
        '--jsonl',
        dest='jsonl_path',
        type=Path,
        metavar='OUT.jsonl',
        help='save the proposals as JSON Lines, one line per image pair',
    )
    _add_calibration_argument(parser, effect="overrides the bag's CameraInfo")
    topic_group = parser.add_argument_group('input topics (selected automatically by default)')
    topic_group.add_argument('--left', metavar='TOPIC', help='the left image topic')
    right_or_depth_group = topic_group.add_mutually_exclusive_group()
    right_or_depth_group.add_argument('--right', metavar='TOPIC', help='the right image topic')
    right_or_depth_group.add_argument(
        '--depth', metavar='TOPIC', help='the depth topic, registered to the left image'
    )
    for role in ('left', 'right', 'depth'):
        topic_group.add_argument(
            f'--{role}-info', metavar='TOPIC', help=f'the {role} CameraInfo topic'
        )
    _add_parameter_arguments(parser)


def _add_evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'dataset_directory',
        type=Path,
        metavar='DIR',
        help='a directory that contains image_2, label_2, and image_3 or depth',
    )
    parser.add_argument(
        '--difficulty',
        choices=('easy', 'moderate', 'hard', 'all'),
        default='moderate',
        help='the hardest KITTI difficulty level to evaluate (default: moderate)',
    )
    parser.add_argument(
        '--boxes',
        dest='box_sources',
        action='append',
        default=[],
        metavar='[NAME=]DIR',
        help="also evaluate another method's boxes, one FRAME.txt per frame; may be repeated",
    )
    parser.add_argument(
        '--save-boxes',
        dest='box_output_directory',
        type=Path,
        metavar='DIR',
        help='save the boxes in the format that --boxes reads',
    )
    parser.add_argument(
        '--json',
        dest='json_path',
        type=Path,
        nargs='?',
        const=Path('-'),
        metavar='OUT.json',
        help='save the recall curves as JSON; without a path, print them instead of the table',
    )
    parser.add_argument(
        '--plot', dest='plot_path', type=Path, metavar='OUT.png', help='plot the recall curves'
    )
    _add_parameter_arguments(parser)


def _add_train_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('output_path', type=Path, metavar='OUT.npz', help='the new weights file')
    parser.add_argument(
        '--method',
        choices=[name for name in METHODS if name != 'classic'],
        default='learned',
        help='the method to train (default: learned)',
    )
    parser.add_argument(
        '--folder',
        dest='dataset_directory',
        type=Path,
        metavar='DIR',
        help='a labeled dataset in KITTI layout to train on',
    )
    parser.add_argument(
        '--scenes',
        dest='scene_count',
        type=create_integer_parser(0),
        metavar='N',
        help='the number of synthetic scenes (default: 0 with --folder, otherwise the number '
        'used for the bundled weights)',
    )
    parser.add_argument(
        '--seed',
        type=create_integer_parser(0),
        default=0,
        metavar='S',
        help='the random seed (default: 0)',
    )


def _add_benchmark_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        f'{parser.description} Pass two images, or one dataset directory in KITTI layout. The '
        'default input is the sample pair bundled with scikit-image.'
    )
    _add_image_arguments(parser, required=False)
    parser.add_argument(
        '--frames',
        dest='frame_count',
        type=create_integer_parser(1),
        default=200,
        metavar='N',
        help='the number of frames to time (default: 200)',
    )
    parser.add_argument(
        '--first-start',
        action='store_true',
        help='also measure the startup time with an empty compilation cache',
    )
    parser.add_argument('--json', action='store_true', help='print JSON instead of a table')
    _add_parameter_arguments(parser)


def _add_image_arguments(parser: argparse.ArgumentParser, required: bool) -> None:
    for side in ('left', 'right'):
        parser.add_argument(
            side,
            type=Path,
            nargs=None if required else '?',
            metavar=side.upper(),
            help=f'the {side} image',
        )
    parser.add_argument(
        '--depth',
        dest='is_depth',
        action='store_true',
        help='RIGHT is a depth image registered to LEFT, in 16-bit millimeters or float meters',
    )
    _add_calibration_argument(parser, effect='enables 3D positions')


def _add_calibration_argument(parser: argparse.ArgumentParser, effect: str) -> None:
    parser.add_argument(
        '--calib',
        dest='calibration_paths',
        type=Path,
        nargs='+',
        action='extend',
        default=[],
        metavar='FILE',
        help=f'a KITTI calibration file, or the left and right ROS camera YAML files; {effect}',
    )


def _add_parameter_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `parameter_files.read_params` reads."""
    group = parser.add_argument_group(f'parameters (listed by `{PROGRAM_NAME} parameters`)')
    group.add_argument(
        '-p',
        '--param',
        dest='parameter_assignments',
        action='append',
        default=[],
        metavar='NAME:=VALUE',
        help='set a parameter, overriding parameter files; may be repeated',
    )
    group.add_argument(
        '--params-file',
        dest='parameter_paths',
        type=Path,
        action='append',
        default=[],
        metavar='FILE',
        help="a YAML parameter file in the node's format; may be repeated",
    )


if __name__ == '__main__':
    sys.exit(main())
