from glob import glob

from setuptools import find_namespace_packages, setup

PACKAGE = 'stereo_proposals_ros'

setup(
    name=PACKAGE,
    version='0.1.0',
    description='Ranked boxes around any object, with 3D positions, from a stereo camera',
    license='Apache-2.0',
    python_requires='>=3.12',
    packages=find_namespace_packages(include=[PACKAGE, f'{PACKAGE}.*']),
    package_data={PACKAGE: ['weights/*.npz']},
    data_files=[
        ('share/ament_index/resource_index/packages', [f'resource/{PACKAGE}']),
        (f'share/{PACKAGE}', ['package.xml']),
        (f'share/{PACKAGE}/launch', glob('launch/*.launch.py')),
        (f'share/{PACKAGE}/config', glob('config/*.*')),
        (f'share/{PACKAGE}/config/cameras', glob('config/cameras/*.yaml')),
        (f'lib/{PACKAGE}', glob('resource/libexec/*')),
    ],
    # NumPy, OpenCV, Pillow, PyYAML and tqdm come from the ROS distribution on a robot, so their
    # minimum versions are Jazzy's.
    install_requires=[
        'mcap>=1.7',
        'numba>=0.68',
        'numpy>=1.26',
        # The cv_bridge and OpenCV of Jazzy and Kilted are built against NumPy 1.
        'numpy<2; python_version < "3.13"',
        'opencv-python-headless>=4.6',
        'pillow>=10.2',
        'pyyaml>=6.0.1',
        'rosbags>=0.11.11',
        'threadpoolctl>=3.6',
        'tqdm>=4.66',
        'zstandard>=0.26',
    ],
    extras_require={
        'plot': ['matplotlib>=3.6'],
        'train': ['scikit-learn>=1.10', 'torch>=2.16'],
        'test': ['hypothesis', 'pytest'],
    },
    entry_points={
        'console_scripts': [
            f'stereo_proposals_node = {PACKAGE}.ros.main:main',
            f'stereo-proposals = {PACKAGE}.cli.main:main',
        ]
    },
    zip_safe=False,
)
