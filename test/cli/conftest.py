from typing import NamedTuple

import cv2
import numpy as np
import pytest

from stereo_proposals_ros import Camera, Proposals, Proposer
from stereo_proposals_ros.cli.main import main
from stereo_proposals_ros.datasets import sample_pair


class SampleScene(NamedTuple):
    """Inputs for the commands, and the proposals that the Python API returns for them."""

    pairs: list[tuple[np.ndarray, np.ndarray]]
    camera: Camera
    depth_mm: np.ndarray  # registered to the first left image
    stereo_proposals: list[Proposals]  # one per pair
    depth_proposals: Proposals


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


@pytest.fixture(scope='session')
def scene():
    """Six distinct 321x217 stereo pairs derived from the sample pair, and one depth image."""
    sample = sample_pair()
    left, right = (
        cv2.resize(image, (321, 217), interpolation=cv2.INTER_AREA)
        for image in (sample.left, sample.right)
    )
    pairs = [
        (np.roll(left, shift, axis=0), np.roll(right, shift, axis=0)) for shift in range(0, 18, 3)
    ]
    camera = Camera(400, 400, 150, 110, baseline=0.25)
    depth_mm = np.full(left.shape[:2], 3000, np.uint16)
    depth_mm[60:150, 100:200] = 1250
    return SampleScene(
        pairs=pairs,
        camera=camera,
        depth_mm=depth_mm,
        stereo_proposals=[Proposer().from_stereo(*pair, camera) for pair in pairs],
        depth_proposals=Proposer().from_depth(left, depth_mm / np.float32(1000), camera),
    )


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch):
    """A function that runs `stereo-proposals` in-process, with `tmp_path` as working directory."""
    monkeypatch.chdir(tmp_path)

    def run_main(*arguments):
        exit_code = main([str(argument) for argument in arguments])
        return CommandResult(exit_code, *capsys.readouterr())

    return run_main


@pytest.fixture
def run_failing_cli(run_cli):
    """A function that runs a command, asserts exit code 1 and returns the error line."""

    def get_error_line(*arguments):
        result = run_cli(*arguments)
        assert result.exit_code == 1
        error_line = result.stderr.splitlines()[-1]
        assert error_line.startswith('stereo-proposals: error: ')
        return error_line

    return get_error_line
