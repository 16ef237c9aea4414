"""`stereo-proposals bag`: generate proposals for every image pair in a bag.

The output files are closed and readable however the command ends.
"""

import argparse
import signal
import sys
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import cycle

from tqdm import tqdm

from stereo_proposals_ros.bags import writers
from stereo_proposals_ros.bags.frame_source import FrameSource
from stereo_proposals_ros.bags.reader import Bag
from stereo_proposals_ros.bags.topic_selection import TopicSelection, select_topics
from stereo_proposals_ros.cli.console import print_message
from stereo_proposals_ros.cli.inputs import create_proposer, read_camera_infos
from stereo_proposals_ros.cli.parameter_files import read_params
from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.messages.builders import OUTPUT_TOPIC_TYPES
from stereo_proposals_ros.parameters.node import NodeParams
from stereo_proposals_ros.pipeline import Proposer
from stereo_proposals_ros.runtime.allocator import configure_allocator
from stereo_proposals_ros.runtime.files import validate_output_paths

# With Python's default, a worker could wait 5 ms between two kernels for the writing thread to
# release the GIL.
_GIL_SWITCH_INTERVAL_SECONDS = 0.0002


def run_command(args: argparse.Namespace) -> int:
    params = read_params(args, NodeParams)
    output_topics = _parse_output_topics(args.output_topics)
    _validate_output_arguments(args)
    camera_infos = read_camera_infos(args.calibration_paths)
    configure_allocator()
    with ExitStack() as stack:
        bag = stack.enter_context(closing(Bag(args.input_path)))
        # Read errors are printed first, because they may be the reason that topic selection fails.
        for read_error in bag.read_errors.values():
            _print_warning(read_error)
        selection = select_topics(bag, args, params)
        depth_label = 'depth ' if selection.is_depth else ''
        print_message(f'reading {selection.left} and {depth_label}{selection.right_or_depth}')
        if selection.is_depth and 'disparity' in output_topics:
            print_message('warning: the disparity topic is not written for depth input')
            output_topics.remove('disparity')

        # One frame per thread utilizes the cores better than parallelism within a frame does.
        proposers = [create_proposer(replace(params, threads=1)) for _ in range(params.threads)]
        proposers[0].warm_up()
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_GIL_SWITCH_INTERVAL_SECONDS)

        source = FrameSource(bag, selection, params, camera_infos, _print_warning)
        frame_rate_hz = source.estimate_frame_rate_hz() if args.video_path else 0.0
        received_signals = stack.enter_context(_defer_signals())
        image_count = sum(
            bag.topics[topic].message_count for topic in (selection.left, selection.right_or_depth)
        )
        progress = stack.enter_context(
            tqdm(total=image_count, unit='image', leave=False, disable=None)
        )

        sinks: list[writers.Sink] = []
        result_count = 0
        start_time = time.perf_counter()
        frames = source.read_frames(should_stop=lambda: bool(received_signals))
        for future in _submit_frames(frames, proposers, 'disparity' in output_topics):
            try:
                result = future.result()
            except ValueError as error:
                source.report_skipped_pair(error)
                continue
            # The sinks are opened lazily, so that a run without results creates no files.
            if not sinks:
                for sink in _open_sinks(args, output_topics, params, result.frame, frame_rate_hz):
                    sinks.append(stack.enter_context(closing(sink)))
            for sink in sinks:
                sink.write_result(result)
            result_count += 1
            progress.update(source.image_count - progress.n)
        elapsed_seconds = time.perf_counter() - start_time

    print(_format_summary(source, result_count, elapsed_seconds))
    if result_count:
        output_status = f'{args.output_path} contains {result_count} results'
    else:
        output_status = 'nothing was written'
    if received_signals:
        print_message(f'interrupted; {output_status}')
        return 128 + received_signals[0]
    if bag.read_errors:
        read_errors = '; '.join(bag.read_errors.values())
        raise ValueError(f'{read_errors}. All readable data was processed, and {output_status}')
    if not result_count:
        raise ValueError(f'{_explain_missing_results(source, selection)}; {output_status}')
    return 0


def _submit_frames(
    frames: Iterator[tuple[Frame, int]], proposers: list[Proposer], full_resolution_disparity: bool
) -> Iterator[Future[writers.FrameResult]]:
    """Yield a future for each frame, in input order, with at most one pending frame per proposer.

    The caller waits for each future before it continues, so it runs only while a proposer is
    idle. The number of busy threads therefore never exceeds the number of proposers.
    """

    def compute_result(proposer: Proposer, frame: Frame, time_ns: int) -> writers.FrameResult:
        analysis = proposer.process_frame(frame)
        disparity_maps = proposer.compute_disparity_maps(
            frame, analysis.scene, full_resolution_disparity
        )
        return writers.FrameResult(frame, analysis.proposals(), disparity_maps, time_ns)

    pending: deque[Future[writers.FrameResult]] = deque()
    with ThreadPoolExecutor(len(proposers)) as executor:
        for (frame, time_ns), proposer in zip(frames, cycle(proposers), strict=False):
            pending.append(executor.submit(compute_result, proposer, frame, time_ns))
            if len(pending) == len(proposers):
                yield pending.popleft()
        yield from pending


def _open_sinks(
    args: argparse.Namespace,
    output_topics: list[str],
    params: NodeParams,
    first_frame: Frame,
    frame_rate_hz: float,
) -> Iterator[writers.Sink]:
    # The bag is opened first, because the other outputs may be located inside its directory.
    yield writers.BagSink(args.output_path, output_topics, params)
    if args.video_path:
        yield writers.VideoSink(
            args.video_path, first_frame.size, frame_rate_hz, params.drawn_boxes
        )
    if args.jsonl_path:
        yield writers.JsonLinesSink(args.jsonl_path)


def _parse_output_topics(flag_values: list[str]) -> list[str]:
    """Return the topics that --outputs selects. `proposals` is always included."""
    names = {name.strip('/') for value in flag_values for name in value.split(',')}
    if invalid_names := sorted(names - {'all', *OUTPUT_TOPIC_TYPES}):
        raise ValueError(
            f'--outputs must be all or any of {", ".join(OUTPUT_TOPIC_TYPES)}, '
            f'not {invalid_names[0]}'
        )
    return [
        topic for topic in OUTPUT_TOPIC_TYPES if topic == 'proposals' or names & {topic, 'all'}
    ]


def _validate_output_arguments(args: argparse.Namespace) -> None:
    validate_output_paths(args.output_path, args.video_path, args.jsonl_path)
    if args.output_path.suffix in ('.bag', '.db3'):
        raise ValueError(
            f'cannot write {args.output_path}: the output is a ROS 2 bag in MCAP format, so OUT '
            'must be a directory or a .mcap file'
        )
    if args.video_path and args.video_path.suffix.lower() not in writers.VIDEO_CODECS:
        raise ValueError(f'{args.video_path} must end in one of {", ".join(writers.VIDEO_CODECS)}')


@contextmanager
def _defer_signals() -> Iterator[list[int]]:
    """Append termination signals to the yielded list, so that they cannot interrupt a write.

    SIGTERM and SIGHUP remain ignored if they were ignored before, for example under nohup.
    """
    received_signals: list[int] = []
    previous_handlers = {
        signal_number: signal.signal(
            signal_number, lambda number, _frame: received_signals.append(number)
        )
        for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal_number == signal.SIGINT or signal.getsignal(signal_number) != signal.SIG_IGN
    }
    try:
        yield received_signals
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)


def _format_summary(source: FrameSource, result_count: int, elapsed_seconds: float) -> str:
    summary = (
        f'{result_count} results, {source.stream.synchronizer.unpaired_count} unpaired images, '
        f'{source.skipped_pair_count} skipped pairs'
    )
    if result_count:
        summary += f'; {1000 * elapsed_seconds / result_count:.1f} ms a frame'
    return summary


def _explain_missing_results(source: FrameSource, selection: TopicSelection) -> str:
    offset_seconds = source.stream.synchronizer.offset_seconds
    if source.skipped_pair_count or offset_seconds is None:
        return 'no image pair could be processed'
    return (
        f'no images could be paired: the smallest stamp offset of {selection.right_or_depth} '
        f'from {selection.left} is {offset_seconds:+.4f} s. Increase '
        'approximate_sync_tolerance_seconds or, if one topic was recorded with a delay, queue_size'
    )


def _print_warning(message: str) -> None:
    with tqdm.external_write_mode():
        print_message(f'warning: {message}')
