import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    'arguments, expected_exit_code, expected_error_line_count',
    [(['--help'], 0, 0), (['bag', '--help'], 0, 0), (['pair', 'only_one.png'], 2, 1)],
)
def test_help_and_usage_errors_do_not_import_large_libraries(
    arguments, expected_exit_code, expected_error_line_count
):
    result = subprocess.run(
        [sys.executable, '-X', 'importtime', '-m', 'stereo_proposals_ros.cli.main', *arguments],
        capture_output=True,
        text=True,
        check=False,
    )
    stderr_lines = result.stderr.splitlines()
    import_lines = [line for line in stderr_lines if line.startswith('import time')]
    imported_modules = {line.split()[-1] for line in import_lines}
    assert 'argparse' in imported_modules
    assert imported_modules.isdisjoint({'numpy', 'cv2', 'numba', 'rosbags'})
    assert result.returncode == expected_exit_code
    assert len(stderr_lines) - len(import_lines) == expected_error_line_count
