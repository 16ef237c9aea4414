"""The interface of a proposal method, and its selection by the `method` parameter."""

import importlib
from typing import Protocol

from stereo_proposals_ros.core.results import MethodResult
from stereo_proposals_ros.core.scene import Scene
from stereo_proposals_ros.parameters.pipeline import Params


class ProposalMethod(Protocol):
    """Generates ranked boxes for a scene. It keeps no state between scenes."""

    def generate_proposals(self, scene: Scene) -> MethodResult: ...


def load_method(params: Params) -> ProposalMethod:
    """Import only the method `params.method`, and construct it with `params.weights`."""
    module = importlib.import_module(f'stereo_proposals_ros.methods.{params.method}.method')
    return module.create_method(params.weights)
