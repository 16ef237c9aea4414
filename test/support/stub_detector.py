"""An external detector with constant output, for tests on the planar scene."""

from types import SimpleNamespace

from stereo_proposals_ros import Params, Proposer

from support.planar_scene import CAMERA, create_scene

WALL_BOX = [10.0, 20.0, 60.0, 70.0]  # contains no object


def create_stub_detector(boxes, scores, score_boxes=None):
    """Return a detector that proposes `boxes`. With `score_boxes`, it has a `score` method."""
    detector = SimpleNamespace(propose=lambda image: (boxes, scores))
    if score_boxes:
        detector.score = score_boxes
    return detector


def propose_with_detector(detector, **params):
    """Return the proposals for the planar scene. `detector` may be None."""
    scene = create_scene()
    return Proposer(Params(**params), detector).from_stereo(scene.left, scene.right, CAMERA)
