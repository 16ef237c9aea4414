import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from stereo_proposals_ros import Proposer
from stereo_proposals_ros.cli import inputs
from stereo_proposals_ros.cli.commands import benchmark
from stereo_proposals_ros.cli.main import build_parser
from stereo_proposals_ros.parameters.stream import StreamParams

ALLOCATION_MB = 200
PEAK_MEMORY_SCRIPT = f"""
from pathlib import Path
from stereo_proposals_ros.cli.commands.benchmark import get_peak_memory_mb

print(get_peak_memory_mb())
allocation = b'x' * ({ALLOCATION_MB} * 2**20)
del allocation
print(get_peak_memory_mb())
print(int(Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0]) / 1024)
"""


class FakeProposer:
    """Advances a simulated clock instead of processing frames.

    `frame_durations` has an (analysis seconds, post-processing seconds) tuple per frame.
    """

    def __init__(self, frame_durations, startup_seconds):
        self.clock_seconds = 0.0
        self._frame_durations = iter(frame_durations)
        self._startup_seconds = startup_seconds

    def get_time(self):
        return self.clock_seconds

    def warm_up(self):
        self.clock_seconds += self._startup_seconds

    def process_frame(self, frame):
        analysis_seconds, postprocess_seconds = next(self._frame_durations)
        self.clock_seconds += analysis_seconds
        stage_seconds = {'early stage': analysis_seconds}

        def postprocess_frame():
            self.clock_seconds += postprocess_seconds
            stage_seconds['late stage'] = postprocess_seconds

        return SimpleNamespace(stage_seconds=stage_seconds, proposals=postprocess_frame)


def get_stage_names(analysis):
    analysis.proposals()
    return list(analysis.stage_seconds)


def test_percentiles_are_median_and_p99_in_milliseconds():
    seconds = [milliseconds / 1000 for milliseconds in range(101)]
    assert benchmark.compute_percentiles_ms(seconds) == {'median': 50, 'p99': 99}


def test_report_aggregates_timed_frames_and_excludes_warmup(monkeypatch):
    warmup_durations = [(9.0, 9.0)] * 3
    timed_durations = [(0.010, 0.004), (0.030, 0.001), (0.020, 0.002)]
    proposer = FakeProposer(warmup_durations + timed_durations, startup_seconds=1.5)
    fake_time = SimpleNamespace(time=proposer.get_time, perf_counter=proposer.get_time)
    monkeypatch.setattr(benchmark, 'time', fake_time)
    monkeypatch.setattr(benchmark, 'get_peak_memory_mb', Mock(return_value=123.4))
    monkeypatch.setattr(inputs, 'create_proposer', Mock(return_value=proposer))

    args = build_parser().parse_args(['benchmark', '--frames', '3'])
    report = benchmark.run_benchmark(args, StreamParams(), launch_time=-0.25)

    # With three samples, the 99th percentile is 98% of the way from the median to the maximum.
    assert report['frames'] == 3
    assert report['frame_ms'] == {'median': 22, 'p99': 30.82}
    assert report['stage_ms'] == {
        'early stage': {'median': 20, 'p99': 29.8},
        'late stage': {'median': 2, 'p99': 3.96},
    }
    assert report['start_seconds'] == 1.75
    assert report['peak_memory_mb'] == 123.4


@pytest.mark.skipif(sys.platform != 'linux', reason='requires /proc/self/status')
def test_peak_memory_includes_freed_allocation_and_matches_vmhwm():
    # On Linux, ru_maxrss starts at the peak of the parent process. The trailing `exit` makes the
    # shell fork, so the parent is the shell instead of pytest.
    command = ['sh', '-c', '"$@"; exit $?', 'sh', sys.executable, '-c', PEAK_MEMORY_SCRIPT]
    output = subprocess.check_output(command, text=True)
    initial_peak_mb, final_peak_mb, vmhwm_mb = map(float, output.split())
    assert final_peak_mb - initial_peak_mb == pytest.approx(ALLOCATION_MB, abs=4)
    assert final_peak_mb == pytest.approx(vmhwm_mb, abs=2)


def test_json_report_describes_depth_input_and_parameters(run_cli, scene):
    left, _ = scene.pairs[0]
    cv2.imwrite('left.png', left)
    cv2.imwrite('depth.png', scene.depth_mm)
    arguments = ['left.png', 'depth.png', '--depth', '--frames=1', '--json', '-p', 'threads:=1']
    report = json.loads(run_cli('benchmark', *arguments).stdout)
    assert report['frames'] == 1
    assert report['sizes'] == [[321, 217]]
    assert report['parameters']['threads'] == 1
    assert report['first_start_seconds'] is None
    analysis = Proposer().analyse_depth(left, scene.depth_mm / np.float32(1000))
    assert list(report['stage_ms']) == get_stage_names(analysis)
    assert 'match' not in report['stage_ms']


def test_text_report_uses_sample_pair_by_default(run_cli, scene):
    summary, table, totals = run_cli('benchmark', '--frames', 2).stdout.split('\n\n')
    assert '2 frames of 741x500' in summary
    row_labels = [row.rsplit(maxsplit=2)[0] for row in table.splitlines()[1:]]
    stage_names = get_stage_names(Proposer().analyse_stereo(*scene.pairs[0]))
    assert row_labels == [*stage_names, 'whole frame']
    assert 'match' in row_labels
    total_labels = [line.partition(':')[0] for line in totals.splitlines()]
    assert total_labels == ['Rate', 'Peak memory', 'Start-up']


# The scene fixture populates the numba cache that the benchmark subprocess loads.
@pytest.mark.usefixtures('scene')
@pytest.mark.parametrize(
    'arguments, expected_error',
    [
        ('left.png', 'pass both LEFT and RIGHT'),
        ('left.png left.png', 'left.png'),
        ('missing', 'No such file'),
    ],
)
def test_invalid_input_is_rejected(run_failing_cli, arguments, expected_error):
    Path('left.png').write_text('not an image')
    assert expected_error in run_failing_cli('benchmark', *arguments.split())
