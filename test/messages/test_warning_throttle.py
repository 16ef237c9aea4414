"""WarningThrottle, with a simulated clock."""

from types import SimpleNamespace

import pytest

from stereo_proposals_ros.messages import warnings
from stereo_proposals_ros.messages.warnings import WarningThrottle, strip_numbers


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """The throttle's clock, which advances only when a test sets `seconds`."""
    clock = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(warnings, 'time', SimpleNamespace(monotonic=lambda: clock.seconds))
    return clock


def test_warning_repeats_one_interval_after_last_emission(clock):
    emission_times = []
    throttle = WarningThrottle(
        lambda _: emission_times.append(clock.seconds), repeat_interval_seconds=10
    )
    for seconds in (0, 1, 9.9, 10, 19.9, 25, 34.9, 35):
        clock.seconds = seconds
        throttle.report_warning('no input')
    assert emission_times == [0, 10, 25, 35]


def test_warning_never_repeats_by_default(clock):
    emitted = []
    throttle = WarningThrottle(emitted.append)
    throttle.report_warning('no input')
    clock.seconds = 1e9
    throttle.report_warning('no input')
    assert emitted == ['no input']


def test_distinct_warnings_have_independent_intervals(clock):
    emitted = []
    throttle = WarningThrottle(emitted.append, repeat_interval_seconds=10)
    for seconds, message in (0, 'left'), (5, 'right'), (10, 'right'), (10, 'left'), (15, 'right'):
        clock.seconds = seconds
        throttle.report_warning(message)
    assert emitted == ['left', 'right', 'left', 'right']


def test_warnings_that_differ_only_in_numbers_are_duplicates():
    emitted = []
    throttle = WarningThrottle(emitted.append)
    for message in ('offset is +0.25 s', 'offset is -37 s', 'offset is 1 ms'):
        throttle.report_warning(message)
    assert emitted == ['offset is +0.25 s', 'offset is 1 ms']


def test_new_warnings_are_dropped_at_max_count_until_one_expires(clock):
    emitted = []
    throttle = WarningThrottle(emitted.append, repeat_interval_seconds=10, max_warning_count=2)
    for seconds, message in (0, 'a'), (5, 'b'), (6, 'c'), (10, 'd'), (11, 'e'), (15, 'c'):
        clock.seconds = seconds
        throttle.report_warning(message)
    assert emitted == ['a', 'b', 'd', 'c']


@pytest.mark.parametrize(
    ('message', 'expected'),
    [('320x240', 'x'), ('from -0.5 to +12.25 m', 'from  to  m'), ('-fx.', '-fx.')],
)
def test_strip_numbers_removes_signed_decimals_only(message, expected):
    assert strip_numbers(message) == expected
