import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from stereo_proposals_ros.parameters.pipeline import METHODS

# Skip with a mark or a fixture, not at import: launch_testing's pytest plugin imports every test
# module, and a skip raised there silently drops the module's entire directory.

# A new interpreter may have to compile every kernel.
SUBPROCESS_TIMEOUT_SECONDS = 900

# This must be set before any test imports a message type or starts DDS. Subprocesses inherit it.
os.environ['ROS_PYTHON_CHECK_FIELDS'] = '1'


@pytest.fixture(scope='session')
def data_directory():
    """The directory of real frames and calibrations, which cannot be redistributed."""
    directory = os.environ.get('STEREO_PROPOSALS_DATA')
    if not directory:
        pytest.skip('STEREO_PROPOSALS_DATA is not set')
    return Path(directory)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=METHODS)
def method(request):
    return request.param


@pytest.fixture
def python_runner():
    """A function that runs code in a new interpreter and returns its stdout.

    The code can import `support`. Keyword arguments set environment variables; None unsets one.
    """

    def run_code(code, cwd=None, **variables):
        search_path = [str(Path(__file__).parent), os.environ.get('PYTHONPATH', '')]
        environment = {**os.environ, 'PYTHONPATH': os.pathsep.join(search_path), **variables}
        process = subprocess.run(
            [sys.executable, '-c', textwrap.dedent(code)],
            cwd=cwd,
            text=True,
            timeout=SUBPROCESS_TIMEOUT_SECONDS,
            env={name: value for name, value in environment.items() if value is not None},
            capture_output=True,
        )
        assert process.returncode == 0 and 'Traceback' not in process.stderr, process.stderr
        return process.stdout.strip()

    return run_code
