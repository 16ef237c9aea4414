"""The dependencies that importing and using the library loads."""

import pytest

import stereo_proposals_ros

PRINT_LOADED_MODULES = """
import sys
{statements}
print(sorted(name for name in sys.modules if name.startswith({prefixes!r})))
"""
IMPORT_CAMERA_AND_PARAMETERS = """
from stereo_proposals_ros import Camera, Params
from stereo_proposals_ros.parameters.node import NodeParams
"""
CREATE_PROPOSERS = """
from stereo_proposals_ros import Params, Proposer, compute_disparity
from stereo_proposals_ros.parameters.pipeline import METHODS
for method in METHODS:
    Proposer(Params(method=method))
"""
ROS_AND_TRAINING_MODULES = (
    'rcl',
    'rosidl',
    'rosbags',
    'sensor_msgs',
    'vision_msgs',
    'cv_bridge',
    'torch',
    'sklearn',
    'stereo_proposals_ros.ros',
    'stereo_proposals_ros.messages',
)


def test_camera_and_parameters_import_neither_numba_nor_opencv(python_runner):
    script = PRINT_LOADED_MODULES.format(
        statements=IMPORT_CAMERA_AND_PARAMETERS, prefixes=('numba', 'cv2')
    )
    assert python_runner(script) == '[]'


def test_library_imports_no_ros_or_training_modules(python_runner):
    script = PRINT_LOADED_MODULES.format(
        statements=CREATE_PROPOSERS, prefixes=ROS_AND_TRAINING_MODULES
    )
    assert python_runner(script) == '[]'


def test_undefined_package_attribute_raises_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'Undefined'"):
        _ = stereo_proposals_ros.Undefined
