"""Pairing left and right messages by stamp or by arrival time."""

import random
from typing import NamedTuple

import pytest

from stereo_proposals_ros.messages.synchronizer import LEFT_SIDE, ImageSynchronizer
from stereo_proposals_ros.messages.synchronizer import RIGHT_OR_DEPTH_SIDE as RIGHT_SIDE
from stereo_proposals_ros.parameters.stream import StreamParams

from support.input_messages import create_message

NS_PER_MS = 10**6
SIDES = LEFT_SIDE, RIGHT_SIDE


class Arrival(NamedTuple):
    side: int
    frame_index: int
    stamp_ns: int
    arrival_ns: int


def generate_arrivals(
    frame_count, period_ms=33, offset_ms=0, dropped=(), lag_frames=0, start_ms=1000
):
    """Return the arrivals of two topics in chronological order.

    The right side's stamps are shifted by `offset_ms`, and its arrivals are delayed by 1 ms plus
    `lag_frames` periods. `dropped` contains the (side, frame_index) of the omitted messages.
    """
    arrivals = []
    for frame_index in range(frame_count):
        for side in SIDES:
            stamp_ms = start_ms + frame_index * period_ms
            arrival_ms = frame_index * period_ms
            if side == RIGHT_SIDE:
                stamp_ms += offset_ms
                arrival_ms += 1 + lag_frames * period_ms
            if (side, frame_index) not in dropped:
                stamp_ns = round(stamp_ms * NS_PER_MS)
                arrivals.append(Arrival(side, frame_index, stamp_ns, arrival_ms * NS_PER_MS))
    return sorted(arrivals, key=lambda arrival: arrival.arrival_ns)


def create_synchronizer(**params):
    return ImageSynchronizer(StreamParams(**params))


def collect_pairs(arrivals, synchronizer=None):
    """Return the left and right frame index of each pair that `arrivals` produce."""
    synchronizer = synchronizer or create_synchronizer()
    index_pairs = []
    for side, frame_index, stamp_ns, arrival_ns in arrivals:
        message = create_message(stamp_ns=stamp_ns, frame_index=frame_index)
        for left, right in synchronizer.add_message(side, message, arrival_ns):
            index_pairs.append((left.message.frame_index, right.message.frame_index))
    return index_pairs


def create_expected_pairs(frame_indices):
    return [(frame_index, frame_index) for frame_index in frame_indices]


@pytest.mark.parametrize(
    ('period_ms', 'offset_ms'),
    [(33, 0), (33, 4), (33, -15), (100, 40), (11, 3), (4, 0), (4, 1), (1000, 200)],
)
@pytest.mark.parametrize('lag_frames', [0, 3, -3])
def test_each_complete_frame_is_paired_once(period_ms, offset_ms, lag_frames):
    rng = random.Random(period_ms)
    dropped = {(side, index) for index in range(4, 200) for side in SIDES if rng.random() < 0.2}
    incomplete_indices = {index for _, index in dropped}
    complete_indices = [index for index in range(200) if index not in incomplete_indices]
    arrivals = generate_arrivals(200, period_ms, offset_ms, dropped, lag_frames)
    synchronizer = create_synchronizer()
    assert collect_pairs(arrivals, synchronizer) == create_expected_pairs(complete_indices)
    synchronizer.clear_queues()
    assert synchronizer.pair_count == len(complete_indices)
    assert synchronizer.unpaired_count == 400 - len(dropped) - 2 * len(complete_indices)
    assert synchronizer.warning is None


def test_initial_drops_do_not_inflate_tolerance():
    dropped = {(LEFT_SIDE, 1), (LEFT_SIDE, 2), (RIGHT_SIDE, 0), (RIGHT_SIDE, 2)}
    arrivals = generate_arrivals(6, offset_ms=3, dropped=dropped)
    assert collect_pairs(arrivals) == create_expected_pairs([3, 4, 5])


def test_side_at_half_rate_pairs_every_second_frame():
    dropped = {(RIGHT_SIDE, index) for index in range(1, 30, 2)}
    arrivals = generate_arrivals(30, offset_ms=3, dropped=dropped)
    assert collect_pairs(arrivals) == create_expected_pairs(range(0, 30, 2))


@pytest.mark.parametrize('lag_frames', [0, 2])
def test_unpaired_messages_do_not_block_looping_stream(lag_frames):
    dropped = {(RIGHT_SIDE, index) for index in range(20, 40)}
    arrivals = generate_arrivals(40, dropped=dropped, lag_frames=lag_frames)
    assert collect_pairs(arrivals * 3) == create_expected_pairs(range(20)) * 3


def test_constant_stamps_are_paired_in_order():
    arrivals = [arrival._replace(stamp_ns=5, arrival_ns=0) for arrival in generate_arrivals(9)]
    assert collect_pairs(arrivals) == create_expected_pairs(range(9))


def test_zero_stamps_are_paired_by_arrival_despite_drops():
    stamped_arrivals = generate_arrivals(20, dropped={(LEFT_SIDE, 5), (RIGHT_SIDE, 11)})
    arrivals = [arrival._replace(stamp_ns=0) for arrival in stamped_arrivals]
    complete_indices = [index for index in range(20) if index not in (5, 11)]
    synchronizer = create_synchronizer()
    assert collect_pairs(arrivals, synchronizer) == create_expected_pairs(complete_indices)
    assert 'paired by arrival time, which is inexact' in synchronizer.warning


def test_first_stamp_of_zero_gives_no_warning():
    synchronizer = create_synchronizer()
    arrivals = generate_arrivals(5, start_ms=0)
    assert collect_pairs(arrivals, synchronizer) == create_expected_pairs(range(5))
    assert synchronizer.warning is None


@pytest.mark.parametrize(
    ('params', 'offset_ms', 'expected_count'),
    [
        ({'approximate_sync': False}, 0, 9),
        ({'approximate_sync': False}, 0.001, 0),
        ({'approximate_sync_tolerance_seconds': 0.004}, 5, 0),
        ({'approximate_sync_tolerance_seconds': 0.006}, 5, 9),
    ],
)
def test_exact_sync_and_explicit_tolerance_limit_offset(params, offset_ms, expected_count):
    pairs = collect_pairs(generate_arrivals(9, offset_ms=offset_ms), create_synchronizer(**params))
    assert pairs == create_expected_pairs(range(expected_count))


def test_tolerance_over_half_period_gives_warning():
    synchronizer = create_synchronizer(approximate_sync_tolerance_seconds=0.1)
    collect_pairs(generate_arrivals(5), synchronizer)
    assert 'over half the frame period' in synchronizer.warning


def test_unpairable_streams_report_offset_and_keep_queues_bounded():
    synchronizer = create_synchronizer(queue_size=3)
    arrivals = generate_arrivals(50, offset_ms=-37000, start_ms=90000)
    assert collect_pairs(arrivals, synchronizer) == []
    assert synchronizer.offset_seconds == pytest.approx(-37, abs=0.2)
    assert synchronizer.unpaired_count == 94
