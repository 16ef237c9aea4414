import os
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from rosbags.highlevel import AnyReader

from stereo_proposals_ros import visualization
from stereo_proposals_ros.bags.writers import JsonLinesSink
from stereo_proposals_ros.messages.builders import OUTPUT_TOPIC_TYPES, read_detections

from support.bag_recording import (
    FRAME_ID,
    PERIOD_NS,
    REALSENSE_TOPICS,
    START_NS,
    ZED_TOPICS,
    record_bag,
)
from support.record_assertions import assert_records_equal, read_json_lines

LEFT_TOPIC, RIGHT_TOPIC = ZED_TOPICS


@pytest.fixture
def create_input_bag(tmp_path, scene):
    """A function that records the scene as `in` or, for ROS 1, `in.bag`, and returns the path."""

    def write_bag(storage='mcap', compression=None, topics=ZED_TOPICS, repeat_count=1):
        path = tmp_path / ('in.bag' if storage == 'ros1' else 'in')
        with record_bag(path, storage, compression) as recorder:
            recorder.write_stereo_pairs(topics, scene.pairs * repeat_count, scene.camera)
        return path

    return write_bag


def read_messages(path, topic='/proposals'):
    with AnyReader([Path(path)]) as reader:
        return [
            reader.deserialize(data, connection.msgtype)
            for connection, _, data in reader.messages()
            if connection.topic == topic
        ]


def draw_expected_overlay(scene, frame_index):
    left, _ = scene.pairs[frame_index]
    proposals = scene.stereo_proposals[frame_index]
    return visualization.draw_overlay(left, proposals.boxes, proposals.scores, proposals.positions)


def assert_bag_proposals_equal(path, expected_proposals):
    messages = read_messages(path)
    assert len(messages) == len(expected_proposals)
    for message, expected in zip(messages, expected_proposals, strict=True):
        boxes, scores = read_detections(message)
        assert boxes.tolist() == expected.boxes.tolist()
        assert scores.tolist() == expected.scores.tolist()


@pytest.mark.parametrize(
    'storage, compression, topics',
    [
        ('mcap', None, ZED_TOPICS),
        ('mcap', 'STORAGE', REALSENSE_TOPICS),
        ('mcap', 'FILE', ZED_TOPICS),
        ('sqlite3', None, REALSENSE_TOPICS),
        ('sqlite3', 'MESSAGE', ZED_TOPICS),
        ('ros1', None, ZED_TOPICS),
        ('ros1', 'LZ4', REALSENSE_TOPICS),
        ('mcap', None, [f'{topic}/compressed' for topic in ZED_TOPICS]),
        ('ros1', None, [f'{topic}/compressed' for topic in REALSENSE_TOPICS]),
    ],
)
def test_results_match_python_api_for_every_bag_format(
    run_cli, create_input_bag, scene, storage, compression, topics
):
    input_path = create_input_bag(storage, compression, topics)
    result = run_cli('bag', input_path, 'out', '--jsonl', 'out.jsonl')
    assert result.exit_code == 0
    assert result.stdout.startswith('6 results, 0 unpaired images, 0 skipped pairs')
    assert 'warning' not in result.stderr
    assert_bag_proposals_equal('out', scene.stereo_proposals)
    # The first pair must have positions too, although it is recorded before any CameraInfo.
    lines = read_json_lines('out.jsonl')
    for index, (line, expected) in enumerate(zip(lines, scene.stereo_proposals, strict=True)):
        assert line['stamp_ns'] == START_NS + index * PERIOD_NS
        assert line['frame_id'] == FRAME_ID
        assert_records_equal(line['proposals'], expected)


@pytest.mark.parametrize('thread_count', [1, 4])
def test_results_and_order_are_independent_of_thread_count(
    run_cli, create_input_bag, scene, thread_count
):
    result = run_cli('bag', create_input_bag(), 'out', '-p', f'threads:={thread_count}')
    assert result.exit_code == 0
    assert_bag_proposals_equal('out', scene.stereo_proposals)


@pytest.mark.parametrize('unit', ['millimeters', 'meters'])
def test_depth_topic_and_unit_are_detected_from_encoding(run_cli, scene, unit):
    depth = scene.depth_mm / np.float32(1000) if unit == 'meters' else scene.depth_mm
    with record_bag(Path('in')) as recorder:
        recorder.write_image('/rgb/image', START_NS, scene.pairs[0][0])
        recorder.write_image('/stereo/image', START_NS, depth)
        recorder.write_camera_info('/rgb/image', START_NS, scene.camera, depth.shape)
    assert run_cli('bag', 'in', 'out', '--jsonl', 'out.jsonl', '--outputs', 'all').exit_code == 0
    assert_records_equal(read_json_lines('out.jsonl')[0]['proposals'], scene.depth_proposals)


def test_split_bag_without_metadata_is_read_in_natural_order(run_cli, scene):
    Path('in').mkdir()
    splits = [(2, scene.pairs[:3], 'FILE'), (10, scene.pairs[3:], None)]
    for split_index, pairs, compression in splits:
        directory = Path(f'in_{split_index}')
        with record_bag(directory, 'mcap', compression) as recorder:
            recorder.write_stereo_pairs(ZED_TOPICS, pairs, first_index=2 * split_index)
        storage_file = next(directory.glob('in_*'))
        storage_file.rename(f'in/{storage_file.name}')
    Path('in/in_10.mcap.zstd').write_bytes(b'partial compressed copy')
    assert run_cli('bag', 'in', 'out').exit_code == 0
    assert_bag_proposals_equal('out', scene.stereo_proposals)


def test_missing_split_file_is_reported_and_other_files_are_processed(
    run_failing_cli, create_input_bag, scene
):
    (create_input_bag() / 'metadata.yaml').write_text(
        'rosbag2_bagfile_information: {relative_file_paths: [deleted.mcap, in.mcap]}'
    )
    assert 'deleted.mcap is missing' in run_failing_cli('bag', 'in', 'out')
    assert_bag_proposals_equal('out', scene.stereo_proposals)


def test_calibration_file_replaces_camera_info(run_cli, scene):
    with record_bag(Path('in')) as recorder:
        recorder.write_stereo_pairs(ZED_TOPICS, scene.pairs[:1])
    assert 'no left CameraInfo' in run_cli('bag', 'in', 'uncalibrated').stderr
    Path('calib.txt').write_text(
        'P2: 400 0 150 0 0 400 110 0 0 0 1 0\nP3: 400 0 150 -100 0 400 110 0 0 0 1 0'
    )
    run_cli('bag', 'in', 'out', '--jsonl', 'out.jsonl', '--calib', 'calib.txt')
    assert_records_equal(read_json_lines('out.jsonl')[0]['proposals'], scene.stereo_proposals[0])


def test_unpaired_and_undecodable_images_are_counted_and_skipped(run_cli, scene):
    with record_bag(Path('in')) as recorder:
        for index, (left, right) in enumerate(scene.pairs):
            stamp_ns = START_NS + index * PERIOD_NS
            encoding = 'qoi' if index in (3, 4) else None
            recorder.write_image(LEFT_TOPIC, stamp_ns, left, encoding=encoding)
            if index != 1:
                recorder.write_image(RIGHT_TOPIC, stamp_ns + 3_000_000, right)
    result = run_cli('bag', 'in', 'out')
    assert result.stdout.startswith('3 results, 1 unpaired images, 2 skipped pairs')
    assert result.stderr.count("encoding 'qoi'") == 1
    assert_bag_proposals_equal('out', [scene.stereo_proposals[index] for index in (0, 2, 5)])


def test_images_with_zero_stamps_are_paired_by_recording_time(run_cli, scene):
    with record_bag(Path('in')) as recorder:
        for index, (left, right) in enumerate(scene.pairs):
            time_ns = START_NS + index * PERIOD_NS
            recorder.write_image(LEFT_TOPIC, 0, left, time_ns=time_ns)
            recorder.write_image(RIGHT_TOPIC, 0, right, time_ns=time_ns + 1)
    assert 'header.stamp is zero' in run_cli('bag', 'in', 'out').stderr
    assert_bag_proposals_equal('out', scene.stereo_proposals)


def test_swapped_images_are_reported_once(run_cli, create_input_bag):
    result = run_cli('bag', create_input_bag(topics=ZED_TOPICS[::-1]), 'out')
    assert result.stderr.count('warning: left and right are swapped') == 1


def test_bag_without_pairs_reports_stamp_offset_and_creates_no_files(run_failing_cli, scene):
    left, right = scene.pairs[0]
    with record_bag(Path('in')) as recorder:
        recorder.write_image(LEFT_TOPIC, START_NS, left)
        recorder.write_image(RIGHT_TOPIC, START_NS + 2 * 10**9, right)
    assert '+2.0000 s' in run_failing_cli('bag', 'in', 'out', '--video', 'out.mp4')
    assert os.listdir() == ['in']


@pytest.mark.parametrize(
    'storage, compression',
    [
        ('mcap', None),
        ('mcap', 'STORAGE'),
        ('sqlite3', None),
        ('sqlite3', 'MESSAGE'),
        ('ros1', None),
        ('ros1', 'BZ2'),
    ],
)
def test_truncated_bag_is_processed_up_to_truncation(
    run_failing_cli, create_input_bag, scene, storage, compression
):
    input_path = create_input_bag(storage, compression, repeat_count=2)
    storage_file = input_path if storage == 'ros1' else next(input_path.glob('in.*'))
    os.truncate(storage_file, int(0.6 * storage_file.stat().st_size))
    error_line = run_failing_cli('bag', input_path, 'out')
    result_count = len(read_messages('out'))
    assert 5 <= result_count <= 7
    assert f'{storage_file.name} is truncated' in error_line
    assert f'out contains {result_count} results' in error_line
    assert_bag_proposals_equal('out', (scene.stereo_proposals * 2)[:result_count])


def test_truncated_zstd_file_is_decompressed_up_to_truncation(run_failing_cli, scene):
    noise = np.random.default_rng(0).integers(0, 256, (1100, 1100), np.uint8)
    with record_bag(Path('in'), 'mcap', 'FILE') as recorder:
        recorder.write_stereo_pairs(ZED_TOPICS, scene.pairs)
        # Incompressible trailing messages keep the truncation away from the stereo pairs.
        for rotation_count in (1, 2):
            recorder.write_image(
                '/noise', START_NS + 9 * PERIOD_NS, np.rot90(noise, rotation_count)
            )
    os.truncate('in/in.mcap.zstd', os.path.getsize('in/in.mcap.zstd') - 300_000)
    assert 'in.mcap.zstd is truncated' in run_failing_cli('bag', 'in', 'out')
    assert_bag_proposals_equal('out', scene.stereo_proposals)


@pytest.mark.parametrize('signal_number', [signal.SIGINT, signal.SIGTERM])
def test_outputs_are_readable_after_signal(
    run_cli, create_input_bag, scene, monkeypatch, signal_number
):
    original_write_result = JsonLinesSink.write_result

    def write_result_after_signal(sink, result):
        signal.raise_signal(signal_number)
        original_write_result(sink, result)

    monkeypatch.setattr(JsonLinesSink, 'write_result', write_result_after_signal)
    result = run_cli(
        'bag', create_input_bag(), 'out', '--jsonl', 'out.jsonl', '--video', 'out.mp4'
    )
    assert result.exit_code == 128 + signal_number
    assert 'interrupted; out contains 2 results' in result.stderr
    assert_bag_proposals_equal('out', scene.stereo_proposals[:2])
    assert len(read_json_lines('out.jsonl')) == 2
    assert cv2.VideoCapture('out.mp4').get(cv2.CAP_PROP_FRAME_COUNT) == 2


@pytest.mark.parametrize('video_path', ['new/video.mp4', 'at 12:30.avi', '100%d.mkv'])
def test_video_contains_overlay_at_recording_frame_rate(
    run_cli, create_input_bag, scene, video_path
):
    assert run_cli('bag', create_input_bag(), 'out', '--video', video_path).exit_code == 0
    video = cv2.VideoCapture(os.path.abspath(video_path))
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == 6
    assert video.get(cv2.CAP_PROP_FPS) == 10
    first_frame = video.read()[1][:217, :321]
    overlay_error = cv2.absdiff(first_frame, draw_expected_overlay(scene, 0)).mean()
    input_error = cv2.absdiff(first_frame, scene.pairs[0][0]).mean()
    assert overlay_error < 0.6 * input_error


def test_all_outputs_are_written_with_metadata_version_8(run_cli, create_input_bag, scene):
    run_cli('bag', create_input_bag(), 'out', '--outputs', 'all')
    metadata = yaml.safe_load(Path('out/metadata.yaml').read_text())['rosbag2_bagfile_information']
    assert (metadata['version'], metadata['storage_identifier']) == (8, 'mcap')
    entries = metadata['topics_with_message_count']
    topic_names = [entry['topic_metadata']['name'] for entry in entries]
    assert topic_names == [f'/{topic}' for topic in OUTPUT_TOPIC_TYPES]
    for entry in entries:
        assert entry['topic_metadata']['offered_qos_profiles'] == ''
        assert entry['message_count'] == 6
    last_overlay = read_messages('out', '/proposals/overlay')[5]
    assert np.array_equal(last_overlay.data, draw_expected_overlay(scene, 5).ravel())


def test_rclpy_deserializes_every_output(run_cli, create_input_bag, scene):
    serialization = pytest.importorskip('rclpy.serialization')
    run_cli('bag', create_input_bag(), 'out', '--outputs', 'all')
    last_messages = {}
    with AnyReader([Path('out')]) as reader:
        for connection, _, data in reader.messages():
            package, _, type_name = connection.msgtype.split('/')
            message_class = getattr(pytest.importorskip(f'{package}.msg'), type_name)
            message = serialization.deserialize_message(bytes(data), message_class)
            last_messages[connection.topic] = message
    expected = scene.stereo_proposals[-1]
    x, _, z = expected.positions[np.isfinite(expected.positions[:, 2])][0]
    boxes, _ = read_detections(last_messages['/proposals'])
    assert boxes.tolist() == expected.boxes.tolist()
    assert last_messages['/proposals_3d'].detections[0].bbox.center.position.z == z
    assert last_messages['/proposals/markers'].markers[1].pose.position.x == x
    assert last_messages['/disparity'].t == 0.25
    assert last_messages['/proposals/depth_colour'].width == 321


def test_output_path_with_mcap_suffix_creates_single_file(run_cli, create_input_bag, scene):
    assert run_cli('bag', create_input_bag() / 'in.mcap', 'out.mcap').exit_code == 0
    assert sorted(os.listdir()) == ['in', 'out.mcap']
    assert_bag_proposals_equal('out.mcap', scene.stereo_proposals)


@pytest.mark.parametrize(
    'arguments, expected_error',
    [
        (['in', 'in'], 'in exists and is not overwritten'),
        (['in', 'out', '--jsonl', 'notes.txt'], 'notes.txt exists'),
        (['in', 'out', '--jsonl', 'out'], 'two outputs'),
        (['in', 'notes.txt/out'], 'notes.txt is not a writable'),
        (['in', 'out.bag'], 'must be a directory or a .mcap file'),
        (['in', 'out', '--video', 'out.gif'], 'must end in one of'),
        (['in', 'out', '--outputs', 'overlay'], 'proposals/overlay'),
        (['missing', 'out'], 'missing: No such file'),
        (['notes.txt', 'out'], 'not a bag directory'),
        (['notes.mcap', 'out'], 'is not a bag'),
        (['notes.db3', 'out'], 'is not a bag'),
        (['notes.bag', 'out'], 'is not a bag'),
    ],
)
def test_invalid_arguments_are_rejected_without_modifying_files(
    run_failing_cli, create_input_bag, arguments, expected_error
):
    def get_modification_times():
        return {path: path.stat().st_mtime_ns for path in Path().rglob('*')}

    create_input_bag()
    for suffix in ('txt', 'mcap', 'db3', 'bag'):
        Path(f'notes.{suffix}').write_text('text')
    initial_times = get_modification_times()
    assert expected_error in run_failing_cli('bag', *arguments)
    assert get_modification_times() == initial_times
