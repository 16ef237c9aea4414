"""`stereo-proposals benchmark`: measure latency, peak memory and startup time.

Measurements run in new processes, because startup time and peak memory are per-process values.
The pipeline is imported inside functions, so that only those processes load it.
"""

import argparse
import json
import multiprocessing
import os
import platform
import resource
import signal
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict
from itertools import count, islice, repeat
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from stereo_proposals_ros.cli.console import format_table, print_message
from stereo_proposals_ros.cli.parameter_files import read_params
from stereo_proposals_ros.parameters.stream import StreamParams

if TYPE_CHECKING:
    from stereo_proposals_ros.core.frame import Frame

# The first frames allocate the buffers, so they are not timed.
_WARMUP_FRAME_COUNT = 3


class Percentiles(TypedDict):
    median: float
    p99: float


class BenchmarkReport(TypedDict):
    """The output of `benchmark --json`."""

    parameters: dict[str, object]
    machine: str
    cores: int | None
    frames: int
    sizes: list[tuple[int, int]]  # the distinct (width, height) values, in ascending order
    frame_ms: Percentiles
    stage_ms: dict[str, Percentiles]
    peak_memory_mb: float
    start_seconds: float
    first_start_seconds: float | None


def run_command(args: argparse.Namespace) -> int:
    params = read_params(args, StreamParams)
    _validate_input_arguments(args)
    first_start_seconds = None
    if args.first_start:
        print_message('measuring the first start, which compiles the kernels')
        with tempfile.TemporaryDirectory() as cache_directory:
            first_start_seconds = _run_in_subprocess(
                _measure_startup_seconds, params, time.time(), cache_directory
            )
    # This run populates the numba cache, so that the reported startup time excludes compilation.
    _run_in_subprocess(_measure_startup_seconds, params, time.time())
    report = _run_in_subprocess(run_benchmark, args, params, time.time())
    report['first_start_seconds'] = first_start_seconds
    print(json.dumps(report) if args.json else _format_report(report))
    return 0


def run_benchmark(
    args: argparse.Namespace, params: StreamParams, launch_time: float
) -> BenchmarkReport:
    """Measure in the current process, which was launched when `time.time()` was `launch_time`."""
    start_seconds = _measure_startup_seconds(params, launch_time)
    from tqdm import tqdm

    from stereo_proposals_ros.cli.inputs import create_proposer

    proposer = create_proposer(params)
    frames = _iterate_frames(args, params)
    for frame in islice(frames, _WARMUP_FRAME_COUNT):
        proposer.process_frame(frame).proposals()
    frame_seconds = []
    stage_seconds = defaultdict(list)
    image_sizes = set()
    for _ in tqdm(range(args.frame_count), unit='frame', leave=False, disable=None):
        frame = next(frames)
        start_time = time.perf_counter()
        analysis = proposer.process_frame(frame)
        analysis.proposals()
        frame_seconds.append(time.perf_counter() - start_time)
        for stage, seconds in analysis.stage_seconds.items():
            stage_seconds[stage].append(seconds)
        image_sizes.add(frame.size)
        # Release the buffers, so that the next frame reuses them.
        del analysis
    return {
        'parameters': asdict(params),
        'machine': platform.machine(),
        'cores': os.cpu_count(),
        'frames': len(frame_seconds),
        'sizes': sorted(image_sizes),
        'frame_ms': compute_percentiles_ms(frame_seconds),
        'stage_ms': {
            stage: compute_percentiles_ms(samples) for stage, samples in stage_seconds.items()
        },
        'peak_memory_mb': get_peak_memory_mb(),
        'start_seconds': start_seconds,
        'first_start_seconds': None,
    }


def compute_percentiles_ms(seconds: Sequence[float]) -> Percentiles:
    median, p99 = np.percentile(1000 * np.array(seconds), [50, 99]).round(2).tolist()
    return {'median': median, 'p99': p99}


def get_peak_memory_mb() -> float:
    """Return the peak resident set size of this process, in units of 2**20 bytes."""
    # ru_maxrss is in bytes on macOS and in kibibytes on Linux.
    units_per_mb = 2**20 if sys.platform == 'darwin' else 2**10
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / units_per_mb, 1)


def _validate_input_arguments(args: argparse.Namespace) -> None:
    for path in filter(None, (args.left, args.right)):
        path.stat()  # raises OSError if the path does not exist
    has_single_image = args.left and not args.left.is_dir()
    if not args.right and (args.calibration_paths or args.is_depth or has_single_image):
        raise ValueError(
            'pass both LEFT and RIGHT, one dataset directory, or no input; --calib and --depth '
            'require LEFT and RIGHT'
        )


def _run_in_subprocess[*Arguments, Result](
    function: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Result:
    try:
        # With the default SIGINT action, Ctrl-C terminates the subprocess without a traceback.
        with ProcessPoolExecutor(
            max_workers=1,
            mp_context=multiprocessing.get_context('spawn'),
            initializer=signal.signal,
            initargs=(signal.SIGINT, signal.SIG_DFL),
        ) as executor:
            return executor.submit(function, *arguments).result()
    except BrokenProcessPool:
        raise ValueError(
            'the benchmark process was killed; check that enough memory is available'
        ) from None


def _measure_startup_seconds(
    params: StreamParams, launch_time: float, cache_directory: str = ''
) -> float:
    """Return the seconds from `launch_time` until a proposer has loaded all its kernels."""
    if cache_directory:
        os.environ['NUMBA_CACHE_DIR'] = cache_directory
    from stereo_proposals_ros.cli.inputs import create_proposer

    create_proposer(params).warm_up()
    return round(time.time() - launch_time, 2)


def _iterate_frames(args: argparse.Namespace, params: StreamParams) -> Iterator['Frame']:
    """Repeat the input indefinitely. Dataset frames are loaded one at a time to limit memory."""
    from stereo_proposals_ros.cli.inputs import load_image_pair
    from stereo_proposals_ros.datasets.kitti import Dataset, sample_pair

    if args.left and not args.right:
        dataset = Dataset(args.left)
        return (dataset[index % len(dataset)].load_frame() for index in count())
    return repeat(load_image_pair(args, params) if args.right else sample_pair().load_frame())


def _format_report(report: BenchmarkReport) -> str:
    params = report['parameters']
    width, height = report['sizes'][-1]
    size_prefix = 'up to ' if len(report['sizes']) > 1 else ''
    rows = [['ms', 'median', '99th percentile']]
    for stage, percentiles in {**report['stage_ms'], 'whole frame': report['frame_ms']}.items():
        rows.append([stage, f'{percentiles["median"]:.2f}', f'{percentiles["p99"]:.2f}'])
    lines = [
        f'{params["method"]}, {params["max_proposals"]} boxes, {report["frames"]} frames of '
        f'{size_prefix}{width}x{height}, threads: {params["threads"]} '
        f'on {report["cores"]} {report["machine"]} cores',
        '',
        format_table(rows),
        '',
        f'Rate:        {1000 / report["frame_ms"]["median"]:.0f} frames per second',
        f'Peak memory: {report["peak_memory_mb"]:.0f} MB',
        f'Start-up:    {report["start_seconds"]:.1f} s',
    ]
    if report['first_start_seconds']:
        lines.append(f'First start: {report["first_start_seconds"]:.1f} s, with compilation')
    return '\n'.join(lines)
