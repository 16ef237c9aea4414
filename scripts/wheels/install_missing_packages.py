"""Install vision_msgs and message_filters, which have no wheels, into the current environment."""

import os
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

DEFINITIONS_PATH = Path(__file__).parents[2] / 'stereo_proposals_ros/messages/definitions.py'

CMAKE_LISTS = """\
cmake_minimum_required(VERSION 3.20)
project(vision_msgs)
foreach(package ament_cmake rosidl_default_generators geometry_msgs std_msgs)
  find_package(${package} REQUIRED)
endforeach()
file(GLOB definitions RELATIVE ${CMAKE_SOURCE_DIR} msg/*.msg)
rosidl_generate_interfaces(vision_msgs ${definitions} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
"""

PACKAGE_XML = """\
<package format="3">
  <name>vision_msgs</name>
  <version>4.1.0</version>
  <description>The part of vision_msgs that stereo_proposals_ros uses</description>
  <maintainer email="maintainers@example.invalid">stereo_proposals_ros maintainers</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""


def remove_build_host_paths() -> None:
    """Clear the include paths of the host that built the wheels, since CMake rejects them."""
    for path in Path(sys.prefix).glob('share/*/cmake/*.cmake'):
        path.write_text(re.sub(r'"/opt/python[^"]*"', '""', path.read_text()))


def install_vision_msgs(source_directory: Path) -> None:
    """Generate the package in the empty `source_directory`, then build and install it."""
    (source_directory / 'CMakeLists.txt').write_text(CMAKE_LISTS)
    (source_directory / 'package.xml').write_text(PACKAGE_XML)
    (source_directory / 'msg').mkdir()
    for name, definition in runpy.run_path(str(DEFINITIONS_PATH))['VISION_MSGS'].items():
        (source_directory / 'msg' / f'{name}.msg').write_text(definition)
    cache_entries = [
        '-DBUILD_TESTING=OFF',
        f'-DCMAKE_INSTALL_PREFIX={sys.prefix}',
        f'-DCMAKE_PREFIX_PATH={sys.prefix}',
        f'-DPython3_EXECUTABLE={sys.executable}',
        '-DCMAKE_C_FLAGS=-O1',
    ]
    for command in (
        ['cmake', '-G', 'Ninja', '-S', '.', '-B', 'build', *cache_entries],
        ['cmake', '--build', 'build', '--target', 'install', '--parallel', str(os.cpu_count())],
    ):
        subprocess.run(command, cwd=source_directory, check=True)


if __name__ == '__main__':
    shutil.copy(Path(__file__).with_name('message_filters.py'), sysconfig.get_path('purelib'))
    remove_build_host_paths()
    with tempfile.TemporaryDirectory() as directory:
        install_vision_msgs(Path(directory))
