"""Ranked, class-agnostic object proposals from a stereo or depth camera."""

import importlib
from typing import TYPE_CHECKING

from stereo_proposals_ros.geometry.camera import Camera
from stereo_proposals_ros.parameters.pipeline import Params

if TYPE_CHECKING:
    from stereo_proposals_ros.core.results import Proposals
    from stereo_proposals_ros.pipeline import Proposer
    from stereo_proposals_ros.stereo.matcher import compute_disparity

__all__ = ['Camera', 'Params', 'Proposals', 'Proposer', 'compute_disparity']

# These modules import numba and OpenCV, which would slow down `--help` and the launch files.
_LAZY_EXPORT_MODULES = {
    'Proposals': 'core.results',
    'Proposer': 'pipeline',
    'compute_disparity': 'stereo.matcher',
}


def __getattr__(name: str) -> object:
    if name not in _LAZY_EXPORT_MODULES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    module = importlib.import_module(f'{__name__}.{_LAZY_EXPORT_MODULES[name]}')
    return getattr(module, name)
