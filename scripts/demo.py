"""Start the node, publish frames to it over DDS, print its proposals and save its overlays."""

import argparse
import statistics
import sys
import time
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rclpy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from stereo_proposals_ros import Proposer
from stereo_proposals_ros.datasets import sample_pair
from stereo_proposals_ros.datasets.kitti import Dataset, DatasetSample
from stereo_proposals_ros.messages.builders import read_detections
from stereo_proposals_ros.messages.image_decoding import decode_images
from stereo_proposals_ros.messages.synchronizer import get_stamp_ns
from stereo_proposals_ros.ros import testing
from stereo_proposals_ros.ros.testing import ReceivedMessage

SAMPLE_REPEAT_COUNT = 20
# All frames are read before playback, so that file access does not affect the rate.
MAX_FRAME_COUNT = 200
MAX_RATE_HZ = 1000
MAX_WARM_UP_FRAME_COUNT = 50
WARM_UP_RATE_HZ = 10
RESULT_TIMEOUT_SECONDS = 20
PRINTED_BOX_COUNT = 10


class PlaybackResult(NamedTuple):
    """The publication time of each frame and the node's output, all by frame index."""

    publish_times: list[float]  # time.monotonic()
    proposals: dict[int, ReceivedMessage]
    overlays: dict[int, ReceivedMessage]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser('scripts/demo', description=__doc__)
    parser.add_argument(
        'dataset_directory',
        nargs='?',
        type=Path,
        metavar='DATASET',
        help=f'a directory in the KITTI layout, of which the first {MAX_FRAME_COUNT} frames are '
        "played (default: scikit-image's sample pair)",
    )
    parser.add_argument('--rate', type=float, default=10.0, help='pairs per second (default: 10)')
    parser.add_argument(
        '--out',
        dest='output_directory',
        type=Path,
        default=Path('demo_output'),
        metavar='DIR',
        help='the directory for the overlays (default: demo_output)',
    )
    args = parser.parse_args()
    if not 0 < args.rate <= MAX_RATE_HZ:
        parser.error(f'--rate must be above 0 and at most {MAX_RATE_HZ}, not {args.rate:g}')
    return args


def play_frames(samples: list[DatasetSample], rate_hz: float) -> PlaybackResult:
    """Start the node and publish `samples`. Frame i has a stamp of i + 1 periods."""
    messages = [testing.create_frame_messages(sample) for sample in samples]
    period_ns = round(1e9 / rate_hz)

    def publish_frame(index: int, stamp_ns: int) -> None:
        if camera := samples[index].camera:
            height, width = samples[index].left.shape[:2]
            client.publish_camera_infos(camera, width, height)
        for topic, message in messages[index].items():
            client.publish_message(topic, message, stamp_ns)

    def wait_for_outputs(stamp_ns: int, description: str) -> None:
        testing.wait_until(
            lambda: has_last_stamp(proposals, stamp_ns) and has_last_stamp(overlays, stamp_ns),
            description,
            RESULT_TIMEOUT_SECONDS,
        )

    with testing.start_node_with_client() as (client, _):
        proposals = client.record_messages('proposals', Detection2DArray)
        overlays = client.record_messages('proposals/overlay', Image)
        # DDS connects each topic independently, so the first frame is repeated, with negative
        # stamps, until every topic has delivered a message.
        for index in testing.iterate_at_rate(MAX_WARM_UP_FRAME_COUNT, WARM_UP_RATE_HZ):
            warm_up_stamp_ns = (index - MAX_WARM_UP_FRAME_COUNT) * period_ns
            publish_frame(0, warm_up_stamp_ns)
            has_outputs = proposals and overlays
            if has_outputs and (not samples[0].camera or has_positions(proposals[-1].message)):
                break
        wait_for_outputs(warm_up_stamp_ns, 'the result of the last warm-up frame')

        publish_times = []
        for index in testing.iterate_at_rate(len(samples), rate_hz):
            publish_times.append(time.monotonic())
            publish_frame(index, (index + 1) * period_ns)
        wait_for_outputs(len(samples) * period_ns, 'the result of the last frame')
    return PlaybackResult(
        publish_times, index_by_frame(proposals, period_ns), index_by_frame(overlays, period_ns)
    )


def index_by_frame(messages: list[ReceivedMessage], period_ns: int) -> dict[int, ReceivedMessage]:
    """Return `messages` by frame index, without those of the warm-up frames."""
    return {
        stamp_ns // period_ns - 1: received
        for received in messages
        if (stamp_ns := get_stamp_ns(received.message)) > 0
    }


def has_last_stamp(messages: list[ReceivedMessage], stamp_ns: int) -> bool:
    return bool(messages) and get_stamp_ns(messages[-1].message) == stamp_ns


def has_positions(message: Detection2DArray) -> bool:
    return any(detection.results[0].pose.pose.position.z > 0 for detection in message.detections)


def has_library_boxes(
    message: Detection2DArray, proposer: Proposer, sample: DatasetSample
) -> bool:
    """Return whether `message` has the boxes that `proposer` computes for `sample`."""
    expected = proposer.process_frame(sample.load_frame()).proposals().boxes
    boxes, _ = read_detections(message)
    return boxes.shape == expected.shape and np.allclose(boxes, expected, atol=1e-3)


def save_overlays(
    overlays: dict[int, ReceivedMessage], samples: list[DatasetSample], output_directory: Path
) -> None:
    """Write one JPEG file per frame name, so a repeated frame is saved once."""
    overlays_by_name = {samples[index].name: received for index, received in overlays.items()}
    for name, received in overlays_by_name.items():
        image = decode_images(received.message)[0]
        (output_directory / f'{name}_overlay.jpg').write_bytes(cv2.imencode('.jpg', image)[1])


def print_top_boxes(message: Detection2DArray) -> None:
    print('rank  score     x1    y1    x2    y2       x       y       z (m)')
    boxes, scores = read_detections(message)
    for index, detection in enumerate(message.detections[:PRINTED_BOX_COUNT]):
        position = detection.results[0].pose.pose.position
        print(
            f'{index + 1:4}  {scores[index]:5.2f} ',
            *(f'{coordinate:5.0f}' for coordinate in boxes[index]),
            *(f'{meters:7.2f}' for meters in (position.x, position.y, position.z)),
        )


def print_timing(result: PlaybackResult) -> None:
    latency_seconds = statistics.median(
        received.arrival_time - result.publish_times[index]
        for index, received in result.proposals.items()
    )
    arrival_times = [received.arrival_time for received in result.proposals.values()]
    rate_text = ''
    if len(arrival_times) > 1:
        rate_hz = (len(arrival_times) - 1) / (arrival_times[-1] - arrival_times[0])
        rate_text = f' at {rate_hz:.1f} Hz'
    print(
        f'\n{len(result.proposals)} results for {len(result.publish_times)} pairs{rate_text}, '
        f'{1000 * latency_seconds:.0f} ms from publishing to receiving (median)'
    )


def main() -> int:
    args = parse_arguments()
    if args.dataset_directory:
        samples = list(islice(Dataset(args.dataset_directory), MAX_FRAME_COUNT))
    else:
        samples = [sample_pair()] * SAMPLE_REPEAT_COUNT
    args.output_directory.mkdir(parents=True, exist_ok=True)
    testing.restrict_dds_to_localhost()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    result = play_frames(samples, args.rate)

    save_overlays(result.overlays, samples, args.output_directory)
    print(f'\nThe best boxes in frame {samples[-1].name}:')
    print_top_boxes(result.proposals[len(samples) - 1].message)
    print_timing(result)
    proposer = Proposer()
    match_count = sum(
        has_library_boxes(received.message, proposer, samples[index])
        for index, received in result.proposals.items()
    )
    print(f'{match_count} of them have the same boxes as the Python library gives')
    print(f'Overlays are in {args.output_directory}/')
    return int(match_count != len(result.proposals))


if __name__ == '__main__':
    try:
        sys.exit(main())
    except (ValueError, OSError) as error:
        sys.exit(f'scripts/demo: {error}')
    except KeyboardInterrupt:
        sys.exit(130)
