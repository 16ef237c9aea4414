"""Time every interface across methods, image sizes, box counts, threads and image content.

    scripts/env python benchmarks/sweep.py
    scripts/env python benchmarks/sweep.py --grid --sizes 640x480 1920x1080 --interfaces library

The first value of each list is the base case, from which one setting at a time is varied. With
--grid, all combinations run. The columns are in ms unless marked otherwise:

    library   median and 99th percentile from decoded images to proposals, and peak memory
    cli       one `stereo-proposals pair` call, including startup and reading the files
    bag       the mean per frame of `stereo-proposals bag` on raw images
    node      median and 99th percentile from publishing a pair to receiving its proposals
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import cycle, islice, product
from pathlib import Path

import cv2
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from tqdm import tqdm

from stereo_proposals_ros import Camera
from stereo_proposals_ros.bags.writers import MessageTypes
from stereo_proposals_ros.cli.commands.benchmark import compute_percentiles_ms
from stereo_proposals_ros.cli.console import format_table
from stereo_proposals_ros.cli.main import create_integer_parser
from stereo_proposals_ros.datasets import sample_pair
from stereo_proposals_ros.datasets.kitti import Dataset
from stereo_proposals_ros.imaging.conversion import convert_to_bgr
from stereo_proposals_ros.messages.builders import MessageBuilder
from stereo_proposals_ros.parameters.pipeline import METHODS
from stereo_proposals_ros.parameters.stream import StreamParams

IMAGE_SIZES = ('1242x375', '320x240', '640x480', '1280x720', '1920x1080', '3840x2160')
IMAGE_CONTENTS = ('scene', 'blank', 'noise')
BASELINE_M = 0.1
MAX_DISTINCT_PAIR_COUNT = 8
MAX_BAG_BYTES = 10**9
IMAGE_TYPE = 'sensor_msgs/msg/Image'

type StereoPair = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class BenchmarkCase:
    """The settings of one row. The field names are the output's column names."""

    method: str
    size: str
    boxes: int
    threads: int
    content: str


class CaseRunner:
    """Holds the frames of one case, in memory and in `directory`, and times each interface."""

    def __init__(
        self,
        case: BenchmarkCase,
        dataset_directory: Path | None,
        frame_count: int,
        directory: Path,
    ) -> None:
        self._frame_count = frame_count
        self._directory = directory
        self._parameters: dict[str, str | int] = {
            'method': case.method,
            'max_proposals': case.boxes,
            'threads': case.threads,
        }
        width, height = map(int, case.size.split('x'))
        self._pairs = create_pairs(case.content, (width, height), dataset_directory)
        self._camera = Camera(width, width, width / 2, height / 2, baseline=BASELINE_M)
        write_dataset(directory, self._pairs, self._camera)

    def measure_library(self) -> dict[str, float]:
        output = self._run_command('benchmark', '.', f'--frames={self._frame_count}', '--json')
        report = json.loads(output)
        return {
            'library': report['frame_ms']['median'],
            'library p99': report['frame_ms']['p99'],
            'MB': report['peak_memory_mb'],
        }

    def measure_cli(self) -> dict[str, float]:
        arguments = 'image_2/0.bmp', 'image_3/0.bmp', '--json', '--calib=calib.txt'
        seconds = []
        for _ in range(2):  # the first call may compile the kernels
            start_time = time.perf_counter()
            self._run_command('pair', *arguments)
            seconds.append(time.perf_counter() - start_time)
        return {'cli': 1000 * min(seconds)}

    def measure_bag(self) -> dict[str, float]:
        pair_bytes = sum(image.nbytes for image in self._pairs[0])
        frame_count = min(self._frame_count, MAX_BAG_BYTES // pair_bytes)
        write_bag(self._directory / 'in', list(islice(cycle(self._pairs), frame_count)))
        summary = self._run_command('bag', 'in', 'out', '--calib=calib.txt')
        match = re.match(rf'{frame_count} results.* ([\d.]+) ms a frame', summary)
        if match is None:
            raise ValueError(f'the bag command did not process {frame_count} frames: {summary}')
        return {'bag': float(match[1])}

    def measure_node(self) -> dict[str, float]:
        from live_node import start_benchmark_client  # only this interface needs ROS

        with start_benchmark_client(self._pairs, self._camera, self._parameters) as client:
            latencies = client.measure_sequential_latencies(self._frame_count)
        percentiles_ms = compute_percentiles_ms(latencies)
        return {'node': percentiles_ms['median'], 'node p99': percentiles_ms['p99']}

    def _run_command(self, command: str, *arguments: str) -> str:
        """Run a `stereo-proposals` command with the case's parameters, and return its stdout."""
        flags = [f'--param={name}:={value}' for name, value in self._parameters.items()]
        process = subprocess.run(
            [sys.executable, '-m', 'stereo_proposals_ros.cli.main', command, *arguments, *flags],
            cwd=self._directory,
            capture_output=True,
            text=True,
            check=False,
        )
        if process.returncode:
            raise ValueError(f'{command} failed with {self._parameters}: {process.stderr.strip()}')
        return process.stdout


INTERFACES: dict[str, Callable[[CaseRunner], dict[str, float]]] = {
    'library': CaseRunner.measure_library,
    'cli': CaseRunner.measure_cli,
    'bag': CaseRunner.measure_bag,
    'node': CaseRunner.measure_node,
}


def create_pairs(
    content: str, size: tuple[int, int], dataset_directory: Path | None
) -> list[StereoPair]:
    """Return BGR pairs of `size`: uniform gray, random noise or resized real frames."""
    width, height = size
    pair_shape = 2, height, width, 3
    if content == 'blank':
        left, right = np.full(pair_shape, 128, np.uint8)
        return [(left, right)]
    if content == 'noise':
        left, right = np.random.default_rng(0).integers(0, 256, pair_shape, np.uint8)
        return [(left, right)]
    dataset = Dataset(dataset_directory) if dataset_directory else [sample_pair()]
    pairs = []
    for sample in islice(dataset, MAX_DISTINCT_PAIR_COUNT):
        if sample.right is None:
            raise ValueError(
                f'{dataset_directory} must contain stereo pairs, but frame {sample.name} has no '
                'image in image_3'
            )
        left, right = (
            cv2.resize(convert_to_bgr(image), size, interpolation=cv2.INTER_AREA)
            for image in (sample.left, sample.right)
        )
        pairs.append((left, right))
    return pairs


def write_dataset(directory: Path, pairs: list[StereoPair], camera: Camera) -> None:
    """Write `pairs` and their calibration in the KITTI layout."""
    lines = [
        f'{name}: {camera.fx} 0 {camera.cx} {tx} 0 {camera.fy} {camera.cy} 0 0 0 1 0\n'
        for name, tx in (('P2', 0), ('P3', -BASELINE_M * camera.fx))
    ]
    (directory / 'calib.txt').write_text(''.join(lines))
    for side_index, subdirectory in enumerate(('image_2', 'image_3')):
        (directory / subdirectory).mkdir()
        for index, pair in enumerate(pairs):
            cv2.imwrite(str(directory / subdirectory / f'{index}.bmp'), pair[side_index])


def write_bag(path: Path, pairs: list[StereoPair]) -> None:
    types = MessageTypes()
    builder = MessageBuilder(types.create_message, StreamParams())
    header = types.create_message('std_msgs/msg/Header')
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        connections = [
            writer.add_connection(f'/{side}/image_rect', IMAGE_TYPE, typestore=types.store)
            for side in ('left', 'right')
        ]
        for stamp_seconds, pair in enumerate(pairs, 1):
            header.stamp.sec = stamp_seconds
            for connection, image in zip(connections, pair, strict=True):
                message = builder.build_image(image, 'bgr8', header)
                data = types.store.serialize_cdr(message, IMAGE_TYPE)
                writer.write(connection, stamp_seconds * 10**9, data)


def list_cases(args: argparse.Namespace) -> list[BenchmarkCase]:
    axes = {
        'method': args.methods,
        'size': args.sizes,
        'boxes': args.boxes,
        'threads': args.threads,
        'content': args.contents,
    }
    if args.grid:
        return [BenchmarkCase(*values) for values in product(*axes.values())]
    base_case = BenchmarkCase(*(values[0] for values in axes.values()))
    cases = [base_case]
    for name, values in axes.items():
        cases += [replace(base_case, **{name: value}) for value in values[1:]]
    return cases


def validate_image_size(text: str) -> str:
    if not re.fullmatch(r'[1-9]\d*x[1-9]\d*', text):
        raise argparse.ArgumentTypeError(f'expected WIDTHxHEIGHT, such as 640x480, not {text!r}')
    return text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parse_positive_integer = create_integer_parser(1)

    def add_list_argument(
        flag: str,
        default: Sequence[str | int],
        parse_value: Callable[[str], str | int] = str,
        choices: Collection[str] | None = None,
    ) -> None:
        parser.add_argument(
            flag,
            nargs='+',
            type=parse_value,
            choices=choices,
            default=default,
            metavar='X',
            help=f'default: {" ".join(map(str, default))}',
        )

    add_list_argument('--methods', METHODS, choices=METHODS)
    add_list_argument('--sizes', IMAGE_SIZES, validate_image_size)
    add_list_argument('--boxes', (100, 10, 1000), parse_positive_integer)
    add_list_argument('--threads', (2, 1), parse_positive_integer)
    add_list_argument('--contents', IMAGE_CONTENTS, choices=IMAGE_CONTENTS)
    add_list_argument('--interfaces', tuple(INTERFACES), choices=INTERFACES)
    parser.add_argument('--grid', action='store_true', help='run every combination')
    parser.add_argument(
        '--folder',
        dest='dataset_directory',
        type=Path,
        metavar='DATASET',
        help="stereo frames in the KITTI layout (default: scikit-image's sample pair)",
    )
    parser.add_argument(
        '--frames',
        type=parse_positive_integer,
        default=100,
        help='the number of frames to time (default: 100)',
    )
    parser.add_argument('--json', action='store_true', help='print one JSON line after each case')
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    rows = []
    for case in tqdm(list_cases(args), unit='case', leave=False, disable=None):
        row = asdict(case)
        with tempfile.TemporaryDirectory() as directory:
            runner = CaseRunner(case, args.dataset_directory, args.frames, Path(directory))
            for interface in args.interfaces:
                measurements = INTERFACES[interface](runner)
                row |= {name: round(value, 1) for name, value in measurements.items()}
        rows.append(row)
        if args.json:
            print(json.dumps(row), flush=True)
    if not args.json:
        header = list(rows[0])
        cells = [[str(value) for value in row.values()] for row in rows]
        print(format_table([header, *cells]))


if __name__ == '__main__':
    try:
        main()
    except ValueError as error:
        sys.exit(f'error: {error}')
