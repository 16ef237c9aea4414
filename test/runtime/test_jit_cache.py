"""The on-disk cache of compiled kernels."""

import shutil
from pathlib import Path

import pytest

import stereo_proposals_ros

PACKAGE_DIRECTORY = Path(stereo_proposals_ros.__file__).parent
CALLEE_SOURCE = """
from stereo_proposals_ros.runtime.jit import inline

@inline
def get_constant():
    return {constant}
"""
CALLER_SOURCE = """
from {callee_module} import get_constant
from stereo_proposals_ros.runtime.jit import kernel

@kernel
def call_inlined_function():
    return get_constant()
"""
RUN_KERNEL = """
from stereo_proposals_ros.caller import call_inlined_function
result = call_inlined_function()
print(result, 'loaded' if call_inlined_function.stats.cache_hits else 'compiled')
"""


@pytest.fixture
def package_copy(tmp_path):
    """A copy of the package, with a kernel that inlines a function from another module."""
    directory = tmp_path / PACKAGE_DIRECTORY.name
    shutil.copytree(PACKAGE_DIRECTORY, directory, ignore=shutil.ignore_patterns('__pycache__'))
    (directory / 'callee.py').write_text(CALLEE_SOURCE.format(constant=1))
    caller_source = CALLER_SOURCE.format(callee_module='stereo_proposals_ros.callee')
    (directory / 'caller.py').write_text(caller_source)
    return directory


@pytest.mark.parametrize('callee_module', ['stereo_proposals_ros.callee', '.callee'])
def test_editing_an_imported_module_invalidates_the_cache(
    callee_module, package_copy, python_runner
):
    (package_copy / 'caller.py').write_text(CALLER_SOURCE.format(callee_module=callee_module))

    def run_kernel():
        return python_runner(RUN_KERNEL, package_copy.parent, NUMBA_CACHE_DIR=None)

    assert run_kernel() == '1 compiled'
    assert run_kernel() == '1 loaded'
    (package_copy / 'callee.py').write_text(CALLEE_SOURCE.format(constant=22))
    assert run_kernel() == '22 compiled'


def test_kernel_runs_without_a_writable_cache_directory(package_copy, python_runner):
    # Permissions do not apply to root, so a regular file blocks the directory's creation instead.
    blocking_file = package_copy / '__pycache__'
    blocking_file.touch()
    environment = {'HOME': str(blocking_file), 'XDG_CACHE_HOME': None, 'NUMBA_CACHE_DIR': None}
    assert python_runner(RUN_KERNEL, package_copy.parent, **environment) == '1 compiled'
    assert not list(package_copy.parent.rglob('*.nbi'))
